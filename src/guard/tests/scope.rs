use super::*;

#[cfg(unix)]
#[test]
fn a_run_reads_and_writes_only_within_its_folders_whatever_the_path_is_called() {
    let project = Project::woken(|_| {});
    project.write("../diary.txt", "Dear diary");
    std::os::unix::fs::symlink(project.path("../diary.txt"), project.path("link")).unwrap();
    for action in [
        reading("../diary.txt"),
        reading("~/diary.txt"),
        reading("link"),
        reading("../shared/../diary.txt"),
        writing("link", ""),
        writing("../shared/new.txt", ""),
        ToolAction::Command("cd .. && cat diary.txt".to_owned()),
        ToolAction::Command("echo x > ../shared/new.txt".to_owned()),
    ] {
        let judgement = project.judge(action.clone());
        assert_eq!(project.decision(action), "deny scope.paths");
        assert!(judgement.originals.is_empty(), "it read what is outside");
    }
    for action in [reading("../shared/a.txt"), reading("reports"), writing("new.txt", "")] {
        assert_eq!(project.decision(action), "allow");
    }
}

#[test]
fn whole_computer_allows_reading_except_for_the_data_folder_and_credentials() {
    let project = Project::woken(|scope| scope.whole_computer = true);
    assert_eq!(project.decision(reading("~/diary.txt")), "allow");
    assert_eq!(project.decision(writing("~/diary.txt", "")), "deny scope.paths");
    assert_eq!(project.decision(reading("~/.drawbridge/audit.jsonl")), "deny scope.paths");
    assert_eq!(project.decision(reading("~/.aws/credentials")), "hold credentials.read");
}

#[test]
fn each_switch_is_part_of_the_scope() {
    let server =
        |name: &str| ToolAction::Mcp { name: name.to_owned(), arguments: Default::default() };
    let closed = Project::woken(|scope| (scope.commands, scope.writes) = (false, false));
    let open = Project::woken(|scope| (scope.internet, scope.all_tools) = (true, true));
    for (action, rule) in [
        (ToolAction::Command("ls".to_owned()), "commands"),
        (writing("new.txt", ""), "paths"),
        (ToolAction::Web("https://example.org".to_owned()), "network"),
        (server("notes__latest"), "tools"),
        (server("drawbridge__lookalike__latest"), "tools"),
    ] {
        assert_eq!(closed.decision(action.clone()), format!("deny scope.{rule}"));
        assert_eq!(open.decision(action), "allow");
    }
    assert_eq!(closed.decision(server("drawbridge__reply_to_peer")), "allow");
    assert_eq!(Project::woken(|_| {}).command("curl https://example.org"), "deny scope.network");
}

#[test]
fn a_run_obeys_the_sensors_of_the_wake_folder_and_not_those_of_its_copy() {
    let project = Project::woken(|_| {});
    let sensor = "sensors:\n- {name: frozen, action: block, on_file_change: ['schema/*.sql']}\n";
    project.write("../original/.drawbridge/sensors.yaml", sensor);
    project.write(".drawbridge/sensors.yaml", "sensors: []\n");
    assert_eq!(project.decision(writing("schema/a.sql", "")), "deny sensor.frozen");
}

#[cfg(unix)]
#[test]
fn a_mounted_copy_is_read_in_place_of_the_original_and_may_be_emptied() {
    let project = Project::woken(|scope| {
        scope.project = Some(scope.work_folder.clone());
        scope.copy_on_host = Some(scope.work_folder.with_file_name("copy"));
    });
    project.write("a.py", "original");
    project.write("../copy/a.py", "copy");
    project.write("../diary.txt", "Dear diary");
    for (link, target) in [("../copy/out", "../diary.txt"), ("../copy/in", "a.py")] {
        std::os::unix::fs::symlink(project.path(target), project.path(link)).unwrap();
    }
    let judgement = project.judge(writing("in", ""));
    assert_eq!(judgement.originals, [(project.path("a.py"), b"copy".to_vec())]);
    assert_eq!(project.decision(reading("out")), "deny scope.paths");
    for command in ["rm -rf src .git", "rm -r \"$OLD\"", "git reset --hard && git clean -fdx"] {
        assert_eq!(project.command(command), "allow", "{command}");
    }
    assert_eq!(project.command("git -C ../shared reset --hard"), "hold git.destructive");
    assert_eq!(project.command("git push -f ../shared"), "hold git.destructive");
}
