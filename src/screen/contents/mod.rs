//! Finds the secrets in a file, and in the archives, compressed data and Office documents in it.
//!
//! A file is read once, from start to end, and nothing is unpacked to disk. So a caller that hashes
//! what is read has hashed exactly what was screened.

mod compression;
mod embedded;
mod formats;
mod input;
mod limits;
mod listing;
mod office;
mod tar;
#[cfg(test)]
mod tests;
mod workbook;
mod zip;

use std::io::{self, Read};
use std::path::Path;

use compression::{Compression, Decompressor};
use formats::Format;
use input::PeekReader;
use limits::{ExpansionBudget, ExpansionLimits};
pub use listing::{ArchiveListing, ArchiveMember, list_archive};
use office::{OfficePart, PartText};
use workbook::Workbook;

use super::files::rule_by_path;
use super::table::Judge;
use super::{Confidence, ScreenRule, Secret, SecretReader, fold};

const MAX_SHOWN_NAME_BYTES: usize = 400;
/// How much of a long name is screened beyond the point where it is cut for display, so that a
/// secret that straddles the cut is still recognised.
const LOOK_AHEAD_BYTES: usize = 4 * 1024;

/// Screens files for secrets, and keeps its buffers from one file to the next.
#[derive(Default)]
pub struct FileScreen {
    text: SecretReader,
    spare_buffers: Vec<Box<[u8]>>,
    limits: ExpansionLimits,
}

#[derive(Clone, Copy)]
#[expect(clippy::large_enum_variant, reason = "findings are rare, and nearly all are secrets")]
pub enum ScreenFinding {
    /// The secret's line number refers to the decompressed member.
    Secret(Secret),
    Unchecked(Unchecked),
}

/// Why part of a file could not be checked. The message follows "It could not be checked:".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unchecked {
    #[error("it is encrypted")]
    Encrypted,
    #[error("it is damaged or incomplete")]
    Damaged,
    #[error("it expands to more than the size limit")]
    TooLarge,
    #[error("it has too many files in it")]
    TooManyMembers,
    #[error("its archives are nested too deeply")]
    TooDeep,
    #[error("it holds a git history")]
    GitHistory,
    #[error("it holds an archive or a document in Base64")]
    Encoded,
    /// The format's name with its article, as in "a PDF document".
    #[error("it is {0}, which Drawbridge does not open")]
    Format(&'static str),
}

/// Where in a file something was found: the names of the members that lead to it, outermost first.
#[derive(Clone, Copy)]
pub struct MemberPath<'a>(&'a [String]);

/// How far an archive or a compressed stream is taken to reach.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    /// The archive or stream fills the input, so more of the same format may follow its end.
    WholeInput,
    /// The archive or stream lies among other data, such as a program's.
    ToFirstEnd,
}

/// The state of scanning one file.
struct FileScan<'a> {
    screen: &'a mut FileScreen,
    budget: &'a ExpansionBudget,
    report: &'a mut dyn FnMut(ScreenFinding, MemberPath),
    members: Vec<String>,
    depth: usize,
    /// The failures reported so far. One failure ends every layer that reads through it, but is
    /// reported only once.
    failures: Vec<Unchecked>,
    /// The workbook of the innermost zip.
    workbook: Option<Workbook>,
}

impl FileScreen {
    /// A screen whose findings include the secret's line, with the value masked.
    pub(crate) fn showing_lines() -> Self {
        let mut screen = Self::default();
        screen.text.shows_lines = true;
        screen
    }

    /// Reads `source` to its end, and fails only if reading it fails. `path` itself is not
    /// screened.
    pub fn read(
        &mut self,
        source: impl Read,
        path: &Path,
        mut report: impl FnMut(ScreenFinding, MemberPath),
    ) -> io::Result<()> {
        let budget = ExpansionBudget::new(self.limits);
        let mut inspection = FileScan {
            screen: self,
            budget: &budget,
            report: &mut report,
            members: Vec::new(),
            depth: 0,
            failures: Vec::new(),
            workbook: None,
        };
        inspection.read_content(&mut budget.source(source), &path.to_string_lossy());
        budget.into_source_error().map_or(Ok(()), Err)
    }
}

impl MemberPath<'_> {
    /// Formats the names as one path, without secrets or control characters. Returns `None` for the
    /// file itself.
    pub fn shown(self) -> Option<String> {
        let shown = |name: &String| {
            let name = name.trim_start_matches("./");
            let name = &name[..name.floor_char_boundary(MAX_SHOWN_NAME_BYTES + LOOK_AHEAD_BYTES)];
            let mut name = super::without_secrets(name).replace(fold::is_unprintable, "\u{fffd}");
            if name.len() > MAX_SHOWN_NAME_BYTES {
                name.truncate(name.floor_char_boundary(MAX_SHOWN_NAME_BYTES));
                name.push('…');
            }
            name
        };
        (!self.0.is_empty()).then(|| Vec::from_iter(self.0.iter().map(shown)).join("/"))
    }
}

impl From<Secret> for ScreenFinding {
    fn from(secret: Secret) -> Self {
        match secret.rule.judge {
            Judge::Unread => Self::Unchecked(Unchecked::Encoded),
            _ => Self::Secret(secret),
        }
    }
}

impl From<Unchecked> for io::Error {
    fn from(cause: Unchecked) -> Self {
        Self::other(cause)
    }
}

impl FileScan<'_> {
    /// Reads the content of a file or a member, whatever its format.
    fn read_content(&mut self, source: &mut dyn Read, name: &str) {
        self.read_with(source, |this, input| {
            let format = formats::of(input.head(), name);
            this.open(format, Extent::WholeInput, input, name)
        });
    }

    /// Calls `read_format`, and enforces the limit on nested archives.
    fn open(
        &mut self,
        format: Format,
        extent: Extent,
        input: &mut PeekReader,
        name: &str,
    ) -> io::Result<()> {
        let is_layer = matches!(format, Format::Zip | Format::Tar | Format::Compressed(_));
        if is_layer && self.depth == self.screen.limits.depth {
            return Err(Unchecked::TooDeep.into());
        }
        self.depth += usize::from(is_layer);
        let read = self.read_format(format, extent, input, name);
        self.depth -= usize::from(is_layer);
        read
    }

    fn read_format(
        &mut self,
        format: Format,
        extent: Extent,
        input: &mut PeekReader,
        name: &str,
    ) -> io::Result<()> {
        match format {
            Format::Plain => self.read_plain(input)?,
            // A git history has many files, but is reported only once.
            Format::Unopened(Unchecked::GitHistory) => self.fail(Unchecked::GitHistory.into()),
            Format::Unopened(cause) => self.report(ScreenFinding::Unchecked(cause)),
            Format::Zip => self.read_zip(extent, input)?,
            Format::Tar => self.read_tar(extent, input)?,
            Format::Compressed(compression) => {
                self.read_compressed(compression, extent, input, name)?
            }
            Format::Office(OfficePart::Document) => {
                self.read_text(&mut self.budget.expanded(PartText::new(input)));
            }
            // Outside a zip, a part of a workbook is read as the XML that it is.
            Format::Office(part) => {
                if let Some(workbook) = &mut self.workbook {
                    workbook.keep(
                        part,
                        &self.members,
                        self.budget.expanded(PartText::new(input)),
                    )?;
                }
            }
        }
        Ok(())
    }

    fn read_compressed(
        &mut self,
        compression: Compression,
        extent: Extent,
        input: &mut PeekReader,
        name: &str,
    ) -> io::Result<()> {
        let mut content = Decompressor::new(compression, extent, input, self.budget)?;
        let inner_name = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        if rule_by_path(name.as_bytes()).is_none() {
            let by_name = content.stored_name().into_iter().chain([inner_name.as_bytes()]);
            by_name.filter_map(rule_by_path).take(1).for_each(|rule| self.report_name(rule));
        }
        self.read_content(&mut self.budget.expanded(&mut content), inner_name);
        Ok(())
    }

    /// Enters an archive member: screens its name, and attributes to it whatever `read` finds.
    fn in_member(
        &mut self,
        name: &[u8],
        is_file: bool,
        read: impl FnOnce(&mut Self, &str),
    ) -> io::Result<()> {
        self.budget.count_member()?;
        let readable = String::from_utf8_lossy(name);
        self.members.push(readable.to_string());
        if let Some(rule) = is_file.then(|| rule_by_path(name)).flatten() {
            self.report_name(rule);
        }
        self.find_secrets(readable.as_bytes());
        read(self, &readable);
        self.members.pop();
        Ok(())
    }

    fn read_text(&mut self, source: &mut dyn Read) {
        self.read_with(source, |_, _| Ok(()));
    }

    /// Runs `open` on the source. Whatever it leaves unread is screened as text, even after a
    /// failure.
    fn read_with(
        &mut self,
        source: &mut dyn Read,
        open: impl FnOnce(&mut Self, &mut PeekReader) -> io::Result<()>,
    ) {
        let mut input = PeekReader::new(source, self.screen.spare_buffers.pop());
        let opened = open(self, &mut input);
        if !input.peek(1).is_empty() {
            self.find_secrets(&mut input);
        }
        let (buffer, failure) = input.finish();
        self.screen.spare_buffers.push(buffer);
        if let Some(error) = failure.or(opened.err()) {
            self.fail(error);
        }
    }

    fn find_secrets(&mut self, text: impl Read) {
        let mut is_known_unchecked = false;
        let report = |secret: Secret| match secret.into() {
            ScreenFinding::Unchecked(_) if std::mem::replace(&mut is_known_unchecked, true) => {}
            found => (self.report)(found, MemberPath(&self.members)),
        };
        let read = self.screen.text.read(text, report);
        read.unwrap_or_else(|error| self.fail(error));
    }

    /// Reports that part of the file could not be checked, once for each cause.
    fn fail(&mut self, error: io::Error) {
        let cause = self.budget.exceeded().or(error.downcast().ok()).unwrap_or(Unchecked::Damaged);
        if !self.budget.has_source_failed() && !self.failures.contains(&cause) {
            self.failures.push(cause);
            self.report(ScreenFinding::Unchecked(cause));
        }
    }

    /// Reports a file that counts as a secret because of its name.
    fn report_name(&mut self, rule: &'static ScreenRule) {
        let secret = Secret {
            rule,
            line: 1,
            column: 1,
            confidence: Confidence::Likely,
            tag: 0,
            value_hash: None,
            masked_line: None,
        };
        self.report(ScreenFinding::Secret(secret));
    }

    fn report(&mut self, found: ScreenFinding) {
        (self.report)(found, MemberPath(&self.members));
    }
}
