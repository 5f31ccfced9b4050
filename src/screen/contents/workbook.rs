//! Joins an Excel workbook's sheets with the shared strings that their cells refer to.
//!
//! The strings may come after the sheets, so both are buffered until the zip ends.

use std::io::{self, Read};

use super::input::FnReader;
use super::office::{OfficePart, SHARED_STRING_MARK};
use super::{FileScan, Unchecked};

const MAX_BUFFERED_BYTES: usize = 128 << 20;
const MARK: u8 = SHARED_STRING_MARK as u8;

#[derive(Default)]
pub struct Workbook {
    parts: Vec<BufferedPart>,
    bytes: usize,
}

struct BufferedPart {
    part: OfficePart,
    members: Vec<String>,
    text: Vec<u8>,
}

impl Workbook {
    /// Buffers the text of one part. Text that was read before a failure is kept too.
    pub fn keep(
        &mut self,
        part: OfficePart,
        members: &[String],
        source: impl Read,
    ) -> io::Result<()> {
        let (mut text, room) = (Vec::new(), MAX_BUFFERED_BYTES.saturating_sub(self.bytes));
        let read = source.take(room as u64).read_to_end(&mut text);
        if room > 0 {
            // Each shared string will also need an entry in an index.
            let strings =
                memchr::memchr_iter(MARK, &text).filter(|_| part == OfficePart::SharedStrings);
            self.bytes += text.len() + strings.count() * size_of::<u32>();
            self.bytes += members.iter().map(String::len).sum::<usize>();
            self.parts.push(BufferedPart { part, members: members.to_vec(), text });
        }
        if read? < room { Ok(()) } else { Err(Unchecked::TooLarge.into()) }
    }
}

impl FileScan<'_> {
    /// Screens each sheet with its shared strings filled in, and then the strings that no cell
    /// uses.
    pub(super) fn read_workbook(&mut self, mut workbook: Workbook) {
        let shared = workbook.parts.iter().position(|kept| kept.part == OfficePart::SharedStrings);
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

    fn read_pieces<'a>(&mut self, part: &BufferedPart, mut pieces: impl Iterator<Item = &'a [u8]>) {
        let mut piece: &[u8] = &[];
        let text = FnReader(|into: &mut [u8]| {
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
