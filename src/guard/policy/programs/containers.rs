//! Docker and similar tools. Managing containers on this computer is ordinary work, but their
//! volumes contain data.

use super::super::analyser::Analyser;
use super::super::options::ParsedOptions;
use super::super::values::{Arg, Stream};
use super::super::{FileAccess, RiskClass, hosts, in_list};
use super::{ProgramCall, asks_help, report_change, shells, verbs};

const GLOBAL_VALUE_FLAGS: &str = "-H -c -f -p -l --host --context --config --file --project-name \
    --profile --env-file --project-directory --log-level";
const RUN_VALUE_FLAGS: &str = "-e -u -w -v -p -m -l -h --env --user --workdir --volume --publish \
    --name --network --net --mount --entrypoint --env-file --platform --memory --cpus --label \
    --hostname --restart --index --add-host --cap-add --device --gpus --volumes-from --link \
    --pull --shm-size";

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    if !in_list(call.program, "docker podman nerdctl docker-compose podman-compose") {
        return None;
    }
    let (global, mut words) = ParsedOptions::leading(call.args, GLOBAL_VALUE_FLAGS);
    if words.first().is_some_and(|first| in_list(first, "compose container")) {
        words = ParsedOptions::leading(&words[1..], GLOBAL_VALUE_FLAGS).1;
    }
    let (verb, args) = words.split_first()?;
    let engine = global.value("-H -c --host --context").map(|engine| engine.text.clone());
    let engine = engine.or(analyser.assigned_variable("DOCKER_HOST")).filter(|engine| {
        !engine.starts_with("unix:")
            && !in_list(engine, "default desktop-linux colima")
            && !analyser.is_local(hosts::host(engine))
    });
    if let Some(engine) = &engine {
        analyser.record_contact(hosts::host(engine));
    }
    let engine = engine.or_else(|| (!analyser.is_local("localhost")).then(|| "remote".into()));
    if in_list(verb, "exec run") {
        return Some(run_in_container(analyser, call, verb, args, engine.is_none()));
    }
    let options = ParsedOptions::parse(args, "--filter --format --tag");
    let second = options.word(0);
    if asks_help(&options)
        || options.is_on("--dry-run")
        || call.args.iter().any(|arg| arg.text == "--dry-run")
    {
        return Some(Stream::unknown());
    }
    let pushes = verb.text == "push"
        || in_list(verb, "image manifest") && second == "push"
        || options.is_on("--push");
    if pushes || in_list(verb, "pull login search") {
        let image = options.value("--tag").or(options.operands.last()).map_or("", |image| image);
        if !analyser.is_local(hosts::host(image)) {
            analyser.record_contact(call.program);
            if pushes {
                report_change(
                    analyser,
                    RiskClass::ApiWrite,
                    format!("{} push", call.program),
                    format!("registry:{image}"),
                );
            }
        }
        return Some(Stream::unknown());
    }
    let may_lose_data = match verb.text.as_str() {
        "system" => in_list(second, "prune reset"),
        "prune" => true,
        "volume" => in_list(second, "rm remove prune"),
        "down" => options.has("-v --volumes") || engine.is_some(),
        "rm" | "kill" | "rmi" if options.operands.iter().any(Arg::is_many) => true,
        "swarm" => in_list(second, "leave init join update"),
        "stack" | "service" | "node" | "secret" | "config" => verbs::changes(args, "").is_some(),
        _ => engine.is_some() && verbs::changes(words, "").is_some(),
    };
    if may_lose_data {
        let count = if in_list(verb, "system volume swarm stack service node secret config") {
            2
        } else {
            1
        };
        let target = format!("docker:{}", engine.as_deref().unwrap_or("local"));
        report_change(
            analyser,
            RiskClass::InfraMutation,
            call.action(&words[..count.min(words.len())]),
            target,
        );
    }
    Some(call.output())
}

/// Analyses the command that `exec` or `run` starts in a container.
fn run_in_container(
    analyser: &mut Analyser,
    call: &ProgramCall,
    verb: &str,
    args: &[Arg],
    is_local: bool,
) -> Stream {
    let (options, rest) = ParsedOptions::leading(args, RUN_VALUE_FLAGS);
    let Some((name, command)) = rest.split_first() else { return Stream::unknown() };
    let mounts: Vec<_> =
        options.values("-v --volume").filter_map(|mount| mount.split_once(':')).collect();
    let mut command = command.to_vec();
    for (host_path, container_path) in
        mounts.iter().filter(|(host_path, _)| host_path.starts_with(['/', '.']))
    {
        analyser.use_file(&Arg::new(*host_path), FileAccess::Read);
        // Translate paths in a mounted folder to paths on this computer.
        let container_path = container_path.split(':').next().unwrap_or_default();
        for word in &mut command {
            if analyser.spend(host_path.len() + 8)
                && let Some(rest) = word
                    .strip_prefix(container_path)
                    .filter(|rest| rest.is_empty() || rest.starts_with('/'))
            {
                word.text = format!("{host_path}{rest}");
            }
        }
    }
    let before = analyser.analysis.risks.len();
    shells::run_remotely(analyser, name, is_local, |analyser| {
        for (name, value) in
            options.values("-e --env").filter_map(|setting| setting.split_once('='))
        {
            analyser.set(name, vec![Arg::new(value)]);
        }
        call.run(analyser, &command)
    });
    // Nothing is lost by deleting files in a new container that has no volumes.
    if verb == "run" && !options.has("-v --volume --mount --volumes-from --device --privileged") {
        let mut inner = analyser.analysis.risks.split_off(before);
        inner.retain(|risk| {
            !matches!(
                risk.class,
                RiskClass::Wipe | RiskClass::BulkDelete | RiskClass::CredentialsRead
            )
        });
        analyser.analysis.risks.extend(inner);
    }
    Stream::unknown()
}
