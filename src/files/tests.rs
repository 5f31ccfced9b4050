use std::fs;
use std::path::{Path, PathBuf};

use drawbridge_model::{
    Digest, ManifestChecker, ManifestEntry, Problem, RequestId, Side, SizeLimit, SkipReason,
    TransferFault,
};
use drawbridge_platform::Home;
use drawbridge_screen::transfer::CHUNK_BYTES;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::local_names::{SiblingNames, safe};
use super::verified_list::VerifiedListWriter;
use super::*;

/// One shared folder, `work`, and a home that plays both ends.
pub struct Disk {
    pub root: PathBuf,
    pub home: Home,
    shares: SharedFolders,
    _folder: tempfile::TempDir,
}

pub struct Offer {
    pub prepared: Prepared,
    workspace: Workspace,
}

impl Disk {
    pub fn with(files: &[(&str, &[u8])]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(folder.path()).unwrap();
        fs::create_dir(root.join("work")).unwrap();
        for (path, content) in files {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), content).unwrap();
        }
        let shares = SharedFolders(vec![SharedFolder {
            name: "work".to_owned(),
            path: root.join("work").to_str().unwrap().to_owned(),
        }]);
        Self { home: Home::at(&root.join("home")).unwrap(), root, shares, _folder: folder }
    }

    pub fn offer(&self, asked: &str) -> Offer {
        let workspace = Workspace::of(&self.home, RequestId::random());
        let preparation = Preparation {
            source: self.shares.locate(asked).unwrap(),
            choices: FolderChoices::default(),
            limit: SizeLimit { bytes: u64::MAX, whose: Side::Sender },
            secret_paths: &secret_paths(&self.home),
            harmless: &[],
            is_cancelled: &|| false,
        };
        Offer { prepared: preparation.run(&workspace).unwrap(), workspace }
    }

    /// The receiver's workspace, with the names in it.
    pub fn accept(&self, offer: &Offer) -> Workspace {
        let workspace = Workspace::of(&self.home, RequestId::random());
        let mut manifest_download =
            ManifestDownload::for_saving(&workspace, offer.prepared.screened.summary()).unwrap();
        manifest_download.add(&offer.plan().unwrap().next_entries().unwrap()).unwrap();
        manifest_download.finish().unwrap();
        workspace
    }

    fn listed(&self, path: Option<&str>, pattern: Option<&str>) -> Vec<String> {
        list(&self.shares, &ListingQuery { path, pattern, ..ListingQuery::default() })
            .0
            .paths()
            .map(str::to_owned)
            .collect()
    }
}

impl Offer {
    pub fn plan(&self) -> Result<ApprovedEntries, TransferFault> {
        ApprovedEntries::open(&self.workspace, self.prepared.plan)
    }

    /// Returns all the content that can be read, and the fault that stopped it early, if any.
    fn content(&self, from: u64) -> (Vec<u8>, Option<TransferFault>) {
        let mut reader =
            ContentReader::new(self.plan().unwrap(), &self.prepared.source, from).unwrap();
        let mut content = Vec::new();
        loop {
            match reader.next_piece(Vec::new()) {
                Ok(piece) if !piece.is_empty() => content.extend(piece),
                ended => return (content, ended.err()),
            }
        }
    }

    pub fn resume(&self, workspace: &Workspace) -> Assembly {
        let resumed = Assembly::resume(workspace, self.prepared.screened.summary(), &|| false);
        resumed.unwrap().unwrap()
    }

    fn skipped(&self) -> Vec<(&str, SkipReason)> {
        self.prepared
            .overview
            .skipped
            .iter()
            .map(|skipped| (skipped.path.as_str(), skipped.why))
            .collect()
    }
}

#[test]
fn a_path_is_found_as_agents_write_it() {
    let disk = Disk::with(&[("work/logs/a b.log", b""), ("outside", b"")]);
    for asked in ["logs/a b.log", "work/logs/a b.log", "./work/logs/a b.log", " \"logs\\a b.log\" "]
    {
        let found = disk.shares.locate(asked).map(|source| source.path());
        assert_eq!(found, Some(disk.root.join("work/logs/a b.log")), "{asked}");
    }
    let inside = disk.root.join("work/logs");
    for asked in
        ["..", "work/../..", "logs/../../outside", "../work/logs", "/", inside.to_str().unwrap()]
    {
        assert_eq!(disk.shares.locate(asked), None, "{asked}");
    }
    // Windows drops both parts unseen, which leaves the shared folder.
    let parent = disk.shares.locate("work/..").map(|source| source.path());
    assert_eq!(parent, cfg!(windows).then(|| disk.root.join("work")));
}

#[test]
fn a_folder_is_read_as_people_paste_it() {
    let disk = Disk::with(&[("my work/a", b"")]);
    let real = disk.root.join("my work").to_str().unwrap().to_owned();
    for typed in [
        format!("{real}/\r\n"),
        format!("  \"{real}\""),
        format!("'{real}'"),
        real.replace(' ', "\\ "),
    ] {
        assert_eq!(resolve_folder(&typed), Ok(real.clone()));
    }
    for bad in ["work".to_owned(), format!("{real}/a"), format!("{real}/gone")] {
        assert!(matches!(resolve_folder(&bad), Err(Problem::BadFolder(..))));
    }
}

#[test]
fn a_listing_shows_one_level_and_a_search_all() {
    let disk = Disk::with(&[("work/a.log", b""), ("work/x/B.log", b""), ("work/.git/c.log", b"")]);
    assert_eq!(disk.listed(None, None), ["work", "work/a.log", "work/x"]);
    assert_eq!(disk.listed(Some("x"), None), ["work/x/B.log"]);
    assert_eq!(disk.listed(None, Some("*.log")), ["work/a.log", "work/x/B.log"]);
    assert_eq!(disk.listed(None, Some("b.l")), ["work/x/B.log"]);
    assert!(disk.listed(Some(".git"), Some("*")).is_empty());
    let nested = format!("{}*{}", "x{a,".repeat(90), "}".repeat(90));
    assert!(disk.listed(None, Some(&nested)).is_empty());
}

#[cfg(unix)]
#[test]
fn one_level_of_a_repository_has_its_untracked_files_and_no_ignored_ones() {
    let disk = Disk::with(&[("work/.gitignore", b"*.o\n")]);
    let work = disk.root.join("work");
    for path in
        ["src/old.c", "src/new.c", "src/new.o", "new/a.c", "built/a.o", "a.o", "*", "inner/a.c"]
    {
        fs::create_dir_all(work.join(path).parent().unwrap()).unwrap();
        fs::write(work.join(path), "").unwrap();
    }
    for (link, target) in [("to-new", "src/new.c"), ("to-ignored", "src/new.o")] {
        std::os::unix::fs::symlink(target, work.join(link)).unwrap();
    }
    for arguments in [["init", "."], ["add", "src/old.c"], ["init", "inner"]] {
        let mut git = std::process::Command::new("git");
        assert!(
            git.env_clear().current_dir(&work).args(arguments).output().unwrap().status.success()
        );
    }
    let top =
        ["work", "work/*", "work/.gitignore", "work/inner", "work/new", "work/src", "work/to-new"];
    assert_eq!(disk.listed(None, None), top);
    assert_eq!(disk.listed(Some("src"), None), ["work/src/new.c", "work/src/old.c"]);
    assert_eq!(disk.listed(Some("new"), None), ["work/new/a.c"]);
    assert_eq!(disk.listed(Some("inner"), None), ["work/inner/a.c"]);
    assert!(disk.listed(Some("built"), None).is_empty());

    // These are too many to name on git's command line.
    (0..200).for_each(|number| fs::write(work.join(format!("{number}.o")), "").unwrap());
    assert_eq!(disk.listed(None, None), top);
}

#[cfg(unix)]
#[test]
fn no_link_leads_out_before_or_after_the_approval() {
    use std::os::unix::fs::symlink;

    let disk = Disk::with(&[("work/d/a", b"same"), ("outside/a", b"same")]);
    symlink("../../outside", disk.root.join("work/d/link")).unwrap();
    assert_eq!(disk.listed(None, Some("*")), ["work", "work/d", "work/d/a"]);
    let offer = disk.offer("d");
    assert_eq!(
        (offer.skipped(), offer.content(0).0),
        (vec![("link", SkipReason::Link)], b"same".into())
    );

    fs::remove_dir_all(disk.root.join("work/d")).unwrap();
    symlink("../outside", disk.root.join("work/d")).unwrap();
    assert!(matches!(offer.content(0), (content, Some(_)) if content.is_empty()));
    fs::remove_dir_all(disk.root.join("work")).unwrap();
    symlink("outside", disk.root.join("work")).unwrap();
    assert_eq!((disk.shares.locate("a"), disk.listed(None, None)), (None, Vec::new()));
}

#[cfg(target_os = "linux")]
#[test]
fn a_named_pipe_is_never_waited_for() {
    let disk = Disk::with(&[("work/file", b"x")]);
    let make = |name| rustix::fs::mkfifoat(rustix::fs::CWD, disk.root.join(name), 0o600.into());
    make("work/.gitignore").unwrap();
    assert_eq!(disk.shares.locate(".gitignore"), None);
    let offer = disk.offer("work");
    assert_eq!(offer.skipped(), [(".gitignore", SkipReason::Special)]);
    fs::remove_file(disk.root.join("work/file")).unwrap();
    make("work/file").unwrap();
    assert_eq!(offer.content(0), (Vec::new(), Some(TransferFault::Changed)));
}

#[test]
fn a_parent_folders_gitignore_applies_in_any_encoding() {
    let plain = "*.log\n# note\n!keep.log\n/top\n";
    let utf16 = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [plain.into(), format!("\u{feff}{}", plain.replace('\n', "\r\n")).into(), utf16] {
        let saved: Vec<u8> = saved;
        let files = ["work/x/a.log", "work/x/keep.log", "work/x/top", "work/x/.git/HEAD"];
        let disk = Disk::with(&files.map(|path| (path, &b""[..])));
        fs::write(disk.root.join("work/.gitignore"), saved).unwrap();
        assert_eq!(
            disk.offer("work").skipped(),
            [("x/.git", SkipReason::History), ("x/a.log", SkipReason::Ignored)]
        );
        fs::remove_dir_all(disk.root.join("work/x/.git")).unwrap();
        assert_eq!(disk.offer("x").skipped(), [("a.log", SkipReason::Ignored)]);
    }
}

#[test]
fn no_byte_of_a_changed_chunk_is_released() {
    let mut content = vec![1; 2 * CHUNK_BYTES + 10];
    let disk = Disk::with(&[("work/a", &content)]);
    let offer = disk.offer("a");
    assert_eq!(offer.content(CHUNK_BYTES as u64 + 5).0.len(), CHUNK_BYTES + 5);
    content[2 * CHUNK_BYTES - 1] = 2;
    for now in [&content[..], &content[..CHUNK_BYTES + 1]] {
        fs::write(disk.root.join("work/a"), now).unwrap();
        let (released, fault) = offer.content(0);
        assert_eq!((released.len(), fault), (CHUNK_BYTES, Some(TransferFault::Changed)));
    }
}

#[test]
fn an_agent_cannot_swap_the_plan_of_what_was_approved() {
    let disk = Disk::with(&[("work/a", b"approved"), ("work/b", b"other")]);
    let (offer, other) = (disk.offer("a"), disk.offer("b"));
    let mut opened = offer.plan().unwrap();
    fs::copy(other.workspace.entries(), offer.workspace.entries()).unwrap();
    assert_eq!(offer.plan().err(), Some(TransferFault::Changed));
    assert_eq!(opened.next_entries(), Err(TransferFault::Changed));
}

#[test]
fn an_agent_cannot_swap_the_names_of_what_was_accepted() {
    let disk = Disk::with(&[("work/a", b"same"), ("work/b", b"same")]);
    let offer = disk.offer("a");
    let swapped = disk.accept(&disk.offer("b"));
    assert!(
        Assembly::resume(&swapped, offer.prepared.screened.summary(), &|| false).unwrap().is_none()
    );
}

#[test]
fn a_folder_resumes_from_every_byte_and_is_saved_once() {
    let files = [("a", &b"12"[..]), ("b/empty", b""), ("b/c", b"345"), ("z", b"")];
    let disk = Disk::with(&[]);
    for (path, content) in files {
        fs::create_dir_all(disk.root.join("work/b")).unwrap();
        fs::write(disk.root.join("work").join(path), content).unwrap();
    }
    let offer = disk.offer("work");
    for cut in 0..=5 {
        let workspace = disk.accept(&offer);
        offer.resume(&workspace).write(&b"12345"[..cut]).unwrap();
        let mut assembly = offer.resume(&workspace);
        assert_eq!(assembly.written(), cut as u64);
        assembly.write(&offer.content(cut as u64).0).unwrap();
        assert!(SavedFiles::earlier(&workspace).is_none());
        let landed =
            assembly.finish().unwrap().save(&disk.home, &"bob".parse().unwrap(), true).unwrap();
        for (path, content) in files {
            assert_eq!(fs::read(Path::new(&landed.path).join(path)).unwrap(), content);
        }
        assert_eq!(SavedFiles::earlier(&workspace).unwrap().path, landed.path);
    }
    assert_eq!(list_received(&disk.home).len(), 6);
}

#[test]
fn what_a_power_cut_spoiled_is_fetched_again() {
    let disk = Disk::with(&[("work/a", b"12"), ("work/b", b"34"), ("work/c", b"56")]);
    let offer = disk.offer("work");
    for (spoiled, kept) in [(&b"\0\0"[..], 2), (b"", 2), (b"3", 3), (b"34 and more", 2)] {
        let workspace = disk.accept(&offer);
        offer.resume(&workspace).write(b"12345").unwrap();
        fs::write(workspace.partial().join("b"), spoiled).unwrap();
        let mut assembly = offer.resume(&workspace);
        assert_eq!(assembly.written(), kept);
        assembly.write(&offer.content(kept).0).unwrap();
        assembly.finish().unwrap();
        assert_eq!(fs::read(workspace.partial().join("b")).unwrap(), b"34");
    }
}

#[test]
fn the_reserve_of_disk_space_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let free = fs4::available_space(folder.path()).unwrap();
    assert_eq!(disk::check_room(folder.path(), 1, 1), Ok(()));
    let full = Err(TransferFault::DiskFull { whose: Side::Receiver });
    assert_eq!(disk::check_room(folder.path(), free - 100_000_000, 1), full);
    assert_eq!(disk::check_room(folder.path(), u64::MAX, 1), full);
}

#[test]
fn a_transfer_that_no_longer_fits_does_not_go_on() {
    let disk = Disk::with(&[]);
    let workspace = Workspace::of(&disk.home, RequestId::random());
    workspace.create().unwrap();
    let entry = ManifestEntry {
        depth: 0,
        name: "a".into(),
        size: 1 << 60,
        sha256: Some(Digest::of(b"")),
        ..Default::default()
    };
    let (mut checker, mut names) =
        (ManifestChecker::default(), VerifiedListWriter::create(&workspace.entries()).unwrap());
    checker.add(&entry).unwrap();
    names.push(&entry).and_then(|()| names.finish()).unwrap();
    let resumed = Assembly::resume(&workspace, checker.summary(), &|| false);
    assert_eq!(resumed.err(), Some(TransferFault::DiskFull { whose: Side::Receiver }));
}

#[test]
fn ordinary_names_stay_and_awkward_ones_change_little() {
    for name in [".gitignore", "a b.tar.gz", "👩‍💻.md", "résumé", "console.log", "com10"] {
        assert_eq!(safe(name), name);
    }
    let awkward = ["12:30.log", "NUL.txt", "lpt¹", "end. ", ".."].map(safe);
    assert_eq!(awkward, ["12_30.log", "_NUL.txt", "_lpt¹", "end__", "__"]);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_names_become_plain_and_distinct(
        names in prop::collection::vec(r"[aAé. /\\:()2\x00]{0,4}|e\u{301}|.{0,300}", 1..30),
    ) {
        use unicode_normalization::UnicodeNormalization;

        let (mut siblings, mut seen) = (SiblingNames::default(), std::collections::HashSet::new());
        for name in names.iter().map(|name| siblings.claim(name, false)) {
            prop_assert_eq!(Path::new(&name).file_name(), Some(name.as_ref()));
            prop_assert!(name.len() <= 255 && !name.contains(['\\', ':', '\0']));
            prop_assert!(!name.ends_with(['.', ' ']));
            prop_assert!(seen.insert(name.to_lowercase().nfc().collect::<String>()));
        }
    }
}
