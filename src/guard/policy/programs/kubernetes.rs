//! kubectl and Helm.

use super::super::options::Options;
use super::super::reader::Reader;
use super::super::values::{Arg, MARKS, Stream};
use super::super::{Access, Class, among, hosts};
use super::{Call, Change, asks_help, read_files, shells};

const VALUED: &str = "-n -f -k -l -o -c -s -p -v -L --namespace --filename --kustomize --selector \
    --output --container --server --context --kube-context --cluster --kubeconfig --user --as \
    --token --patch --type --image --replicas --timeout --request-timeout --field-selector \
    --grace-period --values --set --set-string --version --from-literal --from-file --description \
    --patch-file --field-manager";
const KUBECTL_WRITES: &str = "apply create delete patch replace scale autoscale edit set label \
    annotate taint drain cordon uncordon expose run certificate debug new-app new-project \
    delete-project start-build adm";
const LOCAL_CONTEXTS: &str = "minikube docker-desktop rancher-desktop orbstack colima microk8s \
    kind";

pub fn read(reader: &mut Reader, call: &Call) -> Option<Stream> {
    let is_helm = call.program == "helm";
    if among(call.program, "microk8s k3s minikube") && call.args.first()?.text == "kubectl" {
        return Some(call.run(reader, call.args));
    }
    if !is_helm && !among(call.program, "kubectl oc k kubecolor") {
        return None;
    }
    let options = Options::parse(call.args, VALUED);
    let (verb, second) = (options.word(0), options.word(1));
    if verb == "config" && second == "view" && options.is_on("--raw --flatten") {
        reader.flag(Class::CredentialsRead, "It prints the cluster's credentials.".into());
    }
    let offline = "config completion help kustomize template lint create package plugin env krew";
    if asks_help(&options)
        || options.has("-h")
        || among(verb, offline) && (is_helm || verb != "create")
    {
        return Some(call.output());
    }
    let cluster = cluster(reader, &options);
    let server = options.value("-s --server").map(|server| hosts::host(server));
    let context = options.value("--context --kube-context").map_or("", |context| context);
    let is_local = match server {
        Some(server) => reader.is_local(server),
        None => {
            among(context, LOCAL_CONTEXTS)
                || context.starts_with("kind-")
                || context.starts_with("k3d-")
        }
    };
    if !is_local && !options.has("--client --local") {
        reader.contact(server.unwrap_or(call.program));
    }
    if among(verb, "exec rsh") {
        let command = options.from(options.dashes.unwrap_or(2));
        return Some(shells::elsewhere(reader, &cluster, is_local, |reader| {
            call.run(reader, command)
        }));
    }
    let writes = match verb {
        _ if verb.contains(MARKS) => true,
        _ if is_helm => among(verb, "install upgrade uninstall delete del un rollback push"),
        "rollout" => !among(second, "status history"),
        "auth" => second == "reconcile",
        "cp" => options.word(2).contains(':'),
        _ => {
            among(verb, KUBECTL_WRITES)
                && second != "view-last-applied"
                && !options.is_on("--local --list")
        }
    };
    let is_diff = verb == "diff";
    if !writes && !is_diff {
        let is_whole =
            options.value("-o --output").is_some_and(|format| among(format, "yaml json"));
        if verb == "get" && (is_whole || is_helm) {
            reader.snapshot(&cluster, call.saved);
        }
        return Some(Stream::unknown());
    }
    let mut files: Vec<_> =
        options.values("-f -k --filename --kustomize --values --patch-file").cloned().collect();
    read_files(reader, &files);
    files.extend(options.from(2).iter().filter(|chart| is_helm && chart.contains('/')).cloned());
    if verb == "cp"
        && let Some(file) = options.operands.get(1)
    {
        reader.touch(file, Access::Read);
    }
    // `diff` rehearses `apply`, and `helm diff upgrade` rehearses `helm upgrade`.
    let mut words = options.spelled("--dry-run -o --output --debug");
    if let Some(at) = words.iter().position(|word| word == "diff").filter(|_| is_diff) {
        words.splice(at..=at, (!is_helm).then(|| "apply".into()));
    }
    let rehearsal = reader.rehearsal(call.program, &words, call.input);
    if is_diff || options.is_on("--dry-run") {
        reader.rehearsed(rehearsal);
    } else if !is_local {
        let action = call.action(&options.operands[..1]);
        Change { class: Class::InfraMutation, action, target: cluster, rehearsal, files: &files }
            .raise(reader, call.input);
    }
    Some(Stream::Unknown(files.into_iter().collect::<std::rc::Rc<[Arg]>>()))
}

/// Helm's is named as kubectl's is, so that either can save the state for the other.
fn cluster(reader: &Reader, options: &Options) -> String {
    let value = |names| options.value(names).map(|value| value.text.clone());
    let file = value("--kubeconfig").or(reader.setting("KUBECONFIG"));
    let context = [file, value("--context --kube-context"), value("-s --server --cluster")];
    let context: Vec<_> = context.into_iter().flatten().collect();
    let context = if context.is_empty() { "current".into() } else { context.join(",") };
    let all = options.has("-A --all-namespaces").then(|| "*".into());
    format!("kubectl:{context}/{}", all.or(value("-n --namespace")).unwrap_or("current".into()))
}
