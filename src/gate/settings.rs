//! What the person decides about the gate: in `guard/` for their own agent, in the vault for a woken one.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{EngineName, FindingId};
use crate::model::Timestamp;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub engines: Engines,
    pub suppressed: Vec<Suppression>,
}

/// Each is a program's full path, or `off`. Without one, the program is looked for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Engines {
    #[serde(skip_serializing_if = "Option::is_none")]
    eslint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tsc: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pyright: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ruff: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    semgrep: Option<String>,
    /// Full paths, or what Semgrep fetches: a URL, or a name in its registry.
    pub semgrep_rules: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suppression {
    pub id: FindingId,
    pub reason: String,
    pub at: Timestamp,
}

const MAX_REASON_CHARS: usize = 500;
const MAX_SUPPRESSED: usize = 1_000;

impl Settings {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl Engines {
    pub const OFF: &str = "off";

    pub fn chosen(&self, engine: EngineName) -> Option<&str> {
        match engine {
            EngineName::Eslint => self.eslint.as_deref(),
            EngineName::Tsc => self.tsc.as_deref(),
            EngineName::Pyright => self.pyright.as_deref(),
            EngineName::Ruff => self.ruff.as_deref(),
            EngineName::Semgrep => self.semgrep.as_deref(),
            EngineName::Secrets | EngineName::Syntax | EngineName::Rules => None,
        }
    }

    pub fn is_remote(rules: &str) -> bool {
        ["p/", "r/", "https://", "http://"].iter().any(|start| rules.starts_with(start))
    }

    /// Tidies what was typed. A relative path would name a file of whatever project is being judged.
    pub fn tidied(mut self, home: &Path) -> Result<Self, String> {
        let full = |typed: &str| {
            let path = crate::typed_path::with_home(typed, home);
            match path.is_absolute() {
                true => Ok(PathBuf::from_iter(path.components()).display().to_string()),
                false => Err(format!(
                    "{typed} is not a full path. Start it at the top of the disk, or with ~."
                )),
            }
        };
        let Self { eslint, tsc, pyright, ruff, semgrep, semgrep_rules } = &mut self;
        for program in [eslint, tsc, pyright, ruff, semgrep] {
            *program = match program.as_deref().map_or("", str::trim) {
                "" => None,
                typed if typed.eq_ignore_ascii_case(Self::OFF) => Some(Self::OFF.to_owned()),
                typed => Some(full(typed)?),
            };
        }
        let rules = semgrep_rules.iter().map(|it| it.trim()).filter(|it| !it.is_empty());
        let rules = rules.map(|it| if Self::is_remote(it) { Ok(it.to_owned()) } else { full(it) });
        *semgrep_rules = rules.collect::<Result<_, _>>()?;
        Ok(self)
    }

    /// Refuses a program or a rule file that is not there.
    pub fn checked(self) -> Result<Self, String> {
        let programs = [&self.eslint, &self.tsc, &self.pyright, &self.ruff, &self.semgrep];
        let paths = programs.into_iter().flatten().chain(&self.semgrep_rules).map(Path::new);
        if let Some(path) = paths.filter(|path| path.is_absolute()).find(|path| !path.exists()) {
            return Err(format!("{} does not exist. Correct it.", path.display()));
        }
        Ok(self)
    }
}

impl Suppression {
    /// The list with this finding in it once.
    pub fn added_to(
        list: &[Self],
        id: FindingId,
        reason: &str,
        at: Timestamp,
    ) -> Result<Vec<Self>, &'static str> {
        let reason = reason.trim().to_owned();
        let others = list.iter().filter(|other| other.id != id).cloned();
        if reason.is_empty() || reason.chars().count() > MAX_REASON_CHARS {
            return Err("Give a reason, of up to 500 characters.");
        }
        let list: Vec<_> = others.chain([Self { id, reason, at }]).collect();
        (list.len() <= MAX_SUPPRESSED)
            .then_some(list)
            .ok_or("1,000 findings are suppressed, which is the most. Remove one first.")
    }
}
