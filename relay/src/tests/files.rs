//! The list of admitted keys as people edit it, and the relay's key file.

use std::fs;

use tempfile::TempDir;

use super::support::*;

const A: Key = Key([0xaa; 32]);
const B: Key = Key([0xbb; 32]);

fn list_of(bytes: impl AsRef<[u8]>) -> (AllowList, TempDir) {
    let scratch = TempDir::new().unwrap();
    let list = Folder::at(scratch.path().into()).allow_list();
    fs::write(list.path(), bytes).unwrap();
    (list, scratch)
}

fn read(list: &AllowList) -> Vec<(Key, String)> {
    let entries = list.read().unwrap().entries.into_iter();
    entries
        .map(|entry| (entry.key, entry.label.map(|label| label.to_string()).unwrap_or_default()))
        .collect()
}

#[test]
fn the_list_is_read_as_editors_save_it() {
    let plain = format!("# team\n{A} Zoë's laptop\n\n{B}\n");
    let utf16 = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        plain.replace('\n', "\r\n"),
        plain.replace('\n', "\r"),
        format!("\u{feff}  {}\t# Zoë's laptop \n\"{B}\",\n{A} again", "AA".repeat(32)),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let (list, _scratch) = list_of(bytes);
        assert_eq!(read(&list), [(A, "Zoë's laptop".into()), (B, String::new())]);
        assert_eq!(list.read().unwrap().bad_lines, []);
    }
}

#[test]
fn a_bad_line_is_named_and_admits_nobody() {
    let (list, _scratch) =
        list_of(format!("*\n{A}0\nlaptop {A}\n{A} {B}\n# {A}\n{B} \x1b[2J\n{}\n", "a".repeat(63)));
    assert_eq!(read(&list), [(B, "[2J".into())]);
    assert_eq!(list.read().unwrap().bad_lines, [1, 2, 3, 4, 7].map(BadLine));
}

#[test]
fn a_label_cannot_add_a_line_or_spoil_its_own() {
    for label in ["a\nb".to_owned(), "a\rb".into(), " ".into(), "a".repeat(65), A.to_string()] {
        assert!(label.parse::<Label>().is_err(), "{label}");
    }
}

#[test]
fn editing_keeps_what_people_wrote_and_removes_every_copy() {
    let (list, _scratch) = list_of(format!("# team\n{A} old\noops\n{}", "AA".repeat(32)));
    assert!(list.allow(B, None).unwrap());
    assert!(!list.allow(B, "desk".parse().ok()).unwrap());
    assert!(!list.allow(B, None).unwrap());
    assert!(list.remove(A).unwrap());
    assert!(!list.remove(A).unwrap());
    assert_eq!(fs::read_to_string(list.path()).unwrap(), format!("# team\noops\n{B} desk\n"));
}

#[test]
fn edits_at_the_same_time_all_count() {
    let (list, _scratch) = list_of("");
    std::thread::scope(|threads| {
        for n in 0..32 {
            let list = &list;
            threads.spawn(move || list.allow(Key([n; 32]), None).unwrap());
        }
    });
    assert_eq!(read(&list).len(), 32);
}

#[tokio::test]
async fn a_followed_list_that_goes_missing_or_cannot_be_read_admits_nobody() {
    let (list, _scratch) = list_of(A.to_string());
    let path = list.path().to_owned();
    let (admitted, following) = list.follow().unwrap();
    tokio::spawn(following);
    let admits = async |keys: &[Key]| eventually(|| admitted.borrow().iter().eq(keys)).await;
    admits(&[A]).await;
    fs::remove_file(&path).unwrap();
    admits(&[]).await;
    fs::write(&path, B.to_string()).unwrap();
    admits(&[B]).await;
    fs::write(&path, format!("{B}\n{}", "#".repeat(5 << 20))).unwrap();
    admits(&[]).await;
}

#[test]
fn a_damaged_key_is_not_replaced() {
    let scratch = TempDir::new().unwrap();
    let folder = Folder::at(scratch.path().into());
    let lock = folder.lock().unwrap().unwrap();
    assert_eq!(folder.secret(&lock).unwrap().key(), folder.secret(&lock).unwrap().key());
    fs::write(scratch.path().join("key"), "").unwrap();
    assert!(matches!(folder.secret(&lock), Err(FileError::DamagedKey(_))));
}
