//! A path relative to the top of a folder, in git's format.

use std::ffi::OsStr;
use std::fmt::{self, Write};
use std::io;
use std::path::Path;

use drawbridge_model::limits::MAX_PATH_BYTES;
use serde::{Deserialize, Serialize};

/// Names made of arbitrary bytes, separated by `/`. The top folder is the empty path.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub struct TreePath(pub Vec<u8>);

impl TreePath {
    /// Converts `path` to a path relative to `top`. `None` if it is not inside `top`.
    pub fn within(top: &Path, path: &Path) -> Option<Self> {
        let names = path.strip_prefix(top).ok()?.iter();
        Some(names.fold(Self::default(), |path, name| path.join(name.as_encoded_bytes())))
    }

    pub fn join(&self, name: &[u8]) -> Self {
        Self(if self.0.is_empty() { name.to_vec() } else { [&self.0, &b"/"[..], name].concat() })
    }

    /// The rest of this path, if it is inside `folder`.
    pub fn inside(&self, folder: &Self) -> Option<Self> {
        let rest = self.0.strip_prefix(&folder.0[..])?;
        Some(Self(if folder.0.is_empty() { rest } else { rest.strip_prefix(b"/")? }.into()))
    }

    pub fn names(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0.split(|&byte| byte == b'/')
    }

    /// The path's components, except the last.
    pub fn folders(&self) -> impl Iterator<Item = &[u8]> {
        let mut names = self.names();
        names.next_back();
        names
    }

    pub fn name(&self) -> &[u8] {
        self.names().next_back().unwrap_or_default()
    }

    pub fn parent(&self) -> Option<Self> {
        let end = memchr::memrchr(b'/', &self.0).unwrap_or(0);
        (!self.0.is_empty()).then(|| Self(self.0[..end].to_vec()))
    }

    /// The folders that contain this path, from its parent up to the top.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(self.parent(), Self::parent)
    }

    /// In a sorted collection of paths, this range covers everything inside the folder.
    pub fn descendants_range(&self) -> std::ops::Range<Self> {
        let bound = |byte| Self([&self.0[..], &[byte]].concat());
        bound(b'/')..bound(b'/' + 1)
    }

    /// Quotes the path for a patch's headers. A space also causes quoting, since it would make the
    /// header ambiguous.
    pub fn quoted(&self, prefix: &str) -> String {
        let mut text = prefix.to_owned();
        for &byte in &self.0 {
            match byte {
                b'"' | b'\\' => text.extend(['\\', char::from(byte)]),
                b' '..=b'~' => text.push(char::from(byte)),
                _ => write!(text, "\\{byte:03o}").expect("a string takes any text"),
            }
        }
        if text.contains([' ', '\\']) { format!("\"{text}\"") } else { text }
    }
}

/// Converts a name's bytes to an `OsStr`. Fails on Windows for a name that is not Unicode.
pub fn os_name(name: &[u8]) -> io::Result<&OsStr> {
    #[cfg(unix)]
    return Ok(std::os::unix::ffi::OsStrExt::from_bytes(name));
    #[cfg(not(unix))]
    str::from_utf8(name).map(OsStr::new).map_err(|_| io::ErrorKind::InvalidFilename.into())
}

/// Displays as one line of limited length, quoted if it could be mistaken for another name.
impl fmt::Display for TreePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_odd = |character: char| {
            character.is_control() || character == '"' || super::names::is_invisible(character)
        };
        let text = match str::from_utf8(&self.0) {
            Ok(text) if text.trim() == text && !text.contains(is_odd) => text.to_owned(),
            _ => self.quoted(""),
        };
        match text.split_at(text.floor_char_boundary(MAX_PATH_BYTES)) {
            (whole, "") => f.write_str(whole),
            (start, _) => write!(f, "{start}…"),
        }
    }
}

/// A path is stored with one character for each byte, because JSON keys must be text.
impl From<TreePath> for String {
    fn from(path: TreePath) -> Self {
        path.0.into_iter().map(char::from).collect()
    }
}

impl From<String> for TreePath {
    fn from(stored: String) -> Self {
        Self(stored.chars().map(|character| character as u8).collect())
    }
}
