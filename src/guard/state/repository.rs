//! Asks git questions that it can answer without running anything that the repository names.

use std::cell::LazyCell;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::super::policy::{ActionContext, is_network_path};
use super::index::Index;
use super::{LostWork, working_tree};

/// With one of these in the agent's environment, its git may use another repository.
const REDIRECTIONS: [&str; 4] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];
/// The most files whose content is compared, because their times alone do not show a change.
const MAX_HASHED: usize = 5_000;
const HASHED_AT_ONCE: usize = 100;

pub struct Repository {
    pub top: PathBuf,
    git_folder: PathBuf,
    program: PathBuf,
}

/// A git command that has been started.
pub struct Query(Option<Child>);

impl Repository {
    /// The repository that contains this folder. `None` for a woken run.
    pub fn around(folder: &Path, context: ActionContext) -> Option<Self> {
        let is_redirected =
            context.environment.iter().any(|(name, _)| REDIRECTIONS.contains(&&**name));
        if context.scope.is_some() || is_redirected {
            return None;
        }
        let top = folder.ancestors().find(|folder| folder.join(".git").exists())?;
        let dot_git = top.join(".git");
        let git_folder = match dot_git.is_dir() {
            true => dot_git,
            false => {
                let text = String::from_utf8(context.read_start(&dot_git, 4096)?).ok()?;
                let named = text.strip_prefix("gitdir:")?.trim();
                (!is_network_path(named, context)).then(|| top.join(named))?
            }
        };
        // A project may put a folder of its own on the path.
        let path = std::env::var_os("PATH")?;
        let is_trusted = |folder: &PathBuf| folder.is_absolute() && !folder.starts_with(top);
        let name = format!("git{}", std::env::consts::EXE_SUFFIX);
        let mut programs =
            std::env::split_paths(&path).filter(is_trusted).map(|folder| folder.join(&name));
        Some(Self {
            top: top.into(),
            git_folder,
            program: programs.find(|program| program.is_file())?,
        })
    }

    pub fn start(&self, folder: &Path, args: &[&str]) -> Query {
        let mut git = Command::new(&self.program);
        git.arg("-C").arg(folder).args(["-c", "core.fsmonitor=", "-c", "core.quotePath=false"]);
        // A partial clone would otherwise fetch what it lacks, with a program from its settings.
        git.envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "none")]);
        git.envs([("GIT_OPTIONAL_LOCKS", "0"), ("LC_ALL", "C")]);
        git.args(args).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        Query(git.spawn().ok())
    }

    /// `None` if git fails.
    pub fn ask(&self, args: &[&str]) -> Option<String> {
        self.start(&self.top, args).answer()
    }

    /// Starts to compare the index with a commit. Use [`Query::differences`] for the result.
    pub fn compare_index(&self, commit: &str) -> Query {
        let flags = ["--cached", "--name-status", "-z", "--no-renames", "--ignore-submodules=none"];
        self.start(&self.top, &[&["diff-index"], &flags[..], &[commit, "--"]].concat())
    }

    /// Starts to ask for the hash of the last commit's tree, which is empty if there is no commit.
    /// The answer is `None` if git, started in this folder, would not work on the same files.
    pub fn head_tree(
        &self,
        folder: &Path,
    ) -> LazyCell<Option<String>, impl FnOnce() -> Option<String>> {
        let query =
            self.start(folder, &["rev-parse", "--show-toplevel", "--revs-only", "HEAD^{tree}"]);
        LazyCell::new(move || {
            let answer = query.answer()?;
            let (top, tree) = answer.split_once('\n')?;
            (dunce::canonicalize(top).ok()? == self.top).then(|| tree.trim_end().to_owned())
        })
    }

    pub fn index(&self) -> Option<Index> {
        Index::read(&self.git_folder.join("index"))
    }

    /// Finds the given index entries whose files have content that the index lacks.
    pub fn modified(&self, index: &Index, entries: &[usize]) -> Option<LostWork> {
        let working_tree::Comparison { mut modified, mut unsure, is_partial } =
            working_tree::compare(index, &self.top, entries);
        unsure.retain(|_| !is_partial);
        if unsure.len() > MAX_HASHED {
            return None;
        }
        for entries in unsure.chunks(HASHED_AT_ONCE) {
            let names = entries.iter().map(|entry| index.name(*entry));
            let args =
                Vec::from_iter(["hash-object", "--no-filters", "--"].into_iter().chain(names));
            let hashes = self.ask(&args)?;
            let mut hashes = hashes.lines();
            modified
                .extend(entries.iter().filter(|entry| hashes.next() != Some(&index.hash(**entry))));
        }
        let changed = modified.into_iter().map(|entry| index.name(entry).to_owned()).collect();
        Some(LostWork { changed, is_partial, ..LostWork::default() })
    }
}

impl Query {
    pub fn answer(mut self) -> Option<String> {
        let output = self.0.take()?.wait_with_output().ok()?;
        String::from_utf8(output.stdout).ok().filter(|_| output.status.success())
    }

    /// Like [`Self::answer`], for a text of any length and encoding.
    pub fn start_of_answer(mut self, limit: u64) -> Option<String> {
        let child = self.0.as_mut()?;
        let mut start = Vec::new();
        child.stdout.as_mut()?.take(limit).read_to_end(&mut start).ok()?;
        (start.len() as u64 == limit || child.wait().ok()?.success())
            .then(|| drawbridge_gate::as_text(&start))
    }

    /// Each path that differs, and whether it is one that the index lacks.
    pub fn differences(self) -> Option<Vec<(String, bool)>> {
        let answer = self.answer()?;
        let fields: Vec<_> = answer.split('\0').collect();
        Some(fields.chunks_exact(2).map(|pair| (pair[1].to_owned(), pair[0] == "D")).collect())
    }
}

impl Drop for Query {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            child.kill().and_then(|()| child.wait()).ok();
        }
    }
}
