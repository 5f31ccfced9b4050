//! Lists the contents of a file or folder in tree order, and records what is left out.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use drawbridge_model::limits::{MAX_DEPTH, MAX_ENTRIES};
use drawbridge_model::{FileSource, SizeLimit, SkipReason, TransferFault};
use drawbridge_platform::links::slashed;
use drawbridge_screen::{Flag, FlagKind};

use super::FolderChoices;
use super::categories::{is_drawbridge_home, is_history, is_log, is_log_folder};
use super::ignore_rules::IgnoreRules;
use super::overview::OverviewBuilder;
use crate::shares::is_in_history;

pub struct WalkEntry {
    pub name: OsString,
    pub depth: u8,
    pub is_folder: bool,
    pub is_history: bool,
}

pub struct Walk<'a> {
    choices: &'a FolderChoices,
    limit: SizeLimit,
    overview_builder: &'a mut OverviewBuilder,
    root: PathBuf,
    /// A folder of logs was asked for, so its logs are wanted though they are ignored.
    wants_logs: bool,
    /// An ignored folder was asked for by name, so all that it holds is wanted.
    wants_ignored: bool,
    in_history: bool,
    found: Vec<WalkEntry>,
}

impl<'a> Walk<'a> {
    pub fn new(
        source: &FileSource,
        choices: &'a FolderChoices,
        limit: SizeLimit,
        overview_builder: &'a mut OverviewBuilder,
    ) -> Self {
        let root = source.path();
        let wants_logs = is_log_folder(&root);
        Self {
            choices,
            limit,
            overview_builder,
            root,
            wants_logs,
            wants_ignored: false,
            in_history: is_in_history(source),
            found: Vec::new(),
        }
    }

    /// Lists the entries. It reads no content, so that what is over a limit is refused quickly.
    pub fn run(mut self, source: &FileSource, base: &Dir) -> Result<Vec<WalkEntry>, TransferFault> {
        let metadata = base.metadata(&source.inside).map_err(|_| TransferFault::Unreadable)?;
        let root = self.root.clone();
        let is_folder = metadata.is_dir();
        self.found.push(WalkEntry {
            name: (&source.name).into(),
            depth: 0,
            is_folder,
            is_history: self.in_history,
        });
        let rules = if self.in_history {
            self.overview_builder.warn(history_flag());
            IgnoreRules::Nothing
        } else if self.choices.include_ignored {
            IgnoreRules::Nothing
        } else {
            IgnoreRules::of(source)
        };
        self.wants_ignored = matches!(rules, IgnoreRules::Everything);
        if is_folder {
            let (folder, children) =
                open(base, source.inside.as_ref()).map_err(|_| TransferFault::Unreadable)?;
            self.enter(&folder, children, &root, &rules, 1)?;
        } else {
            rules.flag().into_iter().for_each(|flag| self.overview_builder.warn(flag));
            self.overview_builder.overview.holds_ignored =
                rules.ignores(&root, false) && !is_log(&root);
            self.limit.check(metadata.len())?;
        }
        Ok(self.found)
    }

    fn enter(
        &mut self,
        folder: &Dir,
        children: Vec<OsString>,
        path: &Path,
        rules: &IgnoreRules,
        depth: u8,
    ) -> Result<(), TransferFault> {
        if children.len() > MAX_ENTRIES {
            return Err(TransferFault::TooMany);
        }
        rules.flag().into_iter().for_each(|flag| self.overview_builder.warn(flag));
        for name in children {
            let path = path.join(&name);
            let in_history = self.in_history;
            let skipped = self.visit(folder, name, &path, rules, depth)?;
            self.in_history = in_history;
            if let Some(why) = skipped {
                let inside = path.strip_prefix(&self.root).unwrap_or(&path);
                self.overview_builder.skip(&slashed(inside), why);
            }
        }
        Ok(())
    }

    /// Adds an entry and everything below it, or returns the reason why it is left out.
    fn visit(
        &mut self,
        folder: &Dir,
        name: OsString,
        path: &Path,
        rules: &IgnoreRules,
        depth: u8,
    ) -> Result<Option<SkipReason>, TransferFault> {
        let Ok(metadata) = folder.symlink_metadata(&name) else {
            return Ok(Some(SkipReason::Unreadable));
        };
        let is_folder = metadata.is_dir();
        if !is_folder && !metadata.is_file() {
            return Ok(Some(if metadata.is_symlink() {
                SkipReason::Link
            } else {
                SkipReason::Special
            }));
        } else if is_folder && is_drawbridge_home(path) {
            return Ok(Some(SkipReason::DrawbridgeHome));
        }
        let rules = if is_history(path, is_folder) {
            if !self.choices.include_history {
                return Ok(Some(SkipReason::History));
            }
            self.overview_builder.warn(history_flag());
            self.in_history = true;
            &IgnoreRules::Nothing
        } else {
            rules
        };
        let opened = is_folder.then(|| open(folder, &name));
        let is_ignored = rules.ignores(path, is_folder);
        if is_ignored && self.wants_ignored {
            self.overview_builder.overview.holds_ignored |= !is_folder && !is_log(path);
        } else if is_ignored {
            let is_kept = match &opened {
                None => self.wants_logs && is_log(path),
                // Git lists no empty folder, and none that it cannot read.
                Some(Ok((_, children))) if children.is_empty() => {
                    matches!(rules, IgnoreRules::Git(_))
                }
                Some(Ok(_)) => self.wants_logs,
                Some(Err(_)) => true,
            };
            if !is_kept {
                return Ok(Some(SkipReason::Ignored));
            }
        }
        if self.found.len() == MAX_ENTRIES || usize::from(depth) > MAX_DEPTH {
            return Err(TransferFault::TooMany);
        }
        match opened {
            Some(Err(_)) => return Ok(Some(SkipReason::Unreadable)),
            Some(Ok((inner, children))) => {
                self.found.push(WalkEntry { name, depth, is_folder, is_history: self.in_history });
                let rules = if is_ignored { IgnoreRules::Everything } else { rules.enter(path) };
                self.enter(&inner, children, path, &rules, depth + 1)?;
            }
            None if self.limit.check(metadata.len()).is_err() => {
                return Ok(Some(SkipReason::TooLarge));
            }
            None => {
                self.found.push(WalkEntry { name, depth, is_folder, is_history: self.in_history })
            }
        }
        Ok(None)
    }
}

fn history_flag() -> Flag {
    let reason = "It includes the repository's history, which cannot be checked for secrets. \
        Whatever was once committed leaves with it, even a file that is listed as left out.";
    Flag::new(FlagKind::Secret, "files.history", reason)
}

fn open(parent: &Dir, name: &OsStr) -> io::Result<(Dir, Vec<OsString>)> {
    let folder = parent.open_dir(name)?;
    let entries = folder.entries()?.take(MAX_ENTRIES + 1);
    let mut names = entries.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.sort_unstable();
    Ok((folder, names))
}
