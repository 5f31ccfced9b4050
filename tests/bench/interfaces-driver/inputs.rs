//! The benchmark's inputs at a given scale: a node, its teammate, a repository and texts.

use std::io::{BufWriter, Write};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::report::shrunk;
use crate::site::{filled, prose, with_high_limits};
use crate::stopwatch::Stopwatch;
use crate::support::*;

pub const REPOSITORY: &str = "shop";
/// A Python file that every size of the repository has.
pub const MODULE: &str = "packages/p0/src/d0/m0.py";

pub struct Setup {
    /// The computer that has the History, the brain and the repository.
    pub owner: Computer,
    pub teammate: Computer,
    /// A computer that is never paired.
    pub newcomer: Computer,
    pub watch: Stopwatch,
    /// The number of requests in History, and of decisions.
    pub records: usize,
    pub text_bytes: usize,
    pub write_bytes: usize,
}

impl Setup {
    /// Also returns the owner's other peers.
    pub fn shrunk_by(divisor: usize) -> (Self, Vec<ScriptedPeer>) {
        let part = |largest: usize| shrunk(largest / divisor);
        let (records, files) = (part(20_000), part(200_000));
        eprintln!("Storing {records} requests and decisions, and writing {files} files.");
        let (newcomer, (mut owner, peers)) = std::thread::scope(|scope| {
            let owner = scope.spawn(|| filled(part(100), records));
            // The owner has no folder yet, so its repository starts in another computer's.
            let newcomer = Computer::new("newcomer");
            write_repository(&newcomer, files);
            (newcomer, owner.join().unwrap())
        });
        std::fs::rename(newcomer.scratch.path(REPOSITORY), owner.scratch.path(REPOSITORY)).unwrap();
        // Otherwise the first edit would start this in the background, during the timings.
        let index = owner.scratch.run(&["guard", "index", REPOSITORY]);
        assert!(index.ok, "{}", index.stderr);

        let mut teammate = with_high_limits("teammate");
        let join = teammate.join(&owner.invite(), true);
        owner.page.pair("pair", true);
        teammate.agent.await_state(&join, "done");
        owner.page.touch(owner.saving_of(&format!("~/{REPOSITORY}"), "read", json!({})));
        let mut state = owner.page.state();
        let mut all = state["peers"].as_array_mut().unwrap().iter_mut();
        let peer = all.find(|peer| peer["name"] == "teammate").unwrap();
        peer["rules"]["files"] = "automatic".into();
        owner
            .page
            .touch(json!({ "type": "set_rules", "key": peer["key"], "rules": peer["rules"] }));

        let (text_bytes, write_bytes) = (part(250_000), part(2_000_000));
        let watch = Stopwatch::new(owner.scratch.path(REPOSITORY));
        (Self { owner, teammate, newcomer, watch, records, text_bytes, write_bytes }, peers)
    }
}

/// A sentence and a pasted log. Each `seed` gives a different text.
pub fn message(seed: usize, bytes: usize) -> String {
    lines_up_to(bytes, format!("Why did build {seed} fail?\n"), |number| {
        let (minute, second, words) = (number / 60 % 60, number % 60, prose(seed + number, 9));
        format!("2026-03-14T09:{minute:02}:{second:02}Z INFO [worker-{}] {words}\n", number % 7)
    })
}

/// Python code. Each `seed` gives a different text, so that no result comes from a cache.
pub fn code(seed: usize, bytes: usize) -> String {
    lines_up_to(bytes, format!("VERSION = {seed}\n"), function)
}

fn function(number: usize) -> String {
    format!(
        "\n\ndef total_{number}(order, rate):\n    \"\"\"The sum of the lines, with tax.\"\"\"\n    \
         prices = [line.price * line.count for line in order.lines]\n    \
         return round(sum(prices) * (1 + rate), 2) + {number}\n"
    )
}

fn lines_up_to(bytes: usize, mut text: String, line: impl Fn(usize) -> String) -> String {
    for line in (0..).map(line) {
        if text.len() + line.len() > bytes {
            break;
        }
        text.push_str(&line);
    }
    text
}

/// Each package has 1,000 files in folders of 20. Half of them are code.
fn write_repository(computer: &Computer, files: usize) {
    computer.scratch.write(&format!("{REPOSITORY}/.gitignore"), "*.log\n");
    computer.git(REPOSITORY, "init --quiet --initial-branch main");
    // `git add` would write each file's object on its own, which takes many times as long.
    let mut import = Command::new("git");
    import.args(["fast-import", "--quiet"]).env_clear().stdin(Stdio::piped());
    let mut import = import.current_dir(computer.scratch.path(REPOSITORY)).spawn().unwrap();
    let mut stream = BufWriter::new(import.stdin.take().unwrap());
    writeln!(stream, "commit refs/heads/main\ncommitter test <test@example.org> 1 +0000\ndata 0")
        .unwrap();
    for number in 0..files {
        let (extension, content) = match number % 4 {
            0 => ("py", function(number)),
            1 => ("ts", format!("export const total{number} = (order) => order.price;\n")),
            2 => ("md", "# Orders\n".to_owned()),
            _ => ("json", "{}\n".to_owned()),
        };
        let folder = format!("packages/p{}/src/d{}", number / 1000, number / 20 % 50);
        let length = content.len();
        writeln!(stream, "M 644 inline {folder}/m{number}.{extension}\ndata {length}\n{content}")
            .unwrap();
    }
    drop(stream);
    assert!(import.wait().unwrap().success());
    computer.git(REPOSITORY, "reset --quiet --hard");
    computer.git(REPOSITORY, "add .gitignore");
    computer.git(REPOSITORY, "commit --quiet --message Ignore");
}
