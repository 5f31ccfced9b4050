//! Shows each step of the tour on the person's page, and waits for them to take it.

use anyhow::{Context, Result};
use drawbridge_api::page::{TourOffer, TourStep};
use drawbridge_checkpoint::CardKind;
use drawbridge_exchange::Exchange;

use super::WAIT_FOR_PERSON;
use crate::node::Node;

pub const STEPS: usize = 9;

pub struct Tour {
    pub node: Node,
}

impl Tour {
    pub fn show(&self, number: usize, title: &str, text: &str) {
        self.node.show_tour_step(step(number, title, text));
    }

    /// Shows a step with a button that makes the offered change. Like any change, it needs a touch.
    pub fn offer(&self, number: usize, title: &str, text: &str, offer: TourOffer) {
        self.node.show_tour_step(TourStep { offer: Some(offer), ..step(number, title, text) });
    }

    pub async fn wait_for<T: Send + 'static>(
        &self,
        look: impl Fn(&Exchange) -> Option<T> + Clone + Send + 'static,
    ) -> Result<T> {
        let found = self.node.until(WAIT_FOR_PERSON, move |exchange| Ok(look(exchange))).await?;
        found.context("The tour has waited for a day, and ends here")
    }

    /// Waits until a card of this kind is on the page or, if `is_waiting` is false, until none is.
    pub async fn wait_for_card(&self, kind: CardKind, is_waiting: bool) -> Result<()> {
        self.wait_for(move |exchange| {
            let cards = exchange.for_person().brief_page_state().cards;
            (cards.iter().any(|card| card.kind == kind) == is_waiting).then_some(())
        })
        .await
    }
}

fn step(number: usize, title: &str, text: &str) -> TourStep {
    TourStep { number, total: STEPS, title: title.to_owned(), text: text.to_owned(), offer: None }
}
