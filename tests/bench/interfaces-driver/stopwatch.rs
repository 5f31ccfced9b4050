//! Makes calls through each interface, and keeps their times. A call that fails ends the benchmark,
//! since it would look fast.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use serde_json::Value;

use crate::report::{heading, verdict};
use crate::site::median_and_worst;
use crate::support::*;

const TARGET_MS: f64 = 100.0;

pub struct Stopwatch {
    /// Each row's name and milliseconds, in the order of the table.
    rows: Vec<(String, Vec<f64>)>,
    /// Where commands run.
    folder: PathBuf,
}

impl Stopwatch {
    pub fn new(folder: PathBuf) -> Self {
        Self { rows: Vec::new(), folder }
    }

    pub fn time<T>(&mut self, name: &str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        let taken = start.elapsed().as_secs_f64() * 1000.0;
        match self.rows.iter_mut().find(|(known, _)| known == name) {
            Some((_, samples)) => samples.push(taken),
            None => self.rows.push((name.to_owned(), vec![taken])),
        }
        result
    }

    /// `row` is the tool's name, and then perhaps a comma and a remark.
    pub fn tool(&mut self, agent: &mut Agent, row: &str, arguments: Value) -> Value {
        let tool = row.split(',').next().unwrap();
        let name = row.replacen(tool, &format!("Tool `{tool}`"), 1);
        self.time(&name, || agent.try_call(tool, arguments))
            .unwrap_or_else(|error| panic!("{row}: {error}"))
    }

    /// Calls a tool, and waits until its request is done.
    pub fn request(&mut self, agent: &mut Agent, row: &str, arguments: Value) -> Value {
        let tool = row.split(',').next().unwrap();
        self.time(&row.replacen(tool, &format!("Tool `{tool}`"), 1), || {
            let request = agent.call(tool, arguments);
            await_done(agent, request)
        })
    }

    /// Returns what the command printed. `status` is the exit status that it must have.
    pub fn command(
        &mut self,
        computer: &Computer,
        name: &str,
        (arguments, input): (&[&str], &str),
        status: i32,
    ) -> String {
        let mut command = computer.scratch.command(arguments);
        command.current_dir(&self.folder).env("PATH", "/usr/bin:/bin");
        let output = self.time(name, || {
            let mut child = command.spawn().unwrap();
            child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
            child.wait_with_output().unwrap()
        });
        let [stdout, stderr] = [output.stdout, output.stderr].map(String::from_utf8);
        assert_eq!(output.status.code(), Some(status), "{name}: {stdout:?} {stderr:?}");
        stdout.unwrap().trim().to_owned()
    }

    /// With a null body, this is a `GET`.
    pub fn page(&mut self, page: &Page, name: &str, route: &str, body: Value) -> Value {
        let (method, body) =
            if body.is_null() { ("GET", String::new()) } else { ("POST", body.to_string()) };
        self.time(&format!("Page: {name}"), || page.send(method, route, &body)).ok()
    }
}

pub fn await_done(agent: &mut Agent, mut request: Value) -> Value {
    let start = Instant::now();
    while request["state"] != "done" {
        assert!(start.elapsed() < PATIENCE, "{request}");
        let arguments = serde_json::json!({ "id": request["id"], "wait_seconds": 25 });
        request = agent.call("get_reply", arguments);
    }
    request
}

pub fn print_table(sizes: [&Stopwatch; 3]) {
    heading(&["Median, ms", "Small", "Usual", "Ten times", "Growth", "Target"]);
    for (row, (name, _)) in sizes[0].rows.iter().enumerate() {
        let [small, usual, large] =
            sizes.map(|size| median_and_worst(size.rows[row].1[1..].to_vec()).0);
        let (growth, met) = (large / usual, verdict("≤ 100", large <= TARGET_MS));
        println!("| {name} | {small:.1} | {usual:.1} | {large:.1} | {growth:.1} | {met} |");
    }
}
