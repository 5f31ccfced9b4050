//! The client against real `mainline` nodes. Only Linux has many loopback addresses by default.

use std::net::Ipv4Addr;

use super::poll::Poller;
use super::*;

/// One node at each `127.0.0.HOST`. They know only each other.
async fn start_dht(hosts: std::ops::Range<u8>) -> (Vec<AsyncDht>, SocketAddrV4) {
    let (mut nodes, mut addresses) = (Vec::new(), Vec::new());
    for host in hosts {
        let mut builder = mainline::Dht::builder();
        builder.server_mode().bootstrap(&addresses).port(0);
        let node = builder.bind_address(Ipv4Addr::new(127, 0, 0, host)).build().unwrap().as_async();
        node.bootstrapped().await;
        addresses.push(node.info().await.local_addr());
        nodes.push(node);
    }
    (nodes, addresses[0])
}

fn entry_points(bootstrap: impl ToString, cache: &tempfile::NamedTempFile) -> Arc<EntryPoints> {
    Arc::new(EntryPoints { bootstrap: vec![bootstrap.to_string()], cache: cache.path().into() })
}

fn cache_of(bootstrap: impl ToString, node: SocketAddrV4) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    let cache = Cache { bootstrap: vec![bootstrap.to_string()], nodes: vec![node] };
    serde_json::to_writer(&file, &cache).unwrap();
    file
}

#[test]
fn nodes_cached_for_one_dht_are_not_used_for_another() {
    let cache = cache_of("a:1", "192.0.2.1:1".parse().unwrap());
    assert_eq!(
        ["a:1", "b:1"].map(|entry| entry_points(entry, &cache).cached_nodes().len()),
        [1, 0]
    );
}

#[tokio::test]
async fn a_cache_that_leads_to_a_dead_end_is_replaced() {
    let ((_dht, bootstrap), (_island, dead_end)) = (start_dht(2..7).await, start_dht(9..10).await);
    let cache = cache_of(bootstrap, dead_end);
    let entry = entry_points(bootstrap, &cache);
    entry.connect(SLOW_REQUEST_TIMEOUT).await.unwrap();
    assert!(entry.cached_nodes().contains(&bootstrap.into()));
}

#[tokio::test]
async fn a_poll_finds_a_record_that_was_stored_after_the_lookup() {
    let (_dht, bootstrap) = start_dht(2..7).await;
    let cache = tempfile::NamedTempFile::new().unwrap();
    let conditions = SharedConditions::new(Default::default());
    let session = DhtSession::new(entry_points(bootstrap, &cache), conditions);
    let signer = SigningKey::from_bytes(&[1; 32]);
    let (poller, mut nearest) = (Poller::new(&session, signer.verifying_key()).unwrap(), None);
    let no_lookup_finds_it = |_, _: &[u8]| panic!("a lookup found the record");
    while nearest.is_none() {
        poller.poll(&mut nearest, no_lookup_finds_it).await;
    }
    let mut sequence = 0;
    assert!(session.lookup_permit(Priority::Now).await.put(signer, b"hello", &mut sequence).await);
    poller.poll(&mut nearest, no_lookup_finds_it).await;

    let (sender, mut records) = tokio::sync::mpsc::unbounded_channel();
    tokio::select! {
        () = poller.receive(|number, value| sender.send((number, value.to_vec())).unwrap()) => {}
        record = timeout(QUERY_TIMEOUT, records.recv()) => {
            assert_eq!(record, Ok(Some((sequence, b"hello".to_vec()))));
        }
    }
}
