//! Runs the code gate over files and folders, on every core.

mod file;
mod report;
mod roots;
mod sarif;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use drawbridge_gate::{Draft, EngineName, EngineState, Gate, Language, Note};
use drawbridge_guard::{GuardFolder, Judge};
use drawbridge_model::is_dependency_folder;
use drawbridge_platform::Home;
use drawbridge_runner::linters::LinterSetup;
use drawbridge_screen::{FileScreen, SecretPaths};
use ignore::{DirEntry, WalkBuilder, WalkState};
pub use report::Report;
use roots::Roots;

pub struct Choice {
    /// All, if it is empty.
    pub only: Vec<EngineName>,
    /// For the external engines, and for each file with the built-in ones.
    pub budget: Duration,
}

struct Scan<'a> {
    roots: Roots<'a>,
    cwd: PathBuf,
    by_path: SecretPaths,
    /// Knows what is off limits. The secret scan alone shows nothing of a file, so it has none.
    judge: Option<Judge>,
    finds_secrets: bool,
    /// The code that is the project's own: neither installed, nor ignored by git.
    code: HashSet<PathBuf>,
    on_trees: Gate,
    external: Gate,
    /// The external engines get all their files at once.
    for_external: Mutex<Batch>,
}

#[derive(Default)]
struct Batch {
    drafts: Vec<Draft>,
    bytes: usize,
    is_cut: bool,
    /// Code that is not the project's own.
    passed_over: usize,
}

/// Reads hidden and ignored files too, since that is where secrets are kept.
pub fn run(paths: &[PathBuf], choice: &Choice, home: &Home) -> anyhow::Result<Report> {
    let scan = Scan::new(paths, choice, home)?;
    let report = Mutex::new(Report::default());
    let visitor = || {
        let (scan, report, mut reader) = (&scan, &report, FileScreen::default());
        move |entry: Result<DirEntry, ignore::Error>| {
            let mut part = Report::default();
            let next = match entry {
                Ok(entry) => scan.visit(&entry, &mut reader, &mut part).unwrap_or_else(|error| {
                    part.add_unread(format_args!("{}: {error}", entry.path().display()));
                    WalkState::Skip
                }),
                Err(error) => {
                    part.add_unread(error);
                    WalkState::Continue
                }
            };
            report.lock().unwrap_or_else(PoisonError::into_inner).absorb(part);
            next
        }
    };
    let mut walk = WalkBuilder::from_iter(scan.roots.starts());
    walk.standard_filters(false)
        .threads(std::thread::available_parallelism().map_or(1, usize::from));
    walk.build_parallel().run(|| Box::new(visitor()));
    let mut report = report.into_inner().unwrap_or_else(PoisonError::into_inner);
    scan.finish(&mut report);
    Ok(report.sorted())
}

/// To name a folder is to ask for it, whatever lies above.
fn own_code(roots: &Roots) -> HashSet<PathBuf> {
    let mut walk = WalkBuilder::from_iter(roots.starts());
    walk.standard_filters(false).git_ignore(true);
    walk.filter_entry(|it| it.file_name() != ".git" && !is_dependency_folder(it.file_name()));
    let paths = walk.build().flatten().map(DirEntry::into_path);
    paths.filter(|path| Language::of(path).is_some()).collect()
}

impl<'a> Scan<'a> {
    fn new(paths: &'a [PathBuf], choice: &Choice, home: &Home) -> anyhow::Result<Self> {
        let is_wanted = |engine| choice.only.is_empty() || choice.only.contains(&engine);
        let (folder, reads_code) = (GuardFolder::of(home), choice.only != [EngineName::Secrets]);
        let gate = Gate { budget: choice.budget, ..folder.gate().map_err(anyhow::Error::msg)? };
        let judge = reads_code.then(|| folder.judge()).transpose()?;
        let external =
            judge.iter().flat_map(|judge| LinterSetup::for_own_agent(&folder, judge).engines());
        let external = gate.clone().only(|_| false).with(external).only(is_wanted);
        // A folder's files would only push each other out of the cache.
        let on_trees = Gate { cache: None, ..gate }.only(|it| it != EngineName::Secrets);
        let roots = Roots::new(paths)?;
        Ok(Self {
            code: if reads_code { own_code(&roots) } else { HashSet::new() },
            roots,
            cwd: drawbridge_platform::resolve(Path::new(".")),
            by_path: drawbridge_files::secret_paths(home),
            finds_secrets: is_wanted(EngineName::Secrets),
            on_trees: on_trees.only(is_wanted),
            judge,
            external,
            for_external: Mutex::default(),
        })
    }

    fn finish(self, report: &mut Report) {
        let mut batch = self.for_external.into_inner().unwrap_or_else(PoisonError::into_inner);
        batch.drafts.sort_by(|a, b| a.after.path.cmp(&b.after.path));
        let review = self.external.review(batch.drafts);
        if batch.is_cut && review.engines.iter().any(|it| it.state == EngineState::Ran) {
            let note = "The external engines saw only 1,000 files or 16 MiB. Scan fewer at once.";
            report.review.add_note(Note::new(".", note));
        }
        if let count @ 1.. = batch.passed_over {
            let note = "Code files that are installed or ignored by git got only the secret scan";
            report.review.add_note(Note::new(".", &format!("{note}: {count}.")));
        }
        report.review.absorb(review);
    }
}
