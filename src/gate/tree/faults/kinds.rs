//! One vocabulary for the nodes of all the grammars, looked up by number.

use tree_sitter::{Node, TreeCursor};

use crate::tree::Language;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Python,
    Script,
    Rust,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A keyword or punctuation.
    Token,
    /// Holds no code that runs.
    Inert,
    Identifier,
    /// `a` in `{a}`.
    Shorthand,
    Constant,
    Fragment,
    Escape,
    String,
    Member,
    Subscript,
    Call,
    Arguments,
    Tuple,
    List,
    Comprehension,
    Object,
    /// Also a keyword argument.
    Pair,
    Binary,
    Comparison,
    /// Has the value of its first part.
    First,
    Last,
    Reference,
    Choice,
    If,
    Block,
    Declaration,
    Assignment,
    Append,
    /// Gives a pattern the parts of a value, as a `for` does.
    Unpacking,
    Function,
    Parameters,
    Class,
    Import,
    Macro,
    TokenTree,
    Other,
}

/// A node's part in its parent.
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

pub struct Vocabulary {
    kinds: Vec<Kind>,
    fields: Vec<Field>,
}

impl Family {
    pub fn of(language: Language) -> Self {
        match language {
            Language::Python => Self::Python,
            Language::JavaScript | Language::TypeScript | Language::Tsx => Self::Script,
            Language::Rust => Self::Rust,
        }
    }
}

impl Vocabulary {
    pub fn new(family: Family, grammar: &tree_sitter::Language) -> Self {
        let kind = |id| match (grammar.node_kind_for_id(id).unwrap_or_default(), family) {
            _ if !grammar.node_kind_is_named(id) => Kind::Token,
            (name, Family::Python) => python_kind(name),
            (name, Family::Script) => script_kind(name),
            (name, Family::Rust) => rust_kind(name),
        };
        let field = |id| field(grammar.field_name_for_id(id).unwrap_or_default());
        Self {
            kinds: (0..).take(grammar.node_kind_count()).map(kind).collect(),
            fields: (0..).take(grammar.field_count() + 1).map(field).collect(),
        }
    }

    pub fn kind(&self, node: Node) -> Kind {
        self.kinds.get(usize::from(node.kind_id())).copied().unwrap_or(Kind::Other)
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

fn python_kind(name: &str) -> Kind {
    match name {
        "comment" | "line_continuation" | "string_start" | "string_end" | "type" => Kind::Inert,
        "identifier" => Kind::Identifier,
        "integer" | "float" | "true" | "false" | "none" => Kind::Constant,
        "string_content" => Kind::Fragment,
        "string" | "concatenated_string" => Kind::String,
        "attribute" => Kind::Member,
        "subscript" => Kind::Subscript,
        "call" => Kind::Call,
        "argument_list" => Kind::Arguments,
        "tuple" => Kind::Tuple,
        "list" | "set" => Kind::List,
        "list_comprehension" | "generator_expression" => Kind::Comprehension,
        "dictionary" => Kind::Object,
        "pair" | "keyword_argument" => Kind::Pair,
        "binary_operator" | "boolean_operator" => Kind::Binary,
        "comparison_operator" => Kind::Comparison,
        "parenthesized_expression" | "await" | "interpolation" => Kind::First,
        "conditional_expression" => Kind::Choice,
        "if_statement" => Kind::If,
        "block" => Kind::Block,
        "assignment" | "named_expression" => Kind::Assignment,
        "augmented_assignment" => Kind::Append,
        "for_statement" | "as_pattern" => Kind::Unpacking,
        "function_definition" | "lambda" => Kind::Function,
        "parameters" | "lambda_parameters" => Kind::Parameters,
        "class_definition" => Kind::Class,
        "import_statement" | "import_from_statement" => Kind::Import,
        _ => Kind::Other,
    }
}

fn script_kind(name: &str) -> Kind {
    match name {
        "comment"
        | "type_annotation"
        | "type_arguments"
        | "type_parameters"
        | "optional_chain"
        | "interface_declaration"
        | "type_alias_declaration" => Kind::Inert,
        "identifier" | "this" | "import" => Kind::Identifier,
        "shorthand_property_identifier" | "shorthand_property_identifier_pattern" => {
            Kind::Shorthand
        }
        "number" | "true" | "false" | "null" | "undefined" | "regex" => Kind::Constant,
        "string_fragment" => Kind::Fragment,
        "escape_sequence" => Kind::Escape,
        "string" | "template_string" => Kind::String,
        "member_expression" => Kind::Member,
        "subscript_expression" => Kind::Subscript,
        "call_expression" | "new_expression" => Kind::Call,
        "arguments" => Kind::Arguments,
        "array" => Kind::List,
        "object" => Kind::Object,
        "pair" | "pair_pattern" => Kind::Pair,
        "binary_expression" | "unary_expression" => Kind::Binary,
        "as_expression" | "satisfies_expression" | "non_null_expression" => Kind::First,
        "parenthesized_expression"
        | "await_expression"
        | "template_substitution"
        | "sequence_expression"
        | "type_assertion"
        | "return_statement" => Kind::Last,
        "ternary_expression" => Kind::Choice,
        "if_statement" => Kind::If,
        "statement_block" | "switch_case" | "switch_default" | "else_clause" => Kind::Block,
        "variable_declarator" => Kind::Declaration,
        "assignment_expression" => Kind::Assignment,
        "augmented_assignment_expression" => Kind::Append,
        "for_in_statement" => Kind::Unpacking,
        "function_declaration"
        | "function_expression"
        | "arrow_function"
        | "method_definition"
        | "generator_function"
        | "generator_function_declaration" => Kind::Function,
        "formal_parameters" => Kind::Parameters,
        "class_body" => Kind::Class,
        "import_statement" => Kind::Import,
        _ => Kind::Other,
    }
}

fn rust_kind(name: &str) -> Kind {
    match name {
        "line_comment" | "block_comment" | "attribute_item" | "type_arguments" | "struct_item"
        | "enum_item" | "macro_definition" | "mutable_specifier" => Kind::Inert,
        "identifier" | "self" | "shorthand_field_identifier" => Kind::Identifier,
        "integer_literal" | "float_literal" | "boolean_literal" => Kind::Constant,
        "string_content" | "char_literal" => Kind::Fragment,
        "escape_sequence" => Kind::Escape,
        "string_literal" | "raw_string_literal" => Kind::String,
        "field_expression" | "scoped_identifier" => Kind::Member,
        "index_expression" => Kind::Subscript,
        "call_expression" => Kind::Call,
        "arguments" => Kind::Arguments,
        "array_expression" => Kind::List,
        "binary_expression" => Kind::Binary,
        // These give no text: a number, or nothing at all.
        "type_cast_expression" | "range_expression" | "return_expression" => Kind::Comparison,
        "parenthesized_expression"
        | "await_expression"
        | "try_expression"
        | "generic_function"
        | "unary_expression"
        | "expression_statement" => Kind::First,
        "match_expression" | "else_clause" => Kind::Last,
        "reference_expression" => Kind::Reference,
        "match_block" => Kind::Choice,
        "if_expression" => Kind::If,
        "block" | "match_arm" => Kind::Block,
        "let_declaration" | "const_item" | "static_item" => Kind::Declaration,
        "assignment_expression" => Kind::Assignment,
        "compound_assignment_expr" => Kind::Append,
        "for_expression" | "let_condition" => Kind::Unpacking,
        "function_item" | "closure_expression" => Kind::Function,
        "parameters" | "closure_parameters" => Kind::Parameters,
        "impl_item" | "trait_item" => Kind::Class,
        "use_declaration" => Kind::Import,
        "macro_invocation" => Kind::Macro,
        "token_tree" => Kind::TokenTree,
        _ => Kind::Other,
    }
}
