//! The backslash escapes of `$'…'`, `printf` and `echo -e`.

pub fn unescaped(text: &str) -> String {
    let mut plain = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        plain.push_str(before);
        let first = after.chars().next().unwrap_or('\\');
        let (skip, radix, most) = match first {
            'x' => (1, 16, 2),
            'u' => (1, 16, 4),
            'U' => (1, 16, 8),
            '0'..='7' => (0, 8, 3),
            _ => (0, 10, 0),
        };
        let digits = after[skip..]
            .chars()
            .take(most)
            .take_while(|character| character.is_digit(radix))
            .count();
        if let Ok(number) = u32::from_str_radix(&after[skip..skip + digits], radix) {
            plain.extend(char::from_u32(if radix == 8 { number % 256 } else { number }));
            rest = &after[skip + digits..];
            continue;
        }
        match first {
            'n' => plain.push('\n'),
            't' => plain.push('\t'),
            'r' => plain.push('\r'),
            '\\' | '\'' | '"' => plain.push(first),
            _ => plain.extend(['\\', first]),
        }
        rest = after.get(first.len_utf8()..).unwrap_or_default();
    }
    plain + rest
}
