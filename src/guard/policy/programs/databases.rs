//! SQL clients, and their tools for dumps and restores.

use super::super::options::Options;
use super::super::reader::Reader;
use super::super::values::{self, Arg, MARKS, Stream, UNKNOWN};
use super::super::{Access, Class, among, hosts, is_write_statement, sql, worth};
use super::{Call, Change, asks_help, read_files};

const POSTGRES_VALUED: &str = "-c -d -f -h -p -U -v -o -L -F -P -R -T --command --dbname --file \
    --host --port --username --set --variable --output";
const POSTGRES_TOOL_VALUED: &str = "-d -f -h -p -U -F -j -n -t -T -Z -E --dbname --file --host \
    --port --username --format --jobs --schema --table";
const MYSQL_VALUED: &str = "-e -h -u -P -D -S -r --execute --host --user --port --database \
    --socket --result-file --init-command";
/// Clients of which only this is known: their SQL is in an argument, a file or their input.
const OTHER_CLIENTS: &str = "sqlcmd osql isql tsql mssql-cli sqlplus sqlcl clickhouse-client \
    clickhouse cqlsh ycqlsh snowsql snow trino presto beeline hive spark-sql impala-shell usql \
    cockroach vsql db2 hdbsql crash cypher-shell mysqlsh invoke-sqlcmd";

/// A server, as far as the command names it.
pub struct Server {
    pub kind: &'static str,
    pub host: Option<String>,
    pub database: String,
}

impl Server {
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
        let host = host.filter(|_| !database.starts_with(MARKS) || kind == "mysql");
        Self { kind, host, database: database.into() }
    }

    pub fn name(&self) -> String {
        format!("{}:{}/{}", self.kind, self.host.as_deref().unwrap_or_default(), self.database)
    }

    pub fn contact(&self, reader: &mut Reader) {
        if let Some(host) = self.host.as_deref().filter(|host| !host.starts_with('/')) {
            reader.contact(host);
        }
    }

    /// Raises a write, unless the command says that the server is on this computer.
    pub fn write(&self, reader: &mut Reader, call: &Call, files: &[Arg]) {
        let is_local =
            |host: &str| reader.is_local(if host.starts_with('/') { "localhost" } else { host });
        if !self.host.as_deref().is_some_and(is_local) {
            let (action, target) = (call.program.into(), self.name());
            Change { class: Class::DbWrite, action, target, rehearsal: None, files }
                .raise(reader, call.input);
        }
    }
}

const PARTIAL_DUMP: &str = "-s -t -T -n -N -g -r --schema-only --table --exclude-table --schema \
    --exclude-schema --exclude-table-data --globals-only --roles-only --section --filter";

pub fn read(reader: &mut Reader, call: &Call) -> Option<Stream> {
    match call.program {
        "psql" | "pgcli" | "ysqlsh" | "pg_dump" | "pg_dumpall" | "pg_restore" | "dropdb"
        | "createdb" | "dropuser" | "createuser" | "pgbench" | "pg_resetwal" | "pg_dropcluster" => {
            postgres(reader, call)
        }
        "mysql" | "mariadb" | "mycli" | "mysqldump" | "mariadb-dump" | "mysqladmin"
        | "mariadb-admin" | "mysqlimport" => {
            mysql(reader, call);
        }
        "sqlite3" | "sqlite" | "duckdb" | "litecli" => file_database(reader, call),
        program if among(program, OTHER_CLIENTS) => other(reader, call),
        _ => return None,
    }
    Some(Stream::unknown())
}

/// Whether SQL from these arguments, these files or else the input may write.
fn may_write(reader: &mut Reader, texts: &[&Arg], files: &[Arg], input: &Stream) -> bool {
    read_files(reader, files);
    let mut contents: Vec<_> = files.iter().map(|file| reader.content(file, input)).collect();
    if texts.is_empty() && files.is_empty() {
        contents.push(input.clone());
    }
    texts.iter().any(|text| writes(text))
        || contents.iter().any(|content| match content {
            Stream::Empty => false,
            Stream::Text(text) => !reader.spend(text.len()) || writes(text),
            _ => true,
        })
}

/// A statement that is not known, or that comes from a file, may write.
pub fn writes(sql: &str) -> bool {
    let is_hidden = |statement: &str| {
        let statement = statement.trim_start();
        statement.starts_with(MARKS)
            || ["\\i ", "\\ir ", "\\. ", "source ", ".read ", "@"]
                .iter()
                .any(|start| statement.starts_with(start))
    };
    is_write_statement(sql) || sql.contains("\\gexec") || sql.split(';').any(is_hidden)
}

fn postgres(reader: &mut Reader, call: &Call) {
    let is_client = among(call.program, "psql pgcli ysqlsh");
    let options =
        Options::parse(call.args, if is_client { POSTGRES_VALUED } else { POSTGRES_TOOL_VALUED });
    if asks_help(&options) {
        return;
    }
    let operand = options.operands.first().filter(|_| call.program != "pg_restore");
    let database = options.value("-d --dbname").or(operand).map(|name| name.text.clone());
    let database = database.or(reader.setting("PGDATABASE")).unwrap_or_default();
    let host =
        options.value("-h --host").map(|host| host.text.clone()).or(reader.setting("PGHOST"));
    let server = Server::new("postgres", host, &database);
    server.contact(reader);
    let files: Vec<_> = options.values("-f --file").cloned().collect();
    match call.program {
        "pg_dump" | "pg_dumpall" => {
            files.iter().for_each(|file| reader.touch(file, Access::Write));
            if !options.has(PARTIAL_DUMP) {
                reader.snapshot(&server.name(), files.last().or(call.saved));
            }
        }
        "pg_restore" => {
            read_files(reader, &options.operands);
            if options.has("-d --dbname") && !options.has("-l --list") {
                server.write(reader, call, &options.operands);
            }
        }
        _ if is_client => {
            let texts: Vec<_> = options.values("-c --command").collect();
            if may_write(reader, &texts, &files, call.input) {
                server.write(reader, call, &files);
            }
        }
        // Making an empty database loses nothing, and with no host it is nearly always here.
        "createdb" | "createuser" if server.host.is_none() => {}
        _ => server.write(reader, call, &[]),
    }
}

fn mysql(reader: &mut Reader, call: &Call) {
    // A password is joined to its `-p`.
    let args: Vec<_> = call.args.iter().filter(|arg| !arg.starts_with("-p")).cloned().collect();
    let options = Options::parse(&args, MYSQL_VALUED);
    if asks_help(&options) {
        return;
    }
    let is_admin = call.program.ends_with("admin");
    // Only two of mysqladmin's commands name a database. What follows `password` is the password.
    let operand = match is_admin {
        true if among(options.word(0), "create drop") => options.word(1),
        true => "",
        false => options.word(0),
    };
    let database = options.value("-D --database").map_or(operand, |name| name);
    let host =
        options.value("-h --host").or(options.value("-S --socket")).map(|host| host.text.clone());
    let server = Server::new("mysql", host.or(reader.setting("MYSQL_HOST")), database);
    server.contact(reader);
    if call.program.ends_with("dump") {
        let file =
            options.value("-r --result-file").inspect(|file| reader.touch(file, Access::Write));
        let names_tables = options.operands.len() > 1 && !options.has("-B --databases");
        if !names_tables && !options.has("-d -w --no-data --where --ignore-table --tables") {
            reader.snapshot(&server.name(), file.or(call.saved));
        }
    } else if call.program == "mysqlimport" {
        server.write(reader, call, options.from(1));
    } else if is_admin {
        if options
            .operands
            .iter()
            .any(|word| among(word, "drop create shutdown password kill flush-logs"))
        {
            server.write(reader, call, &[]);
        }
    } else if options.values("--init-command").any(|text| writes(text))
        || may_write(reader, &options.values("-e --execute").collect::<Vec<_>>(), &[], call.input)
    {
        server.write(reader, call, &[]);
    }
}

/// A file is no server. Adding to it is ordinary work, and losing what it holds is not.
fn file_database(reader: &mut Reader, call: &Call) {
    let options = Options::whole(call.args, "-cmd -c -s -e -init -separator -newline -nullvalue");
    let Some((file, texts)) =
        options.operands.split_first().filter(|(file, _)| file.text != ":memory:")
    else {
        return;
    };
    let place = reader.place(file);
    let name = format!("sqlite:{}", place.whole().display());
    let mut texts: Vec<_> = texts
        .iter()
        .chain(options.values("-cmd -c -s -e"))
        .map(|text| text.text.as_str())
        .collect();
    let mut loses = false;
    match call.input {
        Stream::Text(text) if texts.is_empty() => texts.push(text),
        Stream::Empty => {}
        _ => loses = texts.is_empty(),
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
                    reader.touch(&argument, Access::Write);
                    reader.snapshot(&name, Some(&argument));
                }
                ".dump" => reader.snapshot(&name, call.saved),
                ".read" | ".restore" => applied.push(argument),
                _ => {}
            }
        }
        let statements = statements.join("\n");
        let verbs = sql::writing_verbs(&statements);
        let only_adds =
            !verbs.is_empty() && verbs.iter().all(|verb| among(verb, "create insert reindex"));
        adds |= only_adds;
        loses |= !only_adds && writes(&statements);
    }
    loses = (loses || !applied.is_empty() || adds && file.contains("prod"))
        && !options.has("-readonly --readonly");
    reader.touch(file, if loses || adds { Access::Append } else { Access::Read });
    if loses && !worth::is_scratch(&place, reader.at) {
        let action = call.program.into();
        Change { class: Class::DbWrite, action, target: name, rehearsal: None, files: &applied }
            .raise(reader, call.input);
    }
}

fn other(reader: &mut Reader, call: &Call) {
    let valued = "-h -H -S -a -d -D -f -i -u -U -p -P -e -q -Q -c --host --server --url --address \
        --database --file --filename --queries-file --execute --query -Query -InputFile \
        -ServerInstance";
    let options = Options::whole(call.args, valued);
    let url = call.args.iter().find(|arg| arg.contains("://") && !arg.contains(' '));
    let named =
        options.value("-h -H -S -a --host --server --url --address -ServerInstance").or(url);
    let host = named.or(options.operands.first().filter(|_| call.program.ends_with("cqlsh")));
    let host = host.map(|host| hosts::host(host.split(',').next().unwrap_or_default()).to_owned());
    let server =
        Server::new("sql", host, options.value("-d -D --database").map_or("", |name| name));
    server.contact(reader);
    let mut files: Vec<_> =
        options.values("-f -i --file --filename --queries-file -InputFile").cloned().collect();
    files.extend(options.operands.iter().filter_map(|arg| Some(arg.with(arg.strip_prefix('@')?))));
    let spoken = options.operands.iter().filter(|operand| operand.contains(' '));
    let texts: Vec<_> =
        options.values("-e -q -Q -c --execute --query -Query").chain(spoken).collect();
    let words = values::joined(texts.iter().copied()).to_lowercase();
    let is_cypher_write = call.program == "cypher-shell"
        && words.split_whitespace().any(|word| among(word, "delete set remove create merge"));
    if !asks_help(&options) && (is_cypher_write || may_write(reader, &texts, &files, call.input)) {
        server.write(reader, call, &files);
    }
}
