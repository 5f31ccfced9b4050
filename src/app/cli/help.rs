//! Lists the commands in `--help` by job. Clap itself puts them all under one heading.

use std::fmt::Write;

use clap::Command;

const GROUPS: &[(&str, &[&str])] = &[
    ("Set up", &["start", "demo", "guide", "invite", "join", "team", "service", "uninstall"]),
    ("Ask and answer", &["ask", "task", "get", "send", "wait", "inbox", "reply", "brain"]),
    ("Use what has arrived", &["apply", "receipt", "make-executable"]),
    (
        "See what waits, and what is wrong",
        &["status", "pending", "deny", "ui", "id", "doctor", "audit"],
    ),
    ("Check actions, code and text", &["guard", "scan", "screen"]),
    ("Relays", &["use-relay", "relay"]),
    ("Keys and backups", &["backup", "restore", "rotate-identity"]),
    ("For agent clients and shells", &["mcp", "hook", "nudge", "completions", "man"]),
];

pub fn with_grouped_commands(command: Command) -> Command {
    let styles = command.get_styles();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let width = GROUPS.iter().flat_map(|(_, names)| *names).map(|name| name.len()).max();
    let width = width.unwrap_or_default();
    let mut template = "{about-with-newline}\n{usage-heading} {usage}\n".to_owned();
    for (title, names) in GROUPS {
        writeln!(template, "\n{header}{title}:{header:#}").ok();
        for subcommand in names.iter().filter_map(|name| command.find_subcommand(name)) {
            let name = subcommand.get_name();
            let about = subcommand.get_about().map(ToString::to_string).unwrap_or_default();
            writeln!(template, "  {literal}{name:width$}{literal:#}  {about}").ok();
        }
    }
    write!(template, "\n{header}Options:{header:#}\n{{options}}").ok();
    command.help_template(template)
}

#[cfg(test)]
#[test]
fn every_command_is_in_one_group() {
    let command = <super::Cli as clap::CommandFactory>::command();
    let shown = command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set());
    let mut shown: Vec<_> = shown.map(Command::get_name).collect();
    let mut grouped: Vec<_> = GROUPS.iter().flat_map(|(_, names)| *names).copied().collect();
    shown.sort_unstable();
    grouped.sort_unstable();
    assert_eq!(shown, grouped);
}
