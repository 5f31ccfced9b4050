//! Turns a judgement into a record that is safe to store: limited in size, and with secrets
//! removed.

use drawbridge_model::Timestamp;
use drawbridge_screen as screen;
use drawbridge_screen::Screen;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Finding, HeldAction, HoldOutcome, Judgement, LedgerEntry, Reasoning, ToolCall, Verdict,
};

const MAX_ACTION_BYTES: usize = 4 * 1024;
const MAX_REASONING_BYTES: usize = 2 * 1024;
const MAX_PART_BYTES: usize = 1024;
pub(super) const CUT_MARKER: &str = " […]";
/// Text with one of these may be a command that takes a key as a plain argument.
const LOGIN_WORDS: [&str; 5] = [" secret ", " secrets ", " login", "-stdin", "sudo -S"];
const MIN_BARE_KEY_BYTES: usize = 16;
const MAX_FINDINGS: usize = 8;
const MAX_REMOVED: usize = 64;
/// A secret that begins before the cut is recognised if it ends within this many bytes after it.
const LOOK_AHEAD_BYTES: usize = 16 * 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct VerdictCounts {
    pub allowed: usize,
    pub warned: usize,
    pub held: usize,
    pub denied: usize,
    /// Of those that were held, how many the person approved on a card.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub released: usize,
    /// Of those that were held, how many are known not to have run.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub refused: usize,
}

/// A run of a woken agent, or a conversation of the person's own.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Conversation {
    pub id: String,
    pub woken: bool,
    pub client: String,
    pub peer: Option<drawbridge_model::Name>,
    pub request: Option<drawbridge_model::RequestId>,
    pub title: String,
    pub updated: Timestamp,
    pub tally: VerdictCounts,
}

impl LedgerEntry {
    pub fn of(call: &ToolCall, judgement: &Judgement) -> Self {
        let mut entry = Self {
            at: Timestamp::now(),
            tool: call.tool.clone(),
            action: call.action.text(),
            cwd: call.cwd.display().to_string(),
            verdict: judgement.verdict(),
            outcome: None,
            findings: judgement.findings.iter().take(MAX_FINDINGS).cloned().collect(),
            reasoning: call.reasoning.clone(),
            code: judgement.code.clone().map(|review| review.shortened(MAX_FINDINGS)),
            written: false,
            removed: judgement
                .removed
                .iter()
                .take(MAX_REMOVED)
                .map(|path| path.display().to_string())
                .collect(),
        };
        // A denied action gets no snapshots.
        entry.removed.retain(|_| entry.verdict != Verdict::Deny);
        let mut texts = vec![
            (&mut entry.action, MAX_ACTION_BYTES),
            (&mut entry.reasoning.text, MAX_REASONING_BYTES),
            (&mut entry.tool, MAX_PART_BYTES),
            (&mut entry.cwd, MAX_PART_BYTES),
        ];
        for Finding { rule, reason, advice, excerpt, proofs, .. } in &mut entry.findings {
            let details = proofs.iter_mut().map(|needed| &mut needed.detail);
            let parts = [rule, reason, advice, excerpt].into_iter().chain(details);
            texts.extend(parts.map(|text| (text, MAX_PART_BYTES)));
        }
        texts.extend(entry.removed.iter_mut().map(|path| (path, MAX_PART_BYTES)));
        redact_and_shorten(texts);
        entry
    }

    /// The entry for the code gate's check after a write.
    pub fn of_written(call: &ToolCall, judgement: &Judgement) -> Self {
        Self { written: true, ..Self::of(call, judgement) }
    }
}

impl Judgement {
    /// What a card shows of the action that this judgement holds.
    pub fn held_action(&self, call: &ToolCall, client: String, conversation: String) -> HeldAction {
        let Reasoning { source, text } = &call.reasoning;
        let text = text[..text.floor_char_boundary(4 * MAX_REASONING_BYTES)].to_owned();
        HeldAction {
            tool: call.tool.clone(),
            action: call.action.text(),
            detail: call.action.detail(),
            cwd: call.cwd.display().to_string(),
            findings: self.findings.clone(),
            reasoning: Reasoning { source: *source, text },
            client,
            woken: false,
            conversation,
            exceptions: self.offered_exceptions(),
        }
    }
}

impl VerdictCounts {
    pub fn count_outcome(&mut self, outcome: Option<HoldOutcome>) {
        match outcome {
            Some(HoldOutcome::Released) => self.released += 1,
            Some(HoldOutcome::Asked) | None => {}
            Some(_) => self.refused += 1,
        }
    }

    pub fn count(&mut self, verdict: Verdict) {
        *match verdict {
            Verdict::Allow => &mut self.allowed,
            Verdict::Warn => &mut self.warned,
            Verdict::Hold => &mut self.held,
            Verdict::Deny => &mut self.denied,
        } += 1;
    }

    pub fn all(self) -> usize {
        self.allowed + self.noteworthy()
    }

    /// How many actions were warned about, held or denied.
    pub fn noteworthy(self) -> usize {
        self.warned + self.held + self.denied
    }
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// Removes words that look like random keys. In a command such as `gh secret set` or `vault login`,
/// no name or prefix shows that a word is a key.
fn without_bare_keys(text: &str) -> String {
    let is_break = |character: char| character.is_whitespace() || "'\"`;|&()<>".contains(character);
    let pieces = text.split_inclusive(is_break).map(|piece| {
        let word = piece.trim_end_matches(is_break);
        let is_random = word.len() >= MIN_BARE_KEY_BYTES
            && word
                .chars()
                .all(|character| character.is_ascii_alphanumeric() || "+=_-".contains(character))
            && word.chars().filter(char::is_ascii_digit).count() >= 2
            && word.matches(['-', '_']).count() <= 2
            && word.starts_with(char::is_alphanumeric);
        if is_random { piece.replace(word, screen::REMOVED) } else { piece.to_owned() }
    });
    pieces.collect()
}

/// Removes secrets, then cuts each text to its limit. The texts are screened together, because a
/// password that is recognised in one may appear without context in another.
pub(super) fn redact_and_shorten(mut texts: Vec<(&mut String, usize)>) {
    let mut was_cut = Vec::new();
    for (text, limit) in &mut texts {
        was_cut.push(text.len() > *limit + LOOK_AHEAD_BYTES);
        text.truncate(text.floor_char_boundary(*limit + LOOK_AHEAD_BYTES));
    }
    let is_login = |text: &str| LOGIN_WORDS.iter().any(|word| text.contains(word));
    if texts.iter().any(|(text, _)| is_login(text)) {
        texts.iter_mut().for_each(|(text, _)| **text = without_bare_keys(text));
    }
    let screened: Vec<_> = texts.iter().map(|(text, _)| text.as_str()).collect();
    let flags = screen::flags(&[Screen::HoldsSecret], &screened);
    let spans = screen::spans_of(&flags);
    // A rule marks only a limited number of matches. Text after its last mark may contain more
    // secrets, so it is cut off.
    let partly_marked = flags.iter().filter(|flag| !flag.is_fully_marked());
    let last_mark =
        partly_marked.filter_map(|flag| flag.spans.last()).map(|span| (span.text, span.end)).min();
    for (index, (text, limit)) in texts.into_iter().enumerate() {
        let mut end = match last_mark {
            Some((last, end)) if last == index => end.min(limit),
            Some((last, _)) if last < index => 0,
            _ => limit,
        };
        end = text.floor_char_boundary(end);
        let mut kept: Vec<_> = spans.iter().filter(|span| span.start < end).copied().collect();
        kept.iter_mut().for_each(|span| span.end = span.end.min(end));
        let cut = if end < text.len() || was_cut[index] { CUT_MARKER } else { "" };
        *text = screen::without(&kept, index, &text[..end]) + cut;
    }
}

#[cfg(test)]
#[test]
fn a_text_that_was_cut_says_so_however_much_its_keys_shrink() {
    let mut text = format!("vault login {}", format!("{} ", "a1".repeat(200)).repeat(1000));
    redact_and_shorten(vec![(&mut text, 64 * 1024)]);
    assert!(text.len() < 32 * 1024 && text.ends_with(CUT_MARKER));
}
