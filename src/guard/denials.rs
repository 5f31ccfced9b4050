//! The actions in one conversation that the person was asked about and has not approved. A later
//! action on the same target is held again, whatever proofs it has.
//!
//! A denial is stored before the person is asked, and removed when they approve. It therefore also
//! applies when the hook never learns the answer, as at the client's own prompt or when the hook is
//! killed.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::Duration;

use drawbridge_model::{Digest, Timestamp};
use drawbridge_platform::{create_private_folder, read_regular, replace_cache};
use drawbridge_screen as screen;
use serde::{Deserialize, Serialize};

use super::losses::Loss;
use super::{Finding, Judgement, ToolCall, Verdict, ledger};

/// The stored denials of one conversation. Each has a file of its own, so that parallel hooks need
/// no lock.
pub struct Denials {
    folder: PathBuf,
    /// Set only for calls that name no conversation, whose denials would otherwise never expire.
    lifetime: Option<Duration>,
}

/// Identifies one occasion on which the person is asked.
pub type DenialId = Digest;

#[derive(Serialize, Deserialize)]
struct Denial {
    at: Timestamp,
    /// The client's id for the call, if the client's own prompt asked the person.
    prompted: Option<String>,
    action: Digest,
    cwd: PathBuf,
    files: Vec<Loss>,
    has_other_targets: bool,
    /// The rules that held it.
    #[serde(default)]
    rules: Vec<String>,
}

/// How long a denial lasts if its call names no conversation.
const UNNAMED_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_FILE_BYTES: u64 = 32 * 1024 * 1024;
/// The most folder entries that are looked at for one action.
const MAX_ENTRIES: usize = 50_000;
/// Longer commands are compared by their start only.
const MAX_COMPARED_BYTES: usize = 4 * 1024;

impl Denials {
    /// `root` is the folder that has the denials of all conversations.
    pub(super) fn of(root: PathBuf, conversation: &str) -> Self {
        let folder = root.join(ledger::Ledger::id_of(conversation).to_string());
        Self { folder, lifetime: conversation.is_empty().then_some(UNNAMED_LIFETIME) }
    }

    /// Holds the action if a denial covers it. `refused_without_prompt` is given the ids of calls
    /// that were left to the client's prompt, and returns those that the client refused without
    /// asking anyone.
    pub fn apply_to(
        &self,
        call: &ToolCall,
        judgement: &mut Judgement,
        refused_without_prompt: impl FnOnce(&[&str]) -> Vec<String>,
    ) {
        let denials = match self.all() {
            Ok(denials) if denials.is_empty() || judgement.verdict() == Verdict::Deny => return,
            Ok(denials) => denials,
            Err(cause) => return judgement.add(Finding::failure(cause)),
        };
        let action = digest_of(call);
        let mut entries_left = MAX_ENTRIES;
        let covering = denials.iter().filter_map(|(file, denial)| {
            Some((
                file,
                denial.prompted.as_deref(),
                denial.reason(action, judgement, &mut entries_left)?,
            ))
        });
        let covering: Vec<_> = covering.collect();
        let never_prompted =
            refused_without_prompt(&Vec::from_iter(covering.iter().filter_map(|(_, id, _)| *id)));
        let mut applicable = None;
        for (file, id, reason) in covering {
            match never_prompted.iter().any(|never_prompted| Some(never_prompted.as_str()) == id) {
                true => drop(fs::remove_file(file)),
                false => applicable = Some(reason),
            }
        }
        let Some(reason) = applicable else { return };
        judgement.findings.iter_mut().filter(|found| is_released_by_proofs(found)).for_each(
            |released| {
                released.verdict = Verdict::Hold;
            },
        );
        judgement.findings.insert(0, Finding::new(Finding::DENIED_EARLIER, Verdict::Hold, reason));
        judgement.findings.sort_by_key(|finding| std::cmp::Reverse(finding.verdict));
    }

    /// Stores a denial for the action. Call this before creating its card.
    pub fn add_for_card(&self, call: &ToolCall, judgement: &Judgement) -> io::Result<DenialId> {
        let id = DenialId::random();
        self.add(id, &Denial::of(call, judgement)).map(|()| id)
    }

    /// Stores a denial for the action. Call this before the client prompts. The only sign of an
    /// approval is a later report that the call ran.
    pub fn add_for_prompt(&self, call: &ToolCall, judgement: &Judgement) -> io::Result<()> {
        let denial = Denial { prompted: call.id.clone(), ..Denial::of(call, judgement) };
        self.add(call.identity(), &denial)
    }

    /// Deletes a denial. Call this if the person approved, or was never asked.
    pub fn remove(&self, id: DenialId) {
        fs::remove_file(self.file(id)).ok();
    }

    fn add(&self, id: DenialId, denial: &Denial) -> io::Result<()> {
        if !self.folder.exists() {
            self.remove_old_conversations();
        }
        create_private_folder(&self.folder)?;
        replace_cache(&self.file(id), &serde_json::to_vec(denial)?)
    }

    fn file(&self, id: DenialId) -> PathBuf {
        self.folder.join(format!("{id}.json"))
    }

    /// Loads the denials, each with its file, and deletes those that have expired. A file that
    /// cannot be read is an error, because it may be a denial.
    fn all(&self) -> Result<Vec<(PathBuf, Denial)>, String> {
        let mut denials = Vec::new();
        let files = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(denials),
            files => files.map_err(|error| format!("{}: {error}", self.folder.display()))?,
        };
        let files = files.flatten().map(|entry| entry.path());
        for file in files.filter(|file| file.extension().is_some_and(|ending| ending == "json")) {
            let saved = match read_regular(&file, MAX_FILE_BYTES) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                saved => saved.unwrap_or_default(),
            };
            let denial: Denial = serde_json::from_slice(&saved)
                .map_err(|_| format!("{} is damaged and must be deleted", file.display()))?;
            match self.lifetime.is_some_and(|span| Timestamp::now().since(denial.at) > span) {
                true => drop(fs::remove_file(file)),
                false => denials.push((file, denial)),
            }
        }
        Ok(denials)
    }

    fn remove_old_conversations(&self) {
        let others = self.folder.parent().into_iter().flat_map(fs::read_dir).flatten().flatten();
        for other in others {
            let changed = other.metadata().and_then(|metadata| metadata.modified());
            if changed.is_ok_and(|at| Timestamp::now().since(Timestamp::of(at)) > ledger::RETENTION)
            {
                fs::remove_dir_all(other.path()).ok();
            }
        }
    }
}

impl Denial {
    fn of(call: &ToolCall, judgement: &Judgement) -> Self {
        // Disposable files are left out: in `rm -r build legacy`, the person was not asked about
        // `build`.
        let accepts_proofs = judgement.findings.iter().any(|finding| !finding.proofs.is_empty());
        let files =
            judgement.losses.files.iter().filter(|loss| !(accepts_proofs && loss.is_disposable));
        let holds = judgement.findings.iter().filter(|finding| finding.verdict == Verdict::Hold);
        Self {
            at: Timestamp::now(),
            prompted: None,
            action: digest_of(call),
            cwd: judgement.cwd.clone(),
            files: files.cloned().collect(),
            has_other_targets: judgement.losses.has_other_targets,
            rules: holds
                .map(|finding| finding.rule.clone())
                .filter(|rule| rule != Finding::DENIED_EARLIER)
                .collect(),
        }
    }

    /// Why the denial covers this action, if it does.
    fn reason(
        &self,
        action: Digest,
        judgement: &Judgement,
        entries_left: &mut usize,
    ) -> Option<String> {
        const EARLIER: &str = "An earlier action in this conversation was not approved";
        // An exception that the person has made since then is their newer decision.
        let is_excepted = |rule: &String| {
            judgement
                .excepted
                .iter()
                .any(|saved| saved.exception.rule == *rule && saved.at >= self.at)
        };
        if !self.rules.is_empty() && self.rules.iter().all(is_excepted) {
            return None;
        }
        if self.action == action {
            return Some(format!("{EARLIER}, and this one is the same."));
        }
        let losses = &judgement.losses;
        for denied in &self.files {
            // A denial that covers the whole project does not apply to the project's build output.
            let is_broad = self.cwd.starts_with(&denied.path);
            let mut losses = losses.files.iter().filter(|loss| !(is_broad && loss.is_disposable));
            if let Some(file) = losses.find_map(|loss| loss.shared_with(denied, entries_left)) {
                return Some(format!(
                    "{EARLIER}, and both remove or overwrite {}.",
                    file.display()
                ));
            }
        }
        // One server can have many names, so a target with a different name may still be the same.
        let may_be_same = self.has_other_targets
            && judgement.findings.iter().any(is_released_by_proofs)
            || self.rules.iter().any(|rule| judgement.routine.contains(rule))
            || losses.has_unknown_files && !self.files.is_empty();
        may_be_same.then(|| format!("{EARLIER}, and this one may have the same target."))
    }
}

fn is_released_by_proofs(finding: &Finding) -> bool {
    finding.verdict == Verdict::Allow && !finding.proofs.is_empty()
}

/// A hash that identifies the action. Secrets are removed first, because a short password could be
/// recovered from its hash.
fn digest_of(call: &ToolCall) -> Digest {
    let text = call.action.text();
    let text = screen::without_secrets(&text[..text.floor_char_boundary(MAX_COMPARED_BYTES)]);
    Digest::of(format!("{:?}", (&call.cwd, text, call.action.detail())).as_bytes())
}
