//! Who uses a function, and whether a change breaks those uses.

use std::collections::HashSet;
use std::sync::Arc;

use super::entries::{Entries, Reach};
use super::interpreter::{self, CallShape, Use};
use crate::program::{EXPORT, Function, Module, Name, Parameter, ParameterKind};
use crate::project::{ProjectFile, View};
use crate::{CodeLocation, EngineFailure, Hit, Severity};

const MAX_CALLERS: usize = 10;
const MAX_NAMED_FILES: usize = 5;
/// The most functions of one file whose uses are looked for.
const MAX_ALTERED: usize = 20;

/// A function or a class that a change has removed, or given other parameters.
struct Altered<'a> {
    name: &'a Name,
    full_name: String,
    unit: usize,
    line: usize,
    /// The function before and after, unless it was removed.
    versions: Option<[&'a Function; 2]>,
}

/// The calls of the function around a line.
pub fn callers_at(view: &View, file: &Arc<ProjectFile>, line: usize) -> Vec<CodeLocation> {
    let Some(function) = file.module.function_at(line) else { return Vec::new() };
    let (name, full_name) = called_as(&file.module, function);
    let uses =
        uses_of(view, file, &[(name, function.unit)]).map(|(uses, _)| uses).unwrap_or_default();
    let is_call = |found: &&Use| {
        found.call.is_some() && found.target == (file.name.clone(), full_name.clone())
    };
    locations(uses.iter().filter(is_call))
}

/// Whether every caller gives the SQL or the command on this line only constants and checked input.
pub fn is_called_safely(view: &View, file: &Arc<ProjectFile>, line: usize) -> bool {
    let Some(&Function { unit, .. }) = file.module.function_at(line) else { return false };
    let start = vec![(file.clone(), unit, file.module.units[unit].defines.clone())];
    let entries = Entries::leading_to(view, start, Reach::AllHandlers);
    let mut visits = interpreter::run(view, &entries, &[]).unwrap_or_default().visits;
    visits.retain(|visit| visit.line == line && visit.file.name == file.name);
    !visits.is_empty() && visits.iter().all(|visit| visit.is_safe)
}

/// Warns about each function that the change to `name` removes or alters, and other files still
/// use. `with_old` is the project after the change, but with that one file as it was.
pub fn broken_uses(with_old: &View, after: &View, name: &str) -> Result<Vec<Hit>, EngineFailure> {
    let (Some(old), Some(new)) = (with_old.file(name), after.file(name)) else {
        return Ok(Vec::new());
    };
    let altered = altered(&old.module, &new.module);
    let wanted = Vec::from_iter(altered.iter().map(|found| (found.name, found.unit)));
    let (mut uses, mut entries) = uses_of(with_old, &old, &wanted)?;
    uses.retain(|found| found.file.name != name && found.target.0 == name);
    if uses.is_empty() {
        return Ok(Vec::new());
    }
    // A method that has moved to a base class is still found.
    let units = entries.units.iter().filter(|(file, _)| file.name != name);
    entries.units =
        units.filter_map(|(file, unit)| Some((after.file(&file.name)?, *unit))).collect();
    let names = Vec::from_iter(altered.iter().map(|found| found.name.clone()));
    let still_found = interpreter::run(after, &entries, &names)?.uses;
    let hits = altered.iter().filter_map(|altered| {
        let is_broken = |found: &&Use| match (altered.versions, &found.call) {
            _ if found.target.1 != altered.full_name => false,
            (Some([old, new]), Some(call)) => breaks(old, new, call, found.file.module.is_python),
            (Some(_), None) => false,
            (None, _) => !still_found.iter().any(|other| {
                (&other.file.name, other.line) == (&found.file.name, found.line)
                    && other.target.1.rsplit('.').next() == Some(altered.name)
            }),
        };
        let broken = Vec::from_iter(uses.iter().filter(is_broken));
        (!broken.is_empty()).then(|| warning(altered, &new, &broken))
    });
    Ok(hits.collect())
}

fn uses_of(
    view: &View,
    file: &Arc<ProjectFile>,
    wanted: &[(&Name, usize)],
) -> Result<(Vec<Use>, Entries), EngineFailure> {
    let start = wanted.iter().map(|&(name, unit)| {
        // An unnamed default export is reached under the name `default`.
        let default = file.module.units[unit].defines.iter().find(|name| &***name == "default");
        (file.clone(), unit, [name].into_iter().chain(default).cloned().collect())
    });
    let entries = Entries::leading_to(view, start.collect(), Reach::Users);
    let names = Vec::from_iter(wanted.iter().map(|(name, _)| (*name).clone()));
    Ok((interpreter::run(view, &entries, &names)?.uses, entries))
}

/// The name by which a function is called, and its full name. A constructor is called by the name
/// of its class.
fn called_as<'a>(module: &'a Module, function: &'a Function) -> (&'a Name, String) {
    match function
        .class
        .filter(|_| function.is_constructor())
        .map(|class| &module.classes[class].name)
    {
        Some(class) => (class, class.to_string()),
        None => (&function.name, module.full_name(function)),
    }
}

fn altered<'a>(old: &'a Module, new: &'a Module) -> Vec<Altered<'a>> {
    let is_reachable = |function: &&Function| !function.is_nested && !function.name.is_empty();
    let mut current = std::collections::HashMap::<_, Vec<_>>::new();
    for function in new.functions.iter().filter(is_reachable) {
        current.entry(new.full_name(function)).or_default().push(function);
    }
    let is_lost = |name: &str| {
        let lost = |name: &str| old.bindings.contains_key(name) && !new.bindings.contains_key(name);
        lost(name) || lost(&[EXPORT, name].concat())
    };
    let functions = old.functions.iter().filter(is_reachable).filter_map(|function| {
        let (name, full_name) = called_as(old, function);
        let is_top_level = function.class.is_none();
        let versions = match current.get(&old.full_name(function)).map(Vec::as_slice) {
            _ if is_top_level && is_lost(name) => None,
            // The name may now be imported from elsewhere, or a constructor inherited.
            None if function.is_constructor()
                || is_top_level && new.bindings.contains_key(name) =>
            {
                return None;
            }
            None => None,
            Some(&[now])
                if signature(now).ne(signature(function)) || now.is_async != function.is_async =>
            {
                Some([function, now])
            }
            Some(_) => return None,
        };
        let line = versions.map_or(function.lines.start, |[_, now]| now.lines.start);
        Some(Altered { name, full_name, unit: function.unit, line, versions })
    });
    let classes = old.classes.iter().filter(|class| is_lost(&class.name)).filter_map(|class| {
        let unit = *old.bindings.get(&class.name)?.first()?;
        let line = old.units[unit].statements.first()?.line;
        Some(Altered {
            name: &class.name,
            full_name: class.name.to_string(),
            unit,
            line,
            versions: None,
        })
    });
    classes.chain(functions).take(MAX_ALTERED).collect()
}

fn signature(function: &Function) -> impl Iterator<Item = (&str, ParameterKind, bool)> {
    function
        .own_parameters()
        .iter()
        .map(|found| (&*found.declaration.name, found.kind, found.is_optional))
}

/// Whether a call that suited the `old` function no longer suits the `new` one.
fn breaks(old: &Function, new: &Function, call: &CallShape, is_python: bool) -> bool {
    let position = |name| signature(new).position(|(other, ..)| other == name);
    let mut passed = signature(old).take(call.positional).enumerate();
    let is_reordered = passed
        .any(|(at, (name, ..))| !name.is_empty() && position(name).is_some_and(|now| now != at));
    // In JavaScript and TypeScript, `await` accepts a plain value too.
    let needs_different_await = new.is_async != old.is_async && (new.is_async || is_python);
    is_reordered
        || needs_different_await
        || mismatched_arguments(new, call) > mismatched_arguments(old, call)
}

/// How many arguments are missing or have no parameter.
fn mismatched_arguments(function: &Function, call: &CallShape) -> usize {
    let parameters = function.own_parameters();
    let has = |kind| parameters.iter().any(|parameter| parameter.kind == kind);
    let positions =
        parameters.iter().filter(|found| found.kind == ParameterKind::Positional).count();
    let is_missing = |(at, parameter): &(usize, &Parameter)| {
        let is_given = *at < call.positional.min(positions)
            || call.keywords.contains(&parameter.declaration.name);
        let is_single =
            matches!(parameter.kind, ParameterKind::Positional | ParameterKind::KeywordOnly);
        is_single && !is_given && !parameter.is_optional && !call.has_spread
    };
    let is_unknown = |keyword: &&Name| {
        !has(ParameterKind::KeywordRest)
            && parameters.iter().all(|found| found.declaration.name != **keyword)
    };
    let surplus =
        if has(ParameterKind::Rest) { 0 } else { call.positional.saturating_sub(positions) };
    surplus
        + parameters.iter().enumerate().filter(is_missing).count()
        + call.keywords.iter().filter(is_unknown).count()
}

fn warning(altered: &Altered, file: &ProjectFile, uses: &[&Use]) -> Hit {
    let mut files =
        Vec::from_iter(HashSet::<_>::from_iter(uses.iter().map(|found| &*found.file.name)));
    files.sort_unstable();
    let mut named = files[..files.len().min(MAX_NAMED_FILES)].join(", ");
    if files.len() > MAX_NAMED_FILES {
        named += &format!(" and {} more", files.len() - MAX_NAMED_FILES);
    }
    let name = &altered.full_name;
    let (rule_id, message) = match altered.versions {
        None => ("context.removed", format!("`{name}` is gone, but is still used in {named}.")),
        Some(_) => {
            ("context.signature", format!("`{name}` no longer fits how it is called in {named}."))
        }
    };
    Hit {
        line: altered.line.min(file.line_count()),
        column: 1,
        rule_id: rule_id.into(),
        cwe: None,
        severity: Severity::Medium,
        confidence: 0.8,
        message: crate::finding::shown(&message, "").into(),
        remediation: "Update those files too, or keep what they use.".into(),
        anchor: Hit::anchor_of(name),
        flow: Vec::new(),
        callers: locations(uses.iter().copied()),
    }
}

fn locations<'a>(uses: impl Iterator<Item = &'a Use>) -> Vec<CodeLocation> {
    let mut places = Vec::from_iter(uses.map(|found| (&found.file, found.line)));
    places.sort_by_key(|(file, line)| (&file.name, *line));
    places.dedup_by_key(|(file, line)| (&file.name, *line));
    places.iter().take(MAX_CALLERS).map(|(file, line)| file.location(*line)).collect()
}
