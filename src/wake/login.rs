//! Lends the person's login file to a run.
//!
//! Renewing a token spends the old one, so whichever side renews, the other needs the new file.
//! A mount or a link would not do, since a client may replace the file rather than write in it.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use zeroize::Zeroizing;

use super::state::{State, read_plain};
use crate::vault::replace_file;

pub struct Loan {
    original: PathBuf,
    copy: PathBuf,
    /// What both held when they were last the same.
    agreed: Zeroizing<Vec<u8>>,
}

const MAX_LOGIN_BYTES: u64 = 1024 * 1024;

impl Loan {
    /// `None` if the person has no such file.
    pub fn new(folder: &Path, name: &str, state: &State) -> io::Result<Option<Self>> {
        let Ok(original) = dunce::canonicalize(folder.join(name)) else { return Ok(None) };
        let Some(agreed) = read(&original) else { return Ok(None) };
        Ok(Some(Self { original, copy: state.give(name, &agreed)?, agreed }))
    }

    /// If both changed, the person's wins. If they have logged out, they stay logged out.
    pub fn settle(&mut self) {
        let Some(original) = read(&self.original) else { return };
        let (newer, stale) = match read(&self.copy) {
            _ if original != self.agreed => (original, &self.copy),
            Some(copy) if copy != self.agreed => (copy, &self.original),
            _ => return,
        };
        if replace_file(stale, &newer).is_ok() {
            self.agreed = newer;
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.settle();
    }
}

/// Only a whole file, since a client may be in the middle of writing it.
fn read(path: &Path) -> Option<Zeroizing<Vec<u8>>> {
    let content = Zeroizing::new(read_plain(path, MAX_LOGIN_BYTES).ok()?);
    let login: Map<String, Value> = serde_json::from_slice(&content).ok()?;
    (!login.is_empty()).then_some(content)
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_renewed_token_reaches_the_other_side_and_nothing_else_does() {
        let folder = tempfile::tempdir().unwrap();
        let state = State::open(&folder.path().join("state")).unwrap();
        let (original, copy) = (folder.path().join("auth.json"), state.client.join("auth.json"));
        let read = |path| fs::read_to_string(path).unwrap();
        fs::write(&original, r#"{"token":1}"#).unwrap();
        let mut loan = Loan::new(folder.path(), "auth.json", &state).unwrap().unwrap();

        fs::write(&copy, r#"{"token":2}"#).unwrap();
        loan.settle();
        assert_eq!(read(&original), r#"{"token":2}"#);

        fs::write(&original, r#"{"token":3}"#).unwrap();
        fs::write(&copy, r#"{"token":4}"#).unwrap();
        loan.settle();
        assert_eq!(read(&copy), r#"{"token":3}"#);

        fs::write(&copy, r#"{"tok"#).unwrap();
        loan.settle();
        fs::write(folder.path().join("other.json"), r#"{"other":1}"#).unwrap();
        fs::remove_file(&copy).unwrap();
        std::os::unix::fs::symlink(folder.path().join("other.json"), &copy).unwrap();
        loan.settle();
        assert_eq!(read(&original), r#"{"token":3}"#);

        fs::remove_file(&original).unwrap();
        replace_file(&copy, br#"{"token":5}"#).unwrap();
        drop(loan);
        drop(state);
        assert!(!original.exists() && !copy.exists());
    }
}
