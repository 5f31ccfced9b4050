//! Reads and writes git's objects. An object that a partial clone lacks is never fetched.

use std::fs;
use std::io::{self, BufRead, ErrorKind, Read, Write};

use data_encoding::HEXLOWER;
use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};

use super::{Process, Repository};

/// Small enough for any system's pipe, so that sending a batch never waits for git to be read.
const IDS_PER_BATCH: usize = 60;

pub struct Objects(Process);

impl Objects {
    pub fn contents(repository: &Repository) -> io::Result<Self> {
        Process::start(&mut repository.git(&["cat-file", "--batch=%(objectsize)"])).map(Self)
    }

    /// Calls `visit` with each object's index and content, which is `None` if it is missing.
    pub fn read_each(
        &mut self,
        ids: &[&str],
        mut visit: impl FnMut(usize, Option<io::Take<&mut dyn Read>>) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut line = String::new();
        for index in 0..ids.len() {
            if index % IDS_PER_BATCH == 0 {
                for id in ids[index..].iter().take(IDS_PER_BATCH) {
                    writeln!(self.0.input, "{id}")?;
                }
                self.0.input.flush()?;
            }
            line.clear();
            self.0.output.read_line(&mut line)?;
            match line.trim().parse::<u64>() {
                Ok(size) => {
                    // The content is followed by a newline.
                    let mut rest = (&mut self.0.output).take(size + 1);
                    visit(index, Some((&mut rest as &mut dyn Read).take(size)))?;
                    io::copy(&mut rest, &mut io::sink())?;
                    if rest.limit() > 0 {
                        return Err(damaged());
                    }
                }
                Err(_) if line.ends_with(" missing\n") => visit(index, None)?,
                Err(_) => return Err(damaged()),
            }
        }
        Ok(())
    }

    pub fn read(&mut self, id: &str, limit: u64) -> io::Result<Vec<u8>> {
        let mut result = Err(ErrorKind::NotFound.into());
        self.read_each(&[id], |_, content| {
            let Some(mut content) = content else { return Ok(()) };
            let mut bytes = Vec::new();
            result = match content.limit() > limit {
                true => Err(ErrorKind::FileTooLarge.into()),
                false => content.read_to_end(&mut bytes).map(|_| bytes),
            };
            Ok(())
        })?;
        result
    }
}

impl Repository {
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

    /// Writes to the scratch repository only.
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
