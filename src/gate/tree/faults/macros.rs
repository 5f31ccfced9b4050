//! Rust's macros, whose arguments the grammar leaves as tokens.

use super::format::{self, Argument};
use super::kinds::NodeKind;
use super::origins;
use super::value::{Taint, Value};
use super::walk::{Analyzer, EvaluatedNode, values};

impl<'a> Analyzer<'a> {
    pub fn token_tree(
        &mut self,
        tokens: &[EvaluatedNode<'a>],
        siblings: &[EvaluatedNode<'a>],
    ) -> Value {
        let ([_, tokens @ .., _], [.., name, bang]) = (tokens, siblings) else {
            return Taint::of_all(values(tokens)).into();
        };
        if !self.is_token(bang, "!") {
            return Taint::of_all(values(tokens)).into();
        }
        let groups =
            tokens.split(|token| self.is_token(token, ",")).filter(|group| !group.is_empty());
        let arguments: Vec<_> = groups.map(|group| self.macro_argument(group)).collect();
        let formatted = |template: &Argument, arguments| {
            format::with_braces(&template.1, arguments, |name| Some(self.look_up(name)))
        };
        let name = self.source(name.node).rsplit(':').next().unwrap_or_default();
        match (name, arguments.as_slice()) {
            ("format" | "format_args" | "formatdoc", [template, rest @ ..]) => {
                formatted(template, rest)
            }
            ("write" | "writeln", [(_, buffer), template, rest @ ..]) => {
                let longer = buffer.plus(&formatted(template, rest));
                if let Some(target) = tokens.iter().find(|token| token.kind == NodeKind::Identifier)
                {
                    self.assign(target.node, longer);
                }
                Value::default()
            }
            ("vec", _) => Value::list(arguments.iter().map(|argument| &argument.1)),
            ("concat", _) => {
                Value::concatenated(arguments.iter().map(|argument| &argument.1), None)
            }
            (
                "env" | "include_str" | "stringify" | "panic" | "unreachable" | "bail" | "todo",
                _,
            ) => Value::default(),
            _ => Taint::of_all(values(tokens)).into(),
        }
    }

    fn macro_argument(&self, tokens: &[EvaluatedNode]) -> Argument<'a> {
        let (key, tokens) = match tokens {
            [key, sign, rest @ ..] if self.is_token(sign, "=") => {
                (Some(self.source(key.node)), rest)
            }
            _ => (None, tokens),
        };
        let called = tokens.array_windows().filter(|[_, next]| next.kind == NodeKind::TokenTree);
        let mut results = called.filter_map(|[name, arguments]| match self.source(name.node) {
            "!" => Some(arguments.value.clone()),
            name => origins::of_call(name).map(Value::from),
        });
        let mut operands = tokens.iter().filter(|token| token.kind != NodeKind::Token);
        let first = || match operands.next()? {
            // A member or method of the identifier produces different text from the identifier
            // itself.
            owner if owner.kind == NodeKind::Identifier && operands.next().is_some() => {
                let last = tokens.last().map_or("", |token| self.source(token.node));
                Some(origins::member(&owner.value, last))
            }
            only => Some(only.value.clone()),
        };
        (key, results.next_back().or_else(first).unwrap_or_default())
    }

    fn is_token(&self, part: &EvaluatedNode, token: &str) -> bool {
        part.kind == NodeKind::Token && self.source(part.node) == token
    }
}
