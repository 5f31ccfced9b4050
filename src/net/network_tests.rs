//! The network's driver on loopback, at moments that a whole node passes too quickly to test.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use drawbridge_model::network::{NatKind, NetworkPlan, RelayState, Transport};
use drawbridge_model::{
    Bytes, Identity, NetworkSettings, RelayAddress, RelayChoice, RendezvousContext,
};
use drawbridge_relay::{Key, Limits, Secret, Server, Signer};
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::*;

const TIME_LIMIT: Duration = Duration::from_secs(30);

struct Computer {
    network: Arc<Network>,
    plan: watch::Sender<NetworkPlan>,
}

impl Computer {
    fn new() -> Self {
        let setup = NetworkSetup {
            scope: NetworkScope::Loopback,
            settings: NetworkSettings::default(),
            usual_port: 0,
            dht_nodes: Default::default(),
        };
        let plan = watch::Sender::default();
        let identity = Arc::new(Identity::from_seed(&Bytes::random()));
        Self { network: Arc::new(Network::new(identity, setup, plan.subscribe()).unwrap()), plan }
    }

    fn run(&self) -> mpsc::Receiver<IncomingConnection> {
        let (sender, incoming) = mpsc::channel(8);
        tokio::spawn(self.network.clone().run(sender, CancellationToken::new()));
        incoming
    }

    fn key(&self) -> drawbridge_model::PublicKey {
        self.network.identity.public_key()
    }

    fn hide_behind(&self, address: &RelayAddress) {
        let choice = RelayChoice { address: address.clone(), fallback: false };
        self.plan.send_modify(|plan| plan.relay = Some(choice));
    }
}

fn start_relay(admitted: &Computer) -> RelayAddress {
    let (secret, keys) =
        (Secret::random(), watch::Sender::new(HashSet::from([Key(admitted.key().0.0)])));
    let listen = ([127, 0, 0, 1], 0).into();
    let server = Server::bind(listen, &secret, keys.subscribe(), Limits::default(), None).unwrap();
    let address = RelayAddress::new(secret.key(), "127.0.0.1", server.local_address().port());
    tokio::spawn(server.run(async move { keys.closed().await }));
    address.unwrap()
}

#[tokio::test]
async fn a_relay_that_was_given_up_brings_no_connection_during_the_handover() {
    let (alice, bob) = (Computer::new(), Computer::new());
    let (relay, mut incoming) = (start_relay(&alice), alice.run());
    alice.plan.send_modify(|plan| plan.relay_contexts = vec![RendezvousContext::Pair(bob.key())]);
    alice.hide_behind(&relay);
    let mut conditions = alice.network.conditions();
    let listening = conditions.wait_for(|now| matches!(now.relay, Some(RelayState::Listening(_))));
    timeout(TIME_LIMIT, listening).await.unwrap().unwrap();
    // The first choice has a handover too.
    let mut sockets = alice.network.direct.subscribe();
    timeout(TIME_LIMIT, sockets.wait_for(Option::is_none)).await.unwrap().unwrap();

    let pair = RendezvousContext::Pair(alice.key());
    let mut reaches_alice = async || {
        let dial = bob.network.dial_relay((alice.key(), &pair), relay.clone(), Transport::Tcp);
        tokio::select! {
            biased;
            _ = incoming.recv() => true,
            _ = dial => false,
        }
    };
    assert!(reaches_alice().await);
    alice.plan.send_modify(|plan| plan.relay = None);
    assert!(!reaches_alice().await);
}

#[tokio::test]
async fn a_direct_connection_that_was_waiting_at_the_moment_of_hiding_is_not_answered() {
    let (alice, bob) = (Computer::new(), Computer::new());
    let mut incoming = alice.run();
    let waiting = tokio::select! {
        connection = incoming.recv() => connection.unwrap(),
        _ = bob.network.dial_quic(alice.key(), alice.network.addresses()) => panic!("nothing came"),
    };
    assert!(alice.network.relay_epoch().may_answer(&waiting));
    alice.hide_behind(&start_relay(&alice));
    assert!(!alice.network.relay_epoch().may_answer(&waiting));
}

#[tokio::test]
async fn a_check_of_a_slow_dht_keeps_what_was_known_and_never_reports_a_failure() {
    for known in [(None, None), (Some(true), Some(NatKind::FixedPort))] {
        // Its driver does not run, so the check sends nothing and gets no result.
        let mut network = Arc::into_inner(Computer::new().network).unwrap();
        network.setup.scope = NetworkScope::Network;
        network.shared_conditions.update(|now| (now.dht_answers, now.router) = known);
        network.examine(Duration::ZERO).await;
        assert_eq!(network.shared_conditions.read(|now| (now.dht_answers, now.router)), known);
    }
}
