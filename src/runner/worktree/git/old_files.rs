//! Removes secrets from the earlier versions of files, so that a task cannot read a password that
//! was once committed and has since been taken out.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use drawbridge_screen::{FileScreen, ScreenFinding, secrets_in, without};

use super::Repository;
use super::objects::Objects;
use crate::worktree::path::{TreePath, os_name};

/// The history is cut off once its old files add up to more than this, since each must be read
/// before a task starts.
const MAX_TOTAL_BYTES: u64 = 100_000_000;

#[derive(Default)]
pub struct OldFiles {
    screen: FileScreen,
    /// Each object that was screened, with the one that takes its place.
    replacements: HashMap<String, Option<String>>,
    bytes_read: u64,
}

impl OldFiles {
    /// Returns the object that the history gets in place of `id`, or `None` for a file that is not text
    /// and contains a secret. `current` is the newest version of the same file. Beyond the limit, this
    /// fails with [`io::ErrorKind::FileTooLarge`].
    pub fn screen(
        &mut self,
        repository: &Repository,
        objects: &mut Objects,
        path: &TreePath,
        id: String,
        current: Option<&str>,
    ) -> io::Result<Option<String>> {
        if let Some(known) = self.replacements.get(&id) {
            return Ok(known.clone());
        }
        let content = objects.read(&id, MAX_TOTAL_BYTES - self.bytes_read)?;
        self.bytes_read += content.len() as u64;
        let mut has_secret = false;
        self.screen.read(&content[..], Path::new(os_name(&path.0)?), |finding, _| {
            has_secret |= matches!(finding, ScreenFinding::Secret(_));
        })?;
        let replacement = match str::from_utf8(&content) {
            _ if !has_secret => Some(id.clone()),
            Ok(text) => {
                let current = current.map(|current| objects.read(current, MAX_TOTAL_BYTES));
                let text = without_former_secrets(text, &current.transpose()?.unwrap_or_default());
                text.map(|text| repository.write_object("blob", text.as_bytes())).transpose()?
            }
            Err(_) => None,
        };
        self.replacements.insert(id, replacement.clone());
        Ok(replacement)
    }
}

/// Masks the secrets in an old version of a file. Secrets that the current file still contains are
/// kept. Otherwise, a test's made-up token would break `git bisect`. `None` if the place of the
/// secret is not known, as in an archive that happens to be valid text.
fn without_former_secrets(text: &str, current: &[u8]) -> Option<String> {
    let mut secrets = Some(secrets_in(text)).filter(|secrets| !secrets.is_empty())?;
    secrets.retain(|span| {
        memchr::memmem::find(current, &text.as_bytes()[span.start..span.end]).is_none()
    });
    Some(without(&secrets, 0, text))
}
