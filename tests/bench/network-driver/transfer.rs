//! Two paired nodes that send the same file again and again.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::PathBuf;
use std::time::Instant;

use serde_json::json;

use crate::rig::{Node, pair, shared_path, within};
use crate::support::{Page, path_in};

const LARGEST_FILE: u64 = 2_000_000_000;
/// In seconds, for preparing the file and for sending it.
const TIMEOUT_SECONDS: u64 = 900;

pub struct Transfer<'a> {
    pub sender: Node,
    receiver: Node,
    input: &'a [u8],
    path: &'static str,
    carriers: BTreeSet<String>,
}

impl<'a> Transfer<'a> {
    pub fn new([mut sender, mut receiver]: [Node; 2], input: &'a [u8], path: &'static str) -> Self {
        pair(&mut sender, &mut receiver);
        for node in [&mut sender, &mut receiver] {
            node.visit().page.touch(json!({ "type": "set_largest_file", "bytes": LARGEST_FILE }));
        }
        sender.visit().scratch.write("work/data.bin", input);
        sender.visit().share(&["~/work"]);
        Self { sender, receiver, input, path, carriers: BTreeSet::new() }
    }

    pub fn time(&mut self) -> f64 {
        let (seconds, copy) = self.fetch("data.bin");
        assert!(std::fs::read(&copy).unwrap() == self.input, "the copy differs");
        std::fs::remove_file(copy).unwrap();
        seconds
    }

    /// Seconds from the approval's last request until `get_file` says done, and the copy.
    pub fn fetch(&mut self, name: &str) -> (f64, PathBuf) {
        assert_eq!(shared_path(&mut self.sender, &mut self.receiver), self.path);
        let id = self.receiver.visit().request_file(name);
        let page = &mut self.sender.visit().page;
        let card = within(TIMEOUT_SECONDS, "the card", || {
            page.cards().into_iter().find(|card| card["id"] == id)
        });
        let approval = page.sign(&page.challenge(Page::approval_of(&card)), page.origin());
        // What earlier turns wrote must not share the disk with this one.
        rustix::fs::syncfs(File::open(std::env::temp_dir()).unwrap()).unwrap();

        let began = Instant::now();
        page.post("touch/finish", approval).ok();
        let done = loop {
            // It returns at once when the state changes, and names the carrier only before then.
            let file = self.receiver.call("get_file", json!({ "id": id, "wait_seconds": 0.25 }));
            self.carriers.extend(file["progress"]["carrier"].as_str().map(str::to_owned));
            if file["state"] == "done" {
                break file;
            }
            assert!(
                file["state"] != "failed" && began.elapsed().as_secs() < TIMEOUT_SECONDS,
                "{file}"
            );
        };
        (began.elapsed().as_secs_f64(), path_in(&done))
    }

    /// The transports that `get_file` named.
    pub fn carriers(&self) -> String {
        let carriers = Vec::from_iter(self.carriers.iter().map(String::as_str));
        if carriers.is_empty() { "not seen".to_owned() } else { carriers.join(" and ") }
    }
}
