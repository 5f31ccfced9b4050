//! A log and a source tree over a slow link, and again after a change, beside scp and rsync.

use std::path::Path;

use crate::long_link::{ROUND_TRIP_MS, bytes_on_link, distant_host, use_for_tcp};
use crate::report::{heading, verdict};
use crate::rig::{Internet, start_both};
use crate::ssh::Ssh;
use crate::support::tree;
use crate::transfer::Transfer;
use crate::workloads::{self, Workload};

const MEGABITS: usize = 20;

/// Each is run once, since the link sets the time.
pub fn measure(internet: &Internet) {
    let (distant, _provider, _line) = distant_host(internet, MEGABITS, 0.0);
    let hosts = [distant, internet.server()];
    hosts.iter().for_each(|host| use_for_tcp(host, "cubic"));
    let ssh = Ssh::start(hosts.clone());
    let mut transfer = Transfer::new(start_both(internet, hosts).into(), b"", "direct");
    let copies = tempfile::tempdir().unwrap();

    let link = format!("{MEGABITS} Mbit/s, {ROUND_TRIP_MS} ms");
    heading(&[
        &link,
        "Drawbridge",
        "rsync with zstd",
        "Times as fast",
        "Share of the size",
        "Targets",
    ]);
    let workloads: [(_, Workload); 2] =
        [("server.log", workloads::log), ("source", workloads::source_tree)];
    for (name, write) in workloads {
        let source = transfer.sender.visit().scratch.path("work").join(name);
        for is_changed in [false, true] {
            let size = write(&source, is_changed);
            let before = bytes_on_link(internet);
            let (ours, copy) = transfer.fetch(name);
            let between = bytes_on_link(internet);
            assert!(is_same(&source, &copy), "the copy differs");
            let rsync = ssh.rsync(&source, copies.path());
            let [our_bytes, rsync_bytes] = [between - before, bytes_on_link(internet) - between];
            let share = our_bytes as f64 / size as f64;
            let mut targets = vec![verdict("no slower", ours <= rsync)];
            if is_changed {
                targets.push(verdict("under 3%", share < 0.03));
            } else if source.is_file() {
                let scp = ssh.scp(&source, &copies.path().join("by-scp"));
                let target = format!("{:.1} times scp ({scp:.1} s), of 5", scp / ours);
                targets.push(verdict(&target, scp >= 5.0 * ours));
            }
            let [megabytes, our_megabytes, rsync_megabytes] =
                [size as u64, our_bytes, rsync_bytes].map(|bytes| bytes as f64 / 1e6);
            println!(
                "| {name}, {megabytes:.0} MB{} | {ours:.2} s, {our_megabytes:.2} MB | {rsync:.2} s, \
                 {rsync_megabytes:.2} MB | {:.2} | {:.1}% | {} |",
                if is_changed { ", after 1% has changed" } else { "" },
                rsync / ours,
                share * 100.0,
                targets.join(". ")
            );
        }
    }
}

fn is_same(original: &Path, copy: &Path) -> bool {
    std::fs::read(original).ok() == std::fs::read(copy).ok()
        && tree(original).into_values().flatten().eq(tree(copy).into_values().flatten())
}
