//! The kinds of sink, and sets of them.

use std::ops::{BitAnd, BitOr, Sub};

pub struct Kind {
    /// The kind's name in the catalogue, and in the rule `taint.NAME`.
    pub name: &'static str,
    pub cwe: u16,
    /// The words that follow "Input from a request" in a finding.
    pub harm: &'static str,
    pub remediation: &'static str,
}

/// A set of the [`KINDS`].
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Kinds(u16);

pub static KINDS: [Kind; 9] = [
    Kind {
        name: "sql",
        cwe: 89,
        harm: "becomes part of an SQL statement",
        remediation: "Keep the SQL constant, and pass the value to the driver as a parameter. Take \
            a table, a column or a sort order from a fixed list.",
    },
    Kind {
        name: "shell",
        cwe: 78,
        harm: "becomes part of a shell command, or chooses the program",
        remediation: "Run a fixed program without a shell, and pass the value as an argument of its \
            own: subprocess.run([\"program\", value]) or execFile(\"program\", [value]).",
    },
    Kind {
        name: "eval",
        cwe: 95,
        harm: "is run as code",
        remediation: "Parse the value as data, such as JSON or a number. To choose a function, \
            look it up in a table of the allowed ones.",
    },
    Kind {
        name: "deserialise",
        cwe: 502,
        harm: "is read with a format that can run code",
        remediation: "Use a format that holds only data, such as JSON, or YAML with a safe loader.",
    },
    Kind {
        name: "path",
        cwe: 22,
        harm: "becomes part of a file's path",
        remediation: "Keep only the value's base name, or resolve the whole path and check that it \
            is inside the folder that you mean.",
    },
    Kind {
        name: "ssrf",
        cwe: 918,
        harm: "chooses the host of an outgoing request",
        remediation: "Parse the URL and check its host against a fixed list, or keep the host \
            constant and put the value in the path or the query.",
    },
    Kind {
        name: "redirect",
        cwe: 601,
        harm: "chooses where a redirect leads",
        remediation: "Redirect only to a path on this site, which starts with one slash and not \
            two, or to a host from a fixed list.",
    },
    Kind {
        name: "html",
        cwe: 79,
        harm: "is sent as HTML without being escaped",
        remediation: "Render it with a template that escapes values, or escape it yourself, or send \
            it as JSON or plain text.",
    },
    Kind {
        name: "template",
        cwe: 1336,
        harm: "becomes part of a template's source",
        remediation: "Keep the template constant, and pass the value to it as a variable.",
    },
];

impl Kinds {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self((1 << KINDS.len()) - 1);
    pub const SQL: Self = Self(1);
    pub const SHELL: Self = Self(1 << 1);
    pub const PATH: Self = Self(1 << 4);
    pub const SSRF: Self = Self(1 << 5);
    pub const REDIRECT: Self = Self(1 << 6);
    pub const HTML: Self = Self(1 << 7);
    pub const URL: Self = Self(Self::SSRF.0 | Self::REDIRECT.0);

    /// Reads `all`, `sql,shell` or `all-path-html`.
    pub fn parse(names: &str) -> Option<Self> {
        let one = |name: &str| match name {
            "all" => Some(Self::ALL),
            _ => KINDS.iter().position(|kind| kind.name == name).map(|at| Self(1 << at)),
        };
        let mut parts = names.split('-');
        let listed =
            parts.next()?.split(',').try_fold(Self::NONE, |set, name| Some(set | one(name)?));
        parts.try_fold(listed?, |set, name| Some(set - one(name)?))
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn first(self) -> Option<&'static Kind> {
        KINDS.get(self.0.trailing_zeros() as usize)
    }

    pub fn only_if(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }
}

impl BitOr for Kinds {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Kinds {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Kinds {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
