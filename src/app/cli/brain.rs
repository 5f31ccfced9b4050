//! `brain`: searches the decisions recorded on this computer.

use clap::Args;
use drawbridge_api::tools::SearchMyBrain;
use drawbridge_exchange::brain::OwnDecision;
use drawbridge_model::Text;
use drawbridge_platform::Home;

use super::{Format, printable, say};
use crate::control::Client;

#[derive(Args)]
pub struct Options {
    /// What to look for [default: list the newest]
    words: Vec<String>,
    /// Skip this many decisions
    #[arg(long, default_value_t = 0, value_name = "COUNT")]
    offset: usize,
    #[command(flatten)]
    format: Format,
}

pub async fn run(home: &Home, options: Options) -> anyhow::Result<()> {
    let search = SearchMyBrain { query: options.words.join(" "), offset: Some(options.offset) };
    let result = Client::new(home.clone()).call(search).await?;
    if options.format.json {
        say!("{}", serde_json::json!(result));
        return Ok(());
    }
    let page = result.page;
    page.decisions.iter().for_each(print);
    match (page.total, page.next_offset) {
        (0, _) if options.words.is_empty() => {
            say!("The brain is empty. Tell your agent to record a decision in Drawbridge.")
        }
        (0, _) => say!("No decision matches."),
        (total, Some(next)) => say!("There are {total} in all. For more, add --offset {next}"),
        (_, None) => {}
    }
    Ok(())
}

fn print(OwnDecision { recorded, shared }: &OwnDecision) {
    let decision = &recorded.content;
    let sharing = if *shared { "shared" } else { "private" };
    say!(
        "{} ({sharing}, {})",
        printable(decision.title.as_str()),
        &recorded.updated.to_string()[..10]
    );
    let one = std::slice::from_ref;
    for (label, texts) in [
        ("Decision", one(&decision.decision)),
        ("Why", one(&decision.why)),
        ("Instead of", &decision.alternatives),
        ("Sources", &decision.sources),
        ("Tags", &decision.tags),
    ] {
        for (index, line) in texts.iter().map(Text::as_str).flat_map(str::lines).enumerate() {
            say!("  {:<10}  {}", if index == 0 { label } else { "" }, printable(line));
        }
    }
    say!();
}
