//! The sentences about files. An agent reads them too, so they never hold a file's name.

use drawbridge_model::limits::{MAX_DEPTH, MAX_ENTRIES, MIN_FREE_BYTES};
use drawbridge_model::wire::Message;
use drawbridge_model::{Side, Size, SizeLimit, SkipCounts, SkipReason, TransferFault};

use crate::Exchange;
use crate::request::Direction::{Incoming, Outgoing};
use crate::request::{Ending, Kind, Request, Stage};

const ON_THE_PAGE: &str = "is waiting for your approval on the approval page.";

impl Exchange {
    /// `None` where the sentence for any request will do.
    pub(crate) fn files_sentence(&self, request: &Request) -> Option<String> {
        let (peer, noun) = (&request.peer_name, request.noun());
        let offline = self.links.link_to(request.peer).is_none();
        Some(match (request.stage, request.direction) {
            (Stage::Over(ending), _) => return self.files_ending_sentence(request, ending),
            (Stage::Held, Outgoing) if request.sends_files() => {
                format!("The {noun} for {peer} {ON_THE_PAGE}")
            }
            (Stage::Held, Incoming) if request.kind == Kind::Offer => {
                format!("An offer from {peer} {ON_THE_PAGE}")
            }
            _ if request.is_unsendable() => format!("A request from {peer} {ON_THE_PAGE}"),
            (Stage::AnswerHeld, Incoming) if request.answer.is_none() => {
                format!("The {noun} for {peer} {ON_THE_PAGE}")
            }
            (Stage::WithTheirPerson, _) if request.sends_files() => {
                format!("The {noun} is waiting for the person on {peer} to accept it.")
            }
            (Stage::WithTheirAgent, _) if request.kind == Kind::File => format!(
                "Nothing that {peer} shares with you has that name, so the person or the agent \
                 there has to pick what you meant. list_peer_files shows what is shared."
            ),
            (Stage::InInbox, _) => format!(
                "{peer} asked for something that is not in its shared folders. Pick it on the \
                 approval page, or have your agent answer with offer_file."
            ),
            (Stage::Preparing, _) => format!("Reading and checking what would go to {peer}."),
            (Stage::TheyPrepare | Stage::WithTheirAgent, _) => {
                format!("{peer} is looking for it, and checking it.")
            }
            (Stage::Naming | Stage::Moving, _) if offline => {
                format!("{peer} is offline. The transfer goes on by itself when it is back.")
            }
            (Stage::Naming, _) => format!("Looking at what {peer} offers."),
            (Stage::Moving, _) if request.sends_files() => format!("Sending the {noun} to {peer}."),
            (Stage::Moving, _) => format!("Receiving the {noun} from {peer}."),
            _ => return None,
        })
    }

    pub(crate) fn fault_sentence(&self, request: &Request, fault: TransferFault) -> String {
        let peer = &request.peer_name;
        let is_here = |side| (side == Side::Sender) == request.sends_files();
        let computer = |side| if is_here(side) { "this computer" } else { peer.as_str() };
        let (sender, receiver) = (computer(Side::Sender), computer(Side::Receiver));
        match fault {
            TransferFault::TooLarge(SizeLimit { bytes, whose }) => {
                let remedy = match is_here(whose) {
                    true if self.largest_file_cap == Some(bytes) => {
                        "You can raise maxFileBytes in settings.json"
                    }
                    true => "You can raise it in Settings on the approval page",
                    false => "The person there can raise it in Settings",
                };
                format!(
                    "A file is over the limit of {} that is set on {}. {remedy}; the smaller of the \
                     two computers' limits applies.",
                    Size(bytes),
                    computer(whose)
                )
            }
            TransferFault::TooMany => format!(
                "The folder is over the limit of {MAX_ENTRIES} files and folders, or of {MAX_DEPTH} \
                 levels, or its paths are too long in all. Send it in parts."
            ),
            TransferFault::DiskFull { whose: Side::Receiver } => format!(
                "The disk of {receiver} is too full: a transfer must leave {} free. Make room, \
                 then try again.",
                Size(MIN_FREE_BYTES)
            ),
            TransferFault::DiskFull { whose: Side::Sender } => {
                format!("The disk of {sender} is full. Make room, then try again.")
            }
            TransferFault::Changed => format!(
                "A file changed on {sender} after it was checked, so the transfer stopped and \
                 nothing was kept. Try again for the new version."
            ),
            TransferFault::Unreadable => {
                format!("It could not be read on {sender}. Check its permissions, then try again.")
            }
            TransferFault::Unwritable => format!(
                "It could not be stored on {receiver}. Check that Drawbridge's home folder can be \
                 written, then try again."
            ),
            TransferFault::Damaged => format!(
                "What reached {receiver} was not what {sender} had offered, so nothing was kept. \
                 Try again."
            ),
            TransferFault::Unknown => format!(
                "It failed on {peer}, for a reason that this version does not know. Update \
                 Drawbridge."
            ),
        }
    }

    fn files_ending_sentence(&self, request: &Request, ending: Ending) -> Option<String> {
        let (peer, noun) = (&request.peer_name, request.noun());
        Some(match (ending, request.given()) {
            (Ending::Failed(fault) | Ending::FailedThere(fault), _) => {
                self.fault_sentence(request, fault)
            }
            (Ending::Done, Some(Message::Listing { listing, .. })) => match request.direction {
                Incoming => format!("The listing reached {peer}."),
                _ if !listing.found => format!("{peer} shares nothing at that path."),
                _ if listing.next_offset().is_some() => format!(
                    "{peer} listed entries {} to {} of {}, sorted by path.",
                    listing.offset + 1,
                    listing.offset + listing.entries.len(),
                    listing.total.unwrap_or_default()
                ),
                _ if listing.more => {
                    format!("{peer} listed only some. Give a path or a pattern to narrow it.")
                }
                _ if listing.entries.is_empty() && listing.offset > 0 => {
                    format!("The listing from {peer} ends before that offset.")
                }
                _ if listing.entries.is_empty() => format!("{peer} shares nothing that matches."),
                _ => format!("{peer} sent the listing."),
            },
            (Ending::Done, _) => request.arrival_sentence(),
            (Ending::Undelivered, Some(_)) if request.moves_files() => {
                format!("It expired, because the {noun} made no progress for too long.")
            }
            (Ending::CancelledHere, _) if request.sends_files() && request.offered => {
                format!("The transfer was cancelled, unless all of it had just reached {peer}.")
            }
            (Ending::CancelledHere, _) if request.moves_files() => {
                "The transfer was cancelled.".to_owned()
            }
            (Ending::CancelledThere, _) if request.moves_files() => {
                format!("{peer} cancelled the transfer.")
            }
            _ => return None,
        })
    }
}

impl Request {
    pub(crate) fn noun(&self) -> &'static str {
        match self.overview() {
            _ if self.kind == Kind::Listing => "listing",
            Some(overview) if overview.is_folder => "folder",
            _ => "file",
        }
    }

    fn arrival_sentence(&self) -> String {
        let (peer, noun) = (&self.peer_name, self.noun());
        let size = Size(self.summary().map_or(0, |summary| summary.bytes));
        let mut sentence = match self.sends_files() {
            true => format!("The {noun} reached {peer} ({size})."),
            false => format!("The {noun} from {peer} is in received/{peer}/ ({size}, verified)."),
        };
        if let Some(count @ 1..) = self.landed().map(|landed| landed.renamed_count) {
            sentence += &format!(" Renamed, to be safe and distinct: {count}, listed in History.");
        }
        let Some(
            Message::Files { left_out: count @ 1.., left_out_why: why, .. }
            | Message::Offer { left_out: count @ 1.., left_out_why: why, .. },
        ) = self.given()
        else {
            return sentence;
        };
        let reasons = if why.is_empty() { count.to_string() } else { describe_left_out(why) };
        match self.sends_files() {
            true => format!("{sentence} Left out, and named in History: {reasons}."),
            false if why.contains_key(&SkipReason::Ignored) => format!(
                "{sentence} Left out there: {reasons}. An ignored file can be asked for by name."
            ),
            false => format!("{sentence} Left out there: {reasons}."),
        }
    }
}

fn describe_left_out(counts: &SkipCounts) -> String {
    let reasons = counts.iter().map(|(why, count)| {
        let why = match why {
            SkipReason::TooLarge => "over the size limit",
            SkipReason::Unreadable => "unreadable",
            SkipReason::Flagged => "kept back",
            SkipReason::DrawbridgeHome => "of Drawbridge's own",
            SkipReason::History => "of version history",
            SkipReason::Link => "as a link",
            SkipReason::Special => "as no regular file",
            SkipReason::Ignored => "ignored by git",
            SkipReason::Unknown => "for another reason",
        };
        format!("{count} {why}")
    });
    reasons.collect::<Vec<_>>().join(", ")
}
