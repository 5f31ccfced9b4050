//! The names that received files get. They are the same on every system, and safe on all.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::tool_configuration::inert;

/// The longest name. It is under the common limit of 255 bytes, with room for a number, `.inert` or
/// `.executables.txt`.
const MAX_BYTES: usize = 230;
const MAX_EXTENSION_BYTES: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Renamed {
    pub from: String,
    pub to: String,
}

/// The names in one folder, each with the last number that was given to a duplicate of it.
#[derive(Default)]
pub struct SiblingNames(HashMap<[u8; 12], u32>);

impl SiblingNames {
    /// Returns a safe name that differs from every earlier one, even if case and Unicode form are
    /// ignored.
    pub fn claim(&mut self, sent: &str, is_folder: bool) -> String {
        let name = inert(safe(sent), is_folder);
        let wanted = collision_key(&name);
        let Some(mut number) = self.0.get(&wanted).copied() else {
            self.0.insert(wanted, 1);
            return name;
        };
        loop {
            number += 1;
            let numbered = numbered(&name, number);
            if let std::collections::hash_map::Entry::Vacant(free) =
                self.0.entry(collision_key(&numbered))
            {
                free.insert(1);
                self.0.insert(wanted, number);
                return numbered;
            }
        }
    }
}

/// Returns a single plain name that is never a path, a device, or text that displays as something
/// else.
pub fn safe(sent: &str) -> String {
    let name = sent.replace(is_unsafe, "_");
    let (stem, extension) = split_extension(&name);
    let stem = &stem[..stem.floor_char_boundary(MAX_BYTES - extension.len())];
    let name = format!("{stem}{extension}");
    // Windows drops trailing dots and spaces. This also disarms `.` and `..`.
    let kept = name.trim_end_matches(['.', ' ']);
    let name = format!("{kept}{}", "_".repeat(name.len() - kept.len()));
    if name.is_empty() || is_device(&name) { format!("_{name}") } else { name }
}

pub fn numbered(name: &str, number: u32) -> String {
    let (stem, extension) = split_extension(name);
    format!("{stem} ({number}){extension}")
}

fn split_extension(name: &str) -> (&str, &str) {
    let dot = name.rfind('.').filter(|&at| at > 0 && name.len() - at <= MAX_EXTENSION_BYTES);
    name.split_at(dot.unwrap_or(name.len()))
}

/// Whether the character is replaced in a name. Joiners and variation selectors are not, because
/// emoji and several scripts need them.
fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(character, '/' | '\\' | ':' | '*' | '?' | '"' | '<' | '>' | '|')
        || matches!(character, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
}

fn is_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).trim_end().to_ascii_uppercase();
    let port = stem.strip_prefix("COM").or(stem.strip_prefix("LPT"));
    matches!(stem.as_str(), "CON" | "PRN" | "AUX" | "NUL" | "CONIN$" | "CONOUT$")
        || port.is_some_and(|port| port.chars().count() == 1 && port.starts_with(char::is_numeric))
}

/// A key that is equal for names that some file system treats as the same.
fn collision_key(name: &str) -> [u8; 12] {
    let visible = name.nfd().filter(|character| !matches!(character, '\u{200c}' | '\u{200d}'));
    let folded = visible.flat_map(char::to_lowercase).flat_map(char::to_uppercase).nfd();
    let hash = blake3::hash(folded.collect::<String>().as_bytes());
    *hash.as_bytes().first_chunk().expect("a hash has 32 bytes")
}
