//! A project's own rules, from `sensors.yaml`. They only add restrictions.

mod file;
mod glob;
mod pattern;
mod rule;
mod sensor;
#[cfg(test)]
mod tests;
mod yaml;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use drawbridge_model::guard::{Finding, Verdict};
use drawbridge_platform::{read_regular, resolve};
use pattern::SearchText;
use sensor::{FileChange, NewContent, Sensor};

pub(super) const FILES: [&str; 2] = [".drawbridge/sensors.yaml", ".sensorium/sensors.yaml"];
const MAX_FILE_BYTES: u64 = 256 * 1024;
/// The most mistakes that a refusal shows, so that it stays readable. [`Sensors::mistakes`] lists
/// them all.
const MAX_MISTAKES_SHOWN: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum SensorTool {
    /// A shell command. For a rule about files, a command that writes the file.
    Bash,
    Write,
    Edit,
    MultiEdit,
    /// A patch tool such as Codex's `apply_patch`. Rules for any of the three tools above apply to
    /// it.
    #[strum(disabled)]
    Patch,
}

#[derive(Default)]
pub struct Sensors {
    sensors: Vec<Sensor>,
    mistakes: Vec<String>,
    /// One for each of `mistakes`.
    effects: Vec<MistakeEffect>,
}

/// The verdict that applies instead of a rule with a mistake, and the tools that the rule may have
/// been meant for.
struct MistakeEffect {
    verdict: Verdict,
    tools: ToolFilter,
}

/// The tools that a rule applies to. `None` means all tools.
#[derive(Clone, Default)]
struct ToolFilter(Option<Vec<SensorTool>>);

impl Sensors {
    /// Reads the files in each folder and in all above it.
    pub fn load(folders: &[&Path]) -> Self {
        let mut sensors = Self::default();
        let resolved: Vec<PathBuf> = folders.iter().map(|folder| resolve(folder)).collect();
        let as_given = folders.iter().flat_map(|folder| folder.ancestors());
        let mut seen: HashSet<PathBuf> = HashSet::new();
        for folder in resolved.iter().flat_map(|folder| folder.ancestors()).chain(as_given) {
            if !seen.contains(folder) {
                let root = resolve(folder);
                if seen.insert(root.clone()) {
                    FILES.iter().for_each(|name| sensors.read(&root, &root.join(name)));
                }
            }
        }
        sensors
    }

    /// The findings for a command line. `pipelines` are the separate commands in the line. An
    /// `unless` that matches one of them does not excuse the others.
    pub fn judge_command(&self, command: &str, pipelines: &[&str]) -> Vec<Finding> {
        let command = SearchText::new(command.trim_end());
        let fired = self.sensors.iter().filter_map(|sensor| {
            let parts = pipelines.iter().filter(|_| sensor.has_exceptions() && pipelines.len() > 1);
            let mut in_parts =
                parts.filter_map(|part| sensor.judge_command(&SearchText::new(part)));
            sensor.judge_command(&command).or_else(|| in_parts.next())
        });
        fired.chain(self.mistake_finding(ToolFilter::cover_commands)).collect()
    }

    /// The findings for writing a file. `content` is the whole file after the change. If it is
    /// unknown, a rule about the file's content holds the action, or warns if the rule only warns.
    /// Otherwise, `sed -i` would get around the rule.
    pub fn judge_write(
        &self,
        tool: SensorTool,
        path: &Path,
        content: Option<&str>,
    ) -> Vec<Finding> {
        let text = content.map(|text| SearchText::new(text.trim_start_matches('\u{feff}')));
        self.judge_change(tool, path, text.map_or(NewContent::Unknown, NewContent::Known))
    }

    /// The findings for removing a file. Rules about a file's content do not apply.
    pub fn judge_removal(&self, tool: SensorTool, path: &Path) -> Vec<Finding> {
        self.judge_change(tool, path, NewContent::Gone)
    }

    pub fn is_empty(&self) -> bool {
        self.sensors.is_empty()
    }

    /// The mistakes in the rule files, each in the form "FILE:LINE: cause. Next step."
    pub fn mistakes(&self) -> &[String] {
        &self.mistakes
    }

    fn judge_change(&self, tool: SensorTool, path: &Path, content: NewContent) -> Vec<Finding> {
        let link = path.parent().zip(path.file_name());
        let link = link.map(|(folder, name)| resolve(folder).join(name));
        let mut paths: Vec<_> = link.into_iter().chain([resolve(path)]).collect();
        paths.dedup();
        let change = FileChange { tool, given: path, paths, content };
        let fired = self.sensors.iter().filter_map(|sensor| sensor.judge_change(&change));
        fired.chain(self.mistake_finding(|tools| tools.cover_writes_by(tool))).collect()
    }

    fn read(&mut self, root: &Path, path: &Path) {
        let (sensors, mistakes) = match read_regular(path, MAX_FILE_BYTES) {
            Ok(bytes) => file::parse(&encoding_rs::UTF_8.decode(&bytes).0, root, path),
            Err(_) if is_absent(path) => return,
            Err(error) => {
                let cause = format!("it cannot be read: {error}. Correct or delete it");
                (Vec::new(), vec![file::Mistake::anywhere(1, cause)])
            }
        };
        self.sensors.extend(sensors);
        for mistake in mistakes {
            self.mistakes.push(format!("{}:{}: {}.", path.display(), mistake.line, mistake.cause));
            self.effects.push(mistake.effect);
        }
    }

    fn mistake_finding(&self, applies: impl Fn(&ToolFilter) -> bool) -> Option<Finding> {
        let all = self.effects.iter().zip(&self.mistakes);
        let mut relevant: Vec<_> = all.filter(|(effect, _)| applies(&effect.tools)).collect();
        relevant.sort_by_key(|(effect, _)| std::cmp::Reverse(effect.verdict));
        let verdict = relevant.first()?.0.verdict;
        let shown = relevant.iter().take(MAX_MISTAKES_SHOWN).map(|(_, text)| text.as_str());
        Some(Finding {
            rule: "sensors.mistake".to_owned(),
            verdict,
            reason: format!(
                "A project rule that may cover this has a mistake. {}",
                shown.collect::<Vec<_>>().join(" ")
            ),
            advice: "Ask the person to correct the file.".to_owned(),
            excerpt: String::new(),
            proofs: Vec::new(),
        })
    }
}

/// Whether the file does not exist, or its folder cannot be found either. A folder that exists but
/// cannot be read may contain rules, so that does not count as absent.
fn is_absent(path: &Path) -> bool {
    use std::io::ErrorKind::{NotADirectory, NotFound};

    path.symlink_metadata().is_err_and(|error| {
        matches!(error.kind(), NotFound | NotADirectory)
            || path.parent().is_none_or(|folder| folder.symlink_metadata().is_err())
    })
}

impl ToolFilter {
    fn cover_commands(&self) -> bool {
        self.0.as_ref().is_none_or(|tools| tools.contains(&SensorTool::Bash))
    }

    fn cover_writes_by(&self, tool: SensorTool) -> bool {
        self.0.as_ref().is_none_or(|tools| match tool {
            SensorTool::Bash | SensorTool::Patch => {
                tools.iter().any(|listed| *listed != SensorTool::Bash)
            }
            _ => tools.contains(&tool),
        })
    }
}
