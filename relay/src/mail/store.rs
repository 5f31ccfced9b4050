//! The mailboxes on disk, and their limits.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rusqlite::{Connection, OptionalExtension, params};
use tokio::sync::Mutex;

use super::wire::{Frame, MAX_BATCH_BYTES, MAX_ENVELOPES};
use super::{Envelope, EnvelopeId, MailboxContents};
use crate::Key;
use crate::key::TicketHash;

/// The database of all mailboxes. Every method returns only when its change is on disk.
#[derive(Clone)]
pub struct MailStore {
    database: Arc<Mutex<Connection>>,
    pub(crate) limits: MailLimits,
}

/// The limits on stored mail, in bytes. Each envelope counts as [`OVERHEAD_BYTES`] more than its
/// size.
#[derive(Clone, Copy)]
pub(crate) struct MailLimits {
    pub per_mailbox: i64,
    /// The limit for all the mail to one admitted computer, and separately for all the mail from
    /// it.
    pub per_computer: i64,
    pub total: i64,
}

/// The computers that have registered a mailbox.
#[derive(Clone, Copy)]
pub(crate) struct MailboxOwners {
    pub recipient: Option<Key>,
    pub sender: Option<Key>,
}

/// How much more a mailbox can hold.
struct Room {
    bytes: i64,
    envelopes: i64,
}

const ENVELOPE_LIFETIME: Duration = Duration::from_secs(14 * 24 * 60 * 60);
/// The bytes that are counted for each envelope besides its content. The SQL triggers below use the
/// same number.
const OVERHEAD_BYTES: i64 = 256;
/// Envelopes larger than this may fill only three quarters of each limit. Otherwise, files could
/// keep out the very messages that would make their sender withdraw them.
const MAX_SMALL_ENVELOPE_BYTES: usize = 16 * 1024;

const SCHEMA: &str = "
    PRAGMA auto_vacuum = FULL;
    PRAGMA journal_mode = WAL;
    PRAGMA journal_size_limit = 16777216;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA foreign_keys = ON;
    CREATE TABLE IF NOT EXISTS mailboxes (
        number INTEGER PRIMARY KEY,
        ticket_hash BLOB NOT NULL UNIQUE,
        recipient BLOB,
        sender BLOB,
        envelopes INTEGER NOT NULL DEFAULT 0,
        bytes INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX IF NOT EXISTS by_recipient ON mailboxes (recipient);
    CREATE INDEX IF NOT EXISTS by_sender ON mailboxes (sender);
    CREATE TABLE IF NOT EXISTS envelopes (
        mailbox INTEGER NOT NULL REFERENCES mailboxes ON DELETE CASCADE,
        id BLOB NOT NULL,
        stored INTEGER NOT NULL,
        sealed BLOB NOT NULL,
        UNIQUE (mailbox, id)
    );
    CREATE INDEX IF NOT EXISTS by_age ON envelopes (stored);
    CREATE TABLE IF NOT EXISTS totals AS SELECT 0 AS envelopes, 0 AS bytes;
    CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON envelopes BEGIN
        UPDATE mailboxes SET envelopes = envelopes + 1, bytes = bytes + length(new.sealed) + 256
            WHERE number = new.mailbox;
        UPDATE totals SET envelopes = envelopes + 1, bytes = bytes + length(new.sealed) + 256;
    END;
    CREATE TRIGGER IF NOT EXISTS removed AFTER DELETE ON envelopes BEGIN
        UPDATE mailboxes SET envelopes = envelopes - 1, bytes = bytes - length(old.sealed) - 256
            WHERE number = old.mailbox;
        UPDATE totals SET envelopes = envelopes - 1, bytes = bytes - length(old.sealed) - 256;
    END;
";

impl MailStore {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let database = Connection::open(path).map_err(io::Error::other)?;
        database.execute_batch(SCHEMA).map_err(io::Error::other)?;
        let limits = MailLimits {
            per_mailbox: 200_000_000,
            per_computer: 500_000_000,
            total: 5_000_000_000,
        };
        Ok(Self { database: Arc::new(Mutex::new(database)), limits })
    }

    /// Replaces the mailboxes of `owner`, which come as pairs of an incoming and an outgoing one.
    /// Returns the incoming ones that have mail.
    pub(crate) async fn register(
        &self,
        owner: Key,
        pairs: Vec<[TicketHash; 2]>,
    ) -> Option<Vec<TicketHash>> {
        self.run(move |database| {
            for (side, role) in ["recipient", "sender"].into_iter().enumerate() {
                let wanted: HashSet<_> = pairs.iter().map(|pair| pair[side].0).collect();
                let known = database
                    .prepare_cached(&format!("SELECT ticket_hash FROM mailboxes WHERE {role} = ?"))?
                    .query_map([owner.0], |row| row.get(0))?
                    .collect::<Result<HashSet<[u8; 32]>, _>>()?;
                let mut set_owner = database.prepare_cached(&format!(
                    "INSERT INTO mailboxes (ticket_hash, {role}) VALUES (?1, ?2)
                     ON CONFLICT (ticket_hash) DO UPDATE SET {role} = ?2"
                ))?;
                for ticket_hash in wanted.symmetric_difference(&known) {
                    let owner = wanted.contains(ticket_hash).then_some(owner.0);
                    set_owner.execute(params![ticket_hash, owner])?;
                }
            }
            database
                .execute("DELETE FROM mailboxes WHERE recipient IS NULL AND sender IS NULL", [])?;
            database
                .prepare_cached(
                    "SELECT ticket_hash FROM mailboxes WHERE recipient = ? AND envelopes > 0",
                )?
                .query_map([owner.0], |row| row.get(0).map(TicketHash))?
                .collect()
        })
        .await
    }

    pub(crate) async fn owners(&self, ticket: TicketHash) -> Option<MailboxOwners> {
        self.run(move |database| Ok(find(database, ticket)?.map(|(_, owners)| owners))).await?
    }

    /// Carries out a request on a mailbox, and returns the reply. `None` if the mailbox is gone, or
    /// `request` is not a request.
    pub(crate) async fn answer(&self, ticket: TicketHash, request: Frame) -> Option<Frame> {
        let limits = self.limits;
        self.run(move |database| {
            let Some((mailbox, _)) = find(database, ticket)? else { return Ok(None) };
            Ok(Some(match request {
                Frame::List => Frame::Contents(list(database, mailbox, limits)?),
                Frame::Put(envelopes) => put(database, mailbox, limits, &envelopes)?,
                Frame::Get(ids) => Frame::Envelopes(get(database, mailbox, &ids)?),
                Frame::Remove(ids) => remove(database, mailbox, &ids)?,
                _ => return Ok(None),
            }))
        })
        .await?
    }

    /// Deletes the envelopes that have been kept for too long. Returns how many envelopes are left,
    /// and their bytes.
    pub(crate) async fn expire(&self, now: SystemTime) -> Option<(u64, u64)> {
        self.run(move |database| {
            database.execute(
                "DELETE FROM envelopes WHERE stored < ?",
                [seconds(now - ENVELOPE_LIFETIME)],
            )?;
            database.query_one("SELECT envelopes, bytes FROM totals", [], |row| {
                Ok((row.get::<_, i64>(0)?.cast_unsigned(), row.get::<_, i64>(1)?.cast_unsigned()))
            })
        })
        .await
    }

    /// Runs one transaction on a thread that may block.
    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Option<T> {
        let mut database = self.database.clone().lock_owned().await;
        let transact = move || {
            let transaction = database.transaction()?;
            let result = work(&transaction)?;
            transaction.commit().map(|()| result)
        };
        let result = tokio::task::spawn_blocking(transact).await.ok()?;
        result.inspect_err(|error| tracing::error!("Cannot use the mail database: {error}")).ok()
    }
}

/// The row number and the owners of the mailbox with this ticket.
fn find(
    database: &Connection,
    ticket: TicketHash,
) -> rusqlite::Result<Option<(i64, MailboxOwners)>> {
    database
        .prepare_cached("SELECT number, recipient, sender FROM mailboxes WHERE ticket_hash = ?")?
        .query_one([ticket.0], |row| {
            let key = |column| row.get::<_, Option<_>>(column).map(|key| key.map(Key));
            Ok((row.get(0)?, MailboxOwners { recipient: key(1)?, sender: key(2)? }))
        })
        .optional()
}

fn room(
    database: &Connection,
    mailbox: i64,
    limits: MailLimits,
    for_large_envelopes: bool,
) -> rusqlite::Result<Room> {
    let share = |limit: i64| if for_large_envelopes { limit / 4 * 3 } else { limit };
    let mut usage = database.prepare_cached(
        "SELECT envelopes, bytes,
            (SELECT coalesce(sum(bytes), 0) FROM mailboxes WHERE recipient = this.recipient),
            (SELECT coalesce(sum(bytes), 0) FROM mailboxes WHERE sender = this.sender),
            (SELECT bytes FROM totals)
         FROM mailboxes AS this WHERE number = ?",
    )?;
    usage.query_one([mailbox], |row| {
        let left = |column, limit| row.get(column).map(|used: i64| share(limit) - used);
        let bytes = left(1, limits.per_mailbox)?
            .min(left(2, limits.per_computer)?)
            .min(left(3, limits.per_computer)?)
            .min(left(4, limits.total)?);
        Ok(Room { bytes, envelopes: left(0, MAX_ENVELOPES as i64)? })
    })
}

fn list(
    database: &Connection,
    mailbox: i64,
    limits: MailLimits,
) -> rusqlite::Result<MailboxContents> {
    let ids = database
        .prepare_cached("SELECT id FROM envelopes WHERE mailbox = ? ORDER BY id")?
        .query_map([mailbox], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    let Room { bytes, envelopes } = room(database, mailbox, limits, true)?;
    let room = if envelopes > 0 { bytes.max(0).cast_unsigned() } else { 0 };
    Ok(MailboxContents { room, ids })
}

/// Stores all of the envelopes or none. If an id is already stored, its first envelope is kept.
fn put(
    database: &Connection,
    mailbox: i64,
    limits: MailLimits,
    envelopes: &[Envelope],
) -> rusqlite::Result<Frame> {
    let sizes = envelopes.iter().map(|envelope| envelope.sealed.len());
    let room =
        room(database, mailbox, limits, sizes.clone().any(|size| size > MAX_SMALL_ENVELOPE_BYTES))?;
    if sizes.map(|size| size as i64 + OVERHEAD_BYTES).sum::<i64>() > room.bytes
        || envelopes.len() as i64 > room.envelopes
    {
        return Ok(Frame::Full);
    }
    let mut insert = database
        .prepare_cached("INSERT INTO envelopes VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING")?;
    let now = seconds(SystemTime::now());
    for Envelope { id, sealed } in envelopes {
        insert.execute(params![mailbox, id, now, sealed])?;
    }
    Ok(Frame::Done)
}

fn get(database: &Connection, mailbox: i64, ids: &[EnvelopeId]) -> rusqlite::Result<Vec<Envelope>> {
    let mut select =
        database.prepare_cached("SELECT sealed FROM envelopes WHERE mailbox = ? AND id = ?")?;
    let mut envelopes = Vec::new();
    let mut bytes = 0;
    for &id in ids {
        let found = select.query_one(params![mailbox, id], |row| row.get(0)).optional()?;
        let Some(envelope) = found.map(|sealed| Envelope { id, sealed }) else { continue };
        bytes += envelope.framed_bytes();
        if bytes > MAX_BATCH_BYTES {
            break;
        }
        envelopes.push(envelope);
    }
    Ok(envelopes)
}

fn remove(database: &Connection, mailbox: i64, ids: &[EnvelopeId]) -> rusqlite::Result<Frame> {
    let mut delete =
        database.prepare_cached("DELETE FROM envelopes WHERE mailbox = ? AND id = ?")?;
    for id in ids {
        delete.execute(params![mailbox, id])?;
    }
    Ok(Frame::Done)
}

fn seconds(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs().cast_signed()
}
