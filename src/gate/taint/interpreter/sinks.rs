//! Decides whether input reaches a sink, and records the flow.

use std::sync::Arc;

use super::Interpreter;
use super::calls::Arguments;
use super::text::MAX_TEXT_BYTES;
use super::value::{HOLE, Shape, TAINTED_HOLE, Value};
use crate::program::ContentType;
use crate::project::ProjectFile;
use crate::taint::catalogue::{Condition, Effect, Sink, words};
use crate::taint::kinds::{Kind, Kinds};

/// A path by which input reaches a sink.
pub struct Flow {
    pub kind: &'static Kind,
    /// The sink's name in the catalogue.
    pub sink: String,
    pub confidence: f64,
    /// Each file and line, from the source to the sink.
    pub steps: Vec<(Arc<ProjectFile>, usize)>,
    /// Whether the input came through a parameter, rather than a global such as Flask's `request`.
    pub is_passed_in: bool,
    /// Where the analysis started, such as at a route.
    pub entry: (Arc<ProjectFile>, usize),
}

/// A call that was given SQL or a shell command, whether or not input reaches it.
pub struct Visit {
    pub file: Arc<ProjectFile>,
    pub line: usize,
    /// Whether the text has nothing but constants and checked input.
    pub is_safe: bool,
}

const CERTAIN: f64 = 0.9;
/// The confidence for a sink that is recognised only by the names around it.
const LIKELY: f64 = 0.8;
const MAX_FLOWS: usize = 2_000;
const SQL_WORDS: [&str; 9] =
    ["select", "insert", "update", "delete", "where", "drop", "create", "alter", "pragma"];
const DATABASE_WORDS: [&str; 11] = [
    "cur",
    "conn",
    "db",
    "sql",
    "pool",
    "knex",
    "sequelize",
    "pg.",
    "psycopg",
    "database",
    "engine",
];
const SHELLS: [&str; 7] = ["sh", "bash", "zsh", "dash", "cmd", "powershell", "pwsh"];

impl Interpreter<'_> {
    pub(super) fn check_call(
        &mut self,
        sink: Sink,
        path: &str,
        receiver: Option<&Value>,
        arguments: &Arguments,
    ) {
        for place in sink.arguments.split(',') {
            for value in self.arguments_at(place, receiver, arguments) {
                let value = value.after_checks(&self.path.checks);
                if let Some((value, confidence)) =
                    self.argument_at_sink(sink, path, value, arguments)
                {
                    self.note_visit(sink.kind, &value);
                    self.report(sink.kind, path, &value, confidence);
                }
            }
        }
    }

    fn note_visit(&mut self, kind: Kinds, value: &Value) {
        if kind == Kinds::SQL || kind == Kinds::SHELL {
            let is_known = value
                .text()
                .is_some_and(|text| !text.contains(HOLE) && text.len() < MAX_TEXT_BYTES);
            let is_safe = is_known && (value.kinds() & kind).is_empty();
            let visit = Visit { file: self.frame.file.clone(), line: self.frame.line, is_safe };
            self.visits.push((visit, self.stack.first().copied().filter(|_| self.is_guessing)));
        }
    }

    pub(super) fn check_assignment(&mut self, path: &str, value: &Value) {
        for effect in self.catalogue().effects(path) {
            if let Effect::Sink(Sink { kind, condition: Condition::Assigned, .. }) = effect {
                self.report(kind, path, value, CERTAIN);
            }
        }
    }

    /// Checks what a view returns, which its framework sends as HTML if it is text.
    pub(super) fn check_page(&mut self, returned: &Value) {
        let body =
            self.object_of(returned).filter(|tuple| tuple.is_list).and_then(|tuple| tuple.get("0"));
        let body = body.unwrap_or(returned).clone();
        for taint in body.taints.iter().filter(|_| body.text().is_some()) {
            // The sink is the view's `return`, which is the last step so far.
            let last = &taint.last_step;
            let here =
                (std::mem::replace(&mut self.frame.file, last.file.clone()), self.frame.line);
            self.frame.line = last.line;
            self.report(
                Kinds::HTML,
                "return",
                &Value::tainted(Shape::Unknown, vec![taint.clone()]),
                CERTAIN,
            );
            (self.frame.file, self.frame.line) = here;
        }
    }

    /// The values at `place`, which is one of a sink's arguments as the catalogue writes them.
    fn arguments_at(
        &self,
        place: &str,
        receiver: Option<&Value>,
        arguments: &Arguments,
    ) -> Vec<Value> {
        let (argument, field) = place.split_once('.').unwrap_or((place, ""));
        let value = match (argument, argument.parse::<usize>()) {
            ("all", _) => return arguments.positional.clone(),
            ("self", _) => receiver,
            (_, Ok(position)) => arguments.positional.get(position),
            _ => arguments.named(argument),
        };
        let inner = || self.object_of(value?)?.get(field);
        Vec::from_iter(if field.is_empty() { value } else { inner() }.cloned())
    }

    /// The part of the argument that the sink acts on, and the confidence, if the sink's condition
    /// holds.
    fn argument_at_sink(
        &self,
        sink: Sink,
        path: &str,
        value: Value,
        arguments: &Arguments,
    ) -> Option<(Value, f64)> {
        let option = |name| {
            let mut objects = arguments.positional.iter().filter_map(|value| self.object_of(value));
            arguments.named(name).or_else(|| objects.find_map(|options| options.get(name)))
        };
        let content_type =
            self.frame.function.as_ref().and_then(|found| found.function().content_type);
        let text = value.text().unwrap_or_default().replace("\\n", " ");
        let is_sql =
            || words(&text).any(|word| SQL_WORDS.iter().any(|sql| sql.eq_ignore_ascii_case(word)));
        let is_markup = text.split('<').skip(1).any(|rest| rest.starts_with(char::is_alphabetic));
        // A whole body or query is sent as JSON, and is a filter for a database rather than SQL.
        let is_collection = matches!(value.shape, Shape::Input | Shape::Object(_));
        let holds = match sink.condition {
            Condition::Assigned => false,
            Condition::IfSql => is_sql(),
            Condition::IfDatabase if is_sql() => true,
            Condition::IfDatabase => {
                let owner = path.rsplit_once('.').map_or("", |(owner, _)| owner).to_lowercase();
                let is_database = DATABASE_WORDS.iter().any(|word| owner.contains(word));
                return (is_database && !is_collection).then_some((value, LIKELY));
            }
            Condition::IfShell => {
                let has_shell = option("shell").is_some_and(|shell| {
                    matches!(shell.shape, Shape::Constant(true) | Shape::Text(_))
                });
                return Some((self.command_part(&value, arguments, has_shell)?, CERTAIN));
            }
            Condition::IfLocation => {
                arguments.at(0).literal().is_some_and(|name| name.eq_ignore_ascii_case("location"))
            }
            Condition::IfText => value.text().is_some(),
            Condition::IfHtml => match content_type {
                Some(declared) => declared == ContentType::Html && !is_collection,
                None => {
                    is_markup && (path.starts_with("<response>") || option("headers").is_some())
                }
            },
            Condition::UnlessOtherType => {
                let declared =
                    ["content_type", "mimetype"].iter().find_map(|name| arguments.named(name));
                let is_html = declared
                    .map(|declared| declared.text().is_some_and(|text| text.contains("html")));
                !is_collection && is_html.unwrap_or(content_type != Some(ContentType::Other))
            }
            Condition::UnlessSafeLoader => {
                let loader = arguments.named("Loader").or(arguments.positional.get(1));
                loader.is_none_or(|loader| {
                    matches!(loader.path(), "yaml.Loader" | "yaml.CLoader" | "yaml.UnsafeLoader")
                })
            }
            Condition::UnlessRoot => option("root").is_none(),
            Condition::Always if sink.kind == Kinds::SQL => {
                return Some((self.concatenated(&[value]), CERTAIN));
            }
            Condition::Always => true,
        };
        holds.then_some((value, CERTAIN))
    }

    /// The part of a command in which input is dangerous. Without a shell, that is only the
    /// program, or the script of `sh -c`.
    fn command_part(&self, first: &Value, arguments: &Arguments, has_shell: bool) -> Option<Value> {
        let listed = arguments
            .positional
            .iter()
            .skip(1)
            .filter(|value| self.object_of(value).is_none_or(|found| found.is_list));
        let has_order = self.object_of(first).is_none_or(|list| list.get("0").is_some());
        let words = Vec::from_iter([first].into_iter().chain(listed).flat_map(|value| {
            match self.object_of(value) {
                Some(list) => list.fields.iter().map(|(_, word)| word).collect(),
                None => vec![value],
            }
        }));
        let program = *words.first()?;
        if has_shell {
            // Python gives the shell only the first item of a list, and Node.js joins them all.
            let words = words.into_iter().take(if self.is_python() { 1 } else { usize::MAX });
            return Some(self.concatenated(&Vec::from_iter(words.cloned())));
        }
        let name = program.literal().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
        let is_flag =
            |word: &&Value| matches!(word.literal(), Some("-c" | "-lc" | "/c" | "-Command"));
        match words
            .iter()
            .position(is_flag)
            .filter(|_| SHELLS.contains(&name.trim_end_matches(".exe")))
        {
            Some(flag) => Some((*words.get(flag + 1)?).clone().after_checks(&self.path.checks)),
            None if !has_order => None,
            None => program
                .text()
                .is_none_or(|text| text.starts_with(TAINTED_HOLE))
                .then(|| program.clone().after_checks(&self.path.checks)),
        }
    }

    fn report(&mut self, kinds: Kinds, sink: &str, value: &Value, confidence: f64) {
        let Some(kind) = kinds.first().filter(|_| self.found.flows.len() < MAX_FLOWS) else {
            return;
        };
        let dangerous = value.taints.iter().filter(|taint| !(taint.kinds & kinds).is_empty());
        for taint in dangerous {
            let steps =
                std::iter::successors(Some(&taint.last_step), |step| step.previous.as_ref());
            let mut steps = Vec::from_iter(steps.map(|step| (step.file.clone(), step.line)));
            steps.reverse();
            steps.push((self.frame.file.clone(), self.frame.line));
            steps.dedup_by(|a, b| a.1 == b.1 && Arc::ptr_eq(&a.0, &b.0));
            let sink = sink.rsplit('.').next().unwrap_or(sink).to_owned();
            self.found.flows.push(Flow {
                kind,
                sink,
                confidence,
                steps,
                is_passed_in: taint.origin.starts_with('<'),
                entry: self.frame.entry.clone(),
            });
        }
    }
}
