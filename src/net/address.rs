use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use serde::{Deserialize, Serialize};
use socket2::{Domain, Socket, Type};

use crate::model::limits::MAX_ADDRESSES;

/// Where this node listens and what it may dial.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Loopback,
    Network,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Path {
    Lan,
    Direct,
}

impl Scope {
    /// Addresses come from invites and peers, so only those that can be one computer are dialled.
    pub fn may_dial(self, address: SocketAddr) -> bool {
        let ip = address.ip().to_canonical();
        let one_computer = !ip.is_unspecified()
            && !ip.is_multicast()
            && ip != Ipv4Addr::BROADCAST
            && !is_link_local(ip);
        address.port() != 0 && one_computer && (self == Self::Network || ip.is_loopback())
    }

    /// A socket, and the address to bind it to.
    pub(super) fn socket(self, kind: Type, port: u16) -> io::Result<(Socket, SocketAddr)> {
        let ipv4 = |ip| Ok((Socket::new(Domain::IPV4, kind, None)?, SocketAddr::from((ip, port))));
        let both = || {
            let socket = Socket::new(Domain::IPV6, kind, None)?;
            socket.set_only_v6(false)?;
            io::Result::Ok((socket, SocketAddr::from((Ipv6Addr::UNSPECIFIED, port))))
        };
        match self {
            Self::Loopback => ipv4(Ipv4Addr::LOCALHOST),
            Self::Network => both().or_else(|_| ipv4(Ipv4Addr::UNSPECIFIED)),
        }
    }

    /// Where a peer might reach this computer, IPv4 first.
    pub(super) fn own_addresses(self, bound: SocketAddr) -> Vec<SocketAddr> {
        let interfaces = match self {
            Self::Loopback => Vec::new(),
            Self::Network => if_addrs::get_if_addrs().unwrap_or_default(),
        };
        let mut ips: Vec<IpAddr> = interfaces
            .iter()
            .filter(|interface| interface.is_oper_up())
            .map(if_addrs::Interface::ip)
            .filter(|&ip| !ip.is_loopback() && !is_link_local(ip))
            .filter(|ip| ip.is_ipv4() || bound.is_ipv6())
            .collect();
        if ips.is_empty() {
            ips.push(Ipv4Addr::LOCALHOST.into());
        }
        ips.sort_by_key(IpAddr::is_ipv6);
        ips.into_iter().take(MAX_ADDRESSES).map(|ip| SocketAddr::new(ip, bound.port())).collect()
    }
}

impl Path {
    pub fn to(address: SocketAddr) -> Self {
        let local = match address.ip().to_canonical() {
            IpAddr::V4(ip) => ip.is_private() || ip.is_loopback() || ip.is_link_local(),
            IpAddr::V6(ip) => {
                ip.is_unique_local() || ip.is_loopback() || ip.is_unicast_link_local()
            }
        };
        if local { Self::Lan } else { Self::Direct }
    }
}

fn is_link_local(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    }
}
