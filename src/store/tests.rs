use std::fs;

use super::*;

struct Fixture {
    home: Home,
    _folder: tempfile::TempDir,
}

impl Fixture {
    fn new() -> (Self, Vault) {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path()).unwrap();
        home.lock().unwrap();
        let vault =
            Vault::create(&home, crate::NewKey::under(&Passphrase::new("caf\u{e9} au lait")))
                .unwrap();
        (Self { home, _folder: folder }, vault)
    }

    /// The same passphrase, composed as another keyboard would.
    fn open(&self) -> Result<Vault, VaultError> {
        Vault::open(&self.home, &Passphrase::new("cafe\u{301} au lait"))
    }

    fn sql(&self, statement: &str) {
        rusqlite::Connection::open(self.home.vault()).unwrap().execute_batch(statement).unwrap();
    }

    fn log(&self) -> String {
        fs::read_to_string(self.home.audit_log()).unwrap()
    }
}

fn put(vault: &mut Vault, table: &'static str, id: &str, value: &str) {
    let mut batch = Batch::default();
    batch.put(table, id, &value);
    batch.log(AuditEvent::new("put").detail(id));
    vault.commit(batch, Timestamp::now()).unwrap();
}

#[test]
fn only_the_passphrase_opens_the_vault() {
    let (fixture, mut vault) = Fixture::new();
    put(&mut vault, "notes", "a", "kept");
    let key = vault.identity().public_key();
    drop(vault);
    let wrong = Vault::open(&fixture.home, &Passphrase::new("cafe au lait"));
    assert!(matches!(wrong, Err(VaultError::WrongPassphrase)));
    let vault = fixture.open().unwrap();
    assert_eq!(vault.get::<String>("notes", "a").unwrap().unwrap(), "kept");
    assert_eq!(vault.identity().public_key(), key);
}

#[test]
fn a_rotated_log_stays_small_and_any_missing_part_is_noticed() {
    let (fixture, mut vault) = Fixture::new();
    (vault.audit.rotation.full_bytes, vault.audit.rotation.kept_lines) = (500, 10);
    let check = |vault: &Vault| vault.audit_check().unwrap().run(false).unwrap();
    for number in 0..40 {
        put(&mut vault, "notes", "a", "kept");
        assert!(check(&vault).intact, "{number}");
    }
    assert!((10..20).contains(&check(&vault).entries));
    let names = fs::read_dir(fixture.home.path()).unwrap().map(|entry| entry.unwrap().path());
    let logs = Vec::from_iter(names.filter(|path| path.extension() == Some("jsonl".as_ref())));
    let aside = fixture.home.path().join("aside");
    let unnoticed = logs.iter().filter(|log| {
        fs::rename(log, &aside).unwrap();
        let is_intact = check(&vault).intact;
        fs::rename(&aside, log).unwrap();
        is_intact
    });
    assert!(unnoticed.count() <= 1 && logs.len() <= 6, "only a dropped file may go: {logs:?}");

    fs::write(fixture.home.audit_log(), fixture.log() + "{\"n\":41,").unwrap();
    assert!(vault.recover().unwrap().intact && check(&vault).intact);
    let file = fixture.home.path().join("backup");
    backup::write(&vault, &fixture.home, fs::File::create(&file).unwrap()).unwrap();
    let staged =
        backup::Backup::open(&file).unwrap().unpack(&vault.data_key(), &fixture.home).unwrap();
    assert_eq!(check(&Vault::open_with(&staged.home, vault.data_key()).unwrap()), check(&vault));
}

#[test]
fn no_key_is_on_disk_in_clear() {
    let (fixture, mut vault) = Fixture::new();
    put(&mut vault, "notes", "a", "kept");
    let Secrets { identity_seed, audit_key } = vault.get(SECRETS, ONLY).unwrap().unwrap();
    let private = fs::read_dir(fixture.home.vault().parent().unwrap()).unwrap();
    let files = private.map(|entry| entry.unwrap().path()).chain([fixture.home.audit_log()]);
    let disk: Vec<u8> = files.flat_map(|file| fs::read(file).unwrap()).collect();
    for key in [*identity_seed, *audit_key] {
        for form in [key.0.to_vec(), key.to_string().into_bytes()] {
            assert!(!disk.windows(form.len()).any(|window| window == form));
        }
    }
}

#[test]
fn a_key_slot_reveals_no_key_and_leaves_no_trace_and_a_planted_one_gets_no_new_key() {
    let (fixture, mut vault) = Fixture::new();
    let raw_secret = Digest::random();
    let input_id = PrfInputId::random();
    let secret = serde_json::json!({ "output": raw_secret, "input_id": input_id });
    let secret: PasskeySecret = serde_json::from_value(secret).unwrap();
    let owner = UnlockKey { credential_id: vec![1], public_key: secret.public_key(), input_id };
    let commit = |vault: &mut Vault, keys: Option<Vec<UnlockKey>>, rekey: Option<Rekey>| {
        let mut batch = Batch::default();
        (batch.unlock_keys, batch.rekey) = (keys, rekey);
        vault.commit(batch, Timestamp::now()).unwrap();
    };
    let is_on_disk = |bytes: &[u8]| {
        let mut files = fs::read_dir(fixture.home.private()).unwrap();
        files.any(|file| {
            memchr::memmem::find(&fs::read(file.unwrap().path()).unwrap(), bytes).is_some()
        })
    };
    commit(&mut vault, Some(vec![owner.clone()]), None);
    assert!(Vault::open_with_secret(&fixture.home, &secret).is_ok() && fixture.open().is_ok());
    let sealed = vault.store.key_slots().unwrap().remove(0).sealed;
    assert!(is_on_disk(&sealed) && !is_on_disk(&raw_secret.0) && !is_on_disk(vault.key.as_bytes()));
    commit(&mut vault, Some(Vec::new()), None);
    assert!(!is_on_disk(&sealed));

    let key = owner.public_key;
    fixture.sql(&format!("INSERT INTO key_slots VALUES (x'01', x'{key}', x'{input_id}', x'00')"));
    commit(&mut vault, None, Some(Rekey::DataKey(NewKey::under(&Passphrase::new("new")))));
    let opened = Vault::open_with_secret(&fixture.home, &secret);
    assert!(matches!(opened, Err(VaultError::WrongPasskey)));
}

#[test]
fn a_record_decrypts_only_under_its_own_table_and_id() {
    let (fixture, mut vault) = Fixture::new();
    put(&mut vault, "notes", "a", "one");
    put(&mut vault, "notes", "b", "two");
    fixture.sql(
        "UPDATE records SET id = 'c' WHERE id = 'a'; UPDATE records SET name = 'other' WHERE id = 'b'",
    );
    assert!(matches!(vault.get::<String>("notes", "c"), Err(VaultError::Damaged(_))));
    assert!(matches!(vault.get::<String>("other", "b"), Err(VaultError::Damaged(_))));
}

#[test]
fn an_old_authority_record_cannot_be_put_back() {
    for tampering in [
        "UPDATE records SET sealed = (SELECT sealed FROM old) WHERE name = 'authority'",
        "DELETE FROM records WHERE name = 'authority'",
    ] {
        let (fixture, mut vault) = Fixture::new();
        put(&mut vault, AUTHORITY, ONLY, "loose");
        fixture.sql("CREATE TABLE old AS SELECT sealed FROM records WHERE name = 'authority'");
        put(&mut vault, AUTHORITY, ONLY, "tight");
        drop(vault);
        fixture.sql(tampering);
        assert!(matches!(fixture.open(), Err(VaultError::Damaged(_))), "{tampering}");
    }
}

#[test]
fn a_vault_from_before_a_change_of_authority_cannot_be_put_back() {
    let (fixture, vault) = Fixture::new();
    drop(vault);
    let old = fs::read(fixture.home.vault()).unwrap();
    let mut vault = fixture.open().unwrap();
    vault.recover().unwrap();
    put(&mut vault, AUTHORITY, ONLY, "tight");
    drop(vault);
    fs::write(fixture.home.vault(), old).unwrap();
    assert!(matches!(fixture.open().unwrap().recover(), Err(VaultError::BehindAuditLog)));

    fs::remove_file(fixture.home.vault()).unwrap();
    let afresh =
        Vault::create(&fixture.home, crate::NewKey::under(&Passphrase::new("another one")));
    assert!(matches!(afresh, Err(VaultError::BehindAuditLog)));
}

#[test]
fn a_crash_between_the_log_and_the_vault_raises_no_alarm() {
    let (fixture, mut vault) = Fixture::new();
    put(&mut vault, "notes", "a", "one");
    let committed = fixture.log();
    let events = [AuditEvent::new("one"), AuditEvent::new("two")];
    let unfinished = vault.audit.append(&mut vault.head.chain.clone(), &events, Timestamp::now());
    unfinished.unwrap().unwrap().keep();
    let whole = fixture.log();
    for length in committed.len() + 1..=whole.len() {
        fs::write(fixture.home.audit_log(), &whole[..length]).unwrap();
        assert!(!vault.audit_check().unwrap().run(false).unwrap().intact);
        assert!(vault.audit_check().unwrap().run(true).unwrap().intact);
        assert!(vault.recover().unwrap().intact);
        assert_eq!(fixture.log(), committed);
    }
}

#[test]
fn a_failed_commit_removes_its_log_lines() {
    let (fixture, mut vault) = Fixture::new();
    fixture
        .sql("CREATE TRIGGER full BEFORE INSERT ON records BEGIN SELECT RAISE(FAIL, 'full'); END");
    let mut batch = Batch::default();
    batch.log(AuditEvent::new("lost"));
    assert!(vault.commit(batch, Timestamp::now()).is_err());
    fixture.sql("DROP TRIGGER full");
    put(&mut vault, "notes", "a", "one");
    assert_eq!(fixture.log().lines().count(), 1);
    assert!(vault.audit_check().unwrap().run(false).unwrap().intact);
}

#[test]
fn every_changed_byte_and_every_cut_in_the_log_is_noticed() {
    let (fixture, mut vault) = Fixture::new();
    ["a", "b", "c"].into_iter().for_each(|id| put(&mut vault, "notes", id, "x"));
    let log = fixture.log().into_bytes();
    for at in 0..log.len() {
        let flipped = |bit: u8| [&log[..at], &[log[at] ^ bit], &log[at + 1..]].concat();
        for tampered in [flipped(1), flipped(32), log[..at].to_vec()] {
            fs::write(fixture.home.audit_log(), tampered).unwrap();
            assert!(!vault.recover().unwrap().intact, "byte {at}");
        }
    }
}

#[test]
fn a_damaged_or_newer_vault_is_reported_and_left_alone() {
    let (fixture, vault) = Fixture::new();
    drop(vault);
    fixture.sql("PRAGMA user_version = 1000");
    assert!(matches!(fixture.open(), Err(VaultError::NewerFormat)));
    for content in ["", "not a database, but long enough to have a header's worth of bytes"] {
        fs::write(fixture.home.vault(), content).unwrap();
        assert!(matches!(fixture.open(), Err(VaultError::Damaged(_))));
        assert_eq!(fs::read_to_string(fixture.home.vault()).unwrap(), content);
    }
}

#[test]
fn a_table_can_be_kept_to_a_size() {
    let (_fixture, mut vault) = Fixture::new();
    put(&mut vault, "other", "z", "z");
    ["a", "b", "c"].into_iter().for_each(|id| put(&mut vault, "notes", id, &id.repeat(1000)));
    let mut batch = Batch::default();
    batch.keep_bytes("notes", 2500);
    vault.commit(batch, Timestamp::now()).unwrap();
    let kept = vault.newest::<String>(&["notes", "other"], 0, 9).unwrap();
    assert_eq!(kept.iter().map(|text| &text[..1]).collect::<String>(), "cbz");
}

#[test]
fn a_broken_page_anywhere_is_reported_before_anything_is_written() {
    const PAGE: usize = 4096;
    let (fixture, mut vault) = Fixture::new();
    vault.recover().unwrap();
    (0..60).for_each(|id| put(&mut vault, "history", &id.to_string(), &"text ".repeat(100)));
    drop(vault);
    // As after a crash, the last commit is only in the journal.
    let mut vault = fixture.open().unwrap();
    put(&mut vault, "history", "last", "text");
    let files = [fixture.home.vault(), fixture.home.vault().with_extension("db-wal")];
    let sound = files.each_ref().map(|file| fs::read(file).unwrap());
    drop(vault);

    let mut refusals = 0;
    for length in (0..sound[0].len()).step_by(PAGE) {
        let mut zeroed = sound[0].clone();
        zeroed[length..length + PAGE].fill(0);
        for broken in [&zeroed[..], &sound[0][..length]] {
            fs::write(&files[0], broken).unwrap();
            fs::write(&files[1], &sound[1]).unwrap();
            match fixture.open().and_then(|mut vault| vault.recover().map(|_| vault)) {
                // The journal has a newer copy of that page.
                Ok(vault) => {
                    assert_eq!(vault.newest::<String>(&["history"], 0, 99).unwrap().len(), 61)
                }
                Err(error) => {
                    assert!(matches!(error, VaultError::Damaged(_)), "{error}");
                    assert!(
                        files.each_ref().map(|file| fs::read(file).unwrap()) == [broken, &sound[1]]
                    );
                    refusals += 1;
                }
            }
        }
    }
    assert!(refusals > 20);
}

#[test]
fn a_check_of_the_log_is_not_upset_by_later_commits() {
    let (_fixture, mut vault) = Fixture::new();
    put(&mut vault, "history", "first", "text");
    let check = vault.audit_check().unwrap();
    put(&mut vault, "history", "second", "text");
    assert!(check.run(false).unwrap().intact);
}

#[test]
fn after_a_new_passphrase_the_old_key_opens_no_record() {
    let (fixture, mut vault) = Fixture::new();
    put(&mut vault, "notes", "before", "kept");
    put(&mut vault, AUTHORITY, ONLY, "rules");
    let (old_key, new) = (vault.data_key(), Passphrase::new("another one"));
    let old_record = vault.store.get("notes", "before").unwrap().unwrap();
    let mut batch = Batch::default();
    batch.rekey(Rekey::DataKey(NewKey::under(&new)));
    batch.log(AuditEvent::new("passphrase_changed"));
    vault.commit(batch, Timestamp::now()).unwrap();
    put(&mut vault, "notes", "after", "new");
    drop(vault);

    assert!(Vault::open_with(&fixture.home, old_key.clone()).is_err());
    let mut vault = Vault::open(&fixture.home, &new).unwrap();
    assert!(vault.recover().unwrap().intact);
    assert_eq!(vault.newest::<String>(&["notes"], 0, 9).unwrap(), ["new", "kept"]);
    let sealed = vault.store.get("notes", "after").unwrap().unwrap();
    assert!(old_key.sealer().open_json("notes", "after", &sealed).is_err());
    assert!(memchr::memmem::find(&fs::read(fixture.home.vault()).unwrap(), &old_record).is_none());
}

#[test]
fn an_interrupted_change_of_passphrase_leaves_everything_under_the_old_one() {
    let (fixture, mut vault) = Fixture::new();
    put(&mut vault, "notes", "a", "kept");
    // This fails once every record has been sealed afresh.
    fixture.sql("CREATE TRIGGER cut BEFORE UPDATE ON header BEGIN SELECT RAISE(FAIL, 'cut'); END");
    let mut batch = Batch::default();
    batch.rekey(Rekey::DataKey(NewKey::under(&Passphrase::new("another one"))));
    batch.log(AuditEvent::new("passphrase_changed"));
    assert!(vault.commit(batch, Timestamp::now()).is_err());
    put(&mut vault, "notes", "b", "later");
    drop(vault);
    let mut vault = fixture.open().unwrap();
    assert!(vault.recover().unwrap().intact);
    assert_eq!(vault.newest::<String>(&["notes"], 0, 9).unwrap(), ["later", "kept"]);
}
