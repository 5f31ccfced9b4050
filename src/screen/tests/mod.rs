mod disguises;
mod examples;
mod files;
mod requests;
mod secrets;
mod streams;

use super::*;

const INCOMING: [Screen; 3] = [Screen::AsksForSecret, Screen::AsksForChange, Screen::Takeover];
const EVERY_INCOMING: [Screen; 5] = [
    Screen::AsksForSecret,
    Screen::AsksForChange,
    Screen::Takeover,
    Screen::UnknownLanguage,
    Screen::RunsInstaller,
];

fn fired(screens: &[Screen], text: &str) -> Vec<String> {
    every_flag(screens, &[text]).into_iter().map(|flag| flag.rule).collect()
}

fn marked<'a>(screens: &[Screen], text: &'a str) -> Vec<&'a str> {
    spans_of(&flags(screens, &[text])).iter().map(|span| &text[span.start..span.end]).collect()
}

#[test]
fn the_table_is_well_formed_and_every_rule_has_an_example() {
    let examples = examples::REQUESTS.iter().chain(examples::SECRETS).chain(files::EXAMPLES);
    let rules = table::rules();
    for rule in rules {
        let id = &rule.id;
        let has_own_test = id == "secret.known_value";
        assert!(has_own_test || examples.clone().any(|(own, _)| own == id), "{id} has no example");
        assert_eq!(rules.iter().filter(|other| other.id == *id).count(), 1, "{id}");
        // A value is read past the reach, and must stay inside the window too.
        let is_named = rule.judge.reads_name();
        assert!(rule.reach.map_or(!is_named, |reach| reach <= shapes::AHEAD / 2), "{id}");
        assert!(rule.reason.ends_with('.'), "{id}");
        assert_eq!(rule.cues.is_empty(), rule.then.is_none(), "{id}");
        assert!(
            rule.cues.iter().all(|cue| (1..=shapes::MAX_CUE_BYTES).contains(&cue.len())),
            "{id}"
        );
    }
}
