use drawbridge_model::ClientId;
use serde_json::json;

use super::*;

/// A person's home folder and environment.
struct Person {
    host: Host,
    _home: tempfile::TempDir,
}

impl Person {
    fn with(variables: &[(&str, &str)], files: &[(&str, &str)]) -> Self {
        let home = tempfile::tempdir().unwrap();
        for (name, content) in files {
            fs::create_dir_all(home.path().join(name).parent().unwrap()).unwrap();
            fs::write(home.path().join(name), content).unwrap();
        }
        let variables = [("PATH", "/nowhere")].iter().chain(variables);
        let variables =
            variables.map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Self {
            host: Host { home: home.path().to_owned(), variables, drawbridge: PathBuf::new() },
            _home: home,
        }
    }

    fn provider(&self, client: &'static str) -> Result<Provider, RunFailure> {
        let agent = WakeAgent::without_command(ClientId::new(client));
        crate::wake::find(agent.client)?.1.provider(&self.host, &agent)
    }
}

const AWS_KEYS: &str = "[default]\naws_access_key_id = HOME\n\n[work]\naws_access_key_id = WORK\naws_secret_access_key = S\n";

#[test]
fn a_provider_that_a_run_could_not_use_is_refused_with_the_cause() {
    let settings = ".claude/settings.json";
    let (gemini, opencode) = (".gemini/settings.json", ".config/opencode/opencode.json");
    let expired =
        json!({ "openai": { "type": "oauth", "refresh": "once", "expires": 1 } }).to_string();
    let with_reference =
        r#"{"model": "own/m", "provider": {"own": {"options": {"baseURL": "{env:OWN_URL}"}}}}"#;
    for (client, files, cause) in [
        (
            "claude_code",
            &[(settings, r#"{"env": {"CLAUDE_CODE_USE_BEDROCK": "1""#)][..],
            "is not valid",
        ),
        (
            "claude_code",
            &[(settings, r#"{"env": {"CLAUDE_CODE_USE_BEDROCK": 1}}"#)],
            "aws sso login",
        ),
        (
            "claude_code",
            &[(settings, r#"{"env": {"CLAUDE_CODE_USE_VERTEX": "1"}}"#)],
            "gcloud auth",
        ),
        (
            "claude_code",
            &[(settings, r#"{"env": {"CLAUDE_CODE_USE_FOUNDRY": "1"}}"#)],
            "FOUNDRY_API_KEY",
        ),
        (
            "claude_code",
            &[(settings, r#"{"env": {"CLAUDE_CODE_CLIENT_KEY": "/gone"}}"#)],
            "cannot be read",
        ),
        (
            "codex",
            &[(
                ".codex/config.toml",
                "profile = 'a'\nprofiles.a.model_provider = 'b'\nmodel_providers.b.env_key = 'B_KEY'",
            )],
            "from B_KEY",
        ),
        ("gemini", &[], "not logged in"),
        (
            "gemini",
            &[(gemini, r#"{"security": {"auth": {"selectedType": "gemini-api-key"}}}"#)],
            "keyring",
        ),
        ("opencode", &[], "no model chosen"),
        ("opencode", &[(opencode, "[]")], "not an object"),
        ("opencode", &[(opencode, with_reference)], "{env:OWN_URL}"),
        (
            "opencode",
            &[
                (opencode, r#"{"model": "openai/m"}"#),
                (".local/share/opencode/auth.json", &expired),
            ],
            "expired",
        ),
    ] {
        let failure = Person::with(&[], files).provider(client).err().expect(cause);
        assert!(failure.detail.contains(cause), "{}", failure.detail);
    }
}

#[test]
fn a_run_gets_the_keys_of_one_aws_profile_and_its_region() {
    let variables = [("CLAUDE_CODE_USE_BEDROCK", "1"), ("AWS_PROFILE", "work")];
    let files =
        [(".aws/credentials", AWS_KEYS), (".aws/config", "[profile work]\nregion = eu-west-1")];
    let provider = Person::with(&variables, &files).provider("claude_code").unwrap();
    assert_eq!(
        *provider.key_files[0].1,
        b"[work]\naws_access_key_id = WORK\naws_secret_access_key = S\n"
    );
    assert_eq!(provider.variable("AWS_REGION"), Some("eu-west-1"));
}

#[test]
fn opencode_gets_one_provider_and_no_refresh_token() {
    let logins = json!({
        "openai": { "type": "oauth", "refresh": "once", "access": "now", "expires": u32::MAX as u64 * 1000 },
        "other": { "type": "api", "key": "unused" },
    });
    let files = [
        (".local/share/opencode/auth.json", &*logins.to_string()),
        (
            ".local/state/opencode/model.json",
            r#"{"recent": [{"providerID": "openai", "modelID": "m"}]}"#,
        ),
    ];
    let provider =
        Person::with(&[("ANTHROPIC_API_KEY", "unused")], &files).provider("opencode").unwrap();
    assert_eq!(provider.settings["enabled_providers"], json!(["openai"]));
    let given = String::from_iter(provider.variables.into_values());
    assert!(
        given.contains("now") && !given.contains("once") && !given.contains("unused"),
        "{given}"
    );
}

#[test]
fn an_agent_is_refused_once_the_variable_that_chose_its_provider_is_gone() {
    let switch = ("CLAUDE_CODE_USE_A_NEW_CLOUD", "1");
    let in_shell = Person::with(&[switch, ("ANTHROPIC_MODEL", "m")], &[]);
    let variables = in_shell.provider("claude_code").unwrap().choosing_variables(&in_shell.host);
    assert_eq!(variables, [switch.0]);
    let agent = WakeAgent { variables, ..WakeAgent::without_command(ClientId::new("claude_code")) };
    let check = |person: Person| {
        person.provider("claude_code").unwrap().check_unchanged(&person.host, &agent)
    };
    assert!(check(Person::with(&[], &[])).unwrap_err().detail.contains(switch.0));
    let settings = json!({ "env": { switch.0: "1" } }).to_string();
    assert!(check(Person::with(&[], &[(".claude/settings.json", &settings)])).is_ok());
}

#[test]
fn the_service_records_switches_and_addresses_but_no_secret() {
    let plain = [
        ("AWS_PROFILE", "work"),
        ("CLAUDE_CODE_USE_BEDROCK", "1"),
        ("HTTP_PROXY", "http://proxy:8080"),
    ];
    let secret = [
        ("ANTHROPIC_API_KEY", "k"),
        ("ANTHROPIC_CUSTOM_HEADERS", "k"),
        ("AWS_SECRET_ACCESS_KEY", "k"),
        ("CLAUDE_CODE_CLIENT_KEY_PASSPHRASE", "k"),
        ("HTTPS_PROXY", "http://me:k@proxy"),
        ("OPENAI_BASE_URL", "https://gateway/?key=k"),
    ];
    let person = Person::with(&[&plain[..], &secret, &[("OTHER_URL", "x")]].concat(), &[]);
    let (recorded, left_out) = variables_for_service(&person.host);
    assert_eq!(recorded, crate::wake::variables(plain));
    assert_eq!(left_out, secret.map(|(name, _)| name));
}
