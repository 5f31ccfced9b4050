//! The command line, and bad input to it.

use std::net::{TcpListener, UdpSocket};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::*;

#[track_caller]
fn start_refusal(scratch: &Scratch, arguments: &[&str], passphrase: &str) -> String {
    let output = scratch.run_with(&[&START, arguments].concat(), passphrase);
    assert!(!output.ok);
    output.stderr
}

fn in_a_terminal(mut command: Command) -> rexpect::session::PtySession {
    command.stdin(Stdio::inherit()).stdout(Stdio::inherit()).stderr(Stdio::inherit());
    rexpect::session::spawn_command(command, Some(30_000)).unwrap()
}

#[test]
fn a_terminal_is_asked_twice_at_first_and_once_afterwards() {
    let scratch = Scratch::new();
    let converse = |script: &[(&str, &str)]| {
        let mut terminal =
            in_a_terminal(scratch.command(&["start", "--port", "0", "--loopback", "--no-open"]));
        for (prompt, typed) in script {
            terminal.exp_string(prompt).unwrap();
            terminal.send_line(typed).unwrap();
        }
        terminal.exp_string("Approval page: http://localhost:").unwrap();
        terminal.send_control('c').unwrap();
        terminal.exp_eof().unwrap();
    };
    let (new, again) = ("New passphrase: ", "The same again: ");
    converse(&[
        (new, "short"),
        (new, PASSPHRASE),
        (again, "a slip"),
        (new, PASSPHRASE),
        (again, PASSPHRASE),
    ]);
    converse(&[("Passphrase: ", "wrong"), ("Passphrase: ", PASSPHRASE)]);
}

#[test]
fn a_refused_start_names_its_cause_and_loses_nothing() {
    let scratch = Scratch::new();
    let any_port = ["--port", "0"];
    assert_says(start_refusal(&scratch, &["--name", "my laptop"], PASSPHRASE), "letters");
    assert_says(start_refusal(&scratch, &any_port, "short\n"), "at least 8");
    assert_says(start_refusal(&scratch, &any_port, ""), "was empty");
    assert_says(scratch.run(&["start", "--port", "0", "--loopback"]).stderr, "no terminal");

    let node = scratch.start(&["--name", "alice", "--port", "0"]);
    let key = scratch.run(&["id"]).stdout;
    assert_says(start_refusal(&scratch, &any_port, PASSPHRASE), "already running");
    assert_says(scratch.run(&["status"]).stdout, "running as alice");
    drop(node);

    assert_says(start_refusal(&scratch, &any_port, "incorrect horse\n"), "not the passphrase");
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    assert_says(
        start_refusal(&scratch, &["--port", &port], PASSPHRASE),
        &format!("Port {port} is in use"),
    );
    let taken = UdpSocket::bind("127.0.0.1:0").unwrap();
    let network = json!({ "network": { "port": taken.local_addr().unwrap().port() } });
    for (settings, named) in [
        (network, "network.port"),
        (json!({ "limits": { "messagesPerMinuet": 9 } }), "unknown field `messagesPerMinuet`"),
    ] {
        scratch.write(".drawbridge/settings.json", settings.to_string());
        assert_says(start_refusal(&scratch, &any_port, PASSPHRASE), named);
    }
    let deep = "d".repeat(100);
    assert_says(
        start_refusal(&scratch, &["--port", "0", "--home", &deep], PASSPHRASE),
        "about 100 characters",
    );

    scratch.write(".drawbridge/settings.json", "{}");
    let _node = scratch.start(&any_port);
    assert_eq!(scratch.run(&["id"]).stdout, key);
    assert_says(scratch.run(&["status"]).stdout, "running as alice");
}

#[test]
fn the_default_limits_are_written_out() {
    let scratch = Scratch::new();
    let _node = scratch.start(&["--port", "0"]);
    let settings: Value = serde_json::from_str(&scratch.read(".drawbridge/settings.json")).unwrap();
    let limits = json!({
        "messagesPerMinute": 60, "waitingPerPeer": 20, "waitingSeconds": 86_400,
        "queuedSeconds": 604_800, "inviteSeconds": 86_400, "historyItems": 2000,
        "signInSeconds": 43_200, "wrongPassphrases": 5, "lockoutSeconds": 60,
        "runSeconds": 14_400, "checkSeconds": 120, "holdSeconds": 540, "runsAtOnce": 3,
        "runsPerPeerPerDay": 100, "forwards": 5, "testSeconds": 1800,
    });
    assert_eq!(settings["limits"], limits);
}

#[test]
fn commands_work_while_the_node_is_stopped_and_say_so() {
    let scratch = Scratch::new();
    assert_says(scratch.run(&["status"]).stdout, "not set up yet");
    assert_says(
        scratch.run(&["guide"]).stdout,
        "Never ask for, choose, read, store or type the passphrase",
    );
    assert!(!scratch.path(".drawbridge").exists());

    let node = scratch.start(&["--name", "alice", "--port", "0"]);
    let while_running = ["id", "ui"].map(|command| scratch.run(&[command]).stdout);
    assert_eq!(while_running[0].trim().len(), 64);
    assert_eq!(while_running[1], format!("http://localhost:{}/ui\n", node.port));
    drop(node);
    for (command, expected) in ["id", "ui"].into_iter().zip(while_running) {
        let output = scratch.run(&[command, "--home", "~/.drawbridge/"]);
        assert_eq!((output.ok, output.stdout), (true, expected));
        assert_says(output.stderr, "not running");
    }
    assert_says(
        scratch.run(&["status", "--json"]).stdout,
        r#""running":false,"locked":false,"name":"alice""#,
    );
    let pending = scratch.run(&["pending", "--home", "else where"]);
    assert!(!pending.ok);
    assert_says(
        pending.stderr,
        &format!("start --home '{}'", scratch.path("else where").display()),
    );
}

#[test]
fn start_registers_with_agents_outside_the_path_and_keeps_their_settings() {
    let scratch = Scratch::new();
    let any_port = ["--port", "0"];
    assert_says(&scratch.start(&any_port).greeting, r#"drawbridge" and arguments ["mcp"]"#);
    assert!(!scratch.path(".claude.json").exists() && !scratch.path(".codex").exists());

    let (claude, codex) = (r#"{"theme": "dark"}"#, "# mine\nmodel = \"m\"\n");
    scratch.write("dotfiles/claude.json", claude);
    std::os::unix::fs::symlink(scratch.path("dotfiles/claude.json"), scratch.path(".claude.json"))
        .unwrap();
    scratch.write(".codex/config.toml", codex);
    let files = || ["dotfiles/claude.json", ".codex/config.toml"].map(|file| scratch.read(file));
    scratch.start(&["--port", "0", "--no-register"]);
    assert_eq!(files(), [claude, codex]);

    assert_says(&scratch.start(&any_port).greeting, "Restart Codex");
    let registered = files();
    let config: Value = serde_json::from_str(&registered[0]).unwrap();
    let server =
        json!({ "type": "stdio", "command": env!("CARGO_BIN_EXE_drawbridge"), "args": ["mcp"] });
    assert_eq!(config, json!({ "theme": "dark", "mcpServers": { "drawbridge": server } }));
    assert_says(&registered[1], &format!("{codex}\n[mcp_servers.drawbridge]\n"));
    assert_says(&scratch.start(&any_port).greeting, "Claude Code already has Drawbridge");
    assert_eq!(files(), registered);

    scratch.write(".codex/config.toml", "[broken");
    assert_says(&scratch.start(&any_port).greeting, "Could not add Drawbridge to Codex");
    assert_eq!(files()[1], "[broken");
}

#[test]
fn closing_the_terminal_stops_the_demo_cleanly() {
    let scratch = Scratch::new();
    let mut command = scratch.command(&["demo", "--no-open"]);
    command.env("TMPDIR", scratch.path(""));
    let mut terminal = in_a_terminal(command);
    terminal.exp_string("Approval page: ").unwrap();
    let files = || std::fs::read_dir(scratch.path("")).unwrap().count();
    assert_eq!(files(), 1);
    terminal.process_mut().signal(rexpect::process::Signal::SIGHUP).unwrap();
    terminal.exp_eof().unwrap();
    assert_eq!(files(), 0);
}

#[test]
fn a_path_means_the_same_however_it_is_typed_and_no_stray_folder_is_made() {
    let scratch = Scratch::new();
    drop(scratch.start(&["--name", "alice", "--port", "0"]));
    scratch.write("my work/a.py", "def broken(:\n");
    let key = scratch.run(&["id"]).stdout;
    for spelling in ["~/NAME", "~/NAME/", "'~/NAME'", " \"~/NAME/\" ", "./NAME/"] {
        let typed = |name| spelling.replace("NAME", name);
        assert_eq!(scratch.run(&["id", "--home", &typed(".drawbridge")]).stdout, key, "{spelling}");
        assert_says(scratch.run(&["scan", "--only", "syntax", &typed("my work")]).stdout, "a.py:1");
    }
    let backup = scratch.run_with(&["backup", "~/missing/", "--passphrase-stdin"], PASSPHRASE);
    assert_says(backup.stderr, "Cannot write");
    let mut init = scratch.command(&["guard", "init", "claude-code", "--global"]);
    let start_refusal = init.env("CLAUDE_CONFIG_DIR", "~/claude").output().unwrap().stderr;
    assert_says(String::from_utf8(start_refusal).unwrap(), "CLAUDE_CONFIG_DIR starts with ~");
    assert!(!scratch.path("~").exists() && !scratch.path("missing").exists());
}
