//! Variables and imports. A top-level name gets its value when it is first used.

use std::collections::HashMap;
use std::sync::Arc;

use super::value::{Shape, Value};
use super::{Frame, Interpreter, MAX_STEPS};
use crate::program::{DEFAULT_EXPORT, EXPORT, Name};
use crate::project::ProjectFile;

#[derive(Default)]
pub struct Scope {
    pub variables: HashMap<Name, Value>,
    /// The enclosing scope, or `None` at a file's top level.
    pub outer: Option<usize>,
}

/// How many `export *` or `import *` in a row are followed.
const MAX_WILDCARDS: usize = 3;
const MAX_STEPS_PER_UNIT: usize = 2_000;

impl Interpreter<'_> {
    pub(super) fn scope_of(&mut self, file: &ProjectFile) -> usize {
        if let Some(scope) = self.file_scopes.get(&file.name) {
            return *scope;
        }
        self.file_scopes.insert(file.name.clone(), self.scopes.len());
        self.scopes.push(Scope::default());
        self.scopes.len() - 1
    }

    pub(super) fn look_up(&mut self, name: &Name) -> Value {
        let scope = self.scope_with(name);
        if self.scopes[scope].outer.is_some() {
            return self.scopes[scope].variables[name].clone().after_checks(&self.path.checks);
        }
        let file = self.frame.file.clone();
        let imported = |this: &mut Self| match file.module.is_python {
            true => this.in_wildcards(&file, name, MAX_WILDCARDS),
            false => None,
        };
        let value = self.top_level(&file, name).or_else(|| imported(self));
        value.unwrap_or_else(|| Value::external("", name)).after_checks(&self.path.checks)
    }

    /// The innermost scope that has the name, or else the file's.
    pub(super) fn scope_with(&self, name: &str) -> usize {
        let mut scope = self.frame.scope;
        while let Some(outer) = self.scopes[scope].outer
            && !self.scopes[scope].variables.contains_key(name)
        {
            scope = outer;
        }
        scope
    }

    pub(super) fn set_variable(&mut self, scope: usize, name: Name, value: Value) {
        let earlier = self.scopes[scope].variables.insert(name.clone(), value);
        if scope < self.path.older_than_branch.0 {
            self.path.overwritten.push(((scope, name), earlier));
        }
    }

    /// The value of a file's top-level name. The units that assign to it are run on first use.
    fn top_level(&mut self, file: &Arc<ProjectFile>, name: &str) -> Option<Value> {
        let scope = self.scope_of(file);
        let units = file.module.bindings.get(name)?;
        for &unit in units {
            if let Some(mut imports) = file.module.units[unit].imported_names() {
                // Only this name's module need be parsed. The placeholder ends a cycle of imports.
                if let Some((name, import)) = imports.find(|(bound, _)| &***bound == name)
                    && !self.scopes[scope].variables.contains_key(name)
                {
                    self.scopes[scope].variables.insert(name.clone(), Value::external("?", name));
                    let value = self.at_top_of(file, scope, |this| this.evaluate(import));
                    self.scopes[scope].variables.insert(name.clone(), value);
                }
            } else if self.done.insert((scope, unit)) {
                // All entries share this value, so it must not depend on how many steps the current
                // entry has left.
                let limit = std::mem::replace(
                    &mut self.step_limit,
                    MAX_STEPS.min(self.steps + MAX_STEPS_PER_UNIT),
                );
                self.at_top_of(file, scope, |this| this.block(&file.module.units[unit].statements));
                self.step_limit = limit;
            }
        }
        Some(match self.scopes[scope].variables.get(name) {
            // A variable that starts out unset or false may have been given a value by some
            // function since.
            None | Some(Value { shape: Shape::Constant(false), .. }) => Value::external("?", name),
            Some(value) => value.clone(),
        })
    }

    /// Runs code apart from the current path, as if at start-up.
    pub(super) fn at_top_of<T>(
        &mut self,
        file: &Arc<ProjectFile>,
        scope: usize,
        run: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let top = Frame::at_top(file, scope, self.frame.entry.clone());
        let frame = std::mem::replace(&mut self.frame, top);
        let path = std::mem::take(&mut self.path);
        let was_looking_up = std::mem::replace(&mut self.is_looking_up, true);
        let result = run(self);
        (self.frame, self.path, self.is_looking_up) = (frame, path, was_looking_up);
        result
    }

    pub(super) fn import(&mut self, from: &Arc<ProjectFile>, specifier: &Name) -> Value {
        let key = (self.scope_of(from), specifier.clone());
        if let Some(known) = self.imports.get(&key) {
            return known.clone();
        }
        let found = match from.module.is_python {
            true if self.catalogue().is_library(specifier) => None,
            true => self.view.python_module(from, specifier),
            false => self.view.script_file(from, specifier),
        };
        let value = match found {
            Some(found) => Shape::Module(found.into()).into(),
            None if specifier.starts_with('.') => Value::external("?", specifier),
            None => Value::external("", specifier.trim_start_matches("node:")),
        };
        self.imports.entry(key).or_insert(value).clone()
    }

    /// Looks a name up in a module, which is parsed only at this point. `wildcards` is how many
    /// more `export *` or `import *` may be followed.
    pub(super) fn module_member(
        &mut self,
        module: &str,
        name: &str,
        wildcards: usize,
    ) -> Option<Value> {
        if self.is_python() {
            let file = self.view.python_file(module).and_then(|file| self.view.file(&file));
            let defined = file.as_ref().and_then(|file| self.top_level(file, name));
            let inner = [module, if module.is_empty() { "" } else { "/" }, name].concat();
            // `from . import a` in `__init__.py` looks `a` up while it is being defined.
            let is_defined = defined.as_ref().is_some_and(|value| !value.path().starts_with('?'));
            if !is_defined && self.view.is_python_module(&inner) {
                return Some(Shape::Module(inner.into()).into());
            }
            return defined.or_else(|| self.in_wildcards(&file?, name, wildcards));
        }
        let file = self.view.file(module)?;
        if let Some(exported) = self.top_level(&file, &[EXPORT, name].concat()) {
            return Some(exported);
        }
        match self.top_level(&file, DEFAULT_EXPORT) {
            _ if name == "default" => Some(Shape::Module(module.into()).into()),
            Some(Value { shape: Shape::Module(other), .. }) => {
                self.module_member(&other, name, wildcards.checked_sub(1)?)
            }
            Some(exports) if file.module.wildcards.is_empty() => Some(self.member(&exports, name)),
            _ => self.in_wildcards(&file, name, wildcards),
        }
    }

    pub(super) fn member_of_module(&mut self, module: &str, name: &str) -> Value {
        self.module_member(module, name, MAX_WILDCARDS)
            .unwrap_or_else(|| Value::external("?", name))
    }

    pub(super) fn exports(&mut self, module: &str) -> Vec<(Name, Value)> {
        let Some(file) = self.view.file(module) else { return Vec::new() };
        let mut names = Vec::from_iter(
            file.module.bindings.keys().filter_map(|name| name.strip_prefix(EXPORT)),
        );
        names.sort_unstable();
        names.into_iter().map(|name| (name.into(), self.member_of_module(module, name))).collect()
    }

    fn in_wildcards(&mut self, file: &Arc<ProjectFile>, name: &str, left: usize) -> Option<Value> {
        let left = left.checked_sub(1)?;
        file.module.wildcards.iter().find_map(|specifier| {
            match self.import(file, specifier).shape {
                Shape::Module(module) => self.module_member(&module, name, left),
                Shape::External(library) => {
                    let member = Value::external(&library, name);
                    let is_known = self.catalogue().effects(member.path()).next().is_some();
                    (is_known || member.path() == "flask.request").then_some(member)
                }
                _ => None,
            }
        })
    }
}
