use std::process::{Command, Stdio};

use drawbridge_model::limits::{MAX_PRINTED_BYTES, MAX_TEXT_BYTES};

use super::*;

/// Starts a process that detaches from its session and the run's pipes, and holds a lock for as
/// long as it lives.
const LINGER: &str = "exec 9< $P/shared/notes; flock 9; setsid sleep 1000 >/dev/null 2>&1 &";
const INSIDE: &str = "DRAWBRIDGE_TEST_HOME";

fn lock(home: &Path) -> fs::File {
    fs::File::open(home.join("shared/notes")).unwrap()
}

/// Runs one test of this file again in a process of its own, behind `wrapper`.
fn again(wrapper: &[&str], test: &str) -> Command {
    let mut command = Command::new("env");
    command.args(wrapper).arg(std::env::current_exe().unwrap());
    command.args(["--exact", &format!("tests::exits::{test}"), "--nocapture"]).env(INSIDE, "1");
    command
}

#[tokio::test]
async fn output_is_the_answer_and_errors_are_warnings() {
    let mut computer = Computer::new();
    let answer = computer.run("cat; echo; echo careful >&2; printf 'two\\377'").await.unwrap();
    assert_eq!(answer, "the prompt\ntwo\u{fffd}");
    assert_eq!(computer.lines(LineKind::Warning), ["careful\n"]);
    assert!(computer.transcript.borrow().commands.is_none());
}

#[tokio::test]
async fn a_failure_is_never_an_answer() {
    let mut computer = Computer::new();
    for (script, expected) in [
        ("echo half an answer; exit 1", RunFault::Crashed),
        ("echo half an answer; kill -9 $$", RunFault::Crashed),
        ("echo 'bwrap: it was the sandbox' >&2; exit 1", RunFault::Crashed),
        ("echo 'Quota exceeded.'; exit 1", RunFault::Quota),
        ("echo 'Not logged in' >&2; exit 1", RunFault::Login),
        ("echo 'HTTP 429' >&2; exit 1", RunFault::Quota),
        (&format!("head -c {} /dev/zero | tr '\\0' x", MAX_TEXT_BYTES + 1), RunFault::NoAnswer),
    ] {
        assert_eq!(fault(computer.run(script).await), expected, "{script}");
    }
    computer.agent.command = text(computer.path("gone"));
    assert_eq!(fault(computer.start().await), RunFault::NoClient);
}

#[tokio::test]
async fn huge_output_is_truncated() {
    let mut computer = Computer::new();
    let flood = "head -c 20000000 /dev/zero; yes | head -n 50000";
    let failure = computer.run(&format!("({flood}) >&2; exit 1")).await.unwrap_err();
    assert!(failure.detail.len() < 2000);
    assert!(computer.lines(LineKind::Warning).concat().len() <= MAX_PRINTED_BYTES);
}

#[tokio::test]
async fn nothing_outlives_a_run_that_ends_or_is_stopped() {
    let mut computer = Computer::new();
    computer.run(LINGER).await.unwrap();
    lock(&computer.host.home).try_lock().unwrap();

    computer.install("bin/agent", &format!("trap '' TERM; {LINGER} echo ready; wait"));
    let run = tokio::spawn(computer.start());
    computer.said("ready").await;
    lock(&computer.host.home).try_lock().unwrap_err();
    computer.stop.cancel();
    assert_eq!(fault(run.await.unwrap()), RunFault::Interrupted);
    lock(&computer.host.home).try_lock().unwrap();
}

#[tokio::test]
async fn nothing_outlives_a_run_that_is_dropped() {
    let mut computer = Computer::new();
    computer.install("bin/agent", &format!("{LINGER} echo ready; wait"));
    let run = tokio::spawn(computer.start());
    computer.said("ready").await;
    run.abort();
    run.await.unwrap_err();
    lock(&computer.host.home).lock().unwrap();
}

#[tokio::test]
async fn nothing_outlives_a_node_that_is_killed() {
    if std::env::var_os(INSIDE).is_some() {
        let mut computer = Computer::new();
        computer.install("bin/agent", &format!("{LINGER} echo ready; wait"));
        let run = tokio::spawn(computer.start());
        computer.said("ready").await;
        eprintln!("{}", computer.host.home.display());
        run.await.unwrap().unwrap();
    }
    let mut node = again(&[], "nothing_outlives_a_node_that_is_killed");
    let mut node = node.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut printed = std::io::BufRead::lines(std::io::BufReader::new(node.stderr.take().unwrap()));
    let home = PathBuf::from(printed.next().unwrap().unwrap());
    lock(&home).try_lock().unwrap_err();
    node.kill().unwrap();
    node.wait().unwrap();
    lock(&home).lock().unwrap();
    fs::remove_dir_all(home).unwrap();
}

#[tokio::test]
async fn without_a_sandbox_nothing_runs() {
    if std::env::var_os(INSIDE).is_none() {
        let forbid = "echo 0 > /proc/sys/user/max_user_namespaces && exec \"$@\"";
        let wrapper = ["unshare", "--user", "--map-root-user", "sh", "-c", forbid, "sh"];
        let output = again(&wrapper, "without_a_sandbox_nothing_runs").output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
        return;
    }
    for client in [custom(), claude_code(), codex()] {
        let mut computer = Computer::new();
        computer.agent.client = client;
        computer.scope.writes = true;
        let failure = computer.run("touch $P/work/ran").await.unwrap_err();
        assert_eq!(failure.fault, RunFault::NoSandbox);
        assert!(failure.detail.contains("bwrap:"), "{}", failure.detail);
        let inspection =
            inspect_on(computer.host.clone(), &computer.agent, &computer.scope.data_folder);
        assert_eq!(inspection.await.failure.unwrap().fault, RunFault::NoSandbox);
        assert!(!computer.path("work/ran").exists());
    }
}
