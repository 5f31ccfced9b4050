//! Credentials for AWS and Google Cloud. Their folders are hidden from every run, so the client
//! gets only the one credential that it needs.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use drawbridge_model::{RunFailure, WakeAgent};
use serde_json::Value;
use zeroize::Zeroizing;

use super::provider::refusal;
use super::{Host, Provider};

pub(crate) const AWS_VARIABLES: &[&str] = &[
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_PROFILE",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "AWS_CONFIG_FILE",
    AWS_CREDENTIALS,
    "AWS_ENDPOINT_URL*",
    "AWS_USE_FIPS_ENDPOINT",
];
const AWS_CREDENTIALS: &str = "AWS_SHARED_CREDENTIALS_FILE";
const GOOGLE_CREDENTIALS: &str = "GOOGLE_APPLICATION_CREDENTIALS";
/// Each key's name in the credentials file, and in what `aws configure export-credentials` prints.
const AWS_KEYS: [(&str, &str); 3] = [
    ("aws_access_key_id", "AccessKeyId"),
    ("aws_secret_access_key", "SecretAccessKey"),
    ("aws_session_token", "SessionToken"),
];

impl Provider {
    pub(crate) fn add_aws_credentials(
        &mut self,
        host: &Host,
        agent: &WakeAgent,
    ) -> Result<(), RunFailure> {
        for (name, value) in host.variables_named(AWS_VARIABLES) {
            self.variables.entry(name).or_insert(value);
        }
        let read = |variable, usual| {
            let file = host.home.join(self.variable(variable).unwrap_or(usual));
            Zeroizing::new(fs::read_to_string(file).unwrap_or_default())
        };
        let (config, saved) =
            (read("AWS_CONFIG_FILE", ".aws/config"), read(AWS_CREDENTIALS, ".aws/credentials"));
        let named_profile = self.variable("AWS_PROFILE").map(str::to_owned);
        let profile = named_profile.as_deref().unwrap_or("default");
        if let Some(region) = ini_value(&config, profile, "region")
            && self.variable("AWS_DEFAULT_REGION").is_none()
        {
            self.variables.entry("AWS_REGION".to_owned()).or_insert(region.to_owned());
        }
        let has_keys = self.variable("AWS_ACCESS_KEY_ID").is_some() && named_profile.is_none();
        let is_shown =
            agent.needs.iter().any(|path| Path::new(path).file_name() == Some(".aws".as_ref()));
        if has_keys || is_shown || self.variable("AWS_BEARER_TOKEN_BEDROCK").is_some() {
            return Ok(());
        }
        let is_static = ini_value(&saved, profile, AWS_KEYS[0].0).is_some()
            && ini_value(&config, profile, "role_arn").is_none();
        let exported =
            if is_static { Value::Null } else { self.export_aws_profile(host, profile)? };
        let lines = AWS_KEYS.iter().filter_map(|&(in_file, printed)| {
            let value = if is_static {
                ini_value(&saved, profile, in_file)
            } else {
                exported[printed].as_str()
            };
            Some(format!("{in_file} = {}\n", value?))
        });
        let file = format!("[{profile}]\n{}", String::from_iter(lines));
        self.variables.remove("AWS_CONFIG_FILE");
        self.key_files.push((AWS_CREDENTIALS, Zeroizing::new(file.into_bytes())));
        Ok(())
    }

    pub(crate) fn add_google_credentials(&mut self, host: &Host) -> Result<(), RunFailure> {
        let named = self.variable(GOOGLE_CREDENTIALS).or(host.variable(GOOGLE_CREDENTIALS));
        let usual = if cfg!(windows) { "AppData/Roaming/gcloud" } else { ".config/gcloud" };
        let usual =
            host.path_in("CLOUDSDK_CONFIG", usual).join("application_default_credentials.json");
        match named.map(|file| host.expand(file)).or(usual.is_file().then_some(usual)) {
            Some(file) => self.lend_file(GOOGLE_CREDENTIALS, &file),
            None => Err(refusal(
                "The agent uses Vertex AI, but there are no Google Cloud credentials. Run `gcloud \
                 auth application-default login`.",
            )),
        }
    }

    /// Gets a profile's keys from the AWS CLI, which can handle single sign-on, roles and
    /// credential programs.
    fn export_aws_profile(&self, host: &Host, profile: &str) -> Result<Value, RunFailure> {
        let path = host.path_outside_projects(Path::new(""));
        let printed = which::which_in("aws", Some(&path), &host.home).ok().and_then(|program| {
            let mut command = Command::new(program);
            command.args(["configure", "export-credentials", "--format", "process"]);
            command.env_clear().envs(&host.variables).envs(&self.variables).env("PATH", &path);
            command.current_dir(&host.home).stdin(Stdio::null()).output().ok()
        });
        let printed = printed.filter(|output| output.status.success());
        let exported =
            printed.and_then(|output| serde_json::from_slice::<Value>(&output.stdout).ok());
        exported.filter(|keys| keys[AWS_KEYS[0].1].is_string()).ok_or_else(|| {
            refusal(format!(
                "The agent uses AWS, but the profile {profile} has no keys that a run could use. \
                 Install the AWS CLI and log in, for example with `aws sso login`."
            ))
        })
    }
}

fn ini_value<'t>(text: &'t str, profile: &str, key: &str) -> Option<&'t str> {
    let is_heading = |line: &str| {
        let name = line.strip_prefix('[').and_then(|rest| rest.split(']').next());
        name.is_some_and(|name| name.trim().trim_start_matches("profile ").trim() == profile)
    };
    let section = text.lines().map(str::trim).skip_while(|line| !is_heading(line)).skip(1);
    let mut pairs =
        section.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
    pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case(key)).map(|(_, value)| value.trim())
}
