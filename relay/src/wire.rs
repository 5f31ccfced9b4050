//! The messages between a client and a relay: a length, a version, a kind, then fixed fields.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::key::{Proof, TicketHash};
use crate::{Address, Error, Key, MAX_TICKETS, Ticket, Transport};

const VERSION: u8 = 1;
/// The size limit for every message except a listener's list of tickets.
pub const MAX_MESSAGE_BYTES: usize = 512;
pub const MAX_TICKET_LIST_BYTES: usize = 2 + 32 * MAX_TICKETS;

/// A random id that only the listener is told, so knowing it authorises accepting that dial.
pub type DialId = [u8; 16];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    /// Opens a listener's session.
    Listen(Proof),
    Dial(Dial),
    /// Asks the relay to make this dial at another relay.
    Onward(Proof, Dial, Address),
    /// Makes this connection the listener's end of the pipe for an `Incoming` dial.
    Accept(DialId),
    Ready,
    Refused(Error),
    /// The answer to a message that is `Unknown` or unexpected.
    Unsupported,
    Tickets(Vec<TicketHash>),
    /// Tells a listener of a dial, and of the transport that the dialer used.
    Incoming(DialId, Ticket, Transport),
    Decline(DialId, Error),
    Ping,
    /// For each of a listener's peers, the mailbox from it and the mailbox to it.
    Mailboxes(Vec<[TicketHash; 2]>),
    MailWaiting(TicketHash),
    /// Asks whether the relay admits this key, and whether it keeps mail.
    Test(Proof),
    /// Some entries of a team's roster, which this crate passes on unread.
    Roster(Vec<u8>),
    /// A message that is malformed, or of an unknown version or kind.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dial {
    pub listener: Key,
    pub ticket: Ticket,
}

/// Reads nothing beyond the message, since a pipe's bytes may follow. Not cancel-safe.
pub async fn receive(from: &mut (impl AsyncRead + Unpin), limit: usize) -> io::Result<Message> {
    let length = usize::from(from.read_u16().await?);
    if length > limit {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut bytes = vec![0; length];
    from.read_exact(&mut bytes).await?;
    Ok(Message::decode(&bytes))
}

pub async fn send(to: &mut (impl AsyncWrite + Unpin), message: &Message) -> io::Result<()> {
    let bytes = message.encode();
    let length = u16::try_from(bytes.len()).map_err(io::Error::other)?;
    to.write_all(&[&length.to_be_bytes(), bytes.as_slice()].concat()).await?;
    to.flush().await
}

impl Message {
    pub fn encode(&self) -> Vec<u8> {
        let frame = |kind: u8, fields: &[&[u8]]| [vec![VERSION, kind], fields.concat()].concat();
        match self {
            Self::Unknown => frame(0, &[]),
            Self::Listen(proof) => frame(1, &[&proof.key.0, &proof.signature]),
            Self::Dial(dial) => frame(2, &[&dial.listener.0, &dial.ticket.0]),
            Self::Onward(proof, dial, relay) => frame(
                3,
                &[
                    &proof.key.0,
                    &proof.signature,
                    &dial.listener.0,
                    &dial.ticket.0,
                    &relay.key().0,
                    &relay.port().to_be_bytes(),
                    relay.host().as_bytes(),
                ],
            ),
            Self::Accept(id) => frame(4, &[id]),
            Self::Ready => frame(5, &[]),
            Self::Refused(reason) => frame(6, &[&[reason_code(*reason)]]),
            Self::Unsupported => frame(7, &[]),
            Self::Tickets(hashes) => {
                frame(8, &hashes.iter().map(|hash| hash.0.as_slice()).collect::<Vec<_>>())
            }
            Self::Incoming(id, ticket, transport) => {
                frame(9, &[id, &ticket.0, &[u8::from(*transport == Transport::Tcp)]])
            }
            Self::Decline(id, reason) => frame(10, &[id, &[reason_code(*reason)]]),
            Self::Ping => frame(11, &[]),
            Self::Mailboxes(pairs) => {
                frame(12, &pairs.iter().flatten().map(|hash| hash.0.as_slice()).collect::<Vec<_>>())
            }
            Self::MailWaiting(hash) => frame(13, &[&hash.0]),
            Self::Test(proof) => frame(14, &[&proof.key.0, &proof.signature]),
            Self::Roster(part) => frame(15, &[part]),
        }
    }

    pub fn decode(bytes: &[u8]) -> Self {
        let mut fields = Decoder(bytes);
        fields.message().filter(|_| fields.0.is_empty()).unwrap_or(Self::Unknown)
    }
}

fn reason_code(reason: Error) -> u8 {
    match reason {
        Error::NotAdmitted => 1,
        Error::NotThere => 2,
        Error::Busy => 3,
        Error::OnwardUnreachable | Error::Unreachable | Error::WrongKey => 4,
    }
}

struct Decoder<'a>(&'a [u8]);

impl Decoder<'_> {
    fn message(&mut self) -> Option<Message> {
        let [VERSION, kind] = self.take()? else { return None };
        Some(match kind {
            1 => Message::Listen(self.proof()?),
            2 => Message::Dial(self.dial()?),
            3 => Message::Onward(self.proof()?, self.dial()?, self.address()?),
            4 => Message::Accept(self.take()?),
            5 => Message::Ready,
            6 => Message::Refused(self.reason()?),
            7 => Message::Unsupported,
            8 => Message::Tickets(std::iter::from_fn(|| self.take().map(TicketHash)).collect()),
            9 => Message::Incoming(self.take()?, Ticket(self.take()?), self.transport()?),
            10 => Message::Decline(self.take()?, self.reason()?),
            11 => Message::Ping,
            12 => Message::Mailboxes(std::iter::from_fn(|| self.hash_pair()).collect()),
            13 => Message::MailWaiting(TicketHash(self.take()?)),
            14 => Message::Test(self.proof()?),
            15 => Message::Roster(std::mem::take(&mut self.0).to_vec()),
            _ => return None,
        })
    }

    fn proof(&mut self) -> Option<Proof> {
        Some(Proof { key: Key(self.take()?), signature: self.take()? })
    }

    fn hash_pair(&mut self) -> Option<[TicketHash; 2]> {
        let both: [u8; 64] = self.take()?;
        Some([TicketHash(*both.first_chunk()?), TicketHash(*both.last_chunk()?)])
    }

    fn dial(&mut self) -> Option<Dial> {
        Some(Dial { listener: Key(self.take()?), ticket: Ticket(self.take()?) })
    }

    fn address(&mut self) -> Option<Address> {
        let (key, port) = (Key(self.take()?), u16::from_be_bytes(self.take()?));
        Address::new(key, str::from_utf8(std::mem::take(&mut self.0)).ok()?, port).ok()
    }

    fn reason(&mut self) -> Option<Error> {
        match self.take()? {
            [1] => Some(Error::NotAdmitted),
            [2] => Some(Error::NotThere),
            [3] => Some(Error::Busy),
            [4] => Some(Error::OnwardUnreachable),
            _ => None,
        }
    }

    fn transport(&mut self) -> Option<Transport> {
        match self.take()? {
            [0] => Some(Transport::Quic),
            [1] => Some(Transport::Tcp),
            _ => None,
        }
    }

    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (field, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*field)
    }
}
