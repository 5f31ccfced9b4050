//! What a command shows on standard error while it waits.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::Value;

use super::output::{note, print_safety_number, text};

const BAR: &str =
    "{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {decimal_bytes_per_sec}, {eta} left";

#[derive(Default)]
pub struct ProgressDisplay {
    /// The bar is drawn only on a terminal.
    bar: Option<ProgressBar>,
    last_state: Value,
}

impl ProgressDisplay {
    pub fn show(&mut self, request: &Value) {
        let progress = &request["progress"];
        if let (Some(bytes), Some(total)) = (progress["bytes"].as_u64(), progress["total"].as_u64())
        {
            self.bar.get_or_insert_with(|| new_bar(bytes, total)).set_position(bytes);
        } else if request["state"] != self.last_state {
            self.bar = None;
            note(text(&request["message"]));
            if self.last_state.is_null() {
                print_safety_number(request);
                note(&format!("Waiting for {}.", text(&request["id"])));
            }
            self.last_state = request["state"].clone();
        }
    }
}

pub fn is_transfer(request: &Value) -> bool {
    request["kind"] == "file" || request["kind"] == "offer"
}

fn new_bar(bytes: u64, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(BAR).expect("the template is valid");
    ProgressBar::new(total)
        .with_style(style)
        .with_position(bytes)
        .with_finish(ProgressFinish::AndClear)
}
