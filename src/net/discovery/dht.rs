//! A rate-limited client of the Mainline DHT. It makes one query at a time, and has no socket or
//! thread while nothing is being looked for.

use std::collections::HashSet;
use std::net::{SocketAddr, SocketAddrV4};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use drawbridge_model::{Bytes, Timestamp};
use ed25519_dalek::SigningKey;
use futures_util::StreamExt;
use futures_util::future::join_all;
use mainline::async_dht::AsyncDht;
use mainline::errors::PutMutableError;
use mainline::{DEFAULT_BOOTSTRAP_NODES, MutableItem};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex as Queue;
use tokio::time::{Instant, sleep_until, timeout};

use crate::shared_conditions::SharedConditions;
use crate::{NetworkScope, NetworkSetup};

pub struct Dht {
    bootstrap: Vec<String>,
    cache: PathBuf,
    shared_conditions: SharedConditions,
    session: Mutex<Weak<DhtSession>>,
}

/// The DHT client, which exists for as long as some search holds this.
#[derive(Default)]
pub struct DhtSession {
    turn: Queue<State>,
    /// Queries that are not urgent wait in these queues first, so that few of them can delay an
    /// urgent one.
    normal_queue: Queue<()>,
    idle_queue: Queue<Option<Instant>>,
}

#[derive(Default)]
struct State {
    client: Option<(AsyncDht, Instant)>,
    not_before: Option<Instant>,
    failures: u32,
}

/// The right to make one query.
pub struct QueryPermit<'a> {
    client: AsyncDht,
    state: tokio::sync::MutexGuard<'a, State>,
    shared_conditions: &'a SharedConditions,
}

#[derive(Clone, Copy)]
pub enum Priority {
    Now,
    Soon,
    /// At least this long after the last idle query, however many computers are looked for.
    Idle(Duration),
}

/// The cached nodes. They are tied to the bootstrap list, so that a private DHT's client never
/// contacts the public one's nodes.
#[derive(Serialize, Deserialize)]
struct Cache {
    bootstrap: Vec<String>,
    nodes: Vec<SocketAddrV4>,
}

/// A query sends a node two packets, and libtorrent bans a sender of more than five a second.
const QUERY_INTERVAL: Duration = Duration::from_millis(500);
const QUERY_TIMEOUT: Duration = Duration::from_secs(20);
/// After 15 minutes a reachable client would turn itself into a server.
const CLIENT_LIFETIME: Duration = Duration::from_secs(10 * 60);
const MAX_BACKOFF: Duration = Duration::from_secs(60);
const CACHED_NODES: usize = 16;
/// Fewer hosts than this may be a dead end, or a single dishonest node.
const ENOUGH_HOSTS: usize = 4;
const MAX_CACHE_BYTES: u64 = 16 * 1024;

impl Dht {
    pub fn new(setup: &NetworkSetup, shared_conditions: SharedConditions) -> Self {
        let bootstrap = match &setup.settings.bootstrap {
            Some(hosts) => hosts.0.iter().map(|host| host.as_str().to_owned()).collect(),
            None => DEFAULT_BOOTSTRAP_NODES.map(str::to_owned).into(),
        };
        Self {
            bootstrap,
            cache: setup.dht_nodes.clone(),
            shared_conditions,
            session: Mutex::default(),
        }
    }

    pub fn session(&self) -> Arc<DhtSession> {
        let mut shared = self.shared();
        let session = shared.upgrade().unwrap_or_default();
        *shared = Arc::downgrade(&session);
        session
    }

    /// Makes the next session start a new client.
    pub fn reset_session(&self) {
        *self.shared() = Weak::new();
    }

    /// Waits for as long as it takes for the DHT to answer.
    pub async fn turn<'a>(
        &'a self,
        session: &'a DhtSession,
        priority: Priority,
    ) -> QueryPermit<'a> {
        if let Priority::Idle(spacing) = priority {
            let mut last = session.idle_queue.lock().await;
            sleep_until(last.map_or_else(Instant::now, |last| last + spacing)).await;
            *last = Some(Instant::now());
        }
        let _in_line = match priority {
            Priority::Now => None,
            Priority::Soon | Priority::Idle(_) => Some(session.normal_queue.lock().await),
        };
        let mut state = session.turn.lock().await;
        loop {
            state.client.take_if(|(_, created)| created.elapsed() > CLIENT_LIFETIME);
            sleep_until(state.not_before.unwrap_or_else(Instant::now)).await;
            if state.client.is_none() {
                state.client = self.connect().await.map(|client| (client, Instant::now()));
            }
            if let Some((client, _)) = &state.client {
                return QueryPermit {
                    client: client.clone(),
                    state,
                    shared_conditions: &self.shared_conditions,
                };
            }
            state.fail(&self.shared_conditions);
        }
    }

    /// Asks the nodes that answered last time first, which reduces the load on the bootstrap nodes.
    async fn connect(&self) -> Option<AsyncDht> {
        let cached = self.cached_nodes();
        let mut client = None;
        if let Some(joined) = join(cached.clone()).await {
            let hosts: HashSet<_> = nodes_of(&joined).await.iter().map(|node| *node.ip()).collect();
            client = (hosts.len() >= ENOUGH_HOSTS).then_some(joined);
        }
        if client.is_none() {
            let names = self.bootstrap.iter().map(|host| NetworkScope::Network.resolve(host));
            client = join([join_all(names).await.concat(), cached].concat()).await;
        }
        let client = client?;
        let cache = Cache { bootstrap: self.bootstrap.clone(), nodes: nodes_of(&client).await };
        // Only a cache: without it, the next start takes a little longer.
        std::fs::write(&self.cache, serde_json::to_vec(&cache).ok()?).ok();
        self.shared_conditions.update(|conditions| conditions.dht_answers = Some(true));
        Some(client)
    }

    fn cached_nodes(&self) -> Vec<SocketAddr> {
        let read = |file| serde_json::from_reader(std::io::Read::take(file, MAX_CACHE_BYTES)).ok();
        let file = std::fs::File::open(&self.cache).ok().map(std::io::BufReader::new);
        let cache = file.and_then(read).filter(|cache: &Cache| cache.bootstrap == self.bootstrap);
        cache.into_iter().flat_map(|cache| cache.nodes).take(CACHED_NODES).map(Into::into).collect()
    }

    fn shared(&self) -> MutexGuard<'_, Weak<DhtSession>> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// Drops the client, because one with no nodes would query its bootstrap nodes without a pause.
    fn fail(&mut self, shared_conditions: &SharedConditions) {
        let backoff = MAX_BACKOFF.min(QUERY_INTERVAL * 2u32.saturating_pow(self.failures.min(10)));
        (self.client, self.not_before) = (None, Some(Instant::now() + backoff));
        self.failures += 1;
        shared_conditions.update(|conditions| conditions.dht_answers = Some(false));
    }
}

impl QueryPermit<'_> {
    /// Nodes that have answered recently, in random order. This sends no query.
    pub async fn nodes(self) -> Vec<SocketAddrV4> {
        nodes_of(&self.client).await
    }

    /// Hands over each record as it comes, with its sequence number.
    pub async fn get(mut self, key: [u8; 32], mut found: impl FnMut(i64, &[u8])) {
        self.begin();
        let mut query = self.client.get_mutable_detailed(&key, None, None);
        let outcome = async {
            while let Some(item) = query.items.next().await {
                found(item.seq(), item.value());
            }
            query.outcome.recv().await
        };
        let outcome = timeout(QUERY_TIMEOUT, outcome).await;
        self.end(outcome.is_ok_and(|outcome| outcome.responded() > 0));
    }

    /// Returns whether the record was stored. `sequence` is the last sequence number used, and only
    /// ever increases.
    pub async fn put(mut self, signer: SigningKey, value: &[u8], sequence: &mut i64) -> bool {
        self.begin();
        let key = signer.verifying_key().to_bytes();
        *sequence = sequence.saturating_add(1).max(Timestamp::now().millis().cast_signed());
        let item = MutableItem::new(signer, value, *sequence, None);
        let stored = timeout(QUERY_TIMEOUT, self.client.put_mutable(item, None)).await;
        if let Ok(Err(PutMutableError::Concurrency(_))) = stored {
            // The first look-up missed an earlier record with a higher sequence number.
            self.get(key, |stored, _| *sequence = stored.max(*sequence)).await;
            return false;
        }
        let is_stored = matches!(stored, Ok(Ok(_)));
        self.end(is_stored);
        is_stored
    }

    fn begin(&mut self) {
        self.state.not_before = Some(Instant::now() + QUERY_INTERVAL);
    }

    fn end(mut self, answered: bool) {
        match answered {
            true => {
                self.state.failures = 0;
                self.shared_conditions.update(|conditions| conditions.dht_answers = Some(true));
            }
            false => self.state.fail(self.shared_conditions),
        }
    }
}

async fn join(mut entries: Vec<SocketAddr>) -> Option<AsyncDht> {
    entries.retain(|&entry| entry.is_ipv4() && NetworkScope::Network.may_dial(entry));
    entries.first()?;
    let client = mainline::Dht::builder().bootstrap(&entries).port(0).build().ok()?.as_async();
    // A slow DHT may not finish in time, but may still have returned enough nodes.
    timeout(QUERY_TIMEOUT, client.bootstrapped()).await.ok();
    (!nodes_of(&client).await.is_empty()).then_some(client)
}

async fn nodes_of(client: &AsyncDht) -> Vec<SocketAddrV4> {
    let known = client.to_bootstrap().await;
    let mut nodes: Vec<SocketAddrV4> = known.iter().filter_map(|node| node.parse().ok()).collect();
    nodes.retain(|&node| NetworkScope::Network.may_dial(node.into()));
    nodes.sort_by_cached_key(|_| Bytes::<4>::random());
    nodes.truncate(CACHED_NODES);
    nodes
}

#[cfg(test)]
#[test]
fn nodes_cached_for_one_dht_are_not_used_for_another() {
    let cache = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&cache, r#"{"bootstrap": ["a:1"], "nodes": ["192.0.2.1:1"]}"#).unwrap();
    let cached = |entry: &str| {
        let (shared_conditions, session) =
            (SharedConditions::new(Default::default()), Mutex::default());
        let dht = Dht {
            bootstrap: vec![entry.to_owned()],
            cache: cache.path().into(),
            shared_conditions,
            session,
        };
        dht.cached_nodes().len()
    };
    assert_eq!([cached("a:1"), cached("b:1")], [1, 0]);
}
