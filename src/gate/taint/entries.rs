//! Chooses where the analysis of a change starts: at the changed units, and at those that lead to
//! them.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;

use super::interpreter::{may_handle_requests, units_with_input};
use crate::program::{EXPORT, Expr, Name, StatementKind, Unit};
use crate::project::{ProjectFile, View};

/// The units at which the interpreter starts.
#[derive(Default)]
pub struct Entries {
    /// Each entry is a file and the number of a unit in it. A file's units are in source order.
    pub units: Vec<(Arc<ProjectFile>, usize)>,
    /// The names that lead to the changed units.
    pub names: HashSet<Name>,
}

/// How far to look for the code that uses a unit.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// Only as far as its direct users, through any imports and exports.
    Users,
    /// As far as the handlers of requests.
    Handlers,
    /// As far as the handlers of requests, even through files that a scan reviews separately.
    AllHandlers,
}

const MAX_LEVELS: usize = 8;
/// The most files that are parsed in search of users. The nearest come first.
const MAX_SEARCHED_FILES: usize = 60;
const MAX_UNITS: usize = 400;

impl Entries {
    /// Finds the units that use those in `start`, as far as `reach` says. `start` has each unit
    /// with the names through which it is reached.
    pub fn leading_to(
        view: &View,
        start: Vec<(Arc<ProjectFile>, usize, Vec<Name>)>,
        reach: Reach,
    ) -> Self {
        let mut entries = Self::default();
        let (mut known, mut searched, mut asked) = (HashSet::new(), HashSet::new(), HashSet::new());
        let mut pending = VecDeque::new();
        for (file, unit, names) in start {
            if reach != Reach::Users && known.insert((file.name.clone(), unit)) {
                entries.units.push((file.clone(), unit));
            }
            pending.extend(names.into_iter().map(|name| (file.clone(), unit, name, 0)));
        }
        let changed = entries.units.len();
        let limit = changed + MAX_UNITS;
        while let Some((file, unit, name, level)) = pending.pop_front() {
            if !asked.insert((file.name.clone(), name.clone())) || level > MAX_LEVELS {
                continue;
            }
            entries.names.insert(name.clone());
            // A scan reviews the other files anyway, but only a route shows how a handler is
            // called.
            let wants_scanned = reach != Reach::Handlers || level < 3 && has_handler(&file, unit);
            let is_local = is_only_import(&file, unit) && !is_exported(&file, &name);
            let users = match is_local || !wants_scanned && view.is_all_scanned() {
                true => vec![file.name.clone()],
                false => view.users(&file.name, &name, class_of(&file, unit)),
            };
            for user in users {
                let is_wanted = wants_scanned || !view.is_scanned_separately(&user);
                let has_room = searched.len() < MAX_SEARCHED_FILES || searched.contains(&user);
                let Some(user) = (is_wanted && has_room).then(|| view.file(&user)).flatten() else {
                    continue;
                };
                searched.insert(user.name.clone());
                if user.module.is_python != file.module.is_python {
                    continue;
                }
                for at in units_using(view, &user, &file, &name) {
                    if entries.units.len() >= limit || !known.insert((user.name.clone(), at)) {
                        continue;
                    }
                    entries.units.push((user.clone(), at));
                    let goes_on = reach != Reach::Users || !has_function(&user, at);
                    let names = user.module.units[at].defines.iter().filter(|_| goes_on);
                    // An import binds many names, of which only the wanted one leads here.
                    let is_import = is_only_import(&user, at);
                    let names = names.filter(|defined| {
                        !is_import || **defined == name || !is_imported_as_is(&user, defined)
                    });
                    // The members of an exported object are found by their own names, so `default`
                    // is not followed.
                    let names = names.filter(|defined| {
                        &***defined != "default" || !assigns_object(&user.module.units[at])
                    });
                    pending.extend(names.map(|name| {
                        (user.clone(), at, name.clone(), level + usize::from(!is_import))
                    }));
                }
            }
        }
        if reach != Reach::Users {
            entries.add_middleware(changed);
        }
        entries.sorted()
    }

    /// Adds the middleware in each entry's file, since a handler depends on it without naming it.
    /// If middleware was changed, its whole file is added. The first `changed` units are the
    /// changed ones.
    fn add_middleware(&mut self, changed: usize) {
        let is_middleware = |unit: &Unit| unit.mentions("use") || unit.mentions("before_request");
        let mut files = BTreeMap::new();
        for (at, (file, unit)) in self.units.iter().enumerate() {
            let (_, needs_whole_file) =
                files.entry(file.name.clone()).or_insert((file.clone(), false));
            *needs_whole_file |= at < changed && is_middleware(&file.module.units[*unit]);
        }
        for (file, needs_whole_file) in files.into_values() {
            let units = file.module.units.iter().enumerate();
            let wanted = units.filter(|(_, unit)| needs_whole_file || is_middleware(unit));
            self.units.extend(wanted.map(|(at, _)| (file.clone(), at)));
        }
    }

    pub fn sorted(mut self) -> Self {
        self.units.sort_by(|a, b| (&a.0.name, a.1).cmp(&(&b.0.name, b.1)));
        self.units.dedup_by(|a, b| (&a.0.name, a.1) == (&b.0.name, b.1));
        self
    }

    /// Leaves out the units in which no input can begin. They still run when another unit calls
    /// them.
    pub fn with_input(mut self) -> Self {
        let kept = self.units.chunk_by(|a, b| Arc::ptr_eq(&a.0, &b.0)).flat_map(|units| {
            let starts = units_with_input(&units[0].0);
            units.iter().filter(move |(_, unit)| starts[*unit]).cloned()
        });
        self.units = kept.collect();
        self
    }
}

fn units_using(view: &View, user: &ProjectFile, file: &ProjectFile, name: &str) -> Vec<usize> {
    if name != "default" {
        return user.module.units_mentioning(name).collect();
    }
    let units = user.module.units.iter().enumerate();
    let imports_file = |unit: &Unit| {
        unit.imports
            .iter()
            .any(|module| view.script_file(user, module).as_ref() == Some(&file.name))
    };
    units.filter(|(_, unit)| imports_file(unit)).map(|(at, _)| at).collect()
}

fn assigns_object(unit: &Unit) -> bool {
    unit.statements.iter().any(|statement| {
        matches!(&statement.kind, StatementKind::Expr(Expr::Assign(pair) | Expr::Declare(pair)) if matches!(pair[1], Expr::Object(_)))
    })
}

fn has_handler(file: &ProjectFile, unit: usize) -> bool {
    let mut functions = file.module.functions_in(unit);
    !has_function(file, unit) && is_only_import(file, unit)
        || functions.any(|function| may_handle_requests(file, function))
}

fn has_function(file: &ProjectFile, unit: usize) -> bool {
    file.module.functions_in(unit).next().is_some()
}

fn is_only_import(file: &ProjectFile, unit: usize) -> bool {
    !file.module.units[unit].imports.is_empty() && !has_function(file, unit)
}

fn is_imported_as_is(file: &ProjectFile, name: &str) -> bool {
    file.module.imports.iter().any(|(_, member)| member.as_deref() == Some(name))
}

fn is_exported(file: &ProjectFile, name: &str) -> bool {
    match file.module.is_python {
        true => file.name.ends_with("__init__.py"),
        false => file.module.bindings.contains_key(&*[EXPORT, name].concat()),
    }
}

fn class_of(file: &ProjectFile, unit: usize) -> Option<&str> {
    let method = file.module.functions_in(unit).next()?;
    Some(&file.module.classes[method.class?].name)
}
