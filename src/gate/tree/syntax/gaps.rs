//! Valid syntax that the grammars are known to reject.

use crate::tree::Language;

/// Signs of the TypeScript that the grammar rejects: variance, `export type *`, imported types, and
/// the signature of a nameless function.
const TYPESCRIPT: [&str; 7] =
    ["<in ", "<out ", "in out ", ", out ", "export type *", "import(", "default function ("];
/// Signs of the JavaScript that the grammar rejects: a keyword as an exported name, `using`, and
/// the newer kinds of import.
const JAVASCRIPT: [&str; 6] =
    [" as ", "using ", " assert {", "import defer", "import source", "accessor "];
const FLOW: [&str; 4] = ["\ntype ", "import type", "export type", "\ndeclare "];
const PRAGMA_WITHIN_BYTES: usize = 2_000;

/// Whether the line may contain valid syntax that the grammar rejects.
pub fn appears_on(language: Language, line: &str) -> bool {
    match language {
        Language::TypeScript | Language::Tsx => has(line, &TYPESCRIPT),
        // The grammar also rejects a class field that has neither a value nor a semicolon.
        Language::JavaScript => {
            has(line, &JAVASCRIPT) || line.chars().all(|c| c.is_alphanumeric() || "#_$".contains(c))
        }
        Language::Python => is_newer_python(line),
        // The grammar rejects `new` with a value, and a method with type parameters.
        Language::Go => line.contains("new(") || line.starts_with("func (") && line.contains('['),
        Language::Rust => false,
    }
}

/// Whether the file is in another dialect: Flow, or a template of Django or Jinja.
pub fn is_other_dialect(language: Language, text: &str) -> bool {
    let head = &text[..text.floor_char_boundary(PRAGMA_WITHIN_BYTES)];
    language == Language::JavaScript
        && (head.contains("@flow")
            || text.starts_with("type ")
            || has(text, &FLOW)
            || head.contains("{% "))
}

/// Whether this file lists all the valid syntax that the language's grammar rejects. The other
/// grammars reject too much for such a list.
pub fn are_all_known(language: Language, line: &str) -> bool {
    let count = |brackets: [char; 3]| line.matches(brackets).count();
    match language {
        // Python's grammar also wrongly enforces indentation inside brackets.
        Language::Python => count(['(', '[', '{']) == count([')', ']', '}']),
        Language::JavaScript => true,
        Language::TypeScript | Language::Tsx | Language::Rust | Language::Go => false,
    }
}

/// Whether the line may use Python that is newer than the grammar: defaults of type parameters,
/// template strings, lazy imports, bare lists of exceptions, or unpacking in a comprehension.
fn is_newer_python(line: &str) -> bool {
    let starts = |words: &[&str]| words.iter().any(|word| line.starts_with(word));
    let is_template = |(at, _)| {
        let prefix = line[..at].rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
        ["t", "rt", "tr"].iter().any(|known| prefix.eq_ignore_ascii_case(known))
    };
    let is_generic = line.find(['[', '(']).is_some_and(|at| line[at..].starts_with('['));
    starts(&["def ", "async def ", "class ", "type "]) && is_generic
        || starts(&["lazy ", "except"])
        || line.match_indices(['"', '\'']).any(is_template)
        || has(line, &["[*", "(*", "{*"])
}

fn has(text: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| text.contains(part))
}
