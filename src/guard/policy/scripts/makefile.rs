//! The targets of a Makefile. Both sides of a conditional are read, and most of make's functions
//! give an unknown value.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use drawbridge_platform::links::slashed;

use super::super::analyser::Analyser;
use super::super::in_list;
use super::super::limits::{STEP_COST, WORD_COST};
use super::super::options::ParsedOptions;
use super::super::values::{Arg, Stream, UNKNOWN, UNSET, is_known};
use super::{enter, file_name, find, run_lines};

const VALUE_FLAGS: &str = "-C -f -I -o -W --directory --file --makefile --include-dir";
/// How deeply variables may refer to variables, and files may include files.
const MAX_DEPTH: usize = 16;

#[derive(Default)]
struct Makefile {
    variables: HashMap<String, String>,
    /// The variables that are set on the command line, which override the Makefile.
    overridden: HashSet<String>,
    rules: Vec<Rule>,
    /// Whether the Makefile includes a file that was not read, which may set any variable.
    is_partial: bool,
}

#[derive(Clone, Default)]
struct Rule {
    targets: Vec<String>,
    prerequisites: String,
    recipe: Vec<String>,
}

pub fn run(analyser: &mut Analyser, _: &str, args: &[Arg]) -> Option<Stream> {
    let options = ParsedOptions::parse(args, VALUE_FLAGS);
    if options.has("-n -q -t -v -h --dry-run --just-print --question --touch --version --help") {
        return None;
    }
    options.values("-C --directory").for_each(|folder| analyser.enter(folder));
    let (file, text) = match options.value("-f --file --makefile") {
        Some(file) => find(analyser, &[file], false)?,
        None => find(analyser, &["GNUmakefile", "makefile", "Makefile"], false)?,
    };
    let mut makefile = Makefile::default();
    let cwd = slashed(&analyser.shell.cwd).into_owned();
    for (name, value) in
        [("MAKE", "make"), ("RM", "rm -f"), ("CC", "cc"), ("CURDIR", &cwd), ("PWD", &cwd)]
    {
        makefile.variables.insert(name.into(), value.into());
    }
    let mut goals = Vec::new();
    for operand in options.operands.iter().filter(|word| word.parse::<u32>().is_err()) {
        match operand.split_once('=') {
            Some((name, value)) => {
                makefile.variables.insert(name.into(), value.into());
                makefile.overridden.insert(name.into());
            }
            None => goals.push(operand.text.clone()),
        }
    }
    makefile.parse(analyser, &text, 0);
    if goals.is_empty() {
        let mut targets = makefile.rules.iter().flat_map(|rule| &rule.targets);
        let first = targets.find(|target| !target.starts_with('.') && !target.contains('%'));
        goals.extend(makefile.variables.get(".DEFAULT_GOAL").or(first).cloned());
    }
    let mut done = HashSet::new();
    Some(goals.iter().fold(Stream::Empty, |before, goal| {
        let output = makefile.make(analyser, &file, goal, &mut done);
        analyser.concatenated(before, output)
    }))
}

impl Makefile {
    fn parse(&mut self, analyser: &mut Analyser, text: &str, depth: usize) {
        let text = text.replace("\\\n", " ");
        let mut lines = text.lines();
        let mut is_in_rule = false;
        let mut conditionals = 0_usize;
        while let Some(line) = lines.next() {
            if let Some(command) = line.strip_prefix('\t').filter(|_| is_in_rule) {
                self.rules.last_mut().into_iter().for_each(|rule| rule.recipe.push(command.into()));
                continue;
            }
            let comment = line.match_indices('#').find(|(at, _)| !line[..*at].ends_with('\\'));
            let line = line[..comment.map_or(line.len(), |(at, _)| at)].trim();
            let line = line.trim_start_matches("export ").trim_start_matches("override ");
            let (first, rest) = line.split_once([' ', '(']).unwrap_or((line, ""));
            match first {
                "" | "else" => {}
                "ifeq" | "ifneq" | "ifdef" | "ifndef" => conditionals += 1,
                "endif" => conditionals = conditionals.saturating_sub(1),
                "define" => {
                    let body =
                        Vec::from_iter(lines.by_ref().take_while(|line| line.trim() != "endef"));
                    self.assign(rest.trim_end_matches([' ', '=', ':']), &body.join("\n"), false);
                }
                "include" | "-include" | "sinclude" => {
                    for name in self.expand(analyser, rest, 0).split_whitespace() {
                        match find(analyser, &[name], false).filter(|_| depth < MAX_DEPTH) {
                            Some((_, text)) => self.parse(analyser, &text, depth + 1),
                            None => self.is_partial = true,
                        }
                    }
                }
                _ => is_in_rule = self.parse_line(analyser, line, conditionals > 0),
            }
        }
    }

    /// Returns whether the line starts a rule.
    fn parse_line(&mut self, analyser: &mut Analyser, line: &str, is_conditional: bool) -> bool {
        let Some(position) = outside_brackets(line, |character| ":=".contains(character)) else {
            self.is_partial |= line.contains("$(eval");
            return false;
        };
        let (left, right) = line.split_at(position);
        let right = right.trim_start_matches(':');
        if let Some(value) = right.strip_prefix('=') {
            self.assign(left, value.trim(), is_conditional);
            return false;
        }
        let (prerequisites, command) = right.split_once(';').unwrap_or((right, ""));
        let targets = self.expand(analyser, left, 0);
        self.rules.push(Rule {
            targets: targets.split_whitespace().map(str::to_owned).collect(),
            // With a `=`, the line sets a variable for the target.
            prerequisites: if prerequisites.contains('=') { "" } else { prerequisites }.into(),
            recipe: Vec::from_iter((!command.is_empty()).then(|| command.into())),
        });
        true
    }

    /// Sets a variable. `left` is its name, followed by the first half of an operator such as `+=`,
    /// if there is one.
    fn assign(&mut self, left: &str, value: &str, is_conditional: bool) {
        let name = left.trim_end_matches(['+', '?', '!']).trim();
        let own_reference = format!("$({name})");
        let value = match (left.chars().last(), self.variables.get(name)) {
            _ if self.overridden.contains(name) => return,
            (Some('?'), Some(_)) => return,
            (Some('!'), _) => UNKNOWN.into(),
            (Some('+'), Some(old)) => format!("{old} {value}"),
            (_, Some(old)) if is_conditional && old != value => UNKNOWN.into(),
            (_, old) => value.replacen(&own_reference, old.map_or("", String::as_str), 1),
        };
        self.variables.insert(name.into(), value);
    }

    fn expand(&self, analyser: &mut Analyser, mut text: &str, depth: usize) -> String {
        let mut result = String::new();
        if depth > MAX_DEPTH || !analyser.spend(text.len() + 4 * WORD_COST) {
            return UNKNOWN.into();
        }
        while let Some((before, rest)) = text.split_once('$') {
            result += before;
            let (name, after) = match rest.chars().next() {
                Some('(' | '{') => {
                    let end = outside_brackets(&rest[1..], |character| ")}".contains(character));
                    end.map_or(("", ""), |end| (&rest[1..=end], &rest[end + 2..]))
                }
                first => rest.split_at(first.map_or(0, char::len_utf8)),
            };
            text = after;
            let inner = |analyser: &mut Analyser, text| self.expand(analyser, text, depth + 1);
            result += &match (self.variables.get(name), name.split_once(' ')) {
                _ if name == "$" => "$".into(),
                (Some(value), _) => inner(analyser, value),
                (_, Some(("shell", command))) => format!("$({})", inner(analyser, command)),
                (_, Some(("wildcard" | "strip" | "abspath" | "realpath", paths))) => {
                    inner(analyser, paths)
                }
                _ if let Some(value) = analyser.variable(name) => super::values::joined(&*value),
                _ if self.is_partial
                    || !name
                        .chars()
                        .all(|character| character.is_alphanumeric() || character == '_') =>
                {
                    UNKNOWN.into()
                }
                // The environment may set the variable, which matters at the start of a path.
                _ if after.starts_with('/') => UNSET.into(),
                _ => String::new(),
            };
        }
        result + text
    }

    fn make(
        &mut self,
        analyser: &mut Analyser,
        file: &Path,
        target: &str,
        done: &mut HashSet<String>,
    ) -> Stream {
        if !is_known(target)
            || !done.insert(target.into())
            || !analyser.spend(STEP_COST / 8 + self.rules.len())
        {
            return Stream::Empty;
        }
        let rules = self.rules_for(target);
        let is_one_shell = self
            .rules
            .iter()
            .any(|rule| rule.targets.iter().any(|name| in_list(name, ".ONESHELL")));
        analyser.descend(|analyser| {
            let mut output = Stream::Empty;
            for rule in &rules {
                for prerequisite in self.expand(analyser, &rule.prerequisites, 0).split_whitespace()
                {
                    let printed = self.make(analyser, file, prerequisite, done);
                    output = analyser.concatenated(output, printed);
                }
            }
            self.variables.insert("@".into(), target.into());
            let recipe = rules.iter().flat_map(|rule| &rule.recipe);
            let recipe = Vec::from_iter(recipe.map(|line| self.expand(analyser, line, 0)));
            let lines = recipe.iter().flat_map(|line| line.lines());
            let lines = Vec::from_iter(
                lines.map(|line| line.trim_start_matches(['@', '-', '+', ' ', '\t']).to_owned()),
            );
            let lines = if is_one_shell { vec![lines.join("\n")] } else { lines };
            let name = format!("the target {target} of {}", file_name(file));
            let printed = enter(analyser, name, file, &[], |analyser| run_lines(analyser, &lines));
            analyser.concatenated(output, printed)
        })
    }

    /// The rules for a target. A pattern rule counts only for a name such as `db-%`. Pattern rules
    /// for files only compile those files.
    fn rules_for(&self, target: &str) -> Vec<Rule> {
        let is_match = |name: &String| match name.split_once('%') {
            Some((start, end)) => {
                !target.contains('.')
                    && !start.is_empty()
                    && target.starts_with(start)
                    && target.ends_with(end)
            }
            None => name == target,
        };
        self.rules.iter().filter(|rule| rule.targets.iter().any(is_match)).cloned().collect()
    }
}

/// The position of the first wanted character that is not inside `(…)` or `{…}`.
fn outside_brackets(text: &str, is_wanted: impl Fn(char) -> bool) -> Option<usize> {
    let mut depth = 0_usize;
    text.find(|character| {
        let is_found = depth == 0 && is_wanted(character);
        match character {
            '(' | '{' => depth += 1,
            ')' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_found
    })
}
