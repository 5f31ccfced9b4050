//! What the code gate's three tools answer.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, anyhow, bail, ensure};
use drawbridge_gate as gate;
use drawbridge_gate::{CodeFinding, Draft, FindingId, GateVerdict, Note, Review};
use drawbridge_guard as guard;
use drawbridge_guard::{
    Edit, EditTool, GuardFolder, Judgement, Ledger, LedgerEntry, LedgerLine, ToolAction, ToolCall,
};
use drawbridge_runner::linters::LinterSetup;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Advisor {
    folder: GuardFolder,
    cwd: PathBuf,
    /// The most recent findings, newest first.
    recent_findings: Arc<Mutex<VecDeque<CodeFinding>>>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Change {
    /// The file, which need not exist yet.
    file_path: String,
    /// All that it would hold.
    content: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Subject {
    /// The id of a finding from these tools or from the guard's hook.
    finding_id: Option<String>,
    /// A file, instead of a finding.
    file: Option<String>,
}

const MAX_FILE_BYTES: u64 = 16 * 1024 * 1024;
const MAX_FINDINGS: usize = 50;
const MAX_REMEMBERED: usize = 1_000;

impl Advisor {
    pub fn new(folder: GuardFolder, cwd: PathBuf) -> Self {
        Self { folder, cwd, recent_findings: Arc::default() }
    }

    pub fn precheck(&self, Change { file_path, content }: Change) -> anyhow::Result<Value> {
        let review = self.review(&file_path, Some(&content), false)?;
        let mut answer = answer(&review);
        answer["verdict"] = json!(review.verdict.min(GateVerdict::Warn));
        answer["would_block"] = (verdict_of(&review) == GateVerdict::Block).into();
        Ok(answer)
    }

    pub fn validate(&self, Change { file_path, content }: Change) -> anyhow::Result<Value> {
        let review = self.review(&file_path, Some(&content), true)?;
        let (answer, mut judgement) = (answer(&review), Judgement::default());
        judgement.add_review(review, guard::Verdict::Deny);
        let edit = Edit::new(&file_path, guard::Change::Write(content));
        let call = ToolCall::new(
            "validate_edit",
            ToolAction::Edit(EditTool::Write, vec![edit]),
            self.cwd.clone(),
        );
        let line = LedgerLine {
            client: drawbridge_clients::custom::PLAIN_FORM.id(),
            entry: LedgerEntry::of(&call, &judgement),
        };
        // This answer permits no action, so it is returned even if it cannot be recorded.
        let id = Ledger::id_of(&format!("guard mcp {}", self.cwd.display()));
        self.folder.ledger().append(id, &line).ok();
        Ok(answer)
    }

    pub fn explain(&self, Subject { finding_id, file }: Subject) -> anyhow::Result<Value> {
        let filled = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let id = match (filled(finding_id), filled(file)) {
            (Some(id), _) => id.trim().parse().ok(),
            (None, Some(file)) => {
                let review = self.review(&file, None, true)?;
                let titles = review.critic.as_ref().map_or(&[][..], |critic| &critic.entries);
                return Ok(with_entries(answer(&review), titles));
            }
            (None, None) => bail!("Give finding_id or file."),
        };
        let finding = id.and_then(|id| self.find(id));
        let finding = finding.context("No recent finding has that id. Give its file instead.")?;
        let CodeFinding { id, severity, confidence, message, remediation, verdict, .. } = &finding;
        let effect = match verdict {
            GateVerdict::Block => "blocks the change",
            GateVerdict::Warn => "gives a warning",
            GateVerdict::Allow => "is only listed",
        };
        let related = String::from_iter(finding.related_lines().map(|line| format!("\n{line}")));
        let message = format!(
            "{message} Its severity is {severity} and its confidence {confidence}, so it {effect}. \
             {remediation} If it is a false positive, your person can run `drawbridge guard suppress {id} \
             --reason REASON`.{related}"
        );
        Ok(with_entries(json!({ "finding": finding, "message": message }), &finding.entries))
    }

    /// Reviews a change to one file. Without `content`, the whole file is reviewed as it is.
    fn review(
        &self,
        file: &str,
        content: Option<&str>,
        with_external: bool,
    ) -> anyhow::Result<Review> {
        let guard::CodeGuard { judge, mut gate, .. } = self.folder.code_guard()?;
        let path = judge.resolve(file.trim(), &self.cwd);
        if let Some(why) = judge.off_limits(&path, &self.cwd) {
            bail!("The gate does not read {file}: {why}.");
        }
        ensure!(
            content.unwrap_or_default().len() as u64 <= MAX_FILE_BYTES,
            "The content is over {} MiB. Write the file, and run `drawbridge scan` on it.",
            MAX_FILE_BYTES >> 20
        );
        let saved = match drawbridge_platform::read_regular(&path, MAX_FILE_BYTES) {
            Err(error) if error.kind() == ErrorKind::NotFound && content.is_some() => Vec::new(),
            saved => saved.map_err(|cause| anyhow!("{file} cannot be read: {cause}."))?,
        };
        let [before, after] = match content {
            Some(content) => [&saved, content.as_bytes()],
            None => [&[], &saved[..]],
        }
        .map(gate::as_text);
        let note = gate::why_not_code(&after, after.len());
        let project = gate::project_of(&path, &self.cwd);
        let external =
            with_external.then(|| LinterSetup::for_own_agent(&self.folder, &judge).engines());
        gate.critic =
            with_external.then(|| drawbridge_runner::own_critic(&self.folder, None)).flatten();
        let gate = gate.with(external.into_iter().flatten());
        let mut review = gate.review(vec![Draft::new(&project, &path, before, after)]);
        if let Some(note) = note.filter(|_| review.notes.is_empty()) {
            review.add_note(Note::new(&gate::name_in(&project, &path), &note));
        }
        let review = review.shortened(MAX_FINDINGS);
        let mut recent_findings =
            self.recent_findings.lock().unwrap_or_else(PoisonError::into_inner);
        review.findings.iter().for_each(|finding| recent_findings.push_front(finding.clone()));
        recent_findings.truncate(MAX_REMEMBERED);
        Ok(review)
    }

    fn find(&self, id: FindingId) -> Option<CodeFinding> {
        let recent_findings =
            self.recent_findings.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let recent = recent_findings.into_iter().find(|finding| finding.id == id);
        recent.or_else(|| self.folder.recorded_finding(id))
    }
}

/// Adds the knowledge base's entries that the critic was shown.
fn with_entries(mut answer: Value, titles: &[String]) -> Value {
    let entries =
        Vec::from_iter(titles.iter().filter_map(|title| gate::KnowledgeEntry::titled(title)));
    if !entries.is_empty() {
        answer["entries"] = json!(entries);
    }
    answer
}

/// The verdict to give the agent. An unfinished review counts as a block, because the hook would
/// hold that write.
fn verdict_of(review: &Review) -> GateVerdict {
    if review.is_unfinished() { GateVerdict::Block } else { review.verdict }
}

fn answer(review: &Review) -> Value {
    let summary = match review.verdict {
        GateVerdict::Block => "Fix this before you go on.",
        _ if review.is_unfinished() => {
            "It could not be checked, so it needs your person's approval."
        }
        GateVerdict::Warn => "Nothing blocks, but look at this.",
        GateVerdict::Allow => "Nothing blocks or warns.",
    };
    let mut answer = json!(review);
    answer["verdict"] = json!(verdict_of(review));
    answer["message"] = format!("{summary}{review}").into();
    answer
}

#[cfg(test)]
#[test]
fn a_change_that_a_built_in_engine_did_not_finish_is_not_passed() {
    let mut review = Review::default();
    review.add_engine(gate::EngineReport::of(
        gate::EngineName::Rules,
        Some(&gate::EngineFailure::slow()),
    ));
    assert_eq!(answer(&review)["verdict"], "block");
}
