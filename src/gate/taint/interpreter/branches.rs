//! Statements, and what is known where two paths meet.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::Interpreter;
use super::value::{Checks, Shape, Value, add_taints};
use crate::program::{Expr, Name, Statement, StatementKind};

/// What the current path has left early.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    /// A `break` or a `continue`.
    Loop,
    Function,
}

/// The result of one side of a branch.
pub struct Outcome {
    value: Value,
    checks: Checks,
    exit: Option<Exit>,
    /// The values that the branch assigned, keyed by scope and name.
    assigned: BTreeMap<(usize, Name), Value>,
}

const MAX_FUNCTIONS: usize = 8;
const MAX_MERGE_DEPTH: usize = 2;

impl Interpreter<'_> {
    pub(super) fn block(&mut self, statements: &[Statement]) {
        for statement in statements {
            if self.path.exit.is_some() || !self.may_step() {
                return;
            }
            self.depth += 1;
            self.statement(statement);
            self.depth -= 1;
        }
    }

    fn statement(&mut self, Statement { line, kind }: &Statement) {
        self.frame.line = *line;
        match kind {
            StatementKind::Expr(expression) => _ = self.evaluate(expression),
            StatementKind::If(condition, yes, no) => {
                self.choose(condition, |this, truth, _| {
                    this.block(if truth { yes } else { no });
                    Value::default()
                });
            }
            StatementKind::Loop(body) => {
                let round = self.branch_block(body);
                // A check made on each item still holds after the loop, because an empty collection
                // is harmless.
                let checks = if round.exit.is_none() { &round.checks } else { &self.path.checks };
                let skipped = Outcome::unchanged(checks.clone());
                self.join(vec![round, skipped]);
            }
            StatementKind::Try(blocks) => {
                let outcomes = blocks.iter().map(|body| self.branch_block(body)).collect();
                self.join(outcomes);
            }
            StatementKind::Locked(body) => self.block(body),
            StatementKind::Return(value) => {
                let value = self.evaluate(value);
                self.frame.line = *line;
                if self.path.exit.replace(Exit::Function).is_none() {
                    let value = self.with_flow_step(value.after_checks(&self.path.checks));
                    self.frame.returns.push((value, self.path.checks.clone()));
                }
            }
            StatementKind::Throw => self.path.exit = Some(Exit::Function),
            StatementKind::Break => self.path.exit = Some(Exit::Loop),
        }
    }

    /// Runs `side` for each truth value, with the value of the condition, and joins the results.
    pub(super) fn choose(
        &mut self,
        condition: &Expr,
        mut side: impl FnMut(&mut Self, bool, &Value) -> Value,
    ) -> Value {
        let tested = self.evaluate(condition);
        // A call or a field may have values that the analysis has not seen.
        let is_certain =
            || !condition.any(&|part| matches!(part, Expr::Call(_) | Expr::Member(..)));
        let mut outcomes = Vec::new();
        for truth in [true, false] {
            if let Some(implied) =
                tested.checks_if(truth).or_else(|| (!is_certain()).then(Checks::default))
            {
                outcomes.push(self.branch(&implied, |this| side(this, truth, &tested)));
            }
        }
        self.join(outcomes)
    }

    fn branch_block(&mut self, body: &[Statement]) -> Outcome {
        self.branch(&Checks::default(), |this| {
            this.block(body);
            Value::default()
        })
    }

    /// Runs code that may be skipped, assuming some checks. Its effects on variables and checks are
    /// undone, and returned for [`Self::join`].
    pub(super) fn branch(
        &mut self,
        assumed: &Checks,
        run: impl FnOnce(&mut Self) -> Value,
    ) -> Outcome {
        let outer_checks = self.path.checks.clone();
        let outer_exit = self.path.exit;
        let older = (self.scopes.len(), self.objects.len());
        let outer_older = std::mem::replace(&mut self.path.older_than_branch, older);
        let known = self.path.overwritten.len();
        self.path.checks.extend(assumed);
        let value = run(self);
        let mut assigned = BTreeMap::new();
        for ((scope, name), earlier) in self.path.overwritten.drain(known..).rev() {
            let variables = &mut self.scopes[scope].variables;
            let latest = match earlier {
                Some(earlier) => variables.insert(name.clone(), earlier),
                None => variables.remove(&name),
            };
            assigned.entry((scope, name)).or_insert(latest.unwrap_or_default());
        }
        self.path.older_than_branch = outer_older;
        let checks = std::mem::replace(&mut self.path.checks, outer_checks);
        Outcome {
            value,
            checks,
            exit: std::mem::replace(&mut self.path.exit, outer_exit),
            assigned,
        }
    }

    /// Runs a callback, which may never be called.
    pub(super) fn run_conditionally(&mut self, run: impl FnOnce(&mut Self) -> Value) -> Value {
        let mut outcome = self.branch(&Checks::default(), run);
        let (value, skipped) = (outcome.value.clone(), Outcome::unchanged(outcome.checks.clone()));
        outcome.exit = None;
        self.join(vec![outcome, skipped]);
        value
    }

    /// Continues after a branch, merging the variables, checks and values of its sides.
    pub(super) fn join(&mut self, mut outcomes: Vec<Outcome>) -> Value {
        self.path.exit = self.path.exit.or(outcomes.iter().map(|side| side.exit).min().flatten());
        outcomes.retain(|side| side.exit != Some(Exit::Function));
        let mut variables = Vec::from_iter(outcomes.iter().flat_map(|side| side.assigned.keys()));
        variables.sort();
        variables.dedup();
        for variable @ (scope, name) in variables {
            let earlier = self.scopes[*scope].variables.get(name);
            let values = outcomes.iter().filter_map(|side| {
                Some((side.assigned.get(variable).or(earlier)?.clone(), side.checks.clone()))
            });
            let value = self.merge(values.collect());
            self.set_variable(*scope, name.clone(), value);
        }
        outcomes.retain(|side| side.exit.is_none());
        let sides = Vec::from_iter(outcomes.into_iter().map(|side| (side.value, side.checks)));
        self.continue_after(&sides);
        self.merge(sides)
    }

    /// Keeps the checks that hold on every one of these paths.
    pub(super) fn continue_after(&mut self, paths: &[(Value, Checks)]) {
        if let Some(common) = paths.iter().map(|(_, checks)| checks.clone()).reduce(Checks::common)
        {
            self.path.checks = common;
        }
    }

    /// A value that is any one of these.
    pub(super) fn either(&mut self, values: impl IntoIterator<Item = Value>) -> Value {
        self.merge(values.into_iter().map(|value| (value, Checks::default())).collect())
    }

    /// A value that is one of these. Each comes with the checks on the path to it.
    pub(super) fn merge(&mut self, options: Vec<(Value, Checks)>) -> Value {
        self.merge_at(options, 0)
    }

    fn merge_at(&mut self, mut options: Vec<(Value, Checks)>, depth: usize) -> Value {
        self.steps += options.len();
        if options.len() <= 1 {
            return options
                .pop()
                .map(|(value, checks)| value.after_checks(&checks))
                .unwrap_or_default();
        }
        let implied_checks = [false, true].map(|truth| {
            let implied_checks =
                options.iter().filter_map(|(value, path)| Some(value.checks_if(truth)?.and(path)));
            implied_checks.reduce(Checks::common)
        });
        let (mut taints, mut shape, mut best) = (Vec::new(), Shape::Unknown, (false, 0));
        for (value, checks) in &options {
            let value = value.clone().after_checks(checks);
            let is_tainted = value.is_tainted();
            let rank = match &value.shape {
                Shape::Constant(_) => continue,
                Shape::Unknown => (is_tainted, 0),
                Shape::External(path) if path.starts_with('?') => (is_tainted, 1),
                Shape::Object(_) => (true, 3),
                _ => (is_tainted, 2),
            };
            add_taints(&mut taints, value.taints);
            match (&shape, &value.shape) {
                (Shape::Functions(known), Shape::Functions(more)) => {
                    let all = known.iter().chain(more.iter()).take(MAX_FUNCTIONS);
                    shape = Shape::Functions(all.cloned().collect());
                }
                _ if rank > best => (shape, best) = (value.shape, rank),
                _ => {}
            }
        }
        if let Shape::Object(first) = shape
            && depth < MAX_MERGE_DEPTH
        {
            shape = Shape::Object(self.merge_objects(first, &options, depth));
        }
        Value { shape, taints, implied_checks: Some(Rc::new(implied_checks)) }
    }

    fn merge_objects(&mut self, first: usize, options: &[(Value, Checks)], depth: usize) -> usize {
        let objects = options.iter().filter_map(|(value, checks)| match value.shape {
            Shape::Object(object) => Some((object, checks)),
            _ => None,
        });
        let objects = Vec::from_iter(objects);
        if objects.iter().all(|(object, _)| *object == first) {
            return first;
        }
        let mut fields = Vec::<(Name, Vec<_>)>::new();
        let mut merged = self.objects[first].emptied();
        for (object, checks) in objects {
            merged.add_unnamed_of(&self.objects[object], checks);
            for (name, value) in &self.objects[object].fields {
                let option = (value.clone(), checks.clone());
                match fields.iter_mut().find(|(known, _)| known == name) {
                    Some((_, options)) => options.push(option),
                    None => fields.push((name.clone(), vec![option])),
                }
            }
        }
        for (name, options) in fields {
            merged.set(name, self.merge_at(options, depth + 1));
        }
        self.objects.push(merged);
        self.objects.len() - 1
    }
}

impl Outcome {
    fn unchanged(checks: Checks) -> Self {
        Self { value: Value::default(), checks, exit: None, assigned: BTreeMap::new() }
    }
}
