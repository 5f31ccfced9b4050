//! One git process, which is ended when it is dropped or takes too long.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Seek, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

const TIME_LIMIT: Duration = Duration::from_secs(600);
const MAX_MESSAGE_BYTES: u64 = 1000;

pub struct Process {
    pub input: BufWriter<ChildStdin>,
    pub output: BufReader<ChildStdout>,
    running: Running,
}

struct Running {
    child: Arc<Mutex<Child>>,
    /// The process's standard error.
    messages: File,
    /// Dropping this ends the thread that enforces the time limit.
    _timer: mpsc::Sender<()>,
}

impl Process {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        let messages = tempfile::tempfile()?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(messages.try_clone()?);
        let mut child = command.spawn().map_err(|error| match error.kind() {
            ErrorKind::NotFound => io::Error::other("git is not installed, or not on PATH"),
            _ => error,
        })?;
        let input = BufWriter::new(child.stdin.take().expect("the input is piped"));
        let output = child.stdout.take().expect("the output is piped");
        let child = Arc::new(Mutex::new(child));
        let (_timer, dropped) = mpsc::channel();
        let watched = child.clone();
        std::thread::spawn(move || {
            if dropped.recv_timeout(TIME_LIMIT) == Err(RecvTimeoutError::Timeout) {
                lock(&watched).kill().ok();
            }
        });
        let output = BufReader::with_capacity(64 * 1024, output);
        Ok(Self { input, output, running: Running { child, messages, _timer } })
    }

    /// Gives the process all its input, and returns its output. The command must read before it
    /// prints. If git fails without a message, as `--quiet` makes it do, the error is `NotFound`.
    pub fn finish(
        self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Vec<u8>> {
        let Self { mut input, mut output, mut running } = self;
        let written = write(&mut input).and_then(|()| input.flush());
        // A broken pipe means that git failed, and its own message says why.
        if let Err(error) = written
            && error.kind() != ErrorKind::BrokenPipe
        {
            return Err(error);
        }
        drop(input);
        let mut printed = Vec::new();
        output.read_to_end(&mut printed)?;
        running.wait().map(|()| printed)
    }
}

impl Running {
    fn wait(&mut self) -> io::Result<()> {
        let status = lock(&self.child).wait()?;
        if status.success() {
            return Ok(());
        }
        let mut message = Vec::new();
        self.messages.rewind()?;
        (&self.messages).take(MAX_MESSAGE_BYTES).read_to_end(&mut message)?;
        let message = String::from_utf8_lossy(&message);
        let is_full = ["No space left", "Out of diskspace", "quota exceeded"];
        let kind = match status.code() {
            None => return Err(io::Error::other("git took too long, or was ended")),
            Some(1) if message.is_empty() => ErrorKind::NotFound,
            _ if is_full.iter().any(|words| message.contains(words)) => ErrorKind::StorageFull,
            _ => ErrorKind::Other,
        };
        Err(io::Error::new(kind, format!("git failed: {}", message.trim())))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let mut child = lock(&self.child);
        child.kill().and_then(|()| child.wait()).ok();
    }
}

fn lock(child: &Mutex<Child>) -> MutexGuard<'_, Child> {
    child.lock().unwrap_or_else(PoisonError::into_inner)
}
