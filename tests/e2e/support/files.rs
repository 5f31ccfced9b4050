use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Computer, eventually, paired};

/// Alice and Bob. Bob shares his folder `work` with her, and his Files rule is Ask me.
pub fn sharing(trusted: bool) -> (Computer, Computer) {
    let (alice, mut bob) = paired(trusted);
    std::fs::create_dir(bob.scratch.path("work")).unwrap();
    bob.share(&["~/work"]);
    (alice, bob)
}

/// The same bytes every time, which neither repeat nor hold a secret.
pub fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    blake3::Hasher::new().finalize_xof().fill(&mut bytes);
    bytes
}

/// Every file below `root` with its content, and every folder with none.
pub fn tree(root: impl AsRef<Path>) -> BTreeMap<String, Option<Vec<u8>>> {
    let entries = ignore::WalkBuilder::new(&root).standard_filters(false).build().flatten();
    let described = entries.skip(1).map(|entry| {
        let path = entry.path().strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
        (path, std::fs::read(entry.path()).ok())
    });
    described.collect()
}

pub fn path_in(result: &Value) -> PathBuf {
    result["path"].as_str().unwrap().into()
}

pub fn untrusted(result: &Value) -> &Value {
    &result["untrusted_from_other_agent"]
}

/// The paths of the files below `root`.
pub fn files_in(root: impl AsRef<Path>) -> Vec<String> {
    tree(root).into_iter().filter_map(|(path, content)| content.map(|_| path)).collect()
}

impl Computer {
    /// Gives what it printed.
    #[track_caller]
    pub fn git(&self, folder: &str, arguments: &str) -> String {
        let mut git = std::process::Command::new("git");
        git.env_clear().env("HOME", self.scratch.path("")).current_dir(self.scratch.path(folder));
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.org"]);
        let output = git.args(arguments.split(' ')).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The card that takes this one's place once the person has made these choices.
    pub fn revised(&self, card: &Value, choices: &[&str]) -> Value {
        let mut body = json!({ "id": card["id"] });
        for choice in ["leave_out_flagged", "include_ignored", "include_history"] {
            body[choice] = choices.contains(&choice).into();
        }
        self.page.post("files/revise", body).ok();
        self.page.card_for(&card["id"])
    }

    /// With the first peer.
    pub fn share(&mut self, folders: &[&str]) {
        let peer = self.page.state()["peers"][0].take();
        self.page.touch(json!({
            "type": "set_rules", "key": peer["key"], "rules": peer["rules"], "folders": folders,
        }));
    }

    pub fn set_rule(&mut self, topic: &str, rule: &str) {
        let mut peer = self.page.state()["peers"][0].take();
        peer["rules"][topic] = rule.into();
        self.page.touch(json!({ "type": "set_rules", "key": peer["key"], "rules": peer["rules"] }));
    }

    pub fn request_file(&mut self, path: &str) -> Value {
        self.agent.call("request_file", json!({ "path": path }))["id"].take()
    }

    pub fn workspace(&self, id: &Value) -> PathBuf {
        self.scratch.path(".drawbridge/private/transfers").join(id.as_str().unwrap())
    }

    #[track_caller]
    pub fn await_no_workspace(&self) {
        let transfers = self.scratch.path(".drawbridge/private/transfers");
        eventually("partial files to be removed", || tree(&transfers).is_empty().then_some(()));
    }

    #[track_caller]
    pub fn assert_nothing_arrived(&self) {
        self.await_no_workspace();
        assert_eq!(tree(self.scratch.path(".drawbridge/received")), BTreeMap::new());
    }
}
