//! kubectl and Helm.

use super::super::analyser::Analyser;
use super::super::options::ParsedOptions;
use super::super::values::{Arg, PLACEHOLDERS, Stream};
use super::super::{FileAccess, RiskClass, hosts, in_list};
use super::{LiveChange, ProgramCall, asks_help, read_files, shells};

const VALUE_FLAGS: &str = "-n -f -k -l -o -c -s -p -v -L --namespace --filename --kustomize \
    --selector --output --container --server --context --kube-context --cluster --kubeconfig \
    --user --as --token --patch --type --image --replicas --timeout --request-timeout \
    --field-selector --grace-period --values --set --set-string --version --from-literal \
    --from-file --description --patch-file --field-manager";
const KUBECTL_WRITES: &str = "apply create delete patch replace scale autoscale edit set label \
    annotate taint drain cordon uncordon expose run certificate debug new-app new-project \
    delete-project start-build adm";
const LOCAL_CONTEXTS: &str = "minikube docker-desktop rancher-desktop orbstack colima microk8s \
    kind";

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    let is_helm = call.program == "helm";
    if in_list(call.program, "microk8s k3s minikube") && call.args.first()?.text == "kubectl" {
        return Some(call.run(analyser, call.args));
    }
    if !is_helm && !in_list(call.program, "kubectl oc k kubecolor") {
        return None;
    }
    let options = ParsedOptions::parse(call.args, VALUE_FLAGS);
    let verb = options.word(0);
    let second = options.word(1);
    if verb == "config" && second == "view" && options.is_on("--raw --flatten") {
        analyser.add_unprovable_risk(
            RiskClass::CredentialsRead,
            "It prints the cluster's credentials.".into(),
        );
    }
    let offline = "config completion help kustomize template lint create package plugin env krew";
    if asks_help(&options)
        || options.has("-h")
        || in_list(verb, offline) && (is_helm || verb != "create")
    {
        return Some(call.output());
    }
    let cluster = cluster(analyser, &options);
    let server = options.value("-s --server").map(|server| hosts::host(server));
    let context = options.value("--context --kube-context").map_or("", |context| context);
    let is_local = match server {
        Some(server) => analyser.is_local(server),
        None => {
            in_list(context, LOCAL_CONTEXTS)
                || context.starts_with("kind-")
                || context.starts_with("k3d-")
        }
    };
    if !is_local && !options.has("--client --local") {
        analyser.record_contact(server.unwrap_or(call.program));
    }
    if in_list(verb, "exec rsh") {
        let command = options.from(options.dashes.unwrap_or(2));
        return Some(shells::run_remotely(analyser, &cluster, is_local, |analyser| {
            call.run(analyser, command)
        }));
    }
    let writes = match verb {
        _ if verb.contains(PLACEHOLDERS) => true,
        _ if is_helm => in_list(verb, "install upgrade uninstall delete del un rollback push"),
        "rollout" => !in_list(second, "status history"),
        "auth" => second == "reconcile",
        "cp" => options.word(2).contains(':'),
        _ => {
            in_list(verb, KUBECTL_WRITES)
                && second != "view-last-applied"
                && !options.is_on("--local --list")
        }
    };
    let is_diff = verb == "diff";
    if !writes && !is_diff {
        let is_whole =
            options.value("-o --output").is_some_and(|format| in_list(format, "yaml json"));
        if verb == "get" && (is_whole || is_helm) {
            analyser.record_snapshot(&cluster, call.stdout_file);
        }
        return Some(Stream::unknown());
    }
    let mut files: Vec<_> =
        options.values("-f -k --filename --kustomize --values --patch-file").cloned().collect();
    read_files(analyser, &files);
    files.extend(options.from(2).iter().filter(|chart| is_helm && chart.contains('/')).cloned());
    if verb == "cp"
        && let Some(file) = options.operands.get(1)
    {
        analyser.use_file(file, FileAccess::Read);
    }
    // `diff` is the dry run of `apply`, and `helm diff upgrade` that of `helm upgrade`.
    let mut words = options.normalised("--dry-run -o --output --debug");
    if let Some(index) = words.iter().position(|word| word == "diff").filter(|_| is_diff) {
        words.splice(index..=index, (!is_helm).then(|| "apply".into()));
    }
    let dry_run_key = analyser.dry_run_key(call.program, &words, call.input);
    if is_diff || options.is_on("--dry-run") {
        analyser.record_dry_run(dry_run_key);
    } else if !is_local {
        let action = call.action(&options.operands[..1]);
        LiveChange {
            class: RiskClass::InfraMutation,
            action,
            target: cluster,
            dry_run_key,
            files: &files,
        }
        .report(analyser, call.input);
    }
    Some(Stream::Unknown(files.into_iter().collect::<std::rc::Rc<[Arg]>>()))
}

/// The cluster's name as a target. It is the same for Helm and kubectl, so a snapshot by one counts
/// for the other.
fn cluster(analyser: &Analyser, options: &ParsedOptions) -> String {
    let value = |names| options.value(names).map(|value| value.text.clone());
    let file = value("--kubeconfig").or(analyser.assigned_variable("KUBECONFIG"));
    let context = [file, value("--context --kube-context"), value("-s --server --cluster")];
    let context: Vec<_> = context.into_iter().flatten().collect();
    let context = if context.is_empty() { "current".into() } else { context.join(",") };
    let all = options.has("-A --all-namespaces").then(|| "*".into());
    format!("kubectl:{context}/{}", all.or(value("-n --namespace")).unwrap_or("current".into()))
}
