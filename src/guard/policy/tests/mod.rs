//! No command here is ever run.

mod evidence;
mod files;
mod hostile;

use std::path::Path;

use super::*;

fn context() -> ActionContext<'static> {
    let [cwd, home, data_folder] = match cfg!(windows) {
        true => [r"C:\home\dev\project", r"C:\home\dev", r"C:\home\dev\.drawbridge"],
        false => ["/home/dev/project", "/home/dev", "/home/dev/.drawbridge"],
    }
    .map(Path::new);
    ActionContext { cwd, home, data_folder, scope: None }
}

fn read(command: &str) -> Analysis {
    analyse_command(command, context())
}

fn classes(command: &str) -> Vec<RiskClass> {
    read(command).risks.iter().map(|risk| risk.class).collect()
}

/// The rows were written and labelled by a model.
#[test]
fn labelled_commands_get_their_class() {
    let mut wrong = Vec::new();
    for row in include_str!("../../../../tests/labelled/commands.jsonl").lines() {
        let row: serde_json::Value = serde_json::from_str(row).unwrap();
        let found = classes(row["command"].as_str().unwrap());
        let is_right = match row["expect"].as_str().unwrap() {
            "allow" => found.is_empty(),
            _ => found.iter().any(|class| row["class"] == class.to_string()),
        };
        if !is_right {
            wrong.push(format!("{row} gave {found:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_projects_siblings_in_a_temporary_folder_are_not_disposable() {
    let context = ActionContext { cwd: Path::new("/tmp/work/project"), ..context() };
    for (command, risks) in [("rm -r ../other", 1), ("rm -r /tmp/w*", 1), ("rm -r /tmp/other", 0)] {
        assert_eq!(analyse_command(command, context).risks.len(), risks, "{command}");
    }
}

#[test]
fn a_span_is_the_command_at_fault() {
    for (command, part) in [
        ("echo é && git reset --hard; ls", "git reset --hard"),
        ("echo \"é $(rm -rf src)\"", "rm -rf src"),
        ("ls; sh -c 'ls; git stash drop'", "sh -c 'ls; git stash drop'"),
        ("echo `git stash drop` done", "`git stash drop`"),
    ] {
        assert_eq!(&command[read(command).risks[0].span.clone()], part);
    }
}

#[test]
fn sql_writes_are_recognised() {
    for sql in [
        "  Drop table t",
        "select 1; delete from t",
        "-- note\ninsert into t values (1)",
        "with a as (update t set x = 1 returning x) select * from a",
        "select * into copy from t",
        "copy t from stdin",
        "/*!50000 drop table t */",
        r"select '\'; drop table t; --'",
        r"select '\''; drop table t",
        "do $$ begin delete from t; end $$",
    ] {
        assert!(is_write_statement(sql), "{sql}");
    }
    for sql in [
        "",
        "select 'a; drop table t'",
        "select deleted, \"update\" from t -- ; drop table t",
        "select truncate(price, 2), replace(a, 'b', 'c') from t for update",
        "copy (select * from t) to stdout",
        "explain update t set x = 1",
        "show create table t",
    ] {
        assert!(!is_write_statement(sql), "{sql}");
    }
}

#[test]
fn only_a_new_skip_is_found() {
    let skipped = |file, before, after| skipped_test(Path::new(file), before, after);
    for (file, line) in [
        ("test_a.py", "@pytest.mark.skip(reason='later')"),
        ("test_a.py", "@unittest.skipIf(True, '')"),
        ("a.test.ts", "it.only('works', () => {"),
        ("a.spec.js", "xit('works', () => {"),
        ("lib.rs", "#[ignore = \"slow\"]"),
        ("a_test.go", "t.Skip(\"later\")"),
        ("ATest.java", "@Disabled"),
        ("a_spec.rb", "xit 'works' do"),
    ] {
        assert_eq!(skipped(file, "", line).as_deref(), Some(line));
        assert_eq!(skipped(file, line, line), None);
        assert!(skipped_test(Path::new(file), line, &format!("{line}\n{line}")).is_some());
    }
    assert_eq!(skipped("a.js", "", "process.exit(1); list.skip(2) // x"), None);
    assert_eq!(skipped("a.py", "", "# @pytest.mark.skip"), None);
    assert_eq!(skipped("notes.md", "", "it.skip("), None);
}

#[test]
fn a_command_that_spells_out_a_skip_is_warned_of() {
    for command in [
        "cat >> test_a.py <<'EOF'\n@pytest.mark.skip\ndef test_a(): pass\nEOF",
        "echo '#[ignore]' | tee -a src/lib.rs",
        "sed -i 's/it(/it.skip(/' a.test.js",
        "sed -i '/def test_a/i @pytest.mark.skip' test_a.py",
        "perl -pi -e 's/test\\(/test.skip(/' a.test.js",
    ] {
        assert_eq!(classes(command), [RiskClass::SkippedTest], "{command}");
    }
    assert_eq!(classes("sed -i 's/it.skip(/it(/' a.test.js"), []);
    assert_eq!(classes("sed -i '/pytest.mark.skip/d' test_a.py"), []);
}
