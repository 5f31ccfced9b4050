//! Links that recover with no help from a person.

use std::time::Instant;

use nix::sys::signal::Signal;

use super::rig::*;

#[test]
fn a_queued_question_arrives_after_sleep() {
    once(|internet| {
        let (mut alice, mut bob) = start_both(internet, internet.hosts_behind([ACCEPTING; 2]));
        pair(&mut alice, &mut bob);
        bob.signal(Signal::SIGSTOP);
        let id = ask(&mut alice);
        pause(35);
        assert_eq!(alice.peer()["online"], false);
        bob.signal(Signal::SIGCONT);
        let woke = Instant::now();
        answer(&mut alice, &mut bob, &id);
        Outcome { time: woke.elapsed(), path: shared_path(&mut alice, &mut bob) }
            .by("direct")
            .print();
    });
}

#[test]
fn both_restart_behind_routers_that_have_forgotten_them() {
    once(|internet| {
        let mut routers = [internet.home(ACCEPTING), internet.home(ACCEPTING)];
        let (mut alice, mut bob) = start_both(internet, routers.each_ref().map(Router::host));
        pair(&mut alice, &mut bob);
        alice.kill();
        bob.kill();
        // The addresses that the nodes remember stay right, so an early packet can take a port.
        routers.iter_mut().for_each(Router::reboot);
        alice.restart();
        pause(3);
        bob.restart();
        exchange_question(&mut alice, &mut bob).by("direct").print();
    });
}
