//! The streaming scan: neither reads, nor windows, nor encodings change what it finds.

use std::io::{self, Read};

use proptest::prelude::*;
use proptest::sample::select;

use super::examples::{SECRETS, secret_example};
use super::*;

/// Gives its bytes in reads of the given lengths.
struct Trickle<'a>(&'a [u8], std::iter::Cycle<std::slice::Iter<'a, usize>>);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min(*self.1.next().unwrap());
        self.0.read(&mut buffer[..length])
    }
}

fn found(mut reader: SecretReader, source: impl Read) -> Vec<(&'static str, usize)> {
    let mut found = Vec::new();
    reader.read(source, |secret| found.push((secret.rule.id.as_str(), secret.line))).unwrap();
    found
}

/// What the scan of a whole text in memory finds.
fn expected(text: &str) -> Vec<(&'static str, usize)> {
    let hits = shapes::find(Screen::HoldsSecret, text).into_iter();
    hits.map(|hit| (hit.rule.id.as_str(), 1 + text[..hit.range.start].matches('\n').count()))
        .collect()
}

fn filler(bytes: usize) -> String {
    "let key = token(pass);\n".chars().cycle().take(bytes).chain(['\n']).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..drawbridge_test_support::seeded() })]

    #[test]
    fn where_reads_and_windows_end_makes_no_difference(
        parts in prop::collection::vec((select(SECRETS), 0..3000_usize), 1..12),
        step in 1..300_usize,
        reads in prop::collection::vec(1..5000_usize, 1..8),
    ) {
        let planted = parts.iter().map(|((_, template), gap)| filler(*gap) + &secret_example(template, 1).0 + "\n.");
        // The window first moves once it is full.
        let text = filler(2000) + &planted.collect::<String>() + &filler(20_000);
        let source = Trickle(text.as_bytes(), reads.iter().cycle());
        prop_assert!(expected(&text).len() >= parts.len());
        prop_assert_eq!(found(shapes::with_step(step), source), expected(&text));
    }
}

#[test]
fn no_secret_is_lost_where_every_end_of_a_window_cuts_one() {
    let text = examples::fill("eyJhbGciOiJIUzI1NiJ9.eyJ‹a20›.‹a43›\n", 1).repeat(5000);
    let on_every_line = Vec::from_iter((1..=5000).map(|line| ("secret.jwt", line)));
    for reader in [SecretReader::default(), shapes::with_step(101)] {
        assert!(found(reader, text.as_bytes()) == on_every_line);
    }
}

#[test]
fn every_encoding_gives_the_same_findings() {
    let text = examples::fill("first é\r\nghp_‹a36›\r\npassword = \"‹a16›\"\r\n", 1);
    let marked = format!("\u{feff}上{text}");
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let encodings: [Vec<u8>; 7] = [
        text.clone().into(),
        marked.clone().into(),
        text.chars().map(|c| c as u8).collect(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(&text, u16::to_le_bytes),
        utf16(&text, u16::to_be_bytes),
    ];
    for bytes in encodings {
        let found = found(SecretReader::default(), Trickle(&bytes, [1, 3].iter().cycle()));
        assert_eq!(found, [("secret.github", 2), ("secret.assignment", 3)], "{bytes:?}");
    }
}

#[test]
fn nulls_still_part_the_strings_of_a_binary_file() {
    let bytes = examples::fill("A=b\0AKIA‹U16›\0Next", 1);
    assert_eq!(found(SecretReader::default(), bytes.as_bytes()), [("secret.aws", 1)]);
}

#[test]
fn a_failed_read_is_an_error_and_not_a_clean_result() {
    let folder = tempfile::tempdir().unwrap();
    let write_only = std::fs::File::create(folder.path().join("a")).unwrap();
    assert!(SecretReader::default().read(write_only, |_| {}).is_err());
}

#[test]
fn a_table_and_a_block_of_base64_run_on_through_many_windows() {
    let rows = "bob,\"two\nlines\",\n".repeat(3000);
    let table = format!("\u{feff}user,note,password\n{rows}eve,,marmalade\n{rows}al,,hunter2");
    let settings = ("A=1\n".repeat(57 * 100 - 6) + "DB_PASSWORD=Falcon29312\n").repeat(3);
    let block = data_encoding::BASE64_MIME.encode(settings.as_bytes());
    for step in [997, 100_000] {
        let found = |text: &str| found(shapes::with_step(step), text.as_bytes());
        assert_eq!(found(&table), [6002, 12_003].map(|line| ("secret.column", line)));
        for (headings, row, last) in [
            ("INSERT INTO a (b, password) VALUES", "('b,', NULL),", "('c', 'marmalade')"),
            ("user  password", "bob   -", "eve   marmalade"),
            ("<tr><th>a<th>password</th>", "<tr><td>b<td>", "<tr><td>c<td>marmalade"),
        ] {
            let found = found(&format!("{headings}\n{}{last}", format!("{row}\n").repeat(6000)));
            assert!(matches!(found[..], [(_, 6002)]), "{headings} {found:?}");
        }
        assert_eq!(found(&block), [400, 800, 1200].map(|line| ("secret.base64", line)));
    }
}

#[test]
fn colour_codes_hide_no_password_wherever_a_read_or_a_window_cuts_them() {
    let lines = [
        "{ password: \x1b[32m'‹a14›'\x1b[39m }",
        "INFO login \x1b[3mpassword\x1b[0m\x1b[2m=\x1b[0m‹a14›",
        "login \x1b[38:5:36mpassword\x1b(B\x1b[m=\x1b[35m‹a14›\x1b[0m",
        "db_\x1b[01;31m\x1b[Kpassword\x1b[m\x1b[K=‹a14›",
        r#"{"log":"{ password: \u001b[32m'‹a14›'\u001b[39m }\n"}"#,
    ];
    let text = examples::fill(&(lines.join("\n") + "\n"), 1);
    assert_eq!(secrets_in(&text).len(), lines.len());
    let text = text.repeat(400);
    for (step, reads) in [(101, &[1, 2, 7][..]), (100_000, &[5000])] {
        let found = found(shapes::with_step(step), Trickle(text.as_bytes(), reads.iter().cycle()));
        assert!(found.iter().map(|(_, line)| *line).eq(1..=2000), "{found:?}");
    }
}

#[test]
fn every_value_of_a_kubernetes_secret_counts_unless_it_stands_for_one() {
    let lines = |text: &str| {
        let found = found(SecretReader::default(), text.replace('§', "aHVudGVyMg==").as_bytes());
        Vec::from_iter(found.into_iter().map(|(_, line)| line))
    };
    let long = examples::fill("‹b40000›", 1);
    for (text, expected) in [
        ("data:\r\n  a: §\r\n\r\n  # b\r\n  b: '§'\r\nkind: Secret\r\n", &[2, 5][..]),
        ("kind: \"Secret\"\nstringData:\n{{- if .a }}\n  a: marmalade\n  b: |\n    c\n", &[4, 6]),
        ("items:\n- data:\n    a: §\n  kind: Secret\n- data:\n    a: §\n  kind: ConfigMap", &[3]),
        ("data:\n  a: §\n---\nkind: Secret\ndata: {a: §}\n---\ndata:\n  a: §", &[5]),
        ("@@ -0,0 +1,3 @@\n+kind: Secret\n+data:\n+  a: §\n", &[4]),
        ("{\n \"data\": {\n  \"a\": \"§\"\n },\n \"kind\": \"Secret\"\n}", &[3]),
        ("{\n  kind: 'Secret',\n  data: { a: variable,\n b: '§' },\n}", &[4]),
        (&format!("data:\n  a: {long}\n  b: §\nkind: Secret\n"), &[2, 3]),
        (&format!("kind: Secret\ndata:\n  a: {long}\n"), &[3]),
        ("kind: ConfigMap\ndata:\n  a: §\n---\nkind: SecretStore\ndata:\n  a: §", &[]),
        ("kind: SealedSecret\nspec:\n  encryptedData:\n    a: §", &[]),
        ("kind: Gateway\nrefs:\n- kind: Secret\n  name: a\ndata:\n  a: §", &[]),
        ("kind: Secret\ndata:\n  a: {{ .a | b64enc }}\n  b: ${B}\n  c: <Base64>\n  d: \"\"", &[]),
        ("kind: Secret\ndata:\n  a: Y2hhbmdlbWU=\n  b: ENC[AES256_GCM,data:§]\n  c:", &[]),
    ] {
        assert_eq!(lines(text), expected, "{text:.200}");
    }
}
