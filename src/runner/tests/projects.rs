//! What a task and its tests find: the copy, dependencies, toolchains, hosts and limits.

use std::time::Duration;

use drawbridge_model::{Internet, TestProblem};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;
use crate::test_command::run_tests_on;

impl Computer {
    fn write_program(&self, relative: &str, script: &str) {
        self.write(relative, &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.path(relative), fs::Permissions::from_mode(0o755)).unwrap();
    }

    async fn test(&self, command: &str, time_limit: Duration) -> TestOutcome {
        let test = TestCommand {
            command: format!("P={}\n{command}", self.host.home.display()),
            scope: self.scope.clone(),
            needs: Vec::new(),
            state: self.path(".drawbridge/runs/1/tests"),
            time_limit,
        };
        let outcome = run_tests_on(self.host.clone(), test, &self.stop).await;
        worktree::remove(&self.path(".drawbridge/runs/1/tests")).unwrap();
        outcome
    }

    async fn test_output(&self, command: &str) -> String {
        self.test(command, Duration::from_secs(100)).await.output
    }
}

#[tokio::test]
async fn a_task_sees_its_copy_and_dependencies_at_the_real_path_and_never_the_original() {
    let mut computer = Computer::new();
    for file in [
        "uncommitted",
        "docs/draft",
        "node_modules/a/index.js",
        "node_modules/@b/c/.env",
        "dist, old/app/.env",
        "dist, old/app/main.js",
    ] {
        computer.write(&format!("work/{file}"), "original");
    }
    computer.work_in_copy(&["node_modules", "dist, old"]);
    computer.scope.readable.extend(["", "work", "work/docs"].map(|folder| computer.path(folder)));
    computer.agent.needs.push(text(computer.path("work/docs")));
    computer.scope.whole_computer = true;
    let allowed = [
        r#"[ "$PWD" = $P/work ] && grep -q 'the copy' $P/work/code"#,
        "echo changed > $P/work/code",
        "echo changed >> node_modules/a/index.js",
        "rm -r 'dist, old/app'",
    ];
    let refused = ["cat uncommitted", "ls docs", &format!("cat $P/{COPY}/code")];
    computer.assert_allows(&[], &["cat 'dist, old/app/.env'", "cat node_modules/@b/c/.env"]).await;
    computer.assert_allows(&allowed, &refused).await;
    computer.assert_allows(&["grep changed node_modules/a/index.js"], &[]).await;

    assert_eq!(computer.read(&format!("{COPY}/code")), "changed\n");
    assert_eq!(computer.read("work/code"), "work/code");
    assert_eq!(computer.read("work/node_modules/a/index.js"), "original");
    assert_eq!(computer.read("work/dist, old/app/main.js"), "original");
    assert_eq!(computer.test_output("cat node_modules/a/index.js").await, "original");
}

#[tokio::test]
async fn toolchains_are_found_with_a_bare_path_and_their_tokens_are_not() {
    let mut computer = Computer::new();
    for version in ["18.2.0", "20.9.0", "20.11.1", "22.1.0"] {
        computer.write_program(
            &format!(".nvm/versions/node/v{version}/bin/node"),
            &format!("echo {version}"),
        );
    }
    computer.write(".nvm/alias/default", "lts/*\n");
    computer.write(".nvm/alias/lts/*", "v18.2.0\n");
    computer.write_program(".cargo/bin/cargo", "cat $CARGO_HOME/registry/crate");
    computer.write_program("work/.venv/bin/pytest", "echo pytest");
    for file in [
        ".cargo/registry/crate",
        ".cargo/credentials.toml",
        ".npmrc",
        ".m2/settings.xml",
        ".m2/repository/jar",
    ] {
        computer.write(file, "kept\n");
    }
    computer.write(".cargo/config.toml", "[registries.team]\ntoken = 'abc'\n");
    computer.write(".config/pip/pip.conf", "[global]\nindex-url = https://index.example\n");
    computer.write("work/.venv/bin/activate", "export API_KEY=abc\n");
    computer.work_in_copy(&[".venv"]);
    assert_eq!(computer.test_output("node; cargo; pytest").await, "18.2.0\nkept\npytest");
    computer.write("work/.nvmrc", "20\r\n");
    assert_eq!(computer.test_output("node").await, "20.11.1");

    for whole_computer in [false, true] {
        computer.scope.whole_computer = whole_computer;
        let allowed = [
            "echo new > ~/.m2/repository/jar",
            "touch $P/.cargo/registry/new ~/own",
            "grep index ~/.config/pip/pip.conf",
        ];
        let refused = [
            "grep kept $P/.cargo/credentials.toml $P/.npmrc $P/.m2/settings.xml ~/.npmrc",
            "grep token $P/.cargo/config.toml",
            "touch $P/.cargo/bin/new",
            "cat .venv/bin/activate",
        ];
        computer.assert_allows(&allowed, &refused).await;
    }
    assert_eq!(computer.read(".m2/repository/jar"), "kept\n");
    assert!(!computer.path(".cargo/registry/new").exists());
}

#[tokio::test]
async fn tests_report_their_end_and_have_no_key_and_change_nothing_in_place() {
    let mut computer = Computer::new();
    computer.write("work/.env", "secret");
    computer.host.variables.insert("ANTHROPIC_API_KEY".into(), "secret".into());
    let command = r"seq 100000; rm code; env | cat - .env 2>&- | grep secret; printf '\033[31mred\033[0m\n1%%\r2%%\n' >&2; (exit 3) | cat";
    let TestOutcome { exit_status, output, .. } =
        computer.test(command, Duration::from_secs(100)).await;
    assert_eq!(exit_status, Ok(3));
    assert!(
        output.ends_with("\n100000\nred\n2%") && (16_000..=16_384).contains(&output.len()),
        "{output}"
    );
    assert_eq!(computer.read("work/code"), "work/code");

    let hung = computer.test("sleep 1000 & sleep 1000", Duration::from_millis(100)).await;
    assert_eq!(hung.exit_status, Err(TestProblem::TimeLimit));
}

#[tokio::test]
async fn a_run_with_too_many_processes_is_stopped() {
    let computer = Computer::new();
    let command = "perl -e 'fork or last for 1..2100; sleep 1000'";
    let outcome = computer.test(command, Duration::from_secs(100)).await;
    assert!(outcome.failure.unwrap().detail.contains("processes"));
}

#[tokio::test]
async fn tests_reach_only_the_listed_hosts_and_never_this_computer() {
    // It stands for the computer's own proxy, and answers every tunnel itself.
    let upstream = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = upstream.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = upstream.accept().await {
            let _ = client.read(&mut [0; 1024]).await;
            let _ = client.write_all(b"HTTP/1.1 200 OK\r\n\r\nreached\n").await;
        }
    });
    let mut computer = Computer::new();
    computer.host.variables.insert("HTTPS_PROXY".into(), format!("http://{address}"));
    computer.scope.internet = Internet::Hosts(words(["203.0.113.5", "localhost"]));
    let command = format!(
        r#"for host in 203.0.113.5:443 203.0.113.6:443 203.0.113.5:22 localhost:443; do
            printf "CONNECT $host HTTP/1.1\r\n\r\n" | socat -t 20 - TCP:${{HTTPS_PROXY#*//}} | tail -1
        done; socat -u /dev/null TCP:{address} 2>&- || echo closed"#
    );
    assert_eq!(
        Vec::from_iter(computer.test_output(&command).await.lines()),
        [
            "reached",
            "This host is not among those that the project allows.",
            "This task may use only HTTPS, on port 443.",
            "This host is on this computer or its local network.",
            "closed"
        ]
    );
}

#[tokio::test]
async fn placeholders_that_a_killed_client_leaves_in_the_copy_are_removed() {
    let mut computer = Computer::new();
    computer.work_in_copy(&[]);
    computer.write("work/app/code", "");
    computer.write(&format!("{COPY}/app/code"), "");
    computer.scope.work_folder = computer.path("work/app");
    let script =
        "mkdir .claude ../.git; touch .own; umask 222; touch .bashrc .claude/hooks ../.profile";
    computer.run(script).await.unwrap();
    let is_left = |path: &&str| computer.path(COPY).join(path).exists();
    let made = ["app/.own", "app/.bashrc", "app/.claude/hooks", ".git", ".profile"];
    assert_eq!(Vec::from_iter(made.into_iter().filter(is_left)), ["app/.own"]);
}
