//! Which flows a change is answerable for, and which callers it breaks.

use super::*;

const VIEW: &str = "from flask import Flask, request\nfrom db import find\napp = Flask(__name__)\n\
    @app.get('/')\ndef index():\n    return find(request.args['q'])\n";
const SAFE: &str = "def find(name):\n    return db.execute('SELECT * FROM t ORDER BY ?', [name])\n";
const FAULTY: &str = "def order(name):\n    return 'SELECT * FROM t ORDER BY ' + name\n\
    def find(name):\n    return db.execute(order(name))\n";

#[test]
fn a_flow_blocks_with_its_steps_and_callers_and_without_secrets() {
    let token = ["ghp_", "R7kQ2mZx9VbT4nLp8WcY3hJd6FsG1aEu5XoK"].concat();
    let view = VIEW.replace("['q'])", &format!("['q'])  # {token}"));
    let review = Project::of(&[("app.py", &view), ("db.py", SAFE)]).review("db.py", FAULTY);
    assert_eq!(found(&review), ["db.py:4 block taint.sql"]);
    let CodeFinding { flow, callers, .. } = &review.findings[0];
    let steps = Vec::from_iter(flow.iter().map(|step| (&*step.file, step.line, &*step.function)));
    let find = ("db.py", 4, "find");
    assert_eq!(steps, [("app.py", 6, "index"), find, ("db.py", 2, "order"), find]);
    assert_eq!(callers[..], flow[..1]);
    let text = review.to_string();
    assert!(text.contains("Flow 1: app.py:6: return find(request") && !text.contains(&token));
}

#[test]
fn only_a_flow_that_the_change_introduced_blocks() {
    let project = Project::of(&[("app.py", VIEW), ("db.py", FAULTY)]);
    let second = "@app.get('/b')\ndef other():\n    return find(request.form['q'])\n";
    for (name, after, expected) in [
        ("db.py", FAULTY.replace("):\n", "):\n    log(1)\n"), &[][..]),
        ("app.py", VIEW.replace("    return", "    log(1)\n    return"), &[]),
        ("db.py", FAULTY.replace("name))", "name), [])"), &["db.py:4 warn taint.sql"]),
        ("app.py", format!("{VIEW}{second}"), &["app.py:9 block taint.sql"]),
        ("new.py", VIEW.to_owned(), &["new.py:6 block taint.sql"]),
    ] {
        assert_eq!(found(&project.review(name, &after)), expected, "{after}");
    }
}

#[test]
fn a_patch_is_compared_with_the_project_without_its_new_files() {
    let after = format!("{FAULTY}x = 1\n");
    let project = Project::of(&[("app.py", VIEW), ("db.py", &after)]);
    let drafts = vec![project.draft("app.py", "", VIEW), project.draft("db.py", FAULTY, &after)];
    assert_eq!(found(&gate().review(drafts)), ["db.py:4 block taint.sql"]);
}

#[test]
fn a_spliced_value_only_warns_if_every_caller_has_checked_it() {
    let spliced = "def find(n):\n    return db.execute(f'SELECT * FROM t WHERE n = {n}')\n";
    let view = VIEW.replace("request.args['q']", "int(request.args['q'])");
    let project = Project::of(&[("app.py", &view)]);
    assert_eq!(found(&project.review("db.py", spliced)), ["db.py:2 warn code.sql"]);
    project.write("job.py", "import db\ndef run(row):\n    db.find(row.name)\n");
    assert_eq!(found(&project.review("db.py", spliced)), ["db.py:2 block code.sql"]);
}

#[test]
fn removing_or_changing_what_another_file_uses_warns_and_names_it() {
    let python = "def f(a, b):\n    pass\nclass A:\n    def m(self):\n        pass\ndef unused():\n    pass\n";
    let script = "export function f(a) {}\nexport default class A {\n  m() {}\n}\n";
    let project = Project::of(&[
        ("lib/a.py", python),
        ("lib/__init__.py", "from .a import f as g\n"),
        ("lib/base.py", "def f(a, b):\n    pass\nclass B:\n    def m(self):\n        pass\n"),
        (
            "use.py",
            "import lib\nfrom lib.a import A\ndef h():\n    lib.g(1, b=2)\n    x = A()\n    x.m()\n",
        ),
        ("namesake.py", "def unused():\n    pass\nunused()\n"),
        ("a.ts", script),
        ("use.ts", "import B, { f as g } from './a';\nexport const h = () => g(new B().m());\n"),
    ]);
    let method = "class A:\n    def m(self):\n        pass\n";
    for (name, old, new, expected) in [
        (
            "lib/a.py",
            "def f(",
            "def e(",
            "`f` is gone, but is still used in lib/__init__.py, use.py.",
        ),
        ("lib/a.py", "a, b", "a, c", "`f` no longer fits how it is called in use.py."),
        ("lib/a.py", "a, b", "b, a", "`f` no longer fits how it is called in use.py."),
        ("lib/a.py", "def f", "async def f", "`f` no longer fits how it is called in use.py."),
        ("lib/a.py", "def m(", "def n(", "`A.m` is gone, but is still used in use.py."),
        ("lib/a.py", "a, b", "a, b, c=1", ""),
        ("lib/a.py", "unused", "other", ""),
        ("lib/a.py", "def f(a, b):\n    pass", "from .base import f", ""),
        ("lib/a.py", method, "from .base import B\nclass A(B):\n    pass\n", ""),
        ("a.ts", "export function", "function", "`f` is gone, but is still used in use.ts."),
        ("a.ts", "m()", "m(b: number)", "`A.m` no longer fits how it is called in use.ts."),
        ("a.ts", "f(a)", "f(renamed, b?: number)", ""),
    ] {
        let before = if name == "a.ts" { script } else { python };
        let review = project.review(name, &before.replacen(old, new, 1));
        let messages = Vec::from_iter(review.findings.iter().map(|finding| &*finding.message));
        assert_eq!(messages.join(" "), expected, "{new}");
        assert_eq!(review.verdict == GateVerdict::Warn, !expected.is_empty());
    }
}

#[cfg(unix)]
#[test]
fn no_link_leads_out_of_the_project_and_no_pipe_makes_it_wait() {
    let outside = Project::of(&[("db.py", FAULTY)]);
    let project = Project::of(&[]);
    std::os::unix::fs::symlink(outside.path("db.py"), project.path("db.py")).unwrap();
    assert!(found(&project.review("app.py", VIEW)).is_empty());
    fs::remove_file(project.path("db.py")).unwrap();
    assert!(
        std::process::Command::new("mkfifo").arg(project.path("db.py")).status().unwrap().success()
    );
    assert!(found(&project.review("app.py", VIEW)).is_empty());
}

#[test]
fn the_files_around_an_isolated_one_are_not_read() {
    let project = Project::of(&[("db.py", FAULTY)]);
    let mut draft = project.draft("app.py", "", VIEW);
    draft.after.is_isolated = true;
    assert!(found(&gate().review(vec![draft])).is_empty());
}
