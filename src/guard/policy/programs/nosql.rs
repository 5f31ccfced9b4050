//! Data stores that do not speak SQL.

use super::super::analyser::Analyser;
use super::super::options::ParsedOptions;
use super::super::values::{self, Arg, PLACEHOLDERS, Stream};
use super::super::{hosts, in_list};
use super::databases::{self, DatabaseServer};
use super::{ProgramCall, asks_help, read_files, verbs};

/// How the names of MongoDB's writing methods and commands begin.
const MONGO_WRITES: &str = "insert delete remove update replace drop create rename save bulkwrite \
    findandmodify findoneand shutdown grant revoke reconfig stepdown $out $merge";
/// The Redis commands that only read. Any other command is assumed to write.
const REDIS_READS: &str = "get mget getrange strlen exists type ttl pttl keys scan dbsize info \
    ping echo time monitor hget hmget hgetall hkeys hvals hlen hexists hscan lrange llen lindex \
    lpos smembers sismember scard sscan srandmember sinter sunion sdiff zrange zrevrange \
    zrangebyscore zrevrangebyscore zscore zrank zrevrank zcard zcount zscan xrange xrevrange xlen \
    xread xinfo xpending subscribe psubscribe pubsub select auth hello quit exit role lastsave \
    save bgsave dump object memory latency command randomkey bitcount getbit pfcount geopos \
    geodist geosearch json.get ft.search ft.info multi exec help";
/// For these Redis commands, the second word decides whether the command reads or writes.
const REDIS_GROUPS: &str = "config client cluster acl slowlog script function module sentinel";

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    match call.program {
        "mongo" | "mongosh" | "mongodump" | "mongoexport" | "mongorestore" | "mongoimport" => {
            mongo(analyser, call)
        }
        "redis-cli" | "valkey-cli" | "keydb-cli" => redis(analyser, call),
        _ if call.row.data_store => admin_tool(analyser, call),
        _ => return None,
    }
    Some(Stream::unknown())
}

fn mongo(analyser: &mut Analyser, call: &ProgramCall) {
    let value_flags = "-h -u -p -d -c -o -f --host --port --username --password --db --collection \
        --out --uri --eval --file --authenticationDatabase --dir --nsInclude";
    let options = ParsedOptions::parse(call.args, value_flags);
    let is_shell = in_list(call.program, "mongo mongosh");
    let is_file = |arg: &&Arg| if is_shell { arg.ends_with(".js") } else { !arg.contains("://") };
    let mut files: Vec<_> = options.operands.iter().filter(is_file).cloned().collect();
    files.extend(options.values("-f --file --dir --archive").cloned());
    let address = options
        .value("--uri")
        .or(options.operands.iter().find(|arg| !is_file(arg)))
        .map_or("", |arg| arg);
    let address = if address.contains([':', '/']) && !address.contains("://") {
        &format!("mongodb://{address}")
    } else {
        address
    };
    let mut server = DatabaseServer::new(
        "mongo",
        options.value("-h --host").map(|host| hosts::host(host).into()),
        address,
    );
    if let Some(name) = options.value("-d --db") {
        server.database.clone_from(&name.text);
    }
    server.contact(analyser);
    if asks_help(&options) || call.program == "mongorestore" && options.is_on("--dryRun") {
        return;
    }
    if in_list(call.program, "mongodump mongoexport") {
        let file = options.value("-o --out --archive").inspect(|file| analyser.overwrite(file));
        return analyser.record_snapshot(&server.name(), file.or(call.stdout_file));
    }
    read_files(analyser, &files);
    let writes = match call.input {
        _ if !is_shell || !files.is_empty() => true,
        _ if options.has("--eval") => options.values("--eval").any(|code| mongo_writes(code)),
        Stream::Empty => false,
        Stream::Text(code) => mongo_writes(code),
        _ => true,
    };
    if writes {
        server.write(analyser, call, &files);
    }
}

fn mongo_writes(code: &str) -> bool {
    let code = code.to_lowercase();
    let is_write = |name: &str| MONGO_WRITES.split(' ').any(|start| name.starts_with(start));
    let in_name =
        |character: char| character.is_alphanumeric() || character == '$' || character == '_';
    let mut method_names = code.split('(').rev().skip(1).filter_map(|before| {
        before
            .trim_end_matches([' ', ']', '"', '\''])
            .rsplit(|character| !in_name(character))
            .next()
    });
    let mut command_names = code.split("command(").skip(1).filter_map(|after| {
        after.split(|character| !in_name(character)).find(|word| !word.is_empty())
    });
    code.starts_with(PLACEHOLDERS)
        || code.contains("$out")
        || code.contains("$merge")
        || method_names.any(is_write)
        || command_names.any(is_write)
}

fn redis(analyser: &mut Analyser, call: &ProgramCall) {
    let value_flags = "-h -p -a -n -u -s -r -i -d --user --pass --pattern --rdb --cacert --cert \
        --key --eval --cluster --count";
    let (options, command) = ParsedOptions::leading(call.args, value_flags);
    let host = options.value("-h -s").map(|host| host.text.clone());
    let server = DatabaseServer::new("redis", host, options.value("-u -n").map_or("", |name| name));
    server.contact(analyser);
    if let Some(file) = options.value("--rdb") {
        analyser.overwrite(file);
        analyser.record_snapshot(&server.name(), Some(file));
    }
    let writes = match call.input {
        _ if asks_help(&options) => false,
        _ if options.has("--eval") => true,
        _ if options.has("--cluster") => {
            !options.value("--cluster").is_some_and(|verb| in_list(verb, "check info help"))
        }
        _ if !command.is_empty() => redis_writes(&values::joined(command)),
        Stream::Empty => false,
        Stream::Text(text) => text.lines().any(redis_writes),
        _ => true,
    };
    if writes {
        server.write(analyser, call, &[]);
    }
}

fn redis_writes(command: &str) -> bool {
    let mut words = command.split_whitespace().map(str::to_lowercase);
    let Some(first) = words.next() else { return false };
    if in_list(&first, REDIS_GROUPS) {
        return !in_list(
            &words.next().unwrap_or_default(),
            "get list info nodes slots shards len whoami id exists masters help",
        );
    }
    !in_list(&first, REDIS_READS)
}

/// Analyses a tool whose action is a verb, given as an operand or as a flag.
fn admin_tool(analyser: &mut Analyser, call: &ProgramCall) {
    let value_flags = "-h -H -s -host --host --server --endpoints --bootstrap-server --zookeeper \
        --brokers --output -execute";
    let options = ParsedOptions::parse_long_flags(call.args, value_flags);
    let host = options
        .value(value_flags.trim_end_matches(" -execute"))
        .map(|host| hosts::host(host).to_owned());
    let server = DatabaseServer::new("store", host, call.program);
    server.contact(analyser);
    let writes =
        in_list(call.program, "kafka-delete-records kafka-delete-records.sh pgloader impdp sqlldr")
            || call.program == "elasticdump"
                && options.value("--output").is_some_and(|output| output.contains("://"))
            || options.has("--delete --create --alter --execute --add --remove")
            || call.args.iter().any(|arg| arg.contains(' ') && databases::writes(arg))
            || verbs::changes(call.args, "config context version").is_some();
    if writes && !asks_help(&options) && !options.is_on("--dry-run") {
        server.write(analyser, call, &[]);
    }
}
