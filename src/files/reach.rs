//! What a woken agent may offer: no more than its sandbox lets it read.

use std::path::{Path, PathBuf};

use drawbridge_model::FileSource;
use drawbridge_screen as screen;

use super::categories::secret_places;
use super::shares::{SharedFolders, last_name, real_path};
use crate::shares::{is_in_history, source_within};

/// The folders from which one run may offer files. Every path is absolute, with its symbolic links
/// resolved.
pub struct Reachable {
    /// The top of the run's own files, on this computer.
    pub work: PathBuf,
    /// Where a relative path starts, within `work`.
    pub subfolder: PathBuf,
    /// The original folder, if `work` is a task's copy of it. When the run names a path in the
    /// original, it means the copy.
    pub original: Option<PathBuf>,
    pub shares: SharedFolders,
    /// What this peer has sent.
    pub received: Option<PathBuf>,
    pub whole_computer: bool,
    /// Drawbridge's data folder.
    pub hidden: PathBuf,
    /// The agent clients' own folders. Inside one, only what is shared or given to the run is
    /// reachable.
    pub logins: Vec<PathBuf>,
}

/// Folders that are out of reach, because in them the node would read its own memory and
/// environment, or files of which the sandbox has its own version.
const SYSTEM_FOLDERS: [&str; 4] = ["/proc", "/sys", "/dev", "/run"];
/// Prefixes that give every file a second path on macOS and Windows, which would get past the
/// checks for hidden folders.
const ALIASES: [&str; 5] = ["/System/Volumes/", "/.vol/", "/.nofollow/", "/.resolve/", r"\\?\UNC\"];

impl Reachable {
    /// Resolves a path that the run names. Returns `None` both for a missing file and for one that
    /// is out of reach.
    pub fn locate(&self, typed: &str) -> Option<FileSource> {
        // `~` is not expanded, because in a run it is not the person's home folder.
        let full_path = |typed: &str| {
            let path = self.work.join(&self.subfolder).join(typed);
            let in_original = self.original.as_ref().and_then(|top| path.strip_prefix(top).ok());
            in_original.map_or(path.clone(), |relative| self.work.join(relative))
        };
        let as_typed = Some(full_path(typed)).filter(|path| path.exists());
        let path =
            as_typed.unwrap_or_else(|| full_path(drawbridge_platform::typed_path::unquoted(typed)));
        let source = match real_path(&path) {
            Ok(real) => FileSource { name: last_name(&path), ..self.source_for(Path::new(&real))? },
            Err(_) => self.shares.locate(typed)?,
        };
        let real = source.path();
        let is_given = self.given_folders().any(|folder| real.starts_with(folder));
        let is_hidden = real.starts_with(&self.hidden) && !is_given;
        let is_shared = self.shares.paths().any(|folder| real.starts_with(folder));
        let is_allowed = !is_hidden && (is_given || is_shared || !is_system(&real));
        let holds_hidden = self.hidden.starts_with(&real);
        let overlaps_original =
            self.original.iter().any(|top| real.starts_with(top) || top.starts_with(&real));
        (is_allowed
            && !holds_hidden
            && !overlaps_original
            && !is_secret(&real)
            && !self.is_hard_link_to_secret(&real)
            && !is_in_history(&source)
            && !self.overlaps_a_login(&real))
        .then_some(source)
    }

    /// Whether the file is a hard link to a secret file. The search is rare, since few files have a
    /// second name.
    #[cfg(unix)]
    fn is_hard_link_to_secret(&self, real: &Path) -> bool {
        use std::os::unix::fs::MetadataExt;
        let identity = |path: &Path| {
            let metadata =
                path.metadata().ok().filter(|file| file.is_file() && file.nlink() > 1)?;
            Some((metadata.dev(), metadata.ino()))
        };
        let Some(offered) = identity(real) else { return false };
        let places = secret_places();
        let folders =
            self.shares.paths().chain(self.given_folders().chain(&places).map(PathBuf::as_path));
        let mut entries = folders.flat_map(|folder| {
            ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten()
        });
        entries.any(|entry| {
            let path = entry.path();
            let is_in_secret_place = places.iter().any(|place| path.starts_with(place));
            (is_in_secret_place || screen::is_secret_by_name(path))
                && identity(path) == Some(offered)
        })
    }

    #[cfg(not(unix))]
    fn is_hard_link_to_secret(&self, _real: &Path) -> bool {
        false
    }

    /// Whether the path contains or is inside an agent client's folder, other than through a folder
    /// in there that is shared or given to the run.
    fn overlaps_a_login(&self, real: &Path) -> bool {
        let shown = self.shares.paths().chain(self.given_folders().map(PathBuf::as_path));
        let nearest = shown.filter(|folder| real.starts_with(folder)).max();
        let mut hidden = self
            .logins
            .iter()
            .filter(|login| nearest.is_none_or(|folder| !folder.starts_with(login)));
        hidden.any(|login| real.starts_with(login) || login.starts_with(real))
    }

    /// The folders that are given to the run: its own files, and what the peer has sent.
    fn given_folders(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.work].into_iter().chain(&self.received)
    }

    /// The source for a real path, if it is within reach. Its base is a folder that the run cannot
    /// replace, so a link that the run creates later cannot lead outside.
    fn source_for(&self, real: &Path) -> Option<FileSource> {
        let shared = self.shares.paths().find(|folder| real.starts_with(folder));
        let given = self.given_folders().find(|folder| real.starts_with(folder));
        let anywhere = real.parent().filter(|_| self.whole_computer);
        let base = given.map(PathBuf::as_path).or(shared).or(anywhere)?;
        let source = source_within(base.to_str()?, real.strip_prefix(base).ok()?)?;
        Some(FileSource { shared: shared.is_some() && !real.starts_with(&self.hidden), ..source })
    }
}

/// Whether this is one of the secret paths that the sandbox hides from every run.
fn is_secret(real: &Path) -> bool {
    (real.is_file() && screen::is_secret_by_name(real))
        || secret_places().iter().any(|place| real.starts_with(place))
}

fn is_system(real: &Path) -> bool {
    let text = format!("{}/", real.display());
    SYSTEM_FOLDERS.iter().any(|folder| real.starts_with(folder))
        || ALIASES.iter().any(|alias| text.starts_with(alias))
        // This folder contains /System/Volumes.
        || real == Path::new("/System")
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_second_name_for_the_disk_is_no_way_round_what_is_hidden() {
        for (path, expected) in [
            ("/System/Volumes/Data/Users/me/.codex/auth.json", true),
            ("/System/Volumes", true),
            ("/System", true),
            (r"\\?\UNC\localhost\C$\Users\me", true),
            ("/System/Library/Fonts", false),
            ("/Users/me/notes", false),
        ] {
            assert_eq!(is_system(Path::new(path)), expected, "{path}");
        }
    }

    #[test]
    fn a_run_offers_only_what_is_within_its_reach() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |path: &str| dunce::canonicalize(scratch.path()).unwrap().join(path);
        for folder in [
            "home/private",
            "home/runs/a",
            "home/runs/b",
            "home/received/bob",
            "docs",
            "own",
            "me/.codex/skills",
        ] {
            fs::create_dir_all(at(folder)).unwrap();
            fs::write(at(folder).join("file"), "text").unwrap();
        }
        symlink(at("own/file"), at("home/runs/a/out")).unwrap();
        symlink(at("home/private"), at("home/runs/a/in")).unwrap();
        let reach = |shared: &str, whole_computer| Reachable {
            work: at("home/runs/a"),
            subfolder: PathBuf::new(),
            original: None,
            shares: SharedFolders(vec![crate::SharedFolder {
                name: shared.to_owned(),
                path: at(shared).components().as_path().to_str().unwrap().to_owned(),
            }]),
            received: Some(at("home/received/bob")),
            whole_computer,
            hidden: at("home"),
            logins: vec![at("me/.codex")],
        };
        let found = |reach: &Reachable, path: &str| reach.locate(at(path).to_str().unwrap());
        let (narrow, whole, all_shared) =
            (reach("docs", false), reach("docs", true), reach("", false));

        assert!(found(&narrow, "docs/file").unwrap().shared);
        assert!(narrow.locate("docs/file").unwrap().shared);
        assert!(!narrow.locate("file").unwrap().shared);
        assert!(found(&narrow, "home/received/bob/file").is_some());
        assert_eq!(found(&narrow, "own/file"), None);
        assert_eq!(narrow.locate("out"), None);
        fs::write(at("docs/.env"), "").unwrap();
        fs::create_dir(at("docs/.git")).unwrap();
        assert_eq!((found(&whole, "docs/.env"), found(&whole, "docs/.git")), (None, None));
        fs::hard_link(at("docs/.env"), at("docs/twin")).unwrap();
        fs::hard_link(at("docs/file"), at("docs/built")).unwrap();
        assert!(found(&narrow, "docs/twin").is_none() && found(&narrow, "docs/built").is_some());
        assert!(!found(&whole, "own/file").unwrap().shared);
        assert_eq!(whole.locate("/proc/self/status"), None);
        for reach in [&narrow, &whole, &all_shared] {
            for path in ["", "home", "home/private/file", "home/runs/b/file", "home/runs/a/in/file"]
            {
                assert_eq!(found(reach, path), None, "{path}");
            }
            assert_eq!(reach.locate("home/private/file"), None);
            for path in ["me", "me/.codex", "me/.codex/skills/file"] {
                assert_eq!(found(reach, path), None, "{path}");
            }
        }
        let task = Reachable { original: Some(at("docs")), ..reach("docs", true) };
        fs::write(at("docs/uncommitted"), "").unwrap();
        symlink(at("docs/uncommitted"), at("home/runs/a/original")).unwrap();
        assert_eq!(found(&task, "docs/file").unwrap().path(), at("home/runs/a/file"));
        assert_eq!(found(&task, "docs/uncommitted"), None);
        assert_eq!((task.locate("docs/uncommitted"), task.locate("original")), (None, None));
        assert!(found(&reach("me/.codex/skills", false), "me/.codex/skills/file").is_some());
    }
}
