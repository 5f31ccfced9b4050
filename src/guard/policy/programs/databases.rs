//! SQL clients, and their tools for dumps and restores.

use super::super::analyser::Analyser;
use super::super::options::ParsedOptions;
use super::super::values::{self, Arg, PLACEHOLDERS, Stream, UNKNOWN};
use super::super::{FileAccess, RiskClass, hosts, in_list, is_write_statement, path_risk, sql};
use super::{LiveChange, ProgramCall, asks_help, read_files};

const POSTGRES_VALUE_FLAGS: &str = "-c -d -f -h -p -U -v -o -L -F -P -R -T --command --dbname \
    --file --host --port --username --set --variable --output";
const POSTGRES_TOOL_VALUE_FLAGS: &str = "-d -f -h -p -U -F -j -n -t -T -Z -E --dbname --file \
    --host --port --username --format --jobs --schema --table";
const MYSQL_VALUE_FLAGS: &str = "-e -h -u -P -D -S -r --execute --host --user --port --database \
    --socket --result-file --init-command";

/// A server, as far as the command names it.
pub struct DatabaseServer {
    pub kind: &'static str,
    pub host: Option<String>,
    pub database: String,
}

impl DatabaseServer {
    /// Takes the host and the database from a URL, or from `host=… dbname=…`.
    pub fn new(kind: &'static str, host: Option<String>, database: &str) -> Self {
        let key = |key: &str| {
            database.split([' ', '?', '&']).filter_map(|pair| pair.strip_prefix(key)).next_back()
        };
        let host = key("hostaddr=").or(key("host=")).map(str::to_owned).or(
            match database.contains("://") {
                true => Some(hosts::host(database).to_owned()).filter(|host| !host.is_empty()),
                false => host,
            },
        );
        let database = match database.split_once("://") {
            Some((_, rest)) => rest
                .split('?')
                .next()
                .unwrap_or_default()
                .split_once('/')
                .map_or("", |(_, name)| name),
            None if database.contains('=') => key("dbname=").unwrap_or_default(),
            None => database,
        };
        // A password with a slash in it makes the URL's login look like a host and a database.
        let unknown = UNKNOWN.to_string();
        let database = if database.contains('@') { &unknown } else { database };
        // An unknown name may be a URL, which overrides the host.
        let host = host.filter(|_| !database.starts_with(PLACEHOLDERS) || kind == "mysql");
        Self { kind, host, database: database.into() }
    }

    pub fn name(&self) -> String {
        format!("{}:{}/{}", self.kind, self.host.as_deref().unwrap_or_default(), self.database)
    }

    pub fn contact(&self, analyser: &mut Analyser) {
        if let Some(host) = self.host.as_deref().filter(|host| !host.starts_with('/')) {
            analyser.record_contact(host);
        }
    }

    /// Reports a write, unless the command shows that the server is on this computer.
    pub fn write(&self, analyser: &mut Analyser, call: &ProgramCall, files: &[Arg]) {
        let is_local =
            |host: &str| analyser.is_local(if host.starts_with('/') { "localhost" } else { host });
        if !self.host.as_deref().is_some_and(is_local) {
            let action = call.program.into();
            let target = self.name();
            LiveChange { class: RiskClass::DbWrite, action, target, dry_run_key: None, files }
                .report(analyser, call.input);
        }
    }
}

/// With one of these flags, `pg_dump` saves only part of a database, so the dump is no snapshot.
const PARTIAL_DUMP: &str = "-s -t -T -n -N -g -r --schema-only --table --exclude-table --schema \
    --exclude-schema --exclude-table-data --globals-only --roles-only --section --filter";

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    match call.program {
        "psql" | "pgcli" | "ysqlsh" | "pg_dump" | "pg_dumpall" | "pg_restore" | "dropdb"
        | "createdb" | "dropuser" | "createuser" | "pgbench" | "pg_resetwal" | "pg_dropcluster" => {
            postgres(analyser, call)
        }
        "mysql" | "mariadb" | "mycli" | "mysqldump" | "mariadb-dump" | "mysqladmin"
        | "mariadb-admin" | "mysqlimport" => {
            mysql(analyser, call);
        }
        "sqlite3" | "sqlite" | "duckdb" | "litecli" => file_database(analyser, call),
        _ if call.row.sql_client => other_sql_client(analyser, call),
        _ => return None,
    }
    Some(Stream::unknown())
}

/// Whether SQL from these arguments, these files or else the input may write.
fn may_write(analyser: &mut Analyser, texts: &[&Arg], files: &[Arg], input: &Stream) -> bool {
    read_files(analyser, files);
    let mut contents: Vec<_> = files.iter().map(|file| analyser.content(file, input)).collect();
    if texts.is_empty() && files.is_empty() {
        contents.push(input.clone());
    }
    texts.iter().any(|text| writes(text))
        || contents.iter().any(|content| match content {
            Stream::Empty => false,
            Stream::Text(text) => !analyser.spend(text.len()) || writes(text),
            _ => true,
        })
}

/// Whether the SQL may write. A statement that is not known, or that comes from a file, counts as a
/// write.
pub fn writes(sql: &str) -> bool {
    let is_hidden = |statement: &str| {
        let statement = statement.trim_start();
        statement.starts_with(PLACEHOLDERS)
            || ["\\i ", "\\ir ", "\\. ", "source ", ".read ", "@"]
                .iter()
                .any(|start| statement.starts_with(start))
    };
    is_write_statement(sql) || sql.contains("\\gexec") || sql.split(';').any(is_hidden)
}

fn postgres(analyser: &mut Analyser, call: &ProgramCall) {
    let is_client = in_list(call.program, "psql pgcli ysqlsh");
    let options = ParsedOptions::parse(
        call.args,
        if is_client { POSTGRES_VALUE_FLAGS } else { POSTGRES_TOOL_VALUE_FLAGS },
    );
    if asks_help(&options) {
        return;
    }
    let operand = options.operands.first().filter(|_| call.program != "pg_restore");
    let database = options.value("-d --dbname").or(operand).map(|name| name.text.clone());
    let database = database.or(analyser.assigned_variable("PGDATABASE")).unwrap_or_default();
    let host = options
        .value("-h --host")
        .map(|host| host.text.clone())
        .or(analyser.assigned_variable("PGHOST"));
    let server = DatabaseServer::new("postgres", host, &database);
    server.contact(analyser);
    let files: Vec<_> = options.values("-f --file").cloned().collect();
    match call.program {
        "pg_dump" | "pg_dumpall" => {
            files.iter().for_each(|file| analyser.overwrite(file));
            if !options.has(PARTIAL_DUMP) {
                analyser.record_snapshot(&server.name(), files.last().or(call.stdout_file));
            }
        }
        "pg_restore" => {
            read_files(analyser, &options.operands);
            if options.has("-d --dbname") && !options.has("-l --list") {
                server.write(analyser, call, &options.operands);
            }
        }
        _ if is_client => {
            let texts: Vec<_> = options.values("-c --command").collect();
            if may_write(analyser, &texts, &files, call.input) {
                server.write(analyser, call, &files);
            }
        }
        // Creating an empty database loses nothing, and with no host it is nearly always on this
        // computer.
        "createdb" | "createuser" if server.host.is_none() => {}
        _ => server.write(analyser, call, &[]),
    }
}

fn mysql(analyser: &mut Analyser, call: &ProgramCall) {
    // A password is joined to its `-p`.
    let args: Vec<_> = call.args.iter().filter(|arg| !arg.starts_with("-p")).cloned().collect();
    let options = ParsedOptions::parse(&args, MYSQL_VALUE_FLAGS);
    if asks_help(&options) {
        return;
    }
    let is_admin = call.program.ends_with("admin");
    // Only two of mysqladmin's commands name a database. What follows `password` is the password.
    let operand = match is_admin {
        true if in_list(options.word(0), "create drop") => options.word(1),
        true => "",
        false => options.word(0),
    };
    let database = options.value("-D --database").map_or(operand, |name| name);
    let host =
        options.value("-h --host").or(options.value("-S --socket")).map(|host| host.text.clone());
    let server =
        DatabaseServer::new("mysql", host.or(analyser.assigned_variable("MYSQL_HOST")), database);
    server.contact(analyser);
    if call.program.ends_with("dump") {
        let file = options.value("-r --result-file").inspect(|file| analyser.overwrite(file));
        let names_tables = options.operands.len() > 1 && !options.has("-B --databases");
        if !names_tables && !options.has("-d -w --no-data --where --ignore-table --tables") {
            analyser.record_snapshot(&server.name(), file.or(call.stdout_file));
        }
    } else if call.program == "mysqlimport" {
        server.write(analyser, call, options.from(1));
    } else if is_admin {
        if options
            .operands
            .iter()
            .any(|word| in_list(word, "drop create shutdown password kill flush-logs"))
        {
            server.write(analyser, call, &[]);
        }
    } else if options.values("--init-command").any(|text| writes(text))
        || may_write(analyser, &options.values("-e --execute").collect::<Vec<_>>(), &[], call.input)
    {
        server.write(analyser, call, &[]);
    }
}

/// Analyses a client of a database that is a file. Adding data is ordinary work, so only a
/// statement that can lose data is a risk.
fn file_database(analyser: &mut Analyser, call: &ProgramCall) {
    let options = ParsedOptions::parse_long_flags(
        call.args,
        "-cmd -c -s -e -init -separator -newline -nullvalue",
    );
    let Some((file, texts)) =
        options.operands.split_first().filter(|(file, _)| file.text != ":memory:")
    else {
        return;
    };
    let location = analyser.locate(file);
    // Browsers keep their passwords and cookies in SQLite files.
    if let Some((class, description)) =
        analyser.protected.risk(&location.pattern(), FileAccess::Read)
    {
        analyser.add_unprovable_risk(class, description);
    }
    let name = format!("sqlite:{}", location.pattern().display());
    let mut texts: Vec<_> = texts
        .iter()
        .chain(options.values("-cmd -c -s -e"))
        .map(|text| text.text.as_str())
        .collect();
    let mut may_lose_data = false;
    match call.input {
        Stream::Text(text) if texts.is_empty() => texts.push(text),
        Stream::Empty => {}
        _ => may_lose_data = texts.is_empty(),
    }
    let mut adds = false;
    let mut applied = Vec::new();
    for text in texts {
        // A line that starts with a dot is the client's own command, and ends without a semicolon.
        let (commands, statements): (Vec<_>, Vec<_>) =
            text.lines().partition(|line| line.starts_with('.'));
        for command in commands {
            let argument =
                Arg::new(command.rsplit(' ').next().unwrap_or_default().trim_matches(['\'', '"']));
            match command.split(' ').next().unwrap_or_default() {
                ".backup" | ".save" => {
                    analyser.overwrite(&argument);
                    analyser.record_snapshot(&name, Some(&argument));
                }
                ".dump" => analyser.record_snapshot(&name, call.stdout_file),
                ".read" | ".restore" => applied.push(argument),
                _ => {}
            }
        }
        let statements = statements.join("\n");
        let verbs = sql::writing_verbs(&statements);
        let only_adds =
            !verbs.is_empty() && verbs.iter().all(|verb| in_list(verb, "create insert reindex"));
        adds |= only_adds;
        may_lose_data |= !only_adds && writes(&statements);
    }
    may_lose_data = (may_lose_data || !applied.is_empty() || adds && file.contains("prod"))
        && !options.has("-readonly --readonly");
    analyser
        .use_file(file, if may_lose_data || adds { FileAccess::Append } else { FileAccess::Read });
    if may_lose_data && !path_risk::is_scratch(&location, analyser.context) {
        let action = call.program.into();
        LiveChange {
            class: RiskClass::DbWrite,
            action,
            target: name,
            dry_run_key: None,
            files: &applied,
        }
        .report(analyser, call.input);
    }
}

fn other_sql_client(analyser: &mut Analyser, call: &ProgramCall) {
    let value_flags = "-h -H -S -a -d -D -f -i -u -U -p -P -e -q -Q -c --host --server --url \
        --address --database --file --filename --queries-file --execute --query -Query -InputFile \
        -ServerInstance";
    let options = ParsedOptions::parse_long_flags(call.args, value_flags);
    let url = call.args.iter().find(|arg| arg.contains("://") && !arg.contains(' '));
    let named =
        options.value("-h -H -S -a --host --server --url --address -ServerInstance").or(url);
    let host = named.or(options.operands.first().filter(|_| call.program.ends_with("cqlsh")));
    let host = host.map(|host| hosts::host(host.split(',').next().unwrap_or_default()).to_owned());
    let server =
        DatabaseServer::new("sql", host, options.value("-d -D --database").map_or("", |name| name));
    server.contact(analyser);
    let mut files: Vec<_> =
        options.values("-f -i --file --filename --queries-file -InputFile").cloned().collect();
    files.extend(options.operands.iter().filter_map(|arg| Some(arg.with(arg.strip_prefix('@')?))));
    let sql_operands = options.operands.iter().filter(|operand| operand.contains(' '));
    let texts: Vec<_> =
        options.values("-e -q -Q -c --execute --query -Query").chain(sql_operands).collect();
    let words = values::joined(texts.iter().copied()).to_lowercase();
    let is_cypher_write = call.program == "cypher-shell"
        && words.split_whitespace().any(|word| in_list(word, "delete set remove create merge"));
    if !asks_help(&options) && (is_cypher_write || may_write(analyser, &texts, &files, call.input))
    {
        server.write(analyser, call, &files);
    }
}
