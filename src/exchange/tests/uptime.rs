//! Only the time in which a node runs counts towards an expiry.

use drawbridge_model::{RequestState, Rules};

use super::world::*;

#[test]
fn a_card_outlasts_a_weekend_off_and_a_night_asleep_but_not_a_day_on() {
    let mut world = World::paired(Rules::default());
    let id = world[BOB].question("Why?");
    world.pass(20 * HOUR);
    for _ in 0..2 {
        world.now = world.now + 72 * HOUR;
        world.restart(BOB, "");
        world.pass(HOUR);
    }
    let evening = world.now;
    world.now = evening + 8 * HOUR;
    let morning = world.now;
    world[BOB].set_time(morning);
    world[BOB].note_sleep(evening);
    world.pass(HOUR);
    assert_eq!(world[BOB].cards()[0].expires, world.now + HOUR);
    world.pass(HOUR);
    assert_eq!(world[BOB].state_of(id), RequestState::Expired);
}

#[test]
fn an_answer_in_the_outbox_outlasts_a_holiday() {
    let mut world = trusting();
    let id = world.asked("Why?");
    world.disconnect();
    world[BOB].answer(id, "Because.");
    world.now = world.now + 14 * 24 * HOUR;
    world.restart(BOB, "");
    world.reconnect();
    assert_eq!(world[ALICE].state_of(id), RequestState::Done);
}
