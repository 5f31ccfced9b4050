//! Finds the file that an import means.

use std::path::Path;
use std::rc::Rc;

use serde::Deserialize;

use super::{ProjectFile, View};
use crate::Language;

/// Import aliases from the nearest `tsconfig.json`, `jsconfig.json` and `package.json`. Each pairs
/// the pattern of an import with the pattern of a path in the project.
pub type Aliases = Vec<(String, String)>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    extends: serde_json::Value,
    compiler_options: CompilerOptions,
    imports: serde_json::Map<String, serde_json::Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CompilerOptions {
    base_url: Option<String>,
    paths: serde_json::Map<String, serde_json::Value>,
}

const EXTENSIONS: [&str; 8] = ["ts", "tsx", "js", "jsx", "mjs", "cjs", "mts", "cts"];
/// How many `extends` in a row are followed from a configuration file.
const MAX_EXTENDED: usize = 4;

impl View {
    /// The path of a Python module or package, without an extension.
    pub fn python_module(&self, from: &ProjectFile, dotted: &str) -> Option<String> {
        let name = dotted.trim_start_matches('.');
        let path = name.replace('.', "/");
        if let Some(levels_up) = (dotted.len() - name.len()).checked_sub(1) {
            return joined(folders_above(&from.name).nth(levels_up)?, &path);
        }
        // A package's own folder is not on the search path, unless a file in it is run as a script.
        let (packages, roots): (Vec<_>, Vec<_>) = folders_above(&from.name)
            .partition(|folder| self.python_file(folder).is_some() && !folder.is_empty());
        let roots = roots.into_iter().chain(["src"]).chain(packages.into_iter().take(1));
        let own_name = self.project.root.file_name().unwrap_or_default().to_string_lossy();
        let inside_root = path.strip_prefix(&*own_name).and_then(|rest| rest.strip_prefix('/'));
        let mut paths =
            roots.filter_map(|root| joined(root, &path)).chain(inside_root.map(Into::into));
        paths
            .find(|path| self.is_python_module(path) && from.name.strip_suffix(".py") != Some(path))
    }

    pub fn is_python_module(&self, path: &str) -> bool {
        let has_changed_file = || {
            let mut inside = self.changed.keys().filter_map(|name| name.strip_prefix(path));
            inside.any(|rest| rest.starts_with('/'))
        };
        self.python_file(path).is_some() || self.project.has_folder(path) || has_changed_file()
    }

    /// The file of a Python module or package. A package without `__init__.py` has none.
    pub fn python_file(&self, path: &str) -> Option<String> {
        let names = [joined(path, "__init__.py")?, format!("{path}.py")];
        names.into_iter().find(|name| self.has_file(name))
    }

    pub fn script_file(&self, from: &ProjectFile, specifier: &str) -> Option<String> {
        let folder = folders_above(&from.name).next()?;
        if specifier.starts_with('.') {
            return self.with_extension(&joined(folder, specifier)?);
        }
        self.aliases_in(folder).iter().find_map(|(pattern, target)| {
            let matched = match pattern.split_once('*') {
                Some((start, end)) => specifier.strip_prefix(start)?.strip_suffix(end)?,
                None => (pattern == specifier).then_some("")?,
            };
            self.with_extension(&joined("", &target.replace('*', matched))?)
        })
    }

    fn has_file(&self, name: &str) -> bool {
        self.changed.get(name).map_or_else(|| self.project.has_file(name), Option::is_some)
    }

    fn with_extension(&self, path: &str) -> Option<String> {
        let is_code = Language::of(Path::new(path)).is_some();
        // TypeScript imports `a.ts` as `a.js`.
        let stem = path.rsplit_once('.').filter(|_| is_code).map_or(path, |(stem, _)| stem);
        let index = joined(path, "index")?;
        let names = [stem, &index]
            .into_iter()
            .flat_map(|stem| EXTENSIONS.map(|extension| format!("{stem}.{extension}")));
        is_code.then(|| path.to_owned()).into_iter().chain(names).find(|name| self.has_file(name))
    }

    fn aliases_in(&self, folder: &str) -> Rc<Aliases> {
        if let Some(known) = self.aliases.borrow().get(folder) {
            return known.clone();
        }
        let configs = ["tsconfig.json", "jsconfig.json", "package.json"];
        let configs = configs.iter().filter_map(|name| joined(folder, name));
        let configs = Vec::from_iter(configs.filter(|name| self.project.has_file(name)));
        let mut aliases = Aliases::new();
        configs.iter().for_each(|config| _ = self.add_aliases(config, MAX_EXTENDED, &mut aliases));
        if !configs.is_empty() || folder.is_empty() {
            // Bundlers are usually set up with these aliases, in files that the gate cannot read.
            for (pattern, target) in
                [("@/*", "src/*"), ("@/*", "*"), ("~/*", "src/*"), ("~/*", "*")]
            {
                aliases.extend(joined(folder, target).map(|target| (pattern.to_owned(), target)));
            }
        }
        if let Some(outer) = folders_above(folder).next().filter(|_| !folder.is_empty()) {
            aliases.extend_from_slice(&self.aliases_in(outer));
        }
        self.aliases.borrow_mut().entry(folder.to_owned()).or_insert(aliases.into()).clone()
    }

    fn add_aliases(&self, name: &str, extended_left: usize, aliases: &mut Aliases) -> Option<()> {
        let text = self.project.read(name)?;
        let Config { extends, compiler_options: CompilerOptions { base_url, paths }, imports } =
            json5::from_str(&text).ok()?;
        let folder = folders_above(name).next()?;
        let base = joined(folder, base_url.as_deref().unwrap_or_default())?;
        for (pattern, targets) in paths.iter().chain(&imports) {
            let targets = targets.as_array().map_or(std::slice::from_ref(targets), Vec::as_slice);
            let targets = targets.iter().filter_map(|target| joined(&base, target.as_str()?));
            aliases.extend(targets.map(|target| (pattern.clone(), target)));
        }
        aliases.extend(base_url.and(joined(&base, "*")).map(|target| ("*".to_owned(), target)));
        let extended = joined(folder, extends.as_str()?.trim_end_matches(".json"))? + ".json";
        self.add_aliases(&extended, extended_left.checked_sub(1)?, aliases)
    }
}

/// What a file imports, as far as that can be told without other files: a path from the project's
/// root, which starts with a slash, or else the end of one.
pub fn imported_paths(file: &ProjectFile) -> impl Iterator<Item = String> {
    file.module.imports.iter().filter_map(|(specifier, _)| {
        let mut folders = folders_above(&file.name);
        let name = specifier.trim_start_matches('.');
        let path = match (file.module.is_python, specifier.len() - name.len()) {
            (true, 0) => return Some(name.replace('.', "/")),
            (true, dots) => joined(folders.nth(dots - 1)?, &name.replace('.', "/"))?,
            (false, 0) => {
                let is_alias = |(first, _): &(&str, &str)| first.starts_with(['@', '~', '#', '$']);
                let path = name.split_once('/').filter(is_alias).map_or(name, |(_, rest)| rest);
                return Some(module_path(path).to_owned());
            }
            (false, _) => joined(folders.next()?, specifier)?,
        };
        Some(format!("/{}", module_path(&path)))
    })
}

/// Each of the [`imported_paths`] that may mean this file or folder.
pub fn paths_to(name: &str) -> Vec<String> {
    let path = module_path(name);
    let endings = path.match_indices('/').map(|(at, _)| &path[at + 1..]);
    endings.chain([path]).map(str::to_owned).chain([format!("/{path}")]).collect()
}

/// Returns the path without its extension, and without `index` or `__init__`.
fn module_path(name: &str) -> &str {
    let is_code = Language::of(Path::new(name)).is_some();
    let stem = name.rsplit_once('.').filter(|_| is_code).map_or(name, |(stem, _)| stem);
    let (folder, last) = stem.rsplit_once('/').unwrap_or(("", stem));
    if matches!(last, "index" | "__init__") { folder } else { stem }
}

/// The folders above a file, from the nearest to the project's root, whose name is empty.
fn folders_above(name: &str) -> impl Iterator<Item = &str> {
    name.rmatch_indices('/').map(|(at, _)| &name[..at]).chain([""])
}

/// Joins a relative path to a folder. Returns `None` if the path leaves the project.
fn joined(folder: &str, path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}
