//! The code gate's critic against a scripted endpoint, and lowering a rule.

use super::auditor::Endpoint;
use super::code::write_event;
use super::*;

/// The scripted endpoint reacts to `word`. No engine finds anything in this.
fn view(word: &str) -> String {
    format!("def show(number):\n    return Invoice.objects.get(id=number, {word}=1)\n")
}

fn critic_at(url: &str, seconds: u64) -> Value {
    json!({ "model": { "type": "endpoint", "url": url, "model": "small" }, "seconds": seconds })
}

fn choose(scratch: &Scratch, critic: Value) {
    scratch.write(".drawbridge/guard/settings.json", json!({ "critic": critic }).to_string());
}

fn project() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("project/.git/HEAD", "");
    scratch
}

/// Whether the write is refused, and what the agent is told.
fn write(scratch: &Scratch, name: &str, content: &str) -> (bool, String) {
    let reply = hook(scratch, write_event(scratch, "PreToolUse", name, content)).json;
    (reply["hookSpecificOutput"]["permissionDecision"] == "deny", reply.to_string())
}

#[test]
fn a_good_answer_blocks_is_cached_and_is_explained() {
    let (scratch, endpoint) = (project(), Endpoint::start());
    assert!(!write(&scratch, "a.py", &view("odd")).0);
    assert_says(scratch.run(&["scan", "--only", "critic", "project"]).stderr, "The critic is off");
    choose(&scratch, critic_at(&endpoint.url, 50));
    assert!(!write(&scratch, "a.py", "odd = 1\n").0);
    scratch.write("project/b.py", view("odd"));
    assert!(scratch.run(&["scan", "project"]).ok);
    assert!(endpoint.asked.try_recv().is_err());

    for _ in 0..2 {
        let (is_refused, told) = write(&scratch, "a.py", &view("odd"));
        assert!(is_refused);
        assert_says(told, "a.py:2:5: block: The critic, a model, says: Anyone can read it.");
    }
    assert_eq!(endpoint.asked.try_iter().count(), 1);
    assert_says(scratch.run(&["scan", "--only", "critic", "project"]).stdout, "[critic.cwe-639]");

    let id = report(&scratch)["entries"][0]["code"]["findings"][0]["id"].take();
    let mut server = Agent::spawn(&mut scratch.command(&["guard", "mcp"]));
    let client = json!({ "name": "tests", "version": "1" });
    server.request(
        "initialize",
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client }),
    );
    for subject in [json!({ "finding_id": id }), json!({ "file": scratch.path("project/b.py") })] {
        let entries = server.call("explain_risk", subject)["entries"].take();
        assert_eq!((entries.as_array().unwrap().len(), &entries[0]["cwe"]), (3, &json!(639)));
        assert_says(&entries[0]["fix"], "signed-in user");
    }
}

#[test]
fn the_request_has_the_flow_and_the_callers_of_a_finding() {
    let (scratch, endpoint) = (project(), Endpoint::start());
    choose(&scratch, critic_at(&endpoint.url, 50));
    scratch.write(
        "project/views.py",
        "import db\ndef search(request):\n    sql = request.GET['q']\n    return db.run(sql)\n",
    );
    // The critic is not asked about a blocked edit, so the rule is lowered first.
    assert!(write(&scratch, "db.py", "def run(sql):\n    return cursor.execute(sql)\n").0);
    let id = report(&scratch)["entries"][0]["code"]["findings"][0]["id"].take();
    assert!(scratch.run(&["guard", "suppress", id.as_str().unwrap(), "--reason", "Mine"]).ok);
    let mut lower = scratch.command(&["guard", "lower", "taint.sql"]);
    assert!(lower.current_dir(scratch.path("project")).output().unwrap().status.success());
    assert!(!write(&scratch, "db.py", "def run(sql):\n    return db.execute(sql)\n").0);

    let (asked, _) = endpoint.asked.try_recv().unwrap();
    let fenced = asked["messages"][1]["content"].as_str().unwrap();
    let data = fenced.trim_start_matches("<untrusted>").trim_end_matches("</untrusted>");
    let data: Value = serde_json::from_str(data).unwrap();
    let call = "views.py:4: return db.run(sql)";
    let flow = ["views.py:3: sql = request.GET['q']", call, "db.py:2: return db.execute(sql)"];
    assert_eq!(data["findings"][0]["flow"], json!(flow));
    assert_eq!(data["callers"], json!([call]));
}

#[test]
fn after_a_bad_late_or_missing_answer_the_other_findings_stand_and_the_result_says_so() {
    let (scratch, endpoint) = (project(), Endpoint::start());
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    for (url, seconds, word, cause) in [
        (endpoint.url.clone(), 50, "garble", "failed. Its answer was malformed."),
        (endpoint.url.clone(), 50, "outage", "failed. Its endpoint answered with status 502."),
        (endpoint.url.clone(), 1, "stall", "was too slow. It did not answer in 1 s."),
        (format!("http://{closed}"), 1, "odd", ""),
        ("localhost".to_owned(), 1, "odd", "failed. Give the endpoint's address"),
    ] {
        choose(&scratch, critic_at(&url, seconds));
        let (is_refused, told) =
            write(&scratch, "a.py", &(view(word) + "def run(code):\n    eval(code)\n"));
        assert!(!is_refused);
        assert_says(&told, "code.eval");
        assert_says(&told, &format!("critic was skipped: it {cause}"));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_patch_is_always_reviewed_by_the_critic_that_a_touch_has_set() {
    use crate::waking::{approved_task, woken};

    let endpoint = Endpoint::start();
    let (mut alice, mut bob) =
        woken("echo 'plain = 1' > a.py; echo 'x: private' > b.yaml; echo Done.");
    let mut review_of_patch = |bob: &mut Computer| {
        let id = approved_task(&mut alice, bob);
        alice.agent.await_state(&id, "done");
        let card = bob.page.card("patch");
        let route = format!("patch/{}", card["patch"]["task"].as_str().unwrap());
        let review = bob.page.send("GET", &route, "").ok()["review"].take();
        bob.page.post("deny", json!({ "id": card["id"] })).ok();
        review
    };
    choose(&bob.scratch, critic_at(&endpoint.url, 50));
    assert!(review_of_patch(&mut bob)["critic"].is_null());
    bob.page.touch(json!({ "type": "set_critic", "critic": critic_at(&endpoint.url, 50) }));
    bob.restart();
    assert_eq!(review_of_patch(&mut bob)["critic"]["route"], "review");
    let [(asked, _)] = &Vec::from_iter(endpoint.asked.try_iter())[..] else { panic!() };
    assert_says(asked, "+plain = 1");
    assert!(!asked.to_string().contains("x: private"));
}

#[test]
fn a_rule_that_is_suppressed_three_times_is_offered_for_lowering_in_that_project() {
    const EVAL: &str = "eval(input())\n";
    let scratch = project();
    let in_project = |arguments: &[&str]| {
        let output =
            scratch.command(arguments).current_dir(scratch.path("project")).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert_says(in_project(&["guard", "lower", "code.eval"]), "none of your suppressions");
    // One finding is in the ledger, and the others are known only from a scan.
    write(&scratch, "a.py", EVAL);
    scratch.write("project/b.py", EVAL.repeat(2));
    let scanned: Value =
        serde_json::from_str(&in_project(&["scan", "--json", "--only", "rules", "."])).unwrap();
    let recorded = report(&scratch)["entries"][0]["code"]["findings"][0].take();
    let offers = [&recorded, &scanned["findings"][0], &scanned["findings"][1]].map(|finding| {
        let said =
            in_project(&["guard", "suppress", finding["id"].as_str().unwrap(), "--reason", "Mine"]);
        said.contains("drawbridge guard lower code.eval")
    });
    assert_eq!(offers, [false, false, true]);
    assert!(write(&scratch, "c.py", EVAL).0);

    assert_eq!(decision(&scratch, "drawbridge guard lower code.eval"), "hold");
    assert_says(in_project(&["guard", "lower", "code.eval"]), "is lowered");
    let (is_refused, told) = write(&scratch, "c.py", EVAL);
    assert!(!is_refused && told.contains("c.py:1:1: warn"), "{told}");
    scratch.write("other/.git/HEAD", "");
    scratch.write("other/c.py", EVAL);
    assert!(!scratch.run(&["scan", "other"]).ok);
    assert_says(in_project(&["guard", "lower", "code.eval", "--undo"]), "is restored");
    assert!(write(&scratch, "c.py", EVAL).0);
}
