//! Sorts a program's arguments into flags and operands.

use super::in_list;
use super::values::Arg;

#[derive(Default)]
pub struct ParsedOptions {
    /// Each flag's name with its dashes, and its value if it has one.
    pub flags: Vec<(String, Option<Arg>)>,
    pub operands: Vec<Arg>,
    /// How many operands stand before a `--`.
    pub dashes: Option<usize>,
}

impl ParsedOptions {
    /// Parses as getopt does, where `-rf` is two flags. `value_flags` lists the flags that take a
    /// value.
    pub fn parse(args: &[Arg], value_flags: &str) -> Self {
        Self::split(args, value_flags, true, false).0
    }

    /// Parses for programs whose flags are whole words after one dash, as `-auto-approve` is.
    pub fn parse_long_flags(args: &[Arg], value_flags: &str) -> Self {
        Self::split(args, value_flags, false, false).0
    }

    /// Parses the flags before the first operand. Also returns the arguments from that operand on.
    pub fn leading<'a>(args: &'a [Arg], value_flags: &str) -> (Self, &'a [Arg]) {
        Self::split(args, value_flags, true, true)
    }

    /// With `bundles`, `-rf` is two flags. With `stop`, parsing ends at the first operand.
    fn split<'a>(
        args: &'a [Arg],
        value_flags: &str,
        bundles: bool,
        stop: bool,
    ) -> (Self, &'a [Arg]) {
        let mut options = Self::default();
        let mut rest = args.iter();
        loop {
            let from_here = rest.as_slice();
            let Some(arg) = rest.next() else { return (options, from_here) };
            if arg.text == "--" && options.dashes.is_none() {
                options.dashes = Some(options.operands.len());
                if stop {
                    return (options, rest.as_slice());
                }
            } else if options.dashes.is_some() || !arg.starts_with('-') || arg.len() == 1 {
                if stop {
                    return (options, from_here);
                }
                options.operands.push(arg.clone());
            } else if arg.starts_with("--") || !bundles || in_list(arg, value_flags) {
                options.flags.push(match arg.split_once('=') {
                    Some((name, value)) => (name.into(), Some(arg.with(value))),
                    None if in_list(arg, value_flags) => (arg.text.clone(), rest.next().cloned()),
                    // npm takes `--dry-run false` for a flag and its value.
                    None if rest.as_slice().first().is_some_and(|next| next.text == "false")
                        && arg.contains("dry") =>
                    {
                        (arg.text.clone(), rest.next().cloned())
                    }
                    None => (arg.text.clone(), None),
                });
            } else {
                // Each flag costs a search through a list, and giving one more than twice has no
                // effect.
                let mut counts = [0u8; 128];
                for (index, letter) in arg.char_indices().skip(1) {
                    let count = &mut counts[(letter as usize).min(127)];
                    if *count == 2 {
                        continue;
                    }
                    *count += 1;
                    let name = format!("-{letter}");
                    if !in_list(&name, value_flags) {
                        options.flags.push((name, None));
                        continue;
                    }
                    let attached = &arg[index + letter.len_utf8()..];
                    let value = if attached.is_empty() {
                        rest.next().cloned()
                    } else {
                        Some(arg.with(attached))
                    };
                    options.flags.push((name, value));
                    break;
                }
            }
        }
    }

    /// Whether any of these flags, separated by spaces, is given.
    pub fn has(&self, names: &str) -> bool {
        self.flags.iter().any(|(name, _)| in_list(name, names))
    }

    /// Like `has`, for programs that accept the start of a long flag.
    pub fn abbreviates(&self, names: &str) -> bool {
        self.flags.iter().any(|(given, _)| {
            let mut names = names.split_ascii_whitespace();
            names.any(|name| name == given || given.len() > 2 && name.starts_with(given.as_str()))
        })
    }

    /// The value of the last of these flags, which is the one that programs use.
    pub fn value(&self, names: &str) -> Option<&Arg> {
        self.flags
            .iter()
            .rev()
            .filter(|(name, _)| in_list(name, names))
            .find_map(|(_, value)| value.as_ref())
    }

    pub fn values<'o>(&'o self, names: &'o str) -> impl Iterator<Item = &'o Arg> {
        self.flags
            .iter()
            .filter(|(name, _)| in_list(name, names))
            .filter_map(|(_, value)| value.as_ref())
    }

    /// The operand at `index`, or an empty string.
    pub fn word(&self, index: usize) -> &str {
        self.operands.get(index).map_or("", |operand| operand)
    }

    /// The operands from `index` on.
    pub fn from(&self, index: usize) -> &[Arg] {
        self.operands.get(index..).unwrap_or_default()
    }

    /// Whether the last of these flags is there and is not switched off.
    pub fn is_on(&self, names: &str) -> bool {
        let negates = |flag: &str| {
            flag.strip_prefix("--no-").is_some_and(|rest| in_list(&format!("--{rest}"), names))
        };
        let last = self.flags.iter().rfind(|(name, _)| in_list(name, names) || negates(name));
        last.is_some_and(|(name, value)| {
            let on = |value: &Arg| in_list(&value.to_lowercase(), "true 1 yes client server all");
            in_list(name, names) && value.as_ref().is_none_or(on)
        })
    }

    /// The arguments in a normal form for comparing commands, leaving out the flags in `without`.
    pub fn normalised(&self, without: &str) -> Vec<String> {
        let kept = self.flags.iter().filter(|(name, _)| !in_list(name, without));
        let flags = kept.map(|(name, value)| match value {
            Some(value) => format!("{name}={}", value.text),
            None => name.clone(),
        });
        let operands = self.operands.iter().map(|operand| operand.text.clone());
        flags.chain(["--".into()]).chain(operands).collect()
    }
}
