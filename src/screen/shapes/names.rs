//! What the name of a variable, field or flag says about its value.

use crate::table;

#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    /// Chosen by a person, so it can look like anything.
    Password,
    Token,
    /// As in `jwtSecret`: mostly generated, but sometimes thought up.
    Secret,
    /// `STRIPE_KEY` is a secret and `SORT_KEY` is not, so only a long random value tells.
    PerhapsKey,
}

pub struct Name {
    pub holds: Holds,
    /// As in `DB_PASSWORD`, the way that the environment spells it.
    pub is_shouted: bool,
    /// Other words follow the telling one, as in `PASSWORD_ADMIN`, or it is as short as `pass`.
    pub is_vague: bool,
}

/// `None` unless the name may be that of a secret.
pub fn read(name: &[u8]) -> Option<Name> {
    let values = table::values();
    let lower = name.to_ascii_lowercase();
    let is_shouted = !name.iter().any(u8::is_ascii_lowercase);
    let is_of_a_kind = |word: Option<&[u8]>| word.is_some_and(|word| values.key_kinds.has(word));
    let (mut telling, mut previous) = (None, None);
    for word in words_of(name).map(|range| &lower[range]) {
        let holds = match word {
            _ if values.password_names.has_end_of(word) => Some(Holds::Password),
            b"secret" if is_of_a_kind(previous) => Some(Holds::Secret),
            _ if values.token_names.has_end_of(word) => Some(Holds::Token),
            b"key" if is_of_a_kind(previous) => Some(Holds::Token),
            b"key" if previous.is_some() => Some(Holds::PerhapsKey),
            _ => None,
        };
        if let Some(holds) = holds {
            let harmless = match holds {
                Holds::Password if word == b"pass" && !is_shouted => &values.not_a_pass,
                Holds::Password => &values.not_a_password,
                Holds::Token | Holds::Secret => &values.not_a_token,
                Holds::PerhapsKey => &values.not_a_key,
            };
            let is_vague = previous.is_none() && word.len() <= 4 && holds == Holds::Password;
            telling =
                (!previous.is_some_and(|word| harmless.has(word))).then_some((holds, is_vague));
        } else if values.harmless_after.has(word) {
            telling = None;
        } else if let Some((_, is_vague)) = &mut telling {
            *is_vague = true;
        }
        previous = Some(word);
    }
    let (holds, is_vague) = telling?;
    Some(Name { holds, is_vague, is_shouted })
}

/// The runs of letters, cut at humps: `myAPIKey2` has `my`, `API` and `Key`.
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
