//! The engine `taint`, which follows input from a request through calls, returns and files to a
//! sink. It also warns when a change breaks code in other files.

mod callers;
mod catalogue;
mod entries;
mod interpreter;
mod kinds;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

pub use self::callers::{callers_at, is_called_safely};
use self::entries::{Entries, Reach};
use self::interpreter::{Flow, may_handle_requests};
use crate::engine::Comparison;
use crate::project::{ProjectFile, Projects, View};
use crate::{Draft, Engine, EngineFailure, EngineName, Hit, Hits, Language, Severity, SourceFile};

pub struct Taint(pub Arc<Projects>);

/// One file's versions: before the change, if it existed, and after it.
type Versions<'a> = (Option<&'a SourceFile>, &'a SourceFile);

/// The most changed files whose uses in other files are checked.
const MAX_CHECKED_FOR_USES: usize = 50;

impl Engine for Taint {
    fn name(&self) -> EngineName {
        EngineName::Taint
    }

    fn takes(&self, source: &SourceFile) -> bool {
        source.language.is_some_and(Language::is_analysed_across_files)
    }

    /// Nothing is cached, because the result depends on other files.
    fn context(&self, _: &[&SourceFile]) -> Option<String> {
        None
    }

    fn examine(&self, sources: &[&SourceFile], deadline: Instant) -> Hits {
        let files = Vec::from_iter(sources.iter().map(|source| (None, *source)));
        Ok(self.analyse(&files, deadline)?.after)
    }

    fn compare(
        &self,
        drafts: &[&Draft],
        deadline: Instant,
    ) -> Option<Result<Comparison, EngineFailure>> {
        let files =
            Vec::from_iter(drafts.iter().map(|draft| (draft.before.as_ref(), &draft.after)));
        files.iter().any(|(before, _)| before.is_some()).then(|| self.analyse(&files, deadline))
    }
}

/// Asks a question about a line of a draft, in the project as it is after the change. If that
/// crashes or is late, the answer is the default.
pub fn ask<T: Default + Send>(
    question: fn(&View, &Arc<ProjectFile>, usize) -> T,
    (projects, drafts): (&Projects, &[Draft]),
    (source, line): (&SourceFile, usize),
    deadline: Instant,
) -> T {
    let answer = || {
        let afters =
            drafts.iter().map(|draft| &draft.after).filter(|after| after.project == source.project);
        let view =
            view_of(projects, source, afters.map(|after| (after, Some(after))), deadline).ok()?;
        Some(question(&view, &view.file(&source.name())?, line))
    };
    let answer = std::thread::scope(|scope| {
        source.language.filter(|language| language.is_analysed_across_files())?;
        let thread = std::thread::Builder::new().stack_size(crate::STACK_BYTES);
        thread.spawn_scoped(scope, answer).ok()?.join().ok()?
    });
    answer.unwrap_or_default()
}

/// A view of the project that `any_file` is in. `contents` has each changed file with the version
/// to show.
fn view_of<'a>(
    projects: &Projects,
    any_file: &SourceFile,
    contents: impl Iterator<Item = (&'a SourceFile, Option<&'a SourceFile>)>,
    deadline: Instant,
) -> Result<View, EngineFailure> {
    let mut view = View::new(projects.around(any_file), deadline);
    for (file, content) in
        contents.filter(|(file, _)| file.language.is_some_and(Language::is_analysed_across_files))
    {
        view.put(file.name(), content.filter(|content| content.language.is_some()))?;
    }
    Ok(view)
}

impl Taint {
    fn analyse(&self, files: &[Versions], deadline: Instant) -> Result<Comparison, EngineFailure> {
        let mut all = Comparison::default();
        for files in files.chunk_by(|a, b| a.1.project == b.1.project) {
            let Comparison { after, before } = self.analyse_project(files, deadline)?;
            all.after.extend(after);
            all.before.extend(before);
        }
        Ok(all)
    }

    fn analyse_project(
        &self,
        files: &[Versions],
        deadline: Instant,
    ) -> Result<Comparison, EngineFailure> {
        let view = |is_old: &dyn Fn(usize) -> bool| {
            let contents = files.iter().enumerate();
            let contents =
                contents.map(|(at, &(old, new))| (new, if is_old(at) { old } else { Some(new) }));
            view_of(&self.0, files[0].1, contents, deadline)
        };
        let (after, before) = (view(&|_| false)?, view(&|_| true)?);
        let names = Vec::from_iter(files.iter().map(|(_, after)| after.name()));
        let mut changed = Vec::new();
        for name in &names {
            let Some(file) = after.file(name) else { continue };
            let old = before.file(name).map(|old| hashes(&old)).unwrap_or_default();
            let units = file
                .module
                .units
                .iter()
                .enumerate()
                .filter(|(_, unit)| !old.contains(&unit.text_hash));
            changed.extend(units.map(|(at, unit)| (file.clone(), at, unit.defines.clone())));
        }
        // A change can let input through by weakening a check, without being a step of the flow.
        let first_change = changed.iter().find_map(|(file, unit, _)| {
            let at = names
                .iter()
                .position(|name| *name == file.name)
                .filter(|&at| files[at].0.is_some())?;
            Some((at, file.clone(), file.module.first_line(*unit)))
        });
        let entries = Entries::leading_to(&after, changed, Reach::Handlers).with_input();
        let mut hits_after = hits(
            &after,
            &names,
            first_change.as_ref(),
            interpreter::run(&after, &entries, &[])?.flows,
        );
        let mut hits_before = vec![Vec::new(); files.len()];
        if hits_after.iter().zip(files).any(|(hits, (old, _))| old.is_some() && !hits.is_empty()) {
            let entries = entries_before_change(entries, &names, &after, &before);
            hits_before = hits(
                &before,
                &names,
                first_change.as_ref(),
                interpreter::run(&before, &entries, &[])?.flows,
            );
        }
        let existing = (0..files.len()).filter(|&at| files[at].0.is_some() && files[at].1.is_exact);
        for at in existing.take(MAX_CHECKED_FOR_USES) {
            // A file that does not parse seems to have lost what follows the error.
            if files[at].1.tree_hits(deadline)?.syntax_errors.is_empty() {
                let with_old = view(&|other| other == at)?;
                hits_after[at].extend(callers::broken_uses(&with_old, &after, &names[at])?);
            }
        }
        let existed = hits_before.into_iter().zip(files).filter(|(_, (old, _))| old.is_some());
        Ok(Comparison { after: hits_after, before: existed.map(|(hits, _)| hits).collect() })
    }
}

fn hashes(file: &ProjectFile) -> HashSet<u64> {
    file.module.units.iter().map(|unit| unit.text_hash).collect()
}

/// Maps the entries to the project before the change: the same units where they are unchanged, and
/// the units that the change replaced.
fn entries_before_change(
    mut entries: Entries,
    names: &[String],
    after: &View,
    before: &View,
) -> Entries {
    let run = HashSet::<_>::from_iter(
        entries.units.iter().map(|(file, unit)| file.module.units[*unit].text_hash),
    );
    let others = entries.units.iter().filter(|(file, _)| !after.is_changed(&file.name));
    entries.units =
        others.filter_map(|(file, unit)| Some((before.file(&file.name)?, *unit))).collect();
    for old in names.iter().filter_map(|name| before.file(name)) {
        let kept = after.file(&old.name).map(|new| hashes(&new)).unwrap_or_default();
        let units = old.module.units.iter().enumerate();
        let units = units
            .filter(|(_, unit)| run.contains(&unit.text_hash) || !kept.contains(&unit.text_hash));
        entries.units.extend(units.map(|(at, _)| (old.clone(), at)));
    }
    entries.sorted().with_input()
}

/// Turns flows into hits, with one list for each of `names`. A flow goes to the last of those files
/// that it passes through, or else to `fallback`, which is an index in `names`, that file and a
/// line.
fn hits(
    view: &View,
    names: &[String],
    fallback: Option<&(usize, Arc<ProjectFile>, usize)>,
    mut flows: Vec<Flow>,
) -> Vec<Vec<Hit>> {
    let (mut hits, mut seen) = (vec![Vec::new(); names.len()], HashSet::new());
    flows.sort_by_key(|flow| flow.steps.len());
    for Flow { kind, sink, confidence, steps, is_passed_in, entry } in flows {
        let ([(source_file, source_line), ..], [.., (sink_file, sink_line)]) =
            (&steps[..], &steps[..])
        else {
            continue;
        };
        let passes_entry = steps.iter().any(|(file, _)| file.name == entry.0.name);
        // A route can let input through without being a step of the flow.
        let mut around =
            source_file.module.functions.iter().filter(|found| found.lines.contains(source_line));
        let is_found_there =
            !is_passed_in || around.any(|function| may_handle_requests(source_file, function));
        let route =
            (!view.is_scanned_separately(&source_file.name) || !is_found_there).then_some(&entry);
        let mut places = steps.iter().rev().chain(route);
        let place = places.find_map(|(file, line)| {
            Some((names.iter().position(|name| *name == file.name)?, file, *line))
        });
        let place = place.or(fallback.map(|(at, file, line)| (*at, file, *line)));
        let Some((at, file, line)) =
            place.filter(|_| !passes_entry || !view.is_scanned_separately(&entry.0.name))
        else {
            continue;
        };
        // A handler without a name is known by the line that registers it.
        let handler = Some(source_file.function_at(*source_line)).filter(|name| !name.is_empty());
        let handler = handler.unwrap_or_else(|| source_file.heading_above(*source_line).to_owned());
        let identity = [
            &source_file.name,
            &handler,
            &sink_file.function_at(*sink_line),
            sink_file.line(*sink_line),
        ];
        let anchor = Hit::anchor_of(&identity.join(":"));
        if !seen.insert((anchor, kind.name)) {
            continue;
        }
        let by = if sink == "return" { String::new() } else { format!(", in `{sink}`") };
        hits[at].push(Hit {
            line,
            column: file.first_column(line),
            rule_id: format!("taint.{}", kind.name).into(),
            cwe: Some(kind.cwe),
            severity: Severity::High,
            confidence,
            message: format!("Input from a request {}{by}.", kind.harm).into(),
            remediation: kind.remediation.into(),
            anchor,
            flow: steps.iter().map(|(file, line)| file.location(*line)).collect(),
            callers: Vec::new(),
        });
    }
    hits
}
