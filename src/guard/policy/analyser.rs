//! The state of one analysis, and the methods that record its results.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::earlier_changes::EarlierChanges;
use super::limits::{MAX_DEPTH, MAX_LISTING_BYTES, STEP_COST, WORK_BUDGET};
use super::paths::ProtectedPaths;
use super::scripts::ScriptCall;
use super::secrets::KnownSecrets;
use super::shell::ShellNode;
use super::values::{self, Arg, PLACEHOLDERS, Stream};
use super::{
    ActionContext, Analysis, Contact, Evidence, Risk, RiskClass, RiskTarget, hosts, passwords,
};
use crate::state::UncommittedWork;

pub type Variables = BTreeMap<Rc<str>, Rc<[Arg]>>;

pub struct Analyser<'a> {
    /// The action's context, with its links resolved.
    pub context: ActionContext<'a>,
    pub protected: ProtectedPaths<'a>,
    pub analysis: Analysis,
    pub shell: ShellState,
    /// The position of the command that is being analysed.
    pub span: Range<usize>,
    /// Set if the line could succeed without running all that it seems to, as with `exit`. Its dry
    /// runs and snapshots then do not count.
    pub may_fake_success: bool,
    /// The functions that the line has defined and not yet called.
    pub uncalled_functions: BTreeMap<String, Rc<ShellNode>>,
    /// What the line has written to each file so far, including the output of each `<(…)`.
    pub written: HashMap<PathBuf, Stream>,
    /// The passwords among the arguments of the current program.
    pub passwords: Vec<String>,
    /// Whether a `cd` names a folder that does not exist.
    pub has_missing_folder: bool,
    /// Whether a `cd` to a missing folder is assumed to fail in this pass over the line.
    pub lets_cd_fail: bool,
    /// The name of the current program.
    pub program: String,
    pub changes: EarlierChanges,
    /// The project's scripts that are being followed, the outermost first.
    pub scripts: Vec<ScriptCall>,
    /// Set in a part that runs repeatedly or later, where variables may have other values.
    pub is_unordered: bool,
    /// The result of the command that was just analysed, if that was a test with known values.
    pub test_result: Option<bool>,
    pub secrets: KnownSecrets,
    pub uncommitted: UncommittedWork,
    /// How many more bytes may be read to list the archives and folders that the command line
    /// unpacks or copies.
    pub listing_bytes_left: u64,
    /// Whether the whole line fails if the current command does.
    must_succeed: bool,
    /// The work that is left, or `None` once it is used up.
    budget: Option<usize>,
    depth: usize,
}

/// What a subshell inherits and cannot change for its parent.
#[derive(Clone)]
pub struct ShellState {
    /// The working folder. It contains a placeholder if it is unknown.
    pub cwd: Rc<Path>,
    /// Where the next command of the list runs, after a `cd` that failed.
    pub cwd_after_failed_cd: Option<Rc<Path>>,
    pub variables: Rc<Variables>,
    pub functions: Rc<BTreeMap<Rc<str>, Rc<ShellNode>>>,
    /// Set while analysing a command that runs on another computer or in a container.
    pub remote: Option<Rc<RemoteSystem>>,
    /// Set by `set -x`.
    pub is_tracing: bool,
}

/// Another computer or a container. Its files are not this computer's.
pub struct RemoteSystem {
    pub name: String,
    /// Whether its `localhost` is on this computer.
    pub is_local: bool,
}

impl<'a> Analyser<'a> {
    pub fn new(context: ActionContext<'a>, span: Range<usize>) -> Self {
        Self {
            context,
            protected: ProtectedPaths::new(context),
            analysis: Analysis::default(),
            shell: ShellState {
                cwd: context.cwd.into(),
                cwd_after_failed_cd: None,
                variables: Rc::default(),
                functions: Rc::default(),
                remote: None,
                is_tracing: false,
            },
            span,
            may_fake_success: false,
            uncalled_functions: BTreeMap::new(),
            written: HashMap::new(),
            passwords: Vec::new(),
            has_missing_folder: false,
            lets_cd_fail: false,
            program: String::new(),
            changes: EarlierChanges::default(),
            scripts: Vec::new(),
            is_unordered: false,
            test_result: None,
            secrets: KnownSecrets::default(),
            uncommitted: UncommittedWork::default(),
            listing_bytes_left: MAX_LISTING_BYTES,
            must_succeed: true,
            budget: Some(WORK_BUDGET),
            depth: 0,
        }
    }

    pub fn finish(mut self) -> Analysis {
        if self.budget.is_none() {
            self.unreadable("it expands to too much, or calls itself");
        }
        if self.may_fake_success {
            self.analysis.evidence.retain(|evidence| matches!(evidence, Evidence::Backup { .. }));
        }
        self.analysis
    }

    /// Takes work from the budget. Returns false once that is used up, and then nothing more is
    /// analysed.
    pub fn spend(&mut self, cost: usize) -> bool {
        self.budget = self.budget.and_then(|budget| budget.checked_sub(cost));
        self.budget.is_some()
    }

    pub fn exhaust_budget(&mut self) {
        self.budget = None;
    }

    /// Analyses a nested step, within the limits on depth and work.
    pub fn descend(&mut self, run: impl FnOnce(&mut Self) -> Stream) -> Stream {
        if self.depth >= MAX_DEPTH {
            self.exhaust_budget();
        }
        if !self.spend(STEP_COST / 4) {
            return Stream::unknown();
        }
        self.depth += 1;
        let output = run(self);
        self.depth -= 1;
        output
    }

    /// Runs `run`, and then undoes its changes to the shell's state.
    pub fn in_subshell<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let shell = self.shell.clone();
        let result = run(self);
        self.shell = shell;
        result
    }

    /// Analyses a part of the line. If `must_succeed` is false, the line can succeed although that
    /// part fails, so the part's dry runs and snapshots do not count.
    pub fn must_succeed_if<T>(
        &mut self,
        must_succeed: bool,
        run: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let before = self.must_succeed;
        self.must_succeed &= must_succeed;
        let result = run(self);
        self.must_succeed = before;
        result
    }

    /// Analyses a part whose failure would not make the whole line fail.
    pub fn may_fail<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        self.must_succeed_if(false, run)
    }

    pub fn add_risk(
        &mut self,
        class: RiskClass,
        description: String,
        targets: Vec<RiskTarget>,
        dry_run_key: Option<String>,
    ) {
        self.push_risk(Risk { targets, dry_run_key, ..self.risk(class, description) });
    }

    /// A risk of the current command, with no targets.
    pub fn risk(&self, class: RiskClass, description: String) -> Risk {
        Risk {
            class,
            span: self.span.clone(),
            description: match self.scripts.last() {
                Some(script) => format!("In {}: {description}", values::display_text(&script.name)),
                None => description,
            },
            targets: Vec::new(),
            dry_run_key: None,
            is_local: false,
            program: self.program.clone(),
            folder: self.shell.cwd.to_path_buf(),
            is_routine: false,
            check: None,
        }
    }

    pub fn push_risk(&mut self, risk: Risk) {
        if self.analysis.risks.last() != Some(&risk) {
            self.analysis.risks.push(risk);
        }
    }

    /// Adds a risk that has no target, so that no proof can cover it.
    pub fn add_unprovable_risk(&mut self, class: RiskClass, description: String) {
        self.add_risk(class, description, Vec::new(), None);
    }

    /// Reports that the command cannot be analysed, which holds it.
    pub fn unreadable(&mut self, because: &str) {
        self.may_fake_success = true;
        self.add_unprovable_risk(
            RiskClass::Unreadable,
            format!("The command cannot be analysed, because {because}."),
        );
    }

    /// Reports that the command runs code that cannot be known. Inside a script this is not a risk,
    /// because scripts routinely run programs whose names are in variables.
    pub fn unknown_code(&mut self, because: &str) {
        if !self.is_in_script() {
            self.unreadable(because);
        }
    }

    pub fn is_in_script(&self) -> bool {
        !self.scripts.is_empty()
    }

    /// The target with this name, or nothing if part of the name is unknown.
    pub fn named_target(&self, name: &str) -> Vec<RiskTarget> {
        self.full_name(name).map(RiskTarget::Named).into_iter().collect()
    }

    /// A target's name without any URL's login, and with the remote system that it is used on.
    /// `None` if part of it is unknown.
    fn full_name(&self, name: &str) -> Option<String> {
        let name = passwords::without_url_logins(name);
        let name = match &self.shell.remote {
            Some(remote) => format!("{} on {}", name, remote.name),
            None => name,
        };
        (!name.contains(PLACEHOLDERS)).then_some(name)
    }

    /// A name for a target that is chosen by settings in the working folder.
    pub fn folder_target(&self, program: &str) -> String {
        format!("{program}:{}", self.shell.cwd.display())
    }

    /// The value of a variable that the command line itself sets.
    pub fn assigned_variable(&self, name: &str) -> Option<String> {
        self.shell.variables.get(name).map(|value| values::joined(&**value))
    }

    /// A key that is the same for a command and its dry run. It covers these words, the input, the
    /// working folder and the environment. It is a hash, because any of those may contain a secret.
    pub fn dry_run_key(
        &mut self,
        program: &str,
        words: &[String],
        input: &Stream,
    ) -> Option<String> {
        let settings = self.shell.variables.iter().filter(|(name, _)| {
            name.starts_with(|character: char| character.is_ascii_uppercase())
                && !super::in_list(name, "OLDPWD DIRSTACK")
        });
        let settings: Vec<_> =
            settings.map(|(name, value)| format!("{name}={}", values::joined(&**value))).collect();
        let input = match input {
            Stream::Empty => String::new(),
            Stream::Text(text) => format!("text {text}"),
            Stream::Files(files) => format!("files {}", values::joined(&**files)),
            Stream::Names(_) | Stream::Unknown(_) | Stream::Secret(_) => return None,
        };
        let location = self.full_name(&self.folder_target(program))?;
        let mut hash = blake3::Hasher::new();
        for part in [&location, &input, &settings.len().to_string()]
            .into_iter()
            .chain(&settings)
            .chain(words)
        {
            if !self.spend(part.len()) || part.contains(PLACEHOLDERS) || part.contains("/dev/fd/") {
                return None;
            }
            hash.update(&part.len().to_le_bytes()).update(part.as_bytes());
        }
        Some(format!("{program} {}", &hash.finalize().to_hex()[..32]))
    }

    /// Records a dry run of the command with this key, if its failure would make the line fail.
    pub fn record_dry_run(&mut self, of: Option<String>) {
        let evidence = of.filter(|_| self.must_succeed).map(|of| Evidence::DryRun { of });
        self.analysis.evidence.extend(evidence);
    }

    /// Records that the state of `target` is saved in `file`, if a failure to do so would make the
    /// line fail.
    pub fn record_snapshot(&mut self, target: &str, file: Option<&Arg>) {
        let Some(file) = file.filter(|file| self.must_succeed && file.text != "-") else { return };
        if let (Some(target), Some(file)) = (self.full_name(target), self.locate(file).exact_path())
        {
            self.analysis.evidence.push(Evidence::Snapshot { target, file });
        }
    }

    /// Whether the host is this computer, as seen from where the current command runs.
    pub fn is_local(&self, host: &str) -> bool {
        hosts::is_loopback(host) && self.shell.remote.as_ref().is_none_or(|there| there.is_local)
    }

    /// Records that the command contacts another computer. `host` may be a program's name, if the
    /// program chooses the host.
    pub fn record_contact(&mut self, host: &str) {
        let contact = Contact { host: values::display_text(host), span: self.span.clone() };
        let repeats = self
            .analysis
            .contacts
            .last()
            .is_some_and(|last| (&last.host, &last.span) == (&contact.host, &contact.span));
        // A script's contacts are not recorded. The script may well work without the network, and
        // the sandbox stops it if it tries to connect.
        let is_direct = self.shell.remote.is_none() && !self.is_in_script();
        if is_direct && !hosts::is_loopback(host) && !repeats {
            self.analysis.contacts.push(contact);
        }
    }
}
