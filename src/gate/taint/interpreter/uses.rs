//! Records where the watched functions and classes are used.

use std::sync::Arc;

use super::Interpreter;
use super::value::{Shape, Value};
use crate::program::{Call, Key, Name};
use crate::project::ProjectFile;

pub struct Use {
    pub file: Arc<ProjectFile>,
    pub line: usize,
    /// The file that defines what is used, and its full name there.
    pub target: (String, String),
    /// The call's arguments, or `None` if the target is only imported or passed on.
    pub call: Option<CallShape>,
}

pub struct CallShape {
    pub positional: usize,
    pub keywords: Vec<Name>,
    pub has_spread: bool,
}

const MAX_USES: usize = 5_000;

impl Interpreter<'_> {
    pub(super) fn note_use(&mut self, value: &Value, call: Option<&Call>) {
        if self.watched.is_empty() || self.frame.line == 0 || self.found.uses.len() >= MAX_USES {
            return;
        }
        let (definition, name, full_name) = match &value.shape {
            Shape::Class(class) => (class, &class.class().name, class.class().name.to_string()),
            Shape::Functions(functions) => {
                let definition = &functions[0].definition;
                let function = definition.function();
                (definition, &function.name, definition.file.module.full_name(function))
            }
            _ => return,
        };
        if !self.watched.contains(name) {
            return;
        }
        let call = call.map(|Call { arguments, .. }| {
            let keys = || arguments.iter().map(|argument| &argument.key);
            let keyword =
                |key: &Key| if let Key::Named(name) = key { Some(name.clone()) } else { None };
            CallShape {
                positional: keys().filter(|key| matches!(key, Key::Position)).count(),
                keywords: keys().filter_map(keyword).collect(),
                has_spread: keys().any(|key| matches!(key, Key::Spread)),
            }
        });
        let target = (definition.file.name.clone(), full_name);
        self.found.uses.push(Use {
            file: self.frame.file.clone(),
            line: self.frame.line,
            target,
            call,
        });
    }
}
