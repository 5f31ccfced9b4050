//! What the Projects view asks about folders on this computer. Only the signed-in person sees it.

use std::path::{Path, PathBuf};

use drawbridge_api::page::{FolderStatus, SubfoldersReply, SuggestionReply};
use drawbridge_files::resolve_folder;
use drawbridge_model::Problem;
use drawbridge_runner::registry_hosts;

use super::suggestion;
use crate::node::Node;
use crate::node::blocking::blocking;

const MAX_ENTRIES_READ: usize = 20_000;
const MAX_SUBFOLDERS: usize = 500;

impl Node {
    pub async fn subfolders(&self, typed: String) -> Result<SubfoldersReply, Problem> {
        blocking(move || list_subfolders(resolve_folder(&typed)?)).await
    }

    pub async fn suggest_project(&self, typed: String) -> Result<SuggestionReply, Problem> {
        blocking(move || {
            let folder = resolve_folder(&typed)?;
            let repository = repository_of(Path::new(&folder));
            let suggestion = suggestion::for_folder(Path::new(&folder), repository);
            Ok(SuggestionReply {
                repository: repository.map(text_of),
                suggestion,
                registry_hosts: registry_hosts(Path::new(&folder)),
                folder,
            })
        })
        .await
    }

    pub async fn project_folders(&self) -> Result<Vec<FolderStatus>, Problem> {
        let projects = self.read(|state| Ok(state.projects().to_vec())).await?;
        let statuses = projects.into_iter().map(|project| {
            let folder = Path::new(&project.folder);
            FolderStatus {
                project: project.id,
                is_missing: !folder.is_dir(),
                repository: repository_of(folder).map(text_of),
            }
        });
        Ok(blocking(move || statuses.collect()).await)
    }
}

/// Hidden folders are left out, and can still be typed.
fn list_subfolders(folder: String) -> Result<SubfoldersReply, Problem> {
    let mut entries = std::fs::read_dir(&folder)
        .map_err(|error| Problem::BadFolder(folder.clone(), error.kind().to_string()))?;
    let read = entries.by_ref().take(MAX_ENTRIES_READ).flatten();
    let visible = read.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<PathBuf> =
        visible.map(|entry| entry.path()).filter(|path| path.is_dir()).collect();
    paths.sort_by_cached_key(|path| text_of(path).to_lowercase());
    Ok(SubfoldersReply {
        parent: Path::new(&folder).parent().map(text_of),
        is_cut_off: paths.len() > MAX_SUBFOLDERS || entries.next().is_some(),
        subfolders: paths.iter().take(MAX_SUBFOLDERS).map(|path| text_of(path)).collect(),
        folder,
    })
}

/// The top of the git repository that the folder is in.
fn repository_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|top| top.join(".git").exists())
}

fn text_of(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

#[cfg(test)]
#[test]
fn a_listing_has_only_visible_folders_and_is_bounded() {
    let folder = tempfile::tempdir().unwrap();
    let list = || list_subfolders(text_of(folder.path())).unwrap();
    let make = |name: &str| std::fs::create_dir(folder.path().join(name)).unwrap();
    ["Web", "api", ".ssh"].into_iter().for_each(make);
    std::fs::write(folder.path().join("notes.txt"), "").unwrap();
    assert_eq!(list().subfolders, ["api", "Web"].map(|name| text_of(&folder.path().join(name))));
    assert!(!list().is_cut_off);

    (0..MAX_SUBFOLDERS).for_each(|number| make(&number.to_string()));
    assert_eq!((list().subfolders.len(), list().is_cut_off), (MAX_SUBFOLDERS, true));
}
