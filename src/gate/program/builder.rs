//! What the translations of both languages share: units, names and the limit on nesting.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use tree_sitter::Node;

use super::{
    Class, ContentType, Declaration, EXPORT, Expr, Function, Module, Name, Statement,
    StatementKind, Unit, hash_of,
};

pub struct Builder<'a> {
    pub module: Module,
    /// The name for the next function, from the variable or property that it is assigned to.
    pub next_name: Option<Name>,
    text: &'a str,
    names: HashMap<&'a str, Name>,
    unit: usize,
    /// The functions that are being translated, with the innermost last.
    open: Vec<usize>,
    depth: usize,
}

/// Code that is nested deeper is left out, which bounds the recursion of every analysis.
const MAX_DEPTH: usize = 120;
const MAX_TEXT_BYTES: usize = 400;
/// The most `elif` or `case` branches that are nested. Any further ones become separate `if`s.
const MAX_ALTERNATIVES: usize = 100;
const OTHER_CONTENT_TYPES: [&str; 6] =
    ["text/plain", "text/csv", "text/event-stream", "application/", "image/png", "image/jpeg"];
const WRAPPER_TYPES: [&str; 8] =
    ["Optional", "Annotated", "Union", "List", "Sequence", "None", "Promise", "Readonly"];

impl<'a> Builder<'a> {
    pub fn new(text: &'a str, is_python: bool) -> Self {
        Self {
            module: Module { is_python, ..Module::default() },
            next_name: None,
            text,
            names: HashMap::new(),
            unit: 0,
            open: Vec::new(),
            depth: 0,
        }
    }

    pub fn source(&self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    pub fn source_of(&self, node: Node, field: &str) -> &'a str {
        node.child_by_field_name(field).map_or("", |child| self.source(child))
    }

    /// Interns a name.
    pub fn name(&mut self, name: &'a str) -> Name {
        self.names.entry(name).or_insert_with(|| name.into()).clone()
    }

    /// Interns a name, and records that the current unit uses it.
    pub fn mention(&mut self, name: &'a str) -> Name {
        self.module.units[self.unit].mentions.push(hash_of(name));
        self.name(name)
    }

    /// The expression for a string literal. A content type in it is recorded for the current
    /// function.
    pub fn text(&mut self, text: &str) -> Expr {
        if text.starts_with("text/html") {
            self.note_content_type(ContentType::Html);
        } else if OTHER_CONTENT_TYPES.iter().any(|start| text.starts_with(start)) {
            self.note_content_type(ContentType::Other);
        }
        Expr::Text(text[..text.floor_char_boundary(MAX_TEXT_BYTES)].into())
    }

    pub fn note_content_type(&mut self, content_type: ContentType) {
        if let Some(function) = self.function() {
            function.content_type = function.content_type.max(Some(content_type));
        }
    }

    pub fn import(&mut self, module: &'a str, member: Option<&'a str>) -> Expr {
        let (module, member) = (self.name(module), member.map(|member| self.mention(member)));
        self.module.units[self.unit].imports.push(module.clone());
        self.module.imports.push((module.clone(), member.clone()));
        Expr::Import(module, member)
    }

    pub fn import_all(&mut self, module: &'a str) {
        let module = self.name(module);
        self.module.imports.push((module.clone(), None));
        self.module.wildcards.push(module);
    }

    /// The innermost function that is being translated.
    pub fn function(&mut self) -> Option<&mut Function> {
        self.open.last().map(|&index| &mut self.module.functions[index])
    }

    pub fn is_at_top(&self) -> bool {
        self.open.is_empty()
    }

    pub fn declare(&mut self, target: Expr, value: Expr) -> Expr {
        self.bind(&target);
        Expr::Declare(Box::new([target, value]))
    }

    pub fn assign(&mut self, target: Expr, value: Expr) -> Expr {
        self.bind(&target);
        Expr::Assign(Box::new([target, value]))
    }

    /// Runs `lower` one level deeper, or returns the default value if the nesting is too deep.
    pub fn nested<T: Default>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth >= MAX_DEPTH {
            return T::default();
        }
        self.depth += 1;
        let lowered = lower(self);
        self.depth -= 1;
        lowered
    }

    pub fn add_unit(&mut self, node: Node, lower: impl FnOnce(&mut Self, &mut Vec<Statement>)) {
        let mut statements = Vec::new();
        let unit = self.in_new_unit(node, |builder| lower(builder, &mut statements));
        self.module.units[unit].statements = statements;
    }

    pub fn add_function(
        &mut self,
        node: Node,
        function: Function,
        lower: impl FnOnce(&mut Self),
    ) -> usize {
        let index = self.module.functions.len();
        if self.is_at_top() && function.class.is_none() && !function.name.is_empty() {
            self.module.units[self.unit].defines.push(function.name.clone());
        }
        self.module.functions.push(Function {
            lines: line_of(node)..node.end_position().row + 2,
            unit: self.unit,
            is_nested: !self.is_at_top(),
            ..function
        });
        self.next_name = None;
        self.open.push(index);
        lower(self);
        self.open.pop();
        index
    }

    pub fn add_class(&mut self, name: Name, bases: Vec<Expr>) -> usize {
        self.module.classes.push(Class { name, bases, ..Class::default() });
        self.module.classes.len() - 1
    }

    /// Adds a method to a class. `lower` translates the method and returns its index.
    pub fn add_method(&mut self, class: usize, node: Node, lower: impl FnOnce(&mut Self) -> usize) {
        if !self.is_at_top() {
            let method = lower(self);
            return self.module.classes[class].methods.push(method);
        }
        let (class_unit, mut method) = (self.unit, 0);
        let unit = self.in_new_unit(node, |builder| method = lower(builder));
        let Module { functions, classes, units, .. } = &mut self.module;
        let function = &functions[method];
        let is_called_through_class = function.is_constructor()
            || function.is_named_after_verb()
            || &*function.name == "__call__";
        units[unit].class_unit = Some(class_unit);
        units[unit].defines.extend(is_called_through_class.then(|| classes[class].name.clone()));
        units[unit].defines.extend((!function.is_constructor()).then(|| function.name.clone()));
        classes[class].methods.push(method);
    }

    /// Finishes a class's unit, so that it counts as changed only if something other than its
    /// methods has changed.
    pub fn finish_class(&mut self, class: usize, heading: &str) {
        if self.is_at_top() {
            let fields = self.module.classes[class].fields.iter();
            let fields = Vec::from_iter(fields.map(|field| (&field.name, &field.text)));
            self.module.units[self.unit].text_hash = hash((heading, fields));
        }
    }

    /// Builds a parameter or a field. `parts` are the source text of its decorators, its type and
    /// its default value.
    pub fn declaration(&mut self, name: &'a str, parts: [&'a str; 3]) -> Declaration {
        let words =
            parts[1].split(|letter: char| !letter.is_alphanumeric() && !"_.".contains(letter));
        let mut classes = words.filter(|word| {
            let last = word.rsplit('.').next().unwrap_or_default();
            last.starts_with(char::is_uppercase) && !WRAPPER_TYPES.contains(&last)
        });
        let class = classes.next().and_then(|dotted| {
            let mut names = dotted.split('.').take(MAX_DEPTH);
            let first = Expr::Name(self.mention(names.next()?));
            Some(names.fold(first, |owner, name| Expr::Member(owner.into(), self.mention(name), 0)))
        });
        let text = parts.map(|part| &part[..part.floor_char_boundary(MAX_TEXT_BYTES)]).join(" ");
        Declaration { name: self.name(name), text, class, default: None }
    }

    fn in_new_unit(&mut self, node: Node, lower: impl FnOnce(&mut Self)) -> usize {
        let unit = self.module.units.len();
        self.module.units.push(Unit { text_hash: hash(self.source(node)), ..Unit::default() });
        let outer = std::mem::replace(&mut self.unit, unit);
        lower(self);
        self.unit = outer;
        let Unit { mentions, defines, .. } = &mut self.module.units[unit];
        mentions.sort_unstable();
        mentions.dedup();
        defines.sort();
        defines.dedup();
        unit
    }

    /// Records the top-level names that an assignment to `target` defines.
    fn bind(&mut self, target: &Expr) {
        match target {
            _ if !self.is_at_top() => {}
            Expr::Name(name) => {
                let units = self.module.bindings.entry(name.clone()).or_default();
                if units.last() != Some(&self.unit) {
                    units.push(self.unit);
                }
                let outside = name.strip_prefix(EXPORT).map_or_else(|| name.clone(), Name::from);
                self.module.units[self.unit].defines.push(outside);
            }
            Expr::Member(owner, ..) => self.bind(owner),
            Expr::List(entries) | Expr::Object(entries) => {
                entries.iter().for_each(|entry| self.bind(&entry.value));
            }
            _ => {}
        }
    }
}

pub fn line_of(node: Node) -> usize {
    node.start_position().row + 1
}

/// The named children, without comments.
pub fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

pub fn has_token(node: Node, token: &str) -> bool {
    node.children(&mut node.walk()).any(|child| !child.is_named() && child.kind() == token)
}

/// The operands of `a + b + c`, which the grammars nest to the left.
pub fn summands(node: Node) -> Vec<Node> {
    let (mut operands, mut left) = (Vec::new(), node);
    while left.kind() == node.kind()
        && left.child_by_field_name("operator").is_some_and(|operator| operator.kind() == "+")
        && let Some(next) = left.child_by_field_name("left")
    {
        operands.extend(left.child_by_field_name("right"));
        left = next;
    }
    operands.push(left);
    operands.reverse();
    operands
}

/// Nests the alternatives, each a line, a condition and a body, as `if` and `else`.
pub fn if_chain(
    mut alternatives: Vec<(usize, Expr, Vec<Statement>)>,
    otherwise: Vec<Statement>,
) -> Vec<Statement> {
    let unordered = alternatives.split_off(alternatives.len().min(MAX_ALTERNATIVES));
    let statement = |(line, condition, body), otherwise| Statement {
        line,
        kind: StatementKind::If(condition, body, otherwise),
    };
    let last = unordered.into_iter().map(|alternative| statement(alternative, Vec::new()));
    let last = last.chain(otherwise).collect();
    alternatives.into_iter().rfold(last, |otherwise, next| vec![statement(next, otherwise)])
}

/// Reads `a.indexOf(b) !== -1`, `a.length > 0` and their variants as tests of the left side's
/// truth.
pub fn comparison(left: Expr, operator: &str, right: Expr, right_source: &str) -> Expr {
    let is_found = match (operator, right_source) {
        ("!=" | "!==" | ">", "-1") | (">=", "0") => Some(true),
        ("==" | "===", "-1") | ("<", "0") => Some(false),
        _ => None,
    };
    let has_items = match (operator, right_source) {
        ("!=" | "!==" | ">", "0") | (">=", "1") => Some(true),
        ("==" | "===", "0") => Some(false),
        _ => None,
    };
    let (name, is_call) = match &left {
        Expr::Call(call) => (call.callee.last_name(), true),
        other => (other.last_name(), false),
    };
    let truth = match (name, is_call) {
        ("indexOf" | "find" | "search", true) => is_found,
        ("len", true) | ("length" | "size", false) => has_items,
        _ => None,
    };
    let operator = if (name, operator) == ("set", "<=") { "in" } else { operator };
    let pair = |left, right| Box::new([left, right]);
    match (operator, truth) {
        (_, Some(true)) => left.negated().negated(),
        (_, Some(false)) => left.negated(),
        ("==" | "===" | "is", _) => Expr::Equals(pair(left, right)),
        ("!=" | "!==" | "is not", _) => Expr::Equals(pair(left, right)).negated(),
        ("in", _) => Expr::In(pair(left, right)),
        ("not in", _) => Expr::In(pair(left, right)).negated(),
        _ => Expr::Opaque(vec![left, right]),
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
