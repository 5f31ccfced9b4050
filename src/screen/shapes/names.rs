//! What the name of a variable, field or flag says about its value.

use crate::table;

/// A name this long is checked for being random text that only happens to contain a word like
/// "key".
const MIN_NOISE_BYTES: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum SecretKind {
    /// A password is chosen by a person, so it can look like anything.
    Password,
    Token,
    /// As in `jwtSecret`: usually generated, but sometimes chosen by a person.
    Secret,
    /// `STRIPE_KEY` is a secret and `SORT_KEY` is not, so it counts only with a long random value.
    PerhapsKey,
}

#[derive(Clone, Copy)]
pub struct SecretName {
    pub holds: SecretKind,
    /// Whether the name is in capitals, as in `DB_PASSWORD`, the usual style of environment
    /// variables.
    pub is_upper_case: bool,
    /// Other words follow the one that suggests a secret, as in `PASSWORD_ADMIN`, or that word is
    /// as short as `pass`.
    pub is_vague: bool,
}

/// Works out what kind of secret the name suggests. `None` if it suggests none.
pub fn read(name: &[u8]) -> Option<SecretName> {
    let values = table::values();
    let lower = name.to_ascii_lowercase();
    let is_upper_case = !name.iter().any(u8::is_ascii_lowercase);
    let is_of_a_kind = |word: Option<&[u8]>| word.is_some_and(|word| values.key_kinds.has(word));
    let mut secret_word = None;
    let mut previous = None;
    for word in words_of(name).map(|range| &lower[range]) {
        let holds = match word {
            _ if values.password_names.has_end_of(word) => Some(SecretKind::Password),
            b"secret" if is_of_a_kind(previous) => Some(SecretKind::Secret),
            _ if values.token_names.has_end_of(word) => Some(SecretKind::Token),
            b"key" if is_of_a_kind(previous) => Some(SecretKind::Token),
            b"key" if previous.is_some() => Some(SecretKind::PerhapsKey),
            _ => None,
        };
        if let Some(holds) = holds {
            let harmless = match holds {
                SecretKind::Password if word == b"pass" && !is_upper_case => &values.not_a_pass,
                SecretKind::Password => &values.not_a_password,
                SecretKind::Token | SecretKind::Secret => &values.not_a_token,
                SecretKind::PerhapsKey => &values.not_a_key,
            };
            let is_vague = previous.is_none() && word.len() <= 4 && holds == SecretKind::Password;
            secret_word =
                (!previous.is_some_and(|word| harmless.has(word))).then_some((holds, is_vague));
        } else if values.harmless_after.has(word) {
            secret_word = None;
        } else if let Some((_, is_vague)) = &mut secret_word {
            *is_vague = true;
        }
        previous = Some(word);
    }
    let (holds, is_vague) = secret_word?;
    // Random text has "key" and "pwd" in it by chance.
    let is_noise = name.len() >= MIN_NOISE_BYTES
        && !is_upper_case
        && name != lower
        && words_of(name).count() * 4 > name.len()
        && super::values::is_generated(name);
    (!is_noise).then_some(SecretName { holds, is_vague, is_upper_case })
}

/// Splits a name into words, also at camel case: `myAPIKey2` has `my`, `API` and `Key`.
pub fn words_of(name: &[u8]) -> impl Iterator<Item = std::ops::Range<usize>> {
    let mut position = 0;
    std::iter::from_fn(move || {
        let start = position + name[position..].iter().position(u8::is_ascii_alphabetic)?;
        let ends_word = |&at: &usize| match (name[at - 1], name[at], name.get(at + 1)) {
            (b'a'..=b'z', b'A'..=b'Z', _) | (b'A'..=b'Z', b'A'..=b'Z', Some(b'a'..=b'z')) => true,
            (_, next, _) => !next.is_ascii_alphabetic(),
        };
        position = (start + 1..name.len()).find(ends_word).unwrap_or(name.len());
        Some(start..position)
    })
}
