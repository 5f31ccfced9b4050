//! What is known of an expression. Every part is bounded, so each step takes constant time.

use std::rc::Rc;

/// How far an outsider may control a value.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Risk {
    /// A constant, a number, or quoted.
    #[default]
    Fixed,
    /// Checked, or from the program's own surroundings.
    Vetted,
    Unknown,
    /// From a user or the network.
    Input,
}

#[derive(Clone, Default)]
pub struct Value {
    pub risk: Risk,
    /// The literal text, with a [`Risk::hole`] for each other part.
    pub sketch: Option<Rc<str>>,
    /// What it is, with imports resolved: `os.system`, `requests.get().text`, `False`. One that
    /// starts at a local name starts with a dot.
    pub path: Option<Rc<str>>,
}

/// In a sketch, follows each item of a list.
pub const ITEM_END: char = '\x1f';
pub const MAX_SKETCH_BYTES: usize = 2_048;
const MAX_PATH_BYTES: usize = 96;

impl Risk {
    pub fn hole(self) -> &'static str {
        ["\x01", "\x02", "\x03", "\x04"][self as usize]
    }

    pub fn of_hole(character: char) -> Option<Self> {
        let risks = [Self::Fixed, Self::Vetted, Self::Unknown, Self::Input];
        risks.get((character as usize).checked_sub(1)?).copied()
    }

    pub fn of_sketch(sketch: &str) -> Self {
        sketch.chars().filter_map(Self::of_hole).max().unwrap_or_default()
    }

    pub fn of_all<'a>(values: impl IntoIterator<Item = &'a Value>) -> Self {
        values.into_iter().map(|it| it.risk).max().unwrap_or_default()
    }
}

impl From<Risk> for Value {
    fn from(risk: Risk) -> Self {
        Self { risk, sketch: None, path: None }
    }
}

impl Value {
    pub fn sketched(risk: Risk, sketch: &str) -> Self {
        let sketch = &sketch[..sketch.floor_char_boundary(MAX_SKETCH_BYTES)];
        Self { risk, sketch: Some(sketch.into()), path: None }
    }

    pub fn literal(text: &str) -> Self {
        Self::sketched(Risk::Fixed, text)
    }

    /// Each value's sketch, followed by `after`.
    pub fn strung<'a>(values: impl IntoIterator<Item = &'a Self>, after: Option<char>) -> Self {
        let (mut risk, mut sketch) = (Risk::Fixed, String::new());
        for value in values {
            risk = risk.max(value.risk);
            if sketch.len() < MAX_SKETCH_BYTES {
                sketch.push_str(value.as_part());
                sketch.extend(after);
            }
        }
        Self::sketched(risk, &sketch)
    }

    pub fn list<'a>(items: impl IntoIterator<Item = &'a Self>) -> Self {
        Self::strung(items, Some(ITEM_END))
    }

    pub fn path(&self) -> &str {
        self.path.as_deref().unwrap_or_default()
    }

    pub fn sketch(&self) -> &str {
        self.sketch.as_deref().unwrap_or_default()
    }

    /// How it shows within a longer text.
    pub fn as_part(&self) -> &str {
        self.sketch.as_deref().unwrap_or(self.risk.hole())
    }

    pub fn is_list(&self) -> bool {
        self.sketch().contains(ITEM_END)
    }

    pub fn is_true(&self) -> bool {
        matches!(self.path(), "True" | "true")
    }

    pub fn is_false(&self) -> bool {
        matches!(self.path(), "False" | "false" | "0")
    }

    /// Of a path that is too long, keeps the end.
    pub fn named(self, parts: &[&str]) -> Self {
        let is_long = parts.iter().map(|it| it.len()).sum::<usize>() > MAX_PATH_BYTES;
        let path = match parts.last() {
            Some(last) if is_long => {
                [".", &last[..last.floor_char_boundary(MAX_PATH_BYTES)]].concat()
            }
            _ => parts.concat(),
        };
        Self { path: Some(path.into()), ..self }
    }

    pub fn plus(&self, other: &Self) -> Self {
        match (&self.sketch, &other.sketch) {
            (None, None) => self.risk.max(other.risk).into(),
            _ => Self::strung([self, other], None),
        }
    }

    /// The worse of two that it may be.
    pub fn or(self, other: Self) -> Self {
        let is_settled = self.path == other.path;
        let badness = |it: &Self| (it.risk, it.sketch.is_some());
        let worse = if badness(&self) > badness(&other) { self } else { other };
        let path = worse.path.filter(|_| is_settled || worse.risk > Risk::Fixed);
        Self { path, ..worse }
    }

    pub fn vetted(self) -> Self {
        if self.risk <= Risk::Vetted {
            return self;
        }
        let is_risky = |it| Risk::of_hole(it) > Some(Risk::Vetted);
        let sketch = self.sketch.map(|it| it.replace(is_risky, Risk::Vetted.hole()).into());
        Self { risk: Risk::Vetted, sketch, path: self.path }
    }
}

/// A path's last name, and what comes before.
pub fn split_last(path: &str) -> (&str, &str) {
    path.rsplit_once('.').unwrap_or(("", path))
}

/// `words` are in lower case.
pub fn mentions(text: &str, words: &[&str]) -> bool {
    let has =
        |word: &[u8]| text.as_bytes().windows(word.len()).any(|it| it.eq_ignore_ascii_case(word));
    words.iter().any(|word| has(word.as_bytes()))
}
