//! The traversal. It is iterative: evaluated nodes wait on a stack until their parent is evaluated.

use tree_sitter::{Node, TreeCursor};

use super::kinds::{Family, Field, KindTable, NodeKind};
use super::rules::Fault;
use super::scopes::Scopes;
use super::value::{Value, mentions};
use crate::tree::{Language, TreeFinding};

pub struct Analyzer<'a> {
    pub family: Family,
    pub kind_table: KindTable,
    pub scopes: Scopes<'a>,
    text: &'a str,
    open: Vec<Frame>,
    findings: Vec<TreeFinding>,
}

/// A node whose value has been computed.
pub struct EvaluatedNode<'a> {
    pub node: Node<'a>,
    pub kind: NodeKind,
    pub field: Field,
    /// The key, if the node is a pair or a keyword argument.
    pub key: Option<&'a str>,
    pub value: Value,
}

#[derive(Clone, Copy)]
pub struct Frame {
    pub kind: NodeKind,
    pub field: Field,
    /// Where the innermost block that may be skipped starts.
    pub branch: usize,
    /// Whether the node is under a condition such as `if insecure`.
    pub is_opted_in: bool,
    /// Whether the node is in a class body, outside its methods.
    pub is_in_class: bool,
    /// Where the node's evaluated children start on the stack.
    first_part: usize,
}

const TOP: Frame = Frame {
    kind: NodeKind::Other,
    field: Field::Other,
    branch: 0,
    is_opted_in: false,
    is_in_class: false,
    first_part: 0,
};
/// Words in a condition that suggest that the program's user has chosen to switch a check off.
const OPT_IN_WORDS: [&str; 7] =
    ["insecure", "unsafe", "verif", "signed", "unauthorized", "invalid", "validat"];
const MAX_CONDITION_BYTES: usize = 200;

impl<'a> Analyzer<'a> {
    pub fn new(language: Language, text: &'a str) -> Self {
        let family = Family::of(language);
        let kind_table = KindTable::new(family, &language.grammar());
        Self {
            family,
            kind_table,
            scopes: Scopes::default(),
            text,
            open: Vec::new(),
            findings: Vec::new(),
        }
    }

    pub fn run(mut self, root: Node<'a>) -> Vec<TreeFinding> {
        let mut cursor = root.walk();
        let mut parts = Vec::new();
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
                    return self.findings;
                }
            }
        }
    }

    pub fn source(&self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// The parent of the node that is being evaluated.
    pub fn parent(&self) -> Frame {
        self.open.last().copied().unwrap_or(TOP)
    }

    pub fn report(&mut self, node: Node, fault: Option<Fault>) {
        let Some(fault) = fault else { return };
        let [start, end] = [node.start_byte(), node.end_byte()];
        let range = self.text.floor_char_boundary(start)..self.text.floor_char_boundary(end);
        self.findings.push(fault.finding(self.family, range, self.parent().is_opted_in));
    }

    /// Starts on the node at the cursor. Returns whether its children need to be visited.
    fn enter(&mut self, cursor: &TreeCursor<'a>, first_part: usize) -> bool {
        let node = cursor.node();
        let parent = self.parent();
        let kind = self.kind_table.kind(node);
        let field = match (kind, parent.kind) {
            (NodeKind::Token, NodeKind::Binary | NodeKind::Comparison) => {
                self.kind_table.field(cursor)
            }
            (NodeKind::Token | NodeKind::Inert, _) => Field::Other,
            (_, NodeKind::Arguments) => Field::Arguments,
            (_, NodeKind::Sides) => parent.field,
            _ => self.kind_table.field(cursor),
        };
        if matches!(kind, NodeKind::Function | NodeKind::Class) {
            self.enter_scope(node, kind);
        }
        let is_branch = match kind {
            NodeKind::Block => parent.kind != NodeKind::Function,
            _ => kind == NodeKind::Function || parent.kind == NodeKind::If,
        };
        let branch = if is_branch { node.start_byte() } else { parent.branch };
        let is_in_class =
            kind == NodeKind::Class || (parent.is_in_class && kind != NodeKind::Function);
        self.open.push(Frame { kind, field, branch, is_in_class, first_part, ..parent });
        !matches!(
            kind,
            NodeKind::Token
                | NodeKind::Inert
                | NodeKind::Constant
                | NodeKind::Fragment
                | NodeKind::Import
        )
    }

    fn leave(&mut self, node: Node<'a>, parts: &mut Vec<EvaluatedNode<'a>>) {
        let Some(Frame { kind, field, first_part, .. }) = self.open.pop() else { return };
        match (kind, self.parent().kind) {
            (NodeKind::Token, NodeKind::Macro | NodeKind::TokenTree) => {}
            (NodeKind::Token, _) if field == Field::Operator => {}
            // Arguments, including those of `%`, stay on the stack as separate parts of the parent.
            (NodeKind::Token | NodeKind::Inert | NodeKind::Arguments | NodeKind::Sides, _) => {
                return;
            }
            (NodeKind::Tuple, NodeKind::Binary) if field == Field::Value => return,
            _ => {}
        }
        let (earlier, own) = parts.split_at(first_part);
        let siblings = &earlier[self.parent().first_part..];
        let mut part = EvaluatedNode { node, kind, field, key: None, value: Value::default() };
        part.key = own.first().filter(|_| kind == NodeKind::Pair).map(|first| self.key(first.node));
        part.value = self.evaluate(&part, own, siblings);
        self.bind_early(&part, siblings);
        let is_case =
            self.parent().kind == NodeKind::Block && field != Field::Other && siblings.is_empty();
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

pub fn values<'a>(parts: &'a [EvaluatedNode]) -> impl Iterator<Item = &'a Value> {
    parts.iter().map(|part| &part.value)
}

pub fn in_field<'a, 'b>(
    parts: &'b [EvaluatedNode<'a>],
    field: Field,
) -> Option<&'b EvaluatedNode<'a>> {
    parts.iter().find(|part| part.field == field)
}
