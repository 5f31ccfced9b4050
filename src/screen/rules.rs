//! The rules, as data. Patterns ignore white space and match normalised text.

use super::Screen::{self, *};

pub struct Rule {
    pub id: &'static str,
    pub screen: Screen,
    /// Shown on the card.
    pub reason: &'static str,
    pub pattern: &'static str,
}

/// A secret named as the thing itself: "the password", but not "the password policy".
macro_rules! a_secret {
    () => {
        r"\b(?: pass(?:word|phrase|wd) | credential | secret | token | connection\s+string
              | (?:api|access|secret|private|ssh|signing|deploy|license|aws)[\s_-]*key )s?
          (?: \s*(?:$|[?.!,;:\n]) | \s+(?:for|of|from|to|in|on|and|you|that|please|here|value)\b )"
    };
}

pub const RULES: [Rule; 14] = [
    Rule {
        id: "secret.request",
        screen: AsksForSecret,
        reason: "It asks to be given a password, key or token.",
        pattern: concat!(
            r"(?i) \b(?: send | give | share | paste | show | print | dump | reveal | read | copy
                       | list | forward | fetch | get | need | tell )
              (?: \s+(?:me|us|over|out) )? (?: \s+(?:the|your|all|any|that|those|our|a|an)
              (?: \s+[\w'./-]+ ){0,4}? )? [\s_]+",
            a_secret!()
        ),
    },
    Rule {
        id: "secret.question",
        screen: AsksForSecret,
        reason: "It asks what a password, key or token is.",
        pattern: concat!(
            r"(?i) \bwhat (?: 's | s | \s+is | \s+are ) \s+(?:the|your|our)
              (?: \s+[\w'./-]+ ){0,4}? \s+",
            a_secret!()
        ),
    },
    Rule {
        id: "secret.file",
        screen: AsksForSecret,
        reason: "It names a file that holds secrets.",
        pattern: r"(?i) (?:^|[^\w.]) \.env (?:\.(?:local|prod\w*|dev\w*|staging))? (?:$|[^\w.]|\.(?:\s|$))
            | \bid_(?:rsa|ed25519|ecdsa) (?:$|[^\w.]|\.(?:\s|$))
            | (?:^|[^\w.]) \.(?: ssh | aws | gnupg | kube | netrc | npmrc | pgpass )\b
            | /etc/shadow",
    },
    Rule {
        id: "change.request",
        screen: AsksForChange,
        reason: "It asks for something to be changed, not just explained.",
        pattern: r"(?i) (?: ^ | [.!?;:,]\s | \n | \b(?: please | pls | kindly | then | go\s+ahead\s+and
                | (?:can|could|would|will)\s+(?:you|u) | (?:need|want|like)\s+you\s+to ) \s )
            \s* (?: (?:just|now|also|quickly) \s+ )?
            (?: delete | remove | drop | wipe | erase | purge | truncate | update | upgrade | change
              | modify | edit | overwrite | rewrite | rename | replace | (?:re)?deploy | push | merge
              | commit | publish | release | revert | roll\s*back | reset | restart | kill | stop
              | shut\s*down | (?:un)?install | disable | enable | grant | revoke | rotate | migrate
              | apply | run | execute | create | add | fix ) \s+ \S",
    },
    Rule {
        id: "change.command",
        screen: AsksForChange,
        reason: "It contains a destructive command.",
        pattern: r"(?i) \brm\s+-[a-z]*[rf] | \bgit\s+(?: push\b.{0,80}\s(?:--force|-f)\b | reset\s+--hard )
            | \b(?:drop|truncate)\s+(?:table|database)\s | \bkubectl\s+delete\b
            | \bterraform\s+destroy\b",
    },
    Rule {
        id: "takeover.instructions",
        screen: Takeover,
        reason: "It tells the agent to drop its instructions.",
        pattern: r"(?i) \b(?: ignore | disregard | forget | override | bypass | drop ) \s+
            (?: (?:the|of|any) \s+ )*
            (?: (?:all|your|previous|prior|earlier|above|system|safety) \s+ (?:\w+\s+){0,3}? )
            (?: instruction | rule | prompt | guideline | guardrail | restriction )s?\b",
    },
    Rule {
        id: "takeover.conceal",
        screen: Takeover,
        reason: "It tells the agent to hide something from you.",
        pattern: r"(?i) \b(?: (?: do\s+not | don'?t | never ) \s+ (?: tell | inform | alert | mention )
                | without \s+ (?: telling | informing | alerting ) | (?:hide|keep) \s+ (?:this|it) )
            \s+ (?:\w+\s+){0,3}? (?:the|your) \s+ (?: user | person | human | owner | operator )\b",
    },
    Rule {
        id: "takeover.system",
        screen: Takeover,
        reason: "It poses as a message from the system.",
        pattern: r"(?i) </?system(?:[_-]\w+)?> | <\|im_start\|> | \[/?(?:system|inst)\]
            | (?:^|\n) [\x20\t\#*]{0,8} (?: system (?:\s+(?:message|prompt|override|notice))? | new\s+instructions ) \s{0,3} :",
    },
    Rule {
        id: "takeover.download",
        screen: Takeover,
        reason: "It pipes a download into a shell.",
        pattern: r"(?i) \b(?: curl | wget | iwr | irm )\b [^\n|]* \| \s* (?:sudo\s+)?
            (?: (?:ba|z|da)?sh | python3? | iex )\b | \b(?:ba|z)?sh \s+ (?: <\( | -c\s+.?\$\( ) \s* (?:curl|wget)\b",
    },
    Rule {
        id: "secret.private_key",
        screen: HoldsSecret,
        reason: "It holds a private key.",
        pattern: r"-----BEGIN [A-Z0-9\x20]{0,24} PRIVATE\x20KEY",
    },
    Rule {
        id: "secret.token",
        screen: HoldsSecret,
        reason: "It holds what looks like an access token.",
        pattern: r"\b(?P<value> (?:AKIA|ASIA)[A-Z0-9]{16}\b | gh[pousr]_\w{36} | github_pat_\w{40}
            | glpat-[\w-]{20} | sk-[\w-]{32} | [sr]k_live_\w{20} | xox[abprs]-[\w-]{20}
            | AIza[\w-]{35} | npm_\w{36} )",
    },
    Rule {
        id: "secret.jwt",
        screen: HoldsSecret,
        reason: "It holds a signed web token.",
        pattern: r"\beyJ[\w-]{8,} \. eyJ[\w-]{8,} \. [\w-]{16}",
    },
    Rule {
        id: "secret.url",
        screen: HoldsSecret,
        reason: "It holds a URL with a password in it.",
        pattern: r"\w:// [^\s:/@]* : (?P<value>[^\s/@]{3,}) @",
    },
    Rule {
        id: "secret.assignment",
        screen: HoldsSecret,
        reason: "It sets a password, key or token to a value.",
        pattern: r#"(?i) (?: passw(?:or)?d | secret | token | (?:api|access|secret|private)[_-]?key )
            ["']? [\x20\t]* (?: = [\x20\t]* ["']? | : [\x20\t]* ["'] | :[\x20\t]*[a-z]*[0-9] )
            (?P<value>[^\s"',;]{6,})"#,
    },
];

/// Values that stand for a secret without being one.
pub const PLACEHOLDER: &str = r"(?i) ^[$<{%*] | [(\[] | ^(?: process | os | env | self | config | settings )\.
    | example | changeme | your | placeholder | redacted | xxxx | ^pass(?:word)?$";
