//! Tells a provider's refusal from an answer, and from other failures.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::limits::MAX_TEXT_BYTES;
use crate::model::{RunFailure, RunFault};
use crate::wake::output::Ending;

/// A provider's refusal is a line or two. Anything longer is an answer that mentions one.
const MAX_REFUSAL_BYTES: usize = 500;
const MAX_DETAIL_BYTES: usize = 1000;

static QUOTA: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"quota|(usage|rate|session|weekly|spending|hour)[ _-]?limit|(hit|reached) your .{0,30}limit|credit balance|out of (credits|extra usage)|billing|too many requests|resource.exhausted|\b(402|429)\b",
    )
});
static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"not (logged|signed) in|(log|sign) ?in again|/login|api[ _-]?key|unauthori[sz]ed|authenticat|(access|oauth|refresh) token|missing environment variable|\b401\b",
    )
});
/// How clients begin such a message. An answer about limits or logins begins otherwise.
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\W*((api |fatal )?error\s*[:\d]|[\w.]+error:|(you.ve|you have|you) (hit|reached|exceeded) your|you.re out of|(claude (ai )?)?(usage|rate|session|weekly|\d+-hour) limit (reached|exceeded)|quota exceeded|(your )?credit balance is too low|(you are )?not (logged|signed) in|please (run /login|(log|sign) ?in again)|(invalid|incorrect|missing) api key|authentication (failed|required)|failed to authenticate|(your )?(oauth|access) token (has expired|could not))",
    )
});

/// For last words that came with every sign of success.
pub fn refusal_as_answer(words: &str) -> Option<RunFailure> {
    let fault =
        (words.len() <= MAX_REFUSAL_BYTES && OPENING.is_match(words)).then(|| fault_in(words));
    fault.filter(|&fault| fault != RunFault::Crashed).map(|fault| explained(fault, words))
}

pub fn too_long() -> RunFailure {
    let limit = MAX_TEXT_BYTES / 1024;
    RunFault::NoAnswer.because(format!("The agent's answer was longer than {limit} KiB."))
}

/// For a message that is known to report a failure.
pub fn reported(message: &str) -> RunFailure {
    explained(fault_in(message), message)
}

/// For a program that ended without a result.
pub fn unexplained(ending: &Ending, printed: &str) -> RunFailure {
    let said = format!("{printed}\n{}", ending.complaint);
    explained(fault_in(&said), &format!("{} ({})", said.trim(), ending.status))
}

pub fn explained(fault: RunFault, message: &str) -> RunFailure {
    let advice = match fault {
        RunFault::Login => "The agent is not logged in. Log in to it, or check its key.",
        RunFault::Quota => "The agent has reached a limit of its plan. Wait, or raise the limit.",
        _ => "The agent failed.",
    };
    let start = message.ceil_char_boundary(message.len().saturating_sub(MAX_DETAIL_BYTES));
    fault.because(format!("{advice} It said: {}", message[start..].trim()))
}

fn fault_in(message: &str) -> RunFault {
    match message {
        _ if QUOTA.is_match(message) => RunFault::Quota,
        _ if LOGIN.is_match(message) => RunFault::Login,
        _ => RunFault::Crashed,
    }
}

fn pattern(pattern: &str) -> Regex {
    Regex::new(&format!("(?i){pattern}")).expect("the patterns are fixed, and tested")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_told_from_an_answer_about_one() {
        let (quota, login) = (Some(RunFault::Quota), Some(RunFault::Login));
        for (words, fault) in [
            ("You’ve hit your usage limit. Try again later.", quota),
            ("Claude AI usage limit reached|1760000000", quota),
            ("Credit balance is too low", quota),
            ("API Error: Request rejected (429) · slow down", quota),
            ("[Error: RESOURCE_EXHAUSTED]", quota),
            ("Not logged in · Please run /login", login),
            ("Invalid API key · Fix external API key", login),
            ("openai.AuthenticationError: bad key", login),
            ("Error: 401 Unauthorized", login),
            ("The rate limit is 100 requests a minute.", None),
            ("Staging returns 401 if you are not logged in.", None),
            ("Error: the build fails in parser.rs.", None),
            ("", None),
        ] {
            assert_eq!(refusal_as_answer(words).map(|it| it.fault), fault, "{words}");
        }
        assert_eq!(refusal_as_answer(&"Quota exceeded means this. ".repeat(30)), None);
    }
}
