//! Detects a file's format from its first bytes.

use memchr::memmem;

use super::Unchecked::{self, Encrypted, GitHistory};
use super::compression::Compression;
use super::office::{self, OfficePart};

#[derive(Clone, Copy)]
pub enum Format {
    /// Text, and everything else whose bytes are screened as they are, such as images, media and
    /// programs.
    Plain,
    Zip,
    Tar,
    Compressed(Compression),
    Office(OfficePart),
    /// A format that is not opened. Its raw bytes are screened, but they may not reveal its
    /// content.
    Unopened(Unchecked),
}

const fn unopened(what: &'static str) -> Format {
    Format::Unopened(Unchecked::Format(what))
}

/// Each format's signature and its offset. No signature is short enough to occur by chance in text
/// or random data.
const SIGNATURES: &[(usize, &[u8], Format)] = &[
    (0, b"PK\x03\x04", Format::Zip),
    (0, b"PK\x07\x08PK\x03\x04", Format::Zip),
    (0, b"\x1f\x8b\x08", Format::Compressed(Compression::Gzip)),
    (4, b"1AY&SY", Format::Compressed(Compression::Bzip2)),
    (0, b"\xfd7zXZ\0", Format::Compressed(Compression::Xz)),
    (0, b"\x28\xb5\x2f\xfd", Format::Compressed(Compression::Zstd)),
    // A skippable frame, as pzstd starts with.
    (0, b"\x50\x2a\x4d\x18", Format::Compressed(Compression::Zstd)),
    (0, b"7z\xbc\xaf\x27\x1c", unopened("a 7z archive")),
    (0, b"Rar!\x1a\x07", unopened("a RAR archive")),
    (0, b"MSCF\0\0\0\0", unopened("a cabinet archive")),
    (0, b"xar!\0", unopened("a xar archive")),
    (0, b"07070100", unopened("a cpio archive")),
    (0, b"07070700", unopened("a cpio archive")),
    (0, b"!<arch>\ndebian-binary", unopened("a Debian package")),
    (0, b"\xed\xab\xee\xdb", unopened("an RPM package")),
    (0, b"Cr24\x03\0", unopened("a Chrome extension")),
    (0, b"MEI\x0c\x0b\x0a\x0b\x0e", unopened("a PyInstaller program")),
    (0, b"\xef\xbe\xad\xdeNullsoftInst", unopened("an NSIS installer")),
    (0, b"\x04\x22\x4d\x18", unopened("an LZ4 file")),
    (0, b"\x02\x21\x4c\x18", unopened("an LZ4 file")),
    (0, b"mozLz40\0", unopened("an LZ4 file")),
    (0, b"LZIP\x01", unopened("an lzip file")),
    (0, b"\x5d\0\0\x80\0", unopened("an LZMA file")),
    (0, b"\x89LZO\0", unopened("an LZO file")),
    (0, b"\x1f\x9d\x90", unopened("a Unix compress file")),
    (0, b"\xff\x06\0\0sNaPpY", unopened("a Snappy file")),
    (0, b"hsqs", unopened("a disk image")),
    (0, b"QFI\xfb", unopened("a disk image")),
    (0, b"KDMV", unopened("a disk image")),
    (0, b"vhdxfile", unopened("a disk image")),
    (0, b"MSWIM\0", unopened("a disk image")),
    (0x8000, b"\x01CD001", unopened("a disk image")),
    (0, b"SQLite format 3\0", unopened("an SQLite database")),
    (0, b"\x37\x7f\x06\x82", unopened("an SQLite log")),
    (0, b"\x37\x7f\x06\x83", unopened("an SQLite log")),
    (8, b"DUCK", unopened("a DuckDB database")),
    (4, b"Standard Jet DB\0", unopened("an Access database")),
    (4, b"Standard ACE DB\0", unopened("an Access database")),
    (0, b"PGDMP\x01", unopened("a PostgreSQL dump")),
    (0, b"\x6d\xe2\x99\x81", unopened("a MongoDB dump")),
    (0, b"REDIS00", unopened("a Redis dump")),
    (0, b"TAPE\0\0", unopened("an SQL Server backup")),
    (0, b"\xfebin", unopened("a MySQL binary log")),
    (0, b"PAR1\x15", unopened("a Parquet file")),
    (0, b"Obj\x01", unopened("an Avro file")),
    (0, b"ARROW1\0\0", unopened("an Arrow file")),
    (0, b"\x89HDF\r\n\x1a\n", unopened("an HDF5 file")),
    (0, b"%PDF-", unopened("a PDF document")),
    (0, b"{\\rtf1", unopened("an RTF document")),
    (0, b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", unopened("an old or encrypted Office file")),
    (0, b"!BDN", unopened("an Outlook mailbox")),
    (0, b"PACK\0\0\0", Format::Unopened(GitHistory)),
    (0, b"# v2 git bundle\n", Format::Unopened(GitHistory)),
    (0, b"# v3 git bundle\n", Format::Unopened(GitHistory)),
    (0, b"drawbridge-backup ", Format::Unopened(Encrypted)),
    (0, b"Salted__", Format::Unopened(Encrypted)),
    (0, b"U2FsdGVkX1", Format::Unopened(Encrypted)),
    (0, b"age-encryption.org/v1\n", Format::Unopened(Encrypted)),
    (0, b"-----BEGIN AGE ENCRYPTED FILE-----", Format::Unopened(Encrypted)),
    (0, b"-----BEGIN PGP MESSAGE-----", Format::Unopened(Encrypted)),
    (0, b"\x8c\x0d\x04", Format::Unopened(Encrypted)),
    (0, b"$ANSIBLE_VAULT;", Format::Unopened(Encrypted)),
    (0, b"\0GITCRYPT\0", Format::Unopened(Encrypted)),
    (0, b"LUKS\xba\xbe", Format::Unopened(Encrypted)),
];

/// Formats with no distinctive signature, which are detected by file name if the file is not text.
const EXTENSIONS: &[(&str, Format)] = &[
    (".br", unopened("a Brotli file")),
    (".lzma", unopened("an LZMA file")),
    (".zlib", unopened("a zlib file")),
    (".dmg", unopened("a disk image")),
    (".orc", unopened("an ORC file")),
    (".ldb", unopened("a LevelDB table")),
    (".sst", unopened("a LevelDB table")),
    (".ibd", unopened("a MySQL table")),
    (".iwa", unopened("an iWork document")),
    ("xl/workbook.bin", unopened("a binary Excel workbook")),
    (".gpg", Format::Unopened(Encrypted)),
    (".pgp", Format::Unopened(Encrypted)),
];

/// Detects the format from the file's first bytes (`head`) or, failing that, from its name.
pub fn of(head: &[u8], name: &str) -> Format {
    let is_at = |offset: usize, signature: &[u8]| {
        head.get(offset) == signature.first() && head[offset..].starts_with(signature)
    };
    // Check for tar first, because it starts with a file name, which can look like any signature.
    if is_tar(head) {
        Format::Tar
    } else if let Some((.., format)) = SIGNATURES.iter().find(|(at, bytes, _)| is_at(*at, bytes)) {
        *format
    } else if is_sql_dump(head) {
        unopened("an SQL dump")
    } else if let Some(part) = office::part_of(head) {
        Format::Office(part)
    } else if is_git_object(head, name) {
        Format::Unopened(GitHistory)
    } else {
        let is_binary = || str::from_utf8(head).is_err_and(|error| error.error_len().is_some());
        let by_name = EXTENSIONS.iter().find(|(ending, _)| name.ends_with(ending) && is_binary());
        by_name.map_or(Format::Plain, |(_, format)| *format)
    }
}

/// Recognises a tar header by its checksum, because the oldest tar format has no signature.
fn is_tar(head: &[u8]) -> bool {
    head.get(..512).filter(|block| block[148..156].contains(&0)).is_some_and(|block| {
        let mut header = tar::Header::from_byte_slice(block).clone();
        let stated = header.cksum().ok();
        header.set_cksum();
        stated == header.cksum().ok()
    })
}

/// Recognises an SQL dump. Although it is text, it counts as unchecked, because its rows may come
/// without their columns' names, or contain whole files.
fn is_sql_dump(head: &[u8]) -> bool {
    let titles =
        ["-- PostgreSQL database", "-- MySQL dump", "-- MariaDB dump", "-- phpMyAdmin SQL"];
    let has = |title: &&str| memmem::find(&head[..head.len().min(128)], title.as_bytes()).is_some();
    (head.starts_with(b"--") || head.starts_with(b"/*")) && titles.iter().any(has)
        || head.starts_with(b"PRAGMA foreign_keys=OFF;\nBEGIN TRANSACTION;\n")
}

/// Recognises a loose git object: zlib data at `objects/ab/cdef…`.
fn is_git_object(head: &[u8], name: &str) -> bool {
    let is_hex = |part: &str| part.bytes().all(|byte| byte.is_ascii_hexdigit());
    let mut parts = name.rsplit(['/', '\\']);
    head.starts_with(b"\x78")
        && parts.next().is_some_and(|file| matches!(file.len(), 38 | 62) && is_hex(file))
        && parts.next().is_some_and(|folder| folder.len() == 2 && is_hex(folder))
}
