use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::symlink;
use std::os::unix::net::SocketAddr;

use super::*;

fn call(socket: &str) -> String {
    format!("socat -u /dev/null UNIX-CONNECT:{socket}")
}

#[tokio::test]
async fn a_question_reads_its_folders_and_writes_in_none() {
    let mut computer = Computer::new();
    computer.write(".drawbridge/received/bob/file", "");
    computer.write(".drawbridge/received/eve/file", "");
    symlink(computer.path("diary"), computer.path("shared/link")).unwrap();
    let more = [".drawbridge/received/bob", "vanished"].map(|folder| computer.path(folder));
    computer.scope.readable.extend(more);
    let allowed =
        ["cat $P/shared/notes code $P/.drawbridge/received/bob/file", "touch ~/a $TMPDIR/a"];
    let refused = [
        "cat $P/diary",
        "cat $P/shared/link",
        "cat $P/.drawbridge/private/vault",
        "cat $P/.drawbridge/received/eve/file",
        "ls /etc/shadow",
        "touch new",
        "touch $P/shared/new",
        "touch $P/new",
        "touch $P/.drawbridge/new",
        "mount -o remount,rw,bind $P/shared",
    ];
    computer.assert_allows(&allowed, &refused).await;
}

#[tokio::test]
async fn a_shared_folder_that_became_a_link_is_not_followed() {
    let mut computer = Computer::new();
    computer.write("keys/key", "");
    fs::remove_dir_all(computer.path("shared")).unwrap();
    symlink(computer.path("keys"), computer.path("shared")).unwrap();
    computer.assert_allows(&[], &["cat $P/shared/key", "cat $P/keys/key"]).await;
    computer.scope.work_folder = computer.path("shared");
    assert_eq!(fault(computer.run("true").await), RunFault::NoFolder);
}

#[tokio::test]
async fn a_link_that_is_swapped_in_as_a_run_begins_is_not_followed() {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    let mut computer = Computer::new();
    computer.write("keys/notes", "secret");
    symlink("keys", computer.path("link")).unwrap();
    let shared = computer.path("shared");
    let link = computer.path("link");
    let stop = CancellationToken::new();
    let _stop = stop.clone().drop_guard();
    std::thread::spawn(move || {
        while !stop.is_cancelled() {
            renameat_with(CWD, &shared, CWD, &link, RenameFlags::EXCHANGE).ok();
        }
    });
    for _ in 0..150 {
        assert_ne!(computer.run("cat $P/shared/notes").await.ok().as_deref(), Some("secret"));
    }
}

#[tokio::test]
async fn the_widest_reach_leaves_out_drawbridge_logins_and_sockets() {
    for whole_computer in [true, false] {
        let mut computer = Computer::new();
        computer.scope.whole_computer = whole_computer;
        computer.scope.readable = vec![computer.path(""), computer.path(".drawbridge")];
        computer.scope.readable.truncate(if whole_computer { 0 } else { 2 });
        computer.agent.needs = vec![text(computer.path(".drawbridge/private"))];
        for login in [".claude/.credentials.json", ".claude.json", ".codex/auth.json"] {
            computer.write(login, "{}");
        }
        let _sockets = [".drawbridge/private/control.sock", "other.sock"]
            .map(|path| UnixListener::bind(computer.path(path)).unwrap());
        let refused = [
            "touch $P/diary",
            "cat $P/.drawbridge/private/vault",
            "cat ~/.drawbridge/private/vault",
            "cat $P/.claude/.credentials.json",
            "cat $P/.claude.json",
            "cat $P/.codex/auth.json",
            "ls /run | grep -vx -e tmp -e systemd -e current-system -e resolvconf -e NetworkManager",
            &call("$P/.drawbridge/private/control.sock"),
            &call("$P/other.sock"),
        ];
        computer.assert_allows(&["cat $P/diary", &call("$DRAWBRIDGE_RUN")], &refused).await;
    }
}

#[tokio::test]
async fn abstract_sockets_are_closed_or_the_page_says_so() {
    let mut computer = Computer::new();
    let name = text(computer.path("abstract"));
    let _socket = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let call = format!("socat -u /dev/null ABSTRACT-CONNECT:{name}");
    assert_eq!(computer.allowed(&[&call]).await.len(), sandbox::caveats().len());
}

#[tokio::test]
async fn a_task_in_place_cannot_change_or_add_what_git_and_agents_obey() {
    let mut computer = Computer::new();
    computer.scope.writes = true;
    computer.write("work/.git/config", "");
    computer.write("work/docs/rules.md", "mine");
    symlink("docs/rules.md", computer.path("work/CLAUDE.md")).unwrap();
    computer.scope.readable.push(computer.path("work/docs"));
    let allowed = [
        "echo new > code; touch docs/more",
        "touch .stub; chmod 444 .stub",
        "rm CLAUDE.md; echo theirs > CLAUDE.md",
    ];
    let refused = [
        "echo x > .git/config",
        "mv .git moved",
        "echo x > docs/rules.md",
        "mkdir -p .claude && touch .claude/settings.json",
        "rm -rf .mcp.json; echo x > .mcp.json",
        "touch $P/shared/new",
    ];
    computer.assert_allows(&allowed, &refused).await;
    assert_eq!(
        (computer.read("work/code"), computer.read("work/CLAUDE.md")),
        ("new\n".into(), "mine".into())
    );
    let names =
        fs::read_dir(computer.path("work")).unwrap().map(|entry| text(entry.unwrap().file_name()));
    let mut names: Vec<_> = names.filter(|name| !name.starts_with("replaced-link-")).collect();
    names.sort();
    assert_eq!(names, [".git", "CLAUDE.md", "code", "docs"]);

    computer.work_in_copy(&[]);
    computer.assert_allows(&["echo x > .mcp.json"], &[]).await;
}

#[tokio::test]
async fn a_task_that_ends_leaves_another_in_the_same_folder_protected() {
    let mut slow = Computer::new();
    let mut quick = Computer::new();
    slow.scope.writes = true;
    quick.scope = RunScope { data_folder: quick.scope.data_folder, ..slow.scope.clone() };
    slow.install(
        "bin/agent",
        "echo ready; until [ -e go ]; do sleep 0.05; done; ! mkdir -p .claude/x",
    );
    let run = tokio::spawn(slow.start());
    slow.said("ready").await;
    quick.run("true").await.unwrap();
    slow.write("work/go", "");
    run.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_task_does_not_start_if_it_could_change_the_agent_or_drawbridge() {
    let changes: [fn(&mut Computer); 4] = [
        |computer| computer.install("work/agent", "true"),
        |computer| {
            symlink(computer.path("bin"), computer.path("work/bin")).unwrap();
            computer.install("work/bin/agent", "true");
        },
        |computer| computer.host.drawbridge = computer.path("work/code"),
        |computer| {
            computer.write("work/d/private/vault", "");
            computer.scope.data_folder = computer.path("work/d");
        },
    ];
    for change in changes {
        let mut computer = Computer::new();
        computer.install("bin/agent", "true");
        change(&mut computer);
        computer.start().await.unwrap();
        computer.scope.writes = true;
        assert_eq!(fault(computer.start().await), RunFault::NoFolder);
    }
}

#[tokio::test]
async fn only_listed_variables_and_needs_are_passed_on() {
    let mut computer = Computer::new();
    computer.scope.writes = true;
    computer.write(".config/agent/settings", "");
    computer.agent.needs = vec![text(computer.path(".config/agent"))];
    computer.agent.variables = vec!["CHOSEN".to_owned()];
    let path = format!(".:{}:/usr/bin:/bin", computer.path("work/bin").display());
    let names = ["CHOSEN", "OPENAI_API_KEY", "LC_ALL", "GITHUB_TOKEN", "SSH_AUTH_SOCK"];
    computer.host.variables = names.map(|name| (name.to_owned(), "C".to_owned())).into();
    computer.host.variables.insert("PATH".to_owned(), path);
    let allowed = [
        "test $CHOSEN$OPENAI_API_KEY$LC_ALL$GITHUB_TOKEN$SSH_AUTH_SOCK = CCC",
        "test $PATH = /usr/bin:/bin",
        "cat ~/.config/agent/settings $DRAWBRIDGE_PROGRAM",
    ];
    computer.assert_allows(&allowed, &["touch ~/.config/agent/settings"]).await;
}

#[tokio::test]
async fn links_left_by_one_turn_are_not_followed_in_the_next() {
    let mut computer = Computer::new();
    let script = format!("ln -s $P/shared ~/.config; ln -s $P/diary $P/{STATE}/client/config.toml");
    computer.run(&script).await.unwrap();
    computer.write(".config/agent", "");
    computer.agent.needs = vec![text(computer.path(".config/agent"))];
    computer.agent.client = codex();
    computer.run(&format!("echo {}", presets::tested_version(codex()))).await.unwrap_err();
    assert_eq!(computer.read("diary"), "diary");
    assert!(!computer.path("shared/agent").is_symlink());
}

#[tokio::test]
async fn the_second_check_has_no_folders_and_no_socket() {
    let mut computer = Computer::new();
    computer.install(
        "bin/agent",
        "cat; echo; ls $P/shared $P/.drawbridge/runs/1; echo $DRAWBRIDGE_RUN",
    );
    let query = ModelQuery {
        agent: computer.agent.clone(),
        data_folder: computer.scope.data_folder.clone(),
        state: computer.path(".drawbridge/checks/1"),
        instructions: "Judge.".to_owned(),
        schema: serde_json::json!({ "type": "object" }),
        input: "the question".to_owned(),
    };
    let printed = query_model_on(computer.host.clone(), query, true).await.unwrap();
    assert!(
        printed.starts_with("Judge.") && printed.ends_with("\"object\"}\n\nthe question"),
        "{printed}"
    );
}
