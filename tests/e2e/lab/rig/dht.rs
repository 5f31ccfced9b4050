use std::net::{Ipv4Addr, SocketAddrV4};

use super::program::DEBIAN_PYTHON;
use super::simulated_dht::{PORT, SimulatedDht};
use super::{Host, Namespace, Program};

/// A node is told of these, and must find the others.
const BOOTSTRAP_NODES: usize = 2;

/// A private DHT.
pub struct Dht {
    /// The nodes that answer.
    pub addresses: Vec<SocketAddrV4>,
    host: Host,
    _simulation: Option<SimulatedDht>,
    _libtorrent: Option<Program>,
}

impl Dht {
    /// 300 nodes, half of which have gone but are still in the others' routing tables.
    pub fn simulated(backbone: &Namespace) -> Self {
        let ips = |hosts: std::ops::Range<u8>| -> Vec<_> {
            hosts
                .flat_map(|host| (1..16).map(move |net| Ipv4Addr::new(198, 19, net, host)))
                .collect()
        };
        let (live, dead) = (ips(1..11), ips(11..21));
        let (host, addresses) = host_with_addresses(backbone, 0, &live);
        host.namespace.enter();
        let simulation = SimulatedDht::start(&live, &dead);
        Self { addresses, host, _simulation: Some(simulation), _libtorrent: None }
    }

    /// Eight libtorrent nodes, which is what most of the public DHT runs.
    pub fn of_libtorrent(backbone: &Namespace) -> Self {
        let ips: Vec<_> = (17..25).map(|net| Ipv4Addr::new(198, 19, net, 1)).collect();
        let (host, addresses) = host_with_addresses(backbone, 16, &ips);
        let mut command = host.namespace.command(DEBIAN_PYTHON);
        command.args(["-c", include_str!("libtorrent_dht.py")]);
        let mut program = Program::start(command.args(addresses.iter().map(ToString::to_string)));
        program.await_output("ready");
        Self { addresses, host, _simulation: None, _libtorrent: Some(program) }
    }

    pub fn bootstrap(&self) -> &[SocketAddrV4] {
        &self.addresses[..BOOTSTRAP_NODES]
    }

    pub fn stop_bootstrap_nodes(&mut self) {
        for node in self.bootstrap() {
            self.host.namespace.ip(&format!("address delete {}/32 dev eth0", node.ip()));
        }
    }
}

/// libtorrent answers no other network from an address on loopback, so the nodes get a host.
fn host_with_addresses(
    backbone: &Namespace,
    block: u8,
    ips: &[Ipv4Addr],
) -> (Host, Vec<SocketAddrV4>) {
    let host = Host::public(backbone, &format!("dht{block}"), &format!("198.19.{block}"));
    backbone.ip(&format!("route add 198.19.{block}.0/20 via {}", host.ip));
    let commands: Vec<_> = ips.iter().map(|ip| format!("address add {ip}/32 dev eth0")).collect();
    host.namespace.ip(&commands.join("\n"));
    (host, ips.iter().map(|&ip| SocketAddrV4::new(ip, PORT)).collect())
}
