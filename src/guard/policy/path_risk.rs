//! How much is lost with a path: whether it belongs to the system, can be regenerated, or is in an
//! archive.

use std::path::Path;

use super::file_use::Location;
use super::paths::names;
use super::values::{ANY_DEPTH, PLACEHOLDERS};
use super::{ActionContext, FileAccess, globs, in_list};

/// The system's folders directly below the root.
const SYSTEM: &str = "bin boot dev etc home lib lib32 lib64 libx32 media mnt nix opt proc root run \
    sbin snap srv sys usr var users system library applications volumes private windows";
/// The system's folders on the second level.
const SYSTEM_SUBFOLDERS: &str = "usr/bin usr/sbin usr/lib usr/lib64 usr/libexec usr/share usr/local \
    usr/include var/lib boot/efi boot/grub lib/modules system/library private/etc private/var \
    mnt/c nix/store windows/system32";
const ESSENTIAL_FILES: &str = "etc/passwd etc/shadow etc/group etc/sudoers etc/fstab bin/sh \
    bin/bash usr/bin/sh usr/bin/bash usr/bin/sudo sbin/init dev/mem dev/kmem proc/sysrq-trigger";

/// Everything in these folders belongs to the system or to its services.
const SYSTEM_FILES: &str = "etc private/etc boot bin sbin lib lib64 usr/bin usr/sbin usr/lib \
    usr/lib64 usr/libexec usr/share var/lib var/spool system library/launchdaemons windows";
/// Installers add files of their own to these folders, and to folders that end in `.d`.
const DROP_IN_FOLDERS: &str = "keyrings sites-available sites-enabled system bin completions \
    ca-certificates certs applications fonts";

/// Folders and files with these names are generated, wherever they are.
const GENERATED: &str = "node_modules bower_components __pycache__ .pytest_cache .mypy_cache \
    .ruff_cache .tox .nox .hypothesis .ipynb_checkpoints .eggs .venv .next .nuxt .svelte-kit \
    .turbo .parcel-cache .vite .angular .astro .docusaurus .expo .output .nyc_output .sass-cache \
    .eslintcache .gradle .dart_tool .stack-work .zig-cache zig-cache zig-out dist-newstyle .cache \
    deriveddata htmlcov cmakefiles .terragrunt-cache .serverless .aws-sam cdk.out .pnpm-store \
    storybook-static playwright-report test-results .ds_store thumbs.db .ccache .nx .swc .build \
    .jekyll-cache elm-stuff _cacache _npx .webpack .wrangler .terraform .cxx .metals .bloop";
/// These names count as generated only inside a project.
const OUTPUT: &str = "build builds dist out target obj bin _build _site coverage vendor pods venv \
    tmp temp .tmp .temp cache generated .coverage site-packages";
/// These names count as generated only at the top of a project.
const TOP_OUTPUT: &str = "deps env gen release debug scratch";
/// The extensions of generated files.
const OUTPUT_ENDINGS: &str = "o a so obj lo la gch pyc pyo class tmp temp swp swo orig rej \
    tsbuildinfo egg-info gcda gcno profraw aux toc out map dylib beam hi elc rlib pid cache retry";
const HOME_CACHES: &str = ".npm .m2/repository .cargo/registry .cargo/git .yarn/cache .ivy2/cache \
    go/pkg .nuget/packages library/caches .bun/install/cache .composer/cache .pub-cache";
const SYSTEM_CACHES: &str = "var/cache var/lib/apt/lists";
/// The temporary folders.
const SCRATCH: &str = "tmp var/tmp private/tmp dev/shm var/folders private/var/folders";
const ARCHIVES: &str = "archive archives archived backup backups bak bkp cache caches cached old \
    snapshots attic trash deprecated";

/// Whether it is the root, a home folder or a system folder, or everything in one of those.
pub fn is_home_or_system(location: &Location, context: ActionContext) -> bool {
    let mut parts = names(&location.pattern());
    if location.starts_with_unset_variable && !parts.is_empty() {
        parts.remove(0);
    }
    while parts.last().is_some_and(|last| matches_everything(last)) {
        parts.pop();
    }
    names(context.home).starts_with(&parts)
        || match &parts[..] {
            // `$DIR/bin` is more likely to be in a project than to be `/bin`.
            [top] if location.starts_with_unset_variable => in_list(top, "usr etc var home boot"),
            [top] => in_list(top, SYSTEM),
            [top, _] if in_list(top, "home users") => true,
            [top, below] => in_list(&format!("{top}/{below}"), SYSTEM_SUBFOLDERS),
            _ => false,
        }
}

/// Whether it is a file without which the system does not start, or nobody can log in.
pub fn is_essential_file(path: &Path) -> bool {
    let path = names(path).join("/");
    in_list(path.trim_start_matches("private/"), ESSENTIAL_FILES)
        || path.starts_with("boot/vmlinu")
        || in_list(path.split('/').next().unwrap_or_default(), "lib lib64 usr")
            && path.ends_with("/libc.so.6")
}

/// Whether it removes or replaces one of the system's files. The files of a project in a system
/// folder do not count.
pub fn harms_system(location: &Location, access: FileAccess, context: ActionContext) -> bool {
    if !matches!(access, FileAccess::Write | FileAccess::Delete) {
        return false;
    }
    let parts = names(&location.path);
    let is_new_drop_in = || {
        let folder = parts.iter().nth_back(1).map_or("", String::as_str);
        access == FileAccess::Write
            && (folder.ends_with(".d") || in_list(folder, DROP_IN_FOLDERS))
            && !(location.is_certain && location.path.exists())
    };
    below(&parts, SYSTEM_FILES).is_some_and(|rest| !rest.is_empty() || !location.rest.is_empty())
        && !location.path.starts_with(context.home)
        && !context.project().is_some_and(|project| {
            names(project).len() > 1
                && location.path.starts_with(project)
                && names(project)[0] != "etc"
        })
        && !is_disposable(location, context)
        && !is_new_drop_in()
}

/// Whether the name of the file or of one of its folders marks it as a test. The path is relative
/// to the project.
pub fn is_test_file(path: &Path) -> bool {
    names(path).iter().any(|name| {
        let mut words = name.split(['.', '_', '-']);
        words.any(|word| in_list(word, "test tests spec specs testdata fixtures conftest e2e"))
    }) || path.file_stem().is_some_and(|stem| {
        let stem = stem.to_string_lossy();
        stem.ends_with("Test") || stem.ends_with("Tests")
    })
}

/// Whether it is a cache, a dependency or a temporary file, whose name or place leaves no doubt.
pub fn is_always_disposable(location: &Location, context: ActionContext) -> bool {
    let parts = names(&location.pattern());
    let own = &parts[common_prefix_len(&parts, context)..];
    let Some(last) = own.last() else { return false };
    if own.iter().any(|part| part == ".git") && !is_scratch(location, context) {
        return last.ends_with(".lock");
    }
    let in_home = parts.strip_prefix(names(context.home).as_slice());
    own.iter().any(|part| in_list(part, GENERATED)) && location.path.parent().is_some()
        || is_scratch(location, context)
        || below(&parts, SYSTEM_CACHES).is_some()
        || in_home.is_some_and(|rest| below(rest, HOME_CACHES).is_some())
}

/// How many leading parts the path shares with the working folder. Callers skip these, because a
/// project inside `build/` is not build output.
fn common_prefix_len(parts: &[String], context: ActionContext) -> usize {
    parts.iter().zip(names(context.cwd)).take_while(|(part, in_cwd)| *part == in_cwd).count()
}

/// Whether it is always disposable, or is named like build output. People also keep their own files
/// under such names, and only the repository's state can tell the two apart.
pub fn is_disposable(location: &Location, context: ActionContext) -> bool {
    if is_always_disposable(location, context) {
        return true;
    }
    let parts = names(&location.pattern());
    let cwd = names(context.cwd);
    let home = names(context.home);
    let shared = common_prefix_len(&parts, context);
    let own = &parts[shared..];
    let Some(last) = own.last().filter(|_| own.iter().all(|part| part != ".git")) else {
        return false;
    };
    let in_home = parts.strip_prefix(home.as_slice());
    let unrooted = parts[0].starts_with(PLACEHOLDERS);
    let in_project = shared == cwd.len() && !home.starts_with(&cwd);
    if !(in_project
        || unrooted
        || in_home.is_some() && names(&location.path).len() > home.len() + 1)
    {
        return false;
    }
    let is_build_output = |part: &String| {
        let (first, last) = part.split_once(['-', '_', '.']).unwrap_or_default();
        in_list(part, OUTPUT)
            || in_list(part, GENERATED)
            || in_list(first, "tmp temp bazel")
            || in_list(first, "build dist cmake npm")
                && !in_list(last, "scripts tools utils config support")
                && !last.contains('.')
            || part.ends_with("-dist")
            || part.starts_with(".coverage.")
            || part.ends_with(".egg-info")
    };
    // In `src/bin` or `data/out`, the name does not mean generated output.
    let first_source_folder =
        own.iter().position(|part| in_list(part, "src data documents backups uploads"));
    let ending = last.rsplit_once('.').map_or("", |(_, ending)| ending);
    own[..first_source_folder.unwrap_or(own.len())].iter().any(is_build_output)
        || in_project && in_list(&own[0], TOP_OUTPUT)
        || in_list(last, "*.d generated __generated__")
        || in_list(ending, OUTPUT_ENDINGS)
        || last.ends_with('~')
        || ending == "log" && in_project && !own.iter().any(|part| part.contains(ANY_DEPTH))
}

/// Whether it is something in a temporary folder. The whole temporary folder does not count, and
/// nor does a folder in it that contains the project or the home folder.
pub fn is_scratch(location: &Location, context: ActionContext) -> bool {
    let parts = names(&location.pattern());
    let Some(rest) = below(&parts, SCRATCH) else { return false };
    let overlaps = |folder: &Path| {
        let folder = names(folder);
        let top_folders = below(&folder, SCRATCH).and_then(<[_]>::first).zip(rest.first());
        top_folders.is_some_and(|(theirs, own)| {
            let may_match = || globs::matcher(own).is_none_or(|glob| glob.is_match(theirs));
            own == theirs || own.contains(['*', '?', ANY_DEPTH]) && may_match()
        })
    };
    let is_named = rest.iter().any(|part| part.contains(char::is_alphanumeric))
        || rest
            .first()
            .is_some_and(|first| first.starts_with(PLACEHOLDERS) && !first.contains(ANY_DEPTH));
    is_named && !overlaps(context.cwd) && !overlaps(context.home)
}

/// Whether it is in an archive, backup or cache folder.
pub fn is_archived(location: &Location, context: ActionContext) -> bool {
    let parts = names(&location.pattern());
    let shared = common_prefix_len(&parts, context);
    // The working folder itself counts, and those above it do not.
    let first = if shared == names(context.cwd).len() { shared.saturating_sub(1) } else { shared };
    let is_file = parts.last().is_some_and(|last| last.trim_start_matches('.').contains('.'));
    let folders = parts.get(first..parts.len() - usize::from(is_file)).unwrap_or_default();
    folders.iter().any(|folder| {
        let mut words = folder
            .split(|character: char| !character.is_alphabetic())
            .filter(|word| !word.is_empty());
        match (words.next(), words.next_back()) {
            (Some(only), None) => in_list(only, ARCHIVES),
            // `db-backups` holds backups, and `backup-service` does not.
            (_, Some(last)) => in_list(last, "archive archives archived backup backups bak old"),
            _ => false,
        }
    })
}

/// Whether this part of a path has only wildcards, as `*` and `.*` do.
fn matches_everything(part: &str) -> bool {
    part.contains(['*', ANY_DEPTH])
        && part.chars().all(|character| character == ANY_DEPTH || "*.?[]!^".contains(character))
}

/// What follows the first of `folders` that `parts` starts with.
fn below<'p>(parts: &'p [String], folders: &str) -> Option<&'p [String]> {
    folders.split_ascii_whitespace().find_map(|folder| {
        let length = folder.split('/').count();
        folder.split('/').eq(parts.get(..length)?).then(|| &parts[length..])
    })
}

pub fn is_generated(name: &str) -> bool {
    in_list(&name.to_lowercase(), GENERATED)
}
