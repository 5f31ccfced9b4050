//! One reader for gzip, bzip2, xz and zstd.

use std::io::{self, BufRead, Read};

use bzip2::bufread::BzDecoder;
use flate2::bufread::GzDecoder;
use lzma_rust2::XzReader;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::limits::ExpansionBudget;
use super::{Extent, Unchecked};

/// The largest decompression window. It is enough for `xz -9` and `zstd --long`.
const MAX_WINDOW_BYTES: u32 = 128 << 20;
/// Starting a stream takes time even if it is empty, so it counts as this many expanded bytes.
pub const BYTES_PER_STREAM: usize = 4096;

#[derive(Clone, Copy)]
pub enum Compression {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

/// Reads concatenated streams as one, as `cat` and parallel compressors produce them. It also skips
/// the zeros that BSD tar pads them with, which the libraries' own readers reject.
pub struct Decompressor<'a, R: BufRead> {
    compression: Compression,
    extent: Extent,
    budget: &'a ExpansionBudget,
    /// `None` after the last stream.
    stream: Option<Stream<R>>,
}

enum Stream<R: BufRead> {
    Gzip(Box<GzDecoder<R>>),
    Bzip2(BzDecoder<R>),
    Xz(Box<XzReader<R>>),
    Zstd(Box<FrameDecoder>, R),
    /// A skippable zstd frame, which has no content.
    Skipped(R),
}

impl<'a, R: BufRead> Decompressor<'a, R> {
    pub fn new(
        compression: Compression,
        extent: Extent,
        input: R,
        budget: &'a ExpansionBudget,
    ) -> io::Result<Self> {
        Ok(Self { compression, extent, budget, stream: Some(Stream::start(compression, input)?) })
    }

    /// The original file name, if this is a gzip stream that records one.
    pub fn stored_name(&self) -> Option<&[u8]> {
        let Some(Stream::Gzip(decoder)) = &self.stream else { return None };
        decoder.header()?.filename()
    }
}

impl<R: BufRead> Read for Decompressor<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while let Some(mut stream) = self.stream.take() {
            let count = stream.read(into)?;
            if count > 0 || into.is_empty() {
                self.stream = Some(stream);
                return Ok(count);
            }
            let mut input = stream.finish()?;
            if self.extent == Extent::WholeInput && has_more_than_zeros(&mut input)? {
                self.budget.spend(BYTES_PER_STREAM)?;
                self.stream = Some(Stream::start(self.compression, input)?);
            }
        }
        Ok(0)
    }
}

impl<R: BufRead> Stream<R> {
    fn start(compression: Compression, input: R) -> io::Result<Self> {
        Ok(match compression {
            Compression::Gzip => Self::Gzip(Box::new(GzDecoder::new(input))),
            Compression::Bzip2 => Self::Bzip2(BzDecoder::new(input)),
            Compression::Xz => {
                Self::Xz(Box::new(XzReader::new_mem_limit(input, false, MAX_WINDOW_BYTES >> 10)))
            }
            Compression::Zstd => Self::start_zstd(input)?,
        })
    }

    fn start_zstd(mut input: R) -> io::Result<Self> {
        let mut decoder = FrameDecoder::new();
        decoder.set_max_window_size(MAX_WINDOW_BYTES.into());
        match decoder.init(&mut input) {
            Ok(()) => Ok(Self::Zstd(Box::new(decoder), input)),
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => {
                let skipped = io::copy(&mut input.by_ref().take(length.into()), &mut io::sink())?;
                let is_complete = skipped == u64::from(length);
                is_complete.then_some(Self::Skipped(input)).ok_or(Unchecked::Damaged.into())
            }
            Err(FrameDecoderError::WindowSizeTooBig { .. }) => Err(Unchecked::TooLarge.into()),
            Err(error) => Err(io::Error::other(error)),
        }
    }

    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Gzip(decoder) => decoder.read(into),
            Self::Bzip2(decoder) => decoder.read(into),
            Self::Xz(decoder) => decoder.read(into).map_err(|error| match error.kind() {
                io::ErrorKind::OutOfMemory => Unchecked::TooLarge.into(),
                _ => error,
            }),
            Self::Zstd(decoder, input) => {
                while decoder.can_collect() == 0 && !decoder.is_finished() {
                    let one = BlockDecodingStrategy::UptoBlocks(1);
                    decoder.decode_blocks(&mut *input, one).map_err(io::Error::other)?;
                }
                decoder.read(into)
            }
            Self::Skipped(_) => Ok(0),
        }
    }

    fn finish(self) -> io::Result<R> {
        match self {
            Self::Gzip(decoder) => Ok(decoder.into_inner()),
            Self::Bzip2(decoder) => Ok(decoder.into_inner()),
            Self::Xz(decoder) => Ok(decoder.into_inner()),
            Self::Zstd(decoder, input) => match decoder.get_checksum_from_data() {
                stated @ Some(_) if stated != decoder.get_calculated_checksum() => {
                    Err(Unchecked::Damaged.into())
                }
                _ => Ok(input),
            },
            Self::Skipped(input) => Ok(input),
        }
    }
}

/// Skips zero bytes, and returns whether any input is left.
fn has_more_than_zeros(input: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let bytes = input.fill_buf()?;
        match bytes.iter().take_while(|byte| **byte == 0).count() {
            0 => return Ok(!bytes.is_empty()),
            zeros => input.consume(zeros),
        }
    }
}
