//! A log and a source tree, each before and after 1% of it has changed.

use std::fs;
use std::path::{Path, PathBuf};

use crate::report::shrunk;

/// Writes the first version or the changed one, and returns its size.
pub type Workload = fn(&Path, bool) -> usize;

const SOURCE_FILES: usize = 5000;

/// The change is a line inserted in the middle, and 1% more at the end.
pub fn log(path: &Path, is_changed: bool) -> usize {
    const ROUTES: [&str; 5] = ["orders", "users", "cart/items", "search", "invoices"];
    let size = shrunk(200_000_000);
    let (mut random, mut text) = (blake3::Hasher::new().finalize_xof(), String::new());
    for line in 0.. {
        if text.len() >= size + if is_changed { size / 100 } else { 0 } {
            break;
        }
        let mut bytes = [0; 8];
        random.fill(&mut bytes);
        let [route, user, status, time, request @ ..] = bytes;
        text += &format!(
            "2025-01-01T{:02}:{:02}:{:02}.{:03}Z INFO http: GET /api/v2/{}/{user} status={} \
             duration_ms={time} request={:08x}\n",
            line / 90_000 % 24,
            line / 1500 % 60,
            line / 25 % 60,
            line % 25 * 40,
            ROUTES[usize::from(route) % ROUTES.len()],
            if status < 8 { 500 } else { 200 },
            u32::from_le_bytes(request),
        );
    }
    if is_changed {
        text.insert_str(size / 2, "A line that was inserted.\n");
    }
    fs::write(path, &text).unwrap();
    text.len()
}

/// The Rust files of the crates that Cargo has unpacked. The change rewrites the middle third of one
/// file in a hundred.
pub fn source_tree(path: &Path, is_changed: bool) -> usize {
    let cargo_home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    let crates =
        cargo_home.unwrap_or(std::env::home_dir().unwrap().join(".cargo")).join("registry/src");
    let mut walk = ignore::WalkBuilder::new(&crates);
    let files = walk.standard_filters(false).sort_by_file_name(Ord::cmp).build().flatten();
    let files = files.filter(|file| file.path().extension() == Some("rs".as_ref()));
    let files = files
        .filter(|file| file.metadata().is_ok_and(|file| file.is_file() && file.len() < 200_000));
    let sizes = files.take(shrunk(SOURCE_FILES)).enumerate().map(|(number, file)| {
        let mut content = fs::read(file.path()).unwrap();
        let copy = path.join(file.path().strip_prefix(&crates).unwrap());
        let third = content.len() / 3;
        if is_changed && number % 100 == 0 {
            content[third..2 * third].make_ascii_uppercase();
            content.push(b'\n');
        }
        if !is_changed || number % 100 == 0 {
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::write(copy, &content).unwrap();
        }
        content.len()
    });
    sizes.sum()
}
