//! The recipes of a justfile. Only a variable that is a plain string has a known value.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::super::analyser::Analyser;
use super::super::options::ParsedOptions;
use super::super::values::{self, Arg, Stream, UNKNOWN};
use super::{enter, enter_folder_of, file_name, find, run_lines};

const VALUE_FLAGS: &str = "-f -d --justfile --working-directory --shell --dotenv-path --color";
const RUNS_NOTHING: &str = "-n -l -s -h --dry-run --list --show --summary --dump --evaluate --fmt \
    --variables --help --version --choose --edit --init";

#[derive(Default)]
struct Justfile<'t> {
    variables: HashMap<&'t str, String>,
    aliases: HashMap<&'t str, &'t str>,
    recipes: Vec<Recipe<'t>>,
}

struct Recipe<'t> {
    name: &'t str,
    parameters: Vec<&'t str>,
    dependencies: Vec<&'t str>,
    body: Vec<&'t str>,
}

pub fn run(analyser: &mut Analyser, _: &str, args: &[Arg]) -> Option<Stream> {
    let (options, mut words) = ParsedOptions::leading(args, VALUE_FLAGS);
    if options.has(RUNS_NOTHING) {
        return None;
    }
    let (file, text) = match options.value("-f --justfile") {
        Some(file) => find(analyser, &[file], false)?,
        None => find(analyser, &["justfile", "Justfile", ".justfile"], true)?,
    };
    match options.value("-d --working-directory") {
        Some(folder) => analyser.enter(folder),
        None => enter_folder_of(analyser, &file),
    }
    let mut justfile = Justfile::parse(&text);
    while let Some((name, value)) = words.first().and_then(|first| first.split_once('=')) {
        justfile.variables.insert(name, value.into());
        words = &words[1..];
    }
    let default = [Arg::new(justfile.recipes.first()?.name)];
    let mut words = if words.is_empty() { &default } else { words };
    let mut output = Stream::Empty;
    while let Some(recipe) = words.first().and_then(|name| justfile.recipe(name)) {
        let is_variadic = recipe.parameters.last().is_some_and(|last| last.starts_with(['*', '+']));
        let count = if is_variadic { usize::MAX } else { recipe.parameters.len() };
        let args;
        (args, words) = words[1..].split_at(count.min(words.len() - 1));
        let printed = justfile.run(analyser, &file, recipe, Some(args), &mut HashSet::new());
        output = analyser.concatenated(output, printed);
    }
    Some(output)
}

impl<'t> Justfile<'t> {
    fn parse(text: &'t str) -> Self {
        let mut justfile = Self::default();
        let mut is_in_recipe = false;
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            if line.starts_with([' ', '\t']) {
                let recipe = justfile.recipes.last_mut().filter(|_| is_in_recipe);
                recipe.into_iter().for_each(|recipe| recipe.body.push(line.trim_start()));
                continue;
            }
            is_in_recipe = false;
            if line.starts_with(['#', '[']) {
                continue;
            }
            if let Some((left, value)) = line.split_once(":=") {
                match left.trim().strip_prefix("alias ") {
                    Some(alias) => drop(justfile.aliases.insert(alias, value.trim())),
                    None => drop(
                        justfile
                            .variables
                            .insert(left.trim().trim_start_matches("export "), literal(value)),
                    ),
                }
            } else if let Some((head, dependencies)) =
                line.split(" #").next().and_then(|line| line.rsplit_once(':'))
            {
                let mut words = head.trim_start_matches('@').split_whitespace();
                let dependencies = dependencies.split([' ', '(', ')']).collect();
                let name = words.next().unwrap_or_default();
                justfile.recipes.push(Recipe {
                    name,
                    parameters: words.collect(),
                    dependencies,
                    body: Vec::new(),
                });
                is_in_recipe = true;
            }
        }
        justfile
    }

    fn recipe(&self, name: &str) -> Option<&Recipe<'t>> {
        let name = self.aliases.get(name).copied().unwrap_or(name);
        self.recipes.iter().find(|recipe| recipe.name == name)
    }

    /// Analyses a recipe after its dependencies. `args` is `None` for a dependency, whose arguments
    /// are not known.
    fn run(
        &self,
        analyser: &mut Analyser,
        file: &Path,
        recipe: &Recipe<'t>,
        args: Option<&[Arg]>,
        done: &mut HashSet<&'t str>,
    ) -> Stream {
        if !done.insert(recipe.name)
            || !analyser.spend(self.recipes.len() * (1 + recipe.dependencies.len()))
        {
            return Stream::Empty;
        }
        let mut output = Stream::Empty;
        for dependency in recipe.dependencies.iter().filter_map(|name| self.recipe(name)) {
            let printed =
                analyser.descend(|analyser| self.run(analyser, file, dependency, None, done));
            output = analyser.concatenated(output, printed);
        }
        let mut parameters = HashMap::new();
        for (index, parameter) in recipe.parameters.iter().enumerate() {
            let (name, default) = parameter.split_once('=').unwrap_or((parameter, "''"));
            let value = match args.map(|args| args.get(index..).unwrap_or_default()) {
                None => UNKNOWN.into(),
                Some([]) => literal(default),
                Some(rest) if name.starts_with(['*', '+']) => values::joined(rest),
                Some([first, ..]) => first.text.clone(),
            };
            parameters.insert(name.trim_start_matches(['*', '+', '$']), value);
        }
        let mut body = String::new();
        for part in recipe.body.join("\n").replace("\\\n", " ").split("}}") {
            let (before, name) = part
                .split_once("{{")
                .map_or((part, None), |(before, name)| (before, Some(name.trim())));
            let value = name.map(|name| {
                parameters.get(name).or(self.variables.get(name)).cloned().unwrap_or(UNKNOWN.into())
            });
            if analyser.spend(value.as_ref().map_or(0, String::len)) {
                body.extend([before, &value.unwrap_or_default()]);
            }
        }
        // A recipe with a `#!` line is one script, and may be in another language.
        let lines = match recipe.body.first().filter(|first| first.starts_with("#!")) {
            Some(first) => Vec::from_iter(first.contains("sh").then_some(body)),
            None => body.lines().map(str::to_owned).collect(),
        };
        let name = format!("the recipe {} of {}", recipe.name, file_name(file));
        let args = args.unwrap_or_default();
        let printed = enter(analyser, name, file, args, |analyser| {
            analyser.set("@", args.to_vec());
            run_lines(analyser, &lines)
        });
        analyser.concatenated(output, printed)
    }
}

/// The text of a plain string, or the placeholder for unknown text.
fn literal(expression: &str) -> String {
    let expression = expression.trim();
    let inside = ['"', '\''].into_iter().find_map(|quote| {
        expression.strip_prefix(quote)?.strip_suffix(quote).filter(|text| !text.contains(quote))
    });
    inside.map_or(UNKNOWN.into(), str::to_owned)
}
