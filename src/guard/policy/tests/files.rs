//! The files and hosts that a command is known to use.
#![cfg(unix)]

use std::os::unix::fs::symlink;

use super::*;

#[test]
fn only_certain_paths_are_listed() {
    use FileAccess::*;
    for (command, expected) in [
        (
            "grep -e /etc/x -r src >> /srv/log 2>/dev/null",
            vec![(Read, "src"), (Append, "/srv/log")],
        ),
        ("sed -n '/usr/p' ../a", vec![(Read, "/home/dev/a")]),
        ("awk -F / '/x/' a | tee b", vec![(Read, "a"), (Write, "b")]),
        ("rm logs/*.txt", vec![(Delete, "logs")]),
        ("git commit -m /etc/passwd; echo /etc 2>&1", vec![]),
        ("ssh web cat /etc/hosts; docker exec a cat /etc/hosts", vec![]),
        ("cat $file", vec![]),
    ] {
        let found: Vec<_> =
            read(command).files.into_iter().map(|file| (file.access, file.path)).collect();
        let expected =
            expected.into_iter().map(|(access, path)| (access, context().cwd.join(path)));
        assert_eq!(found, expected.collect::<Vec<_>>(), "{command}");
    }
}

#[test]
fn written_text_is_given_where_it_is_spelled_out() {
    let text = |command| read(command).files.pop().unwrap().text;
    assert_eq!(text("x=b; cat > f <<EOF\na $x\nEOF").as_deref(), Some("a b\n"));
    assert_eq!(text("printf '%s\\n' a b > f").as_deref(), Some("a\nb\n"));
    assert_eq!(text("echo $unknown > f"), None);
    assert_eq!(text("make > f"), None);
}

#[test]
fn contacts_are_other_computers() {
    for (command, expected) in [
        ("curl https://me@a.example:8/x localhost:3000", vec!["a.example"]),
        ("ssh -p 2 me@web curl b.example", vec!["web"]),
        ("scp a web:b && git fetch", vec!["web", "git"]),
        ("psql -h db; psql -h localhost", vec!["db"]),
        ("echo a > /dev/tcp/a.example/80", vec!["a.example"]),
        ("echo https://a.example; git status; git clone ../a", vec![]),
    ] {
        let hosts: Vec<_> =
            read(command).contacts.into_iter().map(|contact| contact.host).collect();
        assert_eq!(hosts, expected, "{command}");
    }
}

#[test]
fn links_are_followed_as_the_system_would() {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path().canonicalize().unwrap();
    let cwd = home.join("project");
    let data_folder = home.join("bridge");
    for name in ["project/src", "project/.git", "dotfiles", "bridge/guard", ".ssh", ".claude"] {
        std::fs::create_dir_all(home.join(name)).unwrap();
    }
    for (target, link) in [
        ("..", "project/build"),
        ("../.ssh/id_rsa", "project/notes"),
        ("../bridge/guard", "project/data"),
        ("../dotfiles/claude.json", ".claude/settings.json"),
        ("loop", "project/loop"),
    ] {
        symlink(target, home.join(link)).unwrap();
    }
    let context = ActionContext { cwd: &cwd, home: &home, data_folder: &data_folder, scope: None };
    let class = |command| analyse_command(command, context).risks.first().map(|risk| risk.class);

    assert_eq!(resolve("data/../new/../a", context), data_folder.join("a"));
    assert_eq!(resolve("~/project/notes", context), home.join(".ssh/id_rsa"));
    assert_eq!(resolve("loop", context), cwd.join("loop"));
    assert_eq!(class("rm -rf build"), None);
    assert_eq!(class("rm -rf build/"), Some(RiskClass::Wipe));
    assert_eq!(class("rm -rf src"), Some(RiskClass::BulkDelete));
    assert_eq!(class("cat notes"), Some(RiskClass::CredentialsRead));
    assert_eq!(class("echo > data/ledger"), Some(RiskClass::GuardChange));
    let settings = resolve("~/.claude/settings.json", context);
    assert_eq!(file_risk(&settings, FileAccess::Write, context).unwrap().0, RiskClass::GuardChange);
    assert_eq!(file_risk(&data_folder.join("runs/1/a"), FileAccess::Write, context), None);
    let reset = analyse_command("cd src && git reset --hard", context);
    assert_eq!(reset.risks[0].targets, [RiskTarget::Path(cwd.clone())]);
}
