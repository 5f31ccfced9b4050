//! Reads and writes git's objects. An object that a partial clone lacks is never fetched.

use std::fs;
use std::io::{self, BufRead, ErrorKind, Read, Write};

use data_encoding::HEXLOWER;
use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};

use super::{Process, Repository};

const PRINT_CONTENTS: &str = "--batch=%(objectsize)";

/// A running `git cat-file`, which returns objects one at a time.
pub struct Objects(Process);

impl Objects {
    pub fn contents(repository: &Repository) -> io::Result<Self> {
        Process::start(&mut repository.git(&["cat-file", PRINT_CONTENTS])).map(Self)
    }

    pub fn read(&mut self, id: &str, limit: u64) -> io::Result<Vec<u8>> {
        writeln!(self.0.input, "{id}")?;
        self.0.input.flush()?;
        read_next(&mut self.0.output, |content| {
            let mut content = content.ok_or(ErrorKind::NotFound)?;
            if content.limit() > limit {
                return Err(ErrorKind::FileTooLarge.into());
            }
            let mut bytes = Vec::new();
            content.read_to_end(&mut bytes).map(|_| bytes)
        })?
    }
}

/// Passes git's next object to `visit`, or `None` if it is missing. Whatever `visit` does, the output
/// is then at the start of the following one.
fn read_next<T>(
    output: &mut impl BufRead,
    visit: impl FnOnce(Option<io::Take<&mut dyn Read>>) -> T,
) -> io::Result<T> {
    let mut line = String::new();
    output.read_line(&mut line)?;
    let Ok(size) = line.trim().parse::<u64>() else {
        return if line.ends_with(" missing\n") { Ok(visit(None)) } else { Err(damaged()) };
    };
    // The content is followed by a newline.
    let mut rest = output.take(size + 1);
    let visited = visit(Some((&mut rest as &mut dyn Read).take(size)));
    io::copy(&mut rest, &mut io::sink())?;
    if rest.limit() > 0 { Err(damaged()) } else { Ok(visited) }
}

impl Repository {
    /// Calls `visit` with each object's index and content, which is `None` if it is missing. Git gets
    /// all the ids at once, so it never waits and can buffer its output.
    pub(super) fn read_objects(
        &self,
        ids: &[&str],
        mut visit: impl FnMut(usize, Option<io::Take<&mut dyn Read>>) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut command = self.git(&["cat-file", "--buffer", PRINT_CONTENTS]);
        std::thread::scope(|scope| {
            // Dropping this ends git, and so the writing thread, even if `visit` fails.
            let mut git = Process::start(&mut command)?;
            let mut input = git.input;
            scope.spawn(move || ids.iter().try_for_each(|id| writeln!(input, "{id}")));
            (0..ids.len())
                .try_for_each(|index| read_next(&mut git.output, |content| visit(index, content))?)
        })
    }

    /// The id that an object of this kind and content has.
    pub fn id_of(&self, kind: &str, mut content: io::Take<impl Read>) -> io::Result<String> {
        let mut hash =
            Context::new(if self.uses_sha256 { &SHA256 } else { &SHA1_FOR_LEGACY_USE_ONLY });
        hash.update(format!("{kind} {}\0", content.limit()).as_bytes());
        let mut buffer = [0; 32 * 1024];
        while let read @ 1.. = content.read(&mut buffer)? {
            hash.update(&buffer[..read]);
        }
        Ok(HEXLOWER.encode(hash.finish().as_ref()))
    }

    /// Writes an object to the scratch repository, never to the person's, and returns its id.
    pub(super) fn write_object(&self, kind: &str, content: &[u8]) -> io::Result<String> {
        let id = self.id_of(kind, content.take(content.len() as u64))?;
        let folder = self.scratch.path().join("objects").join(&id[..2]);
        let object = [format!("{kind} {}\0", content.len()).as_bytes(), content].concat();
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(&id[2..]), miniz_oxide::deflate::compress_to_vec_zlib(&object, 1))?;
        Ok(id)
    }
}

pub fn damaged() -> io::Error {
    io::Error::other("git cannot read the repository's objects; `git fsck` there shows why")
}
