//! A buffered reader that supports peeking.

use std::io::{self, BufRead, Read};

const BUFFER_BYTES: usize = 64 * 1024;

/// A read error is treated as the end of the input, so that everything before it is still screened.
/// [`Self::finish`] returns the error.
pub struct PeekReader<'a> {
    source: &'a mut dyn Read,
    buffer: Box<[u8]>,
    start: usize,
    end: usize,
    has_ended: bool,
    failure: Option<io::Error>,
}

/// Implements `Read` with a closure.
pub struct FnReader<F>(pub F);

impl<'a> PeekReader<'a> {
    /// `buffer` may be one that an earlier reader returned from [`Self::finish`].
    pub fn new(source: &'a mut dyn Read, buffer: Option<Box<[u8]>>) -> Self {
        let buffer = buffer.unwrap_or_else(|| vec![0; BUFFER_BYTES].into());
        Self { source, buffer, start: 0, end: 0, has_ended: false, failure: None }
    }

    /// Peeks at enough to tell any format.
    pub fn head(&mut self) -> &[u8] {
        let bytes = self.peek(BUFFER_BYTES);
        &bytes[..bytes.len().min(BUFFER_BYTES)]
    }

    /// Returns at least `wanted` bytes without consuming them, or fewer if the source ends first.
    pub fn peek(&mut self, wanted: usize) -> &[u8] {
        if self.end - self.start < wanted && !self.has_ended {
            // With room to spare, peeking far ahead at every step does not move the bytes each time.
            if self.buffer.len() < wanted {
                self.buffer = [&self.buffer[..], &vec![0; 2 * wanted]].concat().into();
            }
            if self.start == self.end || self.start + wanted > self.buffer.len() {
                self.buffer.copy_within(self.start..self.end, 0);
                (self.start, self.end) = (0, self.end - self.start);
            }
            while self.end - self.start < wanted && !self.has_ended {
                let read = self.source.read(&mut self.buffer[self.end..]);
                self.end += self.record_read(read);
            }
        }
        &self.buffer[self.start..self.end]
    }

    /// Returns the buffer for reuse, and the read error if there was one.
    pub fn finish(self) -> (Box<[u8]>, Option<io::Error>) {
        (self.buffer, self.failure)
    }

    /// Returns how many bytes were read, and notes the end of the input or an error.
    fn record_read(&mut self, read: io::Result<usize>) -> usize {
        match read {
            Ok(count @ 1..) => return count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            ending => (self.has_ended, self.failure) = (true, ending.err()),
        }
        0
    }
}

impl Read for PeekReader<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        // A large read bypasses the buffer, to avoid a copy.
        while self.start == self.end && !self.has_ended && into.len() >= BUFFER_BYTES {
            let read = self.source.read(into);
            if let count @ 1.. = self.record_read(read) {
                return Ok(count);
            }
        }
        let count = self.peek(1).read(into)?;
        self.consume(count);
        Ok(count)
    }
}

impl BufRead for PeekReader<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        Ok(self.peek(1))
    }

    fn consume(&mut self, count: usize) {
        self.start += count;
    }
}

impl<F: FnMut(&mut [u8]) -> io::Result<usize>> Read for FnReader<F> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0(into)
    }
}
