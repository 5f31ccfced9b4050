//! The `guard/` folder in the data folder. It has plain files, because the hook must work without a
//! node or a passphrase.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::{fs, io};

use anyhow::Context;
use drawbridge_gate::{
    CodeFinding, Engines, FindingId, Gate, IndexStore, Projects, ResultCache, Suppression,
};
use drawbridge_model::gate::{CriticSettings, ProjectRule};
use drawbridge_model::{Auditor, Digest, Timestamp, parse_settings};
use drawbridge_platform::{Home, create_private_folder, read_regular, replace_file, resolve};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::cipher::FileCipher;
use super::{
    CodeGuard, Denials, Exception, Finding, Judge, Judgement, Ledger, Proof, ProofClaim,
    SavedException, Snapshots, Verdict, check_rule, moved_folders,
};

#[derive(Clone)]
pub struct GuardFolder(Home);

const MAX_FILE_BYTES: u64 = 64 * 1024;
const MAX_SETTINGS_BYTES: u64 = 4 * 1024 * 1024;
/// A finding is looked for in this many of the ledger's latest conversations and entries.
const SEARCHED_CONVERSATIONS: usize = 10;
const SEARCHED_ENTRIES: usize = 1_000;
const SETTINGS: &str = "settings.json";
/// This file exists once no unencrypted copy of a file is left.
const ALL_ENCRYPTED_MARKER: &str = "sealed";
const SUPPRESSED: &str = "suppressed.json";
const EXCEPTIONS: &str = "exceptions.json";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    auditor: Option<Auditor>,
    critic: Option<CriticSettings>,
    engines: Engines,
}

/// The content of `suppressed.json`: the code gate's findings that the person has suppressed, and
/// the rules that they have lowered.
#[derive(Default, serde::Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suppressed {
    pub suppressed: Vec<Suppression>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lowered: Vec<ProjectRule>,
}

#[derive(Default, serde::Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Exceptions {
    exceptions: Vec<SavedException>,
}

impl GuardFolder {
    pub fn of(home: &Home) -> Self {
        Self(home.clone())
    }

    /// A judge for the person's own agent.
    pub fn judge(&self) -> anyhow::Result<Judge> {
        let home = std::env::home_dir().context("Your home folder is unknown. Set HOME")?;
        let (folder, same_folder) = (self.clone(), self.clone());
        let as_text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        Ok(Judge {
            home: resolve(&home),
            data_folder: resolve(self.0.path()),
            scope: None,
            proofs: Arc::new(move || folder.proofs().map(|(_, proof)| proof).collect()),
            // If the file is damaged nothing is excepted, and `guard allow` and `doctor` say why.
            exceptions: Arc::new(move || same_folder.exceptions().unwrap_or_default()),
            environment: std::env::vars_os()
                .map(|(name, value)| (as_text(name), as_text(value)))
                .collect(),
        })
    }

    pub fn ledger(&self) -> Ledger {
        Ledger::at(self.0.guard().join("ledger"))
    }

    /// The denials of one conversation. `conversation` is the client's name for it, or the request
    /// that an agent was woken for.
    pub fn denials(&self, conversation: &str) -> Denials {
        Denials::of(self.0.guard().join("denials"), conversation)
    }

    pub fn snapshots(&self) -> Snapshots {
        Snapshots::at(self.0.guard().join("snapshots"), self.cipher())
    }

    /// Upgrades data from format 1, which stored snapshots and the originals of unfinished edits
    /// unencrypted.
    pub fn encrypt_plaintext_copies(&self) -> io::Result<()> {
        let marker = self.0.guard().join(ALL_ENCRYPTED_MARKER);
        if marker.exists() {
            return Ok(());
        }
        create_private_folder(&self.0.guard())?;
        if self.pending().exists() {
            fs::remove_dir_all(self.pending())?;
        }
        self.snapshots().encrypt_plaintext_contents()?;
        fs::write(marker, "")
    }

    /// Saves a snapshot of each file that the action would change. If a snapshot cannot be saved,
    /// removing or overwriting the file is held, and any other change gives a warning.
    pub fn save_snapshots(&self, judgement: &mut Judgement) {
        let originals = std::mem::take(&mut judgement.originals);
        let snapshots = self.snapshots();
        if judgement.verdict() == Verdict::Deny {
            return;
        }
        for (path, content) in originals {
            match snapshots.keep(&path, &content, Timestamp::now()) {
                Ok(()) => {}
                Err(cause) if !content.is_empty() && judgement.relies_on_snapshot(&path) => {
                    judgement.unsaved.push((path, cause.to_string()));
                }
                Err(cause) => judgement.add(Finding::no_snapshot(&path, cause, Verdict::Warn)),
            }
        }
        judgement.take_unsaved().into_iter().for_each(|finding| judgement.add(finding));
    }

    /// Stores the folders that the action moves into build output or a temporary folder. An error
    /// is ignored, because writing the ledger then fails too, which blocks the action.
    pub fn remember_moves(&self, judgement: &Judgement) {
        if !judgement.moved_aside.is_empty() {
            moved_folders::add(self.0.path(), &judgement.moved_aside).ok();
        }
    }

    pub fn exceptions(&self) -> Result<Vec<SavedException>, String> {
        self.load(EXCEPTIONS, |file: Exceptions| Ok(file.exceptions))
    }

    /// Adds an exception, or takes it away. Returns whether it was there before.
    pub fn set_exception(&self, exception: Exception, is_wanted: bool) -> anyhow::Result<bool> {
        check_rule(&exception.rule).map_err(anyhow::Error::msg)?;
        let mut exceptions = self.exceptions().map_err(anyhow::Error::msg)?;
        let count = exceptions.len();
        exceptions.retain(|saved| saved.exception != exception);
        let was_there = exceptions.len() < count;
        exceptions.extend(is_wanted.then(|| SavedException { exception, at: Timestamp::now() }));
        self.save(EXCEPTIONS, &Exceptions { exceptions })?;
        Ok(was_there)
    }

    /// Stores a proof, and deletes the expired ones. Each proof has a file of its own, so that
    /// parallel hooks need no lock.
    pub fn record(&self, claim: ProofClaim) -> io::Result<()> {
        let folder = self.proofs_folder();
        let now = Timestamp::now();
        for (file, _) in self.proofs().filter(|(_, proof)| !proof.is_fresh(now)) {
            fs::remove_file(file).ok();
        }
        create_private_folder(&folder)?;
        let name = format!("{}.json", Digest::of(&serde_json::to_vec(&claim)?));
        replace_file(&folder.join(name), &serde_json::to_vec(&Proof { at: now, claim })?)
    }

    pub fn auditor(&self) -> Result<Option<Auditor>, String> {
        self.load(SETTINGS, |settings: Settings| settings.auditor.map(Auditor::checked).transpose())
    }

    pub fn engines(&self) -> Result<Engines, String> {
        let home = std::env::home_dir().unwrap_or_default();
        self.load(SETTINGS, |settings: Settings| {
            drawbridge_gate::with_full_paths(settings.engines, &home)
        })
    }

    /// The critic's settings, unchecked. The critic checks them when it runs, and says what is
    /// wrong with them.
    pub fn critic(&self) -> Result<Option<CriticSettings>, String> {
        self.load(SETTINGS, |settings: Settings| Ok(settings.critic))
    }

    /// The critic's cache has a folder of its own, so that the engines' many results do not evict
    /// the costly verdicts.
    pub fn critic_cache(&self) -> ResultCache {
        ResultCache::Folder(self.0.guard().join("cache").join("critic"))
    }

    pub fn data_folder(&self) -> &Path {
        self.0.path()
    }

    pub fn suppressed(&self) -> Result<Suppressed, String> {
        self.load(SUPPRESSED, Ok)
    }

    pub fn save_suppressed(&self, suppressed: &Suppressed) -> io::Result<()> {
        self.save(SUPPRESSED, suppressed)
    }

    pub fn recorded_finding(&self, id: FindingId) -> Option<CodeFinding> {
        let ledger = self.ledger();
        let conversations = ledger.ids().into_iter().take(SEARCHED_CONVERSATIONS);
        let entries =
            conversations.flat_map(|(_, id)| ledger.newest(id, 0, SEARCHED_ENTRIES)).flatten();
        let mut recorded =
            entries.filter_map(|entry| entry?.code).flat_map(|review| review.findings);
        recorded.find(|finding| finding.id == id)
    }

    /// The code gate, with only its built-in engines.
    pub fn gate(&self) -> Result<Gate, String> {
        let Suppressed { suppressed, lowered } = self.suppressed()?;
        let mut gate =
            Gate::built_in(Some(ResultCache::Folder(self.0.guard().join("cache"))), &suppressed);
        gate.lowered.rules = lowered.into();
        Ok(gate)
    }

    pub fn code_guard(&self) -> anyhow::Result<CodeGuard> {
        let judge = self.judge()?;
        let gate = self.gate().map_err(anyhow::Error::msg)?.in_projects(self.projects());
        Ok(CodeGuard {
            judge,
            gate,
            pending: ResultCache::Folder(self.pending()),
            cipher: Some(self.cipher()),
        })
    }

    /// The projects, with their stored indexes. A large one is indexed by a process of its own.
    pub fn projects(&self) -> Projects {
        let data_folder = self.0.path().to_owned();
        let start_build = move |project: &Path| {
            // On Windows the process would inherit the hook's output, and so keep the agent waiting.
            if cfg!(windows) {
                return;
            }
            let Ok(program) = std::env::current_exe() else { return };
            let mut command = Command::new(program);
            command.args(["guard", "index", "--home"]).arg(&data_folder).arg("--").arg(project);
            // An agent client waits until the hook's output is closed.
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            if let Ok(mut child) = command.spawn() {
                std::thread::Builder::new().spawn(move || child.wait()).ok();
            }
        };
        let folder = self.0.guard().join("index");
        Projects::new(IndexStore::Folder { folder, start_build: Arc::new(start_build) })
    }

    fn cipher(&self) -> FileCipher {
        FileCipher(self.0.private().join("guard.key"))
    }

    fn pending(&self) -> PathBuf {
        self.0.guard().join("pending")
    }

    fn save(&self, name: &str, content: &impl serde::Serialize) -> io::Result<()> {
        let json = serde_json::to_string_pretty(content)? + "\n";
        create_private_folder(&self.0.guard())?;
        replace_file(&self.0.guard().join(name), json.as_bytes())
    }

    fn load<S: Default + DeserializeOwned, T>(
        &self,
        name: &str,
        check: impl FnOnce(S) -> Result<T, String>,
    ) -> Result<T, String> {
        let file = self.0.guard().join(name);
        let saved = match read_regular(&file, MAX_SETTINGS_BYTES) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(S::default()),
            Err(error) => Err(error.to_string()),
            Ok(saved) => parse_settings(&saved),
        };
        saved.and_then(check).map_err(|cause| format!("{} is not valid: {cause}", file.display()))
    }

    fn proofs_folder(&self) -> PathBuf {
        self.0.guard().join("proofs")
    }

    fn proofs(&self) -> impl Iterator<Item = (PathBuf, Proof)> + use<> {
        let files = fs::read_dir(self.proofs_folder()).into_iter().flatten().flatten();
        files.map(|entry| entry.path()).filter_map(|file| {
            let proof = serde_json::from_slice(&read_regular(&file, MAX_FILE_BYTES).ok()?).ok()?;
            Some((file, proof))
        })
    }
}
