//! Scans one file or folder.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use drawbridge_gate as gate;
use drawbridge_gate::{
    CodeFinding, Draft, EngineName, EngineReport, FindingIds, Hit, Language, MAX_CODE_BYTES, Note,
};
use drawbridge_screen as screen;
use drawbridge_screen::{Confidence, FileScreen, ScreenFinding, Unchecked};
use ignore::{DirEntry, WalkState};

use super::report::redacted;
use super::{Report, Scan};

/// The limit applies separately to each confidence level and to unchecked content, so that many
/// weak findings cannot crowd out a strong one.
const MAX_SECRETS_PER_FILE: usize = 100;
pub(super) const MAX_EXTERNAL_FILES: usize = 1_000;
pub(super) const MAX_EXTERNAL_BYTES: usize = 16 * 1024 * 1024;

/// A hit (an engine's raw finding), and the archive member that it is in, if any.
type HitWithMember = (Hit, Option<String>);

impl Scan<'_> {
    pub(super) fn visit(
        &self,
        entry: &DirEntry,
        reader: &mut FileScreen,
        report: &mut Report,
    ) -> io::Result<WalkState> {
        // A link to a file is read, but a link to a folder is not followed. Pipes are skipped,
        // since reading one would never end.
        let path = entry.path();
        let is_link = entry.path_is_symlink();
        let is_file = if is_link {
            path.is_file()
        } else {
            entry.file_type().is_some_and(|kind| kind.is_file())
        };
        let target = (is_link && is_file).then(|| dunce::canonicalize(path)).transpose()?;
        let aliases = self.roots.paths_of(path, entry.depth());
        let aliases: Vec<_> = target.into_iter().chain(aliases).collect();
        let Some(real) = aliases.first() else { return Ok(WalkState::Continue) };
        if self.is_ignored(entry) {
            if !is_file && drawbridge_files::is_generated_folder(path) {
                return Ok(WalkState::Skip);
            } else if !aliases.iter().any(|alias| self.secret_paths.rule_for(alias).is_some()) {
                return Ok(WalkState::Continue);
            }
        }
        let named = self.roots.root_folder_of(path, entry.depth()).unwrap_or(&self.cwd);
        let refusal = self.judge.as_ref().and_then(|judge| {
            judge.off_limits(real, named).and_then(|_| judge.off_limits(real, &self.cwd))
        });
        let refusal = refusal.map(io::Error::other);
        if !is_file {
            if self.finds_secrets && entry.depth() > 1 && path.ends_with(".git/objects") {
                let note = "The history of a repository is not scanned.";
                report.review.add_note(Note::new(&path.to_string_lossy(), note));
            }
            // A folder of keys is still entered, because its files can be reported by name without
            // being read.
            let refusal =
                refusal.filter(|_| self.secret_paths.rule_for(&real.join("key")).is_none());
            return refusal.map_or(Ok(WalkState::Continue), Err);
        }
        let project = || gate::project_of(real, &self.cwd);
        if self.finds_secrets {
            let rule = aliases.iter().find_map(|alias| self.secret_paths.rule_for(alias));
            let mut hits = Vec::from_iter(
                rule.map(|rule| (Hit::of_secret_rule(rule, Confidence::Likely), None)),
            );
            let read = match refusal {
                None => read_secrets(entry, reader, &mut hits, report),
                Some(_) => Ok(()),
            };
            self.add_secrets(hits, path, || gate::name_in(&project(), real), report);
            read?;
        }
        refusal.map_or(Ok(()), Err)?;
        if self.judge.is_some() {
            self.judge_code(entry, real, project, report)?;
        }
        report.files += 1;
        Ok(WalkState::Continue)
    }

    fn is_ignored(&self, entry: &DirEntry) -> bool {
        let is_inside = |path: PathBuf| path.ancestors().any(|outer| self.ignored.contains(outer));
        !self.ignored.is_empty() && self.roots.paths_of(entry.path(), entry.depth()).any(is_inside)
    }

    fn add_secrets(
        &self,
        hits: Vec<HitWithMember>,
        path: &Path,
        name: impl Fn() -> String,
        Report { review, .. }: &mut Report,
    ) {
        const ENGINE: EngineName = EngineName::Secrets;
        review.add_engine(EngineReport::of(ENGINE, None));
        if hits.is_empty() {
            return;
        }
        let mut ids = FindingIds::new(ENGINE, &name());
        let file = redacted(path.display());
        for (mut hit, inside) in hits {
            hit.anchor ^= inside.as_deref().map_or(0, Hit::anchor_of);
            let id = ids.next(&hit);
            match self.syntax_gate.suppressed.contains(&id) {
                true => review.suppressed += 1,
                false => review.add(hit.verdict(ENGINE), || CodeFinding {
                    inside,
                    ..CodeFinding::new((ENGINE, id), file.clone(), screen::REMOVED.into(), hit)
                }),
            }
        }
    }

    fn judge_code(
        &self,
        entry: &DirEntry,
        real: &Path,
        project: impl Fn() -> PathBuf,
        Report { review, .. }: &mut Report,
    ) -> io::Result<()> {
        let is_code = Language::of(real).is_some();
        let name = entry.path().to_string_lossy();
        let batch = || self.external_batch.lock().unwrap_or_else(PoisonError::into_inner);
        if entry.depth() > 0 && !self.code.contains(entry.path()) {
            batch().skipped_files += usize::from(is_code);
            return Ok(());
        }
        let mut content = Vec::new();
        File::open(real)?.take(MAX_CODE_BYTES as u64 + 1).read_to_end(&mut content)?;
        let text = gate::as_text(&content);
        if let Some(note) = gate::why_not_code(&text, content.len()) {
            review.add_note(Note::new(&name, &note));
        } else if is_code {
            let project = project();
            let draft = |text| Draft::new(&project, real, String::new(), text).shown_as(&name);
            review.absorb(self.syntax_gate.review(vec![draft(text.clone())]));
            let mut batch = batch();
            batch.bytes += text.len();
            batch.is_truncated =
                batch.drafts.len() == MAX_EXTERNAL_FILES || batch.bytes > MAX_EXTERNAL_BYTES;
            if !batch.is_truncated {
                batch.drafts.push(draft(text));
            }
        }
        Ok(())
    }
}

fn read_secrets(
    entry: &DirEntry,
    reader: &mut FileScreen,
    hits: &mut Vec<HitWithMember>,
    report: &mut Report,
) -> io::Result<()> {
    let path = entry.path();
    let mut counts = [0; 4];
    // A repository that the walk finds gets one note instead of findings. Otherwise, no clone could
    // ever pass.
    let is_in_repository = || path.iter().rev().take(entry.depth()).any(|part| part == ".git");
    reader.read(File::open(path)?, path, |found, inside| {
        let count = match found {
            ScreenFinding::Secret(secret) => &mut counts[secret.confidence as usize],
            ScreenFinding::Unchecked(Unchecked::GitHistory) if is_in_repository() => return,
            ScreenFinding::Unchecked(_) => &mut counts[3],
        };
        *count += 1;
        match *count <= MAX_SECRETS_PER_FILE {
            true => hits.push((Hit::of_screen_finding(found), inside.shown())),
            false => report.review.omitted += 1,
        }
    })
}
