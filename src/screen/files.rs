//! Recognises secret files by their name or location, regardless of their content.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use drawbridge_clients as clients;

use super::table::{self, Pattern, ScreenRule};
use super::{Flag, Screen};

/// The rule that stands for Drawbridge's private folder, wherever `--home` has put it.
const PRIVATE_FOLDER: &str = "secret.private_folder";
/// The rules whose places hold logins and keys.
const CREDENTIAL_PLACES: &str = "secret.file_place";
pub(super) const CREDENTIAL_FILES: &str = "secret.file_name";
const BROWSER_PROFILES: &str = "secret.browser_profile";
const HISTORY: &str = "secret.history";
/// Stands for the user's home folder at the start of a path.
const HOME: &str = "/~";

/// Every rule's locations, sorted, in lower case and with a slash at each end. None is inside
/// another.
static PLACES: LazyLock<Vec<(Vec<u8>, &ScreenRule)>> = LazyLock::new(|| {
    let key = |place: &str| format!("/{place}/").to_ascii_lowercase().into_bytes();
    let mut places = Vec::from_iter(places().map(|(place, rule)| (key(place), rule)));
    places.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
    places
});

/// Tells which paths on this computer count as secret, whatever the files contain.
pub struct SecretPaths {
    /// Pairs of a real path and its name in the rules. They cover the home folder, and the target
    /// of a location such as `~/.ssh` that is a symbolic link.
    aliases: Vec<(PathBuf, PathBuf)>,
    private: Vec<PathBuf>,
}

impl SecretPaths {
    /// `resolve` gives the path that links lead to. The private folder need not exist.
    pub fn new(
        user_home: Option<&Path>,
        private: &Path,
        resolve: impl Fn(&Path) -> Option<PathBuf>,
    ) -> Self {
        let spellings = |path: &Path| resolve(path).into_iter().chain([path.to_owned()]);
        let mut aliases = Vec::new();
        if let Some(home) = user_home {
            aliases.extend(spellings(home).map(|home| (home, PathBuf::from(HOME))));
            aliases.extend(places_in_home().filter_map(|place| {
                let path = home.join(&place);
                let target = resolve(&path).filter(|target| *target != path)?;
                Some((target, Path::new(HOME).join(place)))
            }));
        }
        Self { aliases, private: spellings(private).collect() }
    }

    /// The rule that makes this absolute path a secret, if any.
    pub fn rule_for(&self, path: &Path) -> Option<&'static ScreenRule> {
        if self.private.iter().any(|private| within(path, private).is_some()) {
            return Some(table::rule(PRIVATE_FOLDER));
        }
        let mut aliased = self
            .aliases
            .iter()
            .filter_map(|(real, alias)| Some([bytes_of(alias), within(path, real)?].concat()));
        aliased.find_map(|path| rule_by_path(&path)).or_else(|| rule_by_path(bytes_of(path)))
    }
}

/// The files and folders of a home folder that are known to hold secrets, on any system. Most of
/// them do not exist, and links are not followed.
pub fn secret_places(user_home: &Path) -> Vec<PathBuf> {
    places_in_home().map(|place| user_home.join(place)).collect()
}

/// The files and folders that hold logins, keys and cookies. One that starts with `~/` counts only in
/// the home folder, and any other counts wherever it is.
pub fn credential_places() -> impl Iterator<Item = &'static str> {
    static PLACES: LazyLock<Vec<&str>> = LazyLock::new(|| {
        let rules = [CREDENTIAL_PLACES, CREDENTIAL_FILES, BROWSER_PROFILES];
        let is_credential = |rule: &ScreenRule| rules.contains(&&*rule.id);
        places().filter(|(_, rule)| is_credential(rule)).map(|(place, _)| place).collect()
    });
    PLACES.iter().copied()
}

/// Whether a file with this name is where a browser keeps passwords or cookies, in any folder.
pub fn is_browser_store(name: &str) -> bool {
    // The guard asks about every path, so a prefix test avoids compiling the pattern for most.
    let name = format!("/{}", name.to_lowercase());
    ["/login", "/cookies", "/key"].iter().any(|start| name.starts_with(start))
        && table::rule(BROWSER_PROFILES).path.iter().any(|path| path.is_match(name.as_bytes()))
}

/// Whether a file counts as a secret wherever it is, such as `.env`, `id_rsa` or `.kube/config`.
/// The path may be relative. It is not for folders: one called `.env` is a Python environment.
pub fn is_secret_by_name(path: &Path) -> bool {
    rule_by_path(bytes_of(path)).is_some()
}

/// Flags a path that a peer asks for, if it counts as a secret. The path need not exist. A folder
/// counts like a file in it.
pub fn flag_for_path(asked: &str) -> Option<Flag> {
    let asked = asked.trim().trim_matches(['"', '\'', '`']);
    rule_by_path(asked.as_bytes()).map(ScreenRule::flag)
}

/// Returns the index and flag of each flagged name. The names are screened as one text, which is
/// much faster and also finds a phrase that spans several names.
pub fn flags_in_names(screens: &[Screen], names: &[impl AsRef<str>]) -> BTreeMap<usize, Flag> {
    let mut text = String::new();
    let mut ends = Vec::new();
    let mut flagged = BTreeMap::new();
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

/// The first rule whose locations or file names match the path. A relative path counts as if it
/// were absolute.
pub(super) fn rule_by_path(path: &[u8]) -> Option<&'static ScreenRule> {
    let start = path.first().is_none_or(|first| normalized(first) != b'/').then_some(b'/');
    let folder = Vec::from_iter(start.into_iter().chain(path.iter().map(normalized)).chain([b'/']));
    let file = &folder[..folder.len() - 1];
    let by_place = memchr::memchr_iter(b'/', file).filter_map(|slash| {
        let rest = &folder[slash..];
        let (place, rule) =
            PLACES[..PLACES.partition_point(|(place, _)| **place <= *rest)].last()?;
        rest.starts_with(place).then_some(*rule)
    });
    let matches =
        |pattern: &Option<Pattern>| pattern.as_ref().is_some_and(|pattern| pattern.is_match(file));
    let by_name = table::rules().iter().filter(|rule| matches(&rule.path));
    let rules = by_place.chain(by_name).filter(|rule| !matches(&rule.except));
    rules.min_by_key(|rule| rule.index)
}

/// Every secret location, with its rule: those in `rules.toml`, and the agent clients' own.
fn places() -> impl Iterator<Item = (&'static str, &'static ScreenRule)> {
    let of_clients = |list, id| clients::all_files(list).zip(std::iter::repeat(table::rule(id)));
    let in_table = table::rules().iter().flat_map(|rule| {
        let places = rule.places.split([',', '\n']).map(str::trim);
        places.filter(|place| !place.is_empty()).map(move |place| (place, rule))
    });
    in_table
        .chain(of_clients(|files| files.credentials, CREDENTIAL_PLACES))
        .chain(of_clients(|files| files.prompt_history, HISTORY))
}

fn places_in_home() -> impl Iterator<Item = PathBuf> {
    places().map(|(place, _)| place.trim_start_matches("~/").split('/').collect())
}

/// If `path` is `folder` or is inside it, returns the rest of the path, starting at its slash.
fn within<'a>(path: &'a Path, folder: &Path) -> Option<&'a [u8]> {
    let folder = bytes_of(folder);
    let folder = folder.strip_suffix(b"/").unwrap_or(folder);
    let (start, rest) = bytes_of(path).split_at_checked(folder.len())?;
    let is_within = rest.first().is_none_or(|next| normalized(next) == b'/')
        && start.iter().map(normalized).eq(folder.iter().map(normalized));
    is_within.then_some(rest)
}

/// Ignores case, as the file systems of macOS and Windows do, and which slash is used.
fn normalized(byte: &u8) -> u8 {
    if *byte == b'\\' { b'/' } else { byte.to_ascii_lowercase() }
}

fn bytes_of(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}
