use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::within;

/// The interpreter that Debian's `python3-libtorrent` is built for, whatever else is on the path.
pub const DEBIAN_PYTHON: &str = "/usr/bin/python3";

/// A program in the background, killed on drop.
pub struct Program {
    child: Child,
    output: tempfile::NamedTempFile,
}

impl Program {
    pub fn start(command: &mut Command) -> Self {
        let output = tempfile::NamedTempFile::new().unwrap();
        let stream = || output.as_file().try_clone().unwrap();
        let child = command.stdin(Stdio::null()).stdout(stream()).stderr(stream()).spawn().unwrap();
        Self { child, output }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.output.path()).unwrap()).into_owned()
    }

    /// Waits for a line that holds `words`, and returns the rest of it.
    #[track_caller]
    pub fn await_output(&mut self, words: &str) -> String {
        within(30, words, || {
            let (ended, output) = (self.child.try_wait().unwrap(), self.output());
            let rest = output.split_once(words).and_then(|(_, rest)| rest.split_once('\n'));
            assert!(rest.is_some() || ended.is_none(), "it ended without {words:?}: {output}");
            rest.map(|(rest, _)| rest.to_owned())
        })
    }

    pub fn interrupt(&mut self) {
        signal(self.pid(), Signal::SIGINT);
        self.child.wait().unwrap();
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

pub fn signal(pid: u32, signal: Signal) {
    kill(Pid::from_raw(pid as i32), signal).unwrap();
}

/// Also searches where Debian keeps administrators' programs, and where `tests/run` unpacks
/// miniupnpd.
pub fn find(program: &str) -> Option<PathBuf> {
    let unpacked = concat!(env!("CARGO_TARGET_TMPDIR"), "/unpacked/usr/sbin");
    let path = format!("{unpacked}:{}:/usr/sbin:/sbin", std::env::var("PATH").unwrap_or_default());
    which::which_in(program, Some(path), "/").ok()
}
