use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use drawbridge_model::limits::MAX_ADDRESSES;
use drawbridge_model::network::{PathKind, PipeRoute};
use socket2::{Domain, Socket, Type};

/// Where this node listens and what it may dial.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NetworkScope {
    Loopback,
    Network,
}

const LOOKUP_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(5);

impl NetworkScope {
    /// Whether the address may be dialed. Addresses come from invites and peers, so only unicast
    /// ones are.
    pub fn may_dial(self, address: SocketAddr) -> bool {
        let ip = address.ip().to_canonical();
        let is_routable_unicast = !ip.is_unspecified()
            && !ip.is_multicast()
            && ip != Ipv4Addr::BROADCAST
            && !is_link_local(ip);
        address.port() != 0 && is_routable_unicast && (self == Self::Network || ip.is_loopback())
    }

    pub(super) fn bind(self, kind: Type, port: u16) -> io::Result<Socket> {
        let ipv4 = |ip| {
            io::Result::Ok((Socket::new(Domain::IPV4, kind, None)?, SocketAddr::from((ip, port))))
        };
        let both = || {
            let socket = Socket::new(Domain::IPV6, kind, None)?;
            socket.set_only_v6(false)?;
            io::Result::Ok((socket, SocketAddr::from((Ipv6Addr::UNSPECIFIED, port))))
        };
        let (socket, address) = match self {
            Self::Loopback => ipv4(Ipv4Addr::LOCALHOST),
            Self::Network => both().or_else(|_| ipv4(Ipv4Addr::UNSPECIFIED)),
        }?;
        // For UDP, or on Windows, reusing the address would let another program take the port.
        socket.set_reuse_address(cfg!(unix) && kind == Type::STREAM)?;
        socket.set_nonblocking(true)?;
        socket.bind(&address.into())?;
        Ok(socket)
    }

    /// Resolves `HOST:PORT`. On loopback no name is looked up, since the query would leave this
    /// computer.
    pub(super) async fn resolve(self, host_and_port: &str) -> Vec<SocketAddr> {
        if self == Self::Loopback {
            return host_and_port.parse().into_iter().collect();
        }
        let found =
            tokio::time::timeout(LOOKUP_TIMEOUT, tokio::net::lookup_host(host_and_port)).await;
        found.into_iter().flatten().flatten().take(MAX_ADDRESSES).collect()
    }

    pub(super) fn own_ips(self) -> Vec<IpAddr> {
        let interfaces = if self == Self::Network { interfaces() } else { Vec::new() };
        interfaces.iter().map(if_addrs::Interface::ip).collect()
    }

    /// The addresses at which a peer might reach this computer. IPv4 and IPv6 alternate, starting
    /// with IPv4, so that many container bridges cannot crowd out IPv6.
    pub(super) fn own_addresses(self, bound: SocketAddr) -> Vec<SocketAddr> {
        let (ipv4, ipv6): (Vec<_>, Vec<_>) = self.own_ips().into_iter().partition(IpAddr::is_ipv4);
        let ipv6 = ipv6.into_iter().filter(|_| bound.is_ipv6());
        let mut ips: Vec<_> = ipv4.into_iter().enumerate().chain(ipv6.enumerate()).collect();
        if ips.is_empty() {
            ips.push((0, Ipv4Addr::LOCALHOST.into()));
        }
        ips.sort_by_key(|&(rank, _)| rank);
        let addresses = ips.into_iter().map(|(_, ip)| SocketAddr::new(ip, bound.port()));
        addresses.take(MAX_ADDRESSES).collect()
    }
}

/// The route to `remote` without a relay.
pub(super) fn direct_route(remote: SocketAddr) -> PipeRoute {
    let is_on_lan = match remote.ip().to_canonical() {
        // A LAN's IPv6 addresses are public ones, in the same /64 as this computer's.
        IpAddr::V6(ip) if !is_private(ip.into()) => interfaces().iter().any(
            |own| matches!(own.ip(), IpAddr::V6(own) if own.segments()[..4] == ip.segments()[..4]),
        ),
        ip => is_private(ip),
    };
    PipeRoute::Direct(remote, if is_on_lan { PathKind::Lan } else { PathKind::Direct })
}

/// Whether the address is neither private nor in the range for carrier-grade NAT.
pub(super) fn is_public(ip: IpAddr) -> bool {
    let is_carrier_grade_nat =
        matches!(ip, IpAddr::V4(ip) if matches!(ip.octets(), [100, 64..128, ..]));
    !is_private(ip) && !is_carrier_grade_nat && !ip.is_unspecified()
}

fn interfaces() -> Vec<if_addrs::Interface> {
    let mut all = if_addrs::get_if_addrs().unwrap_or_default();
    all.retain(|interface| {
        interface.is_oper_up() && !interface.ip().is_loopback() && !is_link_local(interface.ip())
    });
    all
}

fn is_private(ip: IpAddr) -> bool {
    let is_local = match ip {
        IpAddr::V4(ip) => ip.is_private(),
        IpAddr::V6(ip) => ip.is_unique_local(),
    };
    is_local || ip.is_loopback() || is_link_local(ip)
}

fn is_link_local(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    }
}
