//! scp and rsync, through an sshd of the benchmark's own. Neither end reads the machine's ssh files.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use tempfile::TempDir;

use crate::rig::{Host, Program};

pub struct Ssh {
    folder: TempDir,
    server: Host,
    client: Host,
    _sshd: Program,
}

impl Ssh {
    pub fn start([server, client]: [Host; 2]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name).display().to_string();
        for key in ["host", "user"] {
            let arguments = ["-q", "-t", "ed25519", "-N", "", "-f", &at(key)];
            assert!(Command::new("ssh-keygen").args(arguments).status().unwrap().success());
        }
        let (host, user) = (at("host"), at("user"));
        let server_settings = format!(
            "HostKey {host}\nAuthorizedKeysFile {user}.pub\nStrictModes no\nPidFile none\n\
             PermitUserRC no\nSetEnv HOME={}\nSubsystem sftp internal-sftp\n",
            at("")
        );
        let client_settings = format!(
            "IdentityFile {user}\nIdentitiesOnly yes\nIdentityAgent none\nBatchMode yes\n\
             UserKnownHostsFile {}\nGlobalKnownHostsFile /dev/null\nStrictHostKeyChecking accept-new\n",
            at("known_hosts")
        );
        std::fs::write(at("sshd_config"), server_settings).unwrap();
        std::fs::write(at("ssh_config"), client_settings).unwrap();
        let mut command = server.namespace.command("sshd");
        let mut sshd = Program::start(command.args(["-D", "-e", "-f", &at("sshd_config")]));
        sshd.await_output("Server listening");
        Self { folder, server, client, _sshd: sshd }
    }

    /// Seconds for the whole command.
    pub fn scp(&self, source: &Path, destination: &Path) -> f64 {
        self.time("scp", &["-F", &self.settings()], source, destination)
    }

    /// It updates an earlier copy in `destination`, if there is one.
    pub fn rsync(&self, source: &Path, destination: &Path) -> f64 {
        let shell = format!("ssh -F {}", self.settings());
        self.time("rsync", &["-az", "--compress-choice=zstd", "-e", &shell], source, destination)
    }

    fn settings(&self) -> String {
        self.folder.path().join("ssh_config").display().to_string()
    }

    fn time(&self, program: &str, options: &[&str], source: &Path, destination: &Path) -> f64 {
        let mut command = self.client.namespace.command(program);
        let remote = format!("{}:{}", self.server.at(22).ip(), source.display());
        command.args(options).arg(remote).arg(destination);
        let began = Instant::now();
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        began.elapsed().as_secs_f64()
    }
}
