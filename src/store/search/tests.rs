use drawbridge_model::{Decision, Text};
use proptest::prelude::*;

use super::index::Index;
use super::words::{folded, words};

/// Title, decision, why and tag.
fn index_of(rows: &[[&str; 4]]) -> Index<usize> {
    let mut index = Index::default();
    for (key, row) in rows.iter().enumerate() {
        let [title, decision, why, tag] = row.map(|text| Text::from_unchecked(text.to_owned()));
        let (alternatives, sources) = Default::default();
        index.add(key, &Decision { title, decision, why, alternatives, sources, tags: vec![tag] });
    }
    index
}

fn titles(titles: &[&str]) -> Index<usize> {
    index_of(&titles.iter().map(|title| [title, "", "", ""]).collect::<Vec<_>>())
}

fn find(index: &Index<usize>, query: &str) -> Vec<usize> {
    index.search(query, |_| true)
}

#[test]
fn title_and_tags_count_most_then_the_decision_then_the_rest() {
    let index = index_of(&[
        ["kafka", "x", "x", "x"],
        ["x", "x", "x", "kafka"],
        ["x", "kafka", "x", "x"],
        ["x", "x", "kafka", "x"],
        ["x", "x", "x", "x"],
    ]);
    assert_eq!(find(&index, "kafka"), [1, 0, 2, 3]);
}

#[test]
fn rare_words_and_more_words_rank_higher() {
    let index = titles(&["use redis", "redis cache", "use cache", "use postgres", "use queues"]);
    assert_eq!(find(&index, "use redis")[..2], [0, 1]);
}

#[test]
fn a_prefix_matches_but_the_whole_word_ranks_first() {
    let index = titles(&["log", "login", "catalog"]);
    assert_eq!(find(&index, "log"), [0, 1]);
    assert!(find(&index, "l").is_empty());
}

#[test]
fn the_forms_of_a_word_find_each_other_but_the_typed_one_ranks_first() {
    let index = titles(&["retry", "retries", "retrospective", "cache", "caching", "queues"]);
    assert_eq!(find(&index, "retries"), [1, 0]);
    assert_eq!(find(&index, "retry"), [0, 1]);
    assert_eq!(find(&index, "cached"), [4, 3]);
    assert_eq!(find(&index, "queue"), [5]);
}

#[test]
fn spellings_of_one_word_find_each_other() {
    for (written, typed) in [
        ("Café", "cafe"),
        ("cafe\u{301}", "CAFÉ"),
        ("Straße", "STRASSE"),
        ("İstanbul", "istanbul"),
        ("ΟΔΟΣ", "οδός"),
        ("ＡＰＩ", "api"),
        ("retry_policy", "policy"),
        ("\u{feff}first", "first"),
        ("फ़ाइल", "फाइल"),
        ("पाँच", "पांच"),
    ] {
        assert_eq!(find(&titles(&[written, "other"]), typed), [0], "{written}");
        assert_eq!(find(&titles(&[typed, "other"]), written), [0], "{typed}");
    }
}

#[test]
fn chinese_is_found_inside_a_sentence() {
    let index = titles(&["我们选择了PostgreSQL数据库作为存储", "根据数量调整仓库", "缓存"]);
    assert_eq!(find(&index, "数据库"), [0]);
    assert_eq!(find(&index, "postgres"), [0]);
    assert_eq!(find(&index, "为什么用这个数据库？"), [0]);
    assert_eq!(find(&index, "存").len(), 2);
}

#[test]
fn hindi_vowel_signs_tell_words_apart() {
    let index = titles(&["दिल की बात।", "दाल की बात", "डेटाबेस का चुनाव"]);
    assert_eq!(find(&index, "दिल"), [0]);
    assert_eq!(find(&index, "डेटा"), [2]);
    assert_eq!(find(&index, "बात").len(), 2);
}

#[test]
fn what_is_not_allowed_does_not_move_the_ranking() {
    let shared = ["alpha x", "beta x"];
    let ranking = |private: &str| {
        titles(&[&shared[..], &[private; 5]].concat()).search("alpha beta", |key| key < 2)
    };
    assert_eq!(ranking("alpha"), ranking("beta"));
}

#[test]
fn a_removed_decision_is_not_found() {
    let mut index = titles(&["one", "one more"]);
    index.remove(0);
    assert_eq!((find(&index, "one"), index.usage().count), (vec![1], 1));
}

proptest! {
    #![proptest_config(drawbridge_test_support::seeded())]

    #[test]
    fn any_title_finds_itself(title in "\\PC{0,40}") {
        let has_words = words(&folded(&title)).next().is_some();
        prop_assert_eq!(find(&titles(&[&title]), &title).len(), usize::from(has_words));
    }
}
