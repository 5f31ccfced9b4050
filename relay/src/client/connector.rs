//! Gets a connection to a relay, over whichever transport and address answers first.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::{Either, select};
use futures_util::stream::FuturesUnordered;
use quinn::Endpoint;
use tokio::net::lookup_host;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use crate::limits::MAX_ADDRESSES;
use crate::link::tls::PinnedKey;
use crate::link::{Link, quic};
use crate::{Address, Error, Key, Options, Proxy, Transport};

/// How long one attempt runs alone before the next one starts in parallel.
const HEAD_START: Duration = Duration::from_millis(300);
/// After TCP has connected faster than QUIC, QUIC gets no head start for this long. It is still
/// tried, so that one lost packet does not leave a computer on TCP.
const TCP_WIN_LIFETIME: Duration = Duration::from_secs(600);
const MAX_TCP_WINS: usize = 1024;

pub struct Connector {
    options: Options,
    cache: Mutex<Cache>,
}

/// How a relay was reached.
#[derive(Clone, Copy)]
pub enum Route {
    Direct(SocketAddr),
    Proxy,
}

#[derive(Default)]
struct Cache {
    endpoints: HashMap<SocketAddr, Weak<Endpoint>>,
    /// For each relay, when TCP last connected faster than QUIC.
    tcp_wins: HashMap<Key, Instant>,
}

impl Connector {
    pub fn new(options: Options) -> Self {
        Self { options, cache: Mutex::default() }
    }

    /// Connects to the relay: directly if that works, and otherwise through the proxy.
    pub async fn reach(
        &self,
        relay: &Address,
        prefer: Transport,
        deadline: Instant,
    ) -> Result<(Link, Route), Error> {
        let mut direct = pin!(async {
            let addresses = self.resolve(relay, deadline).await;
            let (link, address) = self.connect(relay.key(), &addresses, prefer, deadline).await?;
            Ok((link, Route::Direct(address)))
        });
        if self.proxy_for(relay).is_none() {
            return direct.await;
        }
        let proxied = pin!(async { Ok((self.tunnel(relay, deadline).await?, Route::Proxy)) });
        // QUIC and TCP each get their head start.
        let (first, second) = match timeout(2 * HEAD_START, &mut direct).await {
            Ok(result) => (result, Either::Left(proxied)),
            Err(_) => match select(direct, proxied).await {
                Either::Left((result, proxied)) => (result, Either::Left(proxied)),
                Either::Right((result, direct)) => (result, Either::Right(direct)),
            },
        };
        match first {
            Ok(connected) => Ok(connected),
            Err(Error::Unreachable) => second.await,
            Err(reason) => second.await.or(Err(reason)),
        }
    }

    /// Opens another connection by a route that has worked.
    pub async fn reach_again(
        &self,
        relay: &Address,
        route: Route,
        prefer: Transport,
        deadline: Instant,
    ) -> Result<Link, Error> {
        match route {
            Route::Direct(address) => {
                Ok(self.connect(relay.key(), &[address], prefer, deadline).await?.0)
            }
            Route::Proxy => self.tunnel(relay, deadline).await,
        }
    }

    /// The addresses at which `relay` may be dialed. IPv4 and IPv6 alternate, in case one is
    /// broken.
    pub async fn resolve(&self, relay: &Address, deadline: Instant) -> Vec<SocketAddr> {
        let found: Vec<IpAddr> = match relay.host().parse() {
            Ok(ip) => vec![ip],
            Err(_) if relay.host() == "localhost" => vec![Ipv4Addr::LOCALHOST.into()],
            Err(_) if !self.options.beyond_loopback => Vec::new(),
            Err(_) => match timeout_at(deadline, lookup_host((relay.host(), 0))).await {
                Ok(Ok(addresses)) => addresses.map(|address| address.ip().to_canonical()).collect(),
                _ => Vec::new(),
            },
        };
        let (ipv4, ipv6): (Vec<_>, Vec<_>) = found
            .into_iter()
            .filter(|ip| self.options.beyond_loopback || ip.is_loopback())
            .map(|ip| SocketAddr::new(ip, relay.port()))
            .filter(|&address| (self.options.may_dial)(address))
            .partition(SocketAddr::is_ipv4);
        let turns = (0..MAX_ADDRESSES).flat_map(|turn| [ipv4.get(turn), ipv6.get(turn)]);
        turns.flatten().copied().take(MAX_ADDRESSES).collect()
    }

    /// Returns the first connection on which the relay proved its key, and the address that it went
    /// to.
    pub async fn connect(
        &self,
        relay: Key,
        addresses: &[SocketAddr],
        prefer: Transport,
        deadline: Instant,
    ) -> Result<(Link, SocketAddr), Error> {
        let pin = PinnedKey::new(relay);
        let order = match prefer {
            Transport::Quic => [Transport::Quic, Transport::Tcp],
            Transport::Tcp => [Transport::Tcp, Transport::Quic],
        };
        let tcp_won_recently = self.cache().tcp_wins.get(&relay).is_some_and(is_recent);
        let mut untried =
            addresses.iter().flat_map(|&address| order.map(|transport| (address, transport)));
        let mut attempts = FuturesUnordered::new();
        let mut busy = false;
        loop {
            let next = untried.next();
            if let Some((address, transport)) = next {
                attempts.push(self.attempt(&pin, address, transport));
                if tcp_won_recently && transport == Transport::Quic && prefer == Transport::Quic {
                    continue;
                }
            }
            tokio::select! {
                biased;
                result = attempts.next() => match result {
                    Some(Ok((link, address))) => {
                        self.record_winner(relay, prefer, link.transport());
                        return Ok((link, address));
                    }
                    Some(Err(error)) => busy |= error.kind() == io::ErrorKind::ResourceBusy,
                    None => break,
                },
                () = sleep_until(deadline) => break,
                () = sleep(HEAD_START), if next.is_some() => {}
            }
        }
        Err(match (pin.saw_wrong_key(), busy) {
            (true, _) => Error::WrongKey,
            (false, true) => Error::Busy,
            (false, false) => Error::Unreachable,
        })
    }

    /// Makes new connections use a new socket, and give QUIC its head start again.
    pub fn clear_cache(&self) {
        *self.cache() = Cache::default();
    }

    /// The proxy, if it may be used for this relay. A peer can name any relay, so the proxy is not
    /// asked for an address that may not be dialed, or for its own loopback.
    fn proxy_for(&self, relay: &Address) -> Option<&Proxy> {
        let is_allowed = match relay.host().parse::<IpAddr>().map(|ip| ip.to_canonical()) {
            Ok(ip) => !ip.is_loopback() && (self.options.may_dial)((ip, relay.port()).into()),
            Err(_) => relay.host() != "localhost",
        };
        self.options.proxy.as_ref().filter(|proxy| is_allowed && !proxy.is_bypassed_for(relay))
    }

    /// Connects to the relay through the proxy.
    async fn tunnel(&self, relay: &Address, deadline: Instant) -> Result<Link, Error> {
        let proxy = self.proxy_for(relay).ok_or(Error::Unreachable)?;
        let pin = PinnedKey::new(relay.key());
        let connecting = async { Link::dial_over(pin.client(), proxy.tunnel(relay).await?).await };
        match timeout_at(deadline, connecting).await {
            Ok(Ok(link)) => Ok(link),
            _ if pin.saw_wrong_key() => Err(Error::WrongKey),
            _ => Err(Error::Unreachable),
        }
    }

    async fn attempt(
        &self,
        pin: &Arc<PinnedKey>,
        address: SocketAddr,
        transport: Transport,
    ) -> io::Result<(Link, SocketAddr)> {
        let link = match transport {
            Transport::Quic => {
                let config = quic::client(pin.client(), self.options.bbr)?;
                Link::dial_quic(self.endpoint(address)?, config, address).await?
            }
            Transport::Tcp => Link::dial_tcp(pin.client(), address).await?,
        };
        Ok((link, address))
    }

    /// The QUIC endpoint for `remote`. One socket serves all connections to an address, and closes
    /// with the last of them.
    fn endpoint(&self, remote: SocketAddr) -> io::Result<Arc<Endpoint>> {
        let endpoints = &mut self.cache().endpoints;
        endpoints.retain(|_, endpoint| endpoint.strong_count() > 0);
        if let Some(endpoint) = endpoints.get(&remote).and_then(Weak::upgrade) {
            return Ok(endpoint);
        }
        let local: IpAddr = match (remote.is_ipv4(), self.options.beyond_loopback) {
            (true, true) => Ipv4Addr::UNSPECIFIED.into(),
            (true, false) => Ipv4Addr::LOCALHOST.into(),
            (false, true) => Ipv6Addr::UNSPECIFIED.into(),
            (false, false) => Ipv6Addr::LOCALHOST.into(),
        };
        let endpoint = Arc::new(quic::dialing_endpoint(SocketAddr::new(local, 0), remote)?);
        endpoints.insert(remote, Arc::downgrade(&endpoint));
        Ok(endpoint)
    }

    /// Remembers that TCP connected first although QUIC was preferred, or forgets it if QUIC won.
    fn record_winner(&self, relay: Key, preferred: Transport, won: Transport) {
        let tcp_wins = &mut self.cache().tcp_wins;
        tcp_wins.retain(|key, when| is_recent(when) && (*key != relay || won == Transport::Tcp));
        if preferred == Transport::Quic && won == Transport::Tcp && tcp_wins.len() < MAX_TCP_WINS {
            tcp_wins.entry(relay).or_insert_with(Instant::now);
        }
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_recent(when: &Instant) -> bool {
    when.elapsed() < TCP_WIN_LIFETIME
}
