//! Ways around the checkpoint that must not compile. Each group begins with the nearest code that
//! does compile, which shows that the others fail for the intended reason.
//!
//! # A clearance cannot be made up
//!
//! ```no_run
//! # use drawbridge_checkpoint::*;
//! # fn example(json: &str, proof: &drawbridge_store::FromVault) {
//! let record: ClearanceRecord<ToPeer> = serde_json::from_str(json).unwrap();
//! let _ = StoredClearance::from_record(record, proof);
//! # }
//! ```
//!
//! ```compile_fail,E0277
//! # use drawbridge_checkpoint::*;
//! # fn example(json: &str) {
//! let _: StoredClearance<ToPeer> = serde_json::from_str(json).unwrap();
//! # }
//! ```
//!
//! ```compile_fail,E0423
//! # use drawbridge_checkpoint::*;
//! # fn example(record: ClearanceRecord<ToPeer>) {
//! let _ = StoredClearance::from_record(record, &drawbridge_store::FromVault(()));
//! # }
//! ```
//!
//! # The caller cannot assert the facts that a policy rests on
//!
//! ```no_run
//! # use drawbridge_checkpoint::*;
//! # fn example(checkpoint: &mut Checkpoint, item: ToPeer, task: &Cleared<ToPeer>, request: ToAgent) {
//! # let now = drawbridge_model::Timestamp::now();
//! let _ = item.in_task(TaskApproval::of_sent(task));
//! let reply = SecondCheckReply::Failed(String::new());
//! let _ = checkpoint.submit_after_second_check(request, reply, now);
//! # }
//! ```
//!
//! That an item is part of an approved task:
//!
//! ```compile_fail,E0616
//! # fn example(mut item: drawbridge_checkpoint::ToPeer) {
//! item.in_approved_task = true;
//! # }
//! ```
//!
//! That files need no touch:
//!
//! ```compile_fail,E0616
//! # fn example(mut origin: drawbridge_checkpoint::FromDisk) {
//! origin.needs_touch = false;
//! # }
//! ```
//!
//! That files have no flags:
//!
//! ```compile_fail,E0451
//! # fn example(summary: drawbridge_model::ManifestSummary) {
//! let _ = drawbridge_screen::transfer::ScreenedContent { summary, flags: Vec::new() };
//! # }
//! ```
//!
//! That the second check found nothing:
//!
//! ```compile_fail,E0308
//! # use drawbridge_checkpoint::*;
//! # fn example(checkpoint: &mut Checkpoint, request: ToAgent) {
//! # let now = drawbridge_model::Timestamp::now();
//! let _ = checkpoint.submit_after_second_check(request, Vec::new(), now);
//! # }
//! ```
//!
//! # No other crate can repeat which rule governs what
//!
//! ```no_run
//! # fn example(peer: &drawbridge_checkpoint::Peer) -> bool {
//! peer.refuses(drawbridge_model::wire::MessageKind::Question)
//! # }
//! ```
//!
//! ```compile_fail,E0616
//! # fn example(peer: &drawbridge_checkpoint::Peer) -> bool {
//! peer.rules.questions == drawbridge_model::Rule::Never
//! # }
//! ```
