use std::process::Command;
use std::time::Instant;

use super::*;

struct Fixture(tempfile::TempDir);

impl Fixture {
    /// `data` with three files, a link and a pipe, and then whatever the script does.
    fn after(script: &str) -> Self {
        let fixture = Self(tempfile::tempdir().unwrap());
        let script = format!(
            "mkdir -p data/sub b; echo one >data/a; echo two >data/sub/b; ln data/a data/twin
             ln -s /nowhere data/link; mkfifo data/pipe; {script}"
        );
        let status = Command::new("sh").args(["-ec", &script]).current_dir(&fixture.0).status();
        assert!(status.unwrap().success(), "{script}");
        fixture
    }

    fn covers(&self, source: &str, copy: &str, target: &str) -> Result<String, String> {
        let path = |name| self.0.path().join(name);
        covers(&path(source), &path(copy), &path(target))
    }
}

#[test]
fn a_true_copy_covers_the_whole_and_each_part() {
    for (script, copy) in [
        ("cp -a data copy; touch copy/more", "copy"),
        ("cp -a data b/", "b"),
        ("cp -a data b/; ln -s b short", "short"),
        ("tar cf b/x.tar data", "b/x.tar"),
        ("tar czf b/x.tgz -C data .", "b/x.tgz"),
        ("tar czPf b/x.tgz \"$PWD/data\"", "b/x.tgz"),
        ("cp -a data b/; echo old >b/data/a; tar cf x.tar b data", "x.tar"),
    ] {
        let fixture = Fixture::after(script);
        assert!(fixture.covers("data", copy, "data").unwrap().starts_with("4 files"), "{script}");
        assert!(
            fixture.covers("data", copy, "data/sub").unwrap().starts_with("1 file"),
            "{script}"
        );
        assert!(fixture.covers("data", copy, "data/a").is_ok(), "{script}");
    }
    let fixture = Fixture::after("cp data/a data/a.bak; cp data/a b/; tar czf a.tgz data/a");
    for copy in ["data/a.bak", "b", "a.tgz"] {
        assert!(fixture.covers("data/a", copy, "data/a").is_ok(), "{copy}");
    }
}

#[test]
fn what_only_looks_like_a_copy_does_not_count() {
    for (script, copy, reason) in [
        (":", "copy", "does not exist"),
        (":", "b", "is not in"),
        (":", "data", "would be lost"),
        (":", ".", "would be lost"),
        ("ln -s data copy", "copy", "would be lost"),
        ("ln -s ../data b/data", "b", "behind a link"),
        ("cp -a data copy; mv copy data/", "data/copy", "would be lost"),
        ("tar cf x.tar data; mv x.tar data/", "data/x.tar", "would be lost"),
        ("cp -a data copy; ln -f data/a copy/a", "copy", "hard link"),
        ("cp -a data copy; ln -sf ../data/a copy/a", "copy", "differs"),
        ("cp -a data copy; rm -r copy/sub; ln -s ../data/sub copy/", "copy", "behind a link"),
        ("cp -a data copy; rm copy/a; mkfifo copy/a", "copy", "differs"),
        ("cp -a data copy; echo owt >data/sub/b", "copy", "differs"),
        ("cp -a data copy; touch data/.new", "copy", "is not in"),
        ("mkfifo copy", "copy", "not a regular file"),
        ("touch x.tar", "x.tar", "not a folder"),
        ("tar cf x.tar b", "x.tar", "is not in"),
        ("tar czf x.tgz data; echo owt >data/sub/b", "x.tgz", "differs"),
        ("tar czf x.tgz data/a data/twin data/link", "x.tgz", "is not in"),
        (
            "tar cf x.tar data; cp -a data b/; : >b/data/a; tar rf x.tar -C b data/a",
            "x.tar",
            "differs",
        ),
        ("tar cf x.tar data/a data/twin data/link -C data sub", "x.tar", "is not in"),
        ("tar cf x.tar data; mkdir -p b/data/a; tar rf x.tar -C b data/a", "x.tar", "is not in"),
        ("tar czf y data; head -c $(($(wc -c <y) - 4)) y >x.tgz", "x.tgz", "cannot be checked"),
    ] {
        let refusal = Fixture::after(script).covers("data", copy, "data").expect_err(script);
        assert!(refusal.contains(reason), "{script}: {refusal}");
    }
}

#[test]
fn a_copy_does_not_cover_another_path_or_an_empty_folder() {
    let fixture = Fixture::after("cp -a data/sub copy");
    assert!(fixture.covers("data/sub", "copy", "data").unwrap_err().contains("not part of"));
    assert!(fixture.covers("b", "copy", "b").unwrap_err().contains("no file"));
}

#[test]
fn a_backup_over_a_limit_is_not_accepted() {
    let fixture =
        Fixture::after("cp -a data copy; head -c 99999 /dev/zero >b/z; tar czf x.tgz b data");
    let data = fixture.0.path().join("data");
    let standard = ComparisonBudget::standard;
    for (copy, budget, reason) in [
        ("copy", ComparisonBudget { entries: 8.into(), ..standard() }, "too many"),
        ("copy", ComparisonBudget { bytes: 20.into(), ..standard() }, "too much"),
        ("x.tgz", ComparisonBudget { bytes: 50_000.into(), ..standard() }, "too much"),
        ("copy", ComparisonBudget { deadline: Instant::now(), ..standard() }, "too long"),
    ] {
        let refusal =
            covers_within(&data, &fixture.0.path().join(copy), &data, &budget).unwrap_err();
        assert!(refusal.contains(reason), "{refusal}");
    }
}

#[test]
fn an_archive_with_an_endless_name_is_refused() {
    let fixture = Fixture::after("");
    let mut archive = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_size(0);
    archive.append_data(&mut header, "n/".repeat(1 << 20) + "a", &[][..]).unwrap();
    std::fs::write(fixture.0.path().join("a.tar"), archive.into_inner().unwrap()).unwrap();
    assert!(fixture.covers("data", "a.tar", "data").unwrap_err().contains("too much"));
}
