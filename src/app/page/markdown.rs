//! Reads an answer as Markdown, for the page to build with text nodes.
//!
//! The person approves what the page shows, so the outline may drop nothing but Markdown's own
//! punctuation. Every piece of text is a slice of the source. Links, images and HTML stay as typed.

use std::ops::Range;

use drawbridge_api::page::{MarkdownElement as Element, MarkdownPart as Part};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

/// Deeper nesting would squeeze the text out of view.
const MAX_DEPTH: usize = 12;
/// The only characters that formatting may drop from the source.
const MARKUP: &str = "#*_~`>-+=|: \t\r\n";

struct Outline<'a> {
    source: &'a str,
    parts: Vec<Part>,
    /// The source up to here is shown, or is only markup.
    shown: usize,
}

/// Turns Markdown into a flat list of element starts, texts and element ends. Returns `None` if the
/// text has no formatting, or if formatting it would hide some of it.
pub fn outline(source: &str) -> Option<Vec<Part>> {
    let mut outline = Outline { source, parts: Vec::new(), shown: 0 };
    let mut events = Parser::new_ext(source, Options::ENABLE_TABLES).into_offset_iter();
    let mut depth = 0;
    while let Some((event, range)) = events.next() {
        match event {
            Event::Start(tag) => match element_for(&tag, source.get(range.clone())?) {
                Some(element) => {
                    depth += 1;
                    (depth <= MAX_DEPTH).then_some(())?;
                    outline.open(element, &tag, range)?;
                }
                None => {
                    events.find(|(event, other)| {
                        *event == Event::End(tag.to_end()) && *other == range
                    });
                    outline.text(range)?;
                }
            },
            Event::End(_) => {
                depth -= 1;
                outline.parts.push(Part::Close);
            }
            Event::Code(_) => {
                let ticks =
                    source.get(range.clone())?.bytes().take_while(|&byte| byte == b'`').count();
                outline.element(Element::Code, range.start + ticks..range.end - ticks)?;
            }
            Event::Rule => outline.parts.extend([Part::Open(Element::Rule), Part::Close]),
            _ => outline.text(range)?,
        }
    }
    outline.skip_to(source.len())?;
    let is_formatting =
        |part: &Part| matches!(part, Part::Open(element) if *element != Element::Paragraph);
    outline.parts.iter().any(is_formatting).then_some(outline.parts)
}

/// The element for a tag, or `None` if the tag's source is shown as typed.
fn element_for(tag: &Tag, typed: &str) -> Option<Element> {
    Some(match tag {
        Tag::Paragraph | Tag::HtmlBlock => Element::Paragraph,
        Tag::Heading { .. } => Element::Heading,
        Tag::BlockQuote(_) => Element::Quote,
        Tag::CodeBlock(_) => Element::CodeBlock,
        Tag::List(None) => Element::List,
        Tag::List(Some(_)) => Element::NumberedList,
        Tag::Item => Element::Item,
        Tag::Table(_) => Element::Table,
        Tag::TableHead => Element::HeaderRow,
        Tag::TableRow => Element::Row,
        Tag::TableCell => Element::Cell,
        // In an answer about code, underscores are mostly part of a name such as `__init__`.
        Tag::Emphasis if typed.starts_with('*') => Element::Emphasis,
        Tag::Strong if typed.starts_with('*') => Element::Strong,
        _ => return None,
    })
}

impl Outline<'_> {
    /// Opens an element. An item's number and a code block's language are shown as typed.
    fn open(&mut self, element: Element, tag: &Tag, range: Range<usize>) -> Option<()> {
        self.parts.push(Part::Open(element));
        let typed = self.source.get(range.clone())?;
        let label = match tag {
            Tag::Item => {
                typed.split_whitespace().next().filter(|marker| marker.ends_with(['.', ')']))
            }
            Tag::CodeBlock(CodeBlockKind::Fenced(_)) => {
                typed.lines().next().map(|fence| fence.trim().trim_start_matches(['`', '~']).trim())
            }
            _ => None,
        };
        let Some(label) = label.filter(|label| !label.is_empty()) else { return Some(()) };
        let start = range.start + typed.find(label)?;
        self.element(Element::Label, start..start + label.len())
    }

    fn element(&mut self, element: Element, content: Range<usize>) -> Option<()> {
        self.parts.push(Part::Open(element));
        self.text(content)?;
        self.parts.push(Part::Close);
        Some(())
    }

    fn text(&mut self, Range { mut start, end }: Range<usize>) -> Option<()> {
        // A backslash is more often part of a path or a pattern than an escape.
        if self.source.get(self.shown..start)?.ends_with('\\') {
            start -= 1;
        }
        self.skip_to(start)?;
        let text = self.source.get(start..end)?;
        match self.parts.last_mut() {
            Some(Part::Text(earlier)) => earlier.push_str(text),
            _ => self.parts.push(Part::Text(text.to_owned())),
        }
        self.shown = end;
        Some(())
    }

    /// Returns `None` if the source that is not yet shown, up to `position`, has more than markup.
    fn skip_to(&self, position: usize) -> Option<()> {
        let skipped = self.source.get(self.shown..position)?;
        skipped.chars().all(|character| MARKUP.contains(character)).then_some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sketch(source: &str) -> Option<String> {
        let parts = outline(source)?.into_iter().map(|part| match part {
            Part::Open(element) => format!("{element:?}{{"),
            Part::Text(text) => text,
            Part::Close => "}".to_owned(),
        });
        Some(parts.collect())
    }

    #[test]
    fn formats_an_answer_and_keeps_numbers_and_languages_as_typed() {
        assert_eq!(
            sketch("# Ports\n\n3. **one**\n7) `two`\n\n```rust ignore\nlet a;\n```").unwrap(),
            "Heading{Ports}NumberedList{Item{Label{3.}Strong{one}}}\
             NumberedList{Item{Label{7)}Code{two}}}CodeBlock{Label{rust ignore}let a;\n}"
        );
        assert_eq!(
            sketch("| a | b |\r\n|---|--:|\r\n| 1 |\r\n").unwrap(),
            "Table{HeaderRow{Cell{a}Cell{b}}Row{Cell{1}Cell{}}}"
        );
    }

    #[test]
    fn links_images_html_entities_and_names_stay_as_typed() {
        for typed in [
            "[the *docs*](https://example.invalid \"title\")",
            "[![alt](https://example.invalid/a.png)](b)",
            "<https://example.invalid> <b hidden>x</b> <!-- note -->",
            "&#x202e; &amp; __init__.py C:\\*.txt",
        ] {
            assert_eq!(sketch(&format!("# {typed}")), Some(format!("Heading{{{typed}}}")));
        }
    }

    #[test]
    fn text_that_formatting_would_hide_is_not_formatted() {
        for source in [
            "# Hi\n\n[unused]: send-the-keys",
            "| a |\n|---|\n| 1 | an extra cell |",
            &format!("{} deep", ">".repeat(10_000)),
            "No formatting.\n\nAt all.",
        ] {
            assert_eq!(sketch(source), None);
        }
    }

    proptest::proptest! {
        #![proptest_config(drawbridge_test_support::seeded())]

        #[test]
        fn only_markup_is_ever_dropped(
            source in "(# |- |1\\. |> |```|\\|-\\||\\[a\\]: |[ab1é\u{200b}&;<>!()\\[\\]*_`|\\\\ \t]|\n|\n){0,30}",
        ) {
            let content = |text: &str| text.replace(|character| MARKUP.contains(character), "");
            if let Some(parts) = outline(&source) {
                let texts = parts.into_iter().filter_map(|part| match part {
                    Part::Text(text) => Some(text),
                    Part::Open(_) | Part::Close => None,
                });
                assert_eq!(content(&texts.collect::<String>()), content(&source));
            }
        }
    }
}
