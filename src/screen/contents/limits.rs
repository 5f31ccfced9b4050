//! The bounds on what one file may expand to, which stop a decompression bomb.

use std::cell::{Cell, OnceCell};
use std::io::{self, Read};

use super::Unchecked;
use super::input::FnReader;

#[derive(Clone, Copy)]
pub struct ExpansionLimits {
    /// How deeply archives and compressed streams may be nested. A `.tar.gz` counts as two levels.
    pub depth: usize,
    pub members: usize,
    /// Any file may expand to this many bytes, summed over all its layers.
    pub free_bytes: u64,
    /// A file may expand by this many more bytes for each of its own that has been read. Logs stay
    /// well below this.
    pub ratio: u64,
    pub max_bytes: u64,
}

/// How much of its limits a file has used. All its layers share one budget.
pub struct ExpansionBudget {
    limits: ExpansionLimits,
    source_bytes: Cell<u64>,
    source_error: OnceCell<io::Error>,
    expanded_bytes: Cell<u64>,
    members: Cell<usize>,
    exceeded: Cell<Option<Unchecked>>,
}

impl Default for ExpansionLimits {
    fn default() -> Self {
        Self { depth: 8, members: 500_000, free_bytes: 256 << 20, ratio: 100, max_bytes: 16 << 30 }
    }
}

impl ExpansionBudget {
    pub fn new(limits: ExpansionLimits) -> Self {
        Self {
            limits,
            source_bytes: Cell::new(0),
            source_error: OnceCell::new(),
            expanded_bytes: Cell::new(0),
            members: Cell::new(0),
            exceeded: Cell::new(None),
        }
    }

    /// Wraps the file itself, to count the bytes read from it. A read error is stored separately,
    /// since it says nothing about the content.
    pub fn source(&self, mut file: impl Read) -> impl Read {
        FnReader(move |into: &mut [u8]| match file.read(into) {
            Ok(count) => {
                self.source_bytes.update(|bytes| bytes + count as u64);
                Ok(count)
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Err(error),
            Err(error) => Err(self.source_error.get_or_init(|| error).kind().into()),
        })
    }

    /// Wraps content that is decompressed or otherwise derived from the file, to charge its bytes
    /// to the budget.
    pub fn expanded(&self, mut content: impl Read) -> impl Read {
        FnReader(move |into: &mut [u8]| {
            let count = content.read(into)?;
            self.spend(count).map(|()| count)
        })
    }

    pub fn spend(&self, bytes: usize) -> io::Result<()> {
        let ExpansionLimits { free_bytes, ratio, max_bytes, .. } = self.limits;
        let allowed = max_bytes.min(free_bytes + ratio.saturating_mul(self.source_bytes.get()));
        self.expanded_bytes.update(|expanded| expanded + bytes as u64);
        self.check(self.expanded_bytes.get() <= allowed, Unchecked::TooLarge)
    }

    pub fn count_member(&self) -> io::Result<()> {
        self.members.update(|members| members + 1);
        self.check(self.members.get() <= self.limits.members, Unchecked::TooManyMembers)
    }

    pub fn exceeded(&self) -> Option<Unchecked> {
        self.exceeded.get()
    }

    pub fn has_source_failed(&self) -> bool {
        self.source_error.get().is_some()
    }

    pub fn into_source_error(self) -> Option<io::Error> {
        self.source_error.into_inner()
    }

    /// Records `cause` unless `is_within`, and fails if any limit has been passed, now or earlier.
    /// So nothing more of the file is expanded after that.
    fn check(&self, is_within: bool, cause: Unchecked) -> io::Result<()> {
        self.exceeded.update(|earlier| earlier.or((!is_within).then_some(cause)));
        self.exceeded().map_or(Ok(()), |cause| Err(cause.into()))
    }
}
