//! Screens the files of one transfer, and gives the checkpoint evidence that this was done.
//!
//! Each kind of evidence computes the manifest's summary itself, from the entries that it screened.
//! So flags that were found for one set of files cannot be presented with another.

mod examine;
mod findings;

use drawbridge_model::{ManifestChecker, ManifestEntry, ManifestSummary, TransferFault};
pub use examine::{CHUNK_BYTES, ExaminedFile, Examiner};
pub use findings::{Finding, HarmlessFindings};

use crate::{Flag, Screen, flags_in_names};

/// Screening takes up to 70 times the memory of its text, so paths are screened this much at a time.
const NAME_BATCH_BYTES: usize = 64 * 1024;

/// Collects the files that would leave this computer.
#[derive(Default)]
pub struct OutgoingFiles {
    manifest: ManifestChecker,
    first_flag: Option<Flag>,
}

/// Evidence that the content of every file in a manifest was screened for secrets.
pub struct ScreenedContent {
    summary: ManifestSummary,
    flags: Vec<Flag>,
}

/// Collects the names of the files that a peer offers.
#[derive(Default)]
pub struct IncomingNames {
    manifest: ManifestChecker,
    root: String,
    flags: Vec<Flag>,
}

/// Evidence that every name in a manifest was screened for attempts to take over an agent.
pub struct ScreenedNames {
    summary: ManifestSummary,
    flags: Vec<Flag>,
}

impl OutgoingFiles {
    /// Adds the next entry in tree order: a file, or a folder if `file` is `None`.
    pub fn add(
        &mut self,
        depth: usize,
        name: String,
        file: Option<&ExaminedFile>,
    ) -> Result<ManifestEntry, TransferFault> {
        let size = file.map_or(0, |file| file.size);
        let sha256 = file.map(|file| file.sha256);
        let entry = ManifestEntry { depth, name, size, sha256, ..ManifestEntry::default() };
        self.manifest.add(&entry)?;
        if self.first_flag.is_none() {
            self.first_flag = file.and_then(ExaminedFile::flag);
        }
        Ok(entry)
    }

    /// `flags` are those that the card will show. They may sum up the findings in the content, as the
    /// flag on a repository's history does, but they cannot turn a finding into no flag at all.
    pub fn finish(self, mut flags: Vec<Flag>) -> ScreenedContent {
        if flags.is_empty() {
            flags.extend(self.first_flag);
        }
        ScreenedContent { summary: self.manifest.summary(), flags }
    }
}

impl ScreenedContent {
    pub fn summary(&self) -> ManifestSummary {
        self.summary
    }

    pub fn flags(&self) -> &[Flag] {
        &self.flags
    }
}

impl IncomingNames {
    /// Adds the next entries in tree order, and returns the paths among them that are flagged.
    pub fn add(&mut self, entries: &[ManifestEntry]) -> Result<Vec<(String, Flag)>, TransferFault> {
        let mut flagged = Vec::new();
        let mut batch = Vec::new();
        let mut batch_bytes = 0;
        for (index, entry) in entries.iter().enumerate() {
            let path = self.manifest.add(entry)?;
            let path = if entry.depth == 0 {
                self.root = path.to_owned();
                path.to_owned()
            } else {
                format!("{}/{path}", self.root)
            };
            batch_bytes += path.len();
            batch.push(path);
            if batch_bytes >= NAME_BATCH_BYTES || index + 1 == entries.len() {
                let flags = flags_in_names(&[Screen::Takeover], &batch);
                flagged.extend(flags.into_iter().map(|(at, flag)| (batch[at].clone(), flag)));
                batch.clear();
                batch_bytes = 0;
            }
        }
        for (_, flag) in &flagged {
            if self.flags.iter().all(|known| known.rule != flag.rule) {
                self.flags.push(flag.clone());
            }
        }
        Ok(flagged)
    }

    pub fn finish(self) -> ScreenedNames {
        ScreenedNames { summary: self.manifest.summary(), flags: self.flags }
    }
}

impl ScreenedNames {
    pub fn summary(&self) -> ManifestSummary {
        self.summary
    }

    pub fn flags(&self) -> &[Flag] {
        &self.flags
    }
}

#[cfg(test)]
#[test]
fn a_finding_in_the_content_cannot_be_left_out_of_the_evidence() {
    let content = b"postgres://app:k9Lm2xQp@db/shop";
    let length = content.len() as u64;
    let file = Examiner::new(&HarmlessFindings::new()).examine(
        &content[..],
        length,
        "a".as_ref(),
        None,
        false,
        &|| false,
    );
    let mut files = OutgoingFiles::default();
    files.add(0, "a".to_owned(), Some(&file.unwrap())).unwrap();
    assert_eq!(files.finish(Vec::new()).flags().len(), 1);
}
