//! Files on this computer's disk: finding them, fixing what leaves, and storing what arrives.
//!
//! Everything here blocks, and nothing here decides whether a file may cross. Memory does not grow
//! with a file's size, and a transfer's entries are streamed from its [`Workspace`].
#![cfg_attr(all(test, fuzzing), no_main)]

mod assembly;
mod categories;
mod content_reader;
mod disk;
#[cfg(test)]
mod fuzz;
mod git;
mod ignore_rules;
mod landing;
mod listing;
mod local_names;
mod overview;
mod pattern;
mod pinned;
mod prepare;
mod reach;
mod shares;
mod spool;
mod survey;
mod sync_behind;
#[cfg(test)]
mod tests;
pub mod tool_configuration;
mod walk;
mod workspace;

pub use assembly::{Assembled, Assembly};
pub use categories::{VERSION_CONTROL_FOLDERS, secret_paths};
pub use content_reader::{ApprovedEntries, ContentReader};
pub use disk::check_room;
pub use landing::{ReceivedFile, SavedFiles, list_received, received_since};
pub use listing::{ListingQuery, list};
pub use local_names::{Renamed, safe as safe_name};
pub use overview::FilesOverview;
pub use prepare::{FolderChoices, Preparation, Prepared, Unsendable};
pub use reach::Reachable;
pub use shares::{SharedFolders, is_real_folder, is_shareable};
pub use survey::{ManifestDownload, OfferedFiles};
pub use workspace::Workspace;
