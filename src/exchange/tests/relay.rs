use std::time::Duration;

use drawbridge_checkpoint::{Action, CardKind};
use drawbridge_model::network::{
    DhtLookupState, NetworkConditions, PathKind, PeerDiscovery, PipeRoute, RelayError, RelayState,
};
use drawbridge_model::wire::Intent;
use drawbridge_model::{
    Bytes, Identity, Invite, Problem, RelayChoice, RendezvousContext, RequestState, Rules,
};

use super::world::*;
use crate::{Effect, Greeting, pairing};

const SECOND: Duration = Duration::from_secs(1);

fn relay(fallback: bool) -> Option<RelayChoice> {
    let key = Identity::from_seed(&Bytes([9; 32])).public_key();
    Some(RelayChoice { address: format!("{key}@192.0.2.9:1").parse().unwrap(), fallback })
}

fn choose(world: &mut World, computer: usize, choice: Option<RelayChoice>) {
    let id = world[computer].propose_relay(choice).unwrap();
    world[computer].approve(id);
    world.settle();
    world.pass(SECOND);
}

fn paths(world: &World) -> [Option<PathKind>; 2] {
    [ALICE, BOB].map(|computer| world[computer].page_state().peers[0].status.path)
}

fn searches(world: &World, computer: usize) -> Vec<&'static str> {
    let name = |rendezvous: &RendezvousContext| match rendezvous {
        RendezvousContext::Pair(_) => "pair",
        RendezvousContext::Joining(..) => "joining",
        RendezvousContext::Inviting(_) => "inviting",
    };
    world[computer].network_plan().searches.iter().map(name).collect()
}

#[test]
fn only_a_touch_on_the_very_card_changes_the_relay_and_the_choice_is_kept() {
    let mut world = World::new(&["alice"]);
    let denied = world[ALICE].propose_relay(relay(false)).unwrap();
    world[ALICE].deny(denied).unwrap();
    let replaced = world[ALICE].propose_relay(relay(true)).unwrap();
    let approval = world[ALICE].approval(replaced);
    let late_touch = world[ALICE].begin_touch(approval).unwrap();
    let id = world[ALICE].propose_relay(relay(false)).unwrap();
    assert_eq!(late_touch(&mut world[ALICE]), Err(Problem::CardChanged));
    let as_pairing = world[ALICE].pairing(CardKind::Relay, None, true);
    assert!(matches!(as_pairing, Action::Pair { .. }) && world[ALICE].touch(as_pairing).is_err());
    assert_eq!((world[ALICE].network_plan().relay, world[ALICE].cards().len()), (None, 1));

    world[ALICE].approve(id);
    world[ALICE].propose_relay(None).unwrap();
    world.restart(ALICE, "");
    assert_eq!(world[ALICE].network_plan().relay, relay(false));
    assert!(matches!(world[ALICE].propose_relay(relay(false)), Err(Problem::RelayUnchanged(_))));
    assert!(!world[ALICE].for_agent().inbox_has_news(crate::requests::SessionId::random()));
}

#[test]
fn hiding_ends_the_direct_link_tells_the_peer_and_admits_no_direct_pipe() {
    let mut world = World::paired(Rules::default());
    choose(&mut world, ALICE, relay(false));
    assert_eq!(paths(&world), [Some(PathKind::Relay); 2]);
    assert_eq!(
        world[BOB].store.addresses.get(world[ALICE].key().record_id()).unwrap().addresses,
        []
    );
    assert!(searches(&world, ALICE).is_empty() && searches(&world, BOB).is_empty());

    let (key, presence) = (world[BOB].key(), world[BOB].presence());
    let greeting = Greeting { round_trip: Default::default(), key, route: direct(), presence };
    world[ALICE].handle_hello(Bytes::random(), greeting, Intent::Link, &Bytes::random()).unwrap();
    assert!(matches!(world[ALICE].poll_effects()[..], [Effect::Close { .. }]));

    let addresses = vec!["192.0.2.1:1".parse().unwrap()];
    let code =
        world[ALICE].transact(|tx| pairing::create_invite(tx, addresses, None)).unwrap().code;
    let invite = Invite::find(&code).unwrap();
    assert_eq!((invite.addresses, invite.relay), (vec![], relay(false).map(|relay| relay.address)));

    choose(&mut world, ALICE, None);
    assert_eq!(paths(&world), [Some(PathKind::Lan); 2]);
}

#[test]
fn a_fallback_link_moves_to_a_direct_path_and_never_the_other_way() {
    let mut world = World::paired(Rules::trusted_teammate());
    choose(&mut world, ALICE, relay(true));
    assert_eq!((paths(&world), world.pipe_count()), ([Some(PathKind::Lan); 2], 1));

    world.disconnect();
    world.direct = false;
    let id = world[BOB].question("Why?");
    world.reconnect();
    assert_eq!(
        (paths(&world), world[BOB].state_of(id)),
        ([Some(PathKind::Relay); 2], RequestState::Delivered)
    );
    assert_eq!(searches(&world, BOB), ["pair"]);

    world.direct = true;
    world.reconnect();
    assert_eq!((paths(&world), world.pipe_count()), ([Some(PathKind::Lan); 2], 1));
    // A dial through the relay that was already under way.
    let (key, presence) = (world[BOB].key(), world[BOB].presence());
    let late =
        Greeting { round_trip: Default::default(), key, route: PipeRoute::FromRelay, presence };
    world[ALICE].handle_hello(Bytes::random(), late, Intent::Link, &Bytes::random()).unwrap();
    assert_eq!(paths(&world), [Some(PathKind::Lan); 2]);
}

#[test]
fn a_computer_is_looked_for_only_after_a_touch_and_only_while_it_is_missing() {
    let mut world = World::new(&["alice", "bob"]);
    world.online = false;
    let code = world[ALICE].invite();
    world[BOB].join(&code).unwrap();
    assert_eq!(world[BOB].network_plan(), Default::default());
    world[BOB].accept(CardKind::Join);
    world.settle();
    assert_eq!([searches(&world, ALICE), searches(&world, BOB)], [["inviting"], ["joining"]]);

    world.reconnect();
    assert!(searches(&world, ALICE).is_empty() && searches(&world, BOB).is_empty());
    world.disconnect();
    world[ALICE].accept(CardKind::Pair);
    assert_eq!(
        [searches(&world, ALICE), searches(&world, BOB)],
        [vec!["pair"], vec!["joining", "pair"]]
    );

    world.reconnect();
    let key = world[BOB].key();
    world[ALICE].touch(Action::Unpair { key }).unwrap();
    world.pass(9 * 24 * HOUR);
    assert_eq!(world[ALICE].network_plan(), Default::default());
}

#[test]
fn a_new_lead_or_a_change_of_network_cuts_the_back_off_short() {
    let mut world = World::paired(Rules::default());
    world.disconnect();
    (0..8).for_each(|_| world.pass(HOUR));
    let (mut conditions, key) = (NetworkConditions::default(), world[BOB].key());
    let mut dials_after = |conditions: &NetworkConditions| {
        let before = world.dials;
        world[ALICE].set_conditions(conditions.clone());
        world.settle();
        world.dials - before
    };
    conditions.peers.entry(key).or_default().dht_lookup = DhtLookupState::NotSeen;
    assert_eq!(dials_after(&conditions), 0);
    conditions.peers.entry(key).or_default().discovered.punched = "192.0.2.1:1".parse().ok();
    assert_eq!(dials_after(&conditions), 1);
    conditions.network_changes += 1;
    assert_eq!([dials_after(&conditions), dials_after(&conditions)], [1, 0]);
}

#[test]
fn the_cause_that_is_named_is_the_one_that_stands_in_the_way() {
    let mut world = World::paired(Rules::trusted_teammate());
    assert_eq!(world[ALICE].for_agent().peers()[0].problem, None);
    world.disconnect();
    let cause = |world: &mut World,
                 dht_lookup,
                 relay_error,
                 more: &dyn Fn(&mut NetworkConditions)| {
        let outlook = PeerDiscovery { dht_lookup, relay_error, ..Default::default() };
        let mut conditions =
            NetworkConditions { peers: [(world[BOB].key(), outlook)].into(), ..Default::default() };
        more(&mut conditions);
        world[ALICE].set_conditions(conditions);
        world[ALICE].for_agent().peers().remove(0).problem.unwrap().code
    };
    let failed = |error| {
        move |network: &mut NetworkConditions| network.relay = Some(RelayState::Failed(error))
    };
    let (both, world) = (DhtLookupState::BothRandomise, &mut world);
    assert_eq!(cause(world, DhtLookupState::NotSeen, None, &|_| {}), "not_seen");
    assert_eq!(cause(world, both, None, &|it| it.no_network = true), "no_network");
    assert_eq!(cause(world, both, None, &|it| it.dht_answers = Some(false)), "udp_blocked");
    assert_eq!(cause(world, both, None, &|_| {}), "both_randomise");
    let id = world[ALICE].question("Why?");
    assert!(world[ALICE].for_agent().peek(id).unwrap().message.contains("use-relay"));

    choose(world, ALICE, relay(true));
    assert_eq!(
        cause(world, DhtLookupState::NotSeen, None, &failed(RelayError::Unreachable)),
        "not_seen"
    );
    assert_eq!(cause(world, both, None, &failed(RelayError::NotAdmitted)), "not_admitted");
    assert_eq!(cause(world, both, Some(RelayError::NotThere), &|_| {}), "no_shared_relay");

    choose(world, ALICE, relay(false));
    assert_eq!(cause(world, both, None, &failed(RelayError::WrongKey)), "wrong_key");
    assert_eq!(cause(world, both, Some(RelayError::Unreachable), &|_| {}), "relay_unreachable");

    choose(world, ALICE, None);
    world.reconnect();
    choose(world, ALICE, relay(true));
    world.disconnect();
    assert_eq!(cause(world, both, Some(RelayError::NotThere), &|_| {}), "not_seen");
}

#[test]
fn a_transfer_knows_the_link_s_round_trip_before_it_picks_a_transport() {
    let mut world = World::paired(Rules::default());
    world.pass(HOUR);
    let (key, presence) = (world[BOB].key(), world[BOB].presence());
    let greeting = Greeting { key, route: PipeRoute::FromRelay, round_trip: SECOND, presence };
    world[ALICE].handle_hello(Bytes::random(), greeting, Intent::Link, &Bytes::random()).unwrap();
    assert_eq!(world[ALICE].route_to(key).unwrap().round_trip, SECOND);
}
