//! Linux: limits on a run's memory and processes, which need no control group and no privilege.

use std::fs;
use std::path::{Path, PathBuf};

use drawbridge_model::{RunFailure, RunFault};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

use super::mounts::TEMPORARY_FOLDER;

const MAX_PROCESSES: usize = 2048;
/// The value of `RLIMIT_NPROC`, which the kernel enforces between the node's own checks. It counts
/// threads, and before Linux 5.14 also those of the person's other programs.
const MAX_THREADS: u64 = 16_384;
/// Files in these folders take memory.
const FOLDERS_IN_MEMORY: [&str; 3] = ["/tmp", TEMPORARY_FOLDER, "/dev/shm"];

/// Applies the limits. `first` is the sandbox's first process, whose only child must still be
/// waiting to start the program.
pub fn restrict(first: Pid) {
    let children = fs::read_to_string(format!("/proc/{first}/task/{first}/children"));
    let children = children.unwrap_or_default();
    for child in children.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)) {
        let limit = getrlimit(Resource::Nproc).current.unwrap_or(MAX_THREADS).min(MAX_THREADS);
        let _ = prlimit(
            Some(child),
            Resource::Nproc,
            Rlimit { current: Some(limit), maximum: Some(limit) },
        );
        // If memory runs out all the same, the kernel ends the run before the person's programs.
        let _ = fs::write(format!("/proc/{child}/oom_score_adj"), "1000");
    }
}

/// Why the run must be stopped, if it has too many processes or uses too much memory.
pub fn exceeded_limit(first: Pid) -> Option<RunFailure> {
    let total = kilobytes_in(&fs::read_to_string("/proc/meminfo").ok()?, "MemTotal:")? * 1024;
    let max_memory = total / 4 * 3;
    let root = PathBuf::from(format!("/proc/{first}/root"));
    // The sandbox's own /proc lists the run's processes and no others.
    let entries = fs::read_dir(root.join("proc")).ok()?.flatten();
    let is_process =
        |entry: &fs::DirEntry| entry.file_name().to_string_lossy().parse::<u32>().is_ok();
    let processes: Vec<_> = entries.filter(is_process).take(MAX_PROCESSES + 1).collect();
    let stopped =
        |cause| Some(RunFault::Crashed.because(format!("The run was stopped because it {cause}.")));
    if processes.len() > MAX_PROCESSES {
        return stopped(format!("had more than {MAX_PROCESSES} processes"));
    }
    let in_processes = processes.iter().filter_map(|process| {
        Some(
            kilobytes_in(&fs::read_to_string(process.path().join("status")).ok()?, "RssAnon:")?
                * 1024,
        )
    });
    let in_files =
        FOLDERS_IN_MEMORY.iter().filter_map(|folder| bytes_in_memory(&root.join(&folder[1..])));
    if in_processes.chain(in_files).sum::<u64>() > max_memory {
        return stopped(format!("used more than {} MiB of memory", max_memory / (1024 * 1024)));
    }
    None
}

/// The bytes in use on a tmpfs. `None` if the folder is on a disk, as `/tmp` is if the person has
/// shared it.
fn bytes_in_memory(folder: &Path) -> Option<u64> {
    const TMPFS_MAGIC: rustix::fs::FsWord = 0x0102_1994;
    let usage = rustix::fs::statfs(folder).ok().filter(|usage| usage.f_type == TMPFS_MAGIC)?;
    Some((usage.f_blocks - usage.f_bfree) * u64::try_from(usage.f_bsize).ok()?)
}

fn kilobytes_in(table: &str, name: &str) -> Option<u64> {
    table.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}
