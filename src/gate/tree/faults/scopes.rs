//! The values of the names in reach. Only functions and classes have scopes.

use std::collections::HashMap;

use super::value::Value;

#[derive(Default)]
pub struct Scopes<'a> {
    /// The innermost last.
    bindings: HashMap<&'a str, Vec<Binding>>,
    /// The names that each open scope has bound.
    open: Vec<Vec<&'a str>>,
}

struct Binding {
    value: Value,
    depth: usize,
    at: usize,
}

impl<'a> Scopes<'a> {
    pub fn enter(&mut self) {
        self.open.push(Vec::new());
    }

    pub fn leave(&mut self) {
        for name in self.open.pop().unwrap_or_default() {
            self.bindings.get_mut(name).and_then(Vec::pop);
        }
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        Some(&self.bindings.get(name)?.last()?.value)
    }

    pub fn declare(&mut self, name: &'a str, value: Value, at: usize) {
        let binding = Binding { value, depth: self.open.len(), at };
        let bindings = self.bindings.entry(name).or_default();
        if bindings.pop_if(|it| it.depth == binding.depth).is_none()
            && let Some(names) = self.open.last_mut()
        {
            names.push(name);
        }
        bindings.push(binding);
    }

    /// A value from before the branch that starts at `branch` may outlive it.
    pub fn assign(&mut self, name: &'a str, value: Value, branch: usize) {
        let earlier = self.bindings.get(name).and_then(|it| it.last());
        let Some(earlier) = earlier.filter(|it| it.depth == self.open.len() && it.at < branch)
        else {
            return self.declare(name, value, branch);
        };
        // The branch may be the very one that makes a raw value safe.
        let kept = earlier.value.clone();
        let kept = if kept.sketch.is_some() { kept } else { kept.vetted() };
        self.declare(name, kept.or(value), earlier.at);
    }
}
