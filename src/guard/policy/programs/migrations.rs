//! Tools that migrate, reset or seed an application's database.

use super::super::analyser::Analyser;
use super::super::options::ParsedOptions;
use super::super::values::Stream;
use super::super::{RiskClass, hosts, in_list, is_write_statement};
use super::{LiveChange, ProgramCall, asks_help, interpreters, report_change};

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    let program = call.program;
    let words = match program {
        "dotnet" | "dotnet-ef" if call.args.iter().any(|arg| arg.text == "database") => {
            "update drop"
        }
        _ if call.row.migrates.is_empty() => return None,
        _ => call.row.migrates,
    };
    let options = ParsedOptions::parse_long_flags(
        call.args,
        "-m -n -c -e -x --name --message --env --environment --file --target",
    );
    let is_console = options
        .operands
        .first()
        .is_some_and(|verb| in_list(verb, "runner r shell tinker console dbshell dbconsole"));
    let verb = options.operands.iter().find(|word| in_list(word, words));
    if verb.is_none() && !is_console {
        return None;
    }
    let previews = options.is_on("--dry-run --plan --check --sql --pretend --dump-sql");
    let makes_file = in_list(options.word(0), "create new generate test")
        || program == "dbt"
            && options.value("--target").is_none_or(|target| !target.contains("prod"));
    if asks_help(&options) || previews || makes_file || is_local(analyser, call, &options) {
        return Some(Stream::unknown());
    }
    let Some(verb) = verb else {
        let typed = if let Stream::Text(text) = call.input { &**text } else { "" };
        call.args
            .iter()
            .map(|arg| &**arg)
            .chain([typed])
            .for_each(|code| interpreters::analyse_code(analyser, code));
        if options.word(0).starts_with("db") && is_write_statement(typed) {
            report_change(
                analyser,
                RiskClass::DbWrite,
                call.action(&options.operands[..1]),
                analyser.folder_target("database"),
            );
        }
        return Some(Stream::unknown());
    };
    let mut files = options.operands.clone();
    files.retain(|file| file.contains('/'));
    files.extend(options.values("--file").cloned());
    let action = call.action(std::slice::from_ref(verb));
    let target = analyser.folder_target("database");
    LiveChange { class: RiskClass::DbWrite, action, target, dry_run_key: None, files: &files }
        .report(analyser, call.input);
    Some(Stream::unknown())
}

/// Whether the command says that the database is on this computer, or is the one for tests.
fn is_local(analyser: &Analyser, call: &ProgramCall, options: &ParsedOptions) -> bool {
    let settings = ["DATABASE_URL", "DB_URL", "DB_HOST", "PGHOST"]
        .iter()
        .filter_map(|name| analyser.assigned_variable(name));
    let given = call
        .args
        .iter()
        .filter(|arg| arg.contains("://") && !arg.contains("file://"))
        .map(|arg| arg.text.clone());
    let addresses: Vec<_> = settings.chain(given).collect();
    if !addresses.is_empty() {
        let is_file = |address: &str| address.starts_with("sqlite") || address.starts_with("file:");
        return addresses
            .iter()
            .all(|address| is_file(address) || analyser.is_local(hosts::host(address)));
    }
    let stages = ["RAILS_ENV", "MIX_ENV", "NODE_ENV", "APP_ENV"]
        .iter()
        .filter_map(|name| analyser.assigned_variable(name));
    let given = call.args.iter().filter_map(|arg| arg.strip_prefix("RAILS_ENV="));
    let given =
        given.chain(options.values("-e --env --environment").map(|stage| stage.text.as_str()));
    stages
        .chain(given.map(str::to_owned))
        .last()
        .is_some_and(|stage| in_list(&stage, "test testing development dev local"))
}
