//! What the person was asked about in one conversation, and has not approved. A later action on the
//! same target is held for them again, whatever its proofs.
//!
//! A denial is stored before the person is asked, and removed when they approve. So it also stands
//! where the hook never learns the answer: at the client's own prompt, or when the hook is killed.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::Duration;

use drawbridge_model::{Digest, Timestamp};
use drawbridge_platform::{create_private_folder, read_regular, replace_cache, resolve};
use drawbridge_screen as screen;
use serde::{Deserialize, Serialize};

use super::losses::Loss;
use super::{Finding, Judgement, ToolCall, Verdict, ledger};

/// One file for each, so that parallel hooks need no lock.
pub struct Denials {
    folder: PathBuf,
    /// Only where the calls name no conversation, so that it has no end.
    lifetime: Option<Duration>,
}

/// Names one time that the person is asked.
pub type DenialId = Digest;

#[derive(Serialize, Deserialize)]
struct Denial {
    at: Timestamp,
    /// The client's name for the call, if the client's own prompt asks.
    prompted: Option<String>,
    action: Digest,
    cwd: PathBuf,
    files: Vec<Loss>,
    has_other_targets: bool,
}

const UNNAMED_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_FILE_BYTES: u64 = 32 * 1024 * 1024;
/// The entries of folders that are looked at for one action.
const MAX_ENTRIES: usize = 50_000;
/// Of a longer command, only the start tells it from another.
const MAX_COMPARED_BYTES: usize = 4 * 1024;

impl Denials {
    pub(super) fn of(all: PathBuf, conversation: &str) -> Self {
        let folder = all.join(ledger::Ledger::id_of(conversation).to_string());
        Self { folder, lifetime: conversation.is_empty().then_some(UNNAMED_LIFETIME) }
    }

    /// Holds the action if a denial covers it. Of the calls that were left to the client's prompt,
    /// `never_shown` gives those that the client refused with no person there.
    pub fn uphold(
        &self,
        call: &ToolCall,
        judgement: &mut Judgement,
        never_shown: impl FnOnce(&[&str]) -> Vec<String>,
    ) {
        let denials = match self.all() {
            Ok(denials) if denials.is_empty() || judgement.verdict() == Verdict::Deny => return,
            Ok(denials) => denials,
            Err(cause) => return judgement.add(Finding::failure(cause)),
        };
        let (action, mut entries_left) = (digest_of(call), MAX_ENTRIES);
        let covering = denials.iter().filter_map(|(file, denial)| {
            Some((
                file,
                denial.prompted.as_deref(),
                denial.reason(action, judgement, &mut entries_left)?,
            ))
        });
        let covering: Vec<_> = covering.collect();
        let void = never_shown(&Vec::from_iter(covering.iter().filter_map(|(_, id, _)| *id)));
        let mut standing = None;
        for (file, id, reason) in covering {
            match void.iter().any(|void| Some(void.as_str()) == id) {
                true => drop(fs::remove_file(file)),
                false => standing = Some(reason),
            }
        }
        let Some(reason) = standing else { return };
        judgement.findings.iter_mut().filter(|found| is_lifted(found)).for_each(|lifted| {
            lifted.verdict = Verdict::Hold;
        });
        judgement.findings.insert(0, Finding::new(Finding::DENIED_EARLIER, Verdict::Hold, reason));
        judgement.findings.sort_by_key(|finding| std::cmp::Reverse(finding.verdict));
    }

    /// Before a card is raised.
    pub fn add_for_card(&self, call: &ToolCall, judgement: &Judgement) -> io::Result<DenialId> {
        let id = DenialId::random();
        self.add(id, &Denial::of(call, judgement)).map(|()| id)
    }

    /// Before the client's own prompt. Only the report that the call ran tells of an approval.
    pub fn add_for_prompt(&self, call: &ToolCall, judgement: &Judgement) -> io::Result<()> {
        let denial = Denial { prompted: call.id.clone(), ..Denial::of(call, judgement) };
        self.add(call.identity(), &denial)
    }

    /// The person approved, or was never asked.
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

    /// What cannot be read may be a denial.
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
                .map_err(|_| format!("{} is damaged, and needs deleting", file.display()))?;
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
            if changed.is_ok_and(|at| Timestamp::now().since(Timestamp::of(at)) > ledger::KEPT) {
                fs::remove_dir_all(other.path()).ok();
            }
        }
    }
}

impl Denial {
    fn of(call: &ToolCall, judgement: &Judgement) -> Self {
        // In `rm -r build legacy`, the person was not asked about `build`.
        let is_by_class = judgement.findings.iter().any(|finding| !finding.proofs.is_empty());
        let files =
            judgement.losses.files.iter().filter(|loss| !(is_by_class && loss.is_disposable));
        Self {
            at: Timestamp::now(),
            prompted: None,
            action: digest_of(call),
            cwd: resolve(&call.cwd),
            files: files.cloned().collect(),
            has_other_targets: judgement.losses.has_other_targets,
        }
    }

    /// Why it covers this action, if it does.
    fn reason(
        &self,
        action: Digest,
        judgement: &Judgement,
        entries_left: &mut usize,
    ) -> Option<String> {
        const EARLIER: &str = "An earlier action in this conversation was not approved";
        if self.action == action {
            return Some(format!("{EARLIER}, and this one is the same."));
        }
        let losses = &judgement.losses;
        for denied in &self.files {
            // A denial for the whole project is not about its build output.
            let is_broad = self.cwd.starts_with(&denied.path);
            let mut losses = losses.files.iter().filter(|loss| !(is_broad && loss.is_disposable));
            if let Some(file) = losses.find_map(|loss| loss.shared_with(denied, entries_left)) {
                return Some(format!(
                    "{EARLIER}, and both remove or overwrite {}.",
                    file.display()
                ));
            }
        }
        // A server has many names, so one that is named otherwise may be the same.
        let may_be_same = self.has_other_targets && judgement.findings.iter().any(is_lifted)
            || losses.has_unknown_files && !self.files.is_empty();
        may_be_same.then(|| format!("{EARLIER}, and this one may have the same target."))
    }
}

fn is_lifted(finding: &Finding) -> bool {
    finding.verdict == Verdict::Allow && !finding.proofs.is_empty()
}

/// Without secrets, since a short password could be found from its hash.
fn digest_of(call: &ToolCall) -> Digest {
    let text = call.action.text();
    let text = screen::without_secrets(&text[..text.floor_char_boundary(MAX_COMPARED_BYTES)]);
    Digest::of(format!("{:?}", (&call.cwd, text, call.action.detail())).as_bytes())
}
