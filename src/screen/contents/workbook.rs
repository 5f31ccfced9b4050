//! Puts an Excel workbook's sheets together with the strings that their cells refer to.
//!
//! The strings may come after the sheets, so both are kept until the zip ends.

use std::io::{self, Read};

use super::input::ReadWith;
use super::office::{Part, SHARED};
use super::{Inspection, Unchecked};

const MAX_KEPT_BYTES: usize = 128 << 20;
const MARK: u8 = SHARED as u8;

#[derive(Default)]
pub struct Workbook {
    parts: Vec<Kept>,
    bytes: usize,
}

struct Kept {
    part: Part,
    members: Vec<String>,
    text: Vec<u8>,
}

impl Workbook {
    /// What came before a failure is kept too.
    pub fn keep(&mut self, part: Part, members: &[String], source: impl Read) -> io::Result<()> {
        let (mut text, room) = (Vec::new(), MAX_KEPT_BYTES.saturating_sub(self.bytes));
        let read = source.take(room as u64).read_to_end(&mut text);
        if room > 0 {
            // Each shared string will also need its place in a list.
            let strings = memchr::memchr_iter(MARK, &text).filter(|_| part == Part::SharedStrings);
            self.bytes += text.len() + strings.count() * size_of::<u32>();
            self.bytes += members.iter().map(String::len).sum::<usize>();
            self.parts.push(Kept { part, members: members.to_vec(), text });
        }
        if read? < room { Ok(()) } else { Err(Unchecked::TooLarge.into()) }
    }
}

impl Inspection<'_> {
    pub(super) fn read_workbook(&mut self, mut workbook: Workbook) {
        let shared = workbook.parts.iter().position(|kept| kept.part == Part::SharedStrings);
        let shared = shared.map(|index| workbook.parts.remove(index));
        let strings = shared.as_ref().map_or(&[][..], |kept| &kept.text);
        let starts = Vec::from_iter(memchr::memchr_iter(MARK, strings).map(|at| at as u32 + 1));
        let string = |index: usize| {
            let rest = &strings[starts[index] as usize..];
            &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())]
        };
        let mut is_used = vec![false; starts.len()];
        for sheet in &workbook.parts {
            let pieces = sheet.text.split(|byte| *byte == MARK).enumerate().map(|(at, piece)| {
                let index = (at % 2 == 1).then(|| str::from_utf8(piece).ok()?.parse().ok());
                let Some(index) = index.flatten().filter(|index| *index < starts.len()) else {
                    return piece;
                };
                is_used[index] = true;
                string(index)
            });
            self.read_pieces(sheet, pieces);
        }
        // A deleted cell can leave its string behind.
        if let Some(shared) = &shared {
            let mut is_used = is_used.into_iter();
            let lines = strings.split_inclusive(|byte| *byte == b'\n');
            let unused = lines.filter_map(|line| match line.strip_prefix(&[MARK]) {
                Some(string) => (is_used.next() != Some(true)).then_some(string),
                None => Some(line),
            });
            self.read_pieces(shared, unused);
        }
    }

    fn read_pieces<'a>(&mut self, part: &Kept, mut pieces: impl Iterator<Item = &'a [u8]>) {
        let mut piece: &[u8] = &[];
        let text = ReadWith(|into: &mut [u8]| {
            while piece.is_empty() {
                let Some(next) = pieces.next() else { return Ok(0) };
                piece = next;
            }
            piece.read(into)
        });
        let members = std::mem::replace(&mut self.members, part.members.clone());
        self.read_text(&mut self.budget.expanded(text));
        self.members = members;
    }
}
