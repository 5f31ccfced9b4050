//! Records exactly what would be sent, and gathers what its card shows.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use cap_std::fs::Dir;
use drawbridge_model::{
    Digest, FileSource, PathTracker, SizeLimit, SkipReason, Timestamp, TransferFault,
};
use drawbridge_screen::transfer::{
    ExaminedFile, Examiner, Finding, HarmlessFindings, OutgoingFiles, ScreenedContent,
};
use drawbridge_screen::{ScreenRule, SecretPaths, SecretReader};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::content_reader::{PlannedEntry, SourcePath};
use super::disk::{is_executable, open_regular, sender_fault};
use super::overview::{OverviewBuilder, Preview, shown};
use super::verified_list::VerifiedListWriter;
use super::walk::{Walk, WalkEntry};
use super::{FilesOverview, Workspace};
use crate::shares::open_base;

/// How many files are examined in parallel before their results are written.
const BATCH: usize = 1024;
/// How many entries are tried for a preview.
const PREVIEW_CANDIDATES: usize = 32;

/// What the person has changed on the card.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FolderChoices {
    pub leave_out_flagged: bool,
    pub include_ignored: bool,
    #[serde(default)]
    pub include_history: bool,
    /// Flagged files to leave out, by their paths as the card shows them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub leave_out: BTreeSet<String>,
}

pub struct Preparation<'a> {
    pub source: FileSource,
    pub choices: FolderChoices,
    pub limit: SizeLimit,
    pub secret_paths: &'a SecretPaths,
    /// The folders of projects, with the findings that are marked as harmless in each.
    pub harmless: &'a [(String, HarmlessFindings)],
    pub is_cancelled: &'a (dyn Fn() -> bool + Sync),
}

pub struct Prepared {
    pub source: FileSource,
    /// A hash of every name, length and chunk.
    pub plan: Digest,
    pub screened: ScreenedContent,
    pub overview: FilesOverview,
    pub paths: String,
}

#[derive(Debug)]
pub struct Unsendable {
    pub source: FileSource,
    pub fault: TransferFault,
    /// Whether the content is flagged, or ignored by git. No rule would have sent it, so no rule
    /// may reveal its size.
    pub is_sensitive: bool,
}

struct PlanBuilder {
    plan: VerifiedListWriter,
    files: OutgoingFiles,
    overview_builder: OverviewBuilder,
    path_tracker: PathTracker,
}

/// The result of examining one entry, or `None` for a folder.
type FileResult = Option<io::Result<(ExaminedFile, Metadata)>>;

impl Preparation<'_> {
    pub fn run(self, workspace: &Workspace) -> Result<Prepared, Unsendable> {
        let mut overview_builder = OverviewBuilder::default();
        let prepared = open_base(&self.source.base).map_err(sender_fault).and_then(|base| {
            let walk = Walk::new(&self.source, &self.choices, self.limit, &mut overview_builder);
            let found = walk.run(&self.source, &base)?;
            self.read(&base, &found, std::mem::take(&mut overview_builder), workspace)
        });
        prepared.map_err(|fault| {
            let (overview, flags) = overview_builder.finish();
            let is_secret = self.rule_by_path(Path::new(&self.source.inside)).is_some();
            let is_sensitive = overview.holds_ignored || !flags.is_empty() || is_secret;
            Unsendable { source: self.source, fault, is_sensitive }
        })
    }

    fn read(
        &self,
        base: &Dir,
        found: &[WalkEntry],
        overview_builder: OverviewBuilder,
        workspace: &Workspace,
    ) -> Result<Prepared, TransferFault> {
        let plan =
            workspace.create().and_then(|()| VerifiedListWriter::create(&workspace.entries()));
        let mut draft = PlanBuilder {
            plan: plan.map_err(sender_fault)?,
            files: OutgoingFiles::default(),
            overview_builder,
            path_tracker: PathTracker::default(),
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from).min(8);
        let around =
            self.harmless.iter().filter(|(folder, _)| self.source.path().starts_with(folder));
        let harmless = around.flat_map(|(_, findings)| findings).copied().collect();
        let mut examiners: Vec<_> =
            (0..cores.min(found.len())).map(|_| Examiner::new(&harmless)).collect();
        let mut position = SourcePath::new(&self.source);
        for batch in found.chunks(BATCH) {
            let mut path_of =
                |entry: &WalkEntry| position.step(entry.depth.into(), &entry.name).to_owned();
            let paths: Vec<_> =
                batch.iter().map(|entry| (!entry.is_folder, path_of(entry))).collect();
            let wants_preview = draft.overview_builder.overview.preview.is_none();
            let readings = self.read_all(base, &paths, wants_preview, &mut examiners);
            if (self.is_cancelled)() {
                return Err(TransferFault::Unreadable);
            }
            for ((found, reading), name_rule) in
                batch.iter().zip(readings).zip(secrets_in_names(batch))
            {
                self.record(&mut draft, found, reading, name_rule)?;
            }
        }

        let paths = std::mem::take(&mut draft.overview_builder.paths);
        let (overview, flags) = draft.overview_builder.finish();
        let source = Some(self.source.path().to_string_lossy().into_owned());
        Ok(Prepared {
            plan: draft.plan.finish().map_err(sender_fault)?,
            screened: draft.files.finish(flags),
            overview: FilesOverview { source, outside: !self.source.shared, ..overview },
            paths,
            source: self.source.clone(),
        })
    }

    fn read_all(
        &self,
        base: &Dir,
        paths: &[(bool, PathBuf)],
        wants_preview: bool,
        examiners: &mut [Examiner],
    ) -> Vec<FileResult> {
        let next = AtomicUsize::new(0);
        let work = |examiner: &mut Examiner| {
            let mut done = Vec::new();
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some((is_file, path)) = paths.get(index) else { return done };
                let wants_start = wants_preview && index < PREVIEW_CANDIDATES;
                let reading = is_file.then(|| {
                    let (file, length) = open_regular(base, path)?;
                    let by_path = self.rule_by_path(path);
                    let metadata = file.metadata()?;
                    examiner
                        .examine(file, length, path, by_path, wants_start, self.is_cancelled)
                        .map(|examined| (examined, metadata))
                });
                done.push((index, reading));
            }
        };
        let mut done: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> =
                examiners.iter_mut().map(|examiner| scope.spawn(|| work(examiner))).collect();
            threads
                .into_iter()
                .flat_map(|thread| thread.join().expect("examining never panics"))
                .collect()
        });
        done.sort_by_key(|&(index, _)| index);
        done.into_iter().map(|(_, reading)| reading).collect()
    }

    fn leaves_out(&self, flagged_path: &str) -> bool {
        self.choices.leave_out_flagged || self.choices.leave_out.contains(&shown(flagged_path))
    }

    /// The rule that makes a path inside the source's base a secret, if any. A link is judged both
    /// by its target and by its own name.
    fn rule_by_path(&self, inside: &Path) -> Option<&'static ScreenRule> {
        let real: PathBuf = Path::new(&self.source.base).join(inside).components().collect();
        let is_root = inside == Path::new(&self.source.inside);
        let as_named = is_root.then(|| real.with_file_name(&self.source.name));
        [real].into_iter().chain(as_named).find_map(|path| self.secret_paths.rule_for(&path))
    }

    fn record(
        &self,
        draft: &mut PlanBuilder,
        found: &WalkEntry,
        reading: FileResult,
        name_rule: Option<&'static ScreenRule>,
    ) -> Result<(), TransferFault> {
        let (depth, name) = (usize::from(found.depth), found.name.to_string_lossy().into_owned());
        let (path, overview_builder) =
            (draft.path_tracker.step(depth, &name), &mut draft.overview_builder);
        let (examined, metadata) = match reading.transpose() {
            Ok(reading) => reading.unzip(),
            Err(error) if depth == 0 => return Err(sender_fault(error)),
            Err(_) => {
                overview_builder.skip(path, SkipReason::Unreadable);
                return Ok(());
            }
        };
        // The file may have grown since the walk.
        if let Err(fault) = self.limit.check(examined.as_ref().map_or(0, |file| file.size)) {
            overview_builder.skip(path, SkipReason::TooLarge);
            return if depth == 0 { Err(fault) } else { Ok(()) };
        }
        // Files in a repository's history get no flag for being unchecked. The history has one flag
        // as a whole, since it would be useless with such files left out.
        let in_file = examined.iter().flat_map(|file| &file.findings);
        let in_file = in_file.filter(|finding| finding.cause.is_ok() || !found.is_history).cloned();
        let findings = Vec::from_iter(name_rule.map(Finding::in_name).into_iter().chain(in_file));
        if !findings.is_empty() && depth > 0 && !found.is_folder && self.leaves_out(path) {
            overview_builder.skip(path, SkipReason::Flagged);
            return Ok(());
        }
        overview_builder.flag_findings(path, &findings);
        if let (None, Some(examined)) = (&overview_builder.overview.preview, &examined) {
            let cut = examined.size > examined.start.len() as u64;
            let preview = |text| Preview { path: shown(path), text, cut };
            overview_builder.overview.preview = examined.preview().map(preview);
        }
        let chunks = examined.as_ref().map(|file| file.chunks.clone()).unwrap_or_default();
        let on_disk = (found.name != *name).then(|| found.name.clone());
        let mut entry = draft.files.add(depth, name, examined.as_ref())?;
        entry.executable = metadata.as_ref().is_some_and(is_executable);
        entry.modified = metadata.and_then(|file| file.modified().ok()).map(Timestamp::of);
        overview_builder.add(&entry, path);
        draft.plan.push(&PlannedEntry { entry, on_disk, chunks }).map_err(sender_fault)
    }
}

/// For each entry, the rule that finds a secret in its name, if any. Names are sent too, and one
/// can be a token.
fn secrets_in_names(batch: &[WalkEntry]) -> Vec<Option<&'static ScreenRule>> {
    let line = |found: &WalkEntry| found.name.to_string_lossy().replace('\n', " ") + "\n";
    // An empty line comes first, so that no name is taken for a byte order mark.
    let lines: String = ["\n".to_owned()].into_iter().chain(batch.iter().map(line)).collect();
    let mut rules = vec![None; batch.len()];
    let read = SecretReader::default().read(lines.as_bytes(), |secret| {
        if let Some(rule) = rules.get_mut(secret.line.saturating_sub(2)) {
            *rule = Some(secret.rule);
        }
    });
    read.expect("reading from memory does not fail");
    rules
}
