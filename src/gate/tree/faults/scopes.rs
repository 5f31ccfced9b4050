//! The values of the names in scope. Only functions and classes have scopes.

use std::collections::HashMap;

use super::value::Value;

#[derive(Default)]
pub struct Scopes<'a> {
    /// The bindings of each name, with the innermost last.
    bindings: HashMap<&'a str, Vec<Binding>>,
    /// The names that each open scope has bound.
    open: Vec<Vec<&'a str>>,
}

struct Binding {
    value: Value,
    depth: usize,
    /// The offset of the declaration, or of the branch in which the name was first assigned.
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
        if bindings.pop_if(|last| last.depth == binding.depth).is_none()
            && let Some(names) = self.open.last_mut()
        {
            names.push(name);
        }
        bindings.push(binding);
    }

    /// Assigns inside the branch that starts at offset `branch`. If the branch is not taken, the
    /// earlier value survives, so the two are merged.
    pub fn assign(&mut self, name: &'a str, value: Value, branch: usize) {
        let earlier = self.bindings.get(name).and_then(|bindings| bindings.last());
        let Some(earlier) =
            earlier.filter(|binding| binding.depth == self.open.len() && binding.at < branch)
        else {
            return self.declare(name, value, branch);
        };
        // This branch may be the one that sanitises the earlier value. So that value counts as
        // checked, unless some of its literal text is known.
        let kept = earlier.value.clone();
        let kept = if kept.skeleton.is_some() { kept } else { kept.checked() };
        self.declare(name, kept.or(value), earlier.at);
    }
}
