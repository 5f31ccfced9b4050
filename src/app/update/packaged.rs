//! Whether a package manager owns the program's file, and should therefore be the one to replace
//! it.

use std::path::Path;

/// A marker file, relative to the installation prefix. The .deb, the npm packages and the wheel
/// contain it, and other packagers may add it too.
const MARKER_FILE: &str = "share/drawbridge/packaged";
/// The installation prefixes of Linux distributions, Nix, Guix, Snap and MacPorts.
const PREFIXES: [&str; 5] = ["/usr/bin", "/nix/store", "/gnu/store", "/snap", "/opt/local"];
/// The folders of Homebrew, Scoop, WinGet and Chocolatey, which can be under any prefix.
const FOLDERS: [&str; 5] =
    ["/cellar/", "/caskroom/", "/scoop/apps/", "/winget/packages/", "/chocolatey/lib/"];

/// `program` must already have its symbolic links resolved.
pub fn is_packaged(program: &Path) -> bool {
    let plain = program.to_string_lossy().to_lowercase().replace('\\', "/");
    PREFIXES.iter().any(|prefix| program.starts_with(prefix))
        || FOLDERS.iter().any(|folder| plain.contains(folder))
        || program.ancestors().nth(2).is_some_and(|prefix| prefix.join(MARKER_FILE).exists())
}

#[cfg(test)]
#[test]
fn package_manager_paths_are_recognised() {
    for (program, expected) in [
        ("/usr/bin/drawbridge", true),
        ("/opt/homebrew/Cellar/drawbridge/1.2.0/bin/drawbridge", true),
        ("/nix/store/abc-drawbridge/bin/drawbridge", true),
        (r"C:\Users\me\scoop\apps\drawbridge\1.2.0\drawbridge.exe", true),
        ("/usr/local/bin/drawbridge", false),
        ("/snapshots/bin/drawbridge", false),
        ("/home/me/.local/bin/drawbridge", false),
        (r"C:\Users\me\AppData\Local\Programs\Drawbridge\drawbridge.exe", false),
    ] {
        assert_eq!(is_packaged(Path::new(program)), expected, "{program}");
    }
}
