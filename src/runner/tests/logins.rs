//! `tests/clients/woken-logins.test.js` has the real clients and a token endpoint.

use serde_json::json;

use super::presets::preset;
use super::*;

const LOGIN: &str = ".claude/.credentials.json";

fn login(access: &str, expires_at: u64) -> String {
    let tokens = json!({ "accessToken": access, "refreshToken": "once", "expiresAt": expires_at });
    json!({ "claudeAiOauth": tokens, "mcpOAuth": { "notes": { "refreshToken": "once" } } })
        .to_string()
}

#[tokio::test]
async fn a_run_gets_no_refresh_token_and_cannot_change_the_persons_login() {
    let script = r#"cd $CLAUDE_CONFIG_DIR; cat .credentials.json >&2
        echo '{"claudeAiOauth":{"accessToken":""}}' > .credentials.json
        until grep -q valid .credentials.json; do sleep 0.05; done
        echo '{"claudeAiOauth":{"accessToken":""}}' > .credentials.json"#;
    let computer = preset(claude_code(), script);
    computer.write(LOGIN, &login("valid", u64::MAX));
    computer.start().await.unwrap_err();
    let lent = computer.lines(LineKind::Warning).concat();
    assert!(lent.contains("valid") && !lent.contains("once"), "{lent}");
    assert_eq!(computer.read(LOGIN), login("valid", u64::MAX));
    assert_eq!(fs::read_dir(computer.path(STATE).join("client")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_renewal_uses_no_program_of_a_project_and_says_what_to_do_if_it_fails() {
    let script = r#"case "$*" in *--settings*) echo 401 >&2; exit 1 ;; esac
        echo "$PATH" >> $P/renewals"#;
    let mut computer = preset(claude_code(), script);
    let path = format!("{}:/usr/bin", computer.path("work").display());
    computer.host.variables.insert("PATH".to_owned(), path);
    computer.write(LOGIN, &login("expired", 1000));
    for _ in 0..2 {
        let failure = computer.start().await.unwrap_err();
        assert_eq!(failure.fault, RunFault::Login);
        assert!(failure.detail.contains("Start the agent yourself once"), "{}", failure.detail);
    }
    assert_eq!(computer.read("renewals"), "/usr/bin:/bin\n");

    computer.host.variables.insert("ANTHROPIC_API_KEY".to_owned(), "key".to_owned());
    computer.write(LOGIN, &login("expired", 2000));
    computer.start().await.unwrap_err();
    assert_eq!(computer.read("renewals").lines().count(), 1);
}
