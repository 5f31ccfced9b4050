//! Tells a dead link from a quiet one. Time is counted in ticks, so that a stall of this node's own
//! is not taken for the peer's.

use drawbridge_model::network::LinkSignal;

#[derive(Default)]
pub struct Heartbeat {
    reader: Reader,
    /// Ticks since any byte came.
    silent_ticks: u32,
    /// Ticks since an answer was first wanted, while none has come.
    ticks_unanswered: Option<u32>,
    ticks_since_beat: u32,
    owes_beat: bool,
}

#[derive(Default, PartialEq, Eq)]
enum Reader {
    #[default]
    Waiting,
    MidFrame,
    /// Nothing is read while a frame is being handled, so silence does not mean a dead link.
    Handling,
}

#[derive(Debug, PartialEq, Eq)]
pub struct LinkDead;

const BEAT_EVERY: u32 = 10;
const GRACE: u32 = 5;

impl Heartbeat {
    pub fn note_bytes(&mut self) {
        (self.reader, self.silent_ticks, self.ticks_unanswered) = (Reader::MidFrame, 0, None);
    }

    pub fn begin_handling(&mut self, is_ping: bool) {
        self.reader = Reader::Handling;
        self.owes_beat |= is_ping;
    }

    pub fn end_handling(&mut self) {
        self.reader = Reader::Waiting;
    }

    /// Call this when the node needs to know within seconds whether the path works.
    pub fn expect_answer(&mut self) {
        self.ticks_unanswered.get_or_insert(0);
    }

    /// Call it every second. It returns the signal to send, if any.
    pub fn tick(&mut self) -> Result<Option<LinkSignal>, LinkDead> {
        // A ping may be stuck behind what is being read or handled, so a beat is sent just in case.
        self.owes_beat |= self.reader != Reader::Waiting && self.silent_ticks == 0;
        if self.reader != Reader::Handling {
            self.silent_ticks += 1;
            self.ticks_unanswered = self.ticks_unanswered.map(|ticks| ticks + 1);
        }
        if self.silent_ticks >= BEAT_EVERY + GRACE || self.ticks_unanswered > Some(GRACE) {
            return Err(LinkDead);
        }
        self.ticks_since_beat += 1;
        let signal = match self.ticks_unanswered {
            Some(1..) => LinkSignal::Ping,
            _ if self.owes_beat || self.ticks_since_beat >= BEAT_EVERY => LinkSignal::Beat,
            _ => return Ok(None),
        };
        (self.ticks_since_beat, self.owes_beat) = (0, false);
        Ok(Some(signal))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The tick at which it is dead, if that is within a minute, and how many signals went.
    fn run(mut before_tick: impl FnMut(&mut Heartbeat, u32)) -> (Option<u32>, usize) {
        let (mut heartbeat, mut signals) = (Heartbeat::default(), 0);
        for second in 1..=60 {
            before_tick(&mut heartbeat, second);
            let Ok(signal) = heartbeat.tick() else { return (Some(second), signals) };
            signals += usize::from(signal.is_some());
        }
        (None, signals)
    }

    fn receive_frame(heartbeat: &mut Heartbeat, is_ping: bool) {
        heartbeat.note_bytes();
        heartbeat.begin_handling(is_ping);
        heartbeat.end_handling();
    }

    #[test]
    fn a_silent_link_is_dead_and_sooner_when_an_answer_is_wanted() {
        assert_eq!(run(|_, _| {}), (Some(15), 1));
        assert_eq!(run(|heartbeat, _| heartbeat.expect_answer()), (Some(6), 5));
    }

    #[test]
    fn a_quiet_link_costs_a_beat_in_ten_seconds_and_every_ping_is_answered() {
        let beating = |heartbeat: &mut Heartbeat, second| {
            if second % BEAT_EVERY == 0 {
                receive_frame(heartbeat, false);
            }
        };
        assert_eq!(run(beating), (None, 6));
        assert_eq!(run(|heartbeat, _| receive_frame(heartbeat, true)), (None, 60));
    }

    #[test]
    fn a_slow_frame_or_a_slow_disk_kills_the_link_at_neither_end() {
        assert_eq!(run(|heartbeat, _| heartbeat.note_bytes()), (None, 60));
        let stalled = |heartbeat: &mut Heartbeat, _| {
            heartbeat.begin_handling(false);
            heartbeat.expect_answer();
        };
        assert_eq!(run(stalled), (None, 60));
    }
}
