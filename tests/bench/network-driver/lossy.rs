//! A file over a long link that loses packets, beside plain TCP on the same link.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use crate::long_link::{ROUND_TRIP_MS, distant_host, use_for_tcp};
use crate::report::{heading, shrunk, take_turns, verdict};
use crate::rig::{Host, Internet, start_both};
use crate::support::noise;
use crate::transfer::Transfer;

const MEGABITS: usize = 100;
const LOSS: f64 = 0.005;
/// Cubic would take many minutes over the whole file.
const LONGEST_STREAM: Duration = Duration::from_secs(20);

pub fn measure(internet: &Internet) {
    let input = noise(shrunk(200_000_000));
    let (distant, _provider, _line) = distant_host(internet, MEGABITS, LOSS);
    let hosts = [distant, internet.server()];
    // Cubic is Linux's usual default, and the worse on this link.
    hosts.iter().for_each(|host| use_for_tcp(host, "cubic"));
    let ends = hosts.clone();
    let mut transfer = Transfer::new(start_both(internet, hosts).into(), &input, "direct");

    let plain = |congestion| stream(&ends, congestion, &input);
    let [ours, cubic, bbr] =
        take_turns([&mut || transfer.time(), &mut || plain("cubic"), &mut || plain("bbr")]);

    let link = format!("{MEGABITS} Mbit/s, {ROUND_TRIP_MS} ms, {}% loss", LOSS * 100.0);
    heading(&[&link, "Goodput", "Share of the link", "Target"]);
    let drawbridge =
        format!("Drawbridge, {} MB ({})", input.len() / 1_000_000, transfer.carriers());
    for (name, seconds, has_target) in [
        (&*drawbridge, ours, true),
        ("Plain TCP, Cubic", cubic, false),
        ("Plain TCP, BBR", bbr, false),
    ] {
        let megabits = input.len() as f64 * 8e-6 / seconds;
        let share = megabits / MEGABITS as f64;
        let target = if has_target { verdict("≥ 0.5", share >= 0.5) } else { String::new() };
        println!("| {name} | {megabits:.1} Mbit/s | {share:.2} | {target} |");
    }
}

/// Seconds for all of `input`, at the rate that it reached in `LONGEST_STREAM` at most.
fn stream([sender, receiver]: &[Host; 2], congestion: &str, input: &[u8]) -> f64 {
    receiver.namespace.enter();
    let listener = TcpListener::bind(receiver.at(0)).unwrap();
    use_for_tcp(sender, congestion);
    let began = Instant::now();
    let mut outgoing = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    use_for_tcp(sender, "cubic");
    std::thread::scope(|scope| {
        // This fails if the reader stops early.
        scope.spawn(move || outgoing.write_all(input).ok());
        let (mut incoming, mut buffer) = (listener.accept().unwrap().0, vec![0; 1 << 20]);
        let mut received = 0;
        while received < input.len() && began.elapsed() < LONGEST_STREAM {
            received += incoming.read(&mut buffer).unwrap();
        }
        began.elapsed().as_secs_f64() * input.len() as f64 / received as f64
    })
}
