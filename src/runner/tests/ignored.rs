//! The ignored files of the folders that a run reads.

use super::*;

impl Computer {
    fn make_repository(&self, folder: &str, rules: &str) {
        self.write(&format!("{folder}/.gitignore"), rules);
        let mut git = std::process::Command::new("git");
        git.env_clear().env("PATH", "/usr/bin:/bin").current_dir(self.path(folder));
        assert!(git.args(["init", "--quiet"]).status().unwrap().success());
    }

    /// The files with the word "marked" that a run can read.
    async fn marked_files(&mut self) -> Vec<String> {
        let printed = self.run("cd $P; grep -Rsl marked shared work | sort").await.unwrap();
        printed.lines().map(str::to_owned).collect()
    }
}

#[tokio::test]
async fn a_run_reads_no_ignored_file_but_logs_and_what_builds_make() {
    let mut computer = Computer::new();
    computer.make_repository("work", "*.local\n*.log\n*.o\ndata\nnode_modules\ntmp\n.venv\n");
    computer.write("work/.git/info/exclude", "diary.md\n");
    computer.write("shared/.gitignore", "*.sql\n");
    let visible = [
        "shared/readme",
        "work/a.log",
        "work/a.o",
        "work/node_modules/a/index.js",
        "work/src/main.c",
        "work/tmp/logs/server.txt",
    ];
    let hidden = [
        "shared/dump.sql",
        "work/data/build/customers.csv",
        "work/diary.md",
        "work/src/settings.local",
        "work/tmp/session",
    ];
    visible.iter().chain(&hidden).for_each(|path| computer.write(path, "marked"));
    computer.write("work/.venv/pyvenv.cfg", "");
    computer.write("work/.venv/bin/activate", "export API_KEY=marked\n");
    std::os::unix::fs::symlink("code", computer.path("work/link.local")).unwrap();
    std::os::unix::fs::symlink("diary.md", computer.path("work/link")).unwrap();
    assert_eq!(computer.marked_files().await, visible);

    computer.agent.needs.push(text(computer.path("work/data/build")));
    computer.assert_allows(&["cat code", "cat data/build/customers.csv"], &["cat diary.md"]).await;
    computer.agent.needs.clear();
    computer.scope.writes = true;
    computer.assert_allows(&["echo >> diary.md"], &["cat $P/shared/dump.sql"]).await;
}

#[tokio::test]
async fn thousands_of_ignored_files_among_the_sources_hide_no_source() {
    let mut computer = Computer::new();
    computer.make_repository("shared", "*.js\n");
    (0..1500).for_each(|number| {
        computer.write(&format!("shared/src/{}/{number}.js", number / 15), "marked")
    });
    (0..100).for_each(|number| computer.write(&format!("shared/src/{number}/a.ts"), ""));
    computer.write("shared/src/7/a.ts", "marked");
    computer.write("shared/.env", "marked");
    assert_eq!(computer.marked_files().await, ["shared/src/7/a.ts"]);

    computer.work_in_copy(&[]);
    let refused = ["touch $P/shared/new", "cat $P/shared/.git/HEAD", "cat $P/shared/src/0/0.js"];
    computer.assert_allows(&["cat $P/shared/src/99/a.ts"], &refused).await;
}

#[tokio::test]
async fn a_repository_that_git_cannot_read_is_hidden_or_no_run_starts() {
    let mut computer = Computer::new();
    for folder in ["shared", "work/inner"] {
        computer.write(&format!("{folder}/.git"), "gitdir: /gone\n");
        computer.write(&format!("{folder}/file"), "marked");
    }
    assert_eq!(computer.marked_files().await, [""; 0]);
    assert!(computer.lines(LineKind::Warning)[0].contains("git cannot read the repository"));

    computer.write("work/.git", "gitdir: /gone\n");
    let failure = computer.start().await.unwrap_err();
    assert!(failure.detail.contains("ignored files are not known"), "{}", failure.detail);
}
