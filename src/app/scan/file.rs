//! One file or folder of a scan.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use drawbridge_gate as gate;
use drawbridge_gate::{
    CodeFinding, Draft, EngineName, EngineReport, FindingIds, Hit, Language, MAX_CODE_BYTES, Note,
};
use drawbridge_screen as screen;
use drawbridge_screen::{Confidence, FileScreen, Found, Unchecked};
use ignore::{DirEntry, WalkState};

use super::report::shown;
use super::{Report, Scan};

/// For each level of confidence and for what could not be checked, so that many weak findings cannot crowd out a strong one.
const MAX_SECRETS_PER_FILE: usize = 100;
const MAX_EXTERNAL_FILES: usize = 1_000;
const MAX_EXTERNAL_BYTES: usize = 16 * 1024 * 1024;

/// With the member of an archive that it is in, if any.
type HitInside = (Hit, Option<String>);

impl Scan<'_> {
    pub(super) fn visit(
        &self,
        entry: &DirEntry,
        reader: &mut FileScreen,
        report: &mut Report,
    ) -> io::Result<WalkState> {
        // A link to a file is read. One to a folder is not followed, and a pipe would never end.
        let (path, is_link) = (entry.path(), entry.path_is_symlink());
        let is_file =
            if is_link { path.is_file() } else { entry.file_type().is_some_and(|it| it.is_file()) };
        let target = (is_link && is_file).then(|| dunce::canonicalize(path)).transpose()?;
        let places = self.roots.places_of(path, entry.depth());
        let places: Vec<_> = target.into_iter().chain(places).collect();
        let Some(real) = places.first() else { return Ok(WalkState::Continue) };
        let named = self.roots.folder_above(path, entry.depth()).unwrap_or(&self.cwd);
        let refusal = self.judge.as_ref().and_then(|judge| {
            judge.off_limits(real, named).and_then(|_| judge.off_limits(real, &self.cwd))
        });
        let refusal = refusal.map(io::Error::other);
        if !is_file {
            if self.finds_secrets && entry.depth() > 1 && path.ends_with(".git/objects") {
                let note = "The history of a repository is not scanned.";
                report.review.add_note(Note::new(&path.to_string_lossy(), note));
            }
            // A folder of keys is entered, since its files' names say enough.
            let refusal = refusal.filter(|_| self.by_path.rule_for(&real.join("key")).is_none());
            return refusal.map_or(Ok(WalkState::Continue), Err);
        }
        let project = || gate::project_of(real, &self.cwd);
        if self.finds_secrets {
            let rule = places.iter().find_map(|place| self.by_path.rule_for(place));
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

    fn add_secrets(
        &self,
        hits: Vec<HitInside>,
        path: &Path,
        name: impl Fn() -> String,
        Report { review, .. }: &mut Report,
    ) {
        const ENGINE: EngineName = EngineName::Secrets;
        review.add_engine(EngineReport::of(ENGINE, None));
        if hits.is_empty() {
            return;
        }
        let (mut ids, file) = (FindingIds::new(ENGINE, &name()), shown(path.display()));
        for (mut hit, inside) in hits {
            hit.anchor ^= inside.as_deref().map_or(0, Hit::anchor_of);
            let id = ids.next(&hit);
            match self.on_trees.suppressed.contains(&id) {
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
        let (is_code, name) = (Language::of(real).is_some(), entry.path().to_string_lossy());
        let batch = || self.for_external.lock().unwrap_or_else(PoisonError::into_inner);
        if entry.depth() > 0 && !self.code.contains(entry.path()) {
            batch().passed_over += usize::from(is_code);
            return Ok(());
        }
        let mut content = Vec::new();
        File::open(real)?.take(MAX_CODE_BYTES as u64 + 1).read_to_end(&mut content)?;
        let text = gate::as_text(&content);
        if let Some(note) = gate::why_not_code(&text, content.len()) {
            review.add_note(Note::new(&name, note));
        } else if is_code {
            let project = project();
            let draft = |text| Draft::new(&project, real, String::new(), text).shown_as(&name);
            review.absorb(self.on_trees.review(vec![draft(text.clone())]));
            let mut batch = batch();
            batch.bytes += text.len();
            batch.is_cut =
                batch.drafts.len() == MAX_EXTERNAL_FILES || batch.bytes > MAX_EXTERNAL_BYTES;
            if !batch.is_cut {
                batch.drafts.push(draft(text));
            }
        }
        Ok(())
    }
}

fn read_secrets(
    entry: &DirEntry,
    reader: &mut FileScreen,
    hits: &mut Vec<HitInside>,
    report: &mut Report,
) -> io::Result<()> {
    let (path, mut counts) = (entry.path(), [0; 4]);
    // One note covers a repository that the walk came upon, or no clone could ever be allowed.
    let is_in_repository = || path.iter().rev().take(entry.depth()).any(|part| part == ".git");
    reader.read(File::open(path)?, path, |found, inside| {
        let count = match found {
            Found::Secret(secret) => &mut counts[secret.confidence as usize],
            Found::Unchecked(Unchecked::GitHistory) if is_in_repository() => return,
            Found::Unchecked(_) => &mut counts[3],
        };
        *count += 1;
        match *count <= MAX_SECRETS_PER_FILE {
            true => hits.push((Hit::of_found(found), inside.shown())),
            false => report.review.omitted += 1,
        }
    })
}
