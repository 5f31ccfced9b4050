//! Applies the deterministic policy to one action: a run's scope, the built-in classes and the
//! project's sensors.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use drawbridge_clients::hooks::{command_in, edits_in_command};
use drawbridge_model::Timestamp;
use serde_json::Value;

use super::changes::FileChanges;
use super::exceptions::Exceptions;
use super::losses::Loss;
use super::policy::{
    self, ActionContext, Analysis, FileAccess, FileUse, Risk, RiskClass, RiskTarget,
};
use super::proofs::ProofCheck;
use super::sensors::SensorTool;
use super::state::Consequence;
use super::{
    Change, Edit, EditTool, Finding, Judge, Judgement, Scope, Search, ToolAction, ToolCall,
    Verdict, classes, removals, state, tool_arguments,
};

/// Collects the findings for one action.
pub(super) struct ActionJudge<'a> {
    judge: &'a Judge,
    context: ActionContext<'a>,
    scope: Option<&'a Scope>,
    began: Instant,
    judgement: Judgement,
    exceptions: Exceptions<'a>,
    /// The findings of the command's risks, to which the exceptions have been applied.
    risk_findings: Vec<Finding>,
    /// The files that the action removes by name.
    removed: Vec<PathBuf>,
}

/// An MCP tool whose name contains one of these is taken to work on a database.
const DATABASE_WORDS: [&str; 9] =
    ["sql", "postgres", "database", "db_", "_db", "supabase", "neon", "snowflake", "bigquery"];
/// The most files that one patch or tool call may name.
const MAX_PATHS: usize = 2_000;
/// After this much time, the guard stops checking files and repositories, and holds the remaining
/// risks.
const MAX_CHECKING_TIME: Duration = Duration::from_secs(3);

type Analyse = fn(&str, ActionContext) -> Analysis;

pub(super) fn analyser_for(call: &ToolCall) -> Analyse {
    if call.is_powershell() { policy::analyse_powershell } else { policy::analyse_command }
}

impl<'a> ActionJudge<'a> {
    pub fn judge(judge: &'a Judge, context: ActionContext<'a>, call: &ToolCall) -> Judgement {
        let scope = judge.scope.as_deref();
        let mut action_judge = ActionJudge {
            judge,
            context,
            scope,
            began: Instant::now(),
            judgement: Judgement::default(),
            exceptions: Exceptions::new(judge, context),
            risk_findings: Vec::new(),
            removed: Vec::new(),
        };
        match &call.action {
            ToolAction::Command(command) => {
                action_judge.add(scope.and_then(Scope::judge_command));
                action_judge.add(
                    scope.and_then(|scope| scope.judge_file(context.cwd, FileAccess::Read, "")),
                );
                action_judge.command(command, analyser_for(call));
            }
            ToolAction::Edit(tool, edits) => action_judge.edits(*tool, edits),
            ToolAction::Read(paths) => {
                action_judge
                    .within_path_limit(paths)
                    .iter()
                    .for_each(|path| action_judge.read(path));
            }
            ToolAction::Search(search) => action_judge.search(search),
            ToolAction::Web(address) => {
                action_judge.add(scope.and_then(|scope| scope.judge_contact(address)));
                address
                    .strip_prefix("file://")
                    .map(|path| action_judge.file(path, FileAccess::Read));
            }
            action if action.is_drawbridge_tool() => {}
            ToolAction::Mcp { name, arguments } => action_judge.server_call(name, arguments),
            ToolAction::Other(arguments) => action_judge.unknown_tool(arguments),
        }
        action_judge.finish()
    }

    fn finish(self) -> Judgement {
        let Self { mut judgement, mut exceptions, risk_findings, removed, context, .. } = self;
        judgement.removed = removals::irreplaceable(removed, context);
        let (overwritten, saved) = std::mem::take(&mut judgement.overwritten)
            .into_iter()
            .partition(|file| judgement.unsaved.iter().any(|(unsaved, _)| unsaved == file));
        judgement.overwritten_after_snapshot = saved;
        judgement.overwritten = removals::irreplaceable(overwritten, context);
        let mut others = std::mem::take(&mut judgement.findings);
        others.extend(judgement.take_unsaved());
        others.iter_mut().for_each(|finding| exceptions.apply(finding, None, &mut judgement));
        // A denial for the run's scope comes first, because it is the most informative.
        let (scope_findings, others): (Vec<_>, _) =
            others.into_iter().partition(|finding| finding.rule.starts_with("scope."));
        judgement.findings = [scope_findings, risk_findings, others].concat();
        judgement
    }

    fn add(&mut self, findings: impl IntoIterator<Item = Finding>) {
        self.judgement.findings.extend(findings);
    }

    /// The first [`MAX_PATHS`] items of the list. A longer list also holds the action.
    fn within_path_limit<'l, T>(&mut self, list: &'l [T]) -> &'l [T] {
        self.add(
            (list.len() > MAX_PATHS)
                .then(|| Finding::failure(format!("the action names over {MAX_PATHS} files"))),
        );
        &list[..list.len().min(MAX_PATHS)]
    }

    fn command(&mut self, command: &str, analyse: Analyse) {
        let mut analysis = analyse(command, self.context);
        analysis.risks.retain(|risk| !self.harms_only_a_copy(risk));
        self.note_losses(&analysis);
        let mut commands =
            analysis.commands.iter().map(|span| command.get(span.clone()).unwrap_or(command));
        self.judgement.may_write_unnamed |= commands.any(super::code::may_write_unnamed);
        let pipelines = analysis.pipelines(command);
        let Analysis { risks, files, contacts, removed, overwritten, at_risk, moved_aside, .. } =
            analysis;
        self.judgement.overwritten.extend(overwritten);
        self.judgement.moved_aside.extend(moved_aside);
        self.removed.extend(removed);
        let part = |span: &Range<usize>| command.get(span.clone()).unwrap_or(command);
        if let Some(scope) = self.scope {
            let outside =
                |file: &FileUse| scope.judge_file(&file.path, file.access, part(&file.span));
            self.add(files.iter().find_map(outside));
            self.add(contacts.iter().find_map(|contact| scope.judge_contact(part(&contact.span))));
        }
        let changed: Vec<_> = files.iter().filter(|file| file.access != FileAccess::Read).collect();
        let proofs = self.proofs(&risks, &changed);
        for risk in &risks {
            let mut finding = self.finding(risk, part(&risk.span), &proofs);
            self.exceptions.apply(&mut finding, Some(risk), &mut self.judgement);
            let span = command.get(risk.span.clone()).map(|_| risk.span.clone());
            self.judgement.spans.extend(span.map(|span| (finding.excerpt.clone(), span)));
            self.risk_findings.push(finding);
        }
        let paths = changed.iter().map(|file| file.path.as_path());
        let mut changes = FileChanges::new(self.context, paths, &mut self.judgement);
        changes.command(command, &pipelines, &changed);
        at_risk.iter().for_each(|file| changes.may_overwrite(file));
        let edits = edits_in_command(command);
        if !edits.is_empty() {
            self.edits(EditTool::Patch, &edits);
        }
    }

    /// The finding for a risk. It allows the action if that is routine or would lose nothing.
    fn finding(&mut self, risk: &Risk, excerpt: &str, proofs: &ProofCheck) -> Finding {
        let consequence = match &risk.check {
            _ if risk.is_routine => Consequence::Routine,
            Some(check) if self.began.elapsed() < MAX_CHECKING_TIME => {
                state::consequence(check, self.context)
            }
            _ => Consequence::Held(None),
        };
        let why_allowed = match consequence {
            Consequence::NothingLost => "As things stand, nothing would be lost.",
            Consequence::Routine => {
                self.judgement.routine.push(risk.class.to_string());
                "It is routine teamwork."
            }
            Consequence::Held(loss) => {
                let mut finding = classes::finding(risk, excerpt, proofs);
                finding.reason.extend(loss.map(|loss| format!(" {loss}")));
                return finding;
            }
        };
        let reason = format!("{} {why_allowed}", risk.description);
        let finding = classes::finding_without_proofs(risk.class, reason, excerpt);
        Finding { verdict: Verdict::Allow, advice: String::new(), ..finding }
    }

    /// Whether the risk is limited to a run's throwaway copy. The sandbox lets a run write nowhere
    /// else, so this is also true of an unknown target.
    fn harms_only_a_copy(&self, risk: &Risk) -> bool {
        let is_inside = |target: &RiskTarget| {
            self.scope
                .is_some_and(|scope| scope.is_writable_project_path(Path::new(&target.name())))
        };
        self.context.is_in_copy() && risk.is_local && risk.targets.iter().all(is_inside)
    }

    /// Records the losses that [`FileChanges`] cannot see, because the command does not name those
    /// files.
    fn note_losses(&mut self, analysis: &Analysis) {
        let losses = &mut self.judgement.losses;
        let is_own = |file: &&FileUse| {
            self.scope.is_none_or(|scope| scope.is_writable_project_path(&file.path))
        };
        losses.files.extend(analysis.discards.iter().filter(is_own).map(Loss::of_use));
        losses.has_unknown_files |= analysis.changes_unknown_file;
        losses.has_other_targets |= analysis.risks.iter().any(|risk| match risk.class {
            RiskClass::BulkDelete => !matches!(risk.targets.first(), Some(RiskTarget::Path(_))),
            class => !classes::required_proofs(class).is_empty(),
        });
    }

    fn edits(&mut self, tool: EditTool, edits: &[Edit]) {
        let tool = match tool {
            EditTool::Write => SensorTool::Write,
            EditTool::Edit => SensorTool::Edit,
            EditTool::MultiEdit => SensorTool::MultiEdit,
            EditTool::Patch => SensorTool::Patch,
        };
        let mut resolved = Vec::new();
        for Edit { path, change, moved_to } in self.within_path_limit(edits) {
            let is_removed_or_moved = moved_to.is_some() || *change == Change::Delete;
            let from = self.file(
                path,
                if is_removed_or_moved { FileAccess::Delete } else { FileAccess::Write },
            );
            self.removed.extend((*change == Change::Delete).then(|| from.clone()));
            self.judgement
                .overwritten
                .extend(matches!(change, Change::Write(_)).then(|| from.clone()));
            resolved.push((from, moved_to.as_ref().map(|to| self.file(to, FileAccess::Write))));
        }
        let paths = resolved.iter().flat_map(|(from, to)| to.iter().chain([from]));
        let paths = paths.map(PathBuf::as_path);
        let mut changes = FileChanges::new(self.context, paths, &mut self.judgement);
        for (edit, (from, to)) in edits.iter().zip(&resolved) {
            changes.edit(tool, edit, from, to.as_deref());
        }
    }

    /// Judges a tool that the guard does not know. Such a tool may show or upload any file that it
    /// is given, so each path counts as a read.
    fn unknown_tool(&mut self, arguments: &Value) {
        for named in self.within_path_limit(&tool_arguments::paths_in(arguments)) {
            self.read(named);
        }
        // Tools that remove a git worktree take this argument, such as Claude Code's ExitWorktree.
        if arguments["discard_changes"] == true {
            let description = "It discards a worktree's files and commits that exist nowhere else.";
            self.add([classes::finding_without_proofs(
                RiskClass::GitDestructive,
                description.into(),
                "",
            )]);
        }
    }

    /// Judges an MCP server's tool by the arguments that commonly hold a command, SQL or a path.
    fn server_call(&mut self, name: &str, arguments: &Value) {
        self.add(self.scope.and_then(Scope::judge_server));
        if let Some(command) = command_in(arguments) {
            self.command(&command, policy::analyse_command);
        }
        let name = name.to_lowercase();
        let is_about = |words: &[&str]| words.iter().any(|word| name.contains(word));
        let keys = ["sql", "query", "statement"];
        let keys = if is_about(&DATABASE_WORDS) { &keys[..] } else { &keys[..1] };
        let mut statements = keys.iter().filter_map(|key| arguments[key].as_str());
        if let Some(sql) = statements.find(|sql| policy::is_write_statement(sql)) {
            self.judgement.losses.has_other_targets = true;
            self.add([classes::finding_without_proofs(
                RiskClass::DbWrite,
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
        let main_paths: Vec<_> =
            self.within_path_limit(listed).iter().chain(single).filter_map(Value::as_str).collect();
        // These may be paths on another computer, so they are not checked against the run's scope.
        // They count as reads even for a tool that writes, because it may upload a file.
        let any = tool_arguments::paths_in(arguments);
        for named in
            self.within_path_limit(&any).iter().chain(&main_paths).filter(|_| content.is_none())
        {
            let path = policy::resolve(named, self.context);
            self.check_file_risk(&path, FileAccess::Read, named);
            if !is_about(&["write", "edit", "move", "rename", "delete", "list", "info"]) {
                self.check_shown_secret(&["cat"], &path, named);
            }
        }
        for named in main_paths.into_iter().filter(|_| writes) {
            let path = policy::resolve(named, self.context);
            self.check_file_risk(&path, FileAccess::Write, named);
            let paths = [path.as_path()].into_iter();
            let mut changes = FileChanges::new(self.context, paths, &mut self.judgement);
            match content {
                Some(content) => changes.write(&path, content),
                None => changes.unknown(&path),
            }
        }
    }

    fn read(&mut self, named: &str) {
        let path = self.file(named, FileAccess::Read);
        self.check_shown_secret(&["cat"], &path, named);
    }

    fn search(&mut self, search: &Search) {
        search.paths().iter().for_each(|named| drop(self.file(named, FileAccess::Read)));
        let Some(pattern) = &search.shown_lines else { return };
        let mut words = vec!["rg", "--hidden", "-e", pattern];
        words.extend(search.ignores_case.then_some("-i"));
        words.extend(search.has_context.then_some("-C1"));
        words.extend(search.globs.iter().flat_map(|glob| ["-g", glob]));
        self.check_shown_secret(&words, &policy::resolve(&search.path, self.context), &search.path);
    }

    /// Holds a tool that would show a secret from `path`. `command` is a shell command that would
    /// print the same text as the tool.
    fn check_shown_secret(&mut self, command: &[&str], path: &Path, named: &str) {
        let path = drawbridge_platform::links::slashed(path);
        let risk = policy::shown_secret(&[command, &["--", &path]].concat(), self.context);
        self.add(
            risk.map(|risk| classes::finding_without_proofs(risk.class, risk.description, named)),
        );
    }

    /// Judges the use of a file against the run's scope and the built-in policy. Returns its
    /// resolved path.
    fn file(&mut self, named: &str, access: FileAccess) -> PathBuf {
        let path = policy::resolve(named, self.context);
        self.add(self.scope.and_then(|scope| scope.judge_file(&path, access, named)));
        self.check_file_risk(&path, access, named);
        path
    }

    fn check_file_risk(&mut self, path: &Path, access: FileAccess, named: &str) {
        let risk = policy::file_risk(path, access, self.context);
        self.add(risk.map(|(class, description)| {
            classes::finding_without_proofs(class, description, named)
        }));
    }

    /// Loads the unexpired proofs, newest first, if they could change the verdict.
    fn proofs<'p>(&self, risks: &[Risk], changed: &'p [&'p FileUse]) -> ProofCheck<'p>
    where
        'a: 'p,
    {
        // Proofs are not loaded for a throwaway copy. A backup could release only actions that are
        // not held there anyway.
        let could_matter = !risks.is_empty()
            && self.judgement.verdict() != Verdict::Deny
            && !self.context.is_in_copy();
        let mut stored = if could_matter { (self.judge.proofs)() } else { Vec::new() };
        stored.retain(|proof| proof.is_fresh(Timestamp::now()));
        stored.sort_by_key(|proof| std::cmp::Reverse(proof.at));
        let fresh = stored.into_iter().map(|proof| proof.claim).collect();
        ProofCheck { fresh, changed, scope: self.scope, began: self.began }
    }
}
