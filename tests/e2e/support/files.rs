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

    /// Makes these the projects that the first peer can only read.
    pub fn share(&mut self, folders: &[&str]) {
        let state = self.page.state();
        let peer = &state["peers"][0];
        if peer["folders"].is_array() {
            // The released binary that `compatibility.rs` runs has no projects.
            let (key, rules) = (&peer["key"], &peer["rules"]);
            self.page.touch(
                json!({ "type": "set_rules", "key": key, "rules": rules, "folders": folders }),
            );
            return;
        }
        let wanted: Vec<_> = folders
            .iter()
            .map(|folder| self.scratch.path(folder.strip_prefix("~/").unwrap_or(folder)))
            .collect();
        let is_at = |project: &Value, folder: &PathBuf| {
            Path::new(project["folder"].as_str().unwrap()) == folder
        };
        let projects = state["projects"].as_array().unwrap().iter();
        let shared: Vec<_> = projects
            .filter(|project| project["peers"][peer["key"].as_str().unwrap()] == "read")
            .collect();
        for project in
            shared.iter().filter(|project| !wanted.iter().any(|folder| is_at(project, folder)))
        {
            self.page.touch(json!({ "type": "remove_project", "id": project["id"] }));
        }
        for (typed, _) in folders
            .iter()
            .zip(&wanted)
            .filter(|(_, folder)| !shared.iter().any(|project| is_at(project, folder)))
        {
            self.page.touch(self.saving_of(typed, "read", json!({})));
        }
    }

    /// The action that saves a project for every peer. `settings` replace the default ones.
    pub fn saving_of(&self, folder: &str, access: &str, settings: Value) -> Value {
        let state = self.page.state();
        let peers = state["peers"].as_array().unwrap().iter();
        let peers: BTreeMap<_, _> =
            peers.map(|peer| (peer["key"].as_str().unwrap(), access)).collect();
        let mut project = json!({
            "name": "", "description": "", "folder": folder, "test_command": null, "own_copy": true,
            "commands": false, "internet": "off", "reads_repository": false, "peers": peers,
        });
        project.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        json!({ "type": "save_project", "project": project })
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
