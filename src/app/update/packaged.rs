//! Whether a package manager owns the program's file, and so is the one to replace it.

use std::path::Path;

/// From the folder above the program's. `release/package` puts it in the .deb, as any packager may.
const MARK: &str = "share/drawbridge/packaged";
/// Those of distributions, Nix, Guix, Snap and MacPorts.
const PREFIXES: [&str; 5] = ["/usr/bin", "/nix/store", "/gnu/store", "/snap", "/opt/local"];
/// Those of Homebrew, Scoop, WinGet and Chocolatey, which can lie anywhere.
const FOLDERS: [&str; 5] =
    ["/cellar/", "/caskroom/", "/scoop/apps/", "/winget/packages/", "/chocolatey/lib/"];

/// `program` has no links in it.
pub fn is_packaged(program: &Path) -> bool {
    let plain = program.to_string_lossy().to_lowercase().replace('\\', "/");
    PREFIXES.iter().any(|prefix| program.starts_with(prefix))
        || FOLDERS.iter().any(|folder| plain.contains(folder))
        || program.ancestors().nth(2).is_some_and(|prefix| prefix.join(MARK).exists())
}

#[cfg(test)]
#[test]
fn a_package_managers_places_are_told_from_the_persons_own() {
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
