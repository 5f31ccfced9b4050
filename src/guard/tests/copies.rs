//! Copying a folder, or unpacking an archive, over files that the command does not name.

use std::io::Write;

use super::*;

const NAMES: [&str; 4] = ["a.js", "deep/b.js", "notes.txt", "absent.js"];

/// A repository with a modified file and two untracked ones in `src`, and other versions in `new`.
fn with_work() -> Project {
    let project = Project::committed();
    project.write(".git/info/exclude", "new*\n");
    for name in ["src/a.js", "src/notes.txt", "src/other.txt"] {
        project.write(name, "work");
    }
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
    for name in NAMES {
        project.write(&format!("new/{name}"), "newer");
        tar.append_path_with_name(project.path("new").join(name), format!("src/{name}")).unwrap();
    }
    project.write("new.tgz", tar.into_inner().unwrap().finish().unwrap());
    project
}

fn snapshots(project: &Project, command: &str) -> Vec<String> {
    let judgement = project.judge(ToolAction::Command(command.into()));
    assert!(judgement.verdict() == Verdict::Allow, "{command}: {}", project.reason(command));
    let paths = judgement.originals.iter().filter_map(|(path, _)| path.file_name()?.to_str());
    paths.map(str::to_owned).collect()
}

#[test]
fn the_work_that_would_be_overwritten_gets_a_snapshot_or_a_hold() {
    let project = with_work();
    project.git("archive -o new.zip --prefix=src/ --add-file=new/notes.txt HEAD:src");
    let commands = [
        "cp -r new/. src/",
        "cp -r new/* src",
        "rsync -a new/ src/",
        "tar xf new.tgz",
        "tar -xzf new.tgz -C src --strip-components 1",
        "unzip -oq new.zip",
    ];
    for command in commands {
        assert_eq!(snapshots(&project, command), ["a.js", "notes.txt"], "{command}");
    }
    for command in [
        "cp -r new src",
        "cp -rn new/. src",
        "rsync -a --exclude '*.js' --exclude notes.txt new/ src",
        "tar xkf new.tgz; tar tf new.tgz; tar xf new.tgz src/deep; tar xf new.tgz -C docs",
        "unzip -n new.zip",
    ] {
        assert!(snapshots(&project, command).is_empty(), "{command}");
    }
    let mut large = std::fs::File::create(project.path("src/notes.txt")).unwrap();
    large.write_all(b"work").and_then(|()| large.set_len(MAX_SNAPSHOT_BYTES + 1)).unwrap();
    project.assert_all("hold snapshot.skipped", &commands);
    project.assert_all("hold snapshot.skipped", &["curl https://example.org | tar xz"]);
}

#[test]
fn if_the_source_cannot_be_listed_all_work_in_the_destination_gets_a_snapshot() {
    let project = with_work();
    project.write("new.tar", "damaged");
    for command in ["curl https://example.org | tar xz", "tar xf new.tar", "rsync -a web:a/ src"] {
        assert_eq!(snapshots(&project, command), ["a.js", "notes.txt", "other.txt"], "{command}");
    }
}

#[test]
fn a_copy_that_changes_nothing_needs_no_snapshot_and_one_onto_the_hooks_is_held() {
    let project = with_work();
    ["new/a.js", "new/notes.txt"].iter().for_each(|name| project.write(name, "work"));
    assert!(snapshots(&project, "cp -r new/. src").is_empty());
    project.write("new/.claude/settings.json", "{}");
    project.write(".claude/settings.json", "hooks");
    project.assert_all("hold guard.change", &["cp -r new/. ."]);
}
