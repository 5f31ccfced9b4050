//! Files on this computer's disk: finding them, recording exactly what is sent, and storing what
//! arrives.
//!
//! Everything here blocks, and nothing here decides whether a file may be sent or received. Memory
//! does not grow with a file's size, and a transfer's entries are streamed from its [`Workspace`].
#![cfg_attr(all(test, fuzzing), no_main)]

mod assembly;
mod background_sync;
mod block_writer;
mod categories;
mod content_reader;
mod disk;
pub mod encoding;
mod executables;
mod first_arrival;
#[cfg(test)]
mod fuzz;
mod git;
mod ignore_rules;
mod listing;
mod local_names;
mod manifest_download;
mod overview;
mod pattern;
mod prepare;
mod project_secrets;
mod reach;
mod saving;
mod shares;
mod sources;
#[cfg(test)]
mod tests;
pub mod tool_configuration;
mod verified_list;
mod walk;
mod workspace;

pub use assembly::{Assembled, Assembly};
pub use categories::{VERSION_CONTROL_FOLDERS, is_generated_folder, is_log, secret_paths};
pub use content_reader::{ApprovedEntries, ContentReader};
pub use disk::check_room;
pub use executables::restore_executables;
pub use first_arrival::received_since;
pub use git::{TIME_LIMIT as GIT_TIME_LIMIT, UntrustedRepository};
pub use ignore_rules::{IgnoreRules, ignored_by_git};
pub use listing::{ListingQuery, list};
pub use local_names::{Renamed, safe as safe_name};
pub use manifest_download::{ManifestDownload, OfferedFiles};
pub use overview::FilesOverview;
pub use prepare::{FolderChoices, Preparation, Prepared, Unsendable};
pub use project_secrets::ProjectSecrets;
pub use reach::Reachable;
pub use saving::{ReceivedFile, SavedFiles, list_received};
pub use shares::{SharedFolder, SharedFolders, is_real_folder, is_shareable, resolve_folder};
pub use sources::check_sources;
pub use workspace::Workspace;
