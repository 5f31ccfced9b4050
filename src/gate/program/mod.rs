//! One small syntax tree for Python, JavaScript and TypeScript. It keeps what decides where a value
//! goes, so that the analyses across files are written once for all three languages.

mod builder;
mod python;
mod races;
mod script;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub use self::races::races;
use crate::Language;

pub type Name = Arc<str>;

/// The prefix of an export's variable in JavaScript and TypeScript (together called scripts): the
/// export `a` is kept in a variable named `export a`.
pub const EXPORT: &str = "export ";
pub const DEFAULT_EXPORT: &str = "export default";

/// One file's code.
#[derive(Default)]
pub struct Module {
    pub is_python: bool,
    pub units: Vec<Unit>,
    pub functions: Vec<Function>,
    pub classes: Vec<Class>,
    /// The units that assign to each top-level name.
    pub bindings: HashMap<Name, Vec<usize>>,
    /// Each imported module, with the name that is taken from it, if any.
    pub imports: Vec<(Name, Option<Name>)>,
    /// The modules of `from m import *` and `export * from "m"`.
    pub wildcards: Vec<Name>,
    /// Sorted pairs of a name's hash and the index of a unit that uses the name.
    by_mention: OnceLock<Vec<(u32, usize)>>,
    /// Sorted pairs of a unit's index and the index of one of its functions.
    by_unit: OnceLock<Vec<(usize, usize)>>,
}

/// A top-level statement, or a method of a top-level class. An edit is analysed unit by unit.
#[derive(Default)]
pub struct Unit {
    /// The unit's statements. A method has none here.
    pub statements: Vec<Statement>,
    /// The unit of a method's class.
    pub class_unit: Option<usize>,
    /// The names through which other code reaches it.
    pub defines: Vec<Name>,
    /// The sorted hashes, from [`hash_of`], of the names that the unit uses.
    pub mentions: Vec<u32>,
    /// The modules that it imports.
    pub imports: Vec<Name>,
    pub text_hash: u64,
}

#[derive(Default)]
pub struct Function {
    /// The function's name, which is empty if it has none.
    pub name: Name,
    pub lines: Range<usize>,
    pub unit: usize,
    pub class: Option<usize>,
    pub is_nested: bool,
    pub is_async: bool,
    /// Whether the first parameter receives the object, as `self` does.
    pub takes_receiver: bool,
    pub is_getter: bool,
    /// Whether it has Next.js's `"use server"` directive, or its file does.
    pub is_server_action: bool,
    /// The content type that its code names, if any.
    pub content_type: Option<ContentType>,
    pub decorators: Vec<Expr>,
    pub parameters: Vec<Parameter>,
    pub body: Vec<Statement>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ContentType {
    Other,
    Html,
}

#[derive(Default)]
pub struct Class {
    pub name: Name,
    pub bases: Vec<Expr>,
    pub fields: Vec<Declaration>,
    pub methods: Vec<usize>,
}

/// A parameter or a field.
#[derive(Default)]
pub struct Declaration {
    /// The declared name, which is empty for a destructuring pattern.
    pub name: Name,
    /// The source of its decorators, type and default value.
    pub text: String,
    /// The class that its type names.
    pub class: Option<Expr>,
    pub default: Option<Expr>,
}

#[derive(Default)]
pub struct Parameter {
    pub declaration: Declaration,
    pub pattern: Expr,
    pub kind: ParameterKind,
    pub is_optional: bool,
    /// Whether a parameter also declares a field, as in TypeScript's `constructor(private a)`.
    pub is_field: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum ParameterKind {
    #[default]
    Positional,
    KeywordOnly,
    Rest,
    KeywordRest,
}

pub struct Statement {
    pub line: usize,
    pub kind: StatementKind,
}

pub enum StatementKind {
    Expr(Expr),
    If(Expr, Vec<Statement>, Vec<Statement>),
    Loop(Vec<Statement>),
    /// The body, and then each handler.
    Try(Vec<Vec<Statement>>),
    /// The body of a `with` that takes a lock.
    Locked(Vec<Statement>),
    Return(Expr),
    Throw,
    /// A `break` or a `continue`.
    Break,
}

#[derive(Default)]
pub enum Expr {
    /// A value that is not known. Numbers are represented this way too.
    #[default]
    Unknown,
    /// A boolean. `None`, `null` and `undefined` are false.
    Constant(bool),
    /// A string, or the pattern of a regular expression.
    Text(Name),
    Name(Name),
    /// A module, and the name that is taken from it, if any.
    Import(Name, Option<Name>),
    /// `owner.name`, with the line of the name, or 0 if that is not known.
    Member(Box<Expr>, Name, usize),
    Index(Box<[Expr; 2]>),
    /// Any one of the items, as a loop sees them.
    Item(Box<Expr>),
    Call(Box<Call>),
    Concat(Vec<Expr>),
    /// Python's `%`.
    Format(Box<[Expr; 2]>),
    /// Python's `/`.
    PathJoin(Box<[Expr; 2]>),
    List(Vec<Entry>),
    Object(Vec<Entry>),
    /// The clauses, which assign or test, and then the item.
    Comprehension(Vec<Expr>, Box<Entry>),
    Function(usize),
    Class(usize),
    Not(Box<Expr>),
    And(Box<[Expr; 2]>),
    Or(Box<[Expr; 2]>),
    Equals(Box<[Expr; 2]>),
    In(Box<[Expr; 2]>),
    /// A conditional expression. The condition comes first.
    Choice(Box<[Expr; 3]>),
    /// Assigns in the current function. The target may be a `List` or an `Object` of targets.
    Declare(Box<[Expr; 2]>),
    /// Assigns wherever the name was declared.
    Assign(Box<[Expr; 2]>),
    Await(Box<Expr>),
    /// An expression whose operands run, but none of their text reaches the result.
    Opaque(Vec<Expr>),
}

pub struct Call {
    pub callee: Expr,
    pub arguments: Vec<Entry>,
    pub line: usize,
}

/// An argument, an item or a property.
pub struct Entry {
    pub key: Key,
    pub value: Expr,
}

pub enum Key {
    Position,
    Named(Name),
    Computed(Expr),
    Spread,
}

impl Module {
    /// Translates a syntax tree. Returns `None` for a language that is checked only file by file.
    pub fn of(language: Language, root: tree_sitter::Node, text: &str) -> Option<Self> {
        match language {
            Language::Python => Some(python::lower(root, text)),
            Language::JavaScript | Language::TypeScript | Language::Tsx => {
                Some(script::lower(root, text))
            }
            Language::Rust | Language::Go => None,
        }
    }

    /// The innermost named function around a line.
    pub fn function_at(&self, line: usize) -> Option<&Function> {
        let around = self.functions.iter().filter(|function| function.lines.contains(&line));
        around.filter(|function| !function.name.is_empty()).max_by_key(|found| found.lines.start)
    }

    /// The units that use a name, in order.
    pub fn units_mentioning(&self, name: &str) -> impl Iterator<Item = usize> {
        let pairs = self.units.iter().enumerate();
        let pairs = pairs.flat_map(|(at, unit)| unit.mentions.iter().map(move |word| (*word, at)));
        look_up(&self.by_mention, pairs, hash_of(name))
    }

    pub fn functions_in(&self, unit: usize) -> impl Iterator<Item = &Function> {
        let pairs = self.functions.iter().enumerate().map(|(at, function)| (function.unit, at));
        look_up(&self.by_unit, pairs, unit).map(|at| &self.functions[at])
    }

    pub fn first_line(&self, unit: usize) -> usize {
        let of_method = || Some(self.functions_in(unit).next()?.lines.start);
        self.units[unit].statements.first().map(|first| first.line).or_else(of_method).unwrap_or(1)
    }

    /// `Class.method`, or a function's own name.
    pub fn full_name(&self, function: &Function) -> String {
        match function.class {
            Some(class) => format!("{}.{}", self.classes[class].name, function.name),
            None => function.name.to_string(),
        }
    }
}

impl Unit {
    /// Each name that the unit binds, with its import. `None` unless the unit is an import
    /// statement.
    pub fn imported_names(&self) -> Option<impl Iterator<Item = (&Name, &Expr)>> {
        fn as_import(declaration: &Expr) -> Option<(&Name, &Expr)> {
            let Expr::Declare(pair) = declaration else { return None };
            let [Expr::Name(name), import @ Expr::Import(..)] = &**pair else { return None };
            Some((name, import))
        }
        let [Statement { kind: StatementKind::Expr(Expr::Opaque(parts)), .. }] =
            &self.statements[..]
        else {
            return None;
        };
        as_import(parts.first()?).map(|_| parts.iter().filter_map(as_import))
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.mentions.binary_search(&hash_of(name)).is_ok()
    }
}

/// The numbers that are paired with `wanted`. The first call fills `index` with the sorted pairs.
fn look_up<Key: Ord + Copy>(
    index: &OnceLock<Vec<(Key, usize)>>,
    pairs: impl Iterator<Item = (Key, usize)>,
    wanted: Key,
) -> impl Iterator<Item = usize> {
    let sorted = index.get_or_init(|| {
        let mut pairs = Vec::from_iter(pairs);
        pairs.sort_unstable();
        pairs.dedup();
        pairs
    });
    let from = &sorted[sorted.partition_point(|(key, _)| *key < wanted)..];
    from.iter().take_while(move |(key, _)| *key == wanted).map(|(_, number)| *number)
}

impl Function {
    pub fn is_constructor(&self) -> bool {
        matches!(&*self.name, "__init__" | "constructor")
    }

    /// Whether a framework calls it for the HTTP method that it is named after.
    pub fn is_named_after_verb(&self) -> bool {
        let verbs = ["get", "post", "put", "patch", "delete", "head", "options"];
        verbs.iter().any(|verb| verb.eq_ignore_ascii_case(&self.name))
    }

    /// The parameters, without `self`.
    pub fn own_parameters(&self) -> &[Parameter] {
        self.parameters.get(usize::from(self.takes_receiver)..).unwrap_or_default()
    }
}

impl Expr {
    pub fn call(callee: Self, arguments: impl IntoIterator<Item = Self>, line: usize) -> Self {
        let arguments = arguments.into_iter().map(Entry::positional).collect();
        Self::Call(Box::new(Call { callee, arguments, line }))
    }

    pub fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }

    /// The `c` of `a.b.c`.
    pub fn last_name(&self) -> &str {
        match self {
            Self::Name(name) | Self::Member(_, name, _) => name,
            _ => "",
        }
    }

    /// The operands, in the order in which they run.
    pub fn operands(&self) -> Vec<&Self> {
        match self {
            Self::Member(inner, ..) | Self::Item(inner) | Self::Not(inner) | Self::Await(inner) => {
                vec![inner]
            }
            Self::Index(pair)
            | Self::Format(pair)
            | Self::PathJoin(pair)
            | Self::And(pair)
            | Self::Or(pair)
            | Self::Equals(pair)
            | Self::In(pair) => pair.iter().collect(),
            Self::Declare(pair) | Self::Assign(pair) => pair.iter().rev().collect(),
            Self::Choice(parts) => parts.iter().collect(),
            Self::Call(call) => {
                [&call.callee].into_iter().chain(call.arguments.iter().map(Entry::value)).collect()
            }
            Self::Concat(parts) | Self::Opaque(parts) => parts.iter().collect(),
            Self::List(entries) | Self::Object(entries) => {
                entries.iter().map(Entry::value).collect()
            }
            Self::Comprehension(clauses, item) => clauses.iter().chain([&item.value]).collect(),
            _ => Vec::new(),
        }
    }

    /// Whether this expression, or any inside it, passes the test.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.operands().into_iter().any(|operand| operand.any(test))
    }
}

impl Entry {
    pub fn positional(value: Expr) -> Self {
        Self { key: Key::Position, value }
    }

    fn value(&self) -> &Expr {
        &self.value
    }
}

/// A name's FNV-1a hash. The index stores these, so they must be the same in every process. A
/// collision only makes the gate read one more file.
pub fn hash_of(name: &str) -> u32 {
    name.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
