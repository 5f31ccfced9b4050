//! Statements, pipelines and commands.

use super::super::in_list;
use super::super::programs::takes_lists;
use super::super::values::UNKNOWN;
use super::words::{Word, quoted, unknown_from};
use super::{SYNTAX, Translated, Translator};

/// Each of these keywords is followed by conditions in brackets, and then by a block that may or
/// may not run.
const BRANCHES: &str = "if elseif else switch try catch finally begin end param";
/// The blocks after these keywords may run repeatedly, or later.
const LOOPS: &str = "while do until for process trap function filter";
/// The value of an expression with one of these operators does not contain its operands.
const COMPARISONS: &str = "-eq -ne -gt -ge -lt -le -and -or -not ! -is -isnot -contains -in";
/// Each row is a cmdlet, followed by the aliases that it has on Windows.
const ALIASES: [&str; 24] = [
    "remove-item rm rmdir del erase rd ri",
    "get-childitem ls dir gci",
    "get-item gi",
    "get-content cat gc type",
    "add-content ac",
    "clear-content clc",
    "tee-object tee",
    "copy-item cp copy cpi",
    "move-item mv move mi",
    "rename-item ren rni",
    "new-item ni",
    "set-location cd chdir sl",
    "push-location pushd",
    "select-string sls",
    "start-process start saps",
    "invoke-expression iex",
    "invoke-command icm",
    "write-output echo write",
    "select-object select",
    "sort-object sort",
    "where-object where ?",
    "foreach-object foreach %",
    "format-table ft",
    "format-list fl",
];

pub enum Statement {
    /// An expression, as shell words. As a statement, it prints them.
    Values(Vec<String>),
    Script(String),
}

impl Statement {
    pub fn into_script(self) -> String {
        match self {
            Self::Values(values) if values.is_empty() => ":".into(),
            Self::Values(values) => format!("printf '%s\\n' {}", values.join(" ")),
            Self::Script(script) => script,
        }
    }

    pub fn into_values(self) -> Vec<String> {
        match self {
            Self::Values(values) => values,
            Self::Script(script) => vec![format!("\"$( {script}\n)\"")],
        }
    }
}

impl Translator<'_> {
    /// Reads up to and including `end`, or else the whole text.
    pub(super) fn statements(&mut self, end: Option<&str>) -> Translated<Statement> {
        self.list(end, Self::statement)
    }

    /// Reads a hash table, starting after its `@{`.
    pub(super) fn hash_table(&mut self) -> Translated<Statement> {
        self.list(Some("}"), |translator| {
            // An `else` belongs to the value before it.
            let is_branch = ["else ", "else{", "else\n", "elseif"]
                .iter()
                .any(|start| translator.rest.starts_with(start));
            if !is_branch {
                translator.take_until("=")?;
                translator.skip_lines()?;
            }
            translator.statement()
        })
    }

    fn list(
        &mut self,
        end: Option<&str>,
        read: fn(&mut Self) -> Translated<Statement>,
    ) -> Translated<Statement> {
        let mut statements = Vec::new();
        loop {
            self.skip_lines()?;
            if end.map_or(self.rest.is_empty(), |end| self.eat(end)) {
                break;
            }
            let before = self.rest.len();
            if !self.eat(";") {
                statements.push(self.nested(read)?);
            }
            if self.rest.len() == before {
                return Err(SYNTAX);
            }
        }
        if statements.iter().all(|statement| matches!(statement, Statement::Values(_))) {
            let values = statements.into_iter().flat_map(Statement::into_values);
            return Ok(Statement::Values(values.collect()));
        }
        let scripts = Vec::from_iter(statements.into_iter().map(Statement::into_script));
        Ok(Statement::Script(scripts.join("\n")))
    }

    fn statement(&mut self) -> Translated<Statement> {
        let start = self.rest;
        let keyword = self
            .take_while(|character| character.is_alphanumeric() || "-_./\\".contains(character));
        self.skip_spaces()?;
        let script = match keyword.to_lowercase().as_str() {
            "return" => return self.nested(Self::statement),
            "foreach" if self.eat("(") => self.for_each()?,
            keyword if in_list(keyword, BRANCHES) => {
                let (conditions, block) = self.clause()?;
                format!("if : {conditions}\nthen {block}\nfi")
            }
            keyword if in_list(keyword, LOOPS) => {
                let (conditions, block) = self.clause()?;
                format!("while : {conditions}\ndo {block}\ndone")
            }
            _ => {
                self.rest = start;
                match self.assignment()? {
                    Some(script) => script,
                    None => return self.chain(),
                }
            }
        };
        Ok(Statement::Script(script))
    }

    /// The words after a keyword, and the block that ends them.
    fn clause(&mut self) -> Translated<(String, String)> {
        let mut conditions = Vec::new();
        while let Some(word) = self.word(true)? {
            match word {
                Word::Block(block) => return Ok((conditions.join(" "), block)),
                word => conditions.extend(word.into_values()),
            }
        }
        Ok((conditions.join(" "), ":".into()))
    }

    /// Reads a loop, starting after its `foreach (`.
    fn for_each(&mut self) -> Translated<String> {
        self.skip_lines()?;
        let name = self.eat("$").then(|| self.variable_name()).flatten().ok_or(SYNTAX)?;
        self.skip_lines()?;
        self.take_while(char::is_alphabetic);
        let values = self.statements(Some(")"))?.into_values().join(" ");
        self.skip_lines()?;
        Ok(format!("for {name} in {values}\ndo {}\ndone", self.clause()?.1))
    }

    fn assignment(&mut self) -> Translated<Option<String>> {
        let start = self.rest;
        if self.eat("[") {
            self.take_while(|character| character.is_alphanumeric() || ".[] ".contains(character));
        }
        let name = self.eat("$").then(|| self.variable_name()).flatten();
        let member = self
            .take_while(|character| character.is_alphanumeric() || "._[]'$".contains(character));
        self.skip_spaces()?;
        let is_whole = self.take_while(|character| "+-*/?".contains(character)).is_empty()
            && member.is_empty();
        let Some(name) = name.filter(|_| self.eat("=")) else {
            self.rest = start;
            return Ok(None);
        };
        self.skip_lines()?;
        let mut values = self.nested(Self::statement)?.into_values();
        values.extend((!is_whole).then(|| UNKNOWN.into()));
        Ok(Some(match &values[..] {
            [value] => format!("{name}={value}"),
            _ => format!("{name}=({})", values.join(" ")),
        }))
    }

    fn chain(&mut self) -> Translated<Statement> {
        let mut chain = self.element()?;
        loop {
            // PowerShell 7 also takes a pipe at the start of the next line.
            let line_end = self.rest;
            self.skip_lines()?;
            let Some(operator) = ["&&", "||", "|"].into_iter().find(|operator| self.eat(operator))
            else {
                self.rest = line_end;
                self.eat("&");
                return Ok(chain);
            };
            self.skip_lines()?;
            let mut script = chain.into_script();
            script += &format!(" {operator} {}", self.element()?.into_script());
            chain = Statement::Script(script);
        }
    }

    /// One command or expression of a pipeline.
    fn element(&mut self) -> Translated<Statement> {
        let is_call = self.eat("&") || self.eat(". ");
        let is_expression =
            !is_call && self.rest.starts_with(['$', '\'', '"', '(', '@', '[', '{', '-', '!', ',']);
        let (mut words, mut redirects) = (Vec::new(), String::new());
        while let Some(word) = self.word(is_expression)? {
            match word {
                Word::Redirect(redirect) => redirects += &format!(" {redirect}"),
                word => words.push(word),
            }
        }
        let statement = if is_expression { expression(words) } else { command(words) };
        Ok(match redirects.is_empty() {
            true => statement,
            false => Statement::Script(statement.into_script() + &redirects),
        })
    }
}

fn expression(mut words: Vec<Word>) -> Statement {
    words.retain(|word| !matches!(word, Word::Comma));
    let operators = Vec::from_iter(words.iter().filter_map(|word| match word {
        Word::Bare(text) => Some(text.to_lowercase()),
        _ => None,
    }));
    let values = Vec::from_iter(words.into_iter().flat_map(Word::into_values));
    Statement::Values(match &operators[..] {
        [] => values,
        _ if operators.iter().any(|operator| in_list(operator, COMPARISONS)) => {
            vec![unknown_from(&values)]
        }
        _ => vec![format!("{UNKNOWN}{}{UNKNOWN}", values.concat())],
    })
}

fn command(words: Vec<Word>) -> Statement {
    let mut words = words.into_iter();
    let name = match words.next() {
        None => return Statement::Values(Vec::new()),
        Some(Word::Block(block)) => return Statement::Script(format!("{{ {block}\n}}")),
        Some(Word::Bare(name)) => name,
        Some(computed) => {
            let program = computed.into_values().concat().replace('\\', "/");
            return Statement::Script(with_arguments(program, words, false));
        }
    };
    let lower_case = name.to_lowercase();
    let row = ALIASES.iter().find(|row| in_list(&lower_case, row));
    let name = row.and_then(|row| row.split(' ').next()).unwrap_or(&name);
    if !in_list(name, "foreach-object invoke-command") {
        let program = quoted(&name.replace('\\', "/"));
        return Statement::Script(with_arguments(
            program,
            words,
            takes_lists(&name.to_lowercase()),
        ));
    }
    let scripts = words.map(|word| match word {
        Word::Block(block) => block,
        word => format!(": {}", word.into_values().join(" ")),
    });
    Statement::Script(format!(
        "while read ps__\ndo :\n{}\ndone",
        Vec::from_iter(scripts).join("\n")
    ))
}

/// Appends the words to a command. A cmdlet gets each comma as an argument. Any other program gets
/// a list as one argument.
fn with_arguments(
    mut script: String,
    words: impl Iterator<Item = Word>,
    takes_lists: bool,
) -> String {
    let mut follows_comma = false;
    for word in words {
        let is_comma = matches!(word, Word::Comma);
        let is_joined = !takes_lists && (is_comma || follows_comma);
        script += if is_joined { "" } else { " " };
        script += &word.into_values().join(if takes_lists { " , " } else { " " });
        follows_comma = is_comma;
    }
    script
}
