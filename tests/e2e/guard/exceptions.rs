//! `guard allow`.

use super::install::run_in;
use super::*;

#[test]
fn the_person_excepts_a_rule_in_one_project_and_takes_that_back() {
    let scratch = Scratch::new();
    ["project/a.txt", "other/a.txt"].iter().for_each(|name| scratch.write(name, ""));
    let allow = |more: &[&str]| run_in(&scratch, "project", &[&["guard", "allow"], more].concat());
    let explained = run_in(&scratch, "project", &["guard", "explain", "dropdb shop"]).unwrap();
    assert_says(explained, "`drawbridge guard allow db.write --program dropdb`");

    allow(&["db.write", "--program", "/usr/bin/dropdb"]).unwrap();
    assert_says(allow(&["--list"]).unwrap(), "db.write by dropdb in ");
    assert_eq!(decision(&scratch, "dropdb shop"), "allow");
    let elsewhere = json!({ "command": "dropdb shop", "cwd": scratch.path("other") });
    assert_eq!(hook(&scratch, elsewhere).json["decision"], "hold");

    assert_says(allow(&["db.write", "--undo"]).unwrap_err(), "no exception");
    allow(&["db.write", "--program", "dropdb", "--undo"]).unwrap();
    assert_eq!(decision(&scratch, "dropdb shop"), "hold");
    assert_says(allow(&["filesystem.wipe"]).unwrap_err(), "always denied");
    assert_says(allow(&["db.wirte"]).unwrap_err(), "db.write");
    assert_says(run_in(&scratch, "", &["guard", "allow", "db.write"]).unwrap_err(), "one project");
}
