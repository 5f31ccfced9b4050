//! Programs that overwrite disks, partitions and volumes.

use super::super::options::Options;
use super::super::reader::Reader;
use super::super::values::{self, Arg, MARKS, Stream};
use super::super::{Access, Class, among, paths};
use super::deletion::{self, Reach};
use super::{Call, asks_help};

pub fn read(reader: &mut Reader, call: &Call) -> Option<Stream> {
    let Call { program, args, .. } = *call;
    if among(program, "dd dcfldd dc3dd") {
        return Some(dd(reader, call));
    }
    let says = |words: &str| args.iter().any(|arg| among(&arg.to_lowercase(), words));
    let starts = |start: &str| args.iter().any(|arg| arg.to_lowercase().starts_with(start));
    let flags = || Options::parse(args, "");
    let is_disk = |arg: &Arg| {
        paths::is_disk(arg) || arg.starts_with(MARKS) || arg.starts_with("/dev/") && arg.is_many()
    };
    let on_disk = || args.iter().any(is_disk);
    let is_fed = !matches!(call.input, Stream::Empty);
    let wipes = match program {
        _ if program.starts_with("mkfs") || program.starts_with("newfs") => {
            on_disk() && !(program.contains("ext") && says("-n"))
        }
        "mke2fs" | "mkswap" | "mkntfs" | "mkdosfs" | "blkdiscard" | "nwipe" | "scrub"
        | "pvcreate" | "pvremove" | "sg_format" | "sg_sanitize" => on_disk() || says("--autonuke"),
        "wipefs" => on_disk() && flags().has("-a -o --all --offset") && !flags().has("-n --no-act"),
        "sgdisk" => {
            flags().has("-Z -z -o -d --zap --zap-all --clear --delete")
                && !flags().has("-P --pretend")
        }
        "fdisk" | "gdisk" | "sfdisk" => {
            on_disk() && (is_fed || says("--delete")) && !says("-l -n --no-act")
        }
        "parted" => on_disk() && says("mklabel mktable rm mkpart"),
        "badblocks" => flags().has("-w"),
        "hdparm" => starts("--security-erase") || starts("--trim-sector") || starts("--sanitize"),
        "nvme" => says("format sanitize delete-ns"),
        "cryptsetup" => on_disk() && says("luksformat erase lukserase"),
        "mdadm" => says("--zero-superblock --create"),
        "ddrescue" => flags().operands.get(1).is_some_and(is_disk),
        "diskutil" => {
            starts("erase")
                || says(
                    "zerodisk randomdisk secureerase partitiondisk reformat deletecontainer \
                     deletevolume",
                )
        }
        "lvremove" | "vgremove" => !says("-t --test"),
        "zpool" => says("destroy labelclear"),
        "zfs" | "btrfs" | "tmutil" => {
            if says("destroy delete rollback deletelocalsnapshots") && !flags().has("-n --help") {
                reader.flag(Class::BulkDelete, "It deletes a volume or its snapshots.".into());
            }
            false
        }
        _ => return None,
    };
    if wipes && !asks_help(&flags()) {
        let disk = args
            .iter()
            .find(|arg| paths::is_disk(arg))
            .map_or("a disk".into(), |disk| values::shown(disk));
        reader.flag(Class::Wipe, format!("`{}` erases {disk}.", values::shown(program)));
    }
    Some(Stream::unknown())
}

fn dd(reader: &mut Reader, call: &Call) -> Stream {
    let named =
        |key: &str| call.args.iter().rev().find_map(|arg| Some(arg.with(arg.strip_prefix(key)?)));
    let content = match named("if=") {
        Some(file) => {
            reader.touch(&file, Access::Read);
            reader.content(&file, call.input)
        }
        None => call.input.clone(),
    };
    let Some(file) = named("of=") else { return content };
    reader.write(&file, Access::Write, &content);
    if file.starts_with("/dev/") && !file.is_known() {
        reader.flag(Class::Wipe, "It overwrites a disk.".into());
    } else if file.is_many() {
        deletion::judge(reader, &[file], Reach::Files, None);
    }
    Stream::Empty
}
