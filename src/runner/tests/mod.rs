//! Small shell scripts stand in for the agent, in the real sandbox.

mod agent_settings;
mod confinement;
mod exits;
mod ignored;
mod logins;
mod presets;
mod projects;
mod secrets;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use drawbridge_model::LineKind;

use super::*;

/// A person's home with a shared folder, a wake folder, a private file and Drawbridge's data folder.
struct Computer {
    host: Host,
    scope: RunScope,
    agent: WakeAgent,
    resume: Option<String>,
    transcript: watch::Sender<Transcript>,
    stop: CancellationToken,
    _socket: UnixListener,
    _folder: tempfile::TempDir,
}

const SOCKET: &str = ".drawbridge/runs/1/socket";
const COPY: &str = ".drawbridge/runs/1/copy";
const STATE: &str = ".drawbridge/runs/1/state";

impl Computer {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        fs::create_dir_all(home.join(STATE)).unwrap();
        let variables = [("PATH".to_owned(), "/usr/bin:/bin".to_owned())].into();
        let computer = Self {
            scope: RunScope {
                work_folder: home.join("work"),
                readable: vec![home.join("shared")],
                data_folder: home.join(".drawbridge"),
                ..RunScope::default()
            },
            agent: WakeAgent::without_command(custom()),
            resume: None,
            transcript: watch::Sender::default(),
            stop: CancellationToken::new(),
            _socket: UnixListener::bind(home.join(SOCKET)).unwrap(),
            host: Host { drawbridge: home.join("bin/drawbridge"), home, variables },
            _folder: folder,
        };
        for file in
            ["shared/notes", "work/code", "diary", ".drawbridge/private/vault", "bin/drawbridge"]
        {
            computer.write(file, file);
        }
        computer
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.host.home.join(relative)
    }

    fn write(&self, relative: &str, content: &str) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), content).unwrap();
    }

    fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// In the script, `$P` is the person's home.
    fn install(&mut self, relative: &str, script: &str) {
        self.write(relative, &format!("#!/bin/sh\nP={}\n{script}\n", self.host.home.display()));
        fs::set_permissions(self.path(relative), fs::Permissions::from_mode(0o755)).unwrap();
        // Through the shell, since a file that another test's child holds open cannot be run.
        self.agent.command = format!("/bin/sh {}", self.path(relative).display());
    }

    /// The copy has only `code`. `dependencies` are folders of the original.
    fn work_in_copy(&mut self, dependencies: &[&str]) {
        self.write(&format!("{COPY}/code"), "the copy");
        for folder in dependencies {
            fs::create_dir_all(self.path(COPY).join(folder)).unwrap();
        }
        let dependencies = dependencies.iter().map(PathBuf::from).collect();
        self.scope.copy =
            Some(TaskCopy { files: self.path(COPY), original: self.path("work"), dependencies });
        self.scope.writes = true;
        self.scope.commands = true;
    }

    async fn run(&mut self, script: &str) -> Result<String, RunFailure> {
        self.install("bin/agent", script);
        self.start().await
    }

    fn start(&self) -> impl Future<Output = Result<String, RunFailure>> + Send + use<> {
        let run = Run {
            agent: self.agent.clone(),
            scope: self.scope.clone(),
            state: self.path(STATE),
            socket: self.path(SOCKET),
            resume: self.resume.clone(),
            instructions: String::new(),
            prompt: "the prompt".to_owned(),
        };
        let host = self.host.clone();
        let transcript = self.transcript.clone();
        let stop = self.stop.clone();
        async move { run_on(host, run, &transcript, stop).await }
    }

    /// Those of the commands that succeed in a run.
    async fn allowed<'a>(&mut self, commands: &[&'a str]) -> Vec<&'a str> {
        let tries = commands.iter().map(|command| format!("({command}) >&2; echo $?\n"));
        let statuses = self.run(&tries.collect::<String>()).await.unwrap();
        assert_eq!(statuses.lines().count(), commands.len());
        let tried = commands.iter().zip(statuses.lines());
        tried.filter(|(_, status)| *status == "0").map(|(command, _)| *command).collect()
    }

    async fn assert_allows(&mut self, allowed: &[&str], refused: &[&str]) {
        assert_eq!(self.allowed(&[allowed, refused].concat()).await, allowed);
    }

    fn lines(&self, kind: LineKind) -> Vec<String> {
        let transcript = self.transcript.borrow();
        transcript.lines().filter(|line| line.kind == kind).map(|line| line.text.clone()).collect()
    }

    async fn said(&self, text: &str) {
        let mut transcript = self.transcript.subscribe();
        transcript
            .wait_for(|transcript| transcript.lines().any(|line| line.text == text))
            .await
            .unwrap();
    }
}

fn fault(result: Result<String, RunFailure>) -> RunFault {
    result.unwrap_err().fault
}

fn claude_code() -> ClientId {
    ClientId::new("claude_code")
}

fn codex() -> ClientId {
    ClientId::new("codex")
}

fn custom() -> ClientId {
    ClientId::new(ClientId::CUSTOM)
}
