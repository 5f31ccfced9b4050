//! The few files that an action removes or overwrites by name. Those that git cannot restore need a
//! snapshot.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use super::policy::{ActionContext, Location};
use super::{Finding, Judgement, Verdict, state};

const MAX_NAMED_UNSAVED: usize = 3;
/// The first bytes of compiled programs on Linux, macOS and Windows.
const EXECUTABLE_MAGIC: [&[u8]; 4] =
    [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ\x90\0"];

/// Returns the files that only a snapshot could bring back.
pub(super) fn irreplaceable(mut files: Vec<PathBuf>, context: ActionContext) -> Vec<PathBuf> {
    files.sort();
    files.dedup();
    let mut uncommitted = state::UncommittedWork::default();
    files.retain(|file| {
        !context.is_in_copy()
            && context.may_open(file)
            && file.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() > 0)
            && !uncommitted.is_build_output(&Location::of(file.clone()), context)
            && !is_compiled(file, context)
    });
    state::not_in_git(files, context)
}

fn is_compiled(file: &Path, context: ActionContext) -> bool {
    context.read_start(file, 4).is_some_and(|start| EXECUTABLE_MAGIC.contains(&&start[..]))
}

impl Judgement {
    /// Whether the file's content may be lost for good unless it gets a snapshot.
    pub(super) fn relies_on_snapshot(&self, path: &Path) -> bool {
        [&self.removed, &self.overwritten, &self.at_risk, &self.overwritten_after_snapshot]
            .into_iter()
            .flatten()
            .any(|file| file == path)
    }

    /// Turns the files that get no snapshot into findings. Removing or overwriting one is held if
    /// git cannot restore it, and any other loss gives a warning.
    pub(super) fn take_unsaved(&mut self) -> Vec<Finding> {
        let unsaved = std::mem::take(&mut self.unsaved).into_iter().map(|(path, cause)| {
            if !self.relies_on_snapshot(&path) {
                let verdict = if self.losses.has(&path) { Verdict::Warn } else { Verdict::Allow };
                return Finding::no_snapshot(&path, cause, verdict);
            }
            let shown = path.display();
            let loss = if self.removed.contains(&path) {
                format!("It removes {shown}, which git cannot give back")
            } else if self.overwritten.contains(&path) {
                format!("It overwrites {shown}, which git cannot give back")
            } else if self.at_risk.contains(&path) {
                format!("It may overwrite {shown}, which git cannot give back")
            } else {
                format!("It overwrites {shown}")
            };
            self.removed.retain(|removed| *removed != path);
            let reason = format!("{loss}. No snapshot of it can be kept: {cause}.");
            let advice = "Move it aside instead, or leave it to your person.".to_owned();
            Finding { advice, ..Finding::new(Finding::NO_SNAPSHOT, Verdict::Hold, reason) }
        });
        let mut findings: Vec<_> = unsaved.collect();
        findings.sort_by_key(|finding| Reverse(finding.verdict));
        if let more @ 1.. = findings.len().saturating_sub(MAX_NAMED_UNSAVED) {
            findings[MAX_NAMED_UNSAVED - 1].reason +=
                &format!(" {more} more files have no snapshot either.");
        }
        findings.truncate(MAX_NAMED_UNSAVED);
        findings
    }
}
