//! Tells SQL that writes from SQL that reads.

use super::in_list;

const WRITES: &str = "insert update delete drop truncate alter create replace merge upsert grant \
    revoke rename call exec execute do load import restore reindex cluster refresh comment \
    reassign flush purge kill shutdown optimize repair remove put undrop overwrite msck";
/// These write even in the middle of a statement, such as after `WITH`, `EXPLAIN ANALYZE` or `IF`.
const NESTED_WRITES: &str = "insert update delete merge drop truncate alter";
const WRITING_FUNCTIONS: &str = "pg_terminate_backend pg_cancel_backend setval lo_unlink \
    dblink_exec pg_drop_replication_slot pg_promote drop_chunks";

/// Whether any statement in `sql` changes data, a schema or a server.
pub fn is_write_statement(sql: &str) -> bool {
    !writing_verbs(sql).is_empty()
}

/// The verb of each statement that writes. Dialects differ on where a string or a comment ends,
/// so the text is read both ways.
pub(super) fn writing_verbs(sql: &str) -> Vec<String> {
    let readings = [words(sql, false), words(sql, true)];
    let statements = readings.iter().flat_map(|words| words.split(|word| word == ";"));
    statements.filter_map(writing_verb).map(str::to_owned).collect()
}

fn writing_verb(words: &[String]) -> Option<&str> {
    let start = words.iter().position(|word| word != "(")?;
    let words = &words[start..];
    let first = words[0].as_str();
    let has = |list: &str| words.iter().any(|word| in_list(word, list));
    let second = words.get(1).map_or("", String::as_str);
    let writes = match first {
        "create" => !in_list(second, "temp temporary"),
        "copy" => {
            let before_query = words.iter().take_while(|word| !in_list(word, "select to"));
            before_query.into_iter().any(|word| in_list(word, "from into"))
        }
        "set" => in_list(second, "global persist password"),
        "reset" => in_list(second, "master slave replica"),
        "vacuum" => second == "full",
        "select" => has(WRITING_FUNCTIONS) || has("into") && !has("outfile dumpfile temp @"),
        "explain" if !has("analyze analyse") => return None,
        "show" | "describe" | "desc" | "help" => return None,
        _ => in_list(first, WRITES),
    };
    if writes {
        return Some(first);
    }
    // `FOR UPDATE` takes a lock, and `truncate(` and `insert(` are functions.
    words.windows(3).find_map(|three| {
        let verb = in_list(&three[1], NESTED_WRITES)
            && !in_list(&three[0], "for key on as select , .")
            && !in_list(&three[2], "( , = . )")
            && (three[2] != "from" || three[1] == "delete");
        verb.then_some(three[1].as_str())
    })
}

/// Splits SQL into lower-case words and punctuation, with `?` for whatever is quoted, and no
/// comments.
fn words(sql: &str, mysql: bool) -> Vec<String> {
    let mut words = Vec::new();
    let mut rest = sql;
    let after =
        |text: &'_ str, end: &str| text.find(end).map_or(text.len(), |index| index + end.len());
    let in_word = |character: char| character.is_alphanumeric() || character == '_';
    while let Some(character) = rest.chars().next() {
        let dashes = rest.strip_prefix("--");
        let length = if dashes.is_some_and(|rest| !mysql || rest.starts_with(char::is_whitespace))
            || mysql && character == '#'
        {
            after(rest, "\n")
        } else if let Some(code) = rest.strip_prefix("/*!") {
            // MySQL runs what such a comment holds.
            rest.len() - code.trim_start_matches(|character: char| character.is_ascii_digit()).len()
        } else if let Some(comment) = rest.strip_prefix("/*") {
            2 + after(comment, "*/")
        } else if matches!(character, '\'' | '"' | '`') {
            words.push("?".into());
            let mut escaped = false;
            let end = rest[1..].find(|next| {
                let ends = next == character && !escaped;
                escaped = mysql && next == '\\' && !escaped;
                ends
            });
            end.map_or(rest.len(), |end| end + 2)
        } else if in_word(character) {
            let length = rest.find(|character| !in_word(character)).unwrap_or(rest.len());
            let word = rest[..length].to_lowercase();
            words.push(if word == "go" { ";".into() } else { word });
            length
        } else if rest.starts_with("\\copy") {
            words.push(";".into());
            1
        } else if character == '\\' {
            // A client's own command, such as `\c shop`, needs no semicolon.
            words.push(";".into());
            rest.find(['\n', ';']).unwrap_or(rest.len())
        } else {
            if ";(),.=@".contains(character) {
                words.push(character.into());
            }
            character.len_utf8()
        };
        rest = &rest[length..];
    }
    words
}
