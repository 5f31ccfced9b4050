//! The fuzz targets. `tests/fuzz/run` drives one with libFuzzer, and the test replays the saved cases.

type Target = fn(&[u8]);

const TARGETS: [(&str, Target); 11] = [
    ("frames", crate::exchange::fuzz::frames),
    ("invites", invites),
    ("records", crate::net::fuzz::records),
    ("hooks", crate::guard::fuzz::hooks),
    ("commands", crate::guard::fuzz::commands),
    ("edits", crate::guard::fuzz::edits),
    ("patches", crate::workplace::fuzz::patches),
    ("names", crate::files::fuzz::names),
    ("code", crate::gate::fuzz::code),
    ("screens", screens),
    ("archives", archives),
];

#[cfg(feature = "fuzz")]
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    static TARGET: std::sync::LazyLock<Target> = std::sync::LazyLock::new(|| {
        let wanted = std::env::var("FUZZ_TARGET").unwrap();
        TARGETS.into_iter().find(|(name, _)| *name == wanted).expect("no such target").1
    });
    TARGET(input);
});

#[cfg(not(feature = "fuzz"))]
#[test]
fn the_saved_cases_pass() {
    for (name, target) in TARGETS {
        let path = format!("{}/tests/fuzz/{name}.cases", env!("CARGO_MANIFEST_DIR"));
        let cases = std::fs::read_to_string(path).unwrap();
        assert!(!cases.is_empty());
        for case in cases.lines() {
            let input: Vec<u8> = percent_encoding::percent_decode_str(case).collect();
            assert!(std::panic::catch_unwind(|| target(&input)).is_ok(), "{name}: {case}");
        }
    }
}

/// As pasted text, and as the bytes of a code with a sound checksum, which no mutation would hit.
fn invites(input: &[u8]) {
    use crate::model::{Invite, RelayAddress};

    let pasted = String::from_utf8_lossy(input);
    let packed = Invite::pack([&[0], &input[..input.len().min(1000)]].concat());
    for invite in [&*pasted, &packed].into_iter().flat_map(Invite::find) {
        assert_eq!(Invite::find(&invite.code()), Ok(invite));
    }
    if let Ok(relay) = pasted.parse::<RelayAddress>() {
        assert_eq!(relay.to_string().parse(), Ok(relay));
    }
}

fn screens(input: &[u8]) {
    use crate::screen::{self, Screen};

    let text = String::from_utf8_lossy(input);
    for span in screen::spans_of(&screen::flags(&Screen::ALL, &[&text])) {
        assert!(text.get(span.start..span.end).is_some());
    }
    screen::without_secrets(&text);
}

/// The screen must read every byte, since its reading is what hashes a file.
fn archives(mut input: &[u8]) {
    let mut screen = crate::screen::FileScreen::default();
    screen.read(&mut input, "file".as_ref(), |_, inside| drop(inside.shown())).unwrap();
    assert!(input.is_empty());
}
