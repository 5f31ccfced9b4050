//! Recognises commands that only add to a team's discussion: a pull request, an issue, a comment or
//! a label.

use drawbridge_screen as screen;

use super::super::analyser::Analyser;
use super::super::options::ParsedOptions;
use super::super::values::{Arg, PLACEHOLDERS, SECRET, Stream};
use super::super::{FileAccess, Risk, in_list};
use super::{ProgramCall, table};

const TEXT_FLAGS: &str =
    "-t -b -m -d -l --title --body --message --description --label --add-label";
const FILE_FLAGS: &str = "-F --body-file --input";
const FIELD_FLAGS: &str = "-f -F --field --raw-field";
const OTHER_VALUE_FLAGS: &str = "-R -B -H -X -a -q -r --repo --base --head --assignee --reviewer \
    --method --header --jq --hostname --remove-label --unlabel --add-reviewer --add-assignee";
/// The flags that an edit may have and still be routine. With any other flag, it replaces
/// something.
const LABEL_FLAGS: &str =
    "-R --repo --add-label --remove-label --add-reviewer --add-assignee --label --unlabel";
/// Posting to one of these API collections adds an item to it.
const COLLECTIONS: &str = "issues pulls comments replies labels reactions requested_reviewers \
    assignees reviews merge_requests notes discussions";
/// The GraphQL mutations that only add something.
const MUTATIONS: &str = "addComment addDiscussionComment addLabelsToLabelable addReaction \
    addPullRequestReviewComment addPullRequestReviewThread addPullRequestReviewThreadReply \
    createIssue createPullRequest";
const MAX_TEXT_BYTES: usize = 256 * 1024;

/// Marks the risk as routine if the call is teamwork, and all its text is known and has no secret.
pub fn judge(analyser: &mut Analyser, call: &ProgramCall, risk: &mut Risk) {
    if call.row.teamwork.is_empty() || analyser.context.scope.is_some() {
        return;
    }
    // `glab mr create -d` takes a description, and `gh pr create -d` makes a draft.
    let text_flags = TEXT_FLAGS.replace(if call.program == "gh" { " -d" } else { " -b" }, "");
    let is_api = call.args.first().is_some_and(|first| first.text == "api");
    let fields = if is_api { FIELD_FLAGS } else { "-b" };
    let value_flags = [&text_flags, FILE_FLAGS, OTHER_VALUE_FLAGS, fields].join(" ");
    let options = ParsedOptions::parse(call.args, &value_flags);
    let mut texts: Vec<_> = options.values(&text_flags).map(|text| text.text.clone()).collect();
    let mut files: Vec<_> =
        options.values(if is_api { "--input" } else { FILE_FLAGS }).cloned().collect();
    for field in options.values(FIELD_FLAGS).filter(|_| is_api) {
        match field.split_once('=') {
            Some((_, value)) if value.starts_with('@') => files.push(Arg::new(&value[1..])),
            Some((name, value)) if is_id(name) && value.chars().count() == 1 => {}
            _ => texts.push(field.text.clone()),
        }
    }
    for file in &files {
        let unknown = || PLACEHOLDERS[0].to_string();
        texts.push(text_of(analyser, file, call.input).unwrap_or_else(unknown));
    }
    let is_additive = match is_api {
        true => is_additive_request(&options, &texts),
        false => is_additive_command(analyser, call, &options),
    };
    if !is_additive {
        return;
    }
    let all = call.args.iter().map(|arg| &arg.text).chain(&texts);
    let has_secret = |text: &String| text.contains(SECRET) || !screen::secrets_in(text).is_empty();
    if all.into_iter().any(has_secret) {
        risk.description += " Its text contains a secret.";
    } else if texts.iter().any(|text| text.contains(PLACEHOLDERS)) {
        risk.description += " Part of its text is not known, so it cannot be screened for secrets. \
            With the text written out, it is not held.";
    } else {
        risk.is_routine = true;
    }
}

/// Whether the field is an id. An id needs no screening, even if a variable supplies it.
fn is_id(field: &str) -> bool {
    field.ends_with("_id") || field.ends_with("Id") || in_list(field, "in_reply_to line id")
}

fn is_additive_command(analyser: &Analyser, call: &ProgramCall, options: &ParsedOptions) -> bool {
    // Only the first two operands say what the command does. A later one may be any text.
    let flags = options.flags.iter().map(|(name, _)| Arg::new(name));
    let args: Vec<_> = options.operands.iter().take(2).cloned().chain(flags).collect();
    let only_labels = options.flags.iter().all(|(name, _)| in_list(name, LABEL_FLAGS));
    table::matches(analyser, &ProgramCall { args: &args, ..*call }, call.row.teamwork)
        && !options.has("--delete-last --recover")
        && (only_labels || !in_list(options.word(1), "edit update"))
}

fn is_additive_request(options: &ParsedOptions, texts: &[String]) -> bool {
    let path = options.word(1).trim_matches('/');
    if path == "graphql" {
        let queries = Vec::from_iter(texts.iter().filter_map(|text| text.strip_prefix("query=")));
        return matches!(queries[..], [query] if only_adds(query));
    }
    let method = options.value("-X --method").map_or("POST".into(), |method| method.to_uppercase());
    let is_review_decision =
        |text: &String| text.contains("APPROVE") || text.contains("REQUEST_CHANGES");
    let parts: Vec<_> = path.split('/').collect();
    let is_plain = !path.contains(['?', '#']) && !parts.contains(&"..");
    is_plain
        && match (method.as_str(), &parts[..]) {
            (_, ["repos", _, _, "contents" | "git", ..]) => false,
            ("POST", [.., "reviews"]) if texts.iter().any(is_review_decision) => false,
            ("POST", ["repos" | "projects", _, .., last]) => in_list(last, COLLECTIONS),
            // The service keeps a comment's earlier versions.
            ("PATCH", ["repos", _, .., "comments", _]) => true,
            _ => false,
        }
}

/// Whether every field at the top of a GraphQL mutation adds something.
fn only_adds(query: &str) -> bool {
    let (mut braces, mut brackets, mut is_quoted, mut is_escaped) = (0, 0, false, false);
    let mut top_level = String::new();
    for character in query.chars() {
        match character {
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = true,
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '#' => return false,
            '(' => brackets += 1,
            ')' => brackets -= 1,
            _ if brackets > 0 => {}
            '{' => braces += 1,
            '}' => braces -= 1,
            _ if braces == 1 => top_level.push(character),
            _ => top_level.push(' '),
        }
    }
    let mut fields = top_level.split([' ', '\n', '\t', ',']).filter(|field| !field.is_empty());
    fields.all(|field| field.ends_with(':') || in_list(field, MUTATIONS))
}

fn text_of(analyser: &mut Analyser, file: &Arg, input: &Stream) -> Option<String> {
    analyser.use_file(file, FileAccess::Read);
    match analyser.content(file, input) {
        Stream::Text(text) => Some(text.to_string()),
        Stream::Secret(_) => Some(SECRET.into()),
        Stream::Files(files) if files.len() == 1 => {
            let path = analyser.locate(&files[0]).exact_path()?;
            let mut uses = analyser.analysis.files.iter();
            if uses.any(|file| file.path == path && file.access != FileAccess::Read) {
                return None;
            }
            let bytes = analyser.context.read_start(&path, MAX_TEXT_BYTES + 1)?;
            (bytes.len() <= MAX_TEXT_BYTES).then(|| drawbridge_gate::as_text(&bytes))
        }
        _ => None,
    }
}
