//! A request's clearance covers the files that answer it only if they are what it asked for.

use drawbridge_files::FilesOverview;
use drawbridge_files::tool_configuration::folded;
use drawbridge_model::Size;
use drawbridge_model::wire::Message;
use drawbridge_platform::typed_path::unquoted;
use drawbridge_screen::{Flag, FlagKind};

use crate::Exchange;
use crate::request::Request;

impl Exchange {
    pub(super) fn surprises_in_reply(&self, request: &Request, reply: &FilesOverview) -> Vec<Flag> {
        let Some(Message::FileRequest { path, .. }) = request.asked() else { return Vec::new() };
        let mut flags = Vec::new();
        // Words such as "the log from last week" leave it to the other side which file that is.
        let is_described = path.as_str().trim().contains(' ') && !has_extension(path.as_str());
        if !(names(path.as_str(), reply) || (is_described && !reply.is_folder)) {
            let noun = if reply.is_folder { "folder" } else { "file" };
            let reason = format!("This {noun} is not what the request named.");
            flags.push(Flag::new(FlagKind::Caution, "files.not_as_asked", reason));
        }
        let limit = self.limit_for(request).bytes;
        if reply.bytes > limit {
            let (total, limit) = (Size(reply.bytes), Size(limit));
            let reason = format!("It has {total} in all, which is over your limit of {limit}.");
            flags.push(Flag::new(FlagKind::Caution, "files.total_size", reason));
        }
        flags
    }
}

impl Request {
    pub(super) fn is_as_asked(&self) -> bool {
        match (self.asked(), self.overview()) {
            (Some(Message::FileRequest { path, .. }), Some(reply)) => names(path.as_str(), reply),
            _ => false,
        }
    }
}

fn names(asked: &str, reply: &FilesOverview) -> bool {
    [asked, unquoted(asked)].into_iter().any(|path| {
        match path.rsplit(['/', '\\']).find(|name| !matches!(*name, "" | ".")) {
            // The shared folder itself, or the one above another.
            None | Some("..") => reply.is_folder,
            Some(name) => {
                let is_file_name = has_extension(name) && !path.ends_with(['/', '\\']);
                folded(name.as_bytes()) == folded(reply.name.as_bytes())
                    && !(is_file_name && reply.is_folder)
            }
        }
    })
}

/// As `notes.txt` has, and neither `.config` nor `serde-1.0.4`.
fn has_extension(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(stem, extension)| {
        !stem.is_empty() && extension.starts_with(|first: char| first.is_ascii_alphabetic())
    })
}
