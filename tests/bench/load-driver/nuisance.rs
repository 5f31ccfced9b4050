//! How a flooding peer and idle unpaired connections affect the other peers and the node's memory.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use drawbridge_model::wire::{Admission, Intent};
use drawbridge_model::{Bytes, Congestion, Identity, Invite, RequestId};
use drawbridge_net::{NetworkScope, QuicEndpoint};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::io::AsyncReadExt;

use crate::report::heading;
use crate::site::*;
use crate::support::*;

const HALF_TIME: Duration = Duration::from_secs(8);
const ADDRESSES: u8 = 50;
const STRANGERS_EACH: usize = 20;
/// A stranger that is sent away comes back after this.
const RETURN_TIME: Duration = Duration::from_secs(2);

type Nuisance<'a> = Box<dyn FnOnce(&AtomicBool) + Send + 'a>;

pub fn measure(computer: &mut Computer, peers: &[ScriptedPeer]) {
    let [small, large, huge, untrusted, newcomer, honest @ ..] = peers else {
        panic!("too few peers")
    };
    let (_, Admission::Welcome(presence)) = newcomer.greet(|_| Intent::Link) else { panic!() };
    let (invite, tcp_port) = (&newcomer.invite, presence.tcp_port.unwrap());
    let mut rules = computer.page.state()["peers"][3].take();
    assert_eq!(rules["name"], "peer-3");
    (rules["type"], rules["rules"]["questions"]) = ("set_rules".into(), "ask".into());
    computer.page.touch(rules);
    let page = Page::signed_in(computer.page.port);
    let nuisances: [(_, Nuisance); _] = [
        ("Nothing", Box::new(|_| {})),
        ("A flood of short questions", Box::new(|over| flood(small, 10, over))),
        ("A flood of 250 KiB questions", Box::new(|over| flood(large, 34_000, over))),
        ("A flood of 2 MB frames", Box::new(|over| flood(huge, 270_000, over))),
        ("1,000 strangers over QUIC", Box::new(|over| connect_and_idle(invite, None, over))),
        (
            "1,000 strangers over TCP",
            Box::new(|over| connect_and_idle(invite, Some(tcp_port), over)),
        ),
        // This runs last, because it leaves cards behind.
        (
            "The 250 KiB flood as cards, with the page open",
            Box::new(|over| {
                std::thread::scope(|scope| {
                    scope.spawn(|| follow(&page, over));
                    flood(untrusted, 34_000, over);
                });
            }),
        ),
    ];
    heading(&["During", "Question, ms", "Ratio", "Worst", "New link, ms", "MiB at 8 s, 16 s"]);
    let (mut lines, mut quiet) = (linked(honest), None);
    for (name, nuisance) in nuisances {
        let (over, mut questions, mut links) = (AtomicBool::new(false), Vec::new(), Vec::new());
        let [halfway, at_end] = std::thread::scope(|scope| {
            scope.spawn(|| nuisance(&over));
            let memory = [(); 2].map(|()| {
                let end = Instant::now() + HALF_TIME;
                while Instant::now() < end {
                    std::thread::sleep(Duration::from_millis(100));
                    let number = questions.len();
                    questions.push(converse(computer, &mut lines[number % honest.len()], number));
                    links.extend((number % 10 == 9).then(|| timed(|| drop(newcomer.link()))));
                }
                resident_mib(computer)
            });
            over.store(true, Relaxed);
            memory
        });
        let ((median, worst), (link, _)) = (median_and_worst(questions), median_and_worst(links));
        let ratio = median / *quiet.get_or_insert(median);
        println!(
            "| {name} | {median:.1} | {ratio:.1} | {worst:.0} | {link:.1} | {halfway:.0}, {at_end:.0} |"
        );
    }
}

/// Sends messages as fast as they are acknowledged, whatever the acknowledgements say.
fn flood(peer: &ScriptedPeer, words: usize, over: &AtomicBool) {
    let (mut line, text) = (peer.link(), prose(0, words));
    while !over.load(Relaxed) {
        let id = RequestId::random();
        let message = format!(r#"{{"kind":"question","id":"{id}","text":"Why {text}?"}}"#);
        let frame = format!(r#"{{"type":"message","number":1,"message":{message}}}"#);
        line.send(&RawValue::from_string(frame).unwrap());
        while line.receive().unwrap()["type"] != "ack" {}
    }
}

/// Polls for changes, as the page's script does.
fn follow(page: &Page, over: &AtomicBool) {
    let mut version = Value::from(0);
    while !over.load(Relaxed) {
        let route = format!("state?brief=true&after={version}");
        version = page.send("GET", &route, "").ok()["version"].take();
    }
}

/// Each connects from one of many loopback addresses, and then says nothing.
fn connect_and_idle(invite: &Invite, tcp_port: Option<u16>, over: &AtomicBool) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        for host in 1..=ADDRESSES {
            let (from, to) = (SocketAddr::from(([127, 0, 1, host], 0)), invite.addresses[0]);
            let carrier =
                Arc::new(QuicEndpoint::bind(NetworkScope::Loopback, 0, Congestion::Bbr).unwrap());
            carrier.adopt(UdpSocket::bind(from).unwrap(), to, Bytes::random()).await.unwrap();
            for _ in 0..STRANGERS_EACH {
                let (carrier, key) = (carrier.clone(), invite.key);
                tokio::spawn(async move {
                    let identity = Identity::from_seed(&Bytes::random());
                    loop {
                        if let Some(port) = tcp_port {
                            connect_and_idle_on_tcp(from, port).await.ok();
                        } else if let Ok((quic, _pipe)) = carrier.dial(&identity, key, &[to]).await
                        {
                            quic.closed().await;
                        }
                        tokio::time::sleep(RETURN_TIME).await;
                    }
                });
            }
            tokio::time::sleep(RETURN_TIME / u32::from(ADDRESSES)).await;
        }
        while !over.load(Relaxed) {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    });
}

async fn connect_and_idle_on_tcp(from: SocketAddr, port: u16) -> std::io::Result<u8> {
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.bind(from)?;
    socket.connect((Ipv4Addr::LOCALHOST, port).into()).await?.read_u8().await
}
