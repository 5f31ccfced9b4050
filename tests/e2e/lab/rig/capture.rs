use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use super::{Host, Program};
use crate::support::assert_says;

const UDP: u8 = 17;
const TCP: u8 = 6;
const ICMPV6: u8 = 58;
const HOP_BY_HOP: u8 = 0;
/// The kernel hands tcpdump its packets once a second.
const FLUSH_DELAY: Duration = Duration::from_millis(1500);

/// tcpdump on a host's link.
pub struct Capture {
    tcpdump: Program,
    file: tempfile::NamedTempFile,
}

/// An IP packet. The ports are zero unless it is UDP or TCP.
pub struct Packet {
    pub time: Duration,
    pub protocol: u8,
    pub from: SocketAddr,
    pub to: SocketAddr,
    /// What follows the IP header.
    pub payload: Vec<u8>,
}

impl Capture {
    pub fn start(host: &Host) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut command = host.namespace.command("tcpdump");
        command.args(["-n", "-i", "eth0", "-B", "32768", "-Z", "root", "-w"]).arg(file.path());
        let mut tcpdump = Program::start(&mut command);
        tcpdump.await_output("listening on eth0");
        Self { tcpdump, file }
    }

    pub fn finish(mut self) -> Vec<Packet> {
        std::thread::sleep(FLUSH_DELAY);
        self.tcpdump.interrupt();
        assert_says(self.tcpdump.output(), "\n0 packets dropped by kernel");
        let file = std::fs::read(self.file.path()).unwrap();
        let (mut records, mut packets) = (&file[24..], Vec::new());
        while let Some((header, rest)) = records.split_first_chunk::<16>() {
            let field = |index: usize| u32::from_ne_bytes(header.as_chunks().0[index]);
            let (frame, rest) = rest.split_at(field(2) as usize);
            packets.extend(Packet::parse(Duration::new(field(0).into(), field(1) * 1000), frame));
            records = rest;
        }
        packets
    }
}

impl Packet {
    fn parse(time: Duration, frame: &[u8]) -> Option<Self> {
        fn address<const N: usize>(bytes: &[u8]) -> [u8; N] {
            *bytes.first_chunk().unwrap()
        }
        let ip = &frame[14..];
        let (protocol, from, to, payload): (_, IpAddr, IpAddr, _) = match frame[12..14] {
            [0x08, 0x00] => {
                let payload = &ip[usize::from(ip[0] & 0xf) * 4..];
                (ip[9], address::<4>(&ip[12..]).into(), address::<4>(&ip[16..]).into(), payload)
            }
            [0x86, 0xdd] => {
                let (next, start) = if ip[6] == HOP_BY_HOP { (ip[40], 48) } else { (ip[6], 40) };
                (
                    next,
                    address::<16>(&ip[8..]).into(),
                    address::<16>(&ip[24..]).into(),
                    &ip[start..],
                )
            }
            _ => return None,
        };
        let port = |index: usize| match protocol {
            UDP | TCP => u16::from_be_bytes(payload.as_chunks().0[index]),
            _ => 0,
        };
        let (from, to) = ((from, port(0)).into(), (to, port(1)).into());
        Some(Self { time, protocol, from, to, payload: payload.to_vec() })
    }

    pub fn involves(&self, ip: impl Into<IpAddr>) -> bool {
        [self.from.ip(), self.to.ip()].contains(&ip.into())
    }

    /// Whether the kernel sent this to find its IPv6 neighbours. Joining the mDNS group does not
    /// count, since a program causes that.
    pub fn is_neighbour_discovery(&self) -> bool {
        let mdns = std::net::Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 0xfb);
        self.protocol == ICMPV6
            && matches!(self.payload[0], 133..=136 | 143)
            && !holds(&self.payload, mdns.octets())
    }
}

impl std::fmt::Display for Packet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} > {}, protocol {}", self.from, self.to, self.protocol)
    }
}

pub fn holds(bytes: &[u8], part: impl AsRef<[u8]>) -> bool {
    memchr::memmem::find(bytes, part.as_ref()).is_some()
}
