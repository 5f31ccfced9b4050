//! What the other crates need from the operating system: the data folder, private files, paths and
//! HTTP.

#[cfg(windows)]
mod access_list;
mod by_path;
pub mod chat;
pub mod commit_priority;
mod home;
pub mod http;
pub mod links;
mod private_files;
pub mod typed_path;

pub use by_path::{open_regular, read_regular, read_without_link};
pub use home::{Home, HomeLock, Profile};
pub use links::resolve;
pub use private_files::{create_private_folder, replace_cache, replace_file};
