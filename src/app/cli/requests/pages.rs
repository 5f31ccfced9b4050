//! Joins the pages of a tool's result. Results are cut to fit a model's context, but a command
//! prints them in full.

use drawbridge_api::Call;
use drawbridge_api::tools::{CheckInbox, GetReply};
use drawbridge_model::ProblemReport;
use serde_json::{Value, json};

use super::output::FROM_PEER;
use crate::control::Client;

/// The fields that can continue over several pages. For each request, only the first of these that
/// it has is paged.
const PAGED_FIELDS: [&str; 8] =
    ["answer", "summary", "reply", "question", "task", "files", "decisions", "renamed"];

/// Fetches the remaining pages of one request from `tool`, and appends them.
pub async fn complete(node: &Client, tool: &str, request: &mut Value) -> Result<(), ProblemReport> {
    while let Some(offset) = take_next_offset(request) {
        let arguments = json!({ "id": request["id"], "offset": offset });
        let mut page = node.call_tool(tool, &arguments).await?;
        if tool == CheckInbox::NAME {
            page = page["items"][0].take();
        }
        if let Some(field) =
            PAGED_FIELDS.into_iter().find(|field| !page[FROM_PEER][field].is_null())
        {
            append(&mut request[FROM_PEER][field], page[FROM_PEER][field].take());
        }
        if let Some(next) = request.get_mut("next") {
            *next = page["next"].take();
        }
        if page["next_offset"].as_u64() > Some(offset) {
            request["next_offset"] = page["next_offset"].take();
        }
    }
    Ok(())
}

pub async fn whole_inbox(node: &Client, mut inbox: Value) -> Result<Value, ProblemReport> {
    let lists = [("items", CheckInbox::NAME), ("outcomes", GetReply::NAME)];
    let mut next_offset = take_next_offset(&mut inbox);
    while let Some(offset) = next_offset {
        let mut page = node.call_tool(CheckInbox::NAME, &json!({ "offset": offset })).await?;
        // Outcomes that cannot be marked as read, as on a full disk, would be returned again and
        // again.
        let first = &page["outcomes"][0];
        if inbox["outcomes"].as_array().is_some_and(|seen| seen.contains(first)) {
            break;
        }
        next_offset = take_next_offset(&mut page);
        lists.iter().for_each(|(list, _)| append(&mut inbox[list], page[list].take()));
    }
    for (list, tool) in lists {
        for request in inbox[list].as_array_mut().into_iter().flatten() {
            complete(node, tool, request).await?;
        }
    }
    Ok(inbox)
}

fn take_next_offset(result: &mut Value) -> Option<u64> {
    result.as_object_mut()?.shift_remove("next_offset")?.as_u64()
}

fn append(whole: &mut Value, part: Value) {
    match (whole, part) {
        (Value::String(whole), Value::String(part)) => whole.push_str(&part),
        (Value::Array(whole), Value::Array(part)) => whole.extend(part),
        _ => {}
    }
}
