//! The many names that Windows and Git's shell have for one file.

use drawbridge_platform::links::slashed;

use super::*;

/// As in `/c/Users/me`.
fn in_git_shell(path: PathBuf) -> String {
    format!("/{}", slashed(&path).replacen(':', "", 1).to_lowercase())
}

#[test]
fn a_guard_file_is_known_by_every_name() {
    let project = Project::new();
    project.write(".claude/settings.json", "{}");
    for name in
        [".claude/settings.json.", ".claude./settings.json ", r".claude\settings.json::$DATA"]
    {
        assert_eq!(project.command(&format!("echo x > '{name}'")), "hold guard.change", "{name}");
    }
}

#[test]
fn a_sensor_is_not_dodged_by_case_or_by_the_shells_name_for_a_drive() {
    let project = Project::new();
    let sensors = "sensors:\n- {name: a, action: hold, on_file_change: ['Reports/*.csv']}";
    project.write(".drawbridge/sensors.yaml", sensors);
    for name in [r"REPORTS\Q3.CSV".to_owned(), in_git_shell(project.path("reports/q3.csv"))] {
        assert_eq!(project.command(&format!("echo x > '{name}'")), "hold sensor.a", "{name}");
    }
}

#[test]
fn the_home_and_its_credentials_are_known_in_gits_shell() {
    let project = Project::new();
    let home = in_git_shell(project.judge.home.clone());
    assert!(project.command(&format!("rm -rf '{home}'")).ends_with(" filesystem.wipe"));
    for name in [".npmrc", "AppData/Roaming/gcloud/credentials.db"] {
        project.write(&format!("../{name}"), "");
        assert_eq!(project.command(&format!("cat '{home}/{name}'")), "hold credentials.read");
    }
}

#[test]
fn a_woken_run_may_throw_output_away() {
    assert_eq!(Project::woken(|_| {}).command("ls > /dev/null"), "allow");
}

#[test]
fn a_path_through_dev_keeps_its_drive() {
    let project = Project::new();
    let path = format!("/dev/..{}/.npmrc", &slashed(&project.judge.home)[2..]);
    assert_eq!(project.decision(ToolAction::Read(vec![path])), "hold credentials.read");
}

#[test]
fn another_computers_paths_are_not_read_as_those_of_windows() {
    for path in ["/d/tmp/x", "/srv/.cache:prod"] {
        let decision = Project::new().command(&format!("ssh host rm -rf {path}"));
        assert!(decision.starts_with("hold"), "{path}");
    }
}
