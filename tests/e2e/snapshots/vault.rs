//! Reads a running node's vault as docs/storage.md describes it, with none of the product's code.

use aes_gcm::aead::{Aead, KeyInit, Payload};
use aes_gcm::{Aes256Gcm, Nonce};
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;

use crate::support::{PASSPHRASE, Scratch};

pub struct Vault {
    database: Connection,
    cipher: Aes256Gcm,
}

#[derive(PartialEq)]
pub struct Row {
    pub table: String,
    pub id: String,
    pub content: Value,
}

impl Vault {
    pub fn open(scratch: &Scratch) -> Self {
        let path = scratch.path(".drawbridge/private/vault.db");
        let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
        let header: String =
            database.query_row("SELECT wrapped_key FROM header", [], |row| row.get(0)).unwrap();
        let header: Value = serde_json::from_str(&header).unwrap();
        let [salt, sealed] = ["salt", "sealed"].map(|field| {
            data_encoding::HEXLOWER.decode(header[field].as_str().unwrap().as_bytes()).unwrap()
        });
        let (mut stretched, cost) = ([0; 32], scrypt::Params::new(17, 8, 1).unwrap());
        scrypt::scrypt(PASSPHRASE.as_bytes(), &salt, &cost, &mut stretched).unwrap();
        let key = unseal(&Aes256Gcm::new_from_slice(&stretched).unwrap(), "key/data", &sealed);
        Self { database, cipher: Aes256Gcm::new_from_slice(&key).unwrap() }
    }

    /// By table, and then in the order in which they were written.
    pub fn rows(&self) -> Vec<Row> {
        let query = "SELECT name, id, sealed FROM records ORDER BY name, position";
        let mut query = self.database.prepare(query).unwrap();
        let rows = query.query_map([], |row| {
            let (table, id, sealed): (String, String, Vec<u8>) = row.try_into()?;
            let json = unseal(&self.cipher, &format!("{table}/{id}"), &sealed);
            Ok(Row { table, id, content: serde_json::from_slice(&json).unwrap() })
        });
        rows.unwrap().map(Result::unwrap).collect()
    }
}

fn unseal(cipher: &Aes256Gcm, place: &str, sealed: &[u8]) -> Vec<u8> {
    let (nonce, msg) = sealed.split_first_chunk::<12>().unwrap();
    cipher.decrypt(&Nonce::from(*nonce), Payload { msg, aad: place.as_bytes() }).unwrap()
}
