//! Strings, variables, brackets and the other parts of a statement.

use super::super::in_list;
use super::super::values::UNKNOWN;
use super::statements::Statement;
use super::{SYNTAX, Translated, Translator};

/// These members give the same path or text as the value that they belong to.
const SAME_VALUE: &str = "fullname path pspath providerpath value line trim trimend tostring";

pub enum Word {
    /// A word with no quotes or variables, as it was written.
    Bare(String),
    /// A value that has been translated to shell words.
    Values(Vec<String>),
    /// A script block, as a shell script.
    Block(String),
    Comma,
    Redirect(String),
}

impl Word {
    pub fn into_values(self) -> Vec<String> {
        match self {
            Self::Bare(text) => vec![unquoted(&text, true)],
            Self::Values(values) => values,
            Self::Block(block) => {
                Statement::Script(format!("while :\ndo {block}\ndone")).into_values()
            }
            Self::Comma => vec![",".into()],
            Self::Redirect(_) => Vec::new(),
        }
    }
}

impl Translator<'_> {
    /// Reads the next word. `None` at the end of the command.
    pub(super) fn word(&mut self, is_expression: bool) -> Translated<Option<Word>> {
        self.skip_spaces()?;
        if self.rest.is_empty() || self.rest.starts_with(['\n', ';', '|', '&', ')', '}']) {
            return Ok(None);
        }
        let values = if self.eat(",") {
            self.skip_lines()?;
            return Ok(Some(Word::Comma));
        } else if self.eat("{") {
            return Ok(Some(Word::Block(self.statements(Some("}"))?.into_script())));
        } else if let Some(redirect) = self.redirect()? {
            return Ok(Some(Word::Redirect(redirect)));
        } else if self.eat("--%") {
            let line = self.take_while(|character| !"\n|".contains(character)).replace('\\', "/");
            let words = shlex::split(&line).ok_or(SYNTAX)?;
            words.iter().map(|word| quoted(word).replace('%', &UNKNOWN.to_string())).collect()
        } else if self.eat("(") || self.eat("@(") {
            let values = self.statements(Some(")"))?.into_values();
            self.members(values)?
        } else if self.eat("@{") {
            vec![unknown_from(&self.hash_table()?.into_values())]
        } else if self.eat("@'") {
            vec![quoted(self.take_until("\n'@")?.trim_start_matches(' ').trim_start_matches('\n'))]
        } else if self.eat("@\"") {
            let rest = self.take_until("\n\"@")?.trim_start_matches(' ').trim_start_matches('\n');
            vec![Translator { rest, depth: self.depth }.nested(|text| text.expandable(false))?]
        } else if self.eat("@") {
            self.take_while(char::is_alphanumeric);
            vec![UNKNOWN.into()]
        } else if is_expression && self.eat("[") {
            self.after_type()?
        } else {
            return self.joined_parts(is_expression).map(Some);
        };
        Ok(Some(Word::Values(values)))
    }

    /// Reads a variable's name after its `$`. Returns the name of the shell variable that stands
    /// for it.
    pub(super) fn variable_name(&mut self) -> Option<String> {
        let is_in_name = |character: char| character.is_alphanumeric() || character == '_';
        let name = match self.eat("{") {
            true => self.take_until("}").ok()?.to_lowercase(),
            false => {
                let mut name = self.take_while(is_in_name).to_lowercase();
                if in_list(&name, "env global local script private using") && self.eat(":") {
                    name = format!("{name}:{}", self.take_while(is_in_name).to_lowercase());
                }
                name
            }
        };
        let (scope, name) = name.split_once(':').unwrap_or(("", &name));
        let plain = name.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        Some(match name {
            "" => return None,
            _ if scope == "env" || in_list(name, "home pwd") => plain.to_uppercase(),
            "psitem" => "ps__".into(),
            _ => format!("ps_{plain}"),
        })
    }

    fn redirect(&mut self) -> Translated<Option<String>> {
        let Some(rest) =
            self.rest.trim_start_matches(['1', '2', '3', '4', '5', '6', '*']).strip_prefix('>')
        else {
            return Ok(None);
        };
        let stream = if self.rest.starts_with(['>', '1', '*']) { "" } else { "2" };
        self.rest = rest;
        if self.eat("&1") || self.eat("&2") {
            return Ok(Some(String::new()));
        }
        let operator = if self.eat(">") { ">>" } else { ">" };
        let file = self.nested(|translator| translator.word(false))?.ok_or(SYNTAX)?;
        Ok(Some(format!("{stream}{operator} {}", file.into_values().concat().replace('\\', "/"))))
    }

    /// Reads text, strings and variables with no space between them.
    fn joined_parts(&mut self, is_expression: bool) -> Translated<Word> {
        let is_plain =
            |character: char| !character.is_whitespace() && !";|&(){},'\"$`".contains(character);
        let mut word = String::new();
        loop {
            let is_first = word.is_empty();
            let text =
                self.take_while(|character| is_plain(character) && !(character == '>' && is_first));
            let part = if self.eat("'") {
                self.verbatim()?
            } else if self.eat("\"") {
                self.expandable(true)?
            } else if self.eat("$") {
                self.after_dollar()?
            } else if !self.rest.starts_with("`\n") && self.eat("`") {
                quoted(&self.escaped()?.to_string())
            } else if is_first {
                return if text.is_empty() { Err(SYNTAX) } else { Ok(Word::Bare(text.into())) };
            } else {
                return Ok(Word::Values(vec![word + &unquoted(text, false)]));
            };
            let is_value = is_first && text.is_empty();
            let part = if is_value { self.members(vec![part])?.concat() } else { part };
            if is_expression && is_value {
                return Ok(Word::Values(vec![part]));
            }
            word += &(unquoted(text, is_first) + &part);
        }
    }

    /// Reads a single-quoted string, starting after its opening quote.
    fn verbatim(&mut self) -> Translated<String> {
        let mut text = self.take_until("'")?.to_owned();
        while self.eat("'") {
            text.extend(["'", self.take_until("'")?]);
        }
        Ok(quoted(&text))
    }

    /// Reads a double-quoted string, starting after its opening quote, or else a whole here-string.
    fn expandable(&mut self, ends_at_quote: bool) -> Translated<String> {
        let (mut word, mut text) = (String::new(), String::new());
        while ends_at_quote || !self.rest.is_empty() {
            match self.next_character()? {
                '"' if ends_at_quote && !self.eat("\"") => break,
                '`' => text.push(self.escaped()?),
                '$' => word += &(quoted(&std::mem::take(&mut text)) + &self.after_dollar()?),
                character => text.push(character),
            }
        }
        Ok(word + &quoted(&text))
    }

    fn escaped(&mut self) -> Translated<char> {
        Ok(match self.next_character()? {
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            '0' | 'a' | 'b' | 'e' | 'f' | 'u' | 'v' => UNKNOWN,
            character => character,
        })
    }

    fn after_dollar(&mut self) -> Translated<String> {
        if self.eat("(") {
            return Ok(self.statements(Some(")"))?.into_values().join("' '"));
        }
        Ok(match self.variable_name().as_deref() {
            None => quoted("$"),
            Some("ps_null") => "/dev/null".into(),
            Some("ps_true") => "true".into(),
            Some("ps_false") => "false".into(),
            Some(name) => format!("\"${{{name}}}\""),
        })
    }

    /// Follows the properties, methods and indexes after a value.
    fn members(&mut self, mut values: Vec<String>) -> Translated<Vec<String>> {
        for _ in 0..super::MAX_NESTING {
            if self.eat("[") {
                let mut index = Translator { rest: self.take_bracketed()?, depth: self.depth };
                if index.rest.contains('(') {
                    values = vec![unknown_from(
                        &[values, index.statements(None)?.into_values()].concat(),
                    )];
                }
            } else if self
                .rest
                .strip_prefix('.')
                .is_some_and(|rest| rest.starts_with(char::is_alphabetic))
            {
                self.eat(".");
                let (name, arguments) = self.member()?;
                let script = format!("remove-item -recurse {}", values.join(" "));
                values = match name.as_str() {
                    "delete" => Statement::Script(script).into_values(),
                    name if in_list(name, SAME_VALUE) && arguments.is_empty() => values,
                    _ => vec![unknown_from(&[values, arguments].concat())],
                };
            } else {
                return Ok(values);
            }
        }
        Err("it is nested too deeply")
    }

    /// Reads a member's name, in lower case, and its arguments if it is a method's.
    fn member(&mut self) -> Translated<(String, Vec<String>)> {
        let name = self.take_while(char::is_alphanumeric).to_lowercase();
        let arguments = if self.eat("(") {
            self.statements(Some(")"))?.into_values()
        } else if self.eat("{") {
            Word::Block(self.statements(Some("}"))?.into_script()).into_values()
        } else {
            Vec::new()
        };
        Ok((name, arguments))
    }

    /// Reads what follows `[`: a cast, an attribute, or a type with one of its static methods.
    fn after_type(&mut self) -> Translated<Vec<String>> {
        let type_name = self.take_bracketed()?.to_lowercase();
        if !self.eat("::") {
            return Ok(Vec::new());
        }
        let (method, arguments) = self.member()?;
        let cmdlet = match (type_name.trim_start_matches("system."), method.as_str()) {
            ("io.directory", "delete") => "remove-item -recurse",
            ("io.file", "delete") => "remove-item",
            ("io.file" | "io.directory", "move") => "move-item",
            ("io.file", "readalltext" | "readalllines") => "get-content",
            ("io.file", "writealltext" | "writealllines" | "writeallbytes") => "set-content",
            ("environment", "getenvironmentvariable" | "getenvironmentvariables") => "printenv",
            _ => return self.members(vec![unknown_from(&arguments)]),
        };
        let count = if in_list(cmdlet, "move-item set-content") { 2 } else { 1 };
        let (used, others) = arguments.split_at(count.min(arguments.len()));
        let script = format!(": {}\n{cmdlet} {}", others.join(" "), used.join(" "));
        self.members(Statement::Script(script).into_values())
    }
}

/// A shell word that runs the substitutions in these words, and whose own value is unknown.
pub fn unknown_from(values: &[String]) -> String {
    format!("\"$( : {}\n)\"{UNKNOWN}", values.join(" "))
}

/// Quotes text for the shell. This adds no backslash, so any backslash in the result comes from the
/// text itself.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "'\"'\"'"))
}

/// Translates text outside quotes, in which wildcards and a leading `~` count.
fn unquoted(text: &str, starts_word: bool) -> String {
    match text.strip_prefix('~') {
        Some(rest) if starts_word && (rest.is_empty() || rest.starts_with(['/', '\\'])) => {
            format!("\"$HOME\"{}", unquoted(rest, false))
        }
        _ if text.is_empty() => String::new(),
        _ => quoted(text).replace('*', "'*'"),
    }
}
