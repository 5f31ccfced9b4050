//! Fetching something again, and what is kept of a file besides its content.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::support::*;

fn fetch(alice: &mut Computer, bob: &mut Computer, path: &str) -> Value {
    let id = alice.request_file(path);
    bob.page.approve_card(&id);
    alice.agent.await_state(&id, "done")
}

fn is_executable(path: impl AsRef<Path>) -> bool {
    path.as_ref().metadata().unwrap().permissions().mode() & 0o111 != 0
}

#[test]
fn a_second_copy_is_whole_even_if_the_first_was_changed_unnoticed() {
    let (mut alice, mut bob) = sharing(true);
    let log = "GET /health 200\n".repeat(200_000);
    bob.scratch.write("work/app/a.log", &log);
    bob.scratch.write("work/app/b.bin", noise(300_000));
    let first = path_in(&fetch(&mut alice, &mut bob, "app"));
    let before = tree(&first);

    bob.scratch.write("work/app/a.log", format!("Started.\n{log}Stopped.\n"));
    let second = path_in(&fetch(&mut alice, &mut bob, "app"));
    assert!(tree(&second) == tree(bob.scratch.path("work/app")) && tree(&first) == before);

    // The same size and time make it look reusable, and only its hash shows that it is not.
    let modified = second.join("b.bin").metadata().unwrap().modified().unwrap();
    fs::write(second.join("b.bin"), vec![0; 300_000]).unwrap();
    File::open(second.join("b.bin")).unwrap().set_modified(modified).unwrap();
    let third = path_in(&fetch(&mut alice, &mut bob, "app"));
    assert!(tree(third) == tree(bob.scratch.path("work/app")));
}

#[test]
fn times_are_kept_and_files_become_executable_only_on_request() {
    let (mut alice, mut bob) = sharing(true);
    let long_ago = UNIX_EPOCH + Duration::from_millis(1_500_000_000_123);
    bob.scratch.write("work/tools/notes.txt", "Notes.");
    bob.scratch.write("work/tools/bin/run:all", "#!/bin/sh\n");
    let script = File::open(bob.scratch.path("work/tools/bin/run:all")).unwrap();
    script.set_permissions(PermissionsExt::from_mode(0o4755)).unwrap();
    script.set_modified(long_ago).unwrap();

    for (asked, inside) in [("tools", Some("bin/run_all")), ("tools/bin/run:all", None)] {
        let result = fetch(&mut alice, &mut bob, asked);
        let copy = inside.map_or(path_in(&result), |inside| path_in(&result).join(inside));
        assert_eq!(copy.metadata().unwrap().modified().unwrap(), long_ago);
        assert!(!is_executable(&copy) && result["executables"] == 1);
        assert!(alice.scratch.run(&["make-executable", result["id"].as_str().unwrap()]).ok);
        assert!(
            is_executable(&copy) && copy.metadata().unwrap().permissions().mode() & 0o7000 == 0
        );
    }
    assert!(!is_executable(alice.scratch.path(".drawbridge/received/bob/tools/notes.txt")));
    let listed = alice.agent.call("list_received_files", json!({})).to_string();
    assert!(listed.contains("run_all") && !listed.contains("2017-07"), "{listed}");
}
