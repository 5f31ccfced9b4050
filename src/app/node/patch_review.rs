//! Runs the code gate on a task's whole patch, whichever tools wrote it.

use std::path::{Path, PathBuf};

use drawbridge_gate::{Draft, GateVerdict, Note, ResultCache, Review, as_text};
use drawbridge_model::{RewrittenFile, TaskChanges};
use drawbridge_platform::replace_file;
use drawbridge_runner::linters::LinterSetup;
use drawbridge_runner::worktree::Worktree;

use super::woken_gate::WokenGate;

const MAX_FINDINGS: usize = 200;
const MAX_REVIEW_BYTES: u64 = 4 * 1024 * 1024;

/// Reviews the patch among the changes, and saves the review beside it.
pub fn review(
    worktree: &Worktree,
    mut changes: TaskChanges,
    chosen: WokenGate,
    data_folder: &Path,
) -> anyhow::Result<TaskChanges> {
    let Some(patch) = changes.patch.as_mut().filter(|patch| !patch.is_empty()) else {
        return Ok(changes);
    };
    let (work, mut unread) = (worktree.work(), Vec::new());
    let drafts = changes.rewritten.iter().filter_map(|RewrittenFile { name, contents }| {
        let Some([before, after]) = contents else {
            unread.push(Note::new(name, "The patch is too large for this file to be checked."));
            return None;
        };
        Some(Draft::new(&work, &work.join(name), as_text(before), as_text(after)))
    });
    // With this cache, the task's later turns and a patch with more files ask the critic only about
    // what has changed.
    let verdicts = ResultCache::Folder(worktree.store.join("verdicts"));
    let mut gate = chosen.gate(worktree.folder.clone(), data_folder, verdicts);
    gate.critic.iter_mut().for_each(|critic| critic.reviews_all = true);
    // The run is over, and with it any permission to run the project's code.
    let external = LinterSetup::for_run(chosen.settings.engines, false, data_folder).engines();
    let mut review = gate.with(external).review(drafts.collect());
    patch.blocked =
        review.verdict == GateVerdict::Block || review.is_unfinished() || !unread.is_empty();
    unread.into_iter().for_each(|note| review.add_note(note));
    let review = serde_json::to_vec(&review.shortened(MAX_FINDINGS))?;
    replace_file(&review_file_of(&worktree.file_of(patch)), &review)?;
    Ok(changes)
}

/// The review that was saved beside a patch.
pub fn read(patch_file: &Path) -> Option<Review> {
    let saved = drawbridge_platform::read_regular(&review_file_of(patch_file), MAX_REVIEW_BYTES);
    serde_json::from_slice(&saved.ok()?).ok()
}

fn review_file_of(patch_file: &Path) -> PathBuf {
    let name = patch_file.file_stem().unwrap_or_default().to_string_lossy();
    patch_file.with_file_name(name.replace("changes", "review") + ".json")
}
