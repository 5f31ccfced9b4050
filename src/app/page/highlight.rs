//! Syntax highlighting, by the queries that come with the tree-sitter grammars. It gives only
//! positions, so it cannot change the text that the page shows.

use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use drawbridge_api::page::{Token, TokenKind};
use tree_sitter::{
    Language, ParseOptions, ParseState, Parser, Query, QueryCursor, QueryCursorOptions,
    QueryCursorState, StreamingIterator,
};

/// Code that takes longer than this to highlight stays uncoloured.
const TIME_LIMIT: Duration = Duration::from_secs(1);

struct Grammar {
    /// File extensions, and the names that a Markdown code block uses.
    names: &'static [&'static str],
    language: fn() -> Language,
    queries: &'static [&'static str],
    compiled: OnceLock<Option<Query>>,
}

const JAVASCRIPT: &str = tree_sitter_javascript::HIGHLIGHT_QUERY;
const TYPESCRIPT: &str = tree_sitter_typescript::HIGHLIGHTS_QUERY;

static GRAMMARS: [Grammar; 6] = [
    Grammar::new(
        &["go", "golang"],
        || tree_sitter_go::LANGUAGE.into(),
        &[tree_sitter_go::HIGHLIGHTS_QUERY],
    ),
    Grammar::new(
        &["rs", "rust"],
        || tree_sitter_rust::LANGUAGE.into(),
        &[tree_sitter_rust::HIGHLIGHTS_QUERY],
    ),
    Grammar::new(
        &["py", "pyi", "python"],
        || tree_sitter_python::LANGUAGE.into(),
        &[tree_sitter_python::HIGHLIGHTS_QUERY],
    ),
    Grammar::new(
        &["js", "jsx", "mjs", "cjs", "json", "javascript"],
        || tree_sitter_javascript::LANGUAGE.into(),
        &[JAVASCRIPT],
    ),
    Grammar::new(
        &["ts", "mts", "cts", "typescript"],
        || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
        &[JAVASCRIPT, TYPESCRIPT],
    ),
    Grammar::new(
        &["tsx"],
        || tree_sitter_typescript::LANGUAGE_TSX.into(),
        &[JAVASCRIPT, TYPESCRIPT],
    ),
];

/// The tokens of each fragment, in order. Empty for a language that has no grammar here.
pub fn tokens(language: &str, fragments: &[String]) -> Vec<Vec<Token>> {
    let language = language.to_ascii_lowercase();
    let grammar = GRAMMARS.iter().find(|grammar| grammar.names.contains(&language.as_str()));
    let Some((grammar, query)) = grammar.and_then(|grammar| Some((grammar, grammar.query()?)))
    else {
        return Vec::new();
    };
    let deadline = Instant::now() + TIME_LIMIT;
    fragments.iter().map_while(|text| grammar.tokens(query, text, deadline)).collect()
}

impl Grammar {
    const fn new(
        names: &'static [&'static str],
        language: fn() -> Language,
        queries: &'static [&'static str],
    ) -> Self {
        Self { names, language, queries, compiled: OnceLock::new() }
    }

    fn query(&self) -> Option<&Query> {
        let compile = || Query::new(&(self.language)(), &self.queries.join("\n")).ok();
        self.compiled.get_or_init(compile).as_ref()
    }

    fn tokens(&self, query: &Query, text: &str, deadline: Instant) -> Option<Vec<Token>> {
        let in_time = || match Instant::now() < deadline {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        };
        let mut parser = Parser::new();
        parser.set_language(&(self.language)()).ok()?;
        let mut read = |at: usize, _| text.as_bytes().get(at..).unwrap_or_default();
        let mut while_parsing = |_: &ParseState| in_time();
        let options = ParseOptions::new().progress_callback(&mut while_parsing);
        let tree = parser.parse_with_options(&mut read, None, Some(options))?;

        let mut while_matching = |_: &QueryCursorState| in_time();
        let options = QueryCursorOptions::new().progress_callback(&mut while_matching);
        let mut cursor = QueryCursor::new();
        let mut captures =
            cursor.captures_with_options(query, tree.root_node(), text.as_bytes(), options);
        // An inner capture comes after the one around it, and so paints over it.
        let mut kinds = vec![None; text.len()];
        while let Some((found, index)) = captures.next() {
            let capture = found.captures().get(*index)?;
            if let Some(kind) = kind_of(query.capture_names().get(capture.index as usize)?) {
                kinds.get_mut(capture.node.byte_range())?.fill(Some(kind));
            }
        }
        Some(merge(text, &kinds))
    }
}

fn kind_of(capture: &str) -> Option<TokenKind> {
    Some(match capture.split('.').next()? {
        "keyword" => TokenKind::Keyword,
        "string" | "escape" => TokenKind::String,
        "comment" => TokenKind::Comment,
        "number" | "constant" => TokenKind::Constant,
        "function" => TokenKind::Function,
        "type" | "constructor" => TokenKind::Type,
        _ => return None,
    })
}

/// Joins neighbouring characters of one kind. `kinds` has an entry for each byte.
fn merge(text: &str, kinds: &[Option<TokenKind>]) -> Vec<Token> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut end = 0;
    for (index, character) in text.char_indices() {
        let start = end;
        end += character.len_utf16();
        match (kinds[index], tokens.last_mut()) {
            (Some(kind), Some(last)) if last.kind == kind && last.end == start => last.end = end,
            (Some(kind), _) => tokens.push(Token { start, end, kind }),
            (None, _) => {}
        }
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_grammar_marks_keywords_and_strings_in_the_units_that_the_page_counts_in() {
        for grammar in &GRAMMARS {
            let found = tokens(grammar.names[0], &["\"😀\"; return 1".to_owned()]).concat();
            let found =
                Vec::from_iter(found.iter().map(|token| (token.start, token.end, token.kind)));
            assert_eq!(found[..2], [(0, 4, TokenKind::String), (6, 12, TokenKind::Keyword)]);
        }
        assert!(tokens("cobol", &["return".to_owned()]).is_empty());
    }
}
