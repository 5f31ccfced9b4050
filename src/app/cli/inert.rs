//! Prints text from a peer so that it cannot control the terminal.

use serde_json::Value;

use super::{printable, say};

/// Like [`printable`], but it keeps line breaks and tabs.
pub fn printable_lines(text: &str) -> String {
    let line = |line: &str| line.split('\t').map(printable).collect::<Vec<_>>().join("\t");
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

/// JSON escapes only the C0 controls. This also escapes the other controls and those that reorder
/// text, which leaves the value the same.
pub fn print_json(value: &Value) {
    let mut json = String::new();
    for character in value.to_string().chars() {
        match character {
            '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                json += &format!("\\u{:04x}", u32::from(character));
            }
            _ => json.push(character),
        }
    }
    say!("{json}");
}
