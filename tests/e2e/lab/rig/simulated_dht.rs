//! Many DHT nodes on one socket and one thread, since real ones would take the cores from the nodes
//! under test. They speak BEP 5 and BEP 44, but check no signature.

use std::collections::HashMap;
use std::io::IoSliceMut;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4};
use std::sync::Arc;
use std::time::Duration;

use mainline::{Id, MutableItem};
use quinn::udp::{RecvMeta, Transmit, UdpSocketState};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use tokio::io::Interest;
use tokio::net::UdpSocket;
use tokio::sync::oneshot;

pub const PORT: u16 = 6881;
const BUCKET_SIZE: usize = 8;

/// Runs until it is dropped.
pub struct SimulatedDht {
    _stop: oneshot::Sender<()>,
}

#[derive(Clone, Copy)]
struct Contact {
    id: Id,
    /// The start of the id, which is enough to compare distances.
    prefix: u64,
    ip: Ipv4Addr,
}

struct DhtNode {
    id: Id,
    delay: Duration,
    table: Vec<Contact>,
    items: HashMap<Id, Fields>,
}

/// A query, a response or an error.
#[derive(Default, Serialize, Deserialize)]
struct Message {
    t: ByteBuf,
    y: String,
    q: Option<String>,
    a: Option<Fields>,
    r: Option<Fields>,
    e: Option<(u16, String)>,
    ip: Option<ByteBuf>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Fields {
    id: ByteBuf,
    target: Option<ByteBuf>,
    nodes: Option<ByteBuf>,
    token: Option<ByteBuf>,
    k: Option<ByteBuf>,
    seq: Option<i64>,
    sig: Option<ByteBuf>,
    v: Option<ByteBuf>,
}

impl SimulatedDht {
    /// The calling thread's namespace must have the `live` addresses.
    pub fn start(live: &[Ipv4Addr], dead: &[Ipv4Addr]) -> Self {
        let contact = |&ip| {
            let id = Id::from_ipv4(ip);
            Contact { id, prefix: prefix_of(id.as_bytes()), ip }
        };
        let mut everyone: Vec<_> = live.iter().chain(dead).map(contact).collect();
        everyone.sort_by_key(|contact| contact.id.as_bytes()[10]);
        let nodes = (0..everyone.len()).filter(|&index| live.contains(&everyone[index].ip));
        let nodes = nodes.map(|index| (everyone[index].ip.into(), DhtNode::new(index, &everyone)));
        let nodes = nodes.collect();
        let socket = std::net::UdpSocket::bind((Ipv4Addr::UNSPECIFIED, PORT)).unwrap();
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.spawn(serve(socket, nodes));
            runtime.block_on(stopped).ok();
        });
        Self { _stop: stop }
    }
}

async fn serve(socket: std::net::UdpSocket, mut nodes: HashMap<IpAddr, DhtNode>) {
    // This reports and sets the local address of each packet.
    let state = Arc::new(UdpSocketState::new((&socket).into()).unwrap());
    state.set_recv_buffer_size((&socket).into(), 8 << 20).unwrap();
    let socket = Arc::new(UdpSocket::from_std(socket).unwrap());
    let (mut packet, mut received) = ([0; 2048], [RecvMeta::default()]);
    loop {
        let receive =
            || state.recv((&*socket).into(), &mut [IoSliceMut::new(&mut packet)], &mut received);
        socket.async_io(Interest::READABLE, receive).await.unwrap();
        let [RecvMeta { addr: SocketAddr::V4(from), dst_ip: Some(own), len, .. }] = received else {
            continue;
        };
        let Some(node) = nodes.get_mut(&own) else { continue };
        let query = serde_bencode::from_bytes(&packet[..len]).ok();
        let Some(reply) = query.and_then(|query| node.answer(query, from)) else { continue };
        let (state, socket, delay) = (state.clone(), socket.clone(), node.delay);
        tokio::spawn(async move {
            tokio::time::sleep(delay).await;
            let contents = &serde_bencode::to_bytes(&reply).unwrap();
            let (destination, src_ip) = (from.into(), Some(own));
            let transmit =
                Transmit { destination, ecn: None, contents, segment_size: None, src_ip };
            state.try_send((&*socket).into(), &transmit).ok();
        });
    }
}

impl DhtNode {
    fn new(index: usize, everyone: &[Contact]) -> Self {
        let own = everyone[index];
        let mut bucket_sizes = [0; 65];
        let others = everyone[index + 1..].iter().chain(&everyone[..index]);
        let table = others.copied().filter(|other| {
            let size = &mut bucket_sizes[(own.prefix ^ other.prefix).leading_zeros() as usize];
            *size += 1;
            *size <= BUCKET_SIZE
        });
        let delay = Duration::from_millis(10 + index as u64 % 150);
        Self { id: own.id, delay, table: table.collect(), items: HashMap::new() }
    }

    fn answer(&mut self, query: Message, from: SocketAddrV4) -> Option<Message> {
        let (method, arguments) = (query.q?, query.a?);
        let token = Some(ByteBuf::from(from.ip().octets()));
        let error = |code| {
            let e = Some((code, "refused".to_owned()));
            Some(Message { t: query.t.clone(), y: "e".into(), e, ..Default::default() })
        };
        let mut reply = Fields::default();
        match method.as_str() {
            "ping" => {}
            "find_node" => reply.nodes = Some(self.nearest(&arguments.target?)),
            "get" => {
                let target = arguments.target?;
                let item = self.items.get(&Id::from_bytes(&target).ok()?).cloned();
                reply = Fields {
                    nodes: Some(self.nearest(&target)),
                    token,
                    ..item.unwrap_or_default()
                };
            }
            "put" if arguments.token != token => return error(203),
            "put" => {
                let target =
                    MutableItem::target_from_key(arguments.k.as_ref()?.first_chunk()?, None);
                if self.items.get(&target).is_some_and(|stored| stored.seq > arguments.seq) {
                    return error(302);
                }
                self.items.insert(target, Fields { target: None, ..arguments });
            }
            _ => return error(204),
        }
        reply.id = ByteBuf::from(*self.id.as_bytes());
        let ip = Some(compact(from).into());
        Some(Message { t: query.t, y: "r".into(), r: Some(reply), ip, ..Default::default() })
    }

    fn nearest(&mut self, target: &[u8]) -> ByteBuf {
        let target = prefix_of(target);
        self.table.select_nth_unstable_by_key(BUCKET_SIZE, |contact| contact.prefix ^ target);
        let entry = |contact: &Contact| {
            [&contact.id.as_bytes()[..], &compact(SocketAddrV4::new(contact.ip, PORT))].concat()
        };
        self.table[..BUCKET_SIZE].iter().map(entry).collect::<Vec<_>>().concat().into()
    }
}

fn prefix_of(id: &[u8]) -> u64 {
    u64::from_be_bytes(*id.first_chunk().unwrap())
}

fn compact(address: SocketAddrV4) -> Vec<u8> {
    [&address.ip().octets()[..], &address.port().to_be_bytes()].concat()
}
