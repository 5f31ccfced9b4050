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

pub struct ScanOptions {
    /// The engines to run. If this is empty, all of them run.
    pub only: Vec<EngineName>,
    pub reads_ignored: bool,
    /// The time limit for the external engines, and for each file with the built-in ones.
    pub budget: Duration,
}

struct Scan<'a> {
    roots: Roots<'a>,
    cwd: PathBuf,
    secret_paths: SecretPaths,
    /// Decides which files are off limits. A scan for secrets alone shows no file content, so it
    /// needs no judge.
    judge: Option<Judge>,
    finds_secrets: bool,
    /// The outermost paths that git ignores, resolved. Only secret files are read in them.
    ignored: HashSet<PathBuf>,
    /// The project's own code files: those that are neither installed nor ignored by git.
    code: HashSet<PathBuf>,
    syntax_gate: Gate,
    external_gate: Gate,
    /// The files collected for the external engines, which get them all at once.
    external_batch: Mutex<Batch>,
}

#[derive(Default)]
struct Batch {
    drafts: Vec<Draft>,
    bytes: usize,
    is_truncated: bool,
    /// How many code files were skipped because they are not the project's own.
    skipped_files: usize,
}

/// Scans the paths. It reads hidden files too, since that is where secrets are kept.
pub fn run(paths: &[PathBuf], options: &ScanOptions, home: &Home) -> anyhow::Result<Report> {
    let scan = Scan::new(paths, options, home)?;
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

/// The paths under the roots that git ignores. A path that was asked for by name is still read,
/// even if it is inside an ignored folder.
fn ignored_paths(paths: &[PathBuf], roots: &Roots) -> HashSet<PathBuf> {
    let mut ignored: HashSet<_> =
        roots.folders().flat_map(drawbridge_files::ignored_by_git).collect();
    if !ignored.is_empty() {
        for path in paths.iter().flat_map(dunce::canonicalize) {
            path.ancestors().for_each(|asked| _ = ignored.remove(asked));
        }
    }
    ignored
}

/// The code files that are neither installed dependencies nor ignored by git. Ignore rules above a
/// given folder do not apply, since the person asked for that folder by name.
fn own_code(roots: &Roots) -> HashSet<PathBuf> {
    let mut walk = WalkBuilder::from_iter(roots.starts());
    walk.standard_filters(false).git_ignore(true);
    walk.filter_entry(|entry| {
        entry.file_name() != ".git" && !is_dependency_folder(entry.file_name())
    });
    let paths = walk.build().flatten().map(DirEntry::into_path);
    paths.filter(|path| Language::of(path).is_some()).collect()
}

impl<'a> Scan<'a> {
    fn new(paths: &'a [PathBuf], options: &ScanOptions, home: &Home) -> anyhow::Result<Self> {
        let is_wanted = |engine| options.only.is_empty() || options.only.contains(&engine);
        let folder = GuardFolder::of(home);
        let reads_code = options.only != [EngineName::Secrets];
        let gate = Gate { budget: options.budget, ..folder.gate().map_err(anyhow::Error::msg)? };
        let judge = reads_code.then(|| folder.judge()).transpose()?;
        let external_gate =
            judge.iter().flat_map(|judge| LinterSetup::for_own_agent(&folder, judge).engines());
        let mut external_gate = gate.clone().only(|_| false).with(external_gate).only(is_wanted);
        // The critic sends whole files to a model, so it runs only when it is named.
        if options.only.contains(&EngineName::Critic) {
            folder.critic().map_err(anyhow::Error::msg)?;
            let critic = drawbridge_runner::own_critic(&folder, None).ok_or_else(|| {
                anyhow::anyhow!(
                    "The critic is off. Choose a model for it, as docs/critic.md describes."
                )
            })?;
            external_gate.critic = Some(drawbridge_gate::Critic { reviews_all: true, ..critic });
        }
        let roots = Roots::new(paths)?;
        let code = if reads_code { own_code(&roots) } else { HashSet::new() };
        let projects =
            folder.projects().for_scan(code.iter().flat_map(dunce::canonicalize).collect());
        // Use no cache, because a folder's many files would only evict each other.
        let syntax_gate = Gate { cache: None, ..gate }
            .in_projects(projects)
            .only(|engine| engine != EngineName::Secrets);
        Ok(Self {
            code,
            ignored: if options.reads_ignored {
                HashSet::new()
            } else {
                ignored_paths(paths, &roots)
            },
            roots,
            cwd: drawbridge_platform::resolve(Path::new(".")),
            secret_paths: drawbridge_files::secret_paths(home),
            finds_secrets: is_wanted(EngineName::Secrets),
            syntax_gate: syntax_gate.only(is_wanted),
            judge,
            external_gate,
            external_batch: Mutex::default(),
        })
    }

    fn finish(self, report: &mut Report) {
        let mut batch = self.external_batch.into_inner().unwrap_or_else(PoisonError::into_inner);
        batch.drafts.sort_by(|a, b| a.after.path.cmp(&b.after.path));
        let review = self.external_gate.review(batch.drafts);
        if batch.is_truncated
            && review.engines.iter().any(|report| report.state == EngineState::Ran)
        {
            let note = format!(
                "The external engines checked only the first {} files or {} MiB. Scan fewer at once.",
                file::MAX_EXTERNAL_FILES,
                file::MAX_EXTERNAL_BYTES >> 20
            );
            report.review.add_note(Note::new(".", &note));
        }
        if let count @ 1.. = batch.skipped_files {
            let note = "Code files that are installed or ignored by git got only the secret scan";
            report.review.add_note(Note::new(".", &format!("{note}: {count}.")));
        }
        if !self.ignored.is_empty() {
            let note =
                "What git ignores was left out, except for secret files. Add --ignored to scan it.";
            report.review.add_note(Note::new(".", note));
        }
        report.review.absorb(review);
    }
}
