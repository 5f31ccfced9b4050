//! The step of `demo` that the page shows. It is only text and a suggestion, and allows nothing.

use std::sync::PoisonError;

use drawbridge_api::page::TourStep;

use super::Node;

impl Node {
    /// `None` unless this node belongs to `demo`.
    pub fn tour_step(&self) -> Option<TourStep> {
        self.0.tour_step.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn show_tour_step(&self, step: TourStep) {
        *self.0.tour_step.lock().unwrap_or_else(PoisonError::into_inner) = Some(step);
        self.send_to_engine(|engine| engine.exchange.note_change());
    }
}
