use std::fs;

use drawbridge_model::guard::Finding;
use tempfile::TempDir;

use super::pattern::{Anchors, Pattern};
use super::*;
use crate::Verdict::{self, Allow, Deny, Hold, Warn};

const NO_PUBLISH: &str = r"
  - name: no_publish
    tools: [Bash]
    action: block
    patterns: ['npm\s+publish\b']
    unless: ['--dry-run']
    message: |
      Releases go through CI.
";

struct Project(TempDir);

impl Project {
    fn with(entries: &str) -> Self {
        Self::with_file(format!("sensors:{entries}"))
    }

    fn with_file(content: impl AsRef<[u8]>) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        project.put(FILES[0], content);
        project
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn sensors(&self) -> Sensors {
        Sensors::load(&[self.0.path()])
    }

    fn command(&self, command: &str) -> Verdict {
        strictest(&self.sensors().judge_command(command, &[]))
    }

    fn write(&self, tool: SensorTool, name: &str, content: Option<&str>) -> Verdict {
        strictest(&self.sensors().judge_write(tool, &self.path(name), content))
    }
}

fn strictest(findings: &[Finding]) -> Verdict {
    findings.iter().map(|finding| finding.verdict).max().unwrap_or_default()
}

#[test]
fn a_command_rule_fires_unless_excused_and_says_why() {
    let project = Project::with(NO_PUBLISH);
    let [finding] = &project.sensors().judge_command("cd x && NPM  publish", &[])[..] else {
        panic!()
    };
    assert_eq!((finding.rule.as_str(), finding.verdict), ("sensor.no_publish", Deny));
    assert_eq!((&*finding.reason, &*finding.excerpt), ("Releases go through CI.", "NPM  publish"));
    assert!(finding.advice.contains("sensors.yaml:2"));
    assert_eq!(project.command("npm publish --dry-run"), Allow);
    assert_eq!(project.command("npm publisher"), Allow);
    assert_eq!(project.write(SensorTool::Bash, "npm publish", None), Allow);
}

#[test]
fn a_rule_warns_and_covers_every_tool_by_default() {
    let project = Project::with("\n- name: a\n  patterns: legacy");
    assert_eq!(project.command("ls legacy"), Warn);
    assert_eq!(project.write(SensorTool::Edit, "legacy/a.rs", None), Warn);
}

#[test]
fn both_files_of_every_folder_above_apply_once() {
    let project = Project::with(NO_PUBLISH);
    project.put("a/.sensorium/sensors.yaml", "version: 1\nsensors:\n- {name: b, patterns: [npm]}");
    project.put("a/b/.drawbridge/sensors.yaml", "# Nothing yet.\n");
    project.put("a/b/.sensorium/sensors.yaml", "sensors:\n");
    let sensors = Sensors::load(&[&project.path("a/b/not/yet"), &project.path("a")]);
    let rules: Vec<_> =
        sensors.judge_command("npm publish", &[]).into_iter().map(|finding| finding.rule).collect();
    assert_eq!(rules, ["sensor.b", "sensor.no_publish"]);
}

#[test]
fn a_path_rule_is_not_dodged_by_a_command_a_patch_or_a_link() {
    let project = Project::with(
        "\n- {name: a, action: hold, tools: [Write], patterns: ['^vendor/'], unless: ['md$']}",
    );
    for tool in [SensorTool::Write, SensorTool::Bash, SensorTool::Patch] {
        assert_eq!(project.write(tool, "vendor/x.c", None), Hold);
        assert_eq!(project.write(tool, "vendor/x.md", None), Allow);
        assert_eq!(project.write(tool, "src/vendor/x.c", None), Allow);
    }
    assert_eq!(project.write(SensorTool::Edit, "vendor/x.c", None), Allow);
    assert_eq!(project.write(SensorTool::Write, "src/../vendor/x.c", None), Hold);
    assert_eq!(project.write(SensorTool::Write, "vendor/../x.c", None), Allow);
    assert_eq!(project.command("vendor/build"), Allow);
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("vendor/x.c", project.path("excused.md")).unwrap();
        assert_eq!(project.write(SensorTool::Write, "excused.md", None), Hold);
    }
}

#[test]
fn content_rules_judge_the_result_and_hold_what_they_cannot_see() {
    let project = Project::with(
        r"
- name: a
  action: block
  tools: [Write]
  on_file_change: ['*.sh']
  block_if_contains: ['^token=\w+$']
  require_contains: ['^#!', '^set -e']",
    );
    let judge = |content| project.write(SensorTool::Edit, "bin/run.sh", content);
    assert_eq!(judge(Some("#!/bin/sh\nset -e\n")), Allow);
    assert_eq!(judge(Some("\u{feff}#!/bin/sh\r\nset -e\r\n")), Allow);
    assert_eq!(judge(Some("#!/bin/sh\n")), Deny);
    assert_eq!(judge(None), Hold);
    assert_eq!(project.write(SensorTool::Bash, "run.py", None), Allow);
    let sensors = project.sensors();
    let path = project.path("run.sh");
    assert_eq!(sensors.judge_removal(SensorTool::Bash, &path), []);
    let found =
        sensors.judge_write(SensorTool::Bash, &path, Some("#!\r\nset -e\r\nTOKEN=hunter2\r\n"));
    assert!(found[0].reason.contains("Line 3") && !format!("{found:?}").contains("hunter2"));
}

#[test]
fn globs_are_relative_to_the_project() {
    for (glob, name, fires) in [
        ("*.py", "a/b/c.py", true),
        ("*.py", "c.pyc", false),
        ("*.py", "../outside.py", false),
        ("Makefile", "a/Makefile", true),
        ("test_*.py", "a/test_b.py", true),
        ("src/*.rs", "src/a/b.rs", true),
        ("src/*.rs", "lib/src/b.rs", false),
        ("./src/**/*.{js,ts}", "src/b.ts", true),
        ("/src/*", "src/b.rs", true),
        ("*/db/*.sql", "db/1.sql", true),
        ("**/db/*.sql", "db/1.sql", true),
        ("db/", "db/a/1.sql", true),
    ] {
        let project = Project::with(&format!("\n- {{name: a, on_file_change: ['{glob}']}}"));
        let path = resolve(&project.path(name));
        let findings = project.sensors().judge_write(SensorTool::Write, &path, Some(""));
        assert_eq!(strictest(&findings), if fires { Warn } else { Allow }, "{glob} on {name}");
    }
}

#[test]
fn patterns_mean_what_they_do_in_python() {
    for (pattern, text, matches) in [
        (r"push(?!.*--force-with-lease).*--force", "git push --force", true),
        (r"push(?!.*--force-with-lease).*--force", "git push --force-with-lease", false),
        (r"(?<!no-)verify", "--no-verify", false),
        (r"(?<!no-)verify", "--verify", true),
        (r"(?P<q>['])x(?P=q)", "'x'", true),
        (r"\>\s*/etc", "echo > /etc/x", true),
        (r"a[&&|]b", "a&b", true),
        (r"[[]x[]]", "[x]", true),
        (r"[^]]x", "]x", false),
        (r"ab?c|zz", "AC", true),
        (r"(foo|bar)*baz{0}\Z", "ba", true),
        (r"É\w", "éß", true),
        (r"mask", "ma\u{17f}\u{212a}", true),
        (r"^a.b$", "aéb", true),
        (r"\$\{x}", "${x}", true),
        (r"(?x) a \s b # comment", "a b", true),
    ] {
        let found = Pattern::new(pattern, Anchors::Whole).unwrap().find(&SearchText::new(text));
        assert_eq!(found.ok().map(|found| found.is_some()), Some(matches), "{pattern} on {text}");
    }
}

#[test]
fn an_abandoned_search_holds_and_never_counts_as_an_exception() {
    let endless = r"'^(a|aa|(?=a)a)+\1$'";
    let command = "a".repeat(60) + "b";
    let project = Project::with(&format!("\n- {{name: a, action: block, patterns: [{endless}]}}"));
    assert_eq!(project.command(&command), Hold);
    let entry = format!("\n- {{name: a, action: block, patterns: [b], unless: [{endless}]}}");
    assert_eq!(Project::with(&entry).command(&command), Deny);
}

#[test]
fn a_mistake_has_its_line_holds_and_leaves_the_other_rules_in_force() {
    for (broken, line, cause) in [
        ("patterns: ['(']", 4, "not a regular expression"),
        ("patterns: ['[z-a]']", 4, "not a regular expression"),
        (r"patterns: ['\p{Nope}']", 4, "not a regular expression"),
        (r"patterns: ['a\2']", 4, "not a regular expression"),
        (r#"patterns: ["\brm"]"#, 4, "backspace"),
        ("patterns:\n      - a\n      - 0777", 6, "not text"),
        ("pattern: [a]", 4, "`pattern` is not a key"),
        ("patterns: [a]\n    tools: [Shell]", 5, "`Shell` is not a tool"),
        ("patterns: [a]\n    tools: []", 2, "no tools"),
        ("patterns: [a]\n    unless: ['']", 2, "never fire"),
        ("description: nothing", 2, "never fire"),
        ("block_if_contains: [a]", 2, "on_file_change"),
        ("on_file_change: ['[a']", 4, "glob"),
        ("on_file_change: ['../a']", 4, "glob"),
        ("on_file_change: ['*']\n    require_contains: ['(']", 5, "not a regular expression"),
        ("on_file_change: [*.py]", 4, "not valid YAML"),
        (r#"patterns: ["\s"]"#, 4, "not valid YAML"),
        ("patterns: [a]\n\tunless: [b]", 5, "not valid YAML"),
        ("patterns: [a]\n    patterns: [b]", 5, "not valid YAML"),
    ] {
        let entry = format!("\n  - name: broken\n    action: block\n    {broken}");
        let project = Project::with(&format!("{entry}{NO_PUBLISH}"));
        let sensors = project.sensors();
        let [mistake] = sensors.mistakes() else { panic!("{broken}: {:?}", sensors.mistakes()) };
        assert!(mistake.contains(&format!("sensors.yaml:{line}: ")), "{broken}: {mistake}");
        assert!(mistake.contains(cause), "{broken}: {mistake}");
        assert_eq!(project.command("npm publish"), Deny, "{broken}");
        let findings = sensors.judge_write(SensorTool::Write, Path::new("/x"), Some(""));
        assert_eq!((&*findings[0].rule, strictest(&findings)), ("sensors.mistake", Hold));
    }
}

#[test]
fn a_mistake_affects_only_what_its_rule_could_have_covered() {
    let project = |keys: &str| Project::with(&format!("\n- {{name: a, {keys}}}"));
    assert_eq!(project("action: warn, patterns: ['(']").command("ls"), Warn);
    assert_eq!(project("action: allow, patterns: [rm]").command("ls"), Hold);
    assert_eq!(project("acton: block, patterns: [rm]").command("ls"), Hold);
    let of_commands = project("action: block, tools: [Bash], patterns: ['(', rm]");
    assert_eq!((of_commands.command("ls"), of_commands.command("rm")), (Hold, Deny));
    assert_eq!(of_commands.write(SensorTool::Write, "x", None), Allow);
    let of_files = project("action: block, on_file_change: ['*'], block_if_contain: [x]");
    assert_eq!(of_files.command("ls"), Allow);
    assert_eq!(of_files.write(SensorTool::Write, "x", Some("")), Hold);
}

#[test]
fn a_file_with_the_wrong_structure_holds_actions() {
    let too_large = "#".repeat(MAX_FILE_BYTES as usize + 1);
    let too_deep = "[".repeat(100_000);
    for file in ["sensor:\n- name: a", "sensors: 3", "sensors: [3]", "words", &too_large, &too_deep]
    {
        assert_eq!(Project::with_file(file).command("ls"), Hold, "{file:.20}");
    }
    assert_eq!(Project::with("\n- name: a\n  patterns: [a]\naction: block").command("ls"), Hold);
    assert_eq!(Project::with_file(NO_PUBLISH).command("npm publish"), Deny);
}

#[cfg(target_os = "linux")]
#[test]
fn a_pipe_is_a_mistake_and_is_not_waited_for() {
    let project = Project::with("");
    let path = project.path(FILES[0]);
    fs::remove_file(&path).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, &path, 0o600.into()).unwrap();
    assert!(project.sensors().mistakes()[0].contains("not a regular file"));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = format!("\u{feff}---\nsensors:{NO_PUBLISH}").replace('\n', "\r\n");
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let merged =
        "base: &base {action: block}\nsensors:\n- {<<: *base, name: a, patterns: [publish]}";
    for file in [text.as_bytes(), &utf16, merged.as_bytes()] {
        let project = Project::with_file(file);
        assert_eq!((project.command("npm publish"), project.command("ls")), (Deny, Allow));
    }
}

#[cfg(unix)]
#[test]
fn an_unreadable_rules_folder_holds_actions() {
    let project = TempDir::new().unwrap();
    std::os::unix::fs::symlink(".drawbridge", project.path().join(".drawbridge")).unwrap();
    assert_eq!(strictest(&Sensors::load(&[project.path()]).judge_command("ls", &[])), Hold);
}
