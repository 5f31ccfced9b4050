//! Encrypted records in SQLite. Nothing here sees a key or a plaintext record.

use std::path::Path;

use drawbridge_model::{Bytes, Digest, PublicKey};
use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, params};

use super::unlock::KeySlot;
use super::{UnlockKey, VaultError, WrappedKey};

/// The vault's format number. A vault of an older format gets this number with its first change,
/// and its records are migrated by the code that loads them.
const FORMAT: i64 = 2;

const SCHEMA: &str = "
    CREATE TABLE header (wrapped_key TEXT NOT NULL);
    CREATE TABLE records (
        position INTEGER PRIMARY KEY,
        name TEXT NOT NULL,
        id TEXT NOT NULL,
        sealed BLOB NOT NULL,
        UNIQUE (name, id)
    );
    CREATE INDEX records_in_order ON records (name, position);";

/// A vault gets this table with its first passkey that can open it.
const KEY_SLOTS_SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS key_slots (
        credential_id BLOB NOT NULL,
        public_key BLOB NOT NULL,
        input_id BLOB NOT NULL,
        sealed BLOB NOT NULL
    );";

pub struct Store(Connection);

#[derive(Default)]
pub struct Changes {
    pub records: Vec<Change<Vec<u8>>>,
    /// If this is set, these slots replace all the existing ones.
    pub key_slots: Option<Vec<KeySlot>>,
}

pub enum Change<Content> {
    Put { table: &'static str, id: String, content: Content },
    Delete { table: &'static str, id: String },
    KeepNewest { table: &'static str, count: usize },
    KeepBytes { table: &'static str, bytes: usize },
}

/// A position in a newest-first list of records. Resuming from it does not reread the earlier
/// records.
#[derive(Clone, Copy)]
pub struct Cursor {
    before: i64,
    skipped: usize,
}

impl Cursor {
    pub fn at(offset: usize) -> Self {
        Self { before: i64::MAX, skipped: offset }
    }
}

impl Store {
    pub fn create(path: &Path, key: &WrappedKey, changes: &Changes) -> Result<(), VaultError> {
        let folder = path.parent().expect("the vault is inside the data folder");
        let temporary = tempfile::NamedTempFile::new_in(folder)?.into_temp_path();
        let mut store = Self(Connection::open(&temporary)?);
        store.0.execute_batch(SCHEMA)?;
        store.0.execute("INSERT INTO header VALUES (?1)", [json_of(key)])?;
        store.apply(changes)?;
        drop(store);
        Ok(temporary.persist_noclobber(path).map_err(|failed| failed.error)?)
    }

    pub fn open(path: &Path) -> Result<Self, VaultError> {
        let no_vault = || VaultError::Damaged("it is empty or not a vault".to_owned());
        // Leave a damaged vault untouched. SQLite deletes the journal of an empty file, and
        // checkpoints any other journal when it closes.
        if path.metadata()?.len() == 0 {
            return Err(no_vault());
        }
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
            1..=FORMAT => {}
            newer if newer > FORMAT => return Err(VaultError::NewerFormat),
            _ => return Err(no_vault()),
        }
        // FULL syncs every commit, so a peer is told "stored" only about data that survives a power
        // cut.
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -512;
             PRAGMA trusted_schema = OFF;",
        )?;
        Ok(Self(connection))
    }

    /// Runs SQLite's integrity check. Until it has passed, closing the database leaves its files
    /// unchanged.
    pub fn check_pages(&self) -> Result<(), VaultError> {
        let verdict: String =
            self.0.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
        if verdict != "ok" {
            return Err(VaultError::Damaged("some of its pages are broken".to_owned()));
        }
        Ok(self.0.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false).map(drop)?)
    }

    pub fn wrapped_key(&self) -> Result<WrappedKey, VaultError> {
        let json: String =
            self.0.query_one("SELECT wrapped_key FROM header", [], |row| row.get(0))?;
        serde_json::from_str(&json).map_err(|_| VaultError::Damaged("its key is unreadable".into()))
    }

    pub fn key_slots(&self) -> Result<Vec<KeySlot>, VaultError> {
        if !self.0.table_exists(None, "key_slots")? {
            return Ok(Vec::new());
        }
        let sql =
            "SELECT credential_id, public_key, input_id, sealed FROM key_slots ORDER BY rowid";
        let mut statement = self.0.prepare_cached(sql)?;
        let slots = statement.query_map([], |row| {
            let public_key = PublicKey(Bytes(row.get(1)?));
            let input_id = Bytes(row.get(2)?);
            let owner = UnlockKey { credential_id: row.get(0)?, public_key, input_id };
            Ok(KeySlot { owner, sealed: row.get(3)? })
        })?;
        // A malformed slot opens nothing, and must not keep the vault from being changed.
        Ok(slots.flatten().collect())
    }

    pub fn get(&self, table: &str, id: &str) -> Result<Option<Vec<u8>>, VaultError> {
        let sql = "SELECT sealed FROM records WHERE name = ?1 AND id = ?2";
        Ok(self.0.prepare_cached(sql)?.query_one([table, id], |row| row.get(0)).optional()?)
    }

    /// Calls `take` with each record's table, id and encrypted content, for as long as it returns
    /// `true`. Returns a cursor for the next records.
    pub fn newest(
        &self,
        tables: &[&str],
        (mut from, limit): (Cursor, usize),
        mut take: impl FnMut(&str, &str, &[u8]) -> Result<bool, VaultError>,
    ) -> Result<Cursor, VaultError> {
        // The inner query sorts only the index, not the records.
        let mut statement = self.0.prepare_cached(
            "SELECT position, name, id, sealed FROM records WHERE position IN (
                 SELECT position FROM records WHERE name IN (SELECT value FROM json_each(?1))
                 AND position < ?4 ORDER BY position DESC LIMIT ?2 OFFSET ?3)
             ORDER BY position DESC",
        )?;
        let names = serde_json::json!(tables).to_string();
        let mut rows =
            statement.query(params![names, integer(limit), integer(from.skipped), from.before])?;
        while let Some(row) = rows.next()? {
            let [table, id, sealed] = [1, 2, 3].map(|column| row.get_ref(column));
            let wrong = |_| VaultError::Damaged("a record has the wrong form".to_owned());
            let (table, id) = (table?.as_str().map_err(wrong)?, id?.as_str().map_err(wrong)?);
            from = Cursor { before: row.get(0)?, skipped: 0 };
            if !take(table, id, sealed?.as_blob().map_err(wrong)?)? {
                break;
            }
        }
        Ok(from)
    }

    /// Erases free pages and the write-ahead log, which would otherwise keep a replaced key and the
    /// records that it opens.
    pub fn purge_old_pages(&self) {
        if let Err(error) = self.0.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)") {
            tracing::warn!("The vault's journal could not be emptied: {error}");
        }
    }

    /// Makes a consistent copy without deleted records, even while a node is writing.
    pub fn copy_to(&self, path: &Path) -> Result<(), VaultError> {
        Ok(self.0.execute("VACUUM INTO ?1", [path.to_string_lossy()]).map(drop)?)
    }

    pub fn apply(&mut self, changes: &Changes) -> Result<(), VaultError> {
        let transaction = self.0.transaction()?;
        Self::write(&transaction, changes)?;
        Ok(transaction.commit()?)
    }

    /// Passes every record through `reseal`, replaces the key, and then applies the changes. It is
    /// one transaction, so a crash leaves all under the old key or all under the new.
    pub fn apply_with_new_key(
        &mut self,
        key: &WrappedKey,
        reseal: impl Fn(&str, &str, &[u8]) -> Result<Vec<u8>, VaultError>,
        changes: &Changes,
    ) -> Result<(), VaultError> {
        let transaction = self.0.transaction()?;
        let next = "SELECT position, name, id, sealed FROM records WHERE position > ?1
                    ORDER BY position LIMIT 1";
        let mut position = i64::MIN;
        while let Some(record) = transaction
            .prepare_cached(next)?
            .query_one([position], |row| row.try_into())
            .optional()?
        {
            let (table, id, sealed): (String, String, Vec<u8>);
            (position, table, id, sealed) = record;
            transaction
                .prepare_cached("UPDATE records SET sealed = ?2 WHERE position = ?1")?
                .execute(params![position, reseal(&table, &id, &sealed)?])?;
        }
        transaction.execute("UPDATE header SET wrapped_key = ?1", [json_of(key)])?;
        Self::write(&transaction, changes)?;
        Ok(transaction.commit()?)
    }

    fn write(transaction: &Connection, changes: &Changes) -> Result<(), VaultError> {
        if transaction.pragma_query_value(None, "user_version", |row| row.get::<_, i64>(0))?
            < FORMAT
        {
            transaction.pragma_update(None, "user_version", FORMAT)?;
        }
        if let Some(slots) = &changes.key_slots {
            transaction.execute_batch(KEY_SLOTS_SCHEMA)?;
            transaction.execute("DELETE FROM key_slots", [])?;
            for KeySlot { owner, sealed } in slots {
                let UnlockKey { credential_id, public_key, input_id } = owner;
                let values = params![credential_id, public_key.0.0, input_id.0, sealed];
                transaction.execute("INSERT INTO key_slots VALUES (?1, ?2, ?3, ?4)", values)?;
            }
        }
        for change in &changes.records {
            match change {
                Change::Put { table, id, content } => transaction
                    .prepare_cached(
                        "INSERT INTO records (name, id, sealed) VALUES (?1, ?2, ?3)
                         ON CONFLICT (name, id) DO UPDATE SET sealed = excluded.sealed",
                    )?
                    .execute(params![table, id, content]),
                Change::Delete { table, id } => transaction
                    .prepare_cached("DELETE FROM records WHERE name = ?1 AND id = ?2")?
                    .execute(params![table, id]),
                Change::KeepNewest { table, count } => transaction
                    .prepare_cached(
                        "DELETE FROM records WHERE name = ?1 AND position <= (
                             SELECT position FROM records WHERE name = ?1
                             ORDER BY position DESC LIMIT 1 OFFSET ?2)",
                    )?
                    .execute(params![table, integer(*count)]),
                // Summing a table's size reads all its rows. Skip that if the whole vault is under
                // the limit, as most are.
                Change::KeepBytes { bytes, .. } if size(transaction)? <= integer(*bytes) => Ok(0),
                Change::KeepBytes { table, bytes } => transaction
                    .prepare_cached(
                        "DELETE FROM records WHERE position IN (SELECT position FROM (
                             SELECT position, sum(length(sealed)) OVER (ORDER BY position DESC) AS total
                             FROM records WHERE name = ?1) WHERE total > ?2)",
                    )?
                    .execute(params![table, integer(*bytes)]),
            }?;
        }
        Ok(())
    }
}

fn size(database: &Connection) -> rusqlite::Result<i64> {
    let query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
    database.prepare_cached(query)?.query_one([], |row| row.get(0))
}

impl Changes {
    pub fn put(&mut self, table: &'static str, id: &str, sealed: Vec<u8>) {
        self.records.push(Change::Put { table, id: id.to_owned(), content: sealed });
    }

    /// The hash of the sealed record that is being written to `wanted`, if one is.
    pub fn digest_of(&self, wanted: &str) -> Option<Digest> {
        self.records.iter().find_map(|change| match change {
            Change::Put { table, content, .. } if *table == wanted => Some(Digest::of(content)),
            _ => None,
        })
    }
}

fn json_of(key: &WrappedKey) -> String {
    serde_json::to_string(key).expect("the key serialises")
}

fn integer(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

impl From<rusqlite::Error> for VaultError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Self::Damaged(error.to_string())
            }
            _ => Self::Database(error),
        }
    }
}
