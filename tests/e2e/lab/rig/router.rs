use std::cell::Cell;

use super::Host;

/// How a home router behaves. All masquerade IPv4, and forward nothing that is unsolicited.
#[derive(Clone, Copy)]
pub struct RouterModel {
    /// Gives each destination a random outside port, where others keep the host's port if it is free.
    pub randomises: bool,
    /// Treats an unsolicited packet as addressed to itself, which makes that port unavailable to
    /// the host behind it.
    pub accepts_input: bool,
    /// Like a carrier's NAT, it gives each inside port one random outside port, and forgets that
    /// 30 s after the last packet that went out.
    pub expires_ports: bool,
    pub drops_udp: bool,
    pub has_ipv6: bool,
    pub can_map_ports: bool,
    pub lan: &'static str,
}

/// Every home has the same addresses, as many real ones do, so a peer's LAN address misleads.
pub const DROPPING: RouterModel = RouterModel {
    randomises: false,
    accepts_input: false,
    expires_ports: false,
    drops_udp: false,
    has_ipv6: false,
    can_map_ports: false,
    lan: "192.168.1",
};
pub const ACCEPTING: RouterModel = RouterModel { accepts_input: true, ..DROPPING };
pub const RANDOMISING: RouterModel = RouterModel { randomises: true, ..DROPPING };
pub const CARRIER: RouterModel = RouterModel { expires_ports: true, ..DROPPING };
pub const WITHOUT_UDP: RouterModel = RouterModel { drops_udp: true, ..DROPPING };

pub struct Router {
    /// The router as its provider sees it.
    pub outside: Host,
    lan: &'static str,
    lan6: Option<String>,
    next_host: Cell<u8>,
}

impl Router {
    pub fn new(outside: Host, model: RouterModel) -> Self {
        let (namespace, lan) = (&outside.namespace, model.lan);
        namespace.set("ipv4/ip_forward", "1");
        namespace.ip(&format!(
            "link add lan type bridge mcast_snooping 0
             address add {lan}.1/24 broadcast + dev lan
             link set lan up"
        ));
        namespace.nft(&rules(model));
        if model.expires_ports {
            namespace.nft(EXPIRING_PORTS);
            namespace.set("netfilter/nf_conntrack_udp_timeout_stream", "30");
        }
        Self { outside, lan, lan6: None, next_host: Cell::new(10) }
    }

    /// `block` is a /48, of which the provider has the first address.
    pub fn with_ipv6(self, block: &str) -> Self {
        self.outside.namespace.set("ipv6/conf/all/forwarding", "1");
        self.outside.namespace.ip(&format!(
            "address add {block}::2/64 dev eth0
             address add {block}:1::1/64 dev lan
             route add default via {block}::1"
        ));
        Self { lan6: Some(format!("{block}:1")), ..self }
    }

    pub fn host(&self) -> Host {
        let mut host = Host::unplugged();
        self.plug_in(&mut host);
        host
    }

    pub fn plug_in(&self, host: &mut Host) {
        let number = self.next_host.replace(self.next_host.get() + 1);
        let namespace = &self.outside.namespace;
        namespace.connect(&format!("port{number}"), &host.namespace, "eth0");
        namespace.ip(&format!("link set port{number} master lan"));
        namespace.await_carrier("lan");
        host.take_address(format!("{}.{number}", self.lan).parse().unwrap());
        if let Some(lan6) = &self.lan6 {
            host.namespace.ip(&format!(
                "address add {lan6}::{number}/64 dev eth0
                 route add default via {lan6}::1"
            ));
        }
    }

    /// It keeps its address, and forgets every translation.
    pub fn reboot(&mut self) {
        self.outside.take_address(self.outside.ip);
    }

    pub fn forward_udp(&self, port: u16, host: &Host) {
        let rule = format!("iifname eth0 udp dport {port} dnat ip to {}", host.ip);
        self.outside.namespace.nft(&format!(
            "add rule inet filter prerouting {rule}
             add rule inet filter forward ct status dnat accept"
        ));
    }
}

/// An update of an existing element only restarts its timeout. The IP id serves as a random number.
const EXPIRING_PORTS: &str = "table ip carrier {
    map ports { typeof udp sport : udp sport; flags dynamic, timeout; timeout 30s; }
    chain forward {
        type filter hook forward priority filter
        iifname lan update @ports { udp sport : ip id | 1024 }
    }
    chain postrouting {
        type nat hook postrouting priority 99
        oifname eth0 meta l4proto udp masquerade to : udp sport map @ports
    }
}";

/// The table and the empty chains have the names that miniupnpd expects.
fn rules(model: RouterModel) -> String {
    let unsolicited = if model.accepts_input { "accept" } else { "drop" };
    let udp = if model.drops_udp { "drop" } else { "continue" };
    let ports = if model.randomises { "fully-random" } else { "" };
    format!(
        "table inet filter {{
            chain miniupnpd {{ }}
            chain prerouting_miniupnpd {{ }}
            chain postrouting_miniupnpd {{ }}
            chain input {{
                type filter hook input priority filter
                iifname eth0 ct state new {unsolicited}
            }}
            chain forward {{
                type filter hook forward priority filter; policy drop
                iifname lan oifname lan accept
                meta l4proto udp {udp}
                ct state established,related accept
                iifname lan ct state new accept
                jump miniupnpd
            }}
            chain prerouting {{
                type nat hook prerouting priority -100
                jump prerouting_miniupnpd
            }}
            chain postrouting {{
                type nat hook postrouting priority 100
                jump postrouting_miniupnpd
                oifname eth0 meta nfproto ipv4 masquerade {ports}
            }}
        }}"
    )
}
