//! Extracts the text of one XML part of a Word, Excel, PowerPoint or OpenDocument file.
//!
//! These formats split a word into runs wherever its style or editing history changes. Here each
//! paragraph becomes a line, and each table row becomes a line of tab-separated cells.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read, Take};

use quick_xml::Reader;
use quick_xml::escape::{resolve_xml_entity, unescape};
use quick_xml::events::{BytesStart, Event};

use super::Unchecked;

/// A marker that starts each of a workbook's shared strings. In a sheet, it surrounds the index of
/// a shared string.
pub const SHARED_STRING_MARK: char = '\u{1}';
const NAMESPACES: [&str; 3] =
    ["schemas.openxmlformats.org/", "purl.oclc.org/ooxml/", "urn:oasis:names:tc:opendocument:"];
/// The attributes in which people's own text is kept, such as a link's address.
const TEXT_ATTRIBUTES: [&str; 9] =
    ["href", "instr", "descr", "title", "tooltip", "display", "formula", "string-value", "prompt"];
/// The longest tag, paragraph or cell.
const MAX_PIECE_BYTES: usize = 16 << 20;
const MAX_ELEMENT_DEPTH: usize = 1024;
/// Excel's own limits.
const MAX_COLUMNS: usize = 16_384;
const MAX_ROWS: usize = 1_048_576;
/// OpenDocument writes identical neighbouring cells as one. More copies than this would reveal
/// nothing new.
const MAX_COPIES: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum OfficePart {
    Document,
    Sheet,
    SharedStrings,
}

/// A reader that turns one XML part into plain text.
pub struct PartText<R> {
    xml: Reader<Take<R>>,
    event: Vec<u8>,
    depth: usize,
    has_ended: bool,
    layout: TextLayout,
}

#[derive(Default)]
struct TextLayout {
    lines: VecDeque<u8>,
    /// The text of the current paragraph or cell.
    text: String,
    /// Formulas and attributes. They are output last, so that they do not split a sentence or a
    /// table.
    notes: String,
    cell: Option<Cell>,
    rows: usize,
    /// The column of the next cell, and the one that the current line has reached.
    column: usize,
    tabs: usize,
}

struct Cell {
    is_shared: bool,
    copies: usize,
}

/// Identifies a part by its root element. Other parts, such as styles and settings, are read as
/// plain text.
pub fn part_of(head: &[u8]) -> Option<OfficePart> {
    let head = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head);
    let mut xml = Reader::from_reader(head.starts_with(b"<").then_some(head)?);
    let root = loop {
        match xml.read_event().ok()? {
            Event::Start(root) => break root,
            Event::Decl(_) | Event::PI(_) | Event::Text(_) | Event::Comment(_) => {}
            _ => return None,
        }
    };
    let part = match root.local_name().into_inner() {
        "worksheet" => OfficePart::Sheet,
        "sst" => OfficePart::SharedStrings,
        "document" | "hdr" | "ftr" | "footnotes" | "endnotes" | "comments" | "sld" | "notes"
        | "wsDr" | "dataModel" | "document-content" | "document-styles" | "manifest" => {
            OfficePart::Document
        }
        _ => return None,
    };
    NAMESPACES.iter().any(|namespace| root.attributes_raw().contains(namespace)).then_some(part)
}

impl<R: BufRead> PartText<R> {
    pub fn new(part: R) -> Self {
        let mut xml = Reader::from_reader(part.take(0));
        xml.config_mut().expand_empty_elements = true;
        Self { xml, event: Vec::new(), depth: 0, has_ended: false, layout: TextLayout::default() }
    }

    fn read_event(&mut self) -> io::Result<()> {
        self.event.clear();
        self.xml.get_mut().set_limit(MAX_PIECE_BYTES as u64);
        let (event, layout) = (self.xml.read_event_into(&mut self.event), &mut self.layout);
        let longest = layout.text.len().max(layout.notes.len());
        if self.xml.get_ref().limit() == 0
            || longest > MAX_PIECE_BYTES
            || self.depth > MAX_ELEMENT_DEPTH
        {
            return Err(Unchecked::TooLarge.into());
        }
        match event.map_err(io::Error::other)? {
            Event::Start(element) => {
                self.depth += 1;
                layout.start(&element)?;
            }
            Event::End(element) => {
                self.depth = self.depth.saturating_sub(1);
                layout.end(element.local_name().into_inner());
            }
            // The indentation of the XML itself.
            Event::Text(text) if text.contains('\n') && text.trim_ascii().is_empty() => {}
            Event::Text(text) => layout.add(&text),
            Event::CData(text) => layout.add(&text),
            Event::GeneralRef(name) => match name.resolve_char_ref() {
                Ok(Some(character)) => layout.add(character.encode_utf8(&mut [0; 4])),
                _ => layout.add(resolve_xml_entity(&name).unwrap_or(" ")),
            },
            Event::Comment(text) | Event::DocType(text) => layout.note(&text),
            Event::Decl(_) | Event::PI(_) | Event::Empty(_) => {}
            Event::Eof => {
                self.has_ended = true;
                layout.end_paragraph();
                layout.lines.extend(layout.notes.as_bytes());
            }
        }
        Ok(())
    }
}

impl<R: BufRead> Read for PartText<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.layout.lines.is_empty() && !self.has_ended {
            self.read_event()?;
        }
        self.layout.lines.read(into)
    }
}

impl TextLayout {
    fn start(&mut self, element: &BytesStart) -> io::Result<()> {
        let name = element.local_name().into_inner();
        let mut cell = Cell { is_shared: false, copies: 1 };
        let mut row = 0;
        for attribute in element.attributes().with_checks(false).flatten() {
            let value = &*attribute.value;
            match (name, attribute.key.local_name().into_inner()) {
                ("row", "r") => row = value.parse().unwrap_or(0).min(MAX_ROWS),
                ("c", "r") => self.column = column_of(value),
                ("c", "t") => cell.is_shared = value == "s",
                (_, "number-columns-repeated") => cell.copies = value.parse().unwrap_or(1),
                (_, key) if TEXT_ATTRIBUTES.contains(&key) => {
                    self.note(&unescape(value).unwrap_or(value.into()));
                }
                _ => {}
            }
        }
        match name {
            "c" | "tc" | "table-cell" | "covered-table-cell" | "si" => self.cell = Some(cell),
            // The file omits empty rows. Add them back, so that a finding's line number is its row.
            "row" => (self.rows + 1..row).for_each(|_| self.end_row()),
            "tab" => self.text.push('\t'),
            "br" | "cr" | "line-break" => self.text.push('\n'),
            "noBreakHyphen" => self.text.push('-'),
            "s" | "del" | "rPh" | "note" | "annotation" => self.text.push(' '),
            // OpenDocument lists its encrypted parts in its manifest.
            "encryption-data" => return Err(Unchecked::Encrypted.into()),
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, name: &str) {
        match name {
            "c" | "tc" | "table-cell" | "covered-table-cell" => self.end_cell(),
            "row" | "tr" | "table-row" => self.end_row(),
            "si" => {
                let line = format!("{SHARED_STRING_MARK}{}\n", self.take_cell_text());
                self.lines.extend(line.as_bytes());
            }
            "f" | "formula" | "formula1" | "formula2" | "oddHeader" | "oddFooter" => {
                let formula = std::mem::take(&mut self.text);
                self.note(&formula);
            }
            "p" | "h" | "comment" if self.cell.is_none() => self.end_paragraph(),
            "p" | "h" | "del" | "posOffset" | "align" | "author" | "creator" | "date" => {
                self.text.push(' ');
            }
            _ => {}
        }
    }

    /// Appends text, with a word processor's curly quotes and no-break spaces turned back into
    /// ASCII.
    fn add(&mut self, text: &str) {
        self.text.extend(text.chars().map(|character| match character {
            '\u{2018}' | '\u{2019}' => '\'',
            '\u{201c}'..='\u{201e}' => '"',
            '\u{a0}' | SHARED_STRING_MARK => ' ',
            _ => character,
        }));
    }

    fn note(&mut self, text: &str) {
        self.notes.extend([&text.replace(SHARED_STRING_MARK, " "), "\n"]);
    }

    fn end_paragraph(&mut self) {
        self.lines.extend(self.text.as_bytes());
        self.lines.push_back(b'\n');
        self.text.clear();
    }

    fn end_cell(&mut self) {
        let Cell { is_shared, copies } =
            self.cell.take().unwrap_or(Cell { is_shared: false, copies: 1 });
        let text = self.take_cell_text();
        let text = if is_shared {
            format!("{SHARED_STRING_MARK}{text}{SHARED_STRING_MARK}")
        } else {
            text
        };
        for copy in 0..if text.is_empty() { 0 } else { copies.clamp(1, MAX_COPIES) } {
            let gap = (self.column + copy).saturating_sub(self.tabs);
            self.lines.extend(std::iter::repeat_n(b'\t', gap).chain(text.bytes()).chain([b'\t']));
            self.tabs += gap + 1;
        }
        self.column = self.column.saturating_add(copies).min(MAX_COLUMNS);
    }

    fn end_row(&mut self) {
        self.lines.push_back(b'\n');
        self.rows += 1;
        self.column = 0;
        self.tabs = 0;
    }

    /// Returns the cell's text on one line. An opening quote is dropped, since it would turn the
    /// following cells into one quoted field.
    fn take_cell_text(&mut self) -> String {
        let text = self.text.replace("_x000D_", " ").replace(['\t', '\r', '\n'], " ");
        self.text.clear();
        text.trim_start_matches([' ', '"']).trim_end().to_owned()
    }
}

/// The column index, counted from 0, of a reference such as `AB12`.
fn column_of(reference: &str) -> usize {
    let letters = reference.bytes().take(3).take_while(u8::is_ascii_uppercase);
    letters.fold(0, |column, letter| column * 26 + usize::from(letter - b'A') + 1).saturating_sub(1)
}
