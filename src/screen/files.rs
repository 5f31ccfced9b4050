//! What a file's name or place gives away, whatever the file holds.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::table::{self, Rule};
use super::{Flag, Screen};

/// The rule that stands for Drawbridge's private folder, wherever `--home` has put it.
const PRIVATE_FOLDER: &str = "secret.private_folder";

pub struct SecretPaths {
    /// Folders that are known by another name, such as the target of a `~/.ssh` that is a link.
    aliases: Vec<(PathBuf, PathBuf)>,
    private: Vec<PathBuf>,
}

impl SecretPaths {
    /// In the user's home folder, the folders that hold credentials.
    const FOLDERS: [&str; 5] = [".ssh", ".aws", ".gnupg", ".kube", ".docker"];

    /// `resolve` gives the path that links lead to. The private folder need not exist.
    pub fn new(
        user_home: Option<&Path>,
        private: &Path,
        resolve: impl Fn(&Path) -> Option<PathBuf>,
    ) -> Self {
        let spellings = |path: PathBuf| resolve(&path).into_iter().chain([path]);
        let aliases = user_home.into_iter().flat_map(|home| {
            Self::FOLDERS.into_iter().flat_map(move |folder| {
                spellings(home.join(folder)).map(move |path| (path, Path::new("/~").join(folder)))
            })
        });
        Self { aliases: aliases.collect(), private: spellings(private.to_owned()).collect() }
    }

    /// `path` is absolute.
    pub fn rule_for(&self, path: &Path) -> Option<&'static Rule> {
        if self.private.iter().any(|private| is_within(path, private)) {
            return table::rules().iter().find(|rule| rule.id == PRIVATE_FOLDER);
        }
        let aliased = self.aliases.iter().find(|(folder, _)| is_within(path, folder));
        let aliased = aliased.and_then(|(_, alias)| Some(alias.join(path.file_name()?)));
        rule_by_pattern(aliased.as_deref().unwrap_or(path).as_os_str().as_encoded_bytes().to_vec())
    }
}

/// For a path that a peer asks for, which need not exist. A folder counts like a file in it.
pub fn flag_for_path(asked: &str) -> Option<Flag> {
    let asked = asked.trim().trim_matches(['"', '\'', '`']);
    let spellings = [format!("/{asked}"), format!("/{asked}/")];
    spellings.into_iter().find_map(|path| rule_by_pattern(path.into())).map(Rule::flag)
}

/// Each flagged name's index, with a flag. They are screened as one text, which is much faster and
/// also finds a phrase that runs on from one name to the next.
pub fn flags_in_names(screens: &[Screen], names: &[impl AsRef<str>]) -> BTreeMap<usize, Flag> {
    let (mut text, mut ends, mut flagged) = (String::new(), Vec::new(), BTreeMap::new());
    if screens.is_empty() {
        return flagged;
    }
    for name in names {
        text.extend([name.as_ref(), "\n"]);
        ends.push(text.len());
    }
    for flag in super::flags(screens, &[&text]) {
        for span in &flag.spans {
            let index = ends.partition_point(|&end| end <= span.start).min(names.len() - 1);
            flagged.entry(index).or_insert_with(|| flag.without_spans());
        }
    }
    flagged
}

fn rule_by_pattern(mut path: Vec<u8>) -> Option<&'static Rule> {
    path.iter_mut().filter(|byte| **byte == b'\\').for_each(|byte| *byte = b'/');
    table::rules().iter().find(|rule| {
        rule.path.as_ref().is_some_and(|pattern| pattern.is_match(&path))
            && !rule.except.as_ref().is_some_and(|pattern| pattern.is_match(&path))
    })
}

/// Ignores case, as the file systems of macOS and Windows do, and which slash is used.
fn is_within(path: &Path, folder: &Path) -> bool {
    let (path, folder) =
        (path.as_os_str().as_encoded_bytes(), folder.as_os_str().as_encoded_bytes());
    let plain = |byte: &u8| if *byte == b'\\' { b'/' } else { byte.to_ascii_lowercase() };
    path.split_at_checked(folder.len()).is_some_and(|(start, rest)| {
        rest.first().is_none_or(|next| plain(next) == b'/')
            && start.iter().map(plain).eq(folder.iter().map(plain))
    })
}
