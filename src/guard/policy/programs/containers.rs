//! Docker and its like. Containers on this computer are ordinary work, and their volumes are data.

use super::super::options::Options;
use super::super::reader::Reader;
use super::super::values::{Arg, Stream};
use super::super::{Access, Class, among, hosts};
use super::{Call, asks_help, change, shells, verbs};

const GLOBAL_VALUED: &str = "-H -c -f -p -l --host --context --config --file --project-name \
    --profile --env-file --project-directory --log-level";
const RUN_VALUED: &str = "-e -u -w -v -p -m -l -h --env --user --workdir --volume --publish --name \
    --network --net --mount --entrypoint --env-file --platform --memory --cpus --label --hostname \
    --restart --index --add-host --cap-add --device --gpus --volumes-from --link --pull --shm-size";

pub fn read(reader: &mut Reader, call: &Call) -> Option<Stream> {
    if !among(call.program, "docker podman nerdctl docker-compose podman-compose") {
        return None;
    }
    let (global, mut words) = Options::leading(call.args, GLOBAL_VALUED);
    if words.first().is_some_and(|first| among(first, "compose container")) {
        words = Options::leading(&words[1..], GLOBAL_VALUED).1;
    }
    let (verb, args) = words.split_first()?;
    let engine = global.value("-H -c --host --context").map(|engine| engine.text.clone());
    let engine = engine.or(reader.setting("DOCKER_HOST")).filter(|engine| {
        !engine.starts_with("unix:")
            && !among(engine, "default desktop-linux colima")
            && !reader.is_local(hosts::host(engine))
    });
    if let Some(engine) = &engine {
        reader.contact(hosts::host(engine));
    }
    let engine = engine.or_else(|| (!reader.is_local("localhost")).then(|| "remote".into()));
    if among(verb, "exec run") {
        return Some(inside(reader, call, verb, args, engine.is_none()));
    }
    let options = Options::parse(args, "--filter --format --tag");
    let second = options.word(0);
    if asks_help(&options)
        || options.is_on("--dry-run")
        || call.args.iter().any(|arg| arg.text == "--dry-run")
    {
        return Some(Stream::unknown());
    }
    let pushes = verb.text == "push"
        || among(verb, "image manifest") && second == "push"
        || options.is_on("--push");
    if pushes || among(verb, "pull login search") {
        let image = options.value("--tag").or(options.operands.last()).map_or("", |image| image);
        if !reader.is_local(hosts::host(image)) {
            reader.contact(call.program);
            if pushes {
                change(
                    reader,
                    Class::ApiWrite,
                    format!("{} push", call.program),
                    format!("registry:{image}"),
                );
            }
        }
        return Some(Stream::unknown());
    }
    let loses = match verb.text.as_str() {
        "system" => among(second, "prune reset"),
        "prune" => true,
        "volume" => among(second, "rm remove prune"),
        "down" => options.has("-v --volumes") || engine.is_some(),
        "rm" | "kill" | "rmi" if options.operands.iter().any(Arg::is_many) => true,
        "swarm" => among(second, "leave init join update"),
        "stack" | "service" | "node" | "secret" | "config" => verbs::changes(args, "").is_some(),
        _ => engine.is_some() && verbs::changes(words, "").is_some(),
    };
    if loses {
        let count =
            if among(verb, "system volume swarm stack service node secret config") { 2 } else { 1 };
        let target = format!("docker:{}", engine.as_deref().unwrap_or("local"));
        change(reader, Class::InfraMutation, call.action(&words[..count.min(words.len())]), target);
    }
    Some(call.output())
}

fn inside(reader: &mut Reader, call: &Call, verb: &str, args: &[Arg], is_local: bool) -> Stream {
    let (options, rest) = Options::leading(args, RUN_VALUED);
    let Some((name, command)) = rest.split_first() else { return Stream::unknown() };
    let mounts: Vec<_> =
        options.values("-v --volume").filter_map(|mount| mount.split_once(':')).collect();
    let mut command = command.to_vec();
    for (ours, theirs) in mounts.iter().filter(|(ours, _)| ours.starts_with(['/', '.'])) {
        reader.touch(&Arg::new(*ours), Access::Read);
        // A path in a mounted folder is a path here.
        let theirs = theirs.split(':').next().unwrap_or_default();
        for word in &mut command {
            if reader.spend(ours.len() + 8)
                && let Some(rest) = word
                    .strip_prefix(theirs)
                    .filter(|rest| rest.is_empty() || rest.starts_with('/'))
            {
                word.text = format!("{ours}{rest}");
            }
        }
    }
    let before = reader.reading.risks.len();
    shells::elsewhere(reader, name, is_local, |reader| {
        for (name, value) in
            options.values("-e --env").filter_map(|setting| setting.split_once('='))
        {
            reader.set(name, vec![Arg::new(value)]);
        }
        call.run(reader, &command)
    });
    // A new container's own files are nobody's loss.
    if verb == "run" && !options.has("-v --volume --mount --volumes-from --device --privileged") {
        let mut inner = reader.reading.risks.split_off(before);
        inner.retain(|risk| {
            !matches!(risk.class, Class::Wipe | Class::BulkDelete | Class::CredentialsRead)
        });
        reader.reading.risks.extend(inner);
    }
    Stream::unknown()
}
