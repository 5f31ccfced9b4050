//! Reaching a relay through an HTTP proxy. The lab does this with a real one.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use ureq::{ProxyBuilder, ProxyProtocol};

use super::support::*;

/// `sam:p@ss`
const LOGIN: &str = "Proxy-Authorization: Basic c2FtOnBAc3M=\r\n";

/// Connects everyone who has the login to one relay, whatever host they name.
struct TestProxy {
    port: u16,
    requests: Arc<Mutex<Vec<String>>>,
}

impl TestProxy {
    async fn to(relay: SocketAddr) -> Self {
        let listener = TcpListener::bind(ANY_PORT).await.unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = proxy.requests.clone();
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                let (mut near, mut request) = (BufReader::new(near), String::new());
                while near.read_line(&mut request).await.unwrap() > 2 {}
                requests.lock().unwrap().extend(request.lines().next().map(str::to_owned));
                if !request.contains(LOGIN) {
                    near.write_all(b"HTTP/1.1 407 Login Required\r\n\r\n").await.unwrap();
                    continue;
                }
                near.write_all(b"HTTP/1.0 200 OK\r\nVia: test\r\n\r\n").await.unwrap();
                let mut far = TcpStream::connect(relay).await.unwrap();
                tokio::spawn(async move { copy_bidirectional(&mut near, &mut far).await });
            }
        });
        proxy
    }

    fn settings(&self, password: &str) -> ProxyBuilder {
        let builder = ureq::Proxy::builder(ProxyProtocol::Http).host("127.0.0.1").port(self.port);
        builder.username("sam").password(password)
    }
}

fn computer_behind(settings: ProxyBuilder) -> Computer {
    let options = Options {
        may_dial: Arc::new(|address| address.ip().is_loopback()),
        beyond_loopback: false,
        bbr: true,
        proxy: Proxy::new(settings.build().unwrap()),
    };
    Computer::with_options(Secret::random(), options)
}

#[tokio::test]
async fn both_ends_reach_a_relay_whose_name_only_the_proxy_knows() {
    let relay = Relay::new();
    let proxy = TestProxy::to(relay.socket).await;
    let [alice, bob] = [(); 2].map(|()| computer_behind(proxy.settings("p@ss")));
    let address = Address::new(relay.address.key(), "relay.test", 443).unwrap();
    relay.admit(&bob);
    let mut listener = bob.listen(&address);
    wait_for_state(&listener, State::Listening(Transport::Tcp)).await;
    let mut near =
        alice.client.dial(&address, None, bob.key, TICKET, Transport::Quic).await.unwrap();
    assert_connected(&mut near, &mut listener.accept().await.0).await;
    assert_eq!(*proxy.requests.lock().unwrap(), ["CONNECT relay.test:443 HTTP/1.1"; 3]);
}

#[tokio::test]
async fn the_relay_must_prove_its_key_and_exempt_hosts_never_reach_the_proxy() {
    let relay = Relay::new();
    let proxy = TestProxy::to(relay.socket).await;
    let failure = async |settings, host| {
        let address = Address::new(Secret::random().key(), host, relay.socket.port()).unwrap();
        let Computer { client, key, .. } = computer_behind(settings);
        client.dial(&address, None, key, TICKET, Transport::Tcp).await.err().unwrap()
    };
    for host in ["127.0.0.1", "localhost", "192.0.2.1", "relay.office.test"] {
        failure(proxy.settings("p@ss").no_proxy(".office.test"), host).await;
    }
    assert!(proxy.requests.lock().unwrap().is_empty());
    assert_eq!(failure(proxy.settings("p@ss"), "relay.test").await, Error::WrongKey);
    assert_eq!(failure(proxy.settings("wrong"), "relay.test").await, Error::Unreachable);
}
