//! Tells a dead link from a quiet one. Time is counted in ticks, so that a stall of this node's own
//! is not taken for the peer's.

use drawbridge_model::network::LinkSignal;

#[derive(Default)]
pub struct Heartbeat {
    reader: Reader,
    /// Ticks since any byte came.
    silent: u32,
    /// Ticks since an answer was first wanted, while none has come.
    wanted: Option<u32>,
    since_beat: u32,
    owes_beat: bool,
}

#[derive(Default, PartialEq, Eq)]
enum Reader {
    #[default]
    Waiting,
    MidFrame,
    /// It does not read meanwhile, so silence means nothing.
    Handling,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Dead;

const BEAT_EVERY: u32 = 10;
const GRACE: u32 = 5;

impl Heartbeat {
    pub fn hear_bytes(&mut self) {
        (self.reader, self.silent, self.wanted) = (Reader::MidFrame, 0, None);
    }

    pub fn begin_handling(&mut self, is_ping: bool) {
        self.reader = Reader::Handling;
        self.owes_beat |= is_ping;
    }

    pub fn end_handling(&mut self) {
        self.reader = Reader::Waiting;
    }

    /// There is a reason to know within seconds whether the path works.
    pub fn doubt(&mut self) {
        self.wanted.get_or_insert(0);
    }

    /// Call it every second. Gives what to send.
    pub fn tick(&mut self) -> Result<Option<LinkSignal>, Dead> {
        // A ping may be stuck behind what is being read or handled, so it is answered unseen.
        self.owes_beat |= self.reader != Reader::Waiting && self.silent == 0;
        if self.reader != Reader::Handling {
            self.silent += 1;
            self.wanted = self.wanted.map(|ticks| ticks + 1);
        }
        if self.silent >= BEAT_EVERY + GRACE || self.wanted > Some(GRACE) {
            return Err(Dead);
        }
        self.since_beat += 1;
        let signal = match self.wanted {
            Some(1..) => LinkSignal::Ping,
            _ if self.owes_beat || self.since_beat >= BEAT_EVERY => LinkSignal::Beat,
            _ => return Ok(None),
        };
        (self.since_beat, self.owes_beat) = (0, false);
        Ok(Some(signal))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The tick at which it is dead, if that is within a minute, and how many signals went.
    fn run(mut before_tick: impl FnMut(&mut Heartbeat, u32)) -> (Option<u32>, usize) {
        let (mut pulse, mut signals) = (Heartbeat::default(), 0);
        for second in 1..=60 {
            before_tick(&mut pulse, second);
            let Ok(signal) = pulse.tick() else { return (Some(second), signals) };
            signals += usize::from(signal.is_some());
        }
        (None, signals)
    }

    fn hear_frame(pulse: &mut Heartbeat, is_ping: bool) {
        pulse.hear_bytes();
        pulse.begin_handling(is_ping);
        pulse.end_handling();
    }

    #[test]
    fn silence_is_death_and_sooner_when_an_answer_is_wanted() {
        assert_eq!(run(|_, _| {}), (Some(15), 1));
        assert_eq!(run(|pulse, _| pulse.doubt()), (Some(6), 5));
    }

    #[test]
    fn a_quiet_link_costs_a_beat_in_ten_seconds_and_every_ping_is_answered() {
        let beating = |pulse: &mut Heartbeat, second| {
            if second % BEAT_EVERY == 0 {
                hear_frame(pulse, false);
            }
        };
        assert_eq!(run(beating), (None, 6));
        assert_eq!(run(|pulse, _| hear_frame(pulse, true)), (None, 60));
    }

    #[test]
    fn a_slow_frame_or_a_slow_disk_kills_the_link_at_neither_end() {
        assert_eq!(run(|pulse, _| pulse.hear_bytes()), (None, 60));
        let stalled = |pulse: &mut Heartbeat, _| {
            pulse.begin_handling(false);
            pulse.doubt();
        };
        assert_eq!(run(stalled), (None, 60));
    }
}
