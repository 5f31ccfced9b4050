//! Tells a dead link from a quiet one. The wait for an answer is counted in ticks, so that a stall
//! in this node is not mistaken for a silent peer. A quiet link does not tick, to save power.

use std::time::Duration;

use drawbridge_model::network::LinkSignal;
use drawbridge_model::wire::Frame;
use tokio::time::Instant;

pub struct Heartbeat {
    reader: Reader,
    last_heard: Instant,
    has_heard_since_tick: bool,
    /// Ticks since an answer was first wanted, while none has come.
    ticks_unanswered: Option<u32>,
    next_beat: Instant,
    /// Whether the next tick must send a beat, as after a ping from the peer.
    owes_beat: bool,
}

/// What the link's reading side is doing.
#[derive(PartialEq, Eq)]
enum Reader {
    Waiting,
    MidFrame,
    /// Nothing is read while a frame is being handled, so silence does not mean a dead link.
    Handling,
}

#[derive(Debug, PartialEq, Eq)]
pub struct LinkDead;

pub const TICK: Duration = Duration::from_secs(1);
const BEAT_EVERY: Duration = Duration::from_secs(10);
/// After this much silence, the peer's beat is overdue.
const MAX_SILENCE: Duration = Duration::from_secs(11);
/// The link is dead after more than this many ticks without an answer.
const GRACE_TICKS: u32 = 5;

impl Heartbeat {
    pub fn new(now: Instant) -> Self {
        Self {
            reader: Reader::Waiting,
            last_heard: now,
            has_heard_since_tick: false,
            ticks_unanswered: None,
            next_beat: now + BEAT_EVERY,
            owes_beat: false,
        }
    }

    pub fn note_bytes(&mut self, now: Instant) {
        (self.reader, self.last_heard) = (Reader::MidFrame, now);
        (self.has_heard_since_tick, self.ticks_unanswered) = (true, None);
    }

    pub fn begin_handling(&mut self, frame: &Frame, now: Instant) {
        self.reader = Reader::Handling;
        self.owes_beat |= *frame == Frame::Ping;
        // Beating in step with the peer lets each computer wake once for both beats.
        if *frame == Frame::Beat && self.next_beat < now + BEAT_EVERY / 2 {
            self.next_beat = now;
        }
    }

    pub fn end_handling(&mut self, now: Instant) {
        (self.reader, self.last_heard) = (Reader::Waiting, now);
    }

    /// Pings the peer from the next tick on, to learn within seconds whether the path works.
    pub fn expect_answer(&mut self) {
        self.ticks_unanswered.get_or_insert(0);
    }

    /// When the next tick is due, if the link is quiet. Otherwise, one is due every [`TICK`].
    pub fn quiet_until(&self) -> Option<Instant> {
        let is_quiet =
            self.reader == Reader::Waiting && self.ticks_unanswered.is_none() && !self.owes_beat;
        is_quiet.then(|| self.next_beat.min(self.last_heard + MAX_SILENCE))
    }

    /// Advances by one tick, and returns the signal to send, if any.
    pub fn tick(&mut self, now: Instant) -> Result<Option<LinkSignal>, LinkDead> {
        // A ping may be stuck behind what is being read or handled, so a beat is sent just in case.
        self.owes_beat |= self.reader != Reader::Waiting && self.has_heard_since_tick;
        if self.reader != Reader::Handling {
            self.has_heard_since_tick = false;
            if now >= self.last_heard + MAX_SILENCE {
                // The beat is already one second late, which counts as the first tick.
                self.ticks_unanswered.get_or_insert(1);
            }
            self.ticks_unanswered = self.ticks_unanswered.map(|ticks| ticks + 1);
        }
        let signal = match self.ticks_unanswered {
            Some(ticks) if ticks > GRACE_TICKS => return Err(LinkDead),
            Some(1..) => LinkSignal::Ping,
            _ if self.owes_beat || now >= self.next_beat => LinkSignal::Beat,
            _ => return Ok(None),
        };
        // After answering the peer's beat, wait a second longer so that the peer is first again.
        let follows_peer = now < self.last_heard + TICK;
        self.next_beat = now + if follows_peer { MAX_SILENCE } else { BEAT_EVERY };
        self.owes_beat = false;
        Ok(Some(signal))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Simulates one minute. Returns the second at which the link was found dead, if it was, and
    /// the numbers of ticks and signals.
    fn run(mut before_tick: impl FnMut(&mut Heartbeat, u32, Instant)) -> (Option<u32>, u32, u32) {
        let start = Instant::now();
        let (mut heartbeat, mut ticks, mut signals) = (Heartbeat::new(start), 0, 0);
        for second in 1..=60 {
            let now = start + TICK * second;
            before_tick(&mut heartbeat, second, now);
            if heartbeat.quiet_until().is_none_or(|until| until <= now) {
                ticks += 1;
                let Ok(signal) = heartbeat.tick(now) else { return (Some(second), ticks, signals) };
                signals += u32::from(signal.is_some());
            }
        }
        (None, ticks, signals)
    }

    fn receive(heartbeat: &mut Heartbeat, frame: Frame, now: Instant) {
        heartbeat.note_bytes(now);
        heartbeat.begin_handling(&frame, now);
        heartbeat.end_handling(now);
    }

    #[test]
    fn a_silent_link_is_dead_and_sooner_when_an_answer_is_wanted() {
        assert_eq!(run(|_, _, _| {}), (Some(15), 6, 5));
        assert_eq!(run(|heartbeat, _, _| heartbeat.expect_answer()), (Some(6), 6, 5));
    }

    #[test]
    fn a_quiet_link_ticks_only_to_follow_the_peers_beat_and_every_ping_is_answered() {
        let beating = |heartbeat: &mut Heartbeat, second, now| {
            if second % 10 == 7 {
                receive(heartbeat, Frame::Beat, now);
            }
        };
        assert_eq!(run(beating), (None, 6, 6));
        assert_eq!(run(|heartbeat, _, now| receive(heartbeat, Frame::Ping, now)), (None, 60, 60));
    }

    #[test]
    fn a_reply_to_our_beat_is_not_answered_again() {
        let start = Instant::now();
        let (mut heartbeat, now) = (Heartbeat::new(start), start + BEAT_EVERY);
        assert_eq!(heartbeat.tick(now), Ok(Some(LinkSignal::Beat)));
        receive(&mut heartbeat, Frame::Beat, now);
        assert_eq!(heartbeat.quiet_until(), Some(now + BEAT_EVERY));
    }

    #[test]
    fn a_slow_frame_a_slow_disk_or_our_own_stall_does_not_kill_the_link() {
        assert_eq!(run(|heartbeat, _, now| heartbeat.note_bytes(now)), (None, 60, 60));
        let stalled = |heartbeat: &mut Heartbeat, _, now| {
            heartbeat.begin_handling(&Frame::Ping, now);
            heartbeat.expect_answer();
        };
        assert_eq!(run(stalled), (None, 60, 60));
        let start = Instant::now();
        assert_eq!(Heartbeat::new(start).tick(start + TICK * 60), Ok(Some(LinkSignal::Ping)));
    }
}
