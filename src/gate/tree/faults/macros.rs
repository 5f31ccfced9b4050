//! Rust's macros, whose arguments the grammar leaves as tokens.

use super::format::{self, Argument};
use super::kinds::Kind;
use super::origins;
use super::value::{Risk, Value};
use super::walk::{Part, Walk, values};

impl<'a> Walk<'a> {
    pub fn token_tree(&mut self, tokens: &[Part<'a>], siblings: &[Part<'a>]) -> Value {
        let ([_, tokens @ .., _], [.., name, bang]) = (tokens, siblings) else {
            return Risk::of_all(values(tokens)).into();
        };
        if !self.is_token(bang, "!") {
            return Risk::of_all(values(tokens)).into();
        }
        let groups = tokens.split(|it| self.is_token(it, ",")).filter(|it| !it.is_empty());
        let arguments: Vec<_> = groups.map(|it| self.macro_argument(it)).collect();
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
                if let Some(target) = tokens.iter().find(|it| it.kind == Kind::Identifier) {
                    self.assign(target.node, longer);
                }
                Value::default()
            }
            ("vec", _) => Value::list(arguments.iter().map(|it| &it.1)),
            ("concat", _) => Value::strung(arguments.iter().map(|it| &it.1), None),
            (
                "env" | "include_str" | "stringify" | "panic" | "unreachable" | "bail" | "todo",
                _,
            ) => Value::default(),
            _ => Risk::of_all(values(tokens)).into(),
        }
    }

    fn macro_argument(&self, tokens: &[Part]) -> Argument<'a> {
        let (key, tokens) = match tokens {
            [key, sign, rest @ ..] if self.is_token(sign, "=") => {
                (Some(self.source(key.node)), rest)
            }
            _ => (None, tokens),
        };
        let called = tokens.array_windows().filter(|[_, next]| next.kind == Kind::TokenTree);
        let mut results = called.filter_map(|[name, arguments]| match self.source(name.node) {
            "!" => Some(arguments.value.clone()),
            name => origins::of_call(name).map(Value::from),
        });
        let mut operands = tokens.iter().filter(|it| it.kind != Kind::Token);
        let first = || match operands.next()? {
            // Its members and methods give some other text.
            owner if owner.kind == Kind::Identifier && operands.next().is_some() => {
                let last = tokens.last().map_or("", |it| self.source(it.node));
                Some(origins::member(&owner.value, last))
            }
            only => Some(only.value.clone()),
        };
        (key, results.next_back().or_else(first).unwrap_or_default())
    }

    fn is_token(&self, part: &Part, token: &str) -> bool {
        part.kind == Kind::Token && self.source(part.node) == token
    }
}
