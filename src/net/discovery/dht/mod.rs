//! A rate-limited client of the Mainline DHT. It has no socket or thread while nothing is being
//! looked for.

mod pace;
pub mod poll;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;

use std::collections::HashSet;
use std::net::{SocketAddr, SocketAddrV4};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use drawbridge_model::{Bytes, Timestamp};
use ed25519_dalek::{SigningKey, VerifyingKey};
use futures_util::StreamExt;
use futures_util::future::{OptionFuture, join_all};
use mainline::async_dht::AsyncDht;
use mainline::errors::PutMutableError;
use mainline::{DEFAULT_BOOTSTRAP_NODES, MutableItem};
use pace::Pace;
pub use pace::Priority;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex as AsyncMutex;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::shared_conditions::SharedConditions;
use crate::{NetworkScope, NetworkSetup};

pub struct Dht {
    entry: Arc<EntryPoints>,
    shared_conditions: SharedConditions,
    session: Mutex<Weak<DhtSession>>,
}

/// The DHT client, which exists for as long as some search holds this.
pub struct DhtSession {
    entry: Arc<EntryPoints>,
    shared_conditions: SharedConditions,
    state: AsyncMutex<State>,
    pace: Mutex<Pace>,
    /// The queues that lookups wait in: both for `Later`, the second for `Soon`, and none for
    /// `Now`. So only a few lookups can delay a more urgent one.
    queues: [AsyncMutex<()>; 2],
}

/// The nodes through which a client joins the DHT: the bootstrap hosts, and the cached nodes.
struct EntryPoints {
    bootstrap: Vec<String>,
    cache: PathBuf,
}

#[derive(Default)]
struct State {
    client: Option<Client>,
    retry_at: Option<Instant>,
    failures: u32,
}

#[derive(Clone)]
struct Client {
    dht: AsyncDht,
    created: Instant,
    is_large_dht: bool,
}

/// The right to make one lookup, and to store a record at the nodes that it finds.
pub struct LookupPermit<'a> {
    client: Client,
    session: &'a DhtSession,
}

/// The cached nodes. They are tied to the bootstrap list, so that a private DHT's client never
/// contacts the public one's nodes.
#[derive(Serialize, Deserialize)]
struct Cache {
    bootstrap: Vec<String>,
    nodes: Vec<SocketAddrV4>,
}

/// How long to wait for one node. Every lookup meets nodes that have gone, and so lasts at least
/// this long.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(1);
/// Used once the DHT has failed to answer, in case the connection is slow.
const SLOW_REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
const QUERY_TIMEOUT: Duration = Duration::from_secs(20);
/// A client is replaced after this long, because after 15 minutes a reachable one would turn itself
/// into a server.
const CLIENT_LIFETIME: Duration = Duration::from_secs(10 * 60);
const MIN_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(60);
const CACHED_NODES: usize = 16;
/// How many hosts the cached nodes must lead to, or the bootstrap nodes are asked too. Fewer may be
/// a dead end, or a single dishonest node.
const ENOUGH_HOSTS: usize = 4;
/// A DHT counts as large once this many nodes are known, which is twice the number that a lookup
/// starts with.
const LARGE_DHT_NODES: usize = 40;
const COUNT_NODES_EVERY: Duration = Duration::from_millis(100);
const MAX_CACHE_BYTES: u64 = 16 * 1024;

impl Dht {
    pub fn new(setup: &NetworkSetup, shared_conditions: SharedConditions) -> Self {
        let bootstrap = match &setup.settings.bootstrap {
            Some(hosts) => hosts.0.iter().map(|host| host.as_str().to_owned()).collect(),
            None => DEFAULT_BOOTSTRAP_NODES.map(str::to_owned).into(),
        };
        let entry = Arc::new(EntryPoints { bootstrap, cache: setup.dht_nodes.clone() });
        Self { entry, shared_conditions, session: Mutex::default() }
    }

    pub fn session(&self) -> Arc<DhtSession> {
        let mut shared = lock(&self.session);
        let session = shared.upgrade().unwrap_or_else(|| {
            Arc::new(DhtSession::new(self.entry.clone(), self.shared_conditions.clone()))
        });
        *shared = Arc::downgrade(&session);
        session
    }

    /// Makes the next session start a new client.
    pub fn reset_session(&self) {
        *lock(&self.session) = Weak::new();
    }
}

impl DhtSession {
    fn new(entry: Arc<EntryPoints>, shared_conditions: SharedConditions) -> Self {
        let (state, pace, queues) = Default::default();
        Self { entry, shared_conditions, state, pace, queues }
    }

    /// Nodes that have answered recently, in random order. This waits for the DHT to answer.
    pub async fn nodes(&self) -> Vec<SocketAddrV4> {
        nodes_of(&self.client().await.dht).await
    }

    /// Waits until the DHT answers, however long that takes, and the rate limit allows a lookup.
    pub async fn lookup_permit(&self, priority: Priority) -> LookupPermit<'_> {
        let [later, soon] = &self.queues;
        let _later = OptionFuture::from((priority == Priority::Later).then(|| later.lock())).await;
        let _soon = OptionFuture::from((priority != Priority::Now).then(|| soon.lock())).await;
        loop {
            let client = self.client().await;
            let now = Instant::now();
            let started = self.pace().start_lookup(priority, client.is_large_dht, now);
            match started {
                Ok(()) => return LookupPermit { client, session: self },
                // Wake up early, because the DHT may turn out to be large and so allow more
                // lookups.
                Err(time) => sleep_until(time.min(now + COUNT_NODES_EVERY)).await,
            }
            if !client.is_large_dht && client.dht.to_bootstrap().await.len() >= LARGE_DHT_NODES {
                let mut state = self.state.lock().await;
                state.client.iter_mut().for_each(|client| client.is_large_dht = true);
            }
        }
    }

    async fn client(&self) -> Client {
        let mut state = self.state.lock().await;
        state.client.take_if(|client| client.created.elapsed() > CLIENT_LIFETIME);
        loop {
            if let Some(client) = &state.client {
                return client.clone();
            }
            sleep_until(state.retry_at.unwrap_or_else(Instant::now)).await;
            let is_slow = state.failures > 0;
            match self
                .entry
                .connect(if is_slow { SLOW_REQUEST_TIMEOUT } else { REQUEST_TIMEOUT })
                .await
            {
                Some(dht) => {
                    state.client =
                        Some(Client { dht, created: Instant::now(), is_large_dht: false });
                    self.report(true);
                }
                None => self.fail(&mut state),
            }
        }
    }

    /// Records a failure, and delays the next attempt. It drops the client, because one with no
    /// nodes would query its bootstrap nodes without a pause.
    fn fail(&self, state: &mut State) {
        let backoff = MAX_BACKOFF.min(MIN_BACKOFF * 2u32.pow(state.failures.min(10)));
        (state.client, state.retry_at) = (None, Some(Instant::now() + backoff));
        state.failures += 1;
        // One lost packet can cause a first failure.
        if state.failures > 1 {
            self.report(false);
        }
    }

    fn report(&self, answers: bool) {
        self.shared_conditions.update(|conditions| conditions.dht_answers = Some(answers));
    }

    fn pace(&self) -> MutexGuard<'_, Pace> {
        lock(&self.pace)
    }
}

impl EntryPoints {
    /// Joins the DHT. It first asks the nodes that answered last time, which reduces the load on
    /// the bootstrap nodes.
    async fn connect(&self, request_timeout: Duration) -> Option<AsyncDht> {
        let cached = self.cached_nodes();
        let mut client = None;
        if let Some(joined) = join(cached.clone(), request_timeout).await {
            let hosts: HashSet<_> = nodes_of(&joined).await.iter().map(|node| *node.ip()).collect();
            client = (hosts.len() >= ENOUGH_HOSTS).then_some(joined);
        }
        if client.is_none() {
            let names = self.bootstrap.iter().map(|host| NetworkScope::Network.resolve(host));
            client = join([join_all(names).await.concat(), cached].concat(), request_timeout).await;
        }
        let client = client?;
        let cache = Cache { bootstrap: self.bootstrap.clone(), nodes: nodes_of(&client).await };
        // This file is only a cache. Without it, the next start takes a little longer.
        std::fs::write(&self.cache, serde_json::to_vec(&cache).ok()?).ok();
        Some(client)
    }

    fn cached_nodes(&self) -> Vec<SocketAddr> {
        let read = |file| serde_json::from_reader(std::io::Read::take(file, MAX_CACHE_BYTES)).ok();
        let file = std::fs::File::open(&self.cache).ok().map(std::io::BufReader::new);
        let cache = file.and_then(read).filter(|cache: &Cache| cache.bootstrap == self.bootstrap);
        cache.into_iter().flat_map(|cache| cache.nodes).take(CACHED_NODES).map(Into::into).collect()
    }
}

impl LookupPermit<'_> {
    /// Looks up `key`, and calls `found` with each record's sequence number and value as it comes.
    /// Returns the nodes that answered, nearest to the key first.
    pub async fn get(
        &self,
        key: VerifyingKey,
        mut found: impl FnMut(i64, &[u8]),
    ) -> Vec<SocketAddrV4> {
        let dht = &self.client.dht;
        let mut items = dht.get_mutable(key.as_bytes(), None, None);
        let reading = async {
            while let Some(item) = items.next().await {
                found(item.seq(), item.value());
            }
        };
        // This shares the lookup that has just started.
        let nearest = dht.get_closest_nodes(MutableItem::target_from_key(key.as_bytes(), None));
        let done = timeout(QUERY_TIMEOUT, async { tokio::join!(reading, nearest).1 }).await;
        let mut nodes: Vec<_> = done.iter().flatten().map(|node| node.address()).collect();
        nodes.retain(|&node| NetworkScope::Network.may_dial(node.into()));
        self.record_outcome(!nodes.is_empty()).await;
        nodes
    }

    /// Returns whether the record was stored. `sequence` is the last sequence number used, and only
    /// ever increases.
    pub async fn put(self, signer: SigningKey, value: &[u8], sequence: &mut i64) -> bool {
        let key = signer.verifying_key();
        *sequence = sequence.saturating_add(1).max(Timestamp::now().millis().cast_signed());
        let item = MutableItem::new(signer, value, *sequence, None);
        let stored = timeout(QUERY_TIMEOUT, self.client.dht.put_mutable(item, None)).await;
        if let Ok(Err(PutMutableError::Concurrency(_))) = stored {
            // The first lookup missed an earlier record with a higher sequence number.
            self.get(key, |stored, _| *sequence = stored.max(*sequence)).await;
            return false;
        }
        let is_stored = matches!(stored, Ok(Ok(_)));
        self.record_outcome(is_stored).await;
        is_stored
    }

    async fn record_outcome(&self, answered: bool) {
        let mut state = self.session.state.lock().await;
        if answered {
            state.failures = 0;
            self.session.report(true);
        // Lookups that fail together count once.
        } else if state.client.as_ref().is_some_and(|client| client.created == self.client.created)
        {
            self.session.fail(&mut state);
        }
    }
}

/// Starts a client from these nodes. Returns as soon as enough nodes have answered, without waiting
/// for those that have gone.
async fn join(mut entries: Vec<SocketAddr>, request_timeout: Duration) -> Option<AsyncDht> {
    entries.retain(|&entry| entry.is_ipv4() && NetworkScope::Network.may_dial(entry));
    entries.first()?;
    let mut builder = mainline::Dht::builder();
    builder.bootstrap(&entries).port(0).request_timeout(request_timeout);
    let client = builder.build().ok()?.as_async();
    let has_enough = async {
        while nodes_of(&client).await.len() < CACHED_NODES {
            sleep(COUNT_NODES_EVERY).await;
        }
    };
    tokio::select! {
        // A slow DHT may not finish in time, but may still have returned some nodes.
        _ = timeout(QUERY_TIMEOUT, client.bootstrapped()) => {}
        () = has_enough => {}
    }
    (!nodes_of(&client).await.is_empty()).then_some(client)
}

/// A random sample of the nodes that the client knows.
async fn nodes_of(client: &AsyncDht) -> Vec<SocketAddrV4> {
    let known = client.to_bootstrap().await;
    let mut nodes: Vec<SocketAddrV4> = known.iter().filter_map(|node| node.parse().ok()).collect();
    nodes.retain(|&node| NetworkScope::Network.may_dial(node.into()));
    nodes.sort_by_cached_key(|_| Bytes::<4>::random());
    nodes.truncate(CACHED_NODES);
    nodes
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
