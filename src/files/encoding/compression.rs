//! zstd, at a level that follows the link's speed.

use std::io::{self, Write};
use std::time::Duration;

use zstd::stream::raw::{DParameter, Decoder};
use zstd::stream::write::Encoder;

/// Each compression level, with the lowest rate, in bytes per second, at which one core compresses
/// text at that level. The first level is no compression.
const LEVELS: [(i32, f64); 4] = [(0, f64::INFINITY), (1, 300e6), (3, 150e6), (7, 40e6)];
/// How long a level is measured before it is reconsidered.
const INTERVAL: Duration = Duration::from_millis(200);
/// Compression is not worthwhile if the output is larger than this share of the input.
const POOR_RATIO: f64 = 0.97;
/// A link with a longer round trip starts at the highest level, because it is seldom faster than
/// that level can compress.
const NEARBY_ROUND_TRIP: Duration = Duration::from_millis(10);
/// Limits the window that a peer's zstd stream can ask for to 8 MiB.
const MAX_WINDOW_EXPONENT: u32 = 23;

/// Lowers the level while the link waits for the compressor, and raises it while there is time to spare.
pub struct LevelChooser {
    /// The current index into `LEVELS`.
    step: usize,
    interval: Measures,
}

#[derive(Default)]
struct Measures {
    content_bytes: usize,
    sent_bytes: usize,
    encoding: Duration,
    sending: Duration,
}

/// One stream for a whole pipe, so that small files profit from each other.
#[derive(Default)]
pub(super) struct Compressor(Option<(i32, Encoder<'static, Vec<u8>>)>);

impl LevelChooser {
    pub fn new(round_trip: Duration) -> Self {
        let step = if round_trip < NEARBY_ROUND_TRIP { 1 } else { LEVELS.len() - 1 };
        Self { step, interval: Measures::default() }
    }

    pub fn level(&self) -> Option<i32> {
        (self.step > 0).then(|| LEVELS[self.step].0)
    }

    /// Records one piece: its size before and after compression, how long the link waited for it to
    /// be encoded, and how long sending it took. This may change the level.
    pub fn observe(
        &mut self,
        content_bytes: usize,
        sent_bytes: usize,
        encoding: Duration,
        sending: Duration,
    ) {
        self.interval.content_bytes += content_bytes;
        self.interval.sent_bytes += sent_bytes;
        self.interval.encoding += encoding;
        self.interval.sending += sending;
        if self.interval.encoding + self.interval.sending < INTERVAL {
            return;
        }
        let Measures { content_bytes, sent_bytes, encoding, sending } =
            std::mem::take(&mut self.interval);
        let rate = content_bytes as f64 / (encoding + sending).as_secs_f64();
        let is_poor = self.step > 0 && sent_bytes as f64 > content_bytes as f64 * POOR_RATIO;
        let link_waits = encoding * 4 > sending && self.is_at_limit(rate);
        if is_poor || link_waits {
            self.step = self.step.saturating_sub(1);
        } else if LEVELS.get(self.step + 1).is_some_and(|&(_, speed)| rate * 2.0 < speed) {
            self.step += 1;
        }
    }

    /// Whether the compressor may be what limits the rate. If the rate is far below the level's
    /// speed, the link is waiting for the disk or for the comparison instead.
    fn is_at_limit(&self, rate: f64) -> bool {
        rate * 4.0 > LEVELS[self.step].1
    }
}

impl Compressor {
    /// Appends to `output` all that the receiver needs in order to read `content` at once.
    pub fn compress(&mut self, content: &[u8], level: i32, output: &mut Vec<u8>) -> io::Result<()> {
        // A zstd frame has only one level, so a new level needs a new frame.
        if let Some((_, earlier)) = self.0.take_if(|(current, _)| *current != level) {
            output.extend(earlier.finish()?);
        }
        let (_, encoder) = match &mut self.0 {
            Some(current) => current,
            none => none.insert((level, Encoder::new(Vec::new(), level)?)),
        };
        encoder.write_all(content)?;
        encoder.flush()?;
        output.append(encoder.get_mut());
        Ok(())
    }
}

pub(super) fn decompressor() -> io::Result<Decoder<'static>> {
    let mut decoder = Decoder::new()?;
    decoder.set_parameter(DParameter::WindowLogMax(MAX_WINDOW_EXPONENT))?;
    Ok(decoder)
}

pub fn compress_frame(frame: &[u8]) -> io::Result<Vec<u8>> {
    zstd::bulk::compress(frame, 1)
}

/// Fails if the frame would be longer than `limit`.
pub fn decompress_frame(compressed: &[u8], limit: usize) -> io::Result<Vec<u8>> {
    zstd::bulk::decompress(compressed, limit)
}

#[cfg(test)]
#[test]
fn the_level_follows_the_link_and_the_content() {
    let settled = |round_trip, megabytes_per_second: f64, ratio: f64| {
        let mut chooser = LevelChooser::new(Duration::from_millis(round_trip));
        let levels = (0..12).map(|_| {
            let (level, speed) = LEVELS[chooser.step];
            let sent = 1e8 * if level == 0 { 1.0 } else { ratio };
            let sending = sent / (megabytes_per_second * 1e6);
            let [encoding, sending] =
                [(1e8 / speed - sending).max(0.0), sending].map(Duration::from_secs_f64);
            chooser.observe(100_000_000, sent as usize, encoding, sending);
            chooser.level().unwrap_or(0)
        });
        levels.skip(8).max().unwrap()
    };
    assert_eq!(settled(50, 2.5, 0.15), 7, "a slow link");
    assert_eq!(settled(1, 2.5, 0.15), 7, "a slow link nearby");
    assert_eq!(settled(50, 60.0, 0.3), 1, "a fast link far away");
    assert_eq!(settled(0, 450.0, 0.15), 0, "loopback");
    assert_eq!(settled(0, 450.0, 1.0), 0, "random data on loopback");
    assert_eq!(settled(50, 2.5, 1.0), 1, "random data is only tried now and then");
}
