//! The UDP sockets under the QUIC endpoint: the one at the node's own port, and one for each hole
//! that was punched, which carries all packets to and from that one address.

use std::io::{self, IoSliceMut};
use std::net::{SocketAddr, UdpSocket};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use drawbridge_model::Digest;
use quinn::udp::{RecvMeta, Transmit};
use quinn::{AsyncUdpSocket, Runtime, TokioRuntime, UdpPoller};
use socket2::SockRef;

#[derive(Debug)]
pub struct Sockets {
    main: Arc<dyn AsyncUdpSocket>,
    is_ipv6: bool,
    punched: Mutex<Punched>,
}

#[derive(Debug, Default)]
struct Punched {
    holes: Vec<Hole>,
    /// The socket that is polled first. It rotates, so that a busy socket cannot starve the others.
    first: usize,
    receiver: Option<Waker>,
}

#[derive(Debug)]
struct Hole {
    socket: Arc<dyn AsyncUdpSocket>,
    remote: SocketAddr,
    /// Identifies the rendezvous that the hole was punched for.
    owner: Digest,
    last_heard: Instant,
}

/// The default buffers lose packets in a burst.
const SOCKET_BUFFER_BYTES: usize = 4 * 1024 * 1024;
/// How long an idle hole is kept. No connection survives that long in silence.
const HOLE_LIFETIME: Duration = Duration::from_secs(45);

impl Sockets {
    pub fn new(main: UdpSocket) -> io::Result<Self> {
        let is_ipv6 = main.local_addr()?.is_ipv6();
        Ok(Self { main: wrap(main)?, is_ipv6, punched: Mutex::default() })
    }

    /// Adds a punched socket. Its `owner` keeps its previous hole, which may still carry a
    /// transfer, and loses any older ones.
    pub async fn adopt(
        &self,
        socket: UdpSocket,
        remote: SocketAddr,
        owner: Digest,
    ) -> io::Result<()> {
        let socket = wrap(socket)?;
        // Wait until the runtime has seen the socket become writable, or its first packet would be
        // lost.
        let mut poller = socket.clone().create_io_poller();
        std::future::poll_fn(|context| poller.as_mut().poll_writable(context)).await?;
        let mut punched = self.punched();
        let last = punched.holes.iter().rfind(|hole| hole.owner == owner).map(|hole| hole.remote);
        punched.holes.retain(|hole| {
            hole.remote != remote && (hole.owner != owner || Some(hole.remote) == last)
        });
        punched.holes.push(Hole { socket, remote, owner, last_heard: Instant::now() });
        punched.receiver.take().into_iter().for_each(Waker::wake);
        Ok(())
    }

    fn punched(&self) -> MutexGuard<'_, Punched> {
        self.punched.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Hole {
    /// Drops packets from any other address, and rewrites the rest to look as if the main socket
    /// had received them.
    fn filter(&mut self, packets: &mut [RecvMeta], as_ipv6: bool) {
        for packet in packets {
            match packet.addr {
                SocketAddr::V4(from) if packet.addr == self.remote => {
                    (self.last_heard, packet.dst_ip) = (Instant::now(), None);
                    if as_ipv6 {
                        packet.addr = (from.ip().to_ipv6_mapped(), from.port()).into();
                    }
                }
                _ => packet.len = 0,
            }
        }
    }
}

impl AsyncUdpSocket for Sockets {
    fn create_io_poller(self: Arc<Self>) -> Pin<Box<dyn UdpPoller>> {
        self.main.clone().create_io_poller()
    }

    fn try_send(&self, transmit: &Transmit) -> io::Result<()> {
        let to = transmit.destination;
        let destination = SocketAddr::new(to.ip().to_canonical(), to.port());
        match self.punched().holes.iter().find(|hole| hole.remote == destination) {
            // A full buffer counts as loss, since the endpoint can wait only for the main socket.
            Some(hole) => {
                hole.socket.try_send(&Transmit { destination, src_ip: None, ..*transmit }).ok();
                Ok(())
            }
            None => self.main.try_send(transmit),
        }
    }

    fn poll_recv(
        &self,
        context: &mut Context,
        buffers: &mut [IoSliceMut<'_>],
        packets: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        let punched = &mut *self.punched();
        punched.holes.retain(|hole| hole.last_heard.elapsed() < HOLE_LIFETIME);
        let count = punched.holes.len() + 1;
        punched.first = (punched.first + 1) % count;
        for index in (punched.first..count).chain(0..punched.first) {
            match punched.holes.get_mut(index) {
                Some(hole) => {
                    if let Poll::Ready(Ok(count)) = hole.socket.poll_recv(context, buffers, packets)
                    {
                        hole.filter(&mut packets[..count], self.is_ipv6);
                        return Poll::Ready(Ok(count));
                    }
                }
                None => {
                    if let ready @ Poll::Ready(_) = self.main.poll_recv(context, buffers, packets) {
                        return ready;
                    }
                }
            }
        }
        punched.receiver = Some(context.waker().clone());
        Poll::Pending
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.main.local_addr()
    }

    // Without the next three methods, QUIC loses its offloads and takes three times the CPU.

    fn max_transmit_segments(&self) -> usize {
        self.main.max_transmit_segments()
    }

    fn max_receive_segments(&self) -> usize {
        self.main.max_receive_segments()
    }

    fn may_fragment(&self) -> bool {
        self.main.may_fragment()
    }
}

fn wrap(socket: UdpSocket) -> io::Result<Arc<dyn AsyncUdpSocket>> {
    // These sizes are only requests, and the system may allow less.
    SockRef::from(&socket).set_recv_buffer_size(SOCKET_BUFFER_BYTES).ok();
    SockRef::from(&socket).set_send_buffer_size(SOCKET_BUFFER_BYTES).ok();
    TokioRuntime.wrap_udp_socket(socket)
}

#[cfg(test)]
mod tests {
    use drawbridge_model::Bytes;

    use super::*;

    fn socket() -> UdpSocket {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.set_nonblocking(true).unwrap();
        socket
    }

    #[tokio::test]
    async fn one_owner_keeps_at_most_two_holes_and_never_closes_those_of_another() {
        let sockets = Sockets::new(socket()).unwrap();
        for (port, owner) in [(1, 1), (2, 2), (3, 2), (4, 2), (5, 2)] {
            let remote = ([127, 0, 0, 1], port).into();
            sockets.adopt(socket(), remote, Bytes([owner; 32])).await.unwrap();
        }
        let ports: Vec<_> = sockets.punched().holes.iter().map(|hole| hole.remote.port()).collect();
        assert_eq!(ports, [1, 4, 5]);
    }

    #[tokio::test]
    async fn a_hole_receives_only_from_the_address_that_it_was_punched_to() {
        let (sockets, hole, peer) = (Sockets::new(socket()).unwrap(), socket(), socket());
        socket().send_to(b"stranger", hole.local_addr().unwrap()).unwrap();
        peer.send_to(b"peer", hole.local_addr().unwrap()).unwrap();
        sockets.adopt(hole, peer.local_addr().unwrap(), Bytes::random()).await.unwrap();
        let mut lengths = Vec::new();
        while lengths.len() < 2 {
            let (mut buffer, mut packets) = ([0; 64], [RecvMeta::default()]);
            let buffers = &mut [IoSliceMut::new(&mut buffer)];
            std::future::poll_fn(|context| sockets.poll_recv(context, buffers, &mut packets))
                .await
                .unwrap();
            lengths.push(packets[0].len);
        }
        assert_eq!(lengths, [0, 4]);
    }
}
