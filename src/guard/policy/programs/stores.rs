//! Data stores that do not speak SQL.

use super::super::options::Options;
use super::super::reader::Reader;
use super::super::values::{self, Arg, MARKS, Stream};
use super::super::{Access, among, hosts};
use super::databases::{self, Server};
use super::{Call, asks_help, read_files, verbs};

const MONGO_WRITES: &str = "insert delete remove update replace drop create rename save bulkwrite \
    findandmodify findoneand shutdown grant revoke reconfig stepdown $out $merge";
/// Any other command is taken to write.
const REDIS_READS: &str = "get mget getrange strlen exists type ttl pttl keys scan dbsize info \
    ping echo time monitor hget hmget hgetall hkeys hvals hlen hexists hscan lrange llen lindex \
    lpos smembers sismember scard sscan srandmember sinter sunion sdiff zrange zrevrange \
    zrangebyscore zrevrangebyscore zscore zrank zrevrank zcard zcount zscan xrange xrevrange xlen \
    xread xinfo xpending subscribe psubscribe pubsub select auth hello quit exit role lastsave \
    save bgsave dump object memory latency command randomkey bitcount getbit pfcount geopos \
    geodist geosearch json.get ft.search ft.info multi exec help";
/// These read or write by their second word.
const REDIS_GROUPS: &str = "config client cluster acl slowlog script function module sentinel";

pub fn read(reader: &mut Reader, call: &Call) -> Option<Stream> {
    match call.program.trim_end_matches(".sh") {
        "mongo" | "mongosh" | "mongodump" | "mongoexport" | "mongorestore" | "mongoimport" => {
            mongo(reader, call)
        }
        "redis-cli" | "valkey-cli" | "keydb-cli" => redis(reader, call),
        "etcdctl"
        | "influx"
        | "nodetool"
        | "cbt"
        | "rabbitmqctl"
        | "rabbitmqadmin"
        | "rpk"
        | "nats"
        | "neo4j-admin"
        | "kafka-topics"
        | "kafka-configs"
        | "kafka-consumer-groups"
        | "kafka-delete-records"
        | "kafka-acls"
        | "celery"
        | "pulsar-admin"
        | "elasticdump"
        | "pgloader"
        | "pgbackrest"
        | "impdp"
        | "sqlldr" => managed(reader, call),
        _ => return None,
    }
    Some(Stream::unknown())
}

fn mongo(reader: &mut Reader, call: &Call) {
    let valued = "-h -u -p -d -c -o -f --host --port --username --password --db --collection --out \
        --uri --eval --file --authenticationDatabase --dir --nsInclude";
    let options = Options::parse(call.args, valued);
    let is_shell = among(call.program, "mongo mongosh");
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
    let mut server = Server::new(
        "mongo",
        options.value("-h --host").map(|host| hosts::host(host).into()),
        address,
    );
    if let Some(name) = options.value("-d --db") {
        server.database.clone_from(&name.text);
    }
    server.contact(reader);
    if asks_help(&options) || call.program == "mongorestore" && options.is_on("--dryRun") {
        return;
    }
    if among(call.program, "mongodump mongoexport") {
        let file =
            options.value("-o --out --archive").inspect(|file| reader.touch(file, Access::Write));
        return reader.snapshot(&server.name(), file.or(call.saved));
    }
    read_files(reader, &files);
    let writes = match call.input {
        _ if !is_shell || !files.is_empty() => true,
        _ if options.has("--eval") => options.values("--eval").any(|code| mongo_writes(code)),
        Stream::Empty => false,
        Stream::Text(code) => mongo_writes(code),
        _ => true,
    };
    if writes {
        server.write(reader, call, &files);
    }
}

fn mongo_writes(code: &str) -> bool {
    let code = code.to_lowercase();
    let is_write = |name: &str| MONGO_WRITES.split(' ').any(|start| name.starts_with(start));
    let in_name = |c: char| c.is_alphanumeric() || c == '$' || c == '_';
    let mut called = code.split('(').rev().skip(1).filter_map(|before| {
        before.trim_end_matches([' ', ']', '"', '\'']).rsplit(|c| !in_name(c)).next()
    });
    let mut commanded = code
        .split("command(")
        .skip(1)
        .filter_map(|after| after.split(|c| !in_name(c)).find(|word| !word.is_empty()));
    code.starts_with(MARKS)
        || code.contains("$out")
        || code.contains("$merge")
        || called.any(is_write)
        || commanded.any(is_write)
}

fn redis(reader: &mut Reader, call: &Call) {
    let valued = "-h -p -a -n -u -s -r -i -d --user --pass --pattern --rdb --cacert --cert --key \
        --eval --cluster --count";
    let (options, command) = Options::leading(call.args, valued);
    let host = options.value("-h -s").map(|host| host.text.clone());
    let server = Server::new("redis", host, options.value("-u -n").map_or("", |name| name));
    server.contact(reader);
    if let Some(file) = options.value("--rdb") {
        reader.touch(file, Access::Write);
        reader.snapshot(&server.name(), Some(file));
    }
    let writes = match call.input {
        _ if asks_help(&options) => false,
        _ if options.has("--eval") => true,
        _ if options.has("--cluster") => {
            !options.value("--cluster").is_some_and(|verb| among(verb, "check info help"))
        }
        _ if !command.is_empty() => redis_writes(&values::joined(command)),
        Stream::Empty => false,
        Stream::Text(text) => text.lines().any(redis_writes),
        _ => true,
    };
    if writes {
        server.write(reader, call, &[]);
    }
}

fn redis_writes(command: &str) -> bool {
    let mut words = command.split_whitespace().map(str::to_lowercase);
    let Some(first) = words.next() else { return false };
    if among(&first, REDIS_GROUPS) {
        return !among(
            &words.next().unwrap_or_default(),
            "get list info nodes slots shards len whoami id exists masters help",
        );
    }
    !among(&first, REDIS_READS)
}

/// Tools that are told what to do by a verb, which may be a flag.
fn managed(reader: &mut Reader, call: &Call) {
    let valued = "-h -H -s -host --host --server --endpoints --bootstrap-server --zookeeper \
        --brokers --output -execute";
    let options = Options::whole(call.args, valued);
    let host = options
        .value(valued.trim_end_matches(" -execute"))
        .map(|host| hosts::host(host).to_owned());
    let server = Server::new("store", host, call.program);
    server.contact(reader);
    let writes =
        among(call.program, "kafka-delete-records kafka-delete-records.sh pgloader impdp sqlldr")
            || call.program == "elasticdump"
                && options.value("--output").is_some_and(|output| output.contains("://"))
            || options.has("--delete --create --alter --execute --add --remove")
            || call.args.iter().any(|arg| arg.contains(' ') && databases::writes(arg))
            || verbs::changes(call.args, "config context version").is_some();
    if writes && !asks_help(&options) && !options.is_on("--dry-run") {
        server.write(reader, call, &[]);
    }
}
