//! The walk itself. Finished nodes wait on a stack until their parent is finished.

use tree_sitter::{Node, TreeCursor};

use super::kinds::{Family, Field, Kind, Vocabulary};
use super::rules::Fault;
use super::scopes::Scopes;
use super::value::{Value, mentions};
use crate::tree::{Language, Mark};

pub struct Walk<'a> {
    pub family: Family,
    pub vocabulary: Vocabulary,
    pub scopes: Scopes<'a>,
    text: &'a str,
    open: Vec<Frame>,
    marks: Vec<Mark>,
}

/// A finished node.
pub struct Part<'a> {
    pub node: Node<'a>,
    pub kind: Kind,
    pub field: Field,
    /// Of a pair or a keyword argument.
    pub key: Option<&'a str>,
    pub value: Value,
}

#[derive(Clone, Copy)]
pub struct Frame {
    pub kind: Kind,
    pub field: Field,
    /// Where the innermost block that may be skipped starts.
    pub branch: usize,
    /// Under a condition such as `if insecure`.
    pub is_opted_in: bool,
    /// And not in one of its methods.
    pub is_in_class: bool,
    first_part: usize,
}

const TOP: Frame = Frame {
    kind: Kind::Other,
    field: Field::Other,
    branch: 0,
    is_opted_in: false,
    is_in_class: false,
    first_part: 0,
};
const OPT_IN_WORDS: [&str; 7] =
    ["insecure", "unsafe", "verif", "signed", "unauthorized", "invalid", "validat"];
const MAX_CONDITION_BYTES: usize = 200;

impl<'a> Walk<'a> {
    pub fn new(language: Language, text: &'a str) -> Self {
        let family = Family::of(language);
        let vocabulary = Vocabulary::new(family, &language.grammar());
        let (scopes, open, marks) = Default::default();
        Self { family, vocabulary, scopes, text, open, marks }
    }

    pub fn run(mut self, root: Node<'a>) -> Vec<Mark> {
        let (mut cursor, mut parts) = (root.walk(), Vec::new());
        loop {
            if self.enter(&cursor, parts.len()) && cursor.goto_first_child() {
                continue;
            }
            loop {
                self.leave(cursor.node(), &mut parts);
                if cursor.goto_next_sibling() {
                    break;
                }
                if !cursor.goto_parent() {
                    return self.marks;
                }
            }
        }
    }

    pub fn source(&self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// Of the node that is being finished.
    pub fn parent(&self) -> Frame {
        self.open.last().copied().unwrap_or(TOP)
    }

    pub fn report(&mut self, node: Node, fault: Option<Fault>) {
        let Some(fault) = fault else { return };
        let [start, end] = [node.start_byte(), node.end_byte()];
        let range = self.text.floor_char_boundary(start)..self.text.floor_char_boundary(end);
        self.marks.push(fault.mark(self.family, range, self.parent().is_opted_in));
    }

    /// Gives whether its children matter.
    fn enter(&mut self, cursor: &TreeCursor<'a>, first_part: usize) -> bool {
        let (node, parent) = (cursor.node(), self.parent());
        let kind = self.vocabulary.kind(node);
        let field = match (kind, parent.kind) {
            (Kind::Token, Kind::Binary | Kind::Comparison) => self.vocabulary.field(cursor),
            (Kind::Token | Kind::Inert, _) => Field::Other,
            (_, Kind::Arguments) => Field::Arguments,
            _ => self.vocabulary.field(cursor),
        };
        if matches!(kind, Kind::Function | Kind::Class) {
            self.enter_scope(node, kind);
        }
        let is_branch = match kind {
            Kind::Block => parent.kind != Kind::Function,
            _ => kind == Kind::Function || parent.kind == Kind::If,
        };
        let branch = if is_branch { node.start_byte() } else { parent.branch };
        let is_in_class = kind == Kind::Class || (parent.is_in_class && kind != Kind::Function);
        self.open.push(Frame { kind, field, branch, is_in_class, first_part, ..parent });
        !matches!(kind, Kind::Token | Kind::Inert | Kind::Constant | Kind::Fragment | Kind::Import)
    }

    fn leave(&mut self, node: Node<'a>, parts: &mut Vec<Part<'a>>) {
        let Some(Frame { kind, field, first_part, .. }) = self.open.pop() else { return };
        match (kind, self.parent().kind) {
            (Kind::Token, Kind::Macro | Kind::TokenTree) => {}
            (Kind::Token, _) if field == Field::Operator => {}
            // Arguments, also those of `%`, stay apart for the parent.
            (Kind::Token | Kind::Inert | Kind::Arguments, _) => return,
            (Kind::Tuple, Kind::Binary) if field == Field::Value => return,
            _ => {}
        }
        let (earlier, own) = parts.split_at(first_part);
        let siblings = &earlier[self.parent().first_part..];
        let mut part = Part { node, kind, field, key: None, value: Value::default() };
        part.key = own.first().filter(|_| kind == Kind::Pair).map(|it| self.key(it.node));
        part.value = self.evaluate(&part, own, siblings);
        self.bind_early(&part, siblings);
        let is_case =
            self.parent().kind == Kind::Block && field != Field::Other && siblings.is_empty();
        if field == Field::Condition || is_case {
            self.note_condition(node);
        }
        parts.truncate(first_part);
        parts.push(part);
    }

    fn key(&self, node: Node) -> &'a str {
        self.source(node).trim_matches(['"', '\''])
    }

    fn note_condition(&mut self, condition: Node) {
        let condition = self.source(condition);
        if let Some(parent) = self.open.last_mut() {
            parent.is_opted_in |=
                condition.len() <= MAX_CONDITION_BYTES && mentions(condition, &OPT_IN_WORDS);
        }
    }
}

pub fn values<'a>(parts: &'a [Part]) -> impl Iterator<Item = &'a Value> {
    parts.iter().map(|it| &it.value)
}

pub fn in_field<'a, 'b>(parts: &'b [Part<'a>], field: Field) -> Option<&'b Part<'a>> {
    parts.iter().find(|it| it.field == field)
}
