//! Finds the line and column of a byte offset incrementally, starting from the previous one.

/// A byte offset with its line and column. Both count from 1, and the column counts characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextPosition {
    pub position: usize,
    pub line: usize,
    pub column: usize,
}

impl Default for TextPosition {
    fn default() -> Self {
        Self { position: 0, line: 1, column: 1 }
    }
}

impl TextPosition {
    pub fn moved_to(self, text: &[u8], position: usize) -> Self {
        let passed = &text[position.min(self.position)..position.max(self.position)];
        let breaks = memchr::memchr_iter(b'\n', passed).count();
        let (line, column) = match (breaks, position < self.position) {
            (0, false) => (self.line, self.column + characters(passed)),
            (0, true) => (self.line, self.column.saturating_sub(characters(passed))),
            (_, is_back) => {
                let start = memchr::memrchr(b'\n', &text[..position]).map_or(0, |at| at + 1);
                let line = if is_back { self.line - breaks } else { self.line + breaks };
                (line, 1 + characters(&text[start..position]))
            }
        };
        Self { position, line, column }
    }
}

fn characters(utf8: &[u8]) -> usize {
    // Count in short runs, so that each count fits in a byte and the loop can be vectorised.
    let starts = |run: &[u8]| run.iter().map(|byte| u8::from(byte & 0xc0 != 0x80)).sum::<u8>();
    utf8.chunks(128).map(|run| usize::from(starts(run))).sum()
}
