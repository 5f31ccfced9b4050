//! Rounds, medians, memory and tables.

pub fn shrunk(size: usize) -> usize {
    (size / setting("BENCH_SHRINK", 1)).max(1)
}

/// Gives each contender a turn in every round, and returns the median of its seconds.
pub fn take_turns<const N: usize>(mut contenders: [&mut dyn FnMut() -> f64; N]) -> [f64; N] {
    let mut samples = [(); N].map(|()| Vec::new());
    for _ in 0..setting("BENCH_ROUNDS", 5) {
        for (contender, seconds) in contenders.iter_mut().zip(&mut samples) {
            seconds.push(contender());
        }
    }
    samples.map(|mut seconds| {
        seconds.sort_by(f64::total_cmp);
        seconds[(seconds.len() - 1) / 2].midpoint(seconds[seconds.len() / 2])
    })
}

pub fn heading(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

pub fn verdict(target: &str, is_met: bool) -> String {
    format!("{target}: {}", if is_met { "met" } else { "missed" })
}

pub fn resident_mib(pid: u32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let kib = status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap();
    kib.parse::<f64>().unwrap() / 1024.0
}

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |number| number.parse().unwrap())
}
