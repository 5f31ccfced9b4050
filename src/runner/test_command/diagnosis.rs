//! Works out from a failed test command's output what it lacked.

use std::sync::LazyLock;

use drawbridge_model::MissingForTests;
use regex::Regex;

const INSTALL_DEPENDENCIES: &str = "Install the project's dependencies in its folder, as you would \
    to run the tests yourself.";

static PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"([\w./+-]{1,60})['’]?: (?-i:(?:command )?not found)|(?:env|line \d+): ['‘]?([\w./+-]{1,60})['’]?: No such file",
    )
});
static NETWORK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"EAI_AGAIN|\bENOTFOUND|ENETUNREACH|resolve host|name resolution|Network is unreachable|dns error|dial tcp|UnknownHostException|(?:CONNECT tunnel|Tunnel connection) failed",
    )
});
static DEPENDENCY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"Cannot find (?:module|package) '[^./]|No module named|no matching package named|no required module provides|could not find gem",
    )
});

/// Returns what the command lacked, if its output shows that, with advice in full sentences.
pub fn what_is_missing(output: &str) -> Option<(MissingForTests, String)> {
    if let Some(found) = PROGRAM.captures(output) {
        let program = found.get(1).or(found.get(2))?.as_str();
        let advice = format!(
            "The program {program} was not found in the sandbox. If it is one of the project's \
             dependencies, install those in its folder. If it is installed elsewhere, add its folder \
             under Extra readable paths, and give its full path."
        );
        Some((MissingForTests::Program, advice))
    } else if NETWORK.is_match(output) {
        let advice = format!(
            "The command tried to reach a host that it may not use. {INSTALL_DEPENDENCIES} If the \
             tests themselves need that host, allow it and save the project."
        );
        Some((MissingForTests::Network, advice))
    } else {
        let advice =
            format!("A package that the tests import was not found. {INSTALL_DEPENDENCIES}");
        DEPENDENCY.is_match(output).then_some((MissingForTests::Dependencies, advice))
    }
}

fn pattern(pattern: &str) -> Regex {
    Regex::new(&format!("(?i){pattern}")).expect("the patterns are fixed, and tested")
}

#[cfg(test)]
mod tests {
    use MissingForTests::*;

    use super::*;

    #[test]
    fn a_failure_is_given_its_cause() {
        for (output, expected) in [
            ("/bin/bash: line 2: pytest: command not found", Some(Program)),
            ("sh: 1: vitest: not found", Some(Program)),
            ("/bin/bash: line 2: .venv/bin/python: No such file or directory", Some(Program)),
            ("Error: Cannot find module 'express'", Some(Dependencies)),
            ("ModuleNotFoundError: No module named 'requests'", Some(Dependencies)),
            (
                "[6] Could not resolve hostname (Could not resolve host: crates.example)",
                Some(Network),
            ),
            ("Error: Cannot find module './typo.js'", None),
            ("AssertionError: 404 Not Found", None),
        ] {
            assert_eq!(what_is_missing(output).map(|(missing, _)| missing), expected, "{output}");
        }
    }
}
