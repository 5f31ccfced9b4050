//! With no path, every place that shows the peer names the cause and the fix.

use serde_json::Value;

use super::rig::*;
use crate::support::assert_says;

/// Returns the problem, once `whoami`, `status`, the page and `doctor` all give it.
fn await_problem(node: &mut Node, code: &str) -> Value {
    let mut peer = within(LINK_TIMEOUT_SECONDS, code, || {
        Some(node.peer()).filter(|peer| peer["problem"]["code"] == code)
    });
    assert_eq!((&peer["online"], &peer["path"]), (&Value::Bool(false), &Value::Null));
    let problem = peer["problem"].take();
    assert_eq!(node.report("status").0["peers"][0]["problem"], problem);
    assert_eq!(node.visit().page.state()["peers"][0]["problem"], problem);

    let (report, succeeded) = node.report("doctor");
    let checks = report["checks"].as_array().unwrap();
    let check = checks.iter().find(|check| check["name"] == peer["name"]).unwrap();
    assert!(!succeeded && report["ok"] == false && check["ok"] == false, "{report}");
    assert_says(check["message"].as_str().unwrap(), problem["cause"].as_str().unwrap());
    assert_eq!(check["fix"], problem["fix"]);
    problem
}

#[test]
fn both_routers_randomise() {
    once(|internet| {
        let (mut alice, _bob) = pair_and_separate(internet, [RANDOMISING; 2]);
        assert_says(&await_problem(&mut alice, "both_randomise")["fix"], "relay");
    });
}

#[test]
fn udp_is_dropped() {
    once(|internet| {
        let (mut alice, _bob) = pair_and_separate(internet, [WITHOUT_UDP, DROPPING]);
        assert_says(&await_problem(&mut alice, "udp_blocked")["fix"], "relay");
    });
}
