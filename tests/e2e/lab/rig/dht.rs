use std::net::{Ipv4Addr, SocketAddrV4};

use futures_util::future::join_all;

use super::{Host, Namespace, Program};

/// The interpreter that Debian's `python3-libtorrent` is built for, whatever else is on the path.
pub const DEBIAN_PYTHON: &str = "/usr/bin/python3";
const NODES: u8 = 8;
/// A node is told of these, and must find the others.
const BOOTSTRAP_NODES: usize = 2;

/// A private DHT, each node in a /24 of its own.
pub struct Dht {
    pub addresses: Vec<SocketAddrV4>,
    mainline: Vec<mainline::async_dht::AsyncDht>,
    _libtorrent: Option<Program>,
}

impl Dht {
    pub fn of_mainline(backbone: &Namespace) -> Self {
        let (host, addresses) = host_with_addresses(backbone, 0);
        host.namespace.enter();
        // A node with no bootstrap list would take every client into its routing table.
        let start = |own: &SocketAddrV4| {
            let others: Vec<_> = addresses.iter().filter(|address| *address != own).collect();
            let mut node = mainline::Dht::builder();
            node.server_mode().bootstrap(&others).port(own.port());
            node.bind_address(*own.ip()).public_ip(*own.ip()).build().unwrap().as_async()
        };
        let mainline: Vec<_> = addresses.iter().map(start).collect();
        // The first to start found nobody, so all look again.
        let lookups = join_all(mainline.iter().map(|node| node.find_node(mainline::Id::random())));
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(lookups);
        Self { addresses, mainline, _libtorrent: None }
    }

    /// A DHT of libtorrent nodes, which is what most of the public DHT runs.
    pub fn of_libtorrent(backbone: &Namespace) -> Self {
        let (host, addresses) = host_with_addresses(backbone, 16);
        let mut command = host.namespace.command(DEBIAN_PYTHON);
        command.args(["-c", include_str!("libtorrent_dht.py")]);
        let mut program = Program::start(command.args(addresses.iter().map(ToString::to_string)));
        program.await_output("ready");
        Self { addresses, mainline: Vec::new(), _libtorrent: Some(program) }
    }

    pub fn bootstrap(&self) -> &[SocketAddrV4] {
        &self.addresses[..BOOTSTRAP_NODES]
    }

    pub fn stop_bootstrap_nodes(&mut self) {
        self.mainline.drain(..BOOTSTRAP_NODES);
    }
}

/// libtorrent answers no other network from an address on loopback, so the nodes get a host.
fn host_with_addresses(backbone: &Namespace, block: u8) -> (Host, Vec<SocketAddrV4>) {
    let host = Host::public(backbone, &format!("dht{block}"), &format!("198.19.{block}"));
    backbone.ip(&format!("route add 198.19.{block}.0/20 via {}", host.ip));
    let ips = (1..=NODES).map(|number| Ipv4Addr::new(198, 19, block + number, 1));
    let commands: Vec<_> = ips.clone().map(|ip| format!("address add {ip}/32 dev eth0")).collect();
    host.namespace.ip(&commands.join("\n"));
    (host, ips.map(|ip| SocketAddrV4::new(ip, 6881)).collect())
}
