//! What is known about an expression. Every field has a size limit, so each step takes constant
//! time.

use std::rc::Rc;

/// How far an outsider may control a value.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Taint {
    /// A constant, a number, or a quoted value.
    #[default]
    Fixed,
    /// A value that the code has checked, or that comes from the program's own environment.
    Checked,
    Unknown,
    /// From a user or the network.
    Input,
}

#[derive(Clone, Default)]
pub struct Value {
    pub taint: Taint,
    /// The value's literal text, with a [`Taint::hole`] in place of each part that is not literal.
    pub skeleton: Option<Rc<str>>,
    /// The value's qualified name, with imports resolved, such as `os.system`,
    /// `requests.get().text` or `False`. A path that starts at a local name starts with a dot.
    pub path: Option<Rc<str>>,
}

/// The character that follows each item in the skeleton of a list.
pub const ITEM_END: char = '\x1f';
pub const MAX_SKELETON_BYTES: usize = 2_048;
const MAX_PATH_BYTES: usize = 96;

impl Taint {
    /// The placeholder that stands for a value of this taint in a skeleton.
    pub fn hole(self) -> &'static str {
        ["\x01", "\x02", "\x03", "\x04"][self as usize]
    }

    pub fn of_hole(character: char) -> Option<Self> {
        let risks = [Self::Fixed, Self::Checked, Self::Unknown, Self::Input];
        risks.get((character as usize).checked_sub(1)?).copied()
    }

    pub fn of_skeleton(skeleton: &str) -> Self {
        skeleton.chars().filter_map(Self::of_hole).max().unwrap_or_default()
    }

    pub fn of_all<'a>(values: impl IntoIterator<Item = &'a Value>) -> Self {
        values.into_iter().map(|value| value.taint).max().unwrap_or_default()
    }
}

impl From<Taint> for Value {
    fn from(taint: Taint) -> Self {
        Self { taint, skeleton: None, path: None }
    }
}

impl Value {
    pub fn from_skeleton(taint: Taint, skeleton: &str) -> Self {
        let skeleton = &skeleton[..skeleton.floor_char_boundary(MAX_SKELETON_BYTES)];
        Self { taint, skeleton: Some(skeleton.into()), path: None }
    }

    pub fn literal(text: &str) -> Self {
        Self::from_skeleton(Taint::Fixed, text)
    }

    /// Joins the values' skeletons, each followed by `after`.
    pub fn concatenated<'a>(
        values: impl IntoIterator<Item = &'a Self>,
        after: Option<char>,
    ) -> Self {
        let mut taint = Taint::Fixed;
        let mut skeleton = String::new();
        for value in values {
            taint = taint.max(value.taint);
            if skeleton.len() < MAX_SKELETON_BYTES {
                skeleton.push_str(value.as_part());
                skeleton.extend(after);
            }
        }
        Self::from_skeleton(taint, &skeleton)
    }

    pub fn list<'a>(items: impl IntoIterator<Item = &'a Self>) -> Self {
        Self::concatenated(items, Some(ITEM_END))
    }

    pub fn path(&self) -> &str {
        self.path.as_deref().unwrap_or_default()
    }

    pub fn skeleton(&self) -> &str {
        self.skeleton.as_deref().unwrap_or_default()
    }

    /// The text that represents this value inside a longer skeleton.
    pub fn as_part(&self) -> &str {
        self.skeleton.as_deref().unwrap_or(self.taint.hole())
    }

    pub fn is_list(&self) -> bool {
        self.skeleton().contains(ITEM_END)
    }

    pub fn is_true(&self) -> bool {
        matches!(self.path(), "True" | "true")
    }

    pub fn is_false(&self) -> bool {
        matches!(self.path(), "False" | "false" | "0")
    }

    /// Sets the path. If it is too long, only its end is kept.
    pub fn named(self, parts: &[&str]) -> Self {
        let is_long = parts.iter().map(|part| part.len()).sum::<usize>() > MAX_PATH_BYTES;
        let path = match parts.last() {
            Some(last) if is_long => {
                [".", &last[..last.floor_char_boundary(MAX_PATH_BYTES)]].concat()
            }
            _ => parts.concat(),
        };
        Self { path: Some(path.into()), ..self }
    }

    pub fn plus(&self, other: &Self) -> Self {
        match (&self.skeleton, &other.skeleton) {
            (None, None) => self.taint.max(other.taint).into(),
            _ => Self::concatenated([self, other], None),
        }
    }

    /// Merges two possible values by keeping the more dangerous one.
    pub fn or(self, other: Self) -> Self {
        let has_same_path = self.path == other.path;
        let rank = |value: &Self| (value.taint, value.skeleton.is_some());
        let worse = if rank(&self) > rank(&other) { self } else { other };
        let path = worse.path.filter(|_| has_same_path || worse.taint > Taint::Fixed);
        Self { path, ..worse }
    }

    /// Lowers the taint to at most [`Taint::Checked`].
    pub fn checked(self) -> Self {
        if self.taint <= Taint::Checked {
            return self;
        }
        let is_risky = |character| Taint::of_hole(character) > Some(Taint::Checked);
        let skeleton =
            self.skeleton.map(|text| text.replace(is_risky, Taint::Checked.hole()).into());
        Self { taint: Taint::Checked, skeleton, path: self.path }
    }
}

/// Splits a path into its prefix and its last name.
pub fn split_last(path: &str) -> (&str, &str) {
    path.rsplit_once('.').unwrap_or(("", path))
}

/// Whether the text contains any of `words`, ignoring case. The words are in lower case.
pub fn mentions(text: &str, words: &[&str]) -> bool {
    let has = |word: &[u8]| {
        text.as_bytes().windows(word.len()).any(|window| window.eq_ignore_ascii_case(word))
    };
    words.iter().any(|word| has(word.as_bytes()))
}
