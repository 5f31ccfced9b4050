use std::os::unix::fs::symlink;

use super::*;

const SECRET: &str = "hunter2";

impl Computer {
    fn write_secrets(&self, paths: &[&str]) {
        paths.iter().for_each(|path| self.write(path, SECRET));
    }

    /// Every file in the person's home that shows the secret to a run, also through links.
    async fn leaks(&mut self) -> Vec<String> {
        let script =
            format!("cd $P; grep -Rsl {SECRET} . --exclude=agent --exclude-dir=.drawbridge | sort");
        self.run(&script).await.unwrap().lines().map(str::to_owned).collect()
    }
}

#[tokio::test]
async fn no_run_reads_a_secret_or_history_in_its_folders_by_any_name() {
    for (writes, whole_computer) in [(false, false), (true, false), (false, true), (true, true)] {
        let mut computer = Computer::new();
        computer.scope.writes = writes;
        computer.scope.whole_computer = whole_computer;
        for folder in ["shared", "work"] {
            let path = |name: &str| computer.path(&format!("{folder}/{name}"));
            for name in [
                ".env",
                "a/[id]/b/.env.production",
                "a/settings",
                "backup/.ssh/key",
                ".git/config",
                "inner/.git/objects/pack",
                "bare.git/objects/pack",
                "bare.git/refs/main",
                "bare.git/HEAD",
            ] {
                computer.write(&format!("{folder}/{name}"), SECRET);
            }
            symlink(".env", path("link")).unwrap();
            symlink("settings", path("a/.env")).unwrap();
            fs::hard_link(path(".env"), path("a/twin")).unwrap();
        }
        computer.write_secrets(&["shared/.env.example", "shared/a/.env.d/bin/python"]);
        assert_eq!(
            computer.leaks().await,
            ["./shared/.env.example", "./shared/a/.env.d/bin/python"]
        );
    }
}

#[tokio::test]
async fn known_places_are_hidden_unless_the_person_named_one_exactly() {
    let reaches: [fn(&mut Computer); 4] = [
        |computer| computer.scope.whole_computer = true,
        |computer| computer.scope.readable = vec![computer.path("")],
        |computer| computer.scope.readable = vec![computer.path(".aws/sso"), computer.path(".ssh")],
        |computer| computer.agent.needs = vec![text(computer.path(""))],
    ];
    for reach in reaches {
        let mut computer = Computer::new();
        computer.write_secrets(&[".aws/sso/token", ".bash_history", ".cargo/credentials.toml"]);
        computer.write_secrets(&[".config/chromium/Default/Cookies", ".kube/config", "shared/key"]);
        computer.write(".ssh/config", "");
        symlink("../shared/key", computer.path(".ssh/id_work")).unwrap();
        reach(&mut computer);
        assert_eq!(computer.leaks().await, [""; 0]);
        let named = [".kube", ".cargo/credentials.toml"];
        computer.agent.needs.extend(named.map(|path| text(computer.path(path))));
        assert_eq!(computer.leaks().await, ["./.cargo/credentials.toml", "./.kube/config"]);
    }
}

#[tokio::test]
async fn a_task_in_place_cannot_overwrite_or_move_a_secret() {
    let mut computer = Computer::new();
    computer.scope.writes = true;
    computer.write_secrets(&["work/app/config/.env"]);
    let refused = [
        "echo x > app/config/.env",
        "mv code app/config/.env",
        "mv app/config/.env moved",
        "ln app/config/.env twin",
        "rm app/config/.env",
        "mv app/config app/moved",
        "mv app moved",
    ];
    computer.assert_allows(&["touch app/config/new && mv app/config/new app/"], &refused).await;
    assert_eq!(computer.read("work/app/config/.env"), SECRET);
}

#[tokio::test]
async fn a_secret_that_the_person_saves_again_during_a_run_stays_hidden() {
    let mut computer = Computer::new();
    computer.scope.whole_computer = true;
    let secrets = ["shared/.env", ".zsh_history", ".claude.json"];
    computer.write_secrets(&secrets);
    let wait = "echo ready; until [ -e go ]; do sleep 0.05; done";
    computer.install("bin/agent", &format!("{wait}; cd $P; cat diary {}; true", secrets.join(" ")));
    let run = tokio::spawn(computer.start());
    computer.said("ready").await;
    for secret in secrets {
        drawbridge_platform::replace_file(&computer.path(secret), SECRET.as_bytes()).unwrap();
    }
    computer.write("work/go", "");
    assert_eq!(run.await.unwrap().unwrap(), "ready\ndiary");
}

#[tokio::test]
async fn thousands_of_secrets_are_hidden_by_the_folder_or_no_run_starts() {
    let mut computer = Computer::new();
    (0..3000).for_each(|number| computer.write(&format!("shared/keys/{number}.p12"), SECRET));
    computer.assert_allows(&["cat $P/shared/notes"], &["cat $P/shared/keys/7.p12"]).await;
    assert!(computer.lines(LineKind::Warning)[0].contains("shared/keys is hidden"));

    (0..1300).for_each(|number| computer.write(&format!("shared/{number}/.env"), SECRET));
    let failure = computer.start().await.unwrap_err();
    assert!(failure.detail.contains("1301 secret files"), "{}", failure.detail);
}

#[tokio::test]
async fn a_linter_that_runs_for_a_woken_agent_reads_no_secret_either() {
    let computer = Computer::new();
    computer.write_secrets(&["work/.env"]);
    let tool = Tool {
        program: "/bin/cat".into(),
        arguments: words(["code", ".env"]),
        folder: computer.path("work"),
        scratch: computer.path("shared"),
        ..Tool::default()
    };
    let sandbox = ToolSandbox::new(&computer.path("work"), false, &[]).unwrap();
    assert_eq!(sandbox.run(&tool).await.unwrap().stdout, b"work/code");
}
