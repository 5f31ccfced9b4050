use super::Language::{Go, JavaScript, Python, Rust, Tsx, TypeScript};
use super::{Language, Outcome, TreeFinding, outcome, parsed};

fn errors(language: Language, text: &str) -> Vec<TreeFinding> {
    parsed(language, text).syntax_errors(text)
}

/// Each case is a text, and words of its one message.
fn assert_block(language: Language, cases: &[(&str, &str)]) {
    for (text, words) in cases {
        let findings = errors(language, text);
        assert_eq!(
            (outcome(&findings), findings.len()),
            (Outcome::Block, 1),
            "{text}\n{findings:?}"
        );
        assert!(findings[0].message.contains(words), "{text}\n{findings:?}");
    }
}

#[test]
fn broken_python_blocks() {
    let cases = [
        ("x = f(1,\ny = 2\n", "`(` opened at line 1, column 6 is never closed"),
        ("é = [1, 2)\n", "`[` opened at line 1, column 5 is still open at the `)`"),
        ("x = 1)\n", "closes nothing"),
        ("x = 'a\ny = 'b'\n", "string opened at line 1"),
        ("def f():\n    \"\"\"Half\n", "string opened at line 2"),
        ("def f():\n", "No indented body"),
        ("class A:\n    # later\nx = 1\n", "No indented body"),
        ("def f()\n    pass\n", "does not end in `:`"),
        ("x = 1\n  y = 2\n", "no block opens"),
        ("if x:\n    a\n  b\n", "no enclosing block"),
        ("if x:\n\ta\n        b\n", "tabs"),
        ("def f():\n    try:\n        a\n", "no `except`"),
        ("class A:\n    @property\n", "decorator"),
        ("if x:\n    a\n    else:\n        b\n", "lines up with no"),
        ("x = 1 +\ny = 2\n", "must follow"),
        ("print 'hello'\n", "Python 3"),
        ("Here is the code you wanted\n", "no comma or operator"),
        ("x = “a”\n", "cannot stand"),
        ("```python\nx = 1\n```\n", "fence"),
        ("<<<<<<< HEAD\nx = 1\n=======\nx = 2\n>>>>>>> main\n", "conflict"),
    ];
    assert_block(Python, &cases);
}

#[test]
fn broken_go_blocks_and_sound_go_passes() {
    let cases = [
        ("package a\nfunc f() {\n\tg(1\n}\n", "`(` opened at line 3"),
        ("package a\nvar b = `c\n", "string opened at line 2"),
        ("```go\npackage a\n```\n", "fence"),
    ];
    assert_block(Go, &cases);
    let sound =
        "package a\n// it's\nfunc f[T any](b T) { g('}', '\\'', `\n(\\`, \"/*\") /* ) */ }\n";
    assert!(errors(Go, sound).is_empty());
}

#[test]
fn broken_scripts_block() {
    let cases = [
        ("function f() {\n  g();\n", "`{` opened at line 1"),
        ("function f() {\n  if (a) {\n    g();\n}\nh();\n", "`{` opened at line 2"),
        ("f(() => {\n  if (a) {\n    g();\n});\n", "`{` opened at line 2"),
        ("function f() {\n  g();\n  }\n  h();\n}\n", "extra bracket is at line 3"),
        ("const a = 'b;\n", "string opened"),
        ("const a = `b ${c}\n", "template"),
        ("a();\n/* half\n", "`*/`"),
        ("const a = ;\n", "must follow"),
        ("a();\nexport ", "middle of a statement"),
        ("const a =\n", "middle of a statement"),
        ("```js\na();\n```\n", "fence"),
        ("a();\n<<<<<<< HEAD\nb();\n=======\nc();\n>>>>>>> main\n", "conflict"),
    ];
    for language in [JavaScript, TypeScript, Tsx] {
        assert_block(language, &cases);
    }
}

#[test]
fn broken_jsx_blocks() {
    let cases = [
        ("const a = <div>\n  <p>It's\n</div>;\n", "tag opened at line 2"),
        ("const a = <div>\n  <p>b</i>\n</div>;\n", "tag opened at line 2"),
        ("const a = () => (\n  <div>\n    <b />\n);\n", "tag opened at line 2"),
        ("const a = <img src=\"b\"\n", "tag opened at line 1"),
    ];
    assert_block(JavaScript, &cases);
    assert_block(Tsx, &cases);
}

#[test]
fn broken_rust_blocks() {
    let cases = [
        ("impl A {\n    fn f() {\n        g();\n}\n", "`{` opened at line 2"),
        ("fn f() { g(\"a); }\n", "string opened"),
        ("const A: &str = r#\"a\";\n", "string opened"),
        ("/* a /* b */\nfn f() {}\n", "`*/`"),
        ("fn f() { let a = ; }\n", "must follow"),
        ("fn f() {}\n#[test]\n", "middle of a statement"),
        ("fn f() {}\n/// Half\n", "middle of a statement"),
        ("pub fn f(a: u8) -> u8\n", "middle of a statement"),
        ("```rust\nfn f() {}\n```\n", "fence"),
        ("fn f() {\n=======\n}\n", "conflict"),
    ];
    assert_block(Rust, &cases);
}

#[test]
fn valid_code_has_no_findings() {
    let cases = [
        (Python, ""),
        (Python, "'''\n```\n=======\n'''\nfrom a import *\nx = 1.\ny = ...\nz = 1,\n"),
        (Python, "x = f\"{a[\"b\"]:>{w}} {{ {c!r} \\N{DASH}\" + rf'\\{d}' + '{'\n"),
        (Python, "match a:\n    case b: pass\ntype A = int\nprint >> f, a\n"),
        (Python, "try: a\nexcept* B: b\nelse: c\nfinally: d\nx = 1 + \\\n  2\n"),
        (JavaScript, "if (a) /[/(]/.test(b);\nc = d++ / 2 / e.return;\nf = `\n=======\n${`{`}`;\n"),
        (JavaScript, "/*\n```\n*/\na = <p b='\\'>(It's) {c}<i>(d)</i><></></p>;\n"),
        (TypeScript, "const a = <T>b! / 2;\nexport default a\n"),
        (Tsx, "const f = <T,>(a: T) => <List<T> b={a} />;\n"),
        (Rust, "#![a]\nfn f<'a>(b: &'a u8) { ['{', '\\'', '\"', 'é']; r#\"\"(\"#; m!(a = ;); }\n"),
    ];
    for (language, text) in cases {
        let findings = errors(language, text);
        assert!(findings.is_empty(), "{text}\n{findings:?}");
    }
}

#[test]
fn syntax_beyond_the_grammars_does_not_block() {
    let cases = [
        (Python, "def f[T = int](a): return t'{a}'\nlazy import b\n"),
        (
            Python,
            "class A[T = int]: pass\ntry: a\nexcept B, C: b\nx = [*a for a in b]\ny = T'{a}'\n",
        ),
        (Python, "def f():\n    (a.\nb)\n"),
        (JavaScript, "type A = {| b: ?string, ... |};\nconst f = <T>(a: T): T => a;\n"),
        (JavaScript, "import a from 'a' assert { type: 'json' }\nimport defer * as b from 'b'"),
        (JavaScript, "class A {\n  #b\n\n  [c] = null\n}\n"),
        (TypeScript, "export type * from 'a'\ninterface A<in out T> { get b(): T }\n"),
        (TypeScript, "export type * as a from 'a'"),
        (Rust, "unsafe extern \"C\" { pub safe fn f(); }\npub macro m($a:expr) { $a }\n"),
        (TypeScript, "export default function (): void"),
        (Rust, "&[(1, 2)]"),
    ];
    for (language, text) in cases {
        let findings = errors(language, text);
        assert!(outcome(&findings) < Outcome::Block, "{text}\n{findings:?}");
    }
}

#[test]
fn the_grammar_alone_blocks_only_where_its_gaps_are_known() {
    let text = "function f(a: number) {}\n".repeat(9);
    let findings = errors(JavaScript, &text);
    assert_eq!((outcome(&findings), findings.len()), (Outcome::Block, 3));
    assert_eq!(outcome(&errors(JavaScript, &format!("// @flow\n{text}"))), Outcome::Nothing);
    for (language, text, expected) in [
        (Python, "if x = 1:\n    pass\n", Outcome::Block),
        (JavaScript, "const o = { a: 1 b: 2 };\n", Outcome::Block),
        (JavaScript, "export { _null as null };\n", Outcome::Nothing),
        (TypeScript, "const o = { a: 1 b: 2 };\n", Outcome::Warn),
        (Rust, "fn f() { let a = 1 let b = 2; }\n", Outcome::Warn),
    ] {
        assert_eq!(outcome(&errors(language, text)), expected, "{text}");
    }
}

#[test]
fn truncation_anywhere_within_a_construct_blocks() {
    let cases = [
        (Python, "rows = [", "\n    f(a, 'é'),  # b\n    {\"c\": f'{d:>3}'},\n]"),
        (JavaScript, "function f(a) {", "\n  /* b */ return <p c=\"d\">{`${a / 2}`}</p>;\n}"),
        (TypeScript, "class A<T> {", "\n  b: Map<T, 'c'> = d(/[e]/);\n}"),
        (Tsx, "const a = <div>", "\n  {b.map((c: C) => <D key={c} />)}\n</div>"),
        (Rust, "fn", " f<'a>(b: &'a str) -> char {\n    g(r#\"c\"#, '}')\n}"),
    ];
    for (language, start, rest) in cases {
        assert!(errors(language, &format!("{start}{rest}")).is_empty());
        for (cut, _) in rest.char_indices() {
            let text = format!("{start}{}", &rest[..cut]);
            assert_eq!(outcome(&errors(language, &text)), Outcome::Block, "{text}");
        }
    }
}
