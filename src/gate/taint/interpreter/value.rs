//! What is known about a value, and about the checks that input has passed.

use std::rc::Rc;
use std::sync::Arc;

use crate::program::Name;
use crate::project::ProjectFile;
use crate::taint::kinds::Kinds;

#[derive(Clone, Default)]
pub struct Value {
    pub shape: Shape,
    pub taints: Vec<Taint>,
    /// The checks that input is known to have passed when this value is false, and when it is true.
    /// `None` means that it cannot have that truth value.
    pub implied_checks: Option<Rc<[Option<Checks>; 2]>>,
}

/// What kind of value it is, as far as that is known.
#[derive(Clone, Default)]
pub enum Shape {
    #[default]
    Unknown,
    Constant(bool),
    /// The start of a string, with a [`HOLE`] of some kind for each part that is not constant.
    Text(Name),
    /// Something outside the project, by its qualified name. If even its origin is unknown, the
    /// name starts with `?`.
    External(Name),
    /// A collection of input, such as a parsed body.
    Input,
    /// An object, a dictionary or a list, by its number.
    Object(usize),
    /// Any one of these functions.
    Functions(Rc<[Closure]>),
    Class(Definition),
    /// A script's file, or the path of a Python module.
    Module(Name),
}

/// A function or a class, with the scope in which it was defined.
#[derive(Clone)]
pub struct Definition {
    pub file: Arc<ProjectFile>,
    pub index: usize,
    pub scope: usize,
}

#[derive(Clone)]
pub struct Closure {
    pub definition: Definition,
    pub receiver: Option<Shape>,
}

/// One piece of input that a value contains.
#[derive(Clone)]
pub struct Taint {
    /// Which input it is, such as `<request>.query.id`. A check of one copy holds for all.
    pub origin: Name,
    /// The sinks that it is still dangerous for.
    pub kinds: Kinds,
    /// Whether it is in a path from which `..` has been resolved.
    pub is_resolved: bool,
    pub last_step: Rc<Step>,
}

/// A line that input has passed through. `count` is the length of the flow so far.
pub struct Step {
    pub file: Arc<ProjectFile>,
    pub line: usize,
    pub previous: Option<Rc<Step>>,
    pub count: usize,
}

/// Origins, each with the kinds of sink that it has been checked for. A check of an origin covers
/// its parts.
#[derive(Clone, Default)]
pub struct Checks(Vec<(Name, Kinds)>);

/// Stands for a part of a string that is not constant and contains no input.
pub const HOLE: &str = "\x01";
/// Stands for input that is still dangerous for some sink.
pub const TAINTED_HOLE: &str = "\x02";
/// Stands for input that has been made safe for every sink.
pub const CHECKED_HOLE: &str = "\x03";
const MAX_TAINTS: usize = 12;
const MAX_CHECKS: usize = 64;
const MAX_NAME_BYTES: usize = 160;
/// The parts of a value whose check covers the whole value, and for which sinks. For example,
/// checking a URL's host makes the URL safe to request.
const PARTS_COVERING_WHOLE: [(&[&str], Kinds); 2] = [
    (&["hostname", "host", "netloc", "origin"], Kinds::URL),
    (&["parent", "parents", "dirname"], Kinds::PATH),
];

impl From<Shape> for Value {
    fn from(shape: Shape) -> Self {
        Self { shape, ..Self::default() }
    }
}

impl Value {
    pub fn external(owner: &str, name: &str) -> Self {
        let owner = if owner.len() > MAX_NAME_BYTES { "?" } else { owner };
        Shape::External([owner, if owner.is_empty() { "" } else { "." }, name].concat().into())
            .into()
    }

    pub fn tainted(shape: Shape, taints: Vec<Taint>) -> Self {
        Self { shape, taints, implied_checks: None }
    }

    /// The result of a test, with the checks that have passed if it is false and if it is true.
    pub fn implying(if_false: Checks, if_true: Checks) -> Self {
        Self { implied_checks: Some(Rc::new([Some(if_false), Some(if_true)])), ..Self::default() }
    }

    pub fn is_tainted(&self) -> bool {
        self.taints.iter().any(|taint| !taint.kinds.is_empty())
    }

    pub fn kinds(&self) -> Kinds {
        self.taints.iter().fold(Kinds::NONE, |kinds, taint| kinds | taint.kinds)
    }

    pub fn text(&self) -> Option<&str> {
        if let Shape::Text(text) = &self.shape { Some(text) } else { None }
    }

    /// The text, if all of it is constant.
    pub fn literal(&self) -> Option<&str> {
        self.text().filter(|text| {
            ![HOLE, TAINTED_HOLE, CHECKED_HOLE].iter().any(|hole| text.contains(hole))
        })
    }

    /// The qualified name of an external value. It is empty for any other value.
    pub fn path(&self) -> &str {
        if let Shape::External(path) = &self.shape { path } else { "" }
    }

    pub fn is_callable(&self) -> bool {
        matches!(self.shape, Shape::Functions(_) | Shape::Class(_))
    }

    /// The same value, made safe for `kinds`.
    pub fn without(mut self, kinds: Kinds) -> Self {
        self.taints.iter_mut().for_each(|taint| taint.kinds = taint.kinds - kinds);
        self
    }

    /// The same value, made safe for whatever `checks` cover.
    pub fn after_checks(mut self, checks: &Checks) -> Self {
        self.taints
            .iter_mut()
            .for_each(|taint| taint.kinds = taint.kinds - checks.of(&taint.origin));
        self
    }

    /// A named part of this input. Checking the part says nothing about the rest.
    pub fn part(&self, name: &str) -> Self {
        let part = |taint: &Taint| match taint.origin.len() + name.len() < MAX_NAME_BYTES {
            true => Taint { origin: [&*taint.origin, ".", name].concat().into(), ..taint.clone() },
            false => taint.clone(),
        };
        Self::tainted(Shape::Unknown, self.taints.iter().map(part).collect())
    }

    /// The checks that say that this value is safe for `kinds`.
    pub fn checked_for(&self, kinds: Kinds) -> Checks {
        let mut checks = Checks::default();
        for Taint { origin, .. } in &self.taints {
            checks.add(origin.clone(), kinds);
            for (names, covered) in PARTS_COVERING_WHOLE {
                let mut dots = origin.rmatch_indices('.').map(|(at, _)| at);
                let is_part = |at: &usize| {
                    origin[at + 1..].split('.').next().is_some_and(|name| names.contains(&name))
                };
                if let Some(at) = dots.find(is_part) {
                    checks.add(origin[..at].into(), kinds & covered);
                }
            }
        }
        checks
    }

    /// What holds if the value is true or false, or `None` if it cannot have that truth value.
    pub fn checks_if(&self, truth: bool) -> Option<Checks> {
        match (&self.implied_checks, &self.shape) {
            (Some(implied_checks), _) if truth => implied_checks[1].clone(),
            (Some(implied_checks), _) => {
                Some(self.checked_for(Kinds::ALL).and(implied_checks[0].as_ref()?))
            }
            (_, Shape::Constant(constant)) => (*constant == truth).then(Checks::default),
            (_, Shape::Text(text)) if text.contains(char::is_alphabetic) => {
                truth.then(Checks::default)
            }
            // Empty input is harmless.
            _ => Some(self.checked_for(Kinds::ALL.only_if(!truth))),
        }
    }

    pub fn negated(&self) -> Self {
        Self {
            implied_checks: Some(Rc::new([self.checks_if(true), self.checks_if(false)])),
            ..Self::default()
        }
    }
}

pub fn add_taints(taints: &mut Vec<Taint>, more: impl IntoIterator<Item = Taint>) {
    for taint in more {
        match taints.iter_mut().find(|known| known.origin == taint.origin) {
            Some(known) if (taint.kinds - known.kinds).is_empty() => {}
            Some(known) => *known = Taint { kinds: known.kinds | taint.kinds, ..taint },
            None => {
                if taints.len() == MAX_TAINTS {
                    taints.retain(|known| !known.kinds.is_empty());
                }
                taints.extend((taints.len() < MAX_TAINTS).then_some(taint));
            }
        }
    }
}

impl Checks {
    pub fn add(&mut self, origin: Name, kinds: Kinds) {
        match self.0.iter_mut().find(|(known, _)| *known == origin) {
            _ if kinds.is_empty() => {}
            Some((_, known)) => *known = *known | kinds,
            None => {
                self.0.drain(..usize::from(self.0.len() == MAX_CHECKS));
                self.0.push((origin, kinds));
            }
        }
    }

    pub fn extend(&mut self, other: &Self) {
        other.0.iter().for_each(|(origin, kinds)| self.add(origin.clone(), *kinds));
    }

    pub fn and(mut self, other: &Self) -> Self {
        self.extend(other);
        self
    }

    /// What holds on both of two paths.
    pub fn common(self, other: Self) -> Self {
        let mut common = Self::default();
        for (origin, _) in self.0.iter().chain(&other.0) {
            common.add(origin.clone(), self.of(origin) & other.of(origin));
        }
        common
    }

    fn of(&self, origin: &str) -> Kinds {
        let covers = |whole: &str| {
            origin.strip_prefix(whole).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let covering = self.0.iter().filter(|(whole, _)| covers(whole));
        covering.fold(Kinds::NONE, |all, (_, kinds)| all | *kinds)
    }
}

impl Definition {
    /// An id that is the same for every closure of one function, or every copy of one class.
    pub fn id(&self) -> (usize, usize) {
        (Arc::as_ptr(&self.file).addr(), self.index)
    }

    pub fn with_index(&self, index: usize) -> Self {
        Self { index, ..self.clone() }
    }

    pub fn function(&self) -> &crate::program::Function {
        &self.file.module.functions[self.index]
    }

    pub fn class(&self) -> &crate::program::Class {
        &self.file.module.classes[self.index]
    }

    pub fn bound_to(self, receiver: Option<Shape>) -> Value {
        Shape::Functions([Closure { definition: self, receiver }].into()).into()
    }
}
