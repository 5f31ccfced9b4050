//! Reads the `authority` record of storage format 1, which had a list of shared folders for each peer
//! and one wake folder for all of them.

use std::path::Path;

use drawbridge_model::{Internet, Project, ProjectAccess, PublicKey};
use serde::Deserialize;
use serde_json::{Value, json};

/// The fields that format 1 kept with the wake settings.
#[derive(Deserialize)]
struct WakeFolder {
    folder: Option<String>,
    own_copy: bool,
    commands: bool,
    internet: bool,
}

/// Turns the folders into projects, with the same reach and the same names for each peer. Returns
/// whether there were any.
pub(super) fn folders_to_projects(authority: &mut Value) -> serde_json::Result<bool> {
    let in_use = take_wake_folder(authority, "wake")?;
    let turned_off = take_wake_folder(authority, "wake_turned_off")?;
    let mut projects = Vec::<Project>::new();
    let mut keys = Vec::new();
    for peer in authority.get_mut("peers").and_then(Value::as_array_mut).into_iter().flatten() {
        let key = PublicKey::deserialize(&peer["key"])?;
        let folders = peer.as_object_mut().and_then(|peer| peer.remove("folders"));
        for folder in Vec::<String>::deserialize(folders.unwrap_or(json!([])))? {
            let name = unused_name(&projects, key, &folder);
            find_or_add(&mut projects, name, folder).peers.insert(key, ProjectAccess::Read);
        }
        keys.push(key);
    }
    if let Some(wake) = in_use.or(turned_off) {
        allow_tasks(&mut projects, &keys, wake);
    }
    let has_projects = !projects.is_empty();
    if let Some(record) = authority.as_object_mut().filter(|_| has_projects) {
        record.insert("projects".to_owned(), serde_json::to_value(projects)?);
    }
    Ok(has_projects)
}

fn take_wake_folder(authority: &mut Value, field: &str) -> serde_json::Result<Option<WakeFolder>> {
    let settings = authority.get_mut(field).and_then(Value::as_object_mut);
    let Some(settings) = settings.filter(|settings| settings.contains_key("own_copy")) else {
        return Ok(None);
    };
    let fields = ["folder", "own_copy", "commands", "internet"].into_iter();
    let taken = fields.filter_map(|name| settings.remove_entry(name));
    serde_json::from_value(Value::Object(taken.collect())).map(Some)
}

/// Lets every peer give tasks in the wake folder. Format 1 allowed that whether or not the peer
/// could ask for the folder's files.
fn allow_tasks(projects: &mut Vec<Project>, peers: &[PublicKey], wake: WakeFolder) {
    let Some(folder) = wake.folder else { return };
    if projects.iter().all(|project| project.folder != folder) {
        projects.push(Project::new(folder_name(&folder), folder.clone()));
    }
    let mut others = peers.to_vec();
    for project in projects.iter_mut().filter(|project| project.folder == folder) {
        project.own_copy = wake.own_copy;
        project.commands = wake.commands;
        project.internet = if wake.internet { Internet::All } else { Internet::Off };
        project.peers.values_mut().for_each(|access| *access = ProjectAccess::ReadAndTasks);
        others.retain(|peer| !project.peers.contains_key(peer));
    }
    if let Some(project) = projects.iter_mut().find(|project| project.folder == folder) {
        project.peers.extend(others.into_iter().map(|peer| (peer, ProjectAccess::TasksOnly)));
    }
}

/// The name by which the peer knew a folder in format 1: the last part of its path, with a number
/// if an earlier folder had that name.
fn unused_name(projects: &[Project], peer: PublicKey, folder: &str) -> String {
    let plain = folder_name(folder);
    let numbered = (2..).map(|number| format!("{plain}-{number}"));
    let is_free = |name: &String| {
        !projects.iter().any(|project| project.is_readable_by(peer) && project.name == *name)
    };
    [plain.clone()].into_iter().chain(numbered).find(is_free).expect("the numbers never end")
}

fn find_or_add(projects: &mut Vec<Project>, name: String, folder: String) -> &mut Project {
    let known = projects.iter().position(|known| known.name == name && known.folder == folder);
    let index = known.unwrap_or_else(|| {
        projects.push(Project::new(name, folder));
        projects.len() - 1
    });
    &mut projects[index]
}

fn folder_name(folder: &str) -> String {
    Path::new(folder).file_name().map_or("root".into(), |name| name.to_string_lossy()).into_owned()
}

#[cfg(test)]
#[test]
fn each_peer_keeps_its_names_and_its_reach() {
    use ProjectAccess::*;
    let [sam, kim, lee] = [1, 2, 3].map(|byte| PublicKey(drawbridge_model::Bytes([byte; 32])));
    let mut authority = json!({
        "peers": [
            { "key": sam, "folders": ["/a/api", "/b/api", "/docs"] },
            { "key": kim, "folders": ["/b/api", "/docs"] },
            { "key": lee },
        ],
        "wake": { "wakes": true, "folder": "/b/api", "own_copy": false, "commands": true, "internet": true },
    });
    assert!(folders_to_projects(&mut authority).unwrap());
    let projects = Vec::<Project>::deserialize(&authority["projects"]).unwrap();
    let shown = projects.iter().map(|project| {
        let access = [sam, kim, lee].map(|peer| project.peers.get(&peer).copied());
        (&*project.name, &*project.folder, access, project.commands, project.own_copy)
    });
    assert_eq!(
        Vec::from_iter(shown),
        [
            ("api", "/a/api", [Some(Read), None, None], false, true),
            ("api-2", "/b/api", [Some(ReadAndTasks), None, Some(TasksOnly)], true, false),
            ("docs", "/docs", [Some(Read), Some(Read), None], false, true),
            ("api", "/b/api", [None, Some(ReadAndTasks), None], true, false),
        ]
    );
    assert_eq!(authority["wake"], json!({ "wakes": true }));
    assert!(!folders_to_projects(&mut authority).unwrap());
}
