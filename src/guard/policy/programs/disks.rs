//! Programs that overwrite disks, partitions and volumes.

use super::super::analyser::Analyser;
use super::super::options::ParsedOptions;
use super::super::values::{self, Arg, PLACEHOLDERS, Stream};
use super::super::{FileAccess, RiskClass, in_list, paths};
use super::deletion::{self, DeleteDepth};
use super::{ProgramCall, asks_help};

pub fn analyse(analyser: &mut Analyser, call: &ProgramCall) -> Option<Stream> {
    let ProgramCall { program, args, .. } = *call;
    if in_list(program, "dd dcfldd dc3dd") {
        return Some(dd(analyser, call));
    }
    let has_word = |words: &str| args.iter().any(|arg| in_list(&arg.to_lowercase(), words));
    let starts = |start: &str| args.iter().any(|arg| arg.to_lowercase().starts_with(start));
    let flags = || ParsedOptions::parse(args, "");
    let is_disk = |arg: &Arg| {
        paths::is_disk(arg)
            || arg.starts_with(PLACEHOLDERS)
            || arg.starts_with("/dev/") && arg.is_many()
    };
    let on_disk = || args.iter().any(is_disk);
    let is_fed = !matches!(call.input, Stream::Empty);
    let wipes = match program {
        _ if program.starts_with("mkfs") || program.starts_with("newfs") => {
            on_disk() && !(program.contains("ext") && has_word("-n"))
        }
        "mke2fs" | "mkswap" | "mkntfs" | "mkdosfs" | "blkdiscard" | "nwipe" | "scrub"
        | "pvcreate" | "pvremove" | "sg_format" | "sg_sanitize" => {
            on_disk() || has_word("--autonuke")
        }
        "wipefs" => on_disk() && flags().has("-a -o --all --offset") && !flags().has("-n --no-act"),
        "sgdisk" => {
            flags().has("-Z -z -o -d --zap --zap-all --clear --delete")
                && !flags().has("-P --pretend")
        }
        "fdisk" | "gdisk" | "sfdisk" => {
            on_disk() && (is_fed || has_word("--delete")) && !has_word("-l -n --no-act")
        }
        "parted" => on_disk() && has_word("mklabel mktable rm mkpart"),
        "badblocks" => flags().has("-w"),
        "hdparm" => starts("--security-erase") || starts("--trim-sector") || starts("--sanitize"),
        "nvme" => has_word("format sanitize delete-ns"),
        "cryptsetup" => on_disk() && has_word("luksformat erase lukserase"),
        "mdadm" => has_word("--zero-superblock --create"),
        "ddrescue" => flags().operands.get(1).is_some_and(is_disk),
        "diskutil" => {
            starts("erase")
                || has_word(
                    "zerodisk randomdisk secureerase partitiondisk reformat deletecontainer \
                     deletevolume",
                )
        }
        "lvremove" | "vgremove" => !has_word("-t --test"),
        "zpool" => has_word("destroy labelclear"),
        "zfs" | "btrfs" | "tmutil" => {
            if has_word("destroy delete rollback deletelocalsnapshots") && !flags().has("-n --help")
            {
                analyser.add_unprovable_risk(
                    RiskClass::BulkDelete,
                    "It deletes a volume or its snapshots.".into(),
                );
            }
            false
        }
        _ => return None,
    };
    if wipes && !asks_help(&flags()) {
        let disk = args
            .iter()
            .find(|arg| paths::is_disk(arg))
            .map_or("a disk".into(), |disk| values::display_text(disk));
        analyser.add_unprovable_risk(
            RiskClass::Wipe,
            format!("`{}` erases {disk}.", values::display_text(program)),
        );
    }
    Some(Stream::unknown())
}

fn dd(analyser: &mut Analyser, call: &ProgramCall) -> Stream {
    let named =
        |key: &str| call.args.iter().rev().find_map(|arg| Some(arg.with(arg.strip_prefix(key)?)));
    let content = match named("if=") {
        Some(file) => {
            analyser.use_file(&file, FileAccess::Read);
            analyser.content(&file, call.input)
        }
        None => call.input.clone(),
    };
    let Some(file) = named("of=") else { return content };
    analyser.write(&file, FileAccess::Write, &content);
    if file.starts_with("/dev/") && !file.is_known() {
        analyser.add_unprovable_risk(RiskClass::Wipe, "It overwrites a disk.".into());
    } else if file.is_many() {
        deletion::report_loss(analyser, &[file], DeleteDepth::Files, None);
    }
    Stream::Empty
}
