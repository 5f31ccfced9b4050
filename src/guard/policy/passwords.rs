//! Keeps passwords out of the names that findings quote.
//!
//! The screens remove a password where the text around it shows what it is. A finding quotes words
//! without that context, so the policy must not copy a password into one.

use super::values::{Arg, UNKNOWN};

/// A flag whose name ends in one of these takes a password.
const FLAG_ENDINGS: [&str; 8] =
    ["pass", "password", "passwd", "passphrase", "pwd", "secret", "token", "api-key"];
/// Flags such as `--ask-pass` and `--no-password` take no value.
const SWITCH_PREFIXES: [&str; 4] = ["ask-", "no-", "show-", "with-"];
const MAX_PASSWORDS: usize = 16;

/// The arguments that follow a flag such as `--password`. The policy does not know every program's
/// flags, so it may take one of these for a verb, a host or a database.
///
/// A word that another argument also contains is left out, since it is then a real name as well.
pub fn in_arguments(args: &[Arg]) -> Vec<String> {
    let after_flags = args.windows(2).filter(|pair| takes_password(&pair[0])).map(|pair| &pair[1]);
    let values = after_flags.filter(|value| !value.is_empty() && !value.starts_with('-'));
    let is_unique = |value: &&Arg| args.iter().filter(|arg| has_word(arg, value)).count() == 1;
    values.take(MAX_PASSWORDS).filter(is_unique).map(|value| value.text.clone()).collect()
}

/// Replaces each password with the placeholder for unknown text. No proof can cover a name that
/// contains one.
pub fn masked(name: &str, passwords: &[String]) -> String {
    let mut name = name.to_owned();
    for password in passwords {
        let starts: Vec<_> = word_starts(&name, password).collect();
        for start in starts.into_iter().rev() {
            name.replace_range(start..start + password.len(), &UNKNOWN.to_string());
        }
    }
    name
}

/// Removes `user:password@` from each URL in the text.
pub fn without_url_logins(text: &str) -> String {
    let mut parts = text.split("://");
    let mut result = parts.next().unwrap_or_default().to_owned();
    for after_scheme in parts {
        let authority = after_scheme.split(['/', ' ']).next().unwrap_or_default();
        let host_start = authority.rfind('@').map_or(0, |index| index + 1);
        result.extend(["://", &after_scheme[host_start..]]);
    }
    result
}

fn takes_password(flag: &str) -> bool {
    let Some(name) = flag.strip_prefix('-') else { return false };
    let name = name.trim_start_matches('-').to_ascii_lowercase();
    !name.contains('=')
        && FLAG_ENDINGS.iter().any(|ending| name.ends_with(ending))
        && !SWITCH_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

fn has_word(text: &str, word: &str) -> bool {
    word_starts(text, word).next().is_some()
}

fn word_starts<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = usize> + 'a {
    text.match_indices(word).map(|(start, _)| start).filter(move |&start| {
        !text[..start].ends_with(char::is_alphanumeric)
            && !text[start + word.len()..].starts_with(char::is_alphanumeric)
    })
}
