use crate::{FileScreen, Screen};

drawbridge_test_support::fuzz_targets!(screens, archives);

fn screens(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    for span in crate::spans_of(&crate::flags(&Screen::ALL, &[&text])) {
        assert!(text.get(span.start..span.end).is_some());
    }
    crate::without_secrets(&text);
}

/// The screen must read every byte, since its reading is what hashes a file.
fn archives(mut input: &[u8]) {
    let mut screen = FileScreen::default();
    screen.read(&mut input, "file".as_ref(), |_, inside| drop(inside.shown())).unwrap();
    assert!(input.is_empty());
}
