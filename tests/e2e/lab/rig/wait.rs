use std::time::{Duration, Instant};

/// Many trials wait at once, and closer polling would take the cores from their nodes.
const POLL: Duration = Duration::from_millis(100);

#[track_caller]
pub fn within<T>(seconds: u64, awaited: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(seconds);
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "waited {seconds} s for {awaited}");
        std::thread::sleep(POLL);
    }
}

pub fn pause(seconds: u64) {
    std::thread::sleep(Duration::from_secs(seconds));
}
