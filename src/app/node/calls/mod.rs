//! Handles the calls that arrive on the local sockets: parses their arguments, runs them and
//! encodes their results.

mod agent;
mod nudges;
mod run_agent;
mod teams;
mod waiting;

use std::fmt::Display;

pub use agent::{Agent, Session};
use drawbridge_api::Call;
use drawbridge_exchange::requests::SessionId;
use drawbridge_model::Problem;
pub use run_agent::{RunAgent, ServeRun};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

/// A call whose arguments have not been parsed yet.
pub struct IncomingCall {
    pub session: SessionId,
    pub name: String,
    pub arguments: Box<RawValue>,
}

/// The result of a call, as JSON.
#[derive(Serialize)]
#[serde(transparent)]
pub struct EncodedResult(Box<RawValue>);

impl IncomingCall {
    pub fn unreadable(cause: impl Display) -> Problem {
        Problem::BadArguments(format!(
            "The node cannot read that call: {cause}. If Drawbridge was updated, restart it and your agent."
        ))
    }

    /// Parses the arguments, and runs a handler that must return the call's own result type.
    async fn handle<C, F>(&self, handler: impl FnOnce(C) -> F) -> Result<EncodedResult, Problem>
    where
        C: Call,
        F: Future<Output = Result<C::Output, Problem>>,
    {
        Ok(EncodedResult::of::<C>(&handler(self.parse()?).await?))
    }

    fn parse<C: Call>(&self) -> Result<C, Problem> {
        serde_json::from_str(self.arguments.get()).map_err(Self::unreadable)
    }
}

impl EncodedResult {
    pub fn of<C: Call>(output: &C::Output) -> Self {
        Self::encode(output)
    }

    fn encode(output: &impl Serialize) -> Self {
        Self(to_raw_value(output).expect("results serialise"))
    }
}
