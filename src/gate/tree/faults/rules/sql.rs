//! SQL built from strings.

use super::{Call, Fault, Grade, Rule};
use crate::tree::faults::value::{Risk, mentions, split_last};

static RULE: Rule = Rule {
    id: "code.sql",
    cwe: 89,
    python: "Keep the SQL constant and bind the values: execute(\"… WHERE id = ?\", (value,)), \
        with your driver's placeholder (?, %s or :name). Take a table or column name from a fixed list.",
    script: "Keep the SQL constant and bind the values: query(\"… WHERE id = $1\", [value]), with \
        your driver's placeholder ($1 or ?). Take a table or column name from a fixed list.",
    rust: "Keep the SQL constant and bind the values: a placeholder (?1 or $1) with params![value] \
        or .bind(value). Take a table or column name from a fixed list.",
};

const OBJECTS: &[&str] =
    &["table", "index", "view", "database", "schema", "user", "role", "trigger"];
/// A statement's first word, and the words of which one must follow, to tell it from prose.
const STATEMENTS: [(&str, &[&str]); 10] = [
    ("select", &["from"]),
    ("with", &["select"]),
    ("insert", &["into"]),
    ("replace", &["into"]),
    ("merge", &["into"]),
    ("update", &["set"]),
    ("delete", &["from"]),
    ("create", OBJECTS),
    ("drop", OBJECTS),
    ("alter", OBJECTS),
];
const MAX_HOLES: usize = 32;
const DATABASE_WORDS: [&str; 8] =
    ["cur", "conn", "db", "sql", "pool", "knex", "prisma", "sequelize"];

pub fn of_call(call: &Call) -> Option<Fault> {
    let is_fragment = matches!(call.name, "whereRaw" | "orWhereRaw" | "havingRaw" | "orderByRaw");
    let query = call.first().filter(|it| it.risk > Risk::Fixed)?;
    if !is_fragment && !takes_query(call.name) {
        return None;
    }
    let api = call.name;
    if !is_fragment && !is_statement(query.sketch()) {
        let is_database = matches!(api, "execute" | "executescript" | "query" | "raw")
            && mentions(split_last(call.owner).1, &DATABASE_WORDS);
        // An object of filters may be input too; a bare value is more likely the query.
        let is_bare = query.sketch.is_none() && query.path.is_some();
        let message = format!("`{api}` seems to take its SQL from outside input.");
        return RULE
            .fault(Grade::Doubtful, message)
            .filter(|_| is_database && is_bare && query.risk == Risk::Input);
    }
    let sketch = query.as_part();
    let holes = sketch.char_indices().filter_map(|(at, it)| Some((at, Risk::of_hole(it)?)));
    let holes = holes.filter(|&(_, risk)| risk > Risk::Fixed).take(MAX_HOLES);
    let mut grades = holes.filter_map(|(at, risk)| grade(&sketch[..at], risk)).peekable();
    grades.peek()?;
    match grades.any(|it| it == Grade::Textbook) {
        true => {
            RULE.fault(Grade::Textbook, format!("`{api}` gets SQL with a value spliced into it."))
        }
        false => {
            RULE.fault(Grade::Doubtful, format!("`{api}` gets SQL that is built from strings."))
        }
    }
}

fn takes_query(name: &str) -> bool {
    matches!(name, "execute" | "executemany" | "executescript" | "exec_driver_sql" | "raw" | "sql")
        || matches!(name, "read_sql" | "read_sql_query" | "fetch" | "fetchrow" | "fetchval")
        || matches!(name, "query" | "prepare" | "exec" | "run" | "get" | "all" | "each" | "unsafe")
        || matches!(name, "$queryRawUnsafe" | "$executeRawUnsafe" | "any" | "one" | "none")
        || matches!(name, "query_as" | "query_scalar" | "query_row" | "query_one" | "query_opt")
        || matches!(name, "execute_batch" | "batch_execute" | "simple_query" | "sql_query")
        || matches!(name, "prepare_cached" | "query_drop" | "raw_sql" | "fetch_all" | "fetch_one")
}

fn is_statement(sketch: &str) -> bool {
    // Python's sketches keep their escapes.
    let sketch = sketch.replace("\\n", " ");
    let mut words = sketch
        .split(|it: char| it.is_whitespace() || "(*".contains(it))
        .filter(|it| !it.is_empty());
    let Some(verb) = words.next() else { return false };
    let is_sentence = verb.starts_with(char::is_uppercase)
        && verb.ends_with(char::is_lowercase)
        && !sketch.contains(['=', '*']);
    let statement = STATEMENTS.iter().find(|(known, _)| known.eq_ignore_ascii_case(verb));
    statement.filter(|_| !is_sentence).is_some_and(|(_, followers)| {
        words.any(|word| followers.iter().any(|it| it.eq_ignore_ascii_case(word)))
    })
}

/// Only a value can be bound. A name or a clause has to be spliced in, and so only warns.
fn grade(before: &str, risk: Risk) -> Option<Grade> {
    let is_quoted = memchr::memchr_iter(b'\'', before.as_bytes()).count() % 2 == 1;
    let lead = before.trim_end_matches(|it: char| it.is_whitespace() || "\"\\%".contains(it));
    let last_word = lead.rsplit(char::is_whitespace).next().unwrap_or_default();
    let is_value =
        is_quoted || lead.ends_with(['=', '<', '>']) || last_word.eq_ignore_ascii_case("like");
    match risk {
        Risk::Input => Some(Grade::Textbook),
        // The number or name of a placeholder.
        _ if !is_quoted && before.ends_with(['$', '?', ':', '@']) => None,
        Risk::Unknown if is_value => Some(Grade::Textbook),
        _ => Some(Grade::Doubtful),
    }
}
