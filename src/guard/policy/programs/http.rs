//! HTTP clients.

use super::super::analyser::Analyser;
use super::super::options::ParsedOptions;
use super::super::values::{self, Arg, Stream};
use super::super::{FileAccess, RiskClass, hosts, in_list};
use super::{LiveChange, ProgramCall, asks_help, read_files};

const CURL_BODIES: &str = "-d -F -T --data --data-raw --data-binary --data-ascii --data-urlencode \
    --json --form --form-string --upload-file";
const CURL_VALUE_FLAGS: &str = "-X -H -o -u -A -e -b -c -m -w -x -K -E -C -D -r -U -Y -y -z -Q \
    --request --header --output --user --user-agent --referer --cookie --cookie-jar --max-time \
    --write-out --proxy --config --cert --key --cacert --url --retry --retry-delay \
    --retry-max-time --connect-timeout --resolve --connect-to --unix-socket --limit-rate \
    --dump-header --range --oauth2-bearer --aws-sigv4 --proto --max-redirs --output-dir \
    --interface --noproxy --netrc-file --mail-from --mail-rcpt --quote --url-query";
const WGET_VALUE_FLAGS: &str = "-O -o -P -U -i -t -T -w -e -l -A -R -D -a --output-document \
    --directory-prefix --method --header --post-data --post-file --body-data --body-file --user \
    --password --user-agent --tries --timeout";

#[derive(Default)]
struct HttpRequest {
    method: Option<String>,
    urls: Vec<Arg>,
    has_body: bool,
    /// The body, as far as it is spelled out.
    body: String,
    files: Vec<Arg>,
    /// The file in which the response is saved.
    saved: Option<Arg>,
    /// Whether the request goes through a proxy or to another address than its URL says.
    is_diverted: bool,
}

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    let requests: Vec<_> = match call.program {
        "curl" | "curlie" => call
            .args
            .split(|arg| in_list(arg, "--next -:"))
            .filter_map(|args| curl(analyser, args))
            .collect(),
        "wget" | "wget2" => wget(analyser, call.args).into_iter().collect(),
        "http" | "https" | "xh" | "xhs" => httpie(call).into_iter().collect(),
        "invoke-restmethod" | "invoke-webrequest" | "irm" | "iwr" => {
            let args: Vec<_> =
                call.args
                    .iter()
                    .map(|arg| {
                        if arg.starts_with('-') {
                            arg.with(arg.to_lowercase())
                        } else {
                            arg.clone()
                        }
                    })
                    .collect();
            let options = ParsedOptions::parse_long_flags(
                &args,
                "-uri -method -body -headers -outfile -contenttype",
            );
            let urls =
                options.value("-uri").or(options.operands.first()).cloned().into_iter().collect();
            vec![HttpRequest {
                method: options.value("-method").map(|method| method.text.clone()),
                urls,
                saved: options.value("-outfile").cloned(),
                ..HttpRequest::default()
            }]
        }
        _ => return None,
    };
    for request in requests {
        read_files(analyser, &request.files);
        if let Some(file) = &request.saved {
            analyser.overwrite(file);
        }
        let method = request
            .method
            .as_deref()
            .unwrap_or(if request.has_body { "POST" } else { "GET" })
            .to_uppercase();
        for url in &request.urls {
            if !analyser
                .spend(request.body.len() + values::size(&request.files) + call.input.size())
            {
                break;
            }
            if let Some(path) = url.strip_prefix("file://") {
                analyser.use_file(&url.with(path), FileAccess::Read);
                continue;
            }
            let host = if request.is_diverted { call.program } else { hosts::host(url) };
            analyser.record_contact(host);
            if !in_list(&method, "GET HEAD OPTIONS PROPFIND")
                && !is_read_only_post(&method, url, &request)
            {
                let action = format!("{} {}", call.program, values::display_text(&method));
                if !analyser.is_local(host) {
                    report(analyser, action, url, &request.files, call.input);
                }
            } else if method == "GET" && request.urls.len() == 1 && !request.is_diverted {
                analyser.record_snapshot(
                    &hosts::plain_url(url),
                    request.saved.as_ref().or(call.stdout_file),
                );
            }
        }
    }
    Some(Stream::unknown())
}

/// Reports a write to `url`, unless that is on this computer.
pub fn write(analyser: &mut Analyser, action: String, url: &str, files: &[Arg], input: &Stream) {
    if !analyser.is_local(hosts::host(url)) {
        report(analyser, action, url, files, input);
    }
}

fn report(analyser: &mut Analyser, action: String, url: &str, files: &[Arg], input: &Stream) {
    LiveChange {
        class: RiskClass::ApiWrite,
        action,
        target: hosts::plain_url(url),
        dry_run_key: None,
        files,
    }
    .report(analyser, input);
}

/// Whether this is a search or a GraphQL query, which only reads although it is sent as a POST.
fn is_read_only_post(method: &str, url: &str, request: &HttpRequest) -> bool {
    let url = hosts::plain_url(url);
    let last = url.rsplit('/').next().unwrap_or_default();
    let body = &request.body;
    let is_query = body.contains("query")
        && !body.contains("mutation")
        && !body.contains("\\u")
        && !body.contains(values::PLACEHOLDERS);
    method == "POST"
        && (in_list(last, "_search _msearch _count _mget")
            || last == "graphql" && is_query && request.files.is_empty())
}

fn curl(analyser: &mut Analyser, args: &[Arg]) -> Option<HttpRequest> {
    let options = ParsedOptions::parse(args, &format!("{CURL_BODIES} {CURL_VALUE_FLAGS}"));
    if asks_help(&options) {
        return None;
    }
    let mut request = HttpRequest {
        method: options.value("-X --request").map(|method| method.text.clone()),
        urls: options.operands.iter().chain(options.values("--url")).cloned().collect(),
        has_body: options.has(CURL_BODIES) && !options.has("-G --get") || options.has("-Q --quote"),
        body: values::joined(options.values(CURL_BODIES)),
        saved: options.value("-o --output").cloned(),
        is_diverted: options.has("-x --proxy --connect-to --resolve"),
        files: options.values("-T --upload-file").cloned().collect(),
    };
    if options.has("-O --remote-name --remote-name-all") && request.saved.is_none() {
        let name = |url: &Arg| Some(url.with(hosts::plain_url(url).rsplit_once('/')?.1));
        request.saved = request.urls.iter().find_map(name);
    }
    if let (Some(folder), Some(file)) = (options.value("--output-dir"), &mut request.saved) {
        file.text = format!("{}/{}", folder.text, file.text);
    }
    // If there is a real URL, an operand that is just a small number must be the value of a flag
    // that is not listed.
    if request.urls.iter().any(|url| url.contains(':')) {
        request.urls.retain(|url| url.parse::<u16>().is_err());
    }
    if options.has("-I --head") && request.method.is_none() {
        request.method = Some("HEAD".into());
    }
    for header in options.values("-H --header").map(|header| header.to_lowercase()) {
        if let Some(method) = header.strip_prefix("x-http-method-override:") {
            request.method = Some(method.trim().into());
        }
    }
    for value in
        options.values("-d -F -H --data --data-binary --data-ascii --data-urlencode --json --form")
    {
        let named =
            value.split_once("=@").or(value.split_once("=<")).filter(|_| options.has("-F --form"));
        let file = value.strip_prefix('@').or(named.map(|(_, file)| file));
        request
            .files
            .extend(file.and_then(|file| file.split(';').next()).map(|file| value.with(file)));
    }
    options.values("-D -c --dump-header --cookie-jar").for_each(|file| analyser.overwrite(file));
    if options.has("--unix-socket") {
        request.urls.clear();
    }
    Some(request)
}

fn wget(analyser: &mut Analyser, args: &[Arg]) -> Option<HttpRequest> {
    let options = ParsedOptions::parse(args, WGET_VALUE_FLAGS);
    options
        .values("-P --directory-prefix")
        .for_each(|folder| analyser.use_file(folder, FileAccess::Append));
    (!asks_help(&options)).then(|| HttpRequest {
        method: options.value("--method").map(|method| method.text.clone()),
        has_body: options.has("--post-data --post-file"),
        body: values::joined(options.values("--post-data --body-data")),
        files: options.values("--post-file --body-file").cloned().collect(),
        saved: options.value("-O --output-document").cloned(),
        urls: options.operands.clone(),
        is_diverted: false,
    })
}

fn httpie(call: &ProgramCall) -> Option<HttpRequest> {
    let options = ParsedOptions::parse(
        call.args,
        "-a -A -o -p -s --auth --auth-type --output --print --session --timeout --verify --raw \
         --cert --proxy",
    );
    let has_method =
        in_list(&options.word(0).to_uppercase(), "GET HEAD OPTIONS POST PUT PATCH DELETE PURGE");
    let (url, items) = options
        .from(usize::from(has_method))
        .split_first()
        .filter(|_| !options.has("--offline --help"))?;
    // `a=b`, `a:=1` and `a@file` are data. `a==b` and `A:b` are not.
    let is_data = |item: &Arg| {
        let from_mark = item.find(['=', ':', '@']).map_or("", |index| &item[index..]);
        from_mark.starts_with(":=")
            || from_mark.starts_with(['=', '@']) && !from_mark.starts_with("==")
    };
    let file = |item: &Arg| {
        let (name, file) = item.split_once('@')?;
        (!name.trim_end_matches([':', '=']).contains([':', '='])).then(|| item.with(file))
    };
    Some(HttpRequest {
        method: has_method.then(|| options.word(0).into()),
        urls: vec![if url.starts_with(':') { Arg::new("localhost") } else { url.clone() }],
        has_body: items.iter().any(is_data)
            || options.has("--raw")
            || !matches!(call.input, Stream::Empty),
        body: values::joined(items),
        files: items.iter().filter_map(file).collect(),
        saved: options.value("-o --output").cloned(),
        is_diverted: options.has("--proxy"),
    })
}
