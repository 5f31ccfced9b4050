//! Checks a project as the person typed it, which needs disk access.

mod folders;
mod suggestion;

use std::path::Path;

use drawbridge_files::resolve_folder;
use drawbridge_model::{Internet, Problem, Project};

use super::Node;
use super::blocking::blocking;

impl Node {
    /// Validates and normalises a project from the page's form. Its folder is resolved before the
    /// touch, so that the touch is bound to the real path.
    pub(super) async fn resolve_project(&self, typed: Project) -> Result<Project, Problem> {
        let id = typed.id;
        let saved = self
            .read(move |state| Ok(state.projects().iter().find(|saved| saved.id == id).cloned()))
            .await?;
        let data_folder = self.0.real_home.path().to_owned();
        blocking(move || resolve(typed, saved, &data_folder)).await
    }
}

fn resolve(typed: Project, saved: Option<Project>, data_folder: &Path) -> Result<Project, Problem> {
    // A folder that is already saved may be missing, for example on a drive that is not plugged in.
    let folder = match saved.filter(|saved| saved.folder == typed.folder) {
        Some(saved) => saved.folder,
        None => resolve_folder(&typed.folder)?,
    };
    if typed.takes_tasks() {
        check_fit_for_tasks(&folder, data_folder)?;
    }
    let name = match typed.name.trim() {
        "" => Path::new(&folder).file_name().unwrap_or_default().to_string_lossy().into_owned(),
        name => name.to_owned(),
    };
    let test_command =
        typed.test_command.as_deref().map(str::trim).filter(|command| !command.is_empty());
    let internet = match &typed.internet {
        Internet::Hosts(hosts) => Internet::Hosts(tidied_hosts(hosts)),
        internet => internet.clone(),
    };
    Ok(Project {
        name,
        description: Vec::from_iter(typed.description.split_whitespace()).join(" "),
        folder,
        test_command: test_command.map(str::to_owned),
        internet,
        ..typed
    })
}

/// Refuses a folder that contains the person's home folder or the data folder.
pub(super) fn check_fit_for_tasks(folder: &str, data_folder: &Path) -> Result<(), Problem> {
    let user_home = std::env::home_dir().and_then(|home| dunce::canonicalize(home).ok());
    let cause = if user_home.is_some_and(|home| home.starts_with(folder)) {
        format!("A task could change your shell's and your agent's settings in {folder}.")
    } else if data_folder.starts_with(folder) {
        format!("{folder} contains Drawbridge's data folder.")
    } else {
        return Ok(());
    };
    Err(Problem::BadProject(format!(
        "{cause} Choose a project's own folder, or share this one for reading only."
    )))
}

/// Turns typed lines into a sorted list of hosts. People paste URLs, and separate them with commas
/// or spaces as well as lines.
fn tidied_hosts(typed: &[String]) -> Vec<String> {
    let words = typed.iter().flat_map(|line| line.split([',', ' ', '\t', '\r', '\n']));
    let hosts =
        words.map(|word| word.rsplit("://").next().unwrap_or(word).trim_end_matches(['/', '.']));
    let mut hosts: Vec<_> = hosts.filter(|host| !host.is_empty()).map(str::to_lowercase).collect();
    hosts.sort();
    hosts.dedup();
    hosts
}
