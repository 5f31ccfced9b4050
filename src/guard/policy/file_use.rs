//! Resolves arguments to paths, and records how a command uses those files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::analyser::Analyser;
use super::limits::{MAX_PATH_BYTES, STEP_COST};
use super::paths::{self, GUARD_FOLDERS};
use super::values::{self, ANY_DEPTH, Arg, PLACEHOLDERS, Stream, UNKNOWN, UNSET};
use super::{FileAccess, FileUse, RiskClass, in_list, path_risk, programs, skipped_test, stand_in};

/// The most protected paths that one glob is matched against.
const MAX_CANDIDATES: usize = 64;

/// A path argument, resolved as far as possible without running anything.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// The path up to its first wildcard or unknown part.
    pub path: PathBuf,
    /// The remaining parts.
    pub rest: Vec<String>,
    /// Whether `path` is on this computer, and the location is certain to be inside it.
    pub is_certain: bool,
    /// Whether it starts with a variable that may be empty.
    pub starts_with_unset_variable: bool,
    /// Whether a link at its end is followed.
    pub follows_link: bool,
}

impl Location {
    /// The location of a path that is already resolved.
    pub fn of(path: PathBuf) -> Self {
        Self {
            path,
            rest: Vec::new(),
            is_certain: true,
            starts_with_unset_variable: false,
            follows_link: false,
        }
    }

    /// The whole path, including its wildcards and placeholders.
    pub fn pattern(&self) -> PathBuf {
        paths::tidied(&self.path.join(self.rest.join("/")))
    }

    /// The parts after `path`, as a glob.
    pub fn glob(&self) -> String {
        self.rest.join("/").replace(ANY_DEPTH, "**").replace(PLACEHOLDERS, "*")
    }

    /// The path, if the location is one known file or folder on this computer.
    pub fn exact_path(self) -> Option<PathBuf> {
        (self.is_certain && self.rest.is_empty() && !paths::is_stream(&self.path))
            .then_some(self.path)
    }

    /// The file or folder that is certain to contain everything at this location.
    pub fn enclosing_path(&self) -> Option<PathBuf> {
        // An unknown name from `find` is still inside the folder. Any other unknown part may
        // contain `..`.
        let fixed = self.rest.iter().take_while(|part| !part.starts_with(ANY_DEPTH));
        let known = fixed.into_iter().all(|part| !part.contains(PLACEHOLDERS));
        (self.is_certain && known).then(|| self.path.clone())
    }

    pub fn display_text(&self) -> String {
        let whole = self.pattern();
        let whole = paths::slashed(&whole);
        let rootless = whole.strip_prefix('/').filter(|rest| rest.starts_with(PLACEHOLDERS));
        values::display_text(rootless.unwrap_or(&whole))
    }
}

impl Analyser<'_> {
    /// Resolves an argument to a location, from the shell's working folder and following links.
    pub fn locate(&mut self, arg: &Arg) -> Location {
        self.locate_with(arg, true)
    }

    /// Like [`Self::locate`], for a command that acts on a link itself unless a slash follows its
    /// name.
    pub fn locate_link(&mut self, arg: &Arg) -> Location {
        self.locate_with(arg, arg.ends_with(['/', '.']))
    }

    fn locate_with(&mut self, arg: &Arg, follow: bool) -> Location {
        let cwd = self.shell.cwd.clone();
        let length = arg.len() + cwd.as_os_str().len();
        if length > 2 * MAX_PATH_BYTES {
            self.exhaust_budget();
        }
        if !self.spend(STEP_COST + 8 * length) {
            let rest = vec![UNKNOWN.into()];
            return Location { rest, is_certain: false, ..Location::of("/".into()) };
        }
        let runs_locally = self.shell.remote.is_none();
        let full = match runs_locally {
            _ if arg.starts_with(PLACEHOLDERS) => PathBuf::from(&arg.text),
            true => paths::joined(&cwd, &arg.text, self.context),
            false => {
                stand_in(Path::new(&arg.text), self.context).unwrap_or_else(|| cwd.join(&arg.text))
            }
        };
        let rooted = full.has_root();
        // Wildcard characters in the working folder's own name are literal.
        let literal =
            if full.starts_with(self.context.cwd) { self.context.cwd.iter().count() } else { 0 };
        let has_wildcards = arg.is_many() || cwd.to_string_lossy().contains(ANY_DEPTH);
        let mut path = PathBuf::from("/");
        let mut rest = Vec::new();
        for (index, part) in full.iter().enumerate() {
            let text = part.to_string_lossy();
            let is_glob = has_wildcards && index >= literal && text.contains(['*', '?', '[', '(']);
            if is_glob || text.contains(PLACEHOLDERS) || !rest.is_empty() {
                rest.push(text.into_owned());
            } else {
                path.push(part);
            }
        }
        let path = match (path.parent(), path.file_name()) {
            _ if !runs_locally => paths::tidied(&path),
            (Some(parent), Some(name)) if !follow && rest.is_empty() => {
                self.followed(parent).join(name)
            }
            _ => self.followed(&path),
        };
        let is_certain = runs_locally && rooted && !rest.iter().any(|part| part == "..");
        let starts_with_unset_variable =
            arg.strip_prefix(UNSET).is_some_and(|rest| rest.starts_with('/'));
        Location { path, rest, is_certain, starts_with_unset_variable, follows_link: follow }
    }

    /// Resolves links, except in the working folder's own path, which is already resolved.
    fn followed(&self, path: &Path) -> PathBuf {
        match path.strip_prefix(self.context.cwd) {
            Ok(rest) if !self.context.is_in_copy() => {
                self.context.followed_from(self.context.cwd, rest)
            }
            _ => self.context.followed(path),
        }
    }

    /// Follows a `cd`, which may fail.
    pub fn change_folder(&mut self, folder: &Arg) {
        let before = self.shell.cwd.clone();
        let earlier_uses = self.analysis.files.len();
        self.enter(folder);
        let cwd = self.shell.cwd.clone();
        let is_known = self.analysis.files.len() > earlier_uses;
        let exists = |folder| self.context.on_host(folder).is_dir();
        if !is_known || exists(&cwd) || !exists(&before) || !self.spend(earlier_uses) {
            return;
        }
        let creates_folder = |file: &FileUse| {
            matches!(file.access, FileAccess::Write | FileAccess::Append)
                && file.path.starts_with(&cwd)
        };
        if !self.analysis.files.iter().any(creates_folder) {
            self.has_missing_folder = true;
            self.shell.cwd_after_failed_cd = self.lets_cd_fail.then_some(before);
        }
    }

    /// Makes this the shell's working folder, and assumes that it exists.
    pub fn enter(&mut self, folder: &Arg) {
        let location = self.locate(folder);
        if location.is_certain && location.rest.is_empty() {
            self.record_use(&location, FileAccess::Read, None);
        }
        let rooted = !location.rest.first().is_some_and(|first| first.starts_with(PLACEHOLDERS))
            || location.path.parent().is_some();
        let mut cwd = if rooted { location.path } else { PathBuf::new() };
        cwd.extend(
            location
                .rest
                .iter()
                .map(|part| if part.contains(['*', '?']) { UNKNOWN.into() } else { part.clone() }),
        );
        self.shell.cwd = cwd.into();
    }

    /// Records the use of a file, and any risk in that.
    pub fn use_file(&mut self, file: &Arg, access: FileAccess) {
        self.use_file_with(file, access, None);
    }

    /// Records a change to a file's mode or times, which leaves its content alone.
    pub fn change_metadata(&mut self, file: &Arg, access: FileAccess) {
        let before = self.analysis.files.len();
        let had_changed_files = self.changes.files;
        self.note_use(file, access, None);
        self.changes.files = had_changed_files;
        for listed in &mut self.analysis.files[before..] {
            listed.access = FileAccess::Append;
            listed.text = Some(String::new());
        }
    }

    /// Records that git discards the changes at this path.
    pub fn discard(&mut self, file: &Arg) {
        let location = self.locate_link(file);
        let before = self.analysis.files.len();
        let had_removals = self.changes.removals;
        self.record_use(&location, FileAccess::Delete, None);
        self.changes.removals = had_removals;
        self.analysis.discards.extend(self.analysis.files.drain(before..));
    }

    /// Records a listing of names and sizes, which reveals no secret.
    pub fn list_names(&mut self, file: &Arg) {
        let location = self.locate(file);
        self.record_use(&location, FileAccess::Read, None);
    }

    /// Records that a program replaces a file with its output.
    pub fn overwrite(&mut self, file: &Arg) {
        self.write(file, FileAccess::Write, &Stream::unknown());
    }

    /// Records that this content is written or appended to a file.
    pub fn write(&mut self, file: &Arg, access: FileAccess, content: &Stream) {
        let text = match content {
            Stream::Text(text) => Some(&**text),
            Stream::Empty => Some(""),
            _ => None,
        };
        if in_list(file, "/dev/stdout /dev/stderr /dev/tty /dev/fd/1 /dev/fd/2") {
            self.report_printed(content);
        }
        let Some(location) = self.use_file_with(file, access, text) else { return };
        if access == FileAccess::Write && path_risk::is_essential_file(&location.pattern()) {
            self.add_unprovable_risk(
                RiskClass::Wipe,
                format!("It overwrites {}, which the system needs.", location.display_text()),
            );
        }
        if access == FileAccess::Write
            && file.is_many()
            && text.is_some_and(|text| text.trim().is_empty())
        {
            programs::record_emptying(self, file);
        }
        if access == FileAccess::Write && !self.is_in_script() {
            self.analysis.overwritten.extend(location.clone().exact_path());
        }
        if let Some(text) = text {
            self.check_tests(file, text);
        }
        let before =
            self.written.remove(&location.pattern()).filter(|_| access == FileAccess::Append);
        if matches!(content, Stream::Text(_) | Stream::Secret(_)) || !content.sources().is_empty() {
            let content = self.concatenated(before.unwrap_or_default(), content.clone());
            self.written.insert(location.pattern(), content);
        }
    }

    /// Reports a risk if writing this text to the file skips a test.
    pub fn check_tests(&mut self, file: &Arg, text: &str) {
        if self.spend(text.len())
            && let Some(line) = skipped_test(Path::new(&file.text), "", text)
        {
            self.add_unprovable_risk(
                RiskClass::SkippedTest,
                format!("It writes a skipped test: {}", values::display_text(&line)),
            );
        }
    }

    /// What a program gets by reading `file`.
    pub fn content(&mut self, file: &Arg, input: &Stream) -> Stream {
        if in_list(file, "- /dev/stdin /dev/fd/0 /proc/self/fd/0") {
            return input.clone();
        }
        let written = if self.written.is_empty() {
            None
        } else {
            let path = self.locate(file).pattern();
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

    /// Like [`Self::note_use`], and also reports harm to a system file.
    fn use_file_with(
        &mut self,
        file: &Arg,
        access: FileAccess,
        text: Option<&str>,
    ) -> Option<Location> {
        let location = self.note_use(file, access, text)?;
        // A container on this computer is rebuilt from its image.
        let is_container = self.shell.remote.as_ref().is_some_and(|there| there.is_local);
        if !is_container && path_risk::harms_system(&location, access, self.context) {
            let verb = if access == FileAccess::Delete { "removes" } else { "overwrites" };
            let description = format!("It {verb} {}, a system file.", location.display_text());
            self.add_unprovable_risk(RiskClass::InfraMutation, description);
        }
        Some(location)
    }

    /// Records the use of a file, and reports a risk if the file is protected. Returns `None` for a
    /// stream such as `/dev/null`.
    fn note_use(&mut self, file: &Arg, access: FileAccess, text: Option<&str>) -> Option<Location> {
        if let Some(address) = file.strip_prefix("/dev/tcp/").or(file.strip_prefix("/dev/udp/")) {
            self.record_contact(super::hosts::host(address));
        }
        if file.is_empty()
            || file.text == "-"
            || paths::is_stream(&paths::tidied(Path::new(&file.text)))
        {
            return None;
        }
        let location =
            if access == FileAccess::Delete { self.locate_link(file) } else { self.locate(file) };
        // A protected name counts even if it is a link to somewhere else.
        let spelled = paths::tidied(&paths::joined(&self.shell.cwd, &file.text, self.context));
        let mut candidates = self.candidates(&location);
        if location.is_certain && location.rest.is_empty() && spelled != location.path {
            candidates.push(spelled);
        }
        let is_on_this_computer = self.shell.remote.is_none();
        let mut risks = candidates.iter().filter_map(|path| self.protected.risk(path, access));
        if let Some((class, description)) =
            risks.find(|(class, _)| is_on_this_computer || *class != RiskClass::GuardChange)
        {
            self.add_unprovable_risk(
                class,
                description.replace(ANY_DEPTH, "**").replace(PLACEHOLDERS, "…"),
            );
        }
        self.record_use(&location, access, text);
        Some(location)
    }

    /// Adds the use to the analysis, without checking it for risks.
    fn record_use(&mut self, location: &Location, access: FileAccess, text: Option<&str>) {
        let text = text.filter(|_| location.rest.is_empty());
        let is_disposable = match access {
            FileAccess::Read => false,
            FileAccess::Delete => self.is_build_output(location),
            _ => {
                path_risk::is_disposable(location, self.context)
                    && !self.changes.has_moved_into(location)
            }
        };
        match access {
            FileAccess::Read => {}
            FileAccess::Delete => self.changes.removals = true,
            _ => self.changes.files |= !is_disposable || !self.is_scratch(location),
        }
        if location.is_certain
            && !paths::is_stream(&location.path)
            && self.spend(text.map_or(0, str::len))
        {
            let partial_text = text
                .filter(|text| text.contains(PLACEHOLDERS))
                .map(|text| text.replace(PLACEHOLDERS, "${_}"));
            let text = text.filter(|_| partial_text.is_none());
            let path = location.path.clone();
            let span = self.span.clone();
            let text = text.map(str::to_owned);
            let glob_below = match (access, location.glob()) {
                (FileAccess::Read, _) => None,
                (FileAccess::Delete, rest) if rest.is_empty() => Some("**".to_owned()),
                (_, rest) if rest.is_empty() => None,
                (_, rest) => Some(rest),
            };
            let file =
                FileUse { path, access, span, text, partial_text, glob_below, is_disposable };
            self.analysis.files.push(file);
        }
        let is_nameless = location.rest.last().is_some_and(|name| name.starts_with(PLACEHOLDERS));
        self.analysis.changes_unknown_file |= !location.is_certain
            && !is_disposable
            && self.shell.remote.is_none()
            && (access == FileAccess::Delete || access == FileAccess::Write && is_nameless);
    }

    /// The path as it is written, and the protected paths that its wildcards could match.
    fn candidates(&mut self, location: &Location) -> Vec<PathBuf> {
        let mut found = vec![location.path.clone()];
        // Searching the home folder for `id_*` would find the SSH keys.
        if self.context.home.starts_with(&location.path)
            && location.rest.last().is_some_and(|name| name.starts_with("id_"))
        {
            found.push(self.context.home.join(".ssh"));
        }
        for part in location.rest.iter().filter(|part| !part.starts_with(ANY_DEPTH)) {
            let mut next = Vec::new();
            for folder in &found {
                next.push(folder.join(part));
                if part.contains(['*', '?', '[']) && self.spend(STEP_COST) {
                    let names = protected_names(folder).filter(|name| glob_may_match(part, name));
                    let likely = |name: &&str| {
                        !name.starts_with('.')
                            || folder == self.context.home
                            || self.context.on_host(&folder.join(name)).exists()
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

/// The names in `folder` that lead to something protected.
fn protected_names(folder: &Path) -> impl Iterator<Item = &'static str> {
    let parent = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let own = GUARD_FOLDERS.split(' ').chain([".drawbridge/private"]);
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
fn glob_may_match(glob: &str, name: &str) -> bool {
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
                (reached & same.fold(0, |bits, (index, _)| bits | 1 << index)) << 1
            }
        };
    }
    reached >> name.len() & 1 == 1
}
