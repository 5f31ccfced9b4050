//! The deterministic policy: the built-in classes, a run's scope and the project's sensors. It only
//! reads the disk.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use serde_json::Value;

use super::policy::{self, Access, Class, FileUse, Reading, Risk, Surroundings};
use super::proofs::Proofs;
use super::sensors::{Sensors, Tool};
use super::{
    Action, Call, Change, Claim, Edit, EditTool, Finding, Proof, Scope, Verdict, classes, content,
    protocol,
};
use crate::model::Timestamp;

#[derive(Clone)]
pub struct Judge {
    /// What `~` stands for.
    pub home: PathBuf,
    pub drawbridge: PathBuf,
    /// Only a woken run has one.
    pub scope: Option<Arc<Scope>>,
    /// Asked only when a proof could matter.
    pub proofs: Arc<dyn Fn() -> Vec<Proof> + Send + Sync>,
}

#[derive(Default)]
pub struct Judgement {
    /// The strictest first.
    pub findings: Vec<Finding>,
    /// The files that it would change, as they are now.
    pub originals: Vec<(PathBuf, Vec<u8>)>,
    /// Where the built-in classes fired in a command.
    spans: Vec<(String, Range<usize>)>,
}

/// Well within every client's time-out, after which some would run the tool.
const DEADLINE: Duration = Duration::from_secs(10);
/// The shell parser is recursive. The policy's limit on nesting keeps it within this.
const STACK_BYTES: usize = 16 * 1024 * 1024;
const MAX_ORIGINALS: usize = 64;
const DATABASE_WORDS: [&str; 9] =
    ["sql", "postgres", "database", "db_", "_db", "supabase", "neon", "snowflake", "bigquery"];

struct Case<'a> {
    judge: &'a Judge,
    at: Surroundings<'a>,
    scope: Option<&'a Scope>,
    judgement: Judgement,
}

impl Judge {
    /// A crash or a time-out is a hold.
    pub fn judge(&self, call: &Call) -> Judgement {
        let (judge, call) = (self.clone(), call.clone());
        guarded(DEADLINE, move || judge.judge_here(&call)).unwrap_or_else(|cause| Judgement {
            findings: vec![Finding::failure(cause)],
            ..Judgement::default()
        })
    }

    /// What a command that has run may prove.
    pub fn claims(&self, call: &Call, succeeded: bool) -> Vec<Claim> {
        let (judge, call) = (self.clone(), call.clone());
        let read = move || {
            let Action::Command(command) = &call.action else { return Vec::new() };
            policy::read_command(command, judge.surroundings(&call.cwd)).evidence
        };
        let evidence = guarded(DEADLINE, read).unwrap_or_default();
        evidence.into_iter().filter_map(|it| Claim::of(it, succeeded)).collect()
    }

    pub fn resolve(&self, path: &str, cwd: &Path) -> PathBuf {
        policy::resolve(path, self.surroundings(cwd))
    }

    fn surroundings<'a>(&'a self, cwd: &'a Path) -> Surroundings<'a> {
        Surroundings { cwd, home: &self.home, drawbridge: &self.drawbridge }
    }

    fn judge_here(&self, call: &Call) -> Judgement {
        let cwd = self.resolve(".", &call.cwd);
        let (at, scope) = (self.surroundings(&cwd), self.scope.as_deref());
        let mut case = Case { judge: self, at, scope, judgement: Judgement::default() };
        match &call.action {
            Action::Command(command) => {
                case.add(scope.and_then(Scope::judge_command));
                case.command(command);
            }
            Action::Edit(tool, edits) => case.edits(*tool, edits),
            Action::Read(paths) => paths.iter().for_each(|it| drop(case.file(it, Access::Read))),
            Action::Web(place) => case.add(scope.and_then(|scope| scope.judge_contact(place))),
            action if action.is_drawbridges_own() => {}
            Action::Mcp { name, arguments } => case.server_call(name, arguments),
            Action::Other(_) => {}
        }
        let mut judgement = case.judgement;
        judgement.findings.sort_by_key(|finding| std::cmp::Reverse(finding.verdict));
        judgement.findings.dedup();
        judgement
    }
}

impl Judgement {
    pub fn verdict(&self) -> Verdict {
        self.findings.iter().map(|finding| finding.verdict).max().unwrap_or_default()
    }

    pub fn span_of(&self, finding: &Finding) -> Option<Range<usize>> {
        self.spans.iter().find(|(part, _)| *part == finding.excerpt).map(|(_, span)| span.clone())
    }

    /// It cannot make the verdict milder.
    pub fn add(&mut self, finding: Finding) {
        let place = self.findings.partition_point(|other| other.verdict >= finding.verdict);
        self.findings.insert(place, finding);
    }
}

impl Case<'_> {
    fn add(&mut self, findings: impl IntoIterator<Item = Finding>) {
        self.judgement.findings.extend(findings);
    }

    fn command(&mut self, command: &str) {
        let Reading { risks, files, contacts, .. } = policy::read_command(command, self.at);
        let part = |span: &Range<usize>| command.get(span.clone()).unwrap_or(command);
        if let Some(scope) = self.scope {
            self.add(
                files.iter().find_map(|it| scope.judge_file(&it.path, it.access, part(&it.span))),
            );
            self.add(contacts.iter().find_map(|it| scope.judge_contact(part(&it.span))));
        }
        let spans = risks.iter().filter_map(|it| Some((command.get(it.span.clone())?, &it.span)));
        self.judgement.spans = spans.map(|(part, span)| (part.to_owned(), span.clone())).collect();
        let changed: Vec<_> = files.iter().filter(|file| file.access != Access::Read).collect();
        let proofs = self.proofs(&risks, &changed);
        self.add(risks.iter().map(|risk| classes::finding(risk, part(&risk.span), &proofs)));

        let sensors = self.sensors(changed.iter().map(|file| file.path.as_path()));
        self.add(sensors.judge_command(command));
        for FileUse { path, access, text, .. } in changed {
            let before = self.original(path).unwrap_or_default();
            let (path, kept) = (self.in_project(path), *access == Access::Append);
            let after = text.as_ref().map(|text| if kept { before + text } else { text.clone() });
            self.add(match access {
                Access::Delete => sensors.judge_removal(Tool::Bash, &path),
                _ => sensors.judge_write(Tool::Bash, &path, after.as_deref()),
            });
        }
        // Codex takes this for its own tool, and starts no shell.
        if command.contains("*** Begin Patch") && command.contains("apply") {
            self.edits(EditTool::Patch, &protocol::edits_in(command));
        }
    }

    fn edits(&mut self, tool: EditTool, edits: &[Edit]) {
        let tool = match tool {
            EditTool::Write => Tool::Write,
            EditTool::Edit => Tool::Edit,
            EditTool::MultiEdit => Tool::MultiEdit,
            EditTool::Patch => Tool::Patch,
        };
        let mut places = Vec::new();
        for Edit { path, change, moved_to } in edits {
            let leaves = moved_to.is_some() || *change == Change::Delete;
            let from = self.file(path, if leaves { Access::Delete } else { Access::Write });
            let to = moved_to.as_ref().map(|to| self.file(to, Access::Write));
            places.push((from, to));
        }
        let sensors = self.sensors(
            places.iter().flat_map(|(from, to)| to.iter().chain([from])).map(PathBuf::as_path),
        );
        for (edit, (from, to)) in edits.iter().zip(&places) {
            let before = self.original(from).unwrap_or_default();
            let after = edit.change.applied_to(&before);
            if to.is_some() || after.is_none() {
                self.add(sensors.judge_removal(tool, &self.in_project(from)));
            }
            to.iter().for_each(|to| drop(self.original(to)));
            let (path, Some(after)) = (to.as_ref().unwrap_or(from), after) else { continue };
            self.add(sensors.judge_write(tool, &self.in_project(path), Some(&after)));
            if let Some(line) = policy::skipped_test(path, &before, &after) {
                let what = format!("It switches off a test in {}.", edit.path);
                self.add([classes::plain_finding(Class::SkippedTest, what, &line)]);
            }
        }
    }

    /// A server's tool is judged by the arguments that commonly hold a command, SQL or a path.
    fn server_call(&mut self, name: &str, arguments: &Value) {
        self.add(self.scope.and_then(Scope::judge_server));
        let name = name.to_lowercase();
        let is_about = |words: &[&str]| words.iter().any(|word| name.contains(word));
        let writes = is_about(&["write", "edit", "create", "move", "delete", "remove"]);
        for (key, value) in arguments.as_object().into_iter().flatten() {
            let Some(text) = value.as_str() else { continue };
            match key.as_str() {
                "command" | "cmd" => self.command(text),
                "sql" | "query" | "statement"
                    if (key == "sql" || is_about(&DATABASE_WORDS))
                        && policy::is_write_statement(text) =>
                {
                    let what = "It changes a database.".to_owned();
                    self.add([classes::plain_finding(Class::DbWrite, what, text)]);
                }
                // It may be a path on another computer, so the scope says nothing about it.
                "path" | "file_path" | "source" | "destination" => {
                    let access = if writes { Access::Write } else { Access::Read };
                    self.built_in_file(&policy::resolve(text, self.at), access, text);
                }
                _ => {}
            }
        }
    }

    fn file(&mut self, named: &str, access: Access) -> PathBuf {
        let path = policy::resolve(named, self.at);
        self.add(self.scope.and_then(|scope| scope.judge_file(&path, access, named)));
        self.built_in_file(&path, access, named);
        path
    }

    fn built_in_file(&mut self, path: &Path, access: Access, named: &str) {
        let risk = policy::file_risk(path, access, self.at);
        self.add(risk.map(|(class, what)| classes::plain_finding(class, what, named)));
    }

    fn proofs<'a>(&self, risks: &[Risk], changed: &[&'a FileUse]) -> Proofs<'a>
    where
        Self: 'a,
    {
        // Checking a proof reads the target, which a run must not have done outside its scope.
        let could_matter = !risks.is_empty() && self.judgement.verdict() != Verdict::Deny;
        let mut stored = if could_matter { (self.judge.proofs)() } else { Vec::new() };
        stored.retain(|proof| proof.is_fresh(Timestamp::now()));
        stored.sort_by_key(|proof| std::cmp::Reverse(proof.at));
        Proofs {
            fresh: stored.into_iter().map(|proof| proof.claim).collect(),
            changed: changed.iter().map(|file| file.path.as_path()).collect(),
            scope: self.scope,
        }
    }

    /// A run's come from the wake folder, since it can change those in its copy.
    fn sensors<'a>(&self, changed: impl Iterator<Item = &'a Path>) -> Sensors {
        let mut folders = match self.scope {
            Some(scope) => return Sensors::load(&Vec::from_iter(scope.project.as_deref())),
            None => vec![self.at.cwd],
        };
        changed.filter_map(Path::parent).for_each(|folder| folders.push(folder));
        Sensors::load(&folders)
    }

    fn in_project(&self, path: &Path) -> PathBuf {
        self.scope.map_or_else(|| path.to_owned(), |scope| scope.in_project(path))
    }

    /// Reads a file that is about to change, and sets it aside for a snapshot.
    fn original(&mut self, path: &Path) -> Option<String> {
        if self.scope.is_some_and(|scope| !scope.is_own(path))
            || policy::file_risk(path, Access::Read, self.at).is_some()
        {
            return None;
        }
        let bytes = match content::read(path, self.scope.map(|scope| scope.work.as_path())) {
            Ok(bytes) => bytes?,
            Err(cause) => {
                self.add([Finding::no_snapshot(path, cause)]);
                return None;
            }
        };
        let text = content::as_text(&bytes);
        match self.judgement.originals.len() < MAX_ORIGINALS {
            true => self.judgement.originals.push((path.to_owned(), bytes)),
            false => self.add([Finding::no_snapshot(path, "the action changes too many files")]),
        }
        Some(text)
    }
}

pub(super) fn guarded<T: Send + 'static>(
    deadline: Duration,
    job: impl FnOnce() -> T + Send + 'static,
) -> Result<T, &'static str> {
    let (done, result) = mpsc::channel();
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    thread.spawn(move || done.send(job()).ok()).map_err(|_| "it could not start a thread")?;
    result.recv_timeout(deadline).map_err(|error| match error {
        mpsc::RecvTimeoutError::Timeout => "it ran out of time",
        mpsc::RecvTimeoutError::Disconnected => "it crashed",
    })
}
