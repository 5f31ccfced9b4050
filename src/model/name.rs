use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::limits::MAX_NAME_CHARS;
use super::{Problem, PublicKey};

/// A computer's label. ASCII only, so that one name cannot pass for another and is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", inline)]
pub struct Name(String);

impl Name {
    /// A placeholder name for a computer whose name the person has not confirmed.
    pub fn unconfirmed(key: &PublicKey) -> Self {
        Self(format!("unpaired-{}", &key.to_string()[..8]))
    }

    /// This name, and then the same with -2, -3 and so on, shortened to fit.
    pub fn and_numbered(&self) -> impl Iterator<Item = Self> {
        let numbered = (2..).map(|number| {
            let suffix = format!("-{number}");
            Self(self.0[..self.0.len().min(MAX_NAME_CHARS - suffix.len())].to_owned() + &suffix)
        });
        [self.clone()].into_iter().chain(numbered)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn matches(&self, typed: &str) -> bool {
        self.0.eq_ignore_ascii_case(typed.trim())
    }
}

impl FromStr for Name {
    type Err = Problem;

    fn from_str(typed: &str) -> Result<Self, Problem> {
        let name = typed.trim();
        let valid = name.len() <= MAX_NAME_CHARS
            && name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        valid.then(|| Self(name.to_owned())).ok_or(Problem::BadName)
    }
}

impl TryFrom<String> for Name {
    type Error = Problem;

    fn try_from(typed: String) -> Result<Self, Problem> {
        typed.parse()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_names_are_accepted() {
        assert_eq!(" Bob-2 ".parse::<Name>().unwrap().as_str(), "Bob-2");
        for bad in ["", "-rf", "a b", "../x", "b\u{43e}b", "a\u{1b}[2J", &"a".repeat(33)] {
            assert!(bad.parse::<Name>().is_err(), "{bad:?}");
        }
    }
}
