//! Suggests a project's name, description and test command. It reads a few files and runs nothing, and
//! the command is always one of ours, never text from the repository.

use std::path::Path;

use drawbridge_api::page::ProjectSuggestion;
use drawbridge_model::limits::MAX_PROJECT_DESCRIPTION_BYTES;
use drawbridge_platform::read_without_link;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::Value;

const MAX_READ_BYTES: u64 = 256 * 1024;
const READMES: [&str; 6] =
    ["README.md", "readme.md", "Readme.md", "README.rst", "README.txt", "README"];
/// A shorter paragraph is a title or a row of links.
const MIN_SENTENCE_WORDS: usize = 4;

struct Folder<'a> {
    path: &'a Path,
    /// The top of its repository, or the folder itself.
    top: &'a Path,
}

/// What one build tool's files say.
#[derive(Default)]
struct Manifest {
    name: Option<String>,
    description: Option<String>,
    test_command: Option<String>,
}

pub(super) fn for_folder(path: &Path, repository: Option<&Path>) -> ProjectSuggestion {
    let folder = Folder { path, top: repository.unwrap_or(path) };
    // A package.json comes late, because projects in other languages often have one for their tools.
    let readers = [cargo, go, python, gradle, maven, node, make];
    let manifests: Vec<_> = readers.iter().filter_map(|read| read(&folder)).collect();
    let first = |field: fn(&Manifest) -> &Option<String>| {
        manifests.iter().flat_map(field).find(|text| !text.trim().is_empty()).cloned()
    };
    let main = manifests.iter().find(|manifest| manifest.test_command.is_some());
    let name = main.or(manifests.first()).and_then(|manifest| manifest.name.as_deref());
    // A scope or a module path is left out, because a project's name has no slash.
    let name = name.and_then(|name| name.rsplit('/').next()).filter(|name| !name.is_empty());
    let description = first(|manifest| &manifest.description)
        .or_else(|| first_paragraph(&READMES.iter().find_map(|name| folder.text(name))?));
    ProjectSuggestion {
        name: name.map_or_else(
            || path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            str::to_owned,
        ),
        description: description.as_deref().map(first_sentence).unwrap_or_default(),
        test_command: first(|manifest| &manifest.test_command).unwrap_or_default(),
    }
}

impl Folder<'_> {
    fn has(&self, name: &str) -> bool {
        self.path.join(name).exists()
    }

    /// Also looks in the folders above, up to the repository's top, where a monorepo has its lock
    /// file.
    fn has_here_or_above(&self, name: &str) -> bool {
        let folders = self.path.ancestors().take_while(|folder| folder.starts_with(self.top));
        folders.map(|folder| folder.join(name)).any(|file| file.exists())
    }

    fn text(&self, name: &str) -> Option<String> {
        let bytes = read_without_link(&self.path.join(name), MAX_READ_BYTES).ok()?;
        Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }

    fn toml(&self, name: &str) -> Option<Value> {
        toml_edit::de::from_str(&self.text(name)?).ok()
    }
}

impl Manifest {
    /// npm, Cargo and Python all use the keys `name` and `description`.
    fn of_package(package: &Value, test_command: Option<String>) -> Self {
        let text = |key: &str| package[key].as_str().map(str::to_owned);
        Self { name: text("name"), description: text("description"), test_command }
    }

    fn with_command(command: &str) -> Self {
        Self { test_command: Some(command.to_owned()), ..Self::default() }
    }
}

fn cargo(folder: &Folder) -> Option<Manifest> {
    let manifest = folder.toml("Cargo.toml")?;
    let is_workspace = manifest["workspace"].is_object();
    let command = if is_workspace { "cargo test --workspace" } else { "cargo test" };
    Some(Manifest::of_package(&manifest["package"], Some(command.to_owned())))
}

/// Suggests no name. A module's path often ends in its major version, so the folder's is better.
fn go(folder: &Folder) -> Option<Manifest> {
    folder.has("go.mod").then(|| Manifest::with_command("go test ./..."))
}

fn python(folder: &Folder) -> Option<Manifest> {
    let manifest = folder.toml("pyproject.toml");
    if manifest.is_none()
        && !["setup.py", "manage.py", "pytest.ini"].iter().any(|name| folder.has(name))
    {
        return None;
    }
    let manifest = manifest.unwrap_or_default();
    let environment =
        [".venv", "venv"].into_iter().find(|name| folder.has(&format!("{name}/pyvenv.cfg")));
    let python = environment.map_or("python3".to_owned(), |name| format!("{name}/bin/python"));
    let uses_pytest = manifest.to_string().contains("pytest")
        || ["pytest.ini", "conftest.py", "tests/conftest.py"].iter().any(|name| folder.has(name))
        || environment.is_some_and(|name| folder.has(&format!("{name}/bin/pytest")));
    let arguments = match (uses_pytest, folder.has("manage.py")) {
        (true, _) => "-m pytest",
        (false, true) => "manage.py test",
        (false, false) => "-m unittest",
    };
    let package = manifest.get("project").unwrap_or(&manifest["tool"]["poetry"]);
    Some(Manifest::of_package(package, Some(format!("{python} {arguments}"))))
}

fn gradle(folder: &Folder) -> Option<Manifest> {
    let files = ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
    let command = if folder.has("gradlew") { "./gradlew test" } else { "gradle test" };
    files.iter().any(|name| folder.has(name)).then(|| Manifest::with_command(command))
}

fn maven(folder: &Folder) -> Option<Manifest> {
    let command = if folder.has("mvnw") { "./mvnw test" } else { "mvn test" };
    folder.has("pom.xml").then(|| Manifest::with_command(command))
}

fn node(folder: &Folder) -> Option<Manifest> {
    const COMMANDS: [(&str, &str); 4] = [
        ("pnpm-lock.yaml", "pnpm test"),
        ("yarn.lock", "yarn test"),
        // `bun test` would run Bun's own test runner instead of the script.
        ("bun.lock", "bun run test"),
        ("bun.lockb", "bun run test"),
    ];
    let package: Value = serde_json::from_str(&folder.text("package.json")?).ok()?;
    let locked = COMMANDS.iter().find(|(lock_file, _)| folder.has_here_or_above(lock_file));
    let command = locked.map_or("npm test", |(_, command)| command);
    // `npm init` writes a script that only fails.
    let has_tests = package["scripts"]["test"]
        .as_str()
        .is_some_and(|script| !script.contains("no test specified"));
    let manifest = Manifest::of_package(&package, has_tests.then(|| command.to_owned()));
    // The top of a monorepo often has a placeholder for a name.
    let is_monorepo = !package["workspaces"].is_null() || folder.has("pnpm-workspace.yaml");
    Some(Manifest { name: manifest.name.filter(|_| !is_monorepo), ..manifest })
}

fn make(folder: &Folder) -> Option<Manifest> {
    let makefile =
        ["GNUmakefile", "Makefile", "makefile"].iter().find_map(|name| folder.text(name))?;
    let rules = || {
        makefile.lines().filter(|line| !line.contains(":=")).filter_map(|line| line.split_once(':'))
    };
    let is_defined = |target: &&str| rules().any(|(name, _)| name.trim_end() == *target);
    let target = ["test", "check"].into_iter().find(is_defined)?;
    Some(Manifest::with_command(&format!("make {target}")))
}

/// The first paragraph of prose, skipping headings, badges and rows of links.
fn first_paragraph(readme: &str) -> Option<String> {
    let mut text = String::new();
    let mut own_words = 0;
    let mut open_links = 0;
    let mut open_images = 0;
    for event in Parser::new_ext(readme, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS) {
        match event {
            Event::Start(Tag::Paragraph) => (text, own_words) = (String::new(), 0),
            Event::Start(Tag::Link { .. }) => open_links += 1,
            Event::End(TagEnd::Link) => open_links -= 1,
            Event::Start(Tag::Image { .. }) => open_images += 1,
            Event::End(TagEnd::Image) => open_images -= 1,
            Event::Text(part) | Event::Code(part) if open_images == 0 => {
                let words =
                    part.split_whitespace().filter(|word| word.contains(char::is_alphabetic));
                own_words += if open_links == 0 { words.count() } else { 0 };
                text.push_str(&part);
            }
            Event::SoftBreak | Event::HardBreak => text.push(' '),
            // reStructuredText starts its directives with two dots.
            Event::End(TagEnd::Paragraph)
                if own_words >= MIN_SENTENCE_WORDS && !text.starts_with(".. ") =>
            {
                return Some(text);
            }
            _ => {}
        }
    }
    None
}

/// Returns the first sentence on one line, and short enough to be saved.
fn first_sentence(text: &str) -> String {
    let is_space = |character: char| character.is_whitespace() || character.is_control();
    let mut sentence = String::new();
    for word in text.split(is_space).filter(|word| !word.is_empty()) {
        let has_ended = sentence.ends_with(['.', '!', '?']) && word.starts_with(char::is_uppercase);
        if has_ended || sentence.len() + 1 + word.len() > MAX_PROJECT_DESCRIPTION_BYTES {
            break;
        }
        sentence.extend([" ", word]);
    }
    sentence.trim_start().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The suggestions for a folder called `shop` inside a repository. A path that starts with
    /// `../` is at the top of the repository.
    fn suggested(files: &[(&str, &str)]) -> [String; 3] {
        let top = tempfile::tempdir().unwrap();
        let folder = top.path().join("shop");
        std::fs::create_dir(&folder).unwrap();
        for (name, text) in files {
            std::fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
            std::fs::write(folder.join(name), text).unwrap();
        }
        let ProjectSuggestion { name, description, test_command } =
            for_folder(&folder, Some(top.path()));
        [name, description, test_command]
    }

    #[test]
    fn each_build_tool_gives_its_test_command() {
        let package = r#"{"name": "@acme/till", "description": "Takes payments", "scripts": {"test": "jest"}}"#;
        let marked = format!("\u{feff}{package}");
        let untested = r#"{"name": "site", "scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
        let pyproject =
            "[project]\nname = 'stock'\ndescription = 'Counts tea.'\n[tool.pytest.ini_options]";
        type Files<'a> = &'a [(&'a str, &'a str)];
        let cases: &[(Files, [&str; 3])] = &[
            (&[], ["shop", "", ""]),
            (&[("package.json", &marked)], ["till", "Takes payments", "npm test"]),
            (
                &[("package.json", package), ("../pnpm-lock.yaml", "")],
                ["till", "Takes payments", "pnpm test"],
            ),
            (
                &[("package.json", untested), ("Makefile", "test := 1\ncheck: all")],
                ["shop", "", "make check"],
            ),
            (&[("package.json", "[1")], ["shop", "", ""]),
            (
                &[("Cargo.toml", "[package]\nname = 'kiln'\ndescription.workspace = true")],
                ["kiln", "", "cargo test"],
            ),
            (&[("Cargo.toml", "[workspace]")], ["shop", "", "cargo test --workspace"]),
            (
                &[("pyproject.toml", pyproject), (".venv/pyvenv.cfg", "")],
                ["stock", "Counts tea.", ".venv/bin/python -m pytest"],
            ),
            (
                &[("manage.py", ""), ("package.json", untested)],
                ["shop", "", "python3 manage.py test"],
            ),
            (&[("go.mod", "module example.org/shop/v2")], ["shop", "", "go test ./..."]),
            (&[("build.gradle.kts", ""), ("gradlew", "")], ["shop", "", "./gradlew test"]),
            (&[("pom.xml", "")], ["shop", "", "mvn test"]),
        ];
        for (files, expected) in cases {
            assert_eq!(suggested(files), *expected, "{files:?}");
        }
    }

    #[test]
    fn the_description_is_the_first_sentence_of_the_readme() {
        let description = |readme: &str| suggested(&[("README.md", readme)])[1].clone();
        let readme = "# The tea shop of ours\r\n[![Build is passing on main](a.svg)](b)\r\n\r\n\
            [Read the docs](a) | [Ask for help](b)\r\n\r\n**Shop** sells [tea](x), e.g. `sencha`,\r\nwith Node.js. It is fast.";
        assert_eq!(description(readme), "Shop sells tea, e.g. sencha, with Node.js.");
        assert!(
            (200..=MAX_PROJECT_DESCRIPTION_BYTES).contains(&description(&"thé ".repeat(500)).len())
        );
    }
}
