use super::*;

fn typed(client: ClientId, command: &str, need: &str, variable: &str) -> WakeAgent {
    let needs = vec![need.to_owned()];
    let variables = vec![variable.to_owned()];
    WakeAgent { client, command: command.to_owned(), needs, variables }
}

#[test]
fn what_was_typed_becomes_full_paths() {
    let mut computer = Computer::new();
    computer.install(".local/bin/claude", "");
    computer.install("my tools/agent", "");
    let home = computer.host.home.display();
    for (client, command, expected) in [
        (claude_code(), " ", format!("{home}/.local/bin/claude")),
        (claude_code(), "claude --model opus", format!("{home}/.local/bin/claude --model opus")),
        (custom(), "~/my tools/agent", format!("'{home}/my tools/agent'")),
        (custom(), "sh \"~/my tools/agent\" -x", format!("/usr/bin/sh '{home}/my tools/agent' -x")),
    ] {
        let agent =
            agent::resolve(&computer.host, typed(client, command, "~/shared/", " KEY ")).unwrap();
        assert_eq!(agent, typed(client, &expected, &format!("{home}/shared"), "KEY"));
        assert_eq!(agent::resolve(&computer.host, agent.clone()).unwrap(), agent);
    }
}

#[test]
fn invalid_settings_get_a_message_with_the_cause() {
    let computer = Computer::new();
    for (agent, cause) in [
        (typed(custom(), "", "", ""), "Type the command"),
        (typed(ClientId::new("unknown"), "sh", "", ""), "cannot wake unknown"),
        (typed(ClientId::new("cursor"), "sh", "", ""), "cannot wake Cursor"),
        (typed(custom(), "sh", "", "CODEX_HOME"), "for each run"),
        (typed(custom(), "sh 'a", "", ""), "quote"),
        (typed(custom(), "no-such-agent", "", ""), "no program"),
        (typed(custom(), "../../bin/sh", "", ""), "no program"),
        (typed(custom(), "~/diary", "", ""), "no program"),
        (typed(codex(), "sh --sandbox=danger-full-access", "", ""), "Remove --sandbox"),
        (typed(custom(), "sh", "shared", ""), "full path"),
        (typed(custom(), "sh", "~/gone", ""), "does not exist"),
        (typed(custom(), "sh", "", "KEY=secret"), "no value"),
        (typed(custom(), "sh", "", "AWS_*"), "letters"),
        (typed(custom(), "sh", "", "DRAWBRIDGE_HOME"), "for each run"),
    ] {
        let error = agent::resolve(&computer.host, agent).unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("secret"), "{error}");
    }
}

#[tokio::test]
async fn a_program_installed_by_npm_finds_its_packages_and_no_more() {
    let mut computer = Computer::new();
    computer.write(".npm/lib/node_modules/other/data", "found");
    let script = r#"cat "$(dirname "$(realpath "$0")")/../other/data"; ! cat $P/bin/secret"#;
    computer.install(".npm/lib/node_modules/agent/cli", script);
    computer.write("bin/secret", "");
    std::os::unix::fs::symlink("../.npm/lib/node_modules/agent/cli", computer.path("bin/agent"))
        .unwrap();
    computer.agent.command = format!("/bin/sh {}", computer.path("bin/agent").display());
    assert_eq!(computer.start().await.unwrap(), "found");
}
