//! A client's UDP socket, which drops packets from anyone but its relay. A QUIC endpoint would
//! answer any other packet with a reset, which would reveal a computer that is hiding its address.

use std::io::{self, IoSliceMut};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use quinn::udp::{RecvMeta, Transmit};
use quinn::{AsyncUdpSocket, UdpPoller};

#[derive(Debug)]
pub struct SingleRemoteSocket {
    pub socket: Arc<dyn AsyncUdpSocket>,
    pub remote: SocketAddr,
}

impl AsyncUdpSocket for SingleRemoteSocket {
    fn poll_recv(
        &self,
        context: &mut Context,
        buffers: &mut [IoSliceMut<'_>],
        packets: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        let count = ready!(self.socket.poll_recv(context, buffers, packets))?;
        for packet in &mut packets[..count] {
            if (packet.addr.ip(), packet.addr.port()) != (self.remote.ip(), self.remote.port()) {
                packet.len = 0;
            }
        }
        Poll::Ready(Ok(count))
    }

    fn try_send(&self, transmit: &Transmit) -> io::Result<()> {
        self.socket.try_send(transmit)
    }

    fn create_io_poller(self: Arc<Self>) -> Pin<Box<dyn UdpPoller>> {
        self.socket.clone().create_io_poller()
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    fn may_fragment(&self) -> bool {
        self.socket.may_fragment()
    }

    fn max_receive_segments(&self) -> usize {
        self.socket.max_receive_segments()
    }

    fn max_transmit_segments(&self) -> usize {
        self.socket.max_transmit_segments()
    }
}
