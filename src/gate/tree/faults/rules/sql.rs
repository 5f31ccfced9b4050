//! SQL built from strings.

use super::{Call, Certainty, Fault, Rule};
use crate::tree::faults::kinds::Family;
use crate::tree::faults::value::{Taint, mentions, split_last};

static RULE: Rule = Rule {
    id: "code.sql",
    cwe: 89,
    python: "Keep the SQL constant and bind the values: execute(\"… WHERE id = ?\", (value,)), \
        with your driver's placeholder (?, %s or :name). Take a table or column name from a fixed list.",
    script: "Keep the SQL constant and bind the values: query(\"… WHERE id = $1\", [value]), with \
        your driver's placeholder ($1 or ?). Take a table or column name from a fixed list.",
    rust: "Keep the SQL constant and bind the values: a placeholder (?1 or $1) with params![value] \
        or .bind(value). Take a table or column name from a fixed list.",
    go: "Keep the SQL constant and bind the values: db.Query(\"… WHERE id = $1\", value), with your \
        driver's placeholder ($1 or ?). Take a table or column name from a fixed list.",
};

const OBJECTS: &[&str] =
    &["table", "index", "view", "database", "schema", "user", "role", "trigger"];
/// The first word of each kind of statement, with words of which one must follow. This tells SQL
/// from prose.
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
    let is_fragment = matches!(call.name, "whereRaw" | "orWhereRaw" | "havingRaw" | "orderByRaw")
        || matches!((call.family, call.name), (Family::Python, "RawSQL" | "extra"));
    let query = match (call.family, call.name) {
        (Family::Python, "extra") => {
            let parts = ["where", "select", "tables", "order_by"].map(|key| call.keyword(key));
            parts.into_iter().flatten().max_by_key(|part| part.taint)
        }
        (Family::Go, name) if name.ends_with("Context") => call.positional(1),
        _ => call.first(),
    };
    let query = query.filter(|value| value.taint > Taint::Fixed)?;
    if !is_fragment && !takes_query(call.name) {
        return None;
    }
    let api = call.name;
    if !is_fragment && !is_statement(query.skeleton()) {
        let is_database = matches!(api, "execute" | "executescript" | "query" | "raw")
            && mentions(split_last(call.owner).1, &DATABASE_WORDS);
        // An object of filters may also be input, but a bare value is more likely to be the query
        // itself.
        let is_bare = query.skeleton.is_none() && query.path.is_some();
        let message = format!("`{api}` seems to take its SQL from outside input.");
        return RULE
            .fault(Certainty::Possible, message)
            .filter(|_| is_database && is_bare && query.taint == Taint::Input);
    }
    let skeleton = query.as_part();
    let holes = skeleton
        .char_indices()
        .filter_map(|(at, character)| Some((at, Taint::of_hole(character)?)));
    let holes = holes.filter(|&(_, taint)| taint > Taint::Fixed).take(MAX_HOLES);
    let mut certainties =
        holes.filter_map(|(at, taint)| certainty(&skeleton[..at], taint)).peekable();
    certainties.peek()?;
    match certainties.any(|level| level == Certainty::Certain) {
        true => RULE
            .fault(Certainty::Certain, format!("`{api}` gets SQL with a value spliced into it.")),
        false => {
            RULE.fault(Certainty::Possible, format!("`{api}` gets SQL that is built from strings."))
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
        || matches!(
            name.trim_end_matches("Context"),
            "Query" | "QueryRow" | "Exec" | "Prepare" | "Raw"
        )
}

fn is_statement(skeleton: &str) -> bool {
    // Skeletons of Python strings keep their escape sequences.
    let skeleton = skeleton.replace("\\n", " ");
    let mut words = skeleton
        .split(|character: char| character.is_whitespace() || "(*".contains(character))
        .filter(|word| !word.is_empty());
    let Some(verb) = words.next() else { return false };
    let is_sentence = verb.starts_with(char::is_uppercase)
        && verb.ends_with(char::is_lowercase)
        && !skeleton.contains(['=', '*']);
    let statement = STATEMENTS.iter().find(|(known, _)| known.eq_ignore_ascii_case(verb));
    statement.filter(|_| !is_sentence).is_some_and(|(_, followers)| {
        words.any(|word| followers.iter().any(|follower| follower.eq_ignore_ascii_case(word)))
    })
}

/// How certain it is that splicing something in after the SQL `before` is a fault. Only a value can
/// be bound as a parameter. A name or a clause has to be spliced in, so that only warns.
fn certainty(before: &str, taint: Taint) -> Option<Certainty> {
    let is_quoted = memchr::memchr_iter(b'\'', before.as_bytes()).count() % 2 == 1;
    let lead = before.trim_end_matches(|character: char| {
        character.is_whitespace() || "\"\\%".contains(character)
    });
    let last_word = lead.rsplit(char::is_whitespace).next().unwrap_or_default();
    let is_value =
        is_quoted || lead.ends_with(['=', '<', '>']) || last_word.eq_ignore_ascii_case("like");
    match taint {
        Taint::Input => Some(Certainty::Certain),
        // The number or name of a placeholder.
        _ if !is_quoted && before.ends_with(['$', '?', ':', '@']) => None,
        Taint::Unknown if is_value => Some(Certainty::Certain),
        _ => Some(Certainty::Possible),
    }
}
