//! The command that starts the node, in each system's own syntax.

use std::fmt;

use anyhow::ensure;
use drawbridge_clients::wake::Variables;

/// Windows ignores a longer command in the registry's `Run` key.
const MAX_RUN_CHARS: usize = 260;

pub struct ServiceCommand {
    words: Vec<String>,
    /// The environment variables to set. A service otherwise gets a minimal environment, in which a
    /// woken agent would find neither its tools nor its provider.
    variables: Variables,
}

impl ServiceCommand {
    pub fn new(words: Vec<String>, variables: Variables) -> anyhow::Result<Self> {
        let has_control_character =
            words.iter().chain(variables.values()).any(|word| word.contains(char::is_control));
        ensure!(
            !has_control_character,
            "The program's path, the data folder's path or a variable such as PATH contains a control \
             character. Remove it."
        );
        Ok(Self { words, variables })
    }

    pub fn words(&self) -> &[String] {
        &self.words
    }

    pub fn systemd_unit(&self) -> String {
        let quoted = |text: &str| {
            format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
        };
        let command: Vec<_> = self.words.iter().map(|word| quoted(word)).collect();
        let variables =
            self.variables.iter().map(|(name, value)| quoted(&format!("{name}={value}")));
        let environment: String =
            variables.map(|variable| format!("Environment={variable}\n")).collect();
        // The colon turns off the expansion of variables. With `KillMode=mixed` only the node is told
        // to stop, so it suspends its runs instead of seeing them crash.
        format!(
            "[Unit]\nDescription=Drawbridge\n\n[Service]\nExecStart=:{}\n{environment}\
             KillMode=mixed\nRestart=on-failure\nRestartSec=30\n\n[Install]\nWantedBy=default.target\n",
            command.join(" ")
        )
    }

    pub fn launchd_agent(&self, label: &str) -> String {
        let string = |text: &str| {
            format!(
                "<string>{}</string>",
                text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
            )
        };
        let arguments: String = self.words.iter().map(|word| string(word)).collect();
        let variables = self
            .variables
            .iter()
            .map(|(name, value)| format!("<key>{name}</key>{}", string(value)));
        let environment: String = variables.collect();
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\"><dict>\n\
             <key>Label</key>{}\n<key>ProgramArguments</key><array>{arguments}</array>\n\
             <key>EnvironmentVariables</key><dict>{environment}</dict>\n\
             <key>RunAtLoad</key><true/>\n\
             <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>\n\
             <key>ThrottleInterval</key><integer>30</integer>\n</dict></plist>\n",
            string(label)
        )
    }

    /// The command that starts the node without a window.
    pub fn windows_command(&self) -> anyhow::Result<String> {
        let words = self.words.iter().map(|word| shell_escape::windows::escape(word.into()));
        let command = format!("conhost.exe --headless {}", words.collect::<Vec<_>>().join(" "));
        ensure!(
            command.chars().count() <= MAX_RUN_CHARS,
            "its command is over {MAX_RUN_CHARS} characters"
        );
        Ok(command)
    }
}

impl fmt::Display for ServiceCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = self.words.iter().map(|word| shell_escape::escape(word.into()));
        f.write_str(&words.collect::<Vec<_>>().join(" "))
    }
}

#[cfg(test)]
#[test]
fn an_awkward_path_stays_one_word_on_every_system() {
    let words = |home: &str| ["/my tools/drawbridge", "--home", home].map(String::from).to_vec();
    let command = ServiceCommand::new(words(r#"/a "b" \ 5% $X <&>"#), Variables::new()).unwrap();
    let unit = r#"ExecStart=:"/my tools/drawbridge" "--home" "/a \"b\" \\ 5%% $X <&>""#;
    assert!(command.systemd_unit().contains(unit));
    assert!(
        command.launchd_agent("x").contains(r#"<string>/a "b" \ 5% $X &lt;&amp;&gt;</string>"#)
    );
    assert!(command.windows_command().unwrap().ends_with(r#" --home "/a \"b\" \ 5% $X <&>""#));
    assert!(ServiceCommand::new(words("/a\nExecStartPre=evil"), Variables::new()).is_err());
}
