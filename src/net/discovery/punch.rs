//! UDP hole punching, which opens a path through two routers.
//!
//! A router that accepts unsolicited input gives the port to the first packet that it sees, so a
//! packet that arrives before its own side has sent one ruins the attempt. Each side therefore
//! first *primes* its router with a packet whose TTL is too low to reach the other side. It says so
//! in its DHT record, and only then does the other side send probes. A link that has just died has
//! already sent early packets, so each attempt uses a new port.
//!
//! If one router picks a random port for each destination, the two sides use a *birthday punch*.
//! The side behind that router opens many ports (it *scatters*), and the other side probes many
//! random ports (it *sprays*), so that one probe is very likely to hit an open port.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::time::{Duration, Instant};

use drawbridge_model::{Bytes, PublicKey, RendezvousSide, RendezvousSides};
use futures_util::future::select_all;
use tokio::net::UdpSocket;
use tokio::sync::SemaphorePermit;
use tokio::time::sleep;

use super::DiscoveryContext;
use super::outside::{ExternalAddress, ping};
use super::record::PunchState;
use crate::NetworkScope;
use crate::address::is_public;

/// What this side does next, given its own external address and the other side's record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PunchStep {
    /// Keep the external port open.
    Wait,
    Prime(SocketAddrV4),
    Probe(SocketAddrV4),
    /// The birthday punch, on the side whose router randomises ports: open many ports.
    Scatter(SocketAddrV4),
    /// The birthday punch, on the other side: try many ports.
    Spray(SocketAddrV4),
    /// Both routers randomise ports.
    Impossible(SocketAddrV4),
}

/// One attempt to punch a hole.
pub struct Punch<'a> {
    pub context: &'a DiscoveryContext,
    pub peer: Option<PublicKey>,
    pub sides: &'a RendezvousSides,
    pub socket: &'a UdpSocket,
    pub outside: ExternalAddress,
    /// A DHT node to ping, which keeps the external port open.
    pub dht_node: SocketAddrV4,
    pub priming_ttl: u32,
}

/// The other side's probe arrived from `remote`, at `scattered` if that is set and otherwise at the
/// attempt's own socket.
pub struct PunchHit {
    pub remote: SocketAddrV4,
    pub scattered: Option<UdpSocket>,
}

pub const FULL_TTL: u32 = 64;
/// A probe is too short for QUIC to answer, in case one arrives late.
const PROBE_BYTES: usize = 16;
/// Routers forget an unanswered packet after about 30 s.
const PRIME_EVERY: Duration = Duration::from_secs(10);
const PROBE_EVERY: Duration = Duration::from_millis(250);
const REPLY_COUNT: usize = 4;
const REPLY_EVERY: Duration = Duration::from_millis(30);
/// With this many sockets and `SPRAYED_PORTS` probes, 98 birthday punches in 100 succeed.
const SCATTERED_SOCKETS: u64 = 256;
const SPRAYED_PORTS: usize = 1024;
const SPRAY_BURST: usize = 8;
const SPRAY_EVERY: Duration = Duration::from_millis(40);
/// A mapped port or IPv6 gets this long to make the birthday punch needless.
const SCATTER_DELAY: Duration = Duration::from_secs(2);
/// Descriptors that scattering leaves for pipes and files.
const SPARE_DESCRIPTORS: u64 = 128;

impl PunchStep {
    pub fn of(ours: ExternalAddress, theirs: PunchState) -> Self {
        // A private external address is valid only if the DHT itself is on a private network.
        let public = |external: &ExternalAddress| is_public((*external.address.ip()).into());
        let may_dial = |external: &ExternalAddress| {
            NetworkScope::Network.may_dial(external.address.into())
                && !external.address.ip().is_loopback()
                && (public(external) || !public(&ours))
        };
        let Some(ExternalAddress { address, randomising }) = theirs.outside.filter(may_dial) else {
            return Self::Wait;
        };
        match (theirs.primed == Some(ours.address), ours.randomising, randomising) {
            // Scattering is what primes this side, and is done only once the peer is known to be
            // there.
            (false, true, false) => Self::Wait,
            (false, ..) => Self::Prime(address),
            (true, false, false) => Self::Probe(address),
            (true, true, false) => Self::Scatter(address),
            (true, false, true) => Self::Spray(address),
            (true, true, true) => Self::Impossible(address),
        }
    }

    /// How long an attempt may last once it has reached this step.
    pub fn time_limit(self) -> Option<Duration> {
        match self {
            Self::Wait | Self::Prime(_) | Self::Impossible(_) => None,
            Self::Probe(_) => Some(Duration::from_secs(12)),
            Self::Scatter(_) | Self::Spray(_) => Some(Duration::from_secs(30)),
        }
    }
}

impl Punch<'_> {
    /// Runs until a probe arrives. `confirm` is called once this side is primed.
    pub async fn perform(&self, step: PunchStep, confirm: impl Fn(SocketAddrV4)) -> PunchHit {
        let target = match step {
            PunchStep::Wait => return self.keep_priming(None, || {}).await,
            PunchStep::Impossible(target) => {
                return self.keep_priming(Some(target), || confirm(target)).await;
            }
            PunchStep::Scatter(target) => return self.scatter(target, || confirm(target)).await,
            PunchStep::Prime(target) | PunchStep::Probe(target) | PunchStep::Spray(target) => {
                target
            }
        };
        let probe = probe(&self.sides.ours, target);
        let sending = async {
            match step {
                PunchStep::Probe(_) => loop {
                    send(self.socket, &probe, target, FULL_TTL).await;
                    confirm(target);
                    sleep(PROBE_EVERY).await;
                },
                PunchStep::Spray(_) => {
                    confirm(target);
                    if let Some(_permit) = self.birthday_permit().await {
                        self.spray(&probe, *target.ip()).await;
                    }
                }
                _ => {}
            }
            self.keep_priming(Some(target), || confirm(target)).await
        };
        let remote = tokio::select! {
            never = sending => return never,
            remote = self.receive_probe(self.socket) => remote,
        };
        reply(self.socket, &probe, remote).await;
        PunchHit { remote, scattered: None }
    }

    async fn keep_priming(&self, target: Option<SocketAddrV4>, primed: impl Fn()) -> PunchHit {
        loop {
            if let Some(target) = target {
                send(self.socket, &[0], target, self.priming_ttl).await;
                primed();
            }
            // A priming packet expires before a carrier's NAT, which would then forget the port.
            send(self.socket, &ping(Bytes::random().0), self.dht_node, FULL_TTL).await;
            sleep(PRIME_EVERY).await;
        }
    }

    /// Waits until no other birthday punch is running. `None` if this peer is over its rate limit.
    async fn birthday_permit(&self) -> Option<SemaphorePermit<'_>> {
        let permit = self.context.birthday_slot.acquire().await.ok()?;
        self.context.birthday_rate_limit.try_acquire(self.peer, Instant::now()).then_some(permit)
    }

    async fn spray(&self, probe: &[u8], host: Ipv4Addr) {
        let ports = std::iter::repeat_with(|| u16::from_le_bytes(Bytes::random().0));
        for (count, port) in ports.filter(|&port| port >= 1024).take(SPRAYED_PORTS).enumerate() {
            send(self.socket, probe, SocketAddrV4::new(host, port), FULL_TTL).await;
            if (count + 1) % SPRAY_BURST == 0 {
                sleep(SPRAY_EVERY).await;
            }
        }
    }

    async fn scatter(&self, target: SocketAddrV4, primed: impl Fn()) -> PunchHit {
        sleep(SCATTER_DELAY).await;
        let permit = self.birthday_permit().await;
        let count = permit.as_ref().map_or(0, |_| sockets_within(descriptor_limit()));
        let mut sockets: Vec<_> = (0..count).map_while(|_| socket().ok()).collect();
        if sockets.is_empty() {
            return self.keep_priming(Some(target), || {}).await;
        }
        let probe = probe(&self.sides.ours, target);
        let sending = async {
            // A carrier-grade NAT may be too many hops away for priming. By the third pass the
            // other side has sprayed, so a packet with the full TTL can do no harm and may get
            // through.
            for ttl in [self.priming_ttl; 2].into_iter().chain(std::iter::repeat(FULL_TTL)) {
                for socket in &sockets {
                    send(socket, &probe, target, ttl).await;
                }
                primed();
                sleep(PRIME_EVERY).await;
            }
            std::future::pending().await
        };
        let receiving =
            select_all(sockets.iter().map(|socket| Box::pin(self.receive_probe(socket))));
        let (remote, index) = tokio::select! {
            never = sending => never,
            (remote, index, _) = receiving => (remote, index),
        };
        let socket = sockets.swap_remove(index);
        reply(&socket, &probe, remote).await;
        PunchHit { remote, scattered: Some(socket) }
    }

    async fn receive_probe(&self, socket: &UdpSocket) -> SocketAddrV4 {
        receive_probe(socket, probe(&self.sides.theirs, self.outside.address)).await
    }
}

async fn receive_probe(socket: &UdpSocket, expected: [u8; PROBE_BYTES]) -> SocketAddrV4 {
    let mut packet = [0; PROBE_BYTES + 1];
    loop {
        if let Ok((length, SocketAddr::V4(from))) = socket.recv_from(&mut packet).await
            && packet[..length] == expected
        {
            return from;
        }
    }
}

pub fn socket() -> io::Result<UdpSocket> {
    let socket = std::net::UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
    socket.set_nonblocking(true)?;
    UdpSocket::from_std(socket)
}

/// Sends a packet with this TTL. Errors are ignored, since a packet that cannot be sent is as good
/// as lost, and every packet is repeated.
pub async fn send(socket: &UdpSocket, packet: &[u8], to: SocketAddrV4, ttl: u32) {
    if socket.set_ttl(ttl).is_ok() {
        socket.send_to(packet, to).await.ok();
    }
}

/// Answers a probe with several of this side's own. It leaves the socket at the full TTL, ready for
/// QUIC.
async fn reply(socket: &UdpSocket, probe: &[u8], to: SocketAddrV4) {
    for _ in 0..REPLY_COUNT {
        send(socket, probe, to, FULL_TTL).await;
        sleep(REPLY_EVERY).await;
    }
}

/// The bytes of a probe. It is valid for only one of the receiver's attempts, and only ever yields
/// an address to dial.
fn probe(sender: &RendezvousSide, receiver: SocketAddrV4) -> [u8; PROBE_BYTES] {
    let digest = sender.derive("probe", receiver.to_string().as_bytes());
    *digest.0.first_chunk().expect("a digest is longer than a probe")
}

/// How many sockets to scatter, given the limit on open files.
fn sockets_within(descriptor_limit: Option<u64>) -> u64 {
    let room = |limit: u64| limit.saturating_sub(SPARE_DESCRIPTORS) / 2;
    descriptor_limit.map_or(SCATTERED_SOCKETS, room).min(SCATTERED_SOCKETS)
}

#[cfg(unix)]
fn descriptor_limit() -> Option<u64> {
    rustix::process::getrlimit(rustix::process::Resource::Nofile).current
}

#[cfg(not(unix))]
fn descriptor_limit() -> Option<u64> {
    None
}

#[cfg(test)]
mod tests {
    use drawbridge_model::{Identity, InviteSecret, RendezvousContext};

    use super::*;

    #[test]
    fn no_packet_goes_all_the_way_until_the_other_side_has_primed_for_this_very_attempt() {
        let [here, earlier, there] =
            ["192.0.2.1:5", "192.0.2.1:4", "192.0.2.2:6"].map(|text| text.parse().unwrap());
        let steps = |primed| {
            [(false, false), (true, false), (false, true), (true, true)].map(|(ours, theirs)| {
                let outside = Some(ExternalAddress { address: there, randomising: theirs });
                PunchStep::of(
                    ExternalAddress { address: here, randomising: ours },
                    PunchState { outside, primed },
                )
            })
        };
        let waiting = [
            PunchStep::Prime(there),
            PunchStep::Wait,
            PunchStep::Prime(there),
            PunchStep::Prime(there),
        ];
        assert_eq!([steps(None), steps(Some(earlier))], [waiting; 2]);
        let going = [PunchStep::Probe, PunchStep::Scatter, PunchStep::Spray, PunchStep::Impossible];
        assert_eq!(steps(Some(here)), going.map(|step| step(there)));
    }

    #[test]
    fn a_record_cannot_aim_the_punch_at_a_group_or_at_this_side_of_the_router() {
        let ours = ExternalAddress { address: "192.0.2.1:5".parse().unwrap(), randomising: false };
        for address in
            ["224.0.0.1:9", "255.255.255.255:9", "169.254.1.1:9", "127.0.0.1:9", "10.0.0.1:9"]
        {
            let outside =
                Some(ExternalAddress { address: address.parse().unwrap(), randomising: true });
            assert_eq!(
                PunchStep::of(ours, PunchState { outside, primed: Some(ours.address) }),
                PunchStep::Wait
            );
        }
    }

    #[tokio::test]
    async fn only_the_other_sides_probe_for_this_attempt_is_a_hit() {
        let identity = Identity::from_seed(&Bytes([1; 32]));
        let sides = RendezvousContext::Inviting(InviteSecret::random()).sides(&identity).unwrap();
        let [now, earlier] = ["192.0.2.1:5", "192.0.2.1:4"].map(|text| text.parse().unwrap());
        let (ours, expected) =
            (UdpSocket::bind("127.0.0.1:0").await.unwrap(), probe(&sides.theirs, now));
        let [stranger, peer] = [(); 2].map(|()| std::net::UdpSocket::bind("127.0.0.1:0").unwrap());
        for wrong in [probe(&sides.ours, now), probe(&sides.theirs, earlier), [0; PROBE_BYTES]] {
            stranger.send_to(&wrong, ours.local_addr().unwrap()).unwrap();
        }
        peer.send_to(&expected, ours.local_addr().unwrap()).unwrap();
        assert_eq!(
            SocketAddr::from(receive_probe(&ours, expected).await),
            peer.local_addr().unwrap()
        );
    }

    #[test]
    fn scattering_stays_within_the_descriptor_limit() {
        let limits = [Some(64), Some(256), Some(1024), None];
        assert_eq!(limits.map(sockets_within), [0, 64, 256, 256]);
    }
}
