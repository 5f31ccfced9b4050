//! Maps the node kinds and fields of every grammar to one common set, indexed by their numeric ids.

use tree_sitter::{Node, TreeCursor};

use crate::tree::Language;

/// A group of languages that are analysed alike. `Script` is JavaScript and TypeScript.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Python,
    Script,
    Rust,
    Go,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NodeKind {
    /// A keyword or punctuation.
    Token,
    /// A node that holds no code that runs, such as a comment or a type.
    Inert,
    Identifier,
    /// `a` in `{a}`.
    Shorthand,
    Constant,
    /// A run of literal text in a string.
    Fragment,
    Escape,
    String,
    Member,
    Subscript,
    Call,
    Arguments,
    /// One side of Go's `a, b = c, d`.
    Sides,
    Tuple,
    List,
    Comprehension,
    Object,
    /// A key with its value, or a keyword argument.
    Pair,
    Binary,
    Comparison,
    /// A node that has the value of its first part.
    First,
    /// A node that has the value of its last part.
    Last,
    Reference,
    Choice,
    If,
    Block,
    Declaration,
    Assignment,
    /// A compound assignment, such as `+=`.
    Append,
    /// Destructures a value into a pattern, as a `for` does.
    Unpacking,
    Function,
    Parameters,
    Class,
    Import,
    Macro,
    TokenTree,
    Other,
}

/// A node's role in its parent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Callee,
    Arguments,
    Name,
    Target,
    Value,
    Parameter,
    Type,
    Condition,
    Operator,
    Other,
}

pub struct KindTable {
    kinds: Vec<NodeKind>,
    fields: Vec<Field>,
}

impl Family {
    pub fn of(language: Language) -> Self {
        match language {
            Language::Python => Self::Python,
            Language::JavaScript | Language::TypeScript | Language::Tsx => Self::Script,
            Language::Rust => Self::Rust,
            Language::Go => Self::Go,
        }
    }
}

impl KindTable {
    pub fn new(family: Family, grammar: &tree_sitter::Language) -> Self {
        let kind = |id| match (grammar.node_kind_for_id(id).unwrap_or_default(), family) {
            _ if !grammar.node_kind_is_named(id) => NodeKind::Token,
            (name, Family::Python) => python_kind(name),
            (name, Family::Script) => script_kind(name),
            (name, Family::Rust) => rust_kind(name),
            (name, Family::Go) => go_kind(name),
        };
        let field = |id| field(grammar.field_name_for_id(id).unwrap_or_default());
        Self {
            kinds: (0..).take(grammar.node_kind_count()).map(kind).collect(),
            fields: (0..).take(grammar.field_count() + 1).map(field).collect(),
        }
    }

    pub fn kind(&self, node: Node) -> NodeKind {
        self.kinds.get(usize::from(node.kind_id())).copied().unwrap_or(NodeKind::Other)
    }

    pub fn field(&self, cursor: &TreeCursor) -> Field {
        let field = cursor.field_id().and_then(|id| self.fields.get(usize::from(id.get())));
        field.copied().unwrap_or(Field::Other)
    }
}

fn field(name: &str) -> Field {
    match name {
        "function" | "constructor" => Field::Callee,
        "arguments" => Field::Arguments,
        "name" | "key" => Field::Name,
        "left" | "pattern" => Field::Target,
        "right" | "value" => Field::Value,
        "parameter" => Field::Parameter,
        "type" | "decorator" => Field::Type,
        "condition" => Field::Condition,
        "operator" | "operators" => Field::Operator,
        _ => Field::Other,
    }
}

fn python_kind(name: &str) -> NodeKind {
    match name {
        "comment" | "line_continuation" | "string_start" | "string_end" | "type" => NodeKind::Inert,
        "identifier" => NodeKind::Identifier,
        "integer" | "float" | "true" | "false" | "none" => NodeKind::Constant,
        "string_content" => NodeKind::Fragment,
        "string" | "concatenated_string" => NodeKind::String,
        "attribute" => NodeKind::Member,
        "subscript" => NodeKind::Subscript,
        "call" => NodeKind::Call,
        "argument_list" => NodeKind::Arguments,
        "tuple" => NodeKind::Tuple,
        "list" | "set" => NodeKind::List,
        "list_comprehension" | "generator_expression" => NodeKind::Comprehension,
        "dictionary" => NodeKind::Object,
        "pair" | "keyword_argument" => NodeKind::Pair,
        "binary_operator" | "boolean_operator" => NodeKind::Binary,
        "comparison_operator" => NodeKind::Comparison,
        "parenthesized_expression" | "await" | "interpolation" => NodeKind::First,
        "conditional_expression" => NodeKind::Choice,
        "if_statement" => NodeKind::If,
        "block" => NodeKind::Block,
        "assignment" | "named_expression" => NodeKind::Assignment,
        "augmented_assignment" => NodeKind::Append,
        "for_statement" | "as_pattern" => NodeKind::Unpacking,
        "function_definition" | "lambda" => NodeKind::Function,
        "parameters" | "lambda_parameters" => NodeKind::Parameters,
        "class_definition" => NodeKind::Class,
        "import_statement" | "import_from_statement" => NodeKind::Import,
        _ => NodeKind::Other,
    }
}

fn script_kind(name: &str) -> NodeKind {
    match name {
        "comment"
        | "type_annotation"
        | "type_arguments"
        | "type_parameters"
        | "optional_chain"
        | "interface_declaration"
        | "type_alias_declaration" => NodeKind::Inert,
        "identifier" | "this" | "import" => NodeKind::Identifier,
        "shorthand_property_identifier" | "shorthand_property_identifier_pattern" => {
            NodeKind::Shorthand
        }
        "number" | "true" | "false" | "null" | "undefined" | "regex" => NodeKind::Constant,
        "string_fragment" => NodeKind::Fragment,
        "escape_sequence" => NodeKind::Escape,
        "string" | "template_string" => NodeKind::String,
        "member_expression" => NodeKind::Member,
        "subscript_expression" => NodeKind::Subscript,
        "call_expression" | "new_expression" => NodeKind::Call,
        "arguments" => NodeKind::Arguments,
        "array" => NodeKind::List,
        "object" => NodeKind::Object,
        "pair" | "pair_pattern" => NodeKind::Pair,
        "binary_expression" | "unary_expression" => NodeKind::Binary,
        "as_expression" | "satisfies_expression" | "non_null_expression" => NodeKind::First,
        "parenthesized_expression"
        | "await_expression"
        | "template_substitution"
        | "sequence_expression"
        | "type_assertion"
        | "return_statement" => NodeKind::Last,
        "ternary_expression" => NodeKind::Choice,
        "if_statement" => NodeKind::If,
        "statement_block" | "switch_case" | "switch_default" | "else_clause" => NodeKind::Block,
        "variable_declarator" => NodeKind::Declaration,
        "assignment_expression" => NodeKind::Assignment,
        "augmented_assignment_expression" => NodeKind::Append,
        "for_in_statement" => NodeKind::Unpacking,
        "function_declaration"
        | "function_expression"
        | "arrow_function"
        | "method_definition"
        | "generator_function"
        | "generator_function_declaration" => NodeKind::Function,
        "formal_parameters" => NodeKind::Parameters,
        "class_body" => NodeKind::Class,
        "import_statement" => NodeKind::Import,
        _ => NodeKind::Other,
    }
}

fn rust_kind(name: &str) -> NodeKind {
    match name {
        "line_comment" | "block_comment" | "attribute_item" | "type_arguments" | "struct_item"
        | "enum_item" | "macro_definition" | "mutable_specifier" => NodeKind::Inert,
        "identifier" | "self" | "shorthand_field_identifier" => NodeKind::Identifier,
        "integer_literal" | "float_literal" | "boolean_literal" => NodeKind::Constant,
        "string_content" | "char_literal" => NodeKind::Fragment,
        "escape_sequence" => NodeKind::Escape,
        "string_literal" | "raw_string_literal" => NodeKind::String,
        "field_expression" | "scoped_identifier" => NodeKind::Member,
        "index_expression" => NodeKind::Subscript,
        "call_expression" => NodeKind::Call,
        "arguments" => NodeKind::Arguments,
        "array_expression" => NodeKind::List,
        "binary_expression" => NodeKind::Binary,
        // These produce no text, only a number or nothing at all.
        "type_cast_expression" | "range_expression" | "return_expression" => NodeKind::Comparison,
        "parenthesized_expression"
        | "await_expression"
        | "try_expression"
        | "generic_function"
        | "unary_expression"
        | "expression_statement" => NodeKind::First,
        "match_expression" | "else_clause" => NodeKind::Last,
        "reference_expression" => NodeKind::Reference,
        "match_block" => NodeKind::Choice,
        "if_expression" => NodeKind::If,
        "block" | "match_arm" => NodeKind::Block,
        "let_declaration" | "const_item" | "static_item" => NodeKind::Declaration,
        "assignment_expression" => NodeKind::Assignment,
        "compound_assignment_expr" => NodeKind::Append,
        "for_expression" | "let_condition" => NodeKind::Unpacking,
        "function_item" | "closure_expression" => NodeKind::Function,
        "parameters" | "closure_parameters" => NodeKind::Parameters,
        "impl_item" | "trait_item" => NodeKind::Class,
        "use_declaration" => NodeKind::Import,
        "macro_invocation" => NodeKind::Macro,
        "token_tree" => NodeKind::TokenTree,
        _ => NodeKind::Other,
    }
}

fn go_kind(name: &str) -> NodeKind {
    match name {
        "comment" | "import_declaration" | "type_declaration" | "type_arguments" => NodeKind::Inert,
        "identifier" => NodeKind::Identifier,
        "int_literal" | "float_literal" | "true" | "false" | "nil" | "iota" => NodeKind::Constant,
        "interpreted_string_literal_content" | "raw_string_literal_content" | "rune_literal" => {
            NodeKind::Fragment
        }
        "escape_sequence" => NodeKind::Escape,
        "interpreted_string_literal" | "raw_string_literal" => NodeKind::String,
        "selector_expression" => NodeKind::Member,
        "index_expression" => NodeKind::Subscript,
        "call_expression" => NodeKind::Call,
        "argument_list" => NodeKind::Arguments,
        "expression_list" => NodeKind::Sides,
        "literal_value" => NodeKind::List,
        "keyed_element" => NodeKind::Pair,
        "binary_expression" => NodeKind::Binary,
        "parenthesized_expression" | "literal_element" | "unary_expression" => NodeKind::First,
        "type_conversion_expression" | "composite_literal" => NodeKind::Last,
        "if_statement" => NodeKind::If,
        "block" | "expression_case" | "default_case" => NodeKind::Block,
        "short_var_declaration" | "var_spec" | "const_spec" => NodeKind::Declaration,
        "assignment_statement" => NodeKind::Assignment,
        "range_clause" => NodeKind::Unpacking,
        "function_declaration" | "method_declaration" | "func_literal" => NodeKind::Function,
        "parameter_list" => NodeKind::Parameters,
        _ => NodeKind::Other,
    }
}
