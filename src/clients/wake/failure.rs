//! Works out why a run failed from the client's message.
//!
//! Use this only once the client's status shows a failure, because a good answer can mention errors
//! too.

use std::sync::LazyLock;

use drawbridge_model::limits::MAX_TEXT_BYTES;
use drawbridge_model::{RunFailure, RunFault};
use regex::Regex;

use super::Exit;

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

pub fn too_long() -> RunFailure {
    let limit = MAX_TEXT_BYTES / 1024;
    RunFault::NoAnswer.because(format!("The agent's answer was longer than {limit} KiB."))
}

/// Classifies a message that is known to report a failure.
pub fn from_message(message: &str) -> RunFailure {
    with_advice(fault_in(message), message)
}

/// Classifies the failure of a program that ended without a result.
pub fn from_exit(exit: &Exit, last_output: &str) -> RunFailure {
    let message = format!("{last_output}\n{}", exit.stderr);
    with_advice(fault_in(&message), &format!("{} ({})", message.trim(), exit.status))
}

pub fn with_advice(fault: RunFault, message: &str) -> RunFailure {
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
    fn a_reported_failure_is_given_its_cause() {
        for (message, fault) in [
            ("You’ve hit your usage limit. Try again later.", RunFault::Quota),
            ("Claude AI usage limit reached|1760000000", RunFault::Quota),
            ("Credit balance is too low", RunFault::Quota),
            ("API Error: Request rejected (429) · slow down", RunFault::Quota),
            ("[Error: RESOURCE_EXHAUSTED]", RunFault::Quota),
            ("Not logged in · Please run /login", RunFault::Login),
            ("Invalid API key · Fix external API key", RunFault::Login),
            ("openai.AuthenticationError: bad key", RunFault::Login),
            ("Error: 401 Unauthorized", RunFault::Login),
            ("Error: the build fails in parser.rs.", RunFault::Crashed),
        ] {
            assert_eq!(from_message(message).fault, fault, "{message}");
        }
    }
}
