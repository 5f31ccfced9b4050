use std::io::Write;

use ruzstd::encoding::CompressionLevel;

use super::*;

const SECRET: &[u8] = b"ok\nDB_PASSWORD=Falcon2931\n";
/// [`SECRET`] from `xz -0`. The library's encoder is not built.
const XZ: &str = "fd377a585a000004e6d6b446020021010c0000008f98419c0100196f6b0a44425f50415353574f52\
    443d46616c636f6e323933310a00000055b89d5c80d3b1640001321a201894301fb6f37d010000000004595a";

/// How a zip stores a member: its method, and its flags.
type Storage = (u8, u8);
const STORED: Storage = (0, 0);
const DEFLATED: Storage = (8, 0);
/// With the size after the content, as a writer that cannot seek gives it.
const STORED_UNSIZED: Storage = (0, 8);
const DEFLATED_UNSIZED: Storage = (8, 8);
const ENCRYPTED: Storage = (0, 1);

fn zip((method, flags): Storage, members: &[(&str, &[u8])]) -> Vec<u8> {
    let (mut archive, mut directory) = (Vec::new(), Vec::new());
    for (name, content) in members {
        let mut checksum = flate2::Crc::new();
        checksum.update(content);
        let stored = match method {
            8 => miniz_oxide::deflate::compress_to_vec(content, 1),
            _ => content.to_vec(),
        };
        let sizes = [checksum.sum(), stored.len() as u32, content.len() as u32];
        let sizes = sizes.map(u32::to_le_bytes).concat();
        let (early, late) = match flags & 8 {
            0 => (sizes, Vec::new()),
            _ => (vec![0; 12], [b"PK\x07\x08", &sizes[..]].concat()),
        };
        let (name, lengths) = (name.as_bytes(), (name.len() as u32).to_le_bytes());
        let header = [&[20, 0, flags, 0, method, 0, 0, 0, 0, 0], &early[..], &lengths].concat();
        archive.extend([b"PK\x03\x04", &header[..], name, &stored, &late].concat());
        directory.extend([b"PK\x01\x02\x14\0", &header[..], &[0; 14], name].concat());
    }
    [&archive[..], &directory, b"PK\x05\x06", &[0; 18]].concat()
}

fn tar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ::tar::Builder::new(Vec::new());
    for (name, content) in members {
        let mut header = ::tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, name, *content).unwrap();
    }
    archive.into_inner().unwrap()
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

fn compressed_secrets() -> [Vec<u8>; 4] {
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bzip2.write_all(SECRET).unwrap();
    let zstd = ruzstd::encoding::compress_to_vec(SECRET, CompressionLevel::Fastest);
    let xz = data_encoding::HEXLOWER.decode(XZ.as_bytes()).unwrap();
    [gzip(SECRET), bzip2.finish().unwrap(), zstd, xz]
}

fn found_with(limits: ExpansionLimits, name: &str, mut file: &[u8]) -> Vec<String> {
    let mut all = Vec::new();
    let mut screen = FileScreen { limits, ..FileScreen::default() };
    let read = screen.read(&mut file, name.as_ref(), |found, inside| {
        let inside = inside.shown().unwrap_or_default();
        all.push(match found {
            ScreenFinding::Secret(secret) => format!("{inside}:{} {}", secret.line, secret.rule.id),
            ScreenFinding::Unchecked(cause) => format!("{inside} {cause:?}"),
        });
    });
    assert!(read.is_ok() && file.is_empty());
    all
}

fn found(file: &[u8]) -> Vec<String> {
    found_with(ExpansionLimits::default(), "file", file)
}

#[test]
fn each_compression_is_opened_with_the_streams_and_padding_after_its_first() {
    for stream in compressed_secrets() {
        let file = [&stream[..], &stream, &[0; 600]].concat();
        assert_eq!(found(&file), [":2 secret.assignment", ":4 secret.assignment"]);
    }
}

#[test]
fn archives_are_opened_within_each_other() {
    let padding = vec![b'\n'; 65_500];
    for storage in [STORED, DEFLATED, STORED_UNSIZED, DEFLATED_UNSIZED] {
        let jar = zip(storage, &[("a", b""), ("b", &padding), ("db.properties", SECRET)]);
        let war = zip(storage, &[("lib/", b""), ("lib/app.jar", &jar)]);
        let script = [b"#!/bin/sh\n", &war[..]].concat();
        let file = gzip(&[tar(&[("first", b"ok")]), tar(&[("run", &script)])].concat());
        assert_eq!(found(&file), ["run/lib/app.jar/db.properties:2 secret.assignment"]);
    }
}

#[test]
fn archives_are_opened_wherever_they_lie_in_other_data() {
    let members: [(&str, &[u8]); 1] = [("a", SECRET)];
    let archives = [zip(DEFLATED, &members), zip(DEFLATED_UNSIZED, &members), tar(&members)];
    let streams = compressed_secrets().map(|stream| (stream, ""));
    for (archive, name) in archives.map(|archive| (archive, "a")).into_iter().chain(streams) {
        // The longer lengths put the archive's header across the end of a buffer.
        for length in [0, 65_000, 65_300, 65_525] {
            let image = [b"\x89PNG\r\n\x1a\n", &vec![0xee; length][..]].concat();
            let file = [&image[..], &archive, b"\xee\xee", &archive, b" token=Xk9fQ2mZx7VbT4nLp8"];
            let inside = format!("{name}:2 secret.assignment");
            assert_eq!(
                found(&file.concat()),
                [&inside, &inside, ":1 secret.assignment"],
                "{length}"
            );
        }
    }
    let after_zip = [zip(STORED, &[("a", b"ok")]), gzip(SECRET)].concat();
    assert_eq!(found(&after_zip), [":2 secret.assignment"]);
    assert_eq!(found(&[b"MZ", &gzip(SECRET)[..20]].concat()), [" Damaged"]);
    let seven_zip =
        [&b"MZ7z\xbc\xaf\x27\x1c\0\x04crc!\x40"[..], &[0; 7], &[0x20], &[0; 7]].concat();
    assert_eq!(found(&seven_zip), [" Format(\"a 7z archive\")"]);
}

#[test]
fn a_signature_alone_is_no_archive_and_hides_nothing() {
    let signatures: [&[u8]; 6] = [
        b"PK\x03\x04",
        b"ustar\0",
        b"\x1f\x8b\x08\0\0\0\0\0\0\x03",
        b"BZh91AY&SY",
        b"\xfd7zXZ\0\0",
        b"\x28\xb5\x2f\xfd",
    ];
    for signature in signatures {
        let program = [&[0xee; 300][..], signature, &[0xff; 40], SECRET].concat();
        assert_eq!(found(&program), [":2 secret.assignment"], "{signature:?}");
    }
}

#[test]
fn a_zip_may_still_hold_an_earlier_directory() {
    let file = zip(STORED, &[("a", b"ok")]);
    let directory = memchr::memmem::find(&file, b"PK\x01\x02").unwrap();
    assert_eq!(found(&[&file[..], &file[directory..]].concat()), [""; 0]);
}

#[test]
fn members_count_by_name_and_their_names_are_safe_to_show() {
    let members: [(&str, &[u8]); 5] = [
        ("app/.env", b"A=1"),
        ("app/.env.example", b"A=1"),
        ("home/.ssh/config", b""),
        ("id_rsa.gz", &gzip(b"")),
        ("\u{1b}[2J\u{202e}password=Falcon2931", b""),
    ];
    for archive in [zip(DEFLATED, &members), tar(&members)] {
        let expected = [
            "app/.env:1 secret.file_name",
            "home/.ssh/config:1 secret.file_place",
            "id_rsa.gz:1 secret.file_name",
            "\u{fffd}[2J\u{fffd}password=[secret removed]:1 secret.assignment",
        ];
        assert_eq!(found(&archive), expected);
    }
}

#[test]
fn office_files_are_read_as_their_text_and_tables() {
    let fixture = |name: &str| {
        let folder = drawbridge_test_support::test_data("fixtures/office");
        found(&std::fs::read(folder.join(name)).unwrap())
    };
    assert_eq!(fixture("split-token.docx"), ["word/document.xml:1 secret.github"]);
    assert_eq!(fixture("password-column.xlsx"), ["xl/worksheets/sheet1.xml:39 secret.column"]);
    assert_eq!(fixture("password-column.ods"), ["content.xml:39 secret.column"]);
    assert_eq!(fixture("encrypted.ods"), ["META-INF/manifest.xml Encrypted"]);

    let part = |root: &str, content: &str| {
        let xml = format!("<{root} xmlns='http://schemas.openxmlformats.org/a'>{content}</{root}>");
        found(&zip(DEFLATED, &[("part", xml.as_bytes())]))
    };
    assert_eq!(
        part("document", "<p>token = “Xk&#57;fQ2mZx7VbT4nLp8”</p>"),
        ["part:1 secret.assignment"]
    );
    assert_eq!(part("document", "<a href='ftp://bob:hunter2@nas'/>"), ["part:2 secret.url"]);
    assert_eq!(part("sst", "<si><t>password=Falcon2931</t></si>"), ["part:1 secret.assignment"]);
    assert_eq!(part("document", &"<p>".repeat(2000)), ["part TooLarge"]);
}

#[test]
fn what_cannot_be_read_is_reported_and_what_follows_it_is_still_read() {
    let object = format!("a/.git/objects/ab/{}", "c".repeat(38));
    let encoded = data_encoding::BASE64.encode(&gzip(SECRET));
    let file = tar(&[
        ("locked.zip", &zip(ENCRYPTED, &[("a", b"noise")])),
        ("rare.zip", &zip((14, 0), &[("a", b"noise")])),
        (&object, b"\x78\x01"),
        ("a.db", b"SQLite format 3\0 password=Falcon2931 "),
        ("a.sql", b"--\n-- PostgreSQL database dump\n--\n"),
        ("a.br", b"\x1b\xff\xff"),
        ("text.br", b"Bom dia"),
        ("a.png", b"\x89PNG\r\n\x1a\n"),
        ("a.txt", encoded.as_bytes()),
    ]);
    let expected = [
        "locked.zip/a Encrypted",
        "rare.zip/a Format(\"a zip member with a rare kind of compression\")",
        &format!("{object} GitHistory"),
        "a.db Format(\"an SQLite database\")",
        "a.db:1 secret.assignment",
        "a.sql Format(\"an SQL dump\")",
        "a.br Format(\"a Brotli file\")",
        "a.txt Encoded",
    ];
    assert_eq!(found(&file), expected);
}

#[test]
fn no_cut_and_no_changed_byte_lets_an_archive_pass_as_clean() {
    let members: [(&str, &[u8]); 2] = [("a", b"ok"), ("b", SECRET)];
    let zips = [DEFLATED, DEFLATED_UNSIZED, STORED_UNSIZED].map(|storage| zip(storage, &members));
    for file in compressed_secrets().into_iter().chain(zips).chain([gzip(&tar(&members))]) {
        // Without its signature, the file is no longer recognised as an archive.
        for at in 10..file.len() {
            let mut changed = file.clone();
            changed[at] ^= 0x55;
            assert!(!found(&file[..at]).is_empty() && !found(&changed).is_empty(), "{at} {file:?}");
        }
    }
}

#[test]
fn each_limit_stops_the_reading_and_says_so() {
    let limits =
        ExpansionLimits { depth: 3, members: 3, free_bytes: 10_000, ratio: 10, max_bytes: 100_000 };
    let found = |file: &[u8]| found_with(limits, "file", file);
    let nested = |depth| (0..depth).fold(SECRET.to_vec(), |content, _| gzip(&content));
    assert_eq!(found(&nested(3)), [":2 secret.assignment"]);
    assert_eq!(found(&nested(4)), [" TooDeep"]);
    assert_eq!(found(&tar(&[("a", &b"ok"[..]); 3])), [""; 0]);
    assert_eq!(found(&tar(&[("a", &b"ok"[..]); 4])), [" TooManyMembers"]);

    let log = |lines| gzip(String::from_iter((0..lines).map(|at| format!("{at}\n"))).as_bytes());
    assert_eq!(found(&log(10_000)), [""; 0]);
    assert_eq!(found(&log(30_000)), [" TooLarge"]);
    assert_eq!(found(&zip(DEFLATED, &[("a", &[0; 50_000]), ("b", b"ok")])), ["a TooLarge"]);
    assert_eq!(found(&gzip(b"").repeat(100)), [" TooLarge"]);
    let long_name = tar(&[(&"a".repeat(5 << 20), b"")]);
    assert!(
        found_with(ExpansionLimits::default(), "file", &long_name)
            .contains(&" TooLarge".to_owned())
    );
}

#[test]
fn a_failed_read_is_an_error_and_says_nothing_of_the_content() {
    let failing = input::FnReader(|_: &mut [u8]| Err(io::Error::other("cancelled")));
    let file = gzip(b"ok");
    let read = FileScreen::default().read(file[..12].chain(failing), "a".as_ref(), |_, _| panic!());
    assert_eq!(read.unwrap_err().to_string(), "cancelled");
}
