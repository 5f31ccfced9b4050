//! What an agent and the person can see of the exchange. An agent gets a peer's text only once it has
//! been cleared. The person sees everything.

mod agent;
pub(crate) mod budget;
pub(crate) mod card;
pub(crate) mod content;
mod copies;
pub(crate) mod history;
mod inbox;
pub mod nudges;
mod person;

pub use agent::{
    AgentView, Attention, AttentionReason, InboxCounts, PeerStatus, RequestView, WaitingCard,
};
pub use budget::{RESULT_BUDGET, ResultBudget};
pub use card::CardView;
pub use copies::CopySearch;
pub use history::{HistoryDetail, HistoryFilter, HistoryPage};
pub use inbox::Inbox;
pub use person::{PageState, PersonView};
