//! Tools that migrate, reset or seed an application's database.

use super::super::analyser::Analyser;
use super::super::options::ParsedOptions;
use super::super::values::Stream;
use super::super::{RiskClass, hosts, in_list, is_write_statement};
use super::{LiveChange, ProgramCall, asks_help, interpreters, report_change};

const RAILS: &str = "db:migrate db:rollback db:drop db:drop:all db:reset db:setup db:seed db:purge \
    db:schema:load db:structure:load db:truncate_all db:migrate:reset db:migrate:redo \
    db:migrate:down db:migrate:up db:seed:replant db:fixtures:load";
const STEPS: &str = "up down redo reset drop force goto apply rollback migrate clean load down-to \
    up-to deploy revert fresh refresh";

/// Programs, and the words with which they write.
const TOOLS: &[(&str, &str)] = &[
    ("rails rake", RAILS),
    ("manage.py django-admin django", "migrate flush loaddata reset_db reset_schema"),
    ("alembic flask aerich", "upgrade downgrade stamp"),
    ("prisma", "deploy reset push execute seed resolve"),
    ("drizzle-kit", "push migrate push:pg push:mysql"),
    ("knex", "migrate:latest migrate:up migrate:down migrate:rollback seed:run"),
    (
        "sequelize sequelize-cli",
        "db:migrate db:migrate:undo db:migrate:undo:all db:drop db:seed db:seed:all \
         db:seed:undo:all",
    ),
    (
        "typeorm typeorm-ts-node-commonjs mikro-orm",
        "migration:run migration:revert migration:up migration:down migration:fresh schema:drop \
         schema:sync schema:fresh",
    ),
    (
        "artisan",
        "migrate migrate:fresh migrate:refresh migrate:reset migrate:rollback db:wipe db:seed",
    ),
    (
        "console",
        "doctrine:migrations:migrate doctrine:database:drop doctrine:schema:drop \
         doctrine:schema:update doctrine:fixtures:load",
    ),
    ("mix", "ecto.migrate ecto.rollback ecto.drop ecto.reset"),
    ("flyway", "migrate clean undo repair baseline"),
    ("liquibase", "update rollback rollback-count rollbackCount rollback-to-date dropAll drop-all"),
    (
        "mvn mvnw gradle gradlew",
        "flyway:migrate flyway:clean flywayMigrate flywayClean liquibase:update liquibase:dropAll",
    ),
    (
        "migrate goose dbmate sqitch sql-migrate atlas migrate-mongo node-pg-migrate db-migrate \
         yoyo",
        STEPS,
    ),
    ("diesel sqlx", "run revert redo reset drop"),
    (
        "npm pnpm yarn bun make just",
        "db:reset db:drop db:push db:migrate:prod migrate:prod db-reset db-drop",
    ),
];

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    let program = call.program;
    let words = match program {
        "dotnet" | "dotnet-ef" if call.args.iter().any(|arg| arg.text == "database") => {
            "update drop"
        }
        "wp" => "reset drop import clean search-replace empty",
        "drush" => "sql-drop sql:drop sql-sync sql:sync",
        "dbt" => "run build seed snapshot run-operation",
        _ => TOOLS.iter().find(|(programs, _)| in_list(program, programs))?.1,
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
