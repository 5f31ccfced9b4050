//! Finds shared state that is checked and then changed, where other code can run in between.

use std::collections::{HashMap, HashSet};

use super::{Expr, Function, Module, Statement, StatementKind};
use crate::{Hit, Severity, SourceFile};

/// A field of `self` or `this`, with its class, or a top-level variable.
type Place<'a> = (Option<usize>, &'a str);

/// A condition that tests a [`Place`].
#[derive(Clone, Copy)]
struct Check {
    line: usize,
    is_locked: bool,
    /// Whether an `await` has run since the check.
    is_awaited: bool,
}

struct Walk<'a> {
    module: &'a Module,
    function: &'a Function,
    locals: HashSet<&'a str>,
    /// The checks that decide whether the current statement runs.
    checks: HashMap<Place<'a>, Check>,
    is_locked: bool,
    changed_under_lock: HashSet<Place<'a>>,
    called_under_lock: HashSet<&'a str>,
    /// Each change that follows a check made without a lock.
    unlocked: Vec<(Place<'a>, Check, &'a Function)>,
}

const MUTATORS: [&str; 11] = [
    "add", "set", "append", "push", "pop", "shift", "remove", "delete", "insert", "update",
    "splice",
];
/// The functions of lock libraries that run a callback.
const LOCK_CALLS: [&str; 4] = ["acquire", "runExclusive", "withLock", "lock"];
const MAX_CHECKS: usize = 32;
const AWAIT_MESSAGE: &str = "Shared state is checked here and changed after an `await`, by when another \
    task may have passed the same check.";
const NO_LOCK_MESSAGE: &str =
    "Shared state is checked here and then changed, without the lock that guards it elsewhere.";
const REMEDIATION: &str = "Hold one lock from the check to the change, or make the change straight \
    after the check, before any `await`.";

pub fn races(module: &Module, source: &SourceFile) -> Vec<Hit> {
    let Some(function) = module.functions.first() else { return Vec::new() };
    let mut walk = Walk {
        module,
        function,
        locals: HashSet::new(),
        checks: HashMap::new(),
        is_locked: false,
        changed_under_lock: HashSet::new(),
        called_under_lock: HashSet::new(),
        unlocked: Vec::new(),
    };
    for function in module.functions.iter().filter(|function| !function.is_nested) {
        walk.is_locked = false;
        walk.locals.clear();
        walk.function = function;
        walk.enter(function);
    }
    let mut lines = HashSet::new();
    let hits = walk.unlocked.iter().filter_map(|(place, check, function)| {
        let message = match check.is_awaited {
            _ if function.is_constructor() || walk.called_under_lock.contains(&*function.name) => {
                return None;
            }
            true => AWAIT_MESSAGE,
            false => walk.changed_under_lock.contains(place).then_some(NO_LOCK_MESSAGE)?,
        };
        lines.insert(check.line).then(|| Hit {
            line: check.line,
            column: source.first_column(check.line),
            rule_id: "code.race".into(),
            cwe: Some(367),
            severity: Severity::Medium,
            confidence: 0.6,
            message: message.into(),
            remediation: REMEDIATION.into(),
            anchor: Hit::anchor_of(source.line(check.line)),
            flow: Vec::new(),
            callers: Vec::new(),
        })
    });
    hits.collect()
}

impl<'a> Walk<'a> {
    fn enter(&mut self, function: &'a Function) {
        let outer = std::mem::take(&mut self.checks);
        self.locals.extend(function.parameters.iter().map(|found| &*found.declaration.name));
        self.block(&function.body);
        self.checks = outer;
    }

    /// Walks a block. Returns whether it always leaves early.
    fn block(&mut self, statements: &'a [Statement]) -> bool {
        statements.iter().any(|Statement { line, kind }| {
            match kind {
                StatementKind::Expr(expression) => self.expression(expression),
                StatementKind::If(condition, yes, no) => self.branch(*line, condition, [yes, no]),
                StatementKind::Loop(body) => _ = self.block(body),
                StatementKind::Try(blocks) => blocks.iter().for_each(|body| _ = self.block(body)),
                StatementKind::Locked(body) => {
                    let was_locked = std::mem::replace(&mut self.is_locked, true);
                    self.block(body);
                    self.is_locked = was_locked;
                }
                StatementKind::Return(value) => self.expression(value),
                StatementKind::Throw | StatementKind::Break => {}
            }
            matches!(kind, StatementKind::Return(_) | StatementKind::Throw | StatementKind::Break)
        })
    }

    fn branch(&mut self, line: usize, condition: &'a Expr, blocks: [&'a Vec<Statement>; 2]) {
        self.expression(condition);
        let mut places = Vec::new();
        self.places_in(condition, &mut places);
        places.truncate(MAX_CHECKS.saturating_sub(self.checks.len()));
        let check = Check { line, is_locked: self.is_locked, is_awaited: false };
        self.checks.extend(places.iter().map(|place| (*place, check)));
        let mut is_guard = false;
        for block in blocks {
            let before = self.checks.clone();
            if self.block(block) {
                (self.checks, is_guard) = (before, true);
            }
        }
        // After an early return, the check still decides whether the rest runs.
        if !is_guard {
            places.iter().for_each(|place| _ = self.checks.remove(place));
        }
    }

    fn expression(&mut self, expression: &'a Expr) {
        if let Expr::Call(call) = expression
            && LOCK_CALLS.contains(&call.callee.last_name())
        {
            self.is_locked = true;
        }
        expression.operands().into_iter().for_each(|operand| self.expression(operand));
        match expression {
            Expr::Await(_) => self.checks.values_mut().for_each(|check| check.is_awaited = true),
            Expr::Function(index) => self.enter(&self.module.functions[*index]),
            Expr::Declare(pair) | Expr::Assign(pair) => match (&pair[0], expression) {
                (Expr::Name(name), Expr::Declare(_)) if !self.is_checked_global(name) => {
                    self.locals.insert(name);
                }
                (target, _) => self.change(target),
            },
            Expr::Call(call) => match &call.callee {
                Expr::Member(owner, name, _) if MUTATORS.contains(&&**name) => self.change(owner),
                callee if self.is_locked => _ = self.called_under_lock.insert(callee.last_name()),
                _ => {}
            },
            _ => {}
        }
    }

    /// Whether this is a top-level Python variable that has been checked. Assigning to it then
    /// changes the global, since Python can read a name before assigning to it only if it is
    /// declared `global`.
    fn is_checked_global(&self, name: &'a str) -> bool {
        self.module.is_python && self.checks.contains_key(&(None, name))
    }

    fn change(&mut self, target: &'a Expr) {
        let Some(place) = self.place(target) else { return };
        if self.is_locked {
            self.changed_under_lock.insert(place);
        }
        if let Some(check) = self.checks.remove(&place).filter(|check| !check.is_locked) {
            self.unlocked.push((place, check, self.function));
        }
    }

    fn place(&self, expression: &'a Expr) -> Option<Place<'a>> {
        match expression {
            Expr::Member(owner, name, _) if matches!(owner.last_name(), "self" | "this") => {
                Some((Some(self.function.class?), name))
            }
            Expr::Member(owner, ..) => self.place(owner),
            Expr::Index(pair) => self.place(&pair[0]),
            Expr::Name(name) if !self.locals.contains(&**name) => {
                let unit = &self.module.units[*self.module.bindings.get(name)?.first()?];
                // What is imported, such as a request or a database, is not this file's state.
                let is_import = |found: &Expr| matches!(found, Expr::Import(..));
                let is_own = unit.statements.iter().all(|statement| {
                    !matches!(&statement.kind, StatementKind::Expr(value) if value.any(&is_import))
                });
                is_own.then_some((None, name))
            }
            _ => None,
        }
    }

    fn places_in(&self, condition: &'a Expr, places: &mut Vec<Place<'a>>) {
        match self.place(condition) {
            Some(place) => places.push(place),
            None => condition.operands().into_iter().for_each(|part| self.places_in(part, places)),
        }
    }
}
