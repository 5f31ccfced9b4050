use std::collections::HashSet;
use std::path::{Component, Path};

use drawbridge_model::{ManifestChecker, ManifestEntry};

use super::local_names::SiblingNames;

drawbridge_test_support::fuzz_targets!(names);

/// One name a line, in one folder; a line may also be a whole entry.
fn names(input: &[u8]) {
    let mut siblings = SiblingNames::default();
    let mut checker = ManifestChecker::default();
    let mut taken = HashSet::new();
    for line in String::from_utf8_lossy(input).split('\n') {
        let entry = serde_json::from_str::<ManifestEntry>(line).ok();
        entry.iter().for_each(|entry| _ = checker.add(entry));
        let name = siblings.claim(entry.as_ref().map_or(line, |entry| &entry.name), false);
        let parts: Vec<_> = Path::new(&name).components().collect();
        assert_eq!(parts, [Component::Normal(name.as_ref())]);
        assert!(name.len() <= 255 && !name.ends_with(['.', ' ']));
        assert!(
            !name.contains(|character: char| character.is_control() || "\\:".contains(character))
        );
        assert!(taken.insert(name.to_lowercase()));
    }
}
