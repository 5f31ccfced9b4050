use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::time::Duration;

use super::Namespace;

/// A computer with one interface, `eth0`, in a /24 whose first address is its gateway.
#[derive(Clone)]
pub struct Host {
    pub namespace: Namespace,
    pub ip: Ipv4Addr,
}

impl Host {
    pub fn unplugged() -> Self {
        Self { namespace: Namespace::new(), ip: Ipv4Addr::UNSPECIFIED }
    }

    /// Creates the only host in `block`, on the interface `port` of its gateway.
    pub fn public(gateway: &Namespace, port: &str, block: &str) -> Self {
        let mut host = Self::unplugged();
        gateway.connect(port, &host.namespace, "eth0");
        gateway.ip(&format!("address add {block}.1/24 dev {port}"));
        host.take_address(format!("{block}.2").parse().unwrap());
        host
    }

    pub fn take_address(&mut self, ip: Ipv4Addr) {
        let [a, b, c, _] = ip.octets();
        if !self.ip.is_unspecified() {
            self.namespace.ip(&format!("address delete {}/24 dev eth0", self.ip));
        }
        self.namespace.ip(&format!(
            "address add {ip}/24 broadcast + dev eth0
             route add default via {a}.{b}.{c}.1"
        ));
        self.ip = ip;
    }

    /// Changes the address, as a new DHCP lease does. On a router, the kernel then forgets every
    /// translation.
    pub fn renumber(&mut self) {
        self.take_address(Ipv4Addr::from_bits(self.ip.to_bits() + 50));
    }

    pub fn unplug(&mut self) {
        self.namespace.ip("link delete eth0");
        self.ip = Ipv4Addr::UNSPECIFIED;
    }

    pub fn limit_upload(&self, megabits: u32) {
        let limit = format!("tbf rate {megabits}mbit burst 32k latency 100ms");
        self.namespace.tc(&format!("qdisc replace dev eth0 root {limit}"));
    }

    /// A read gives up after a second.
    pub fn udp(&self, local: &str) -> UdpSocket {
        self.namespace.enter();
        let socket = UdpSocket::bind(local).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(1))).unwrap();
        socket
    }

    pub fn at(&self, port: u16) -> SocketAddr {
        (self.ip, port).into()
    }
}
