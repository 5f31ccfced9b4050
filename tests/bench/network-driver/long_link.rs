//! A host at the far end of a link with a long round trip.

use std::time::Duration;

use crate::rig::{Host, Internet, LongLine, Namespace, Program};

pub const ROUND_TRIP_MS: usize = 50;

/// The slow link starts at the host's provider, since TCP adapts to a queue on its own computer.
pub fn distant_host(internet: &Internet, megabits: usize, loss: f64) -> (Host, Namespace, Program) {
    let (backbone, provider) = (&internet.backbone, Namespace::forwarding());
    let delay = Duration::from_millis(ROUND_TRIP_MS as u64 / 2);
    let line = backbone.connect_distant("near", &provider, "far", LongLine { delay, loss });
    // The queue holds what the link carries in one round trip.
    let shape =
        format!("tbf rate {megabits}mbit burst 32k limit {}", megabits * 125 * ROUND_TRIP_MS);
    for (side, device, beyond) in
        [(backbone, "near", "198.18.250.0/24"), (&provider, "far", "default")]
    {
        side.ip(&format!("route add {beyond} dev {device}"));
        side.tc(&format!("qdisc add dev {device} root {shape}"));
    }
    (Host::public(&provider, "customer", "198.18.250"), provider, line)
}

/// Sets the algorithm on the route, because a namespace's default can only be one that the host
/// allows for everyone.
pub fn use_for_tcp(host: &Host, congestion: &str) {
    let route = host.namespace.ip("route show default");
    let gateway = route.split_whitespace().nth(2).unwrap();
    host.namespace.ip(&format!("route replace default via {gateway} congctl {congestion}"));
}

/// All that has crossed the link so far, in both directions and with every header.
pub fn bytes_on_link(internet: &Internet) -> u64 {
    internet.backbone.enter();
    let table = std::fs::read_to_string("/proc/thread-self/net/dev").unwrap();
    let counters = Vec::from_iter(table.split_once("near:").unwrap().1.split_whitespace());
    [counters[0], counters[8]].map(|bytes| bytes.parse::<u64>().unwrap()).iter().sum()
}
