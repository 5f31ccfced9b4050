use std::time::Duration;

use drawbridge_checkpoint::Action;
use drawbridge_model::Problem;
use serde_json::json;

use super::agent_jobs::waking;
use super::world::*;
use crate::views::{HistoryFilter, HistoryPage};

/// The previews on one page, where the next begins, and how many turns the search took.
fn search(computer: &Computer, q: &str, offset: usize) -> (Vec<String>, Option<usize>, usize) {
    let filter = HistoryFilter { q: q.to_owned(), peer: " Alice".to_owned() };
    let (mut page, mut turns) = (HistoryPage::at(offset), 0);
    while !page.is_done() {
        (page, turns) = (computer.for_person().fill_history(page, &filter).unwrap(), turns + 1);
    }
    let previews = page.items.iter().map(|row| json!(row)["preview"].as_str().unwrap().to_owned());
    (previews.collect(), page.next_offset, turns)
}

#[test]
fn a_search_finds_each_match_once_across_pages_and_reads_large_requests_a_few_at_a_time() {
    let mut world = trusting();
    [ALICE, BOB].into_iter().for_each(|it| world.restart(it, "messagesPerMinute: 6000"));
    let question =
        |number: usize| format!("Is {} {number} up?", ["Café \"A\"", "shop"][number % 2]);
    for number in 0..70 {
        let id = world[ALICE].question(&question(number));
        world.settle();
        world[BOB].answer(id, &"Yes. ".repeat(if number < 6 { 50_000 } else { 1 }));
        world.settle();
    }
    let (first, next, _) = search(&world[BOB], "\"a\" CAFE", 0);
    let (second, last, turns) = search(&world[BOB], "\"a\" CAFE", next.unwrap());
    let expected = Vec::from_iter((0..70).step_by(2).rev().map(question));
    assert_eq!(([first, second].concat(), last), (expected, None));
    assert!(turns > 2, "{turns}");
    // The stored form holds this word, but no request does.
    assert_eq!(search(&world[BOB], "direction", 0).0, [""; 0]);
}

#[test]
fn a_renamed_peer_has_its_new_name_everywhere_and_its_runs_get_no_older_received_files() {
    let mut world = waking(|_| {});
    world.add("carol");
    world.pair(BOB, CAROL);
    let key = world[ALICE].key();
    let rename = |name: &str| Action::RenamePeer { key, name: name.parse().unwrap() };
    assert!(matches!(world[BOB].touch(rename("Carol")), Err(Problem::NameTaken(_))));

    world[BOB].touch(rename("former")).unwrap();
    let finished = world.asked("Finished?");
    world[BOB].deny(finished).unwrap();
    world.asked("Why?");
    let (run, before) = world[BOB].run();
    world.pass(Duration::from_secs(1));
    world[BOB].touch(rename("alice")).unwrap();

    assert_eq!(search(&world[BOB], "alice ?", 0).0, ["Why?", "Finished?"]);
    assert!(!json!(world[BOB].page_state().waking).to_string().contains("former"));
    assert!(
        !json!(world[BOB].for_person().history_detail(finished).unwrap())
            .to_string()
            .contains("former")
    );
    world[BOB].end_run(run, Ok("Yes."));
    world.asked("Later?");
    assert!(world[BOB].run().1.named_at > before.named_at);
}
