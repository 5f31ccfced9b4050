//! Where an argument points, and what using a file there means.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::limits::{MAX_PATH_BYTES, STEP};
use super::paths::{self, RULE_FOLDERS};
use super::reader::Reader;
use super::values::{self, Arg, BELOW, MARKS, Stream, UNKNOWN, UNSET};
use super::{Access, Class, FileUse, among, programs, skipped_test, worth};

/// Guarded files that one glob is tried against.
const MAX_CANDIDATES: usize = 64;

pub struct Place {
    /// All that is known of the path: up to its first wildcard or unknown part.
    pub path: PathBuf,
    /// The parts from there on.
    pub rest: Vec<String>,
    /// Whether `path` is on this computer, and the place is sure to be inside it.
    pub is_sure: bool,
    /// Whether it starts with a variable that may be empty.
    pub is_unset: bool,
}

impl Place {
    /// With its wildcards and marks.
    pub fn whole(&self) -> PathBuf {
        paths::tidied(&self.path.join(self.rest.join("/")))
    }

    pub fn exact(self) -> Option<PathBuf> {
        (self.is_sure && self.rest.is_empty() && !paths::is_stream(&self.path)).then_some(self.path)
    }

    /// The file or folder that holds all of it.
    pub fn cover(&self) -> Option<PathBuf> {
        // Below a `find`, an unknown name is still inside the folder. Elsewhere it may hold `..`.
        let fixed = self.rest.iter().take_while(|part| !part.starts_with(BELOW));
        let known = fixed.into_iter().all(|part| !part.contains(MARKS));
        (self.is_sure && known).then(|| self.path.clone())
    }

    pub fn shown(&self) -> String {
        let whole = self.whole();
        let whole = paths::slashed(&whole);
        let rootless = whole.strip_prefix('/').filter(|rest| rest.starts_with(MARKS));
        values::shown(rootless.unwrap_or(&whole))
    }
}

impl Reader<'_> {
    pub fn place(&mut self, arg: &Arg) -> Place {
        self.locate(arg, true)
    }

    /// For a command that acts on a link itself, unless a slash follows it.
    pub fn entry(&mut self, arg: &Arg) -> Place {
        self.locate(arg, arg.ends_with(['/', '.']))
    }

    fn locate(&mut self, arg: &Arg, follow: bool) -> Place {
        let cwd = self.scope.cwd.clone();
        let length = arg.len() + cwd.as_os_str().len();
        if length > 2 * MAX_PATH_BYTES {
            self.give_up();
        }
        if !self.spend(STEP + 8 * length) {
            return Place {
                path: "/".into(),
                rest: vec![UNKNOWN.into()],
                is_sure: false,
                is_unset: false,
            };
        }
        let here = self.scope.elsewhere.is_none();
        let full = match here {
            _ if arg.starts_with(MARKS) => PathBuf::from(&arg.text),
            true => paths::joined(&cwd, &arg.text),
            false => cwd.join(&arg.text),
        };
        let rooted = full.has_root();
        // Wildcards in the working folder's own name are only letters.
        let literal = if full.starts_with(self.at.cwd) { self.at.cwd.iter().count() } else { 0 };
        let wild = arg.is_many() || cwd.to_string_lossy().contains(BELOW);
        let (mut path, mut rest) = (PathBuf::from("/"), Vec::new());
        for (index, part) in full.iter().enumerate() {
            let text = part.to_string_lossy();
            let is_glob = wild && index >= literal && text.contains(['*', '?', '[', '(']);
            if is_glob || text.contains(MARKS) || !rest.is_empty() {
                rest.push(text.into_owned());
            } else {
                path.push(part);
            }
        }
        let path = match (path.parent(), path.file_name()) {
            _ if !here => paths::tidied(&path),
            (Some(parent), Some(name)) if !follow && rest.is_empty() => {
                self.followed(parent).join(name)
            }
            _ => self.followed(&path),
        };
        let is_sure = here && rooted && !rest.iter().any(|part| part == "..");
        let is_unset = arg.strip_prefix(UNSET).is_some_and(|rest| rest.starts_with('/'));
        Place { path, rest, is_sure, is_unset }
    }

    /// The working folder is resolved already.
    fn followed(&self, path: &Path) -> PathBuf {
        match path.strip_prefix(self.at.cwd) {
            Ok(rest) => paths::followed_from(self.at.cwd, rest),
            Err(_) => paths::followed(path),
        }
    }

    /// As `cd` does, which may fail.
    pub fn change_folder(&mut self, folder: &Arg) {
        let (before, earlier_uses) = (self.scope.cwd.clone(), self.reading.files.len());
        self.enter(folder);
        let (cwd, is_known) = (self.scope.cwd.clone(), self.reading.files.len() > earlier_uses);
        if !is_known || cwd.is_dir() || !before.is_dir() || !self.spend(earlier_uses) {
            return;
        }
        let makes_it = |file: &FileUse| {
            matches!(file.access, Access::Write | Access::Append) && file.path.starts_with(&cwd)
        };
        if !self.reading.files.iter().any(makes_it) {
            self.has_missing_folder = true;
            self.scope.stays_in = self.lets_cd_fail.then_some(before);
        }
    }

    pub fn enter(&mut self, folder: &Arg) {
        let place = self.place(folder);
        if place.is_sure && place.rest.is_empty() {
            self.list(&place, Access::Read, None);
        }
        let rooted = !place.rest.first().is_some_and(|first| first.starts_with(MARKS))
            || place.path.parent().is_some();
        let mut cwd = if rooted { place.path } else { PathBuf::new() };
        cwd.extend(
            place
                .rest
                .iter()
                .map(|part| if part.contains(['*', '?']) { UNKNOWN.into() } else { part.clone() }),
        );
        self.scope.cwd = cwd.into();
    }

    /// Notes the use of a file, and any risk in it.
    pub fn touch(&mut self, file: &Arg, access: Access) {
        self.touch_with(file, access, None);
    }

    /// Notes a change to a file's mode or times, which leaves its content alone.
    pub fn mark(&mut self, file: &Arg, access: Access) {
        let before = self.reading.files.len();
        self.touch(file, access);
        for listed in &mut self.reading.files[before..] {
            (listed.access, listed.text) = (Access::Append, Some(String::new()));
        }
    }

    /// Notes that git discards whatever it finds there.
    pub fn discard(&mut self, file: &Arg) {
        let (place, before) = (self.entry(file), self.reading.files.len());
        self.list(&place, Access::Delete, None);
        self.reading.discards.extend(self.reading.files.drain(before..));
    }

    /// Notes a look at names and sizes, which gives no secret away.
    pub fn look(&mut self, file: &Arg) {
        let place = self.place(file);
        self.list(&place, Access::Read, None);
    }

    /// Notes that a file is given this content, or has it added.
    pub fn write(&mut self, file: &Arg, access: Access, content: &Stream) {
        let text = match content {
            Stream::Text(text) => Some(&**text),
            Stream::Empty => Some(""),
            _ => None,
        };
        let Some(place) = self.touch_with(file, access, text) else { return };
        if access == Access::Write && worth::is_critical(&place.whole()) {
            self.flag(
                Class::Wipe,
                format!("It overwrites {}, which the system needs.", place.shown()),
            );
        }
        if access == Access::Write
            && file.is_many()
            && text.is_some_and(|text| text.trim().is_empty())
        {
            programs::emptied(self, file);
        }
        if let Some(text) = text {
            self.check_tests(file, text);
        }
        let before = self.written.remove(&place.whole()).filter(|_| access == Access::Append);
        if matches!(content, Stream::Text(_)) || !content.sources().is_empty() {
            let content = self.concatenated(before.unwrap_or_default(), content.clone());
            self.written.insert(place.whole(), content);
        }
    }

    pub fn check_tests(&mut self, file: &Arg, text: &str) {
        if self.spend(text.len())
            && let Some(line) = skipped_test(Path::new(&file.text), "", text)
        {
            self.flag(
                Class::SkippedTest,
                format!("It writes a skipped test: {}", values::shown(&line)),
            );
        }
    }

    /// What a program gets by reading `file`.
    pub fn content(&mut self, file: &Arg, input: &Stream) -> Stream {
        if among(file, "- /dev/stdin /dev/fd/0 /proc/self/fd/0") {
            return input.clone();
        }
        let written = if self.written.is_empty() {
            None
        } else {
            let path = self.place(file).whole();
            self.written.get(&path).cloned()
        };
        match written {
            Some(content) if self.spend(content.size()) => content,
            _ if file.text == "/dev/null" => Stream::Empty,
            _ if file.starts_with("/dev/") => Stream::unknown(),
            _ => Stream::Files([file.clone()].into()),
        }
    }

    /// The name under which a program reads what `<(…)` prints.
    pub fn pipe(&mut self, content: Stream) -> Arg {
        let name = format!("/dev/fd/{}", 63 + self.written.len());
        self.written.insert(name.clone().into(), content);
        Arg::new(name)
    }

    fn touch_with(&mut self, file: &Arg, access: Access, text: Option<&str>) -> Option<Place> {
        if let Some(address) = file.strip_prefix("/dev/tcp/").or(file.strip_prefix("/dev/udp/")) {
            self.contact(super::hosts::host(address));
        }
        if file.is_empty()
            || file.text == "-"
            || paths::is_stream(&paths::tidied(Path::new(&file.text)))
        {
            return None;
        }
        let place = if access == Access::Delete { self.entry(file) } else { self.place(file) };
        // A guarded name counts even where it is a link to somewhere else.
        let spelled = paths::tidied(&paths::joined(&self.scope.cwd, &file.text));
        let mut candidates = self.candidates(&place);
        if place.is_sure && place.rest.is_empty() && spelled != place.path {
            candidates.push(spelled);
        }
        let is_ours = self.scope.elsewhere.is_none();
        let mut risks = candidates.iter().filter_map(|path| self.guarded.risk(path, access));
        if let Some((class, what)) =
            risks.find(|(class, _)| is_ours || *class != Class::GuardChange)
        {
            self.flag(class, what.replace(BELOW, "**").replace(MARKS, "…"));
        }
        self.list(&place, access, text);
        Some(place)
    }

    fn list(&mut self, place: &Place, access: Access, text: Option<&str>) {
        let text = text.filter(|_| place.rest.is_empty());
        let is_disposable = access != Access::Read && worth::is_disposable(place, self.at);
        if place.is_sure && !paths::is_stream(&place.path) && self.spend(text.map_or(0, str::len)) {
            let sketch = text.filter(|it| it.contains(MARKS)).map(|it| it.replace(MARKS, "${_}"));
            let text = text.filter(|_| sketch.is_none());
            let (path, span, text) =
                (place.path.clone(), self.span.clone(), text.map(str::to_owned));
            let below = match (access, place.rest.join("/")) {
                (Access::Read, _) => None,
                (Access::Delete, rest) if rest.is_empty() => Some("**".to_owned()),
                (_, rest) if rest.is_empty() => None,
                (_, rest) => Some(rest.replace(BELOW, "**").replace(MARKS, "*")),
            };
            let file = FileUse { path, access, span, text, sketch, below, is_disposable };
            self.reading.files.push(file);
        }
        let is_nameless = place.rest.last().is_some_and(|name| name.starts_with(MARKS));
        self.reading.changes_unknown_file |= !place.is_sure
            && !is_disposable
            && self.scope.elsewhere.is_none()
            && (access == Access::Delete || access == Access::Write && is_nameless);
    }

    /// The path as it is written, and the guarded paths that its wildcards could match.
    fn candidates(&mut self, place: &Place) -> Vec<PathBuf> {
        let mut found = vec![place.path.clone()];
        // A search of the home for a key finds it.
        if self.at.home.starts_with(&place.path)
            && place.rest.last().is_some_and(|name| name.starts_with("id_"))
        {
            found.push(self.at.home.join(".ssh"));
        }
        for part in place.rest.iter().filter(|part| !part.starts_with(BELOW)) {
            let mut next = Vec::new();
            for folder in &found {
                next.push(folder.join(part));
                if part.contains(['*', '?', '[']) && self.spend(STEP) {
                    let names = guarded_names(folder).filter(|name| matches(part, name));
                    let likely = |name: &&str| {
                        !name.starts_with('.')
                            || folder == self.at.home
                            || folder.join(name).exists()
                    };
                    next.extend(names.filter(likely).map(|name| folder.join(name)));
                }
            }
            next.dedup();
            next.truncate(MAX_CANDIDATES);
            self.spend(next.iter().map(|path| path.as_os_str().len()).sum());
            found = next;
        }
        found.iter().map(|path| paths::tidied(path)).collect()
    }
}

/// The names in `folder` that lead to something guarded.
fn guarded_names(folder: &Path) -> impl Iterator<Item = &'static str> {
    let parent = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let own = RULE_FOLDERS.split(' ').chain([".drawbridge/private"]);
    let all = own.chain(paths::hook_files()).chain(paths::credential_paths());
    let mut seen = HashSet::new();
    let names = all.filter_map(move |path| {
        let mut parts = path.split('/');
        let first = parts.next()?;
        if first == parent { parts.next() } else { first.starts_with('.').then_some(first) }
    });
    names.filter(move |name| seen.insert(*name))
}

/// Whether a glob may match a name. A set in brackets is taken to match any one letter.
fn matches(glob: &str, name: &str) -> bool {
    if name.starts_with('.') && !glob.starts_with('.') {
        return false;
    }
    if glob.len() > 64 {
        return true;
    }
    // Bit n says that the glob so far can match the name's first n bytes.
    let mut reached = 1_u64;
    let mut glob = glob.bytes();
    while let Some(byte) = glob.next() {
        reached = match byte {
            b'*' => reached | reached.wrapping_neg(),
            b'?' => reached << 1,
            b'[' if glob.any(|byte| byte == b']') => reached << 1,
            _ => {
                let same = name.bytes().enumerate().filter(|(_, other)| *other == byte);
                (reached & same.fold(0, |bits, (at, _)| bits | 1 << at)) << 1
            }
        };
    }
    reached >> name.len() & 1 == 1
}
