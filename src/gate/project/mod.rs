//! The project around a change: its files, what they import, and who uses a name.

mod index;
mod listing;
mod resolve;
mod view;

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use cap_fs_ext::OpenOptionsSyncExt;
use cap_std::fs::{Dir, OpenOptions};

use self::index::Index;
pub use self::index::{IndexStore, Role};
pub use self::listing::changed_since;
pub use self::view::View;
use crate::program::Module;
use crate::{CodeLocation, MAX_CODE_BYTES, SourceFile, SyntaxTree, as_text};

/// The projects that one gate has looked at. It assumes that their files do not change meanwhile.
#[derive(Default)]
pub struct Projects {
    store: IndexStore,
    /// The files that a scan reviews one by one. Each reports only the flows that begin with it.
    scanned: HashSet<PathBuf>,
    open: Mutex<HashMap<PathBuf, Arc<Project>>>,
}

pub struct Project {
    root: PathBuf,
    /// The project's open folder. Every read goes through it, so that no link leads out of the
    /// project.
    folder: Option<Dir>,
    store: IndexStore,
    scanned: HashSet<String>,
    is_all_scanned: OnceLock<bool>,
    index: OnceLock<Index>,
    parsed: Mutex<ParsedFiles>,
}

#[derive(Default)]
struct ParsedFiles {
    by_name: HashMap<String, Arc<ProjectFile>>,
    text_bytes: usize,
}

pub struct ProjectFile {
    /// Relative to the project, with `/` between folders.
    pub name: String,
    pub module: Arc<Module>,
    source: SourceFile,
}

/// The cache of parsed files is emptied when their text exceeds this size.
const MAX_PARSED_BYTES: usize = 16 * 1024 * 1024;

impl Projects {
    pub fn new(store: IndexStore) -> Self {
        Self { store, ..Self::default() }
    }

    /// Prepares for a scan of `files`, which are resolved paths. A scan reads a stored index, but
    /// does not change it.
    pub fn for_scan(self, files: HashSet<PathBuf>) -> Self {
        let store = match self.store {
            IndexStore::Folder { folder, .. } => IndexStore::ReadOnly { folder },
            store => store,
        };
        Self { store, scanned: files, ..Self::default() }
    }

    /// Parses every file that the stored index lacks, and stores the result. Returns how many files
    /// it has, or `None` if another process is doing the same.
    pub fn build_index(&self, root: &Path) -> std::io::Result<Option<usize>> {
        index::build(&self.project(root))
    }

    /// Whether a project was too large to be searched in time.
    pub(crate) fn is_partial(&self) -> bool {
        let open = lock(&self.open);
        open.values().any(|project| project.index.get().is_some_and(|index| index.is_partial))
    }

    /// The project that a file is in. An isolated file gets an empty one.
    pub(crate) fn around(&self, source: &SourceFile) -> Arc<Project> {
        match source.is_isolated {
            true => Arc::new(Project::new(&source.project, None, &Self::default())),
            false => self.project(&source.project),
        }
    }

    fn project(&self, root: &Path) -> Arc<Project> {
        let open = || {
            let folder = Dir::open_ambient_dir(root, cap_std::ambient_authority()).ok();
            Arc::new(Project::new(root, folder, self))
        };
        lock(&self.open).entry(root.to_owned()).or_insert_with(open).clone()
    }
}

impl Project {
    fn new(root: &Path, folder: Option<Dir>, projects: &Projects) -> Self {
        let inside = projects.scanned.iter().filter(|file| file.starts_with(root));
        Self {
            root: root.to_owned(),
            folder,
            store: projects.store.clone(),
            scanned: inside.map(|file| crate::name_in(root, file)).collect(),
            is_all_scanned: OnceLock::new(),
            index: OnceLock::new(),
            parsed: Mutex::default(),
        }
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| Index::refreshed(self))
    }

    /// The folder through which to read `name`, or `None` if any part of `name` is hidden. Hidden
    /// files and folders are never read, since credentials are kept in them.
    fn visible_folder(&self, name: &str) -> Option<&Dir> {
        self.folder.as_ref().filter(|_| !name.split('/').any(|part| part.starts_with('.')))
    }

    fn has_file(&self, name: &str) -> bool {
        self.visible_folder(name).is_some_and(|folder| folder.is_file(name))
    }

    fn has_folder(&self, name: &str) -> bool {
        self.visible_folder(name).is_some_and(|folder| folder.is_dir(name))
    }

    fn read(&self, name: &str) -> Option<String> {
        // A named pipe must not make this wait.
        let mut options = OpenOptions::new();
        let file = self.visible_folder(name)?.open_with(name, options.read(true).nonblock(true));
        let file = file.ok()?;
        let size = file.metadata().ok().filter(|metadata| metadata.is_file())?.len();
        let mut content = Vec::with_capacity(usize::try_from(size).ok().filter(is_small)?);
        file.take(size).read_to_end(&mut content).ok()?;
        Some(as_text(&content))
    }

    fn parse(&self, name: &str, text: String, deadline: Instant) -> Option<ProjectFile> {
        let source = SourceFile::new(&self.root, &self.root.join(name), text);
        let tree = SyntaxTree::new(source.language?, &source.text, deadline)?;
        let module = Arc::new(tree.module(&source.text)?);
        Some(ProjectFile { name: name.to_owned(), module, source })
    }

    fn file(&self, name: &str, deadline: Instant) -> Option<Arc<ProjectFile>> {
        if let Some(file) = lock(&self.parsed).by_name.get(name) {
            return Some(file.clone());
        }
        let file = Arc::new(self.parse(name, self.read(name)?, deadline)?);
        let mut parsed = lock(&self.parsed);
        if parsed.text_bytes > MAX_PARSED_BYTES {
            *parsed = ParsedFiles::default();
        }
        parsed.text_bytes += file.source.text.len();
        parsed.by_name.insert(name.to_owned(), file.clone());
        Some(file)
    }
}

impl ProjectFile {
    pub fn line(&self, number: usize) -> &str {
        self.source.line(number)
    }

    pub fn line_count(&self) -> usize {
        self.source.text.lines().count().max(1)
    }

    pub fn first_column(&self, line: usize) -> usize {
        self.source.first_column(line)
    }

    /// The first line of the innermost function around a line.
    pub fn heading_above(&self, line: usize) -> &str {
        let around = self.module.functions.iter().filter(|function| function.lines.contains(&line));
        around.map(|function| function.lines.start).max().map_or("", |start| self.line(start))
    }

    pub fn function_at(&self, line: usize) -> String {
        let function = self.module.function_at(line);
        function.map(|function| self.module.full_name(function)).unwrap_or_default()
    }

    pub fn location(&self, line: usize) -> CodeLocation {
        CodeLocation {
            file: drawbridge_screen::without_secrets(&self.name),
            line,
            function: crate::finding::shown(&self.function_at(line), ""),
            code: self.source.evidence(line, self.first_column(line)),
        }
    }
}

fn is_small(bytes: &usize) -> bool {
    *bytes <= MAX_CODE_BYTES
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
