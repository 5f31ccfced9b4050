//! Works out how an action would change files. It runs the sensors on the result, and collects the
//! current contents for snapshots.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use drawbridge_gate::{Language, as_text};

use super::edited::{self, Edited, add_lines};
use super::losses::{Loss, keeps_most, matcher, matches_below};
use super::policy::{self, ActionContext, FileAccess, FileUse, RiskClass};
use super::sensors::{SensorTool, Sensors};
use super::{
    Change, Edit, Finding, Judgement, MAX_SNAPSHOT_BYTES, Scope, WrittenFile, classes, file_content,
};

pub(super) struct FileChanges<'a> {
    context: ActionContext<'a>,
    scope: Option<&'a Scope>,
    sensors: Sensors,
    /// Each file's text after the steps that were followed so far, or `None` if that is unknown.
    texts: HashMap<PathBuf, Option<String>>,
    work_left: usize,
    judgement: &'a mut Judgement,
}

/// The most bytes that the guard reads and compares for one action. Past this, the action is held.
const MAX_WORK_BYTES: usize = 128 * 1024 * 1024;
/// The fixed cost of looking at one file.
const FILE_COST_BYTES: usize = 4 * 1024;
/// The most files whose current content is kept for snapshots in one action.
pub(super) const MAX_ORIGINALS: usize = 64;
/// The most entries that are listed for one glob or folder, in order to run sensors on them.
const MAX_LISTED: usize = 100_000;

impl<'a> FileChanges<'a> {
    /// Loads the sensors that apply in the working folder and to these paths. A run's sensors come
    /// from the original project, because the run can change those in its copy.
    pub fn new<'p>(
        context: ActionContext<'a>,
        paths: impl Iterator<Item = &'p Path>,
        judgement: &'a mut Judgement,
    ) -> Self {
        let scope = context.scope;
        let mut folders = vec![context.cwd];
        paths.filter_map(Path::parent).for_each(|folder| folders.push(folder));
        let folders = scope.map_or(folders, |scope| Vec::from_iter(scope.project.as_deref()));
        let sensors = Sensors::load(&folders);
        let texts = HashMap::new();
        Self { context, scope, sensors, texts, work_left: MAX_WORK_BYTES, judgement }
    }

    /// Runs the sensors on a shell command, and records its changes to `files`.
    pub fn command(&mut self, command: &str, pipelines: &[&str], files: &[&FileUse]) {
        self.judgement.findings.extend(self.sensors.judge_command(command, pipelines));
        for file @ FileUse { path, access, text, glob_below, .. } in files {
            let globs = glob_below.iter().filter(|_| !file.is_disposable);
            let matched_files =
                globs.flat_map(|glob| self.matching(path, glob)).collect::<Vec<_>>();
            for path in matched_files.iter().map(PathBuf::as_path).chain([path.as_path()]) {
                let Some(before) = self.take_text(path) else { return };
                let after = match (access, text.as_deref()) {
                    (FileAccess::Append, Some(text)) => before.clone().map(|before| before + text),
                    (_, text) => text.map(str::to_owned),
                };
                let is_lost = match access {
                    FileAccess::Write => is_overwritten(
                        &self.context.on_host(path),
                        before.as_deref(),
                        after.as_deref(),
                    ),
                    access => *access == FileAccess::Delete,
                };
                if is_lost && path == file.path {
                    // The folder does not exist yet, so an earlier command in the line may create
                    // it as a link to anywhere.
                    self.judgement.losses.has_unknown_files |= *access == FileAccess::Delete
                        && !file.is_disposable
                        && !path
                            .parent()
                            .is_none_or(|folder| self.context.on_host(folder).exists());
                    self.judgement.losses.files.push(Loss::of_use(file));
                }
                self.note_shell_write(path, file, before);
                let keeps_content = (*access, text.as_deref()) == (FileAccess::Append, Some(""));
                match *access == FileAccess::Delete
                    || keeps_content
                    || self.context.on_host(path).is_dir()
                {
                    true => self.judge_name(SensorTool::Bash, path),
                    false => self.judge_content(SensorTool::Bash, path, after.as_deref()),
                }
                self.texts.insert(path.to_owned(), after);
            }
        }
    }

    /// Records one edit and judges its result. `from` and `to` are the edit's paths, resolved.
    pub fn edit(&mut self, tool: SensorTool, edit: &Edit, from: &Path, to: Option<&Path>) {
        let Some(known) = self.take_text(from) else { return };
        let after = edited::apply(&edit.change, known.as_deref().unwrap_or_default());
        let matched = after.as_ref().filter(|edited| edited.unmatched.is_none());
        let matched = matched.map(|edited| edited.text.as_str());
        if to.is_some()
            || after.is_none()
            || is_overwritten(&self.context.on_host(from), known.as_deref(), matched)
        {
            self.judgement.losses.files.extend([from].into_iter().chain(to).map(Loss::of_file));
        }
        let before = known.unwrap_or_default();
        if to.is_some() || after.is_none() {
            self.judge_name(tool, from);
        }
        to.and_then(|to| self.take_text(to));
        let (path, Some(after)) = (to.unwrap_or(from), after) else { return };
        self.judge_content(tool, path, Some(&after.text));
        if let Some(line) = policy::skipped_test(path, &before, &after.text) {
            let description = format!("It switches off a test in {}.", edit.path);
            self.judgement.findings.push(classes::finding_without_proofs(
                RiskClass::SkippedTest,
                description,
                &line,
            ));
        }
        match policy::off_limits(from, self.context) {
            // The file must not be read, so the code gate gets only the edit's own text.
            Some(_) => {
                let own_text = edited::apply(&edit.change, "");
                own_text.iter().for_each(|edited| self.note_edited(path, String::new(), edited));
            }
            // If a rename turns plain text into a source file, all of it counts as new code.
            None if Language::of(from).is_none() && Language::of(path).is_some() => {
                self.note_written(path, String::new(), &after.text, after.unmatched.is_none());
            }
            None => self.note_edited(path, before, &after),
        }
        self.texts.insert(path.to_owned(), Some(after.text));
    }

    /// Records the write of an MCP tool that replaces a file.
    pub fn write(&mut self, path: &Path, content: &str) {
        let edit = Edit::new(&path.to_string_lossy(), Change::Write(content.to_owned()));
        self.edit(SensorTool::Write, &edit, path, None);
    }

    /// Records a change whose result is not known.
    pub fn unknown(&mut self, path: &Path) {
        self.take_text(path);
        self.judgement.losses.files.push(Loss::of_file(path));
        self.judge_content(SensorTool::Write, path, None);
    }

    /// Keeps a file's content for a snapshot, in case the action overwrites it.
    pub fn may_overwrite(&mut self, path: &Path) {
        if let Some(text) = self.take_text(path) {
            self.texts.insert(path.to_owned(), text);
            self.judgement.at_risk.push(path.to_owned());
        }
    }

    /// Records what a shell command writes to a file, for the code gate.
    fn note_shell_write(&mut self, path: &Path, file: &FileUse, before: Option<String>) {
        let text =
            file.text.as_ref().or(file.partial_text.as_ref()).filter(|text| !text.is_empty());
        let Some(text) = text else {
            self.judgement.written.get_mut(path).into_iter().for_each(|file| file.is_exact = false);
            let is_code = file.access != FileAccess::Delete
                && !file.is_disposable
                && Language::of(path).is_some();
            if let Some(before) = before.filter(|_| is_code) {
                self.judgement.rewritten.entry(path.to_owned()).or_insert(before);
            }
            return;
        };
        let before = before.filter(|_| policy::off_limits(path, self.context).is_none());
        let before = before.unwrap_or_default();
        let appends = file.access == FileAccess::Append;
        let after = [if appends { before.as_str() } else { "" }, text].concat();
        // A file that is appended to may be incomplete until a later command.
        self.note_written(path, before, &after, !appends && file.text.is_some());
    }

    fn note_edited(&mut self, path: &Path, before: String, Edited { text, unmatched }: &Edited) {
        let written = self.note_written(path, before, text, unmatched.is_none());
        unmatched.iter().for_each(|old| add_lines(&mut written.replaced, old));
    }

    /// Records a file's new text for the code gate. `before` is kept only from its first change.
    fn note_written(
        &mut self,
        path: &Path,
        before: String,
        after: &str,
        is_exact: bool,
    ) -> &mut WrittenFile {
        let new = || WrittenFile { before, is_exact, ..WrittenFile::default() };
        let written = self.judgement.written.entry(path.to_owned()).or_insert_with(new);
        written.after = as_text(after.as_bytes());
        written.is_exact = written.is_exact && is_exact;
        written
    }

    /// Runs the sensors that look only at the file's path.
    fn judge_name(&mut self, tool: SensorTool, path: &Path) {
        self.judgement.findings.extend(self.sensors.judge_removal(tool, &self.in_project(path)));
    }

    fn judge_content(&mut self, tool: SensorTool, path: &Path, content: Option<&str>) {
        let findings = self.sensors.judge_write(tool, &self.in_project(path), content);
        self.judgement.findings.extend(findings);
    }

    fn in_project(&self, path: &Path) -> PathBuf {
        self.scope.map_or_else(|| path.to_owned(), |scope| scope.in_project(path))
    }

    /// The files that a glob matches. Only sensors use this list, so it leaves out what git
    /// ignores.
    fn matching(&mut self, folder: &Path, glob: &str) -> Vec<PathBuf> {
        let on_host = self.context.on_host(folder);
        let is_wanted = !self.sensors.is_empty() && self.may_open(folder) && on_host.is_dir();
        let Some(glob) = is_wanted.then(|| matcher(glob)).flatten() else { return Vec::new() };
        let mut walk = ignore::WalkBuilder::new(&on_host);
        // Ignore files are not read for a run, which could replace them with pipes or use them to
        // hide files.
        walk.standard_filters(self.scope.is_none()).hidden(false);
        let mut entries = walk.filter_entry(|entry| entry.file_name() != ".git").build().flatten();
        let listed = entries.by_ref().take(MAX_LISTED);
        let files = listed.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
        let paths =
            files.filter_map(|file| Some(folder.join(file.path().strip_prefix(&on_host).ok()?)));
        let found = paths.filter(|path| matches_below(&glob, folder, path)).collect();
        if entries.next().is_some() {
            let cause = "the action may change too many files to run the project's sensors on";
            self.judgement.findings.push(Finding::failure(cause));
        }
        found
    }

    fn may_open(&self, path: &Path) -> bool {
        self.scope.is_none_or(|scope| scope.is_writable_project_path(path))
            && policy::file_risk(path, FileAccess::Read, self.context).is_none()
    }

    /// Takes the file's text so far out of `texts`, or else reads it. The outer `None` means that
    /// the action has used up its work limit, and the inner one that the text is unknown.
    fn take_text(&mut self, path: &Path) -> Option<Option<String>> {
        if self.work_left == 0 {
            return None;
        }
        let text = self.texts.remove(path).unwrap_or_else(|| self.original(path));
        let work = FILE_COST_BYTES + text.as_ref().map_or(0, String::len);
        self.work_left = self.work_left.saturating_sub(work);
        if self.work_left == 0 {
            self.judgement.findings.push(Finding::failure("the action changes too much at once"));
        }
        Some(text)
    }

    /// Reads the file's current text, and keeps its content for a snapshot.
    fn original(&mut self, path: &Path) -> Option<String> {
        if !self.may_open(path) {
            if self.scope.is_none_or(|scope| scope.is_writable_project_path(path))
                && self.context.on_host(path).is_file()
            {
                let cause = "the guard does not copy credentials";
                self.judgement.unsaved.push((path.to_owned(), cause.to_owned()));
            }
            return None;
        }
        let bytes = match self.context.read(path) {
            Ok(None) => return Some(String::new()),
            Ok(Some(bytes)) => bytes,
            Err(cause) => {
                self.judgement.unsaved.push((path.to_owned(), cause.to_string()));
                return None;
            }
        };
        let text = as_text(&bytes);
        let originals = &mut self.judgement.originals;
        let kept: usize = originals.iter().map(|(_, bytes)| bytes.len()).sum();
        if bytes.len() as u64 > MAX_SNAPSHOT_BYTES {
            let cause = format!("it is over {} MiB", MAX_SNAPSHOT_BYTES / (1024 * 1024));
            self.judgement.unsaved.push((path.to_owned(), cause));
        } else if originals.len() < MAX_ORIGINALS && kept <= file_content::MAX_FILE_BYTES {
            originals.push((path.to_owned(), bytes));
        } else {
            let cause = "the action changes too many files";
            self.judgement.unsaved.push((path.to_owned(), cause.to_owned()));
        }
        Some(text)
    }
}

/// Whether most of the file's content would be lost. `None` stands for unknown text. A folder
/// always counts, because any file in it may be overwritten.
fn is_overwritten(path: &Path, before: Option<&str>, after: Option<&str>) -> bool {
    path.is_dir() || before.is_none_or(|before| !keeps_most(before, after.unwrap_or_default()))
}
