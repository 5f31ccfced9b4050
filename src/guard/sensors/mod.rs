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
use pattern::Text;
use sensor::{Change, Content, Sensor};

pub(super) const FILES: [&str; 2] = [".drawbridge/sensors.yaml", ".sensorium/sensors.yaml"];
const MAX_FILE_BYTES: u64 = 256 * 1024;
/// A refusal has to stay readable. `mistakes` has them all.
const MAX_MISTAKES_SHOWN: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum Tool {
    /// For a file, that a command writes it.
    Bash,
    Write,
    Edit,
    MultiEdit,
    /// Codex's `apply_patch`, which does the work of the three above.
    #[strum(disabled)]
    Patch,
}

#[derive(Default)]
pub struct Sensors {
    sensors: Vec<Sensor>,
    mistakes: Vec<String>,
    /// One for each of `mistakes`.
    doubts: Vec<Doubt>,
}

/// What an entry with a mistake may have been meant to do.
struct Doubt {
    verdict: Verdict,
    tools: Tools,
}

/// `None` is every tool.
#[derive(Clone, Default)]
struct Tools(Option<Vec<Tool>>);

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

    /// `pipelines` are the parts of the line. An exception in one of them excuses no other.
    pub fn judge_command(&self, command: &str, pipelines: &[&str]) -> Vec<Finding> {
        let command = Text::new(command.trim_end());
        let fired = self.sensors.iter().filter_map(|sensor| {
            let parts = pipelines.iter().filter(|_| sensor.has_exceptions() && pipelines.len() > 1);
            let mut in_parts = parts.filter_map(|part| sensor.judge_command(&Text::new(part)));
            sensor.judge_command(&command).or_else(|| in_parts.next())
        });
        fired.chain(self.doubt(Tools::cover_commands)).collect()
    }

    /// `content` is all of the file afterwards. If it is unknown, a rule on that file's content
    /// holds (or warns, if that is its action): otherwise `sed -i` would dodge the rule.
    pub fn judge_write(&self, tool: Tool, path: &Path, content: Option<&str>) -> Vec<Finding> {
        let text = content.map(|text| Text::new(text.trim_start_matches('\u{feff}')));
        self.judge_change(tool, path, text.map_or(Content::Unknown, Content::Known))
    }

    /// Rules on a file's content have nothing to say about its removal.
    pub fn judge_removal(&self, tool: Tool, path: &Path) -> Vec<Finding> {
        self.judge_change(tool, path, Content::Gone)
    }

    pub fn is_empty(&self) -> bool {
        self.sensors.is_empty()
    }

    /// Each is "FILE:LINE: cause. Next step."
    pub fn mistakes(&self) -> &[String] {
        &self.mistakes
    }

    fn judge_change(&self, tool: Tool, path: &Path, content: Content) -> Vec<Finding> {
        let link = path.parent().zip(path.file_name());
        let link = link.map(|(folder, name)| resolve(folder).join(name));
        let mut paths: Vec<_> = link.into_iter().chain([resolve(path)]).collect();
        paths.dedup();
        let change = Change { tool, given: path, paths, content };
        let fired = self.sensors.iter().filter_map(|sensor| sensor.judge_change(&change));
        fired.chain(self.doubt(|tools| tools.cover_writes_by(tool))).collect()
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
            self.doubts.push(mistake.doubt);
        }
    }

    fn doubt(&self, applies: impl Fn(&Tools) -> bool) -> Option<Finding> {
        let all = self.doubts.iter().zip(&self.mistakes);
        let mut relevant: Vec<_> = all.filter(|(doubt, _)| applies(&doubt.tools)).collect();
        relevant.sort_by_key(|(doubt, _)| std::cmp::Reverse(doubt.verdict));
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

/// Or nothing is known of its folder either. A folder that is there but shut may hold rules.
fn is_absent(path: &Path) -> bool {
    use std::io::ErrorKind::{NotADirectory, NotFound};

    path.symlink_metadata().is_err_and(|error| {
        matches!(error.kind(), NotFound | NotADirectory)
            || path.parent().is_none_or(|folder| folder.symlink_metadata().is_err())
    })
}

impl Tools {
    fn cover_commands(&self) -> bool {
        self.0.as_ref().is_none_or(|tools| tools.contains(&Tool::Bash))
    }

    fn cover_writes_by(&self, tool: Tool) -> bool {
        self.0.as_ref().is_none_or(|tools| match tool {
            Tool::Bash | Tool::Patch => tools.iter().any(|listed| *listed != Tool::Bash),
            _ => tools.contains(&tool),
        })
    }
}
