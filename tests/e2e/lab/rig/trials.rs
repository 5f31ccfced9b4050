//! Runs each trial on a thread and an internet of its own, several at a time.

use std::collections::BTreeSet;
use std::sync::{Condvar, Mutex};
use std::thread::{Builder, Scope, ScopedJoinHandle};
use std::time::Duration;

use super::{Internet, requirements};

/// Trials mostly wait, but each start of a node takes a core for about a second.
const TRIALS_PER_CORE: usize = 4;
const MOST_TRIALS: usize = 16;

static RUNNING: Mutex<usize> = Mutex::new(0);
static TRIAL_ENDED: Condvar = Condvar::new();

pub struct Outcome {
    pub time: Duration,
    pub path: String,
}

pub fn once(trial: impl FnOnce(&mut Internet) + Send) {
    if requirements::are_met() {
        let result = std::thread::scope(|scope| spawn(scope, test_name(), trial).join());
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }
}

/// Prints one line of results. `trial` is given its number, from 0, and fails by panicking.
pub fn ten_trials(needed: usize, trial: impl Fn(&Internet, usize) -> Outcome + Sync) {
    if !requirements::are_met() {
        return;
    }
    let (name, trial) = (test_name(), &trial);
    let mut outcomes: Vec<Outcome> = std::thread::scope(|scope| {
        let start = |number| {
            spawn(scope, format!("{name}-{number}"), move |internet| trial(internet, number))
        };
        let threads: Vec<_> = (0..10).map(start).collect();
        threads.into_iter().filter_map(|thread| thread.join().ok()).collect()
    });
    outcomes.sort_by_key(|outcome| outcome.time);
    let mut line = format!("{name}: {} of 10", outcomes.len());
    if let Some(worst) = outcomes.last() {
        let median =
            (outcomes[(outcomes.len() - 1) / 2].time + outcomes[outcomes.len() / 2].time) / 2;
        let paths = BTreeSet::from_iter(outcomes.iter().map(|outcome| outcome.path.as_str()));
        let [median, worst] = [median, worst.time].map(|time| time.as_secs_f64());
        let paths = Vec::from_iter(paths).join(" or ");
        line += &format!(", median {median:.1} s, worst {worst:.1} s, {paths}");
    }
    requirements::tell(&line);
    assert!(outcomes.len() >= needed, "{line}, but {needed} must succeed");
}

impl Outcome {
    #[track_caller]
    pub fn by(self, path: &str) -> Self {
        assert_eq!(self.path, path);
        self
    }

    #[track_caller]
    pub fn in_under(self, seconds: u64) -> Self {
        assert!(self.time <= Duration::from_secs(seconds), "it took {:.1?}", self.time);
        self
    }

    /// For a trial that runs once.
    pub fn print(self) {
        let seconds = self.time.as_secs_f64();
        requirements::tell(&format!("{}: {seconds:.1} s, {}", test_name(), self.path));
    }
}

fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    name: String,
    trial: impl FnOnce(&mut Internet) -> T + Send + 'scope,
) -> ScopedJoinHandle<'scope, T> {
    let run = || {
        let _turn = Turn::take();
        trial(&mut Internet::new())
    };
    Builder::new().name(name).spawn_scoped(scope, run).unwrap()
}

fn test_name() -> String {
    std::thread::current().name().unwrap().trim_start_matches("lab::").replace("::", ".")
}

struct Turn;

impl Turn {
    fn take() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let most = (cores * TRIALS_PER_CORE).min(MOST_TRIALS);
        *TRIAL_ENDED.wait_while(RUNNING.lock().unwrap(), |running| *running >= most).unwrap() += 1;
        Self
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        *RUNNING.lock().unwrap() -= 1;
        TRIAL_ENDED.notify_one();
    }
}
