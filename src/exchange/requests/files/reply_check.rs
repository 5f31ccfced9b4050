//! A file request's clearance covers the reply only if the reply is what was asked for.

use drawbridge_files::FilesOverview;
use drawbridge_files::tool_configuration::folded;
use drawbridge_model::Size;
use drawbridge_model::wire::Message;
use drawbridge_platform::typed_path::unquoted;
use drawbridge_screen::{Flag, FlagKind};

use super::{Transfer, TransferRequest, size_limit};
use crate::State;

/// Flags for a reply that is not what the file request named, or that is over the size limit.
pub(super) fn flags_for_reply(
    state: &State,
    transfer_request: TransferRequest,
    reply: &FilesOverview,
) -> Vec<Flag> {
    let Some(Message::FileRequest { path, .. }) = &transfer_request.transfer.asked else {
        return Vec::new();
    };
    let path = path.as_str();
    let mut flags = Vec::new();
    // Words such as "the log from last week" let the other side decide which file that is.
    let is_description = path.trim().contains(' ') && !has_extension(path);
    if !(is_named_by(path, reply) || (is_description && !reply.is_folder)) {
        let noun = if reply.is_folder { "folder" } else { "file" };
        let reason = format!("This {noun} is not what the request named.");
        flags.push(Flag::new(FlagKind::Caution, "files.not_as_asked", reason));
    }
    let limit = size_limit::for_transfer(state, transfer_request).bytes;
    if reply.bytes > limit {
        let reason = format!(
            "It has {} in all, which is over your limit of {}.",
            Size(reply.bytes),
            Size(limit)
        );
        flags.push(Flag::new(FlagKind::Caution, "files.total_size", reason));
    }
    flags
}

/// Whether the files have the name that this computer's file request gave.
pub(super) fn is_as_asked(transfer: &Transfer) -> bool {
    match (&transfer.asked, &transfer.overview) {
        (Some(Message::FileRequest { path, .. }), Some(reply)) => is_named_by(path.as_str(), reply),
        _ => false,
    }
}

fn is_named_by(asked: &str, reply: &FilesOverview) -> bool {
    [asked, unquoted(asked)].into_iter().any(|path| {
        match path.rsplit(['/', '\\']).find(|name| !matches!(*name, "" | ".")) {
            // The path names the shared folder itself, or the parent of some folder.
            None | Some("..") => reply.is_folder,
            Some(name) => {
                let is_file_name = has_extension(name) && !path.ends_with(['/', '\\']);
                folded(name.as_bytes()) == folded(reply.name.as_bytes())
                    && !(is_file_name && reply.is_folder)
            }
        }
    })
}

/// True for `notes.txt`, but not for `.config` or `serde-1.0.4`.
fn has_extension(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(stem, extension)| {
        !stem.is_empty() && extension.starts_with(|first: char| first.is_ascii_alphabetic())
    })
}
