//! A custom command reads the prompt on standard input, and prints the answer on standard output.

use std::io;
use std::path::PathBuf;

use drawbridge_model::limits::MAX_TEXT_BYTES;
use drawbridge_model::{LineKind, RunFailure, Transcript};

use crate::wake::{
    CommandControl, Exit, Host, Launch, LaunchContext, OutputReader, Purpose, SOCKET_VARIABLE,
    Variables, Wakeable, failure, text,
};

pub struct CustomCommand;

/// Takes all of standard output as the answer.
#[derive(Default)]
pub struct PlainOutput {
    printed: String,
}

const CAVEATS: [&str; 4] = [
    "A custom command can always run commands, whatever the Tools setting and the commands switch \
     say, and receipts cannot list them.",
    "A custom command needs the network to reach its model, so it can always use the internet and \
     this computer's ports.",
    "The guard sees only the actions that a custom command submits to `drawbridge hook`.",
    "Whatever a custom command runs can read the keys that it is given.",
];
const PROVIDER_VARIABLES: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_BASE_URL",
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "GEMINI_API_KEY",
    "GOOGLE_GEMINI_BASE_URL",
];

impl Wakeable for CustomCommand {
    fn launch(&self, context: &LaunchContext) -> io::Result<Launch> {
        Ok(launch(context))
    }

    fn provider_variables(&self) -> &'static [&'static str] {
        PROVIDER_VARIABLES
    }

    fn tested_version(&self) -> Option<&'static str> {
        None
    }

    fn command_control(&self) -> CommandControl {
        CommandControl::Uncontrolled
    }

    fn caveats(&self) -> &'static [&'static str] {
        &CAVEATS
    }

    fn private_paths(&self, _host: &Host) -> Vec<PathBuf> {
        Vec::new()
    }

    fn allowed_options(&self) -> Option<&'static [&'static str]> {
        None
    }
}

fn launch(context: &LaunchContext) -> Launch {
    let mut variables = Variables::new();
    let input = match context.purpose {
        Purpose::Work { socket, instructions, prompt, .. } => {
            variables.extend(context.commands.variables.clone());
            variables.insert(SOCKET_VARIABLE.to_owned(), text(socket));
            variables.insert("DRAWBRIDGE_PROGRAM".to_owned(), text(&context.host.drawbridge));
            format!("{instructions}{prompt}")
        }
        Purpose::Query { instructions, schema, input } => format!(
            "{instructions}\n\nPrint only one JSON value that fits this schema: {schema}\n\n{input}"
        ),
    };
    Launch {
        arguments: Vec::new(),
        variables,
        input,
        login: None,
        extra_files: Vec::new(),
        has_own_sandbox: false,
        reader: Box::<PlainOutput>::default(),
    }
}

impl OutputReader for PlainOutput {
    fn read(&mut self, line: &str, transcript: &mut Transcript) -> Result<(), RunFailure> {
        transcript.print(LineKind::Said, line.trim_end());
        // Output past the limit is dropped, but the run goes on, because a task may report through
        // its tools.
        if self.printed.len() <= MAX_TEXT_BYTES + "\r\n".len() {
            self.printed.push_str(line);
        }
        Ok(())
    }

    fn outcome(&mut self, exit: &Exit) -> Result<String, RunFailure> {
        if self.printed.len() > MAX_TEXT_BYTES + "\r\n".len() {
            return Err(failure::too_long());
        }
        let answer = self.printed.trim();
        if !exit.status.success() {
            return Err(failure::from_exit(exit, answer.lines().last().unwrap_or_default()));
        }
        Ok(answer.to_owned())
    }
}
