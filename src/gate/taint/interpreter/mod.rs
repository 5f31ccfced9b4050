//! Runs code abstractly, to see where input goes. It starts at the units that it is given, follows
//! calls into other files, and takes both sides of each branch and one round of each loop.

mod branches;
mod calls;
mod expressions;
mod handlers;
mod library;
mod methods;
mod names;
mod objects;
mod routes;
mod schemas;
mod sinks;
mod text;
mod uses;
mod value;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use self::branches::Exit;
pub use self::handlers::{may_handle_requests, units_with_input};
use self::names::Scope;
use self::objects::Object;
pub use self::sinks::{Flow, Visit};
pub use self::uses::{CallShape, Use};
use self::value::{Checks, Closure, Definition, Shape, Step, Taint, Value};
use super::catalogue::Catalogue;
use super::entries::Entries;
use crate::EngineFailure;
use crate::program::Name;
use crate::project::{ProjectFile, View};

pub struct Interpreter<'a> {
    view: &'a View,
    entries: &'a Entries,
    /// The entries' units, each with the address of its file.
    selected: HashSet<(usize, usize)>,
    /// The names of the functions and classes whose uses are recorded.
    watched: &'a [Name],
    found: Found,

    scopes: Vec<Scope>,
    objects: Vec<Object>,
    /// Each file's top-level scope, by the file's name.
    file_scopes: HashMap<String, usize>,
    /// The units that have run, each as its file's scope and its number.
    done: HashSet<(usize, usize)>,
    imports: HashMap<(usize, Name), Value>,
    /// What has been assigned to external objects, such as `request.user`, by qualified name.
    stored: HashMap<Name, Value>,
    /// The part of `stored` that middleware sets up for every request.
    stored_by_middleware: HashMap<Name, Value>,

    frame: Frame,
    path: PathState,
    /// The running functions, outermost first. Here and below, a function is known by its
    /// [`Definition::id`].
    stack: Vec<(usize, usize)>,
    /// The checks that hold whenever the current middleware calls `next`.
    checks_at_next: Option<Checks>,
    /// The functions that have been defined, in case nothing calls them.
    uncalled: Vec<(Definition, Checks)>,
    /// The functions that need not be run again with guessed arguments.
    called: HashSet<(usize, usize)>,
    /// The functions that other code or a route was seen to call, with or without input.
    has_caller: HashSet<(usize, usize)>,
    /// Whether the outermost running function got arguments that were only guessed.
    is_guessing: bool,
    /// Each visit of a sink, with the outermost function if its arguments were guessed.
    visits: Vec<(Visit, Option<(usize, usize)>)>,
    /// The functions that returned nothing of interest when their arguments had nothing of
    /// interest.
    uninteresting_functions: HashSet<(usize, usize)>,
    /// Whether a unit is running only to give a name its value.
    is_looking_up: bool,
    steps: usize,
    /// When `steps` reaches this, calls are no longer followed.
    step_limit: usize,
    depth: usize,
    is_past_deadline: bool,
}

#[derive(Default)]
pub struct Found {
    pub flows: Vec<Flow>,
    pub uses: Vec<Use>,
    pub visits: Vec<Visit>,
}

/// The function or unit that is running.
struct Frame {
    file: Arc<ProjectFile>,
    function: Option<Definition>,
    scope: usize,
    line: usize,
    /// How many calls in a row have had no input among their arguments.
    calls_without_input: usize,
    returns: Vec<(Value, Checks)>,
    /// The file and line of the unit, route or function that the analysis started from.
    entry: (Arc<ProjectFile>, usize),
}

/// What is known on the way to the current statement.
#[derive(Default)]
struct PathState {
    checks: Checks,
    exit: Option<Exit>,
    /// How many scopes and objects existed when the innermost branch began.
    older_than_branch: (usize, usize),
    /// The earlier value of each variable that an open branch has changed.
    overwritten: Vec<((usize, Name), Option<Value>)>,
}

const MAX_STEPS_PER_ENTRY: usize = 30_000;
const MAX_STEPS: usize = 1_500_000;
/// The deepest nesting of statements and expressions, which keeps the recursion within
/// [`crate::STACK_BYTES`].
const MAX_DEPTH: usize = 600;
const MAX_FLOW_STEPS: usize = 40;

/// Finds the flows that start at the entries, and the uses of what is `watched`.
pub fn run(view: &View, entries: &Entries, watched: &[Name]) -> Result<Found, EngineFailure> {
    let Some((file, _)) = entries.units.first() else { return Ok(Found::default()) };
    let mut interpreter = Interpreter {
        view,
        entries,
        selected: entries
            .units
            .iter()
            .map(|(file, unit)| (Arc::as_ptr(file).addr(), *unit))
            .collect(),
        watched,
        found: Found::default(),
        scopes: Vec::new(),
        objects: Vec::new(),
        file_scopes: HashMap::new(),
        done: HashSet::new(),
        imports: HashMap::new(),
        stored: HashMap::new(),
        stored_by_middleware: HashMap::new(),
        frame: Frame::at_top(file, 0, (file.clone(), 0)),
        path: PathState::default(),
        stack: Vec::new(),
        checks_at_next: None,
        uncalled: Vec::new(),
        called: HashSet::new(),
        has_caller: HashSet::new(),
        is_guessing: false,
        visits: Vec::new(),
        uninteresting_functions: HashSet::new(),
        is_looking_up: false,
        steps: 0,
        step_limit: 0,
        depth: 0,
        is_past_deadline: false,
    };
    interpreter.run_entries();
    let Interpreter { visits, has_caller, found, .. } = &mut interpreter;
    // Where a function's real arguments were seen, the guessed ones do not count.
    visits.retain(|(_, guessed)| guessed.is_none_or(|function| !has_caller.contains(&function)));
    found.visits.extend(visits.drain(..).map(|(visit, _)| visit));
    // A file that could not be parsed in time looks like a missing one, so look at the clock too.
    match interpreter.is_past_deadline || Instant::now() >= view.deadline {
        true => Err(EngineFailure::slow()),
        false => Ok(interpreter.found),
    }
}

impl Frame {
    fn at_top(file: &Arc<ProjectFile>, scope: usize, entry: (Arc<ProjectFile>, usize)) -> Self {
        let (file, returns) = (file.clone(), Vec::new());
        Self { file, function: None, scope, line: 0, calls_without_input: 0, returns, entry }
    }
}

impl Interpreter<'_> {
    fn run_entries(&mut self) {
        let mut started = HashSet::new();
        for (file, unit) in &self.entries.units {
            // An import is followed when its name is used.
            if self.watched.is_empty() && file.module.units[*unit].imported_names().is_some() {
                continue;
            }
            let unit = file.module.units[*unit].class_unit.unwrap_or(*unit);
            let scope = self.scope_of(file);
            if started.insert((scope, unit)) {
                self.done.insert((scope, unit));
                let statements = &file.module.units[unit].statements;
                self.start(file, scope, statements.first().map_or(0, |first| first.line));
                self.block(statements);
            }
        }
        // Handlers come last, because a route or a caller may show that their input is checked.
        let mut handlers = Vec::new();
        while let Some((definition, checks, was_deferred)) = (self.uncalled.pop())
            .map(|(definition, checks)| (definition, checks, false))
            .or_else(|| handlers.pop())
        {
            let function = definition.function();
            if self.called.contains(&definition.id()) {
                continue;
            }
            if !was_deferred && may_handle_requests(&definition.file, function) {
                handlers.push((definition, checks, true));
                continue;
            }
            self.start(&definition.file, definition.scope, function.lines.start);
            self.path.checks = checks;
            self.called.insert(definition.id());
            self.is_guessing = true;
            self.call_with_guessed_arguments(definition);
        }
    }

    fn start(&mut self, file: &Arc<ProjectFile>, scope: usize, line: usize) {
        self.frame = Frame { line, ..Frame::at_top(file, scope, (file.clone(), line)) };
        self.path = PathState::default();
        self.begin_request();
    }

    fn begin_request(&mut self) {
        self.stored = self.stored_by_middleware.clone();
        self.renew_steps();
    }

    fn renew_steps(&mut self) {
        self.step_limit = MAX_STEPS.min(self.steps + MAX_STEPS_PER_ENTRY);
    }

    /// Counts a step, and says whether to go on.
    fn may_step(&mut self) -> bool {
        self.steps += 1;
        self.is_past_deadline |=
            self.steps.is_multiple_of(1_024) && Instant::now() >= self.view.deadline;
        let is_lookup_too_long =
            self.is_looking_up && self.steps > self.step_limit + MAX_STEPS_PER_ENTRY;
        !self.is_past_deadline && !is_lookup_too_long && self.depth < MAX_DEPTH
    }

    fn catalogue(&self) -> &'static Catalogue {
        Catalogue::of(self.is_python())
    }

    fn is_python(&self) -> bool {
        self.frame.file.module.is_python
    }

    /// New input, which enters on the current line.
    fn input(&self, origin: &str, kinds: super::kinds::Kinds, shape: Shape) -> Value {
        let Frame { file, line, .. } = &self.frame;
        let last_step = Rc::new(Step { file: file.clone(), line: *line, previous: None, count: 1 });
        let taint = Taint { origin: origin.into(), kinds, is_resolved: false, last_step };
        Value::tainted(shape, vec![taint]).after_checks(&self.path.checks)
    }

    /// Records that the value passes through the current line.
    fn with_flow_step(&self, mut value: Value) -> Value {
        let Frame { file, line, .. } = &self.frame;
        for Taint { last_step, kinds, .. } in &mut value.taints {
            let is_there = last_step.line == *line && Arc::ptr_eq(&last_step.file, file);
            if !is_there && !kinds.is_empty() && last_step.count < MAX_FLOW_STEPS {
                let (previous, count) = (Some(last_step.clone()), last_step.count + 1);
                *last_step = Rc::new(Step { file: file.clone(), line: *line, previous, count });
            }
        }
        value
    }

    /// The value of a function's definition. If it is in an entry, it is also queued to be run in
    /// case nothing calls it.
    fn define(&mut self, definition: Definition) -> Value {
        if self
            .selected
            .contains(&(Arc::as_ptr(&definition.file).addr(), definition.function().unit))
            && !self.called.contains(&definition.id())
        {
            self.uncalled.push((definition.clone(), self.path.checks.clone()));
        }
        Shape::Functions([Closure { definition, receiver: None }].into()).into()
    }
}
