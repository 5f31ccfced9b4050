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

impl Computer {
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
