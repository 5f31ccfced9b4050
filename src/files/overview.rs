//! What a card shows of a file or folder. Its size is bounded, however much the folder holds.

use std::collections::BTreeMap;

use drawbridge_model::{Digest, ManifestEntry, SkipCounts, SkipReason};
use drawbridge_screen::Flag;
use drawbridge_screen::transfer::Finding;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_ROWS: usize = 200;
/// The most findings that are kept for all the flagged files together.
const MAX_FINDINGS: usize = 400;
const MAX_SHOWN_PATH_BYTES: usize = 400;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct FilesOverview {
    pub name: String,
    pub is_folder: bool,
    /// The full path. Only the sender has this.
    pub source: Option<String>,
    pub outside: bool,
    /// It was asked for by name, and is or contains an ignored file other than a log.
    #[serde(default)]
    pub holds_ignored: bool,
    pub file_count: usize,
    pub bytes: u64,
    /// The entries nearest the top, whose totals account for all the rest.
    pub entries: Vec<Row>,
    pub entry_count: usize,
    pub preview: Option<Preview>,
    pub flagged: Vec<Flagged>,
    pub flagged_count: usize,
    pub skipped: Vec<Skipped>,
    pub skipped_count: usize,
    pub ignored_count: usize,
    #[serde(default)]
    pub skipped_why: SkipCounts,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Row {
    pub path: String,
    pub size: u64,
    /// For a folder, all the files below it.
    pub files: Option<usize>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Preview {
    pub path: String,
    pub text: String,
    pub cut: bool,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Flagged {
    pub path: String,
    pub rule: String,
    pub reason: String,
    pub line: Option<usize>,
    /// The member of an archive or document that was flagged.
    #[serde(default)]
    pub member: Option<String>,
    /// The first is the one that the other fields describe.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<FindingView>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct FindingView {
    /// Set if it can be marked as harmless.
    pub id: Option<Digest>,
    pub reason: String,
    pub line: Option<usize>,
    /// The line, with the value masked.
    pub text: Option<String>,
    pub member: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Skipped {
    pub path: String,
    pub why: SkipReason,
}

/// Builds a [`FilesOverview`] from a stream of entries.
#[derive(Default)]
pub struct OverviewBuilder {
    pub overview: FilesOverview,
    /// One flag for each rule that fired.
    flags: Vec<Flag>,
    /// Keyed by depth, and then by position in the tree.
    rows: BTreeMap<(usize, usize), Row>,
    /// The keys in `rows` of the folders that contain the current entry.
    folders: Vec<(usize, usize)>,
    /// Every path, one a line, for History's search.
    pub paths: String,
}

impl OverviewBuilder {
    pub fn add(&mut self, entry: &ManifestEntry, path: &str) {
        let overview = &mut self.overview;
        overview.file_count += usize::from(!entry.is_folder());
        overview.bytes += entry.size;
        if entry.depth == 0 {
            (overview.name, overview.is_folder) = (entry.name.clone(), entry.is_folder());
            return;
        }
        self.paths.extend([path, "\n"]);
        overview.entry_count += 1;
        let key = (entry.depth, overview.entry_count);
        self.folders.truncate(entry.depth - 1);
        if entry.is_folder() {
            self.folders.push(key);
        } else {
            for folder in &self.folders {
                if let Some(Row { size, files: Some(files), .. }) = self.rows.get_mut(folder) {
                    (*size, *files) = (*size + entry.size, *files + 1);
                }
            }
        }
        if self.rows.len() < MAX_ROWS || self.rows.keys().next_back() > Some(&key) {
            let files = entry.is_folder().then_some(0);
            self.rows.insert(key, Row { path: shown(path), size: entry.size, files });
        }
        if self.rows.len() > MAX_ROWS {
            self.rows.pop_last();
        }
    }

    pub fn flag_name(&mut self, path: &str, flag: Flag) {
        let (rule, reason) = (flag.rule.clone(), flag.reason.clone());
        let findings = Vec::new();
        self.add_flagged(
            Flagged { path: shown(path), rule, reason, line: None, member: None, findings },
            flag,
        );
    }

    pub fn flag_findings(&mut self, path: &str, findings: &[Finding]) {
        let Some(first) = findings.first() else { return };
        let listed: usize = self.overview.flagged.iter().map(|file| file.findings.len()).sum();
        let views = findings.iter().take(MAX_FINDINGS.saturating_sub(listed)).map(|finding| {
            let Finding { id, line, text, member, .. } = finding.clone();
            FindingView { id, reason: finding.flag().reason, line, text, member }
        });
        let Flag { rule, reason, .. } = first.flag();
        let (line, member) = (first.line, first.member.clone());
        let file =
            Flagged { path: shown(path), rule, reason, line, member, findings: views.collect() };
        self.add_flagged(file, first.flag());
    }

    fn add_flagged(&mut self, file: Flagged, flag: Flag) {
        self.overview.flagged_count += 1;
        if self.overview.flagged.len() < MAX_ROWS {
            self.overview.flagged.push(file);
        }
        self.warn(flag);
    }

    /// Adds a flag to the transfer as a whole, unless its rule has fired already.
    pub fn warn(&mut self, flag: Flag) {
        if self.flags.iter().all(|known| known.rule != flag.rule) {
            self.flags.push(flag);
        }
    }

    pub fn skip(&mut self, path: &str, why: SkipReason) {
        self.overview.skipped_count += 1;
        self.overview.ignored_count += usize::from(why == SkipReason::Ignored);
        // Each reason has its own rows, so that ignored files cannot crowd out one that is too large.
        let count = self.overview.skipped_why.entry(why).or_default();
        *count += 1;
        if *count <= MAX_ROWS {
            self.overview.skipped.push(Skipped { path: shown(path), why });
        }
    }

    pub fn finish(mut self) -> (FilesOverview, Vec<Flag>) {
        self.overview.skipped.sort_by_key(|skipped| skipped.why);
        let mut rows: Vec<_> = self.rows.into_iter().collect();
        rows.sort_by_key(|&((_, place), _)| place);
        let entries = rows.into_iter().map(|(_, row)| row).collect();
        (FilesOverview { entries, ..self.overview }, self.flags)
    }
}

/// Shortens a long path to its end, which has the file's name.
pub(super) fn shown(path: &str) -> String {
    match path.ceil_char_boundary(path.len().saturating_sub(MAX_SHOWN_PATH_BYTES)) {
        0 => path.to_owned(),
        cut => format!("…{}", &path[cut..]),
    }
}
