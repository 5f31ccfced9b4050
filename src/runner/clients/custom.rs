//! Any other command: the prompt on standard input, the answer on standard output.

use drawbridge_model::limits::MAX_TEXT_BYTES;
use drawbridge_model::{LineKind, RunFailure, Transcript};

use super::{Launch, SOCKET_VARIABLE, failure};
use crate::host::text;
use crate::job::{Job, Purpose};
use crate::output::{Ending, Reader};

#[derive(Default)]
pub struct Plain {
    printed: String,
}

pub const CAVEATS: [&str; 4] = [
    "A custom command can always run commands, whatever the switch and Tools say, and receipts \
     cannot list them.",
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

pub fn launch(job: &Job, purpose: &Purpose) -> Launch {
    let mut variables = job.host.variables_named(PROVIDER_VARIABLES);
    let input = match purpose {
        Purpose::Work { socket, prompt, .. } => {
            variables.insert(SOCKET_VARIABLE.to_owned(), text(socket));
            variables.insert("DRAWBRIDGE_PROGRAM".to_owned(), text(&job.host.drawbridge));
            prompt.clone()
        }
        Purpose::Judge { instructions, schema, input } => format!(
            "{instructions}\n\nPrint only one JSON value that fits this schema: {schema}\n\n{input}"
        ),
    };
    Launch {
        arguments: Vec::new(),
        variables,
        input,
        loan: None,
        needs: Vec::new(),
        has_own_sandbox: false,
        reader: Box::<Plain>::default(),
    }
}

impl Reader for Plain {
    fn read(&mut self, line: &str, transcript: &mut Transcript) -> Result<(), RunFailure> {
        transcript.print(LineKind::Said, line.trim_end());
        // Too much is no answer, but the work goes on: a task may report through its tools.
        if self.printed.len() <= MAX_TEXT_BYTES + "\r\n".len() {
            self.printed.push_str(line);
        }
        Ok(())
    }

    fn outcome(&mut self, ending: &Ending) -> Result<String, RunFailure> {
        if self.printed.len() > MAX_TEXT_BYTES + "\r\n".len() {
            return Err(failure::too_long());
        }
        let words = self.printed.trim();
        if !ending.status.success() {
            return Err(failure::unexplained(ending, words.lines().last().unwrap_or_default()));
        }
        Ok(words.to_owned())
    }
}
