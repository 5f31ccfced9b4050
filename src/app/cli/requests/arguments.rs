//! The arguments of the commands that make and answer requests.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::{Args, Subcommand};
use drawbridge_api::tools::Details;
use drawbridge_exchange::pairing::InviteId;
use drawbridge_model::limits::MAX_TEXT_BYTES;
use drawbridge_model::{Problem, ProblemReport};

use crate::cli::{Format, typed_path};

#[derive(Subcommand)]
pub enum Command {
    /// Ask a paired computer's agent a question
    Ask {
        /// The paired computer's name
        peer: String,
        /// The question, or - to read it from standard input
        question: String,
        #[command(flatten)]
        details: DetailOptions,
        #[command(flatten)]
        options: RequestOptions,
    },
    /// Give a paired computer's agent a task
    Task {
        /// The paired computer's name
        peer: String,
        /// The task, or - to read it from standard input
        text: String,
        /// The commit, branch or tag to start from [default: the project's HEAD]
        #[arg(long, value_name = "REVISION")]
        base: Option<String>,
        #[command(flatten)]
        details: DetailOptions,
        #[command(flatten)]
        options: RequestOptions,
    },
    /// Fetch a file or folder from a paired computer
    Get {
        /// The paired computer's name
        peer: String,
        /// A path in one of its shared projects, or a description of the file
        path: String,
        /// Why you want it, for the person who approves
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        #[command(flatten)]
        options: RequestOptions,
    },
    /// Send a file or folder to a paired computer
    Send {
        /// The paired computer's name
        peer: String,
        #[arg(value_parser = typed_path())]
        path: PathBuf,
        /// What it is
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
        /// The file request in the inbox that this answers
        #[arg(long, value_name = "ID")]
        reply_to: Option<String>,
        #[command(flatten)]
        options: RequestOptions,
    },
    /// Wait until a request has ended or needs a reply, and print its result
    #[command(mut_arg("wait", |wait| wait.default_value("inf")))]
    Wait {
        /// The request's id
        id: String,
        #[command(flatten)]
        options: RequestOptions,
    },
    /// Print the requests to answer, and the results that nobody has read
    Inbox {
        #[command(flatten)]
        options: RequestOptions,
    },
    /// Answer a request in the inbox, or the question of a task that you gave
    Reply {
        /// The request's id
        id: String,
        /// The answer, or - to read it from standard input
        text: String,
        /// What the answer rests on, such as src/auth.rs:40; can be repeated
        #[arg(long)]
        source: Vec<String>,
        #[command(flatten)]
        options: RequestOptions,
    },
    /// Print a code that pairs one other computer with this one
    Invite {
        #[command(flatten)]
        invite: InviteOptions,
        #[command(flatten)]
        format: Format,
    },
    /// Start pairing with the computer that made an invite
    Join {
        /// The invite, or - to read it from standard input
        code: String,
        #[command(flatten)]
        options: RequestOptions,
    },
}

#[derive(Args, Clone, Copy)]
pub struct RequestOptions {
    /// How long to wait for the result; `inf` sets no limit
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = parse_seconds)]
    pub wait: Duration,
    #[command(flatten)]
    pub(in crate::cli) format: Format,
}

#[derive(Args)]
pub struct DetailOptions {
    /// One of that computer's projects, as `status` lists them
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// A file or folder to send with it; can be repeated
    #[arg(long, value_name = "PATH", value_parser = typed_path())]
    attach: Vec<PathBuf>,
    /// The finished request that this continues
    #[arg(long, value_name = "ID")]
    follow_up: Option<String>,
}

impl Command {
    pub fn options(&self) -> RequestOptions {
        match *self {
            Self::Ask { options, .. }
            | Self::Task { options, .. }
            | Self::Get { options, .. }
            | Self::Send { options, .. }
            | Self::Wait { options, .. }
            | Self::Inbox { options }
            | Self::Reply { options, .. }
            | Self::Join { options, .. } => options,
            Self::Invite { format, .. } => RequestOptions { wait: Duration::ZERO, format },
        }
    }
}

#[derive(Args)]
#[group(multiple = false)]
pub struct InviteOptions {
    /// Also add that computer to this team, of which you must be an admin
    #[arg(long, value_name = "NAME")]
    pub team: Option<String>,
    /// List the open invites instead
    #[arg(long)]
    pub list: bool,
    /// Withdraw an open invite instead
    #[arg(long, value_name = "ID")]
    pub withdraw: Option<InviteId>,
}

impl TryFrom<DetailOptions> for Details {
    type Error = anyhow::Error;

    fn try_from(
        DetailOptions { project, attach, follow_up }: DetailOptions,
    ) -> anyhow::Result<Self> {
        let attachments = attach.iter().map(|path| full_path(path)).collect::<Result<_, _>>()?;
        Ok(Self { project, attachments: Some(attachments), follow_up })
    }
}

/// Makes a path absolute. The node would look for a relative path in the shared projects, not in
/// the current folder.
pub fn full_path(typed: &Path) -> anyhow::Result<String> {
    let path = std::path::absolute(typed)?;
    let text = path.to_str().map(str::to_owned);
    text.with_context(|| format!("{} is not valid Unicode. Rename it", path.display()))
}

pub fn text_or_standard_input(typed: String) -> anyhow::Result<String> {
    if typed != "-" {
        return Ok(typed);
    }
    // The limit leaves room for the longest text in UTF-16.
    let limit = 2 * MAX_TEXT_BYTES + 2;
    let mut bytes = Vec::new();
    std::io::stdin().take(limit as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= limit, ProblemReport::from(Problem::TextTooLong));
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_damaged, "Standard input is not UTF-8 text. Convert it, or send it as a file.");
    Ok(text.trim_end().to_owned())
}

fn parse_seconds(typed: &str) -> Result<Duration, &'static str> {
    let seconds = typed.parse::<f64>().ok().filter(|seconds| *seconds >= 0.0);
    let seconds = seconds.ok_or("give a number of seconds, or inf")?;
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}
