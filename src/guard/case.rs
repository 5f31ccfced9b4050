//! The deterministic policy for one action: a run's scope, the built-in classes and the sensors.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Instant;

use drawbridge_clients::hooks::{command_in, edits_in_command};
use drawbridge_model::Timestamp;
use serde_json::Value;

use super::changes::Changes;
use super::losses::Loss;
use super::policy::{self, Access, Class, FileUse, Reading, Risk, Surroundings, Target};
use super::proofs::Proofs;
use super::sensors::Tool;
use super::{
    Change, Edit, EditTool, Finding, Judge, Judgement, Scope, ToolAction, Verdict, classes,
    tool_arguments,
};

pub(super) struct Case<'a> {
    judge: &'a Judge,
    at: Surroundings<'a>,
    scope: Option<&'a Scope>,
    began: Instant,
    judgement: Judgement,
}

const DATABASE_WORDS: [&str; 9] =
    ["sql", "postgres", "database", "db_", "_db", "supabase", "neon", "snowflake", "bigquery"];
/// The files in a patch, or the paths of a call.
const MAX_PATHS: usize = 2_000;

impl<'a> Case<'a> {
    pub fn judge(judge: &'a Judge, at: Surroundings<'a>, action: &ToolAction) -> Judgement {
        let (scope, judgement) = (judge.scope.as_deref(), Judgement::default());
        let mut case = Case { judge, at, scope, began: Instant::now(), judgement };
        match action {
            ToolAction::Command(command) => {
                case.add(scope.and_then(Scope::judge_command));
                case.add(scope.and_then(|scope| scope.judge_file(at.cwd, Access::Read, "")));
                case.command(command);
            }
            ToolAction::Edit(tool, edits) => case.edits(*tool, edits),
            ToolAction::Read(paths) => {
                case.at_most(paths).iter().for_each(|path| drop(case.file(path, Access::Read)));
            }
            ToolAction::Web(place) => {
                case.add(scope.and_then(|scope| scope.judge_contact(place)));
                place.strip_prefix("file://").map(|path| case.file(path, Access::Read));
            }
            action if action.is_drawbridge_tool() => {}
            ToolAction::Mcp { name, arguments } => case.server_call(name, arguments),
            ToolAction::Other(arguments) => case.unknown_tool(arguments),
        }
        case.judgement
    }

    fn add(&mut self, findings: impl IntoIterator<Item = Finding>) {
        self.judgement.findings.extend(findings);
    }

    fn at_most<'l, T>(&mut self, list: &'l [T]) -> &'l [T] {
        self.add((list.len() > MAX_PATHS).then(|| Finding::failure("it names over 2,000 files")));
        &list[..list.len().min(MAX_PATHS)]
    }

    fn command(&mut self, command: &str) {
        let reading = policy::read_command(command, self.at);
        self.note_losses(&reading);
        let pipelines = reading.pipelines(command);
        let Reading { risks, files, contacts, .. } = reading;
        let part = |span: &Range<usize>| command.get(span.clone()).unwrap_or(command);
        if let Some(scope) = self.scope {
            let outside =
                |file: &FileUse| scope.judge_file(&file.path, file.access, part(&file.span));
            self.add(files.iter().find_map(outside));
            self.add(contacts.iter().find_map(|contact| scope.judge_contact(part(&contact.span))));
        }
        let changed: Vec<_> = files.iter().filter(|file| file.access != Access::Read).collect();
        let proofs = self.proofs(&risks, &changed);
        for risk in &risks {
            let finding = classes::finding(risk, part(&risk.span), &proofs);
            let span = command.get(risk.span.clone()).map(|_| risk.span.clone());
            self.judgement.spans.extend(span.map(|span| (finding.excerpt.clone(), span)));
            self.add([finding]);
        }
        let paths = changed.iter().map(|file| file.path.as_path());
        Changes::new(self.at, self.scope, paths, &mut self.judgement)
            .command(command, &pipelines, &changed);
        let edits = edits_in_command(command);
        if !edits.is_empty() {
            self.edits(EditTool::Patch, &edits);
        }
    }

    /// Those that [`Changes`] does not find among the files that the command names.
    fn note_losses(&mut self, reading: &Reading) {
        let losses = &mut self.judgement.losses;
        let is_own = |file: &&FileUse| self.scope.is_none_or(|scope| scope.is_own(&file.path));
        losses.files.extend(reading.discards.iter().filter(is_own).map(Loss::of_use));
        losses.has_unknown_files |= reading.changes_unknown_file;
        losses.has_other_targets |= reading.risks.iter().any(|risk| match risk.class {
            Class::BulkDelete => !matches!(risk.targets.first(), Some(Target::Path(_))),
            class => !classes::needs(class).is_empty(),
        });
    }

    fn edits(&mut self, tool: EditTool, edits: &[Edit]) {
        let tool = match tool {
            EditTool::Write => Tool::Write,
            EditTool::Edit => Tool::Edit,
            EditTool::MultiEdit => Tool::MultiEdit,
            EditTool::Patch => Tool::Patch,
        };
        let mut places = Vec::new();
        for Edit { path, change, moved_to } in self.at_most(edits) {
            let leaves = moved_to.is_some() || *change == Change::Delete;
            let from = self.file(path, if leaves { Access::Delete } else { Access::Write });
            places.push((from, moved_to.as_ref().map(|to| self.file(to, Access::Write))));
        }
        let paths = places.iter().flat_map(|(from, to)| to.iter().chain([from]));
        let paths = paths.map(PathBuf::as_path);
        let mut changes = Changes::new(self.at, self.scope, paths, &mut self.judgement);
        for (edit, (from, to)) in edits.iter().zip(&places) {
            changes.edit(tool, edit, from, to.as_deref());
        }
    }

    /// It may show or upload any file that it is given.
    fn unknown_tool(&mut self, arguments: &Value) {
        for named in self.at_most(&tool_arguments::paths_in(arguments)) {
            self.file(named, Access::Read);
        }
        // As Claude Code's ExitWorktree takes it.
        if arguments["discard_changes"] == true {
            let what = "It discards a worktree's files and commits that are nowhere else.";
            self.add([classes::plain_finding(Class::GitDestructive, what.into(), "")]);
        }
    }

    /// A server's tool is judged by the arguments that commonly hold a command, SQL or a path.
    fn server_call(&mut self, name: &str, arguments: &Value) {
        self.add(self.scope.and_then(Scope::judge_server));
        if let Some(command) = command_in(arguments) {
            self.command(&command);
        }
        let name = name.to_lowercase();
        let is_about = |words: &[&str]| words.iter().any(|word| name.contains(word));
        let keys = ["sql", "query", "statement"];
        let keys = if is_about(&DATABASE_WORDS) { &keys[..] } else { &keys[..1] };
        let mut statements = keys.iter().filter_map(|key| arguments[key].as_str());
        if let Some(sql) = statements.find(|sql| policy::is_write_statement(sql)) {
            self.judgement.losses.has_other_targets = true;
            self.add([classes::plain_finding(
                Class::DbWrite,
                "It changes a database.".into(),
                sql,
            )]);
        }
        // The code gate's own tool writes nothing.
        let writes = is_about(&["write", "edit", "create", "move", "rename", "delete", "trash"])
            && !name.ends_with("validate_edit");
        let content = arguments["content"].as_str().filter(|_| name.ends_with("write_file"));
        let listed = arguments["paths"].as_array().map_or(&[][..], Vec::as_slice);
        let single = ["path", "file_path", "source", "destination"].map(|key| &arguments[key]);
        let main: Vec<_> =
            self.at_most(listed).iter().chain(single).filter_map(Value::as_str).collect();
        // These may be paths on another computer, so the scope says nothing about them. A tool that
        // creates something may do so from a file, as an upload does.
        let any = tool_arguments::paths_in(arguments);
        for named in self.at_most(&any).iter().chain(&main).filter(|_| content.is_none()) {
            self.built_in_file(&policy::resolve(named, self.at), Access::Read, named);
        }
        for named in main.into_iter().filter(|_| writes) {
            let path = policy::resolve(named, self.at);
            self.built_in_file(&path, Access::Write, named);
            let paths = [path.as_path()].into_iter();
            let mut changes = Changes::new(self.at, self.scope, paths, &mut self.judgement);
            match content {
                Some(content) => changes.write(&path, content),
                None => changes.unknown(&path),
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

    fn proofs<'p>(&self, risks: &[Risk], changed: &'p [&'p FileUse]) -> Proofs<'p>
    where
        'a: 'p,
    {
        let could_matter = !risks.is_empty() && self.judgement.verdict() != Verdict::Deny;
        let mut stored = if could_matter { (self.judge.proofs)() } else { Vec::new() };
        stored.retain(|proof| proof.is_fresh(Timestamp::now()));
        stored.sort_by_key(|proof| std::cmp::Reverse(proof.at));
        let fresh = stored.into_iter().map(|proof| proof.claim).collect();
        Proofs { fresh, changed, scope: self.scope, began: self.began }
    }
}
