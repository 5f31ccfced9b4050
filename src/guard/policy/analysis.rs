//! The result of analysing a command.

use std::ops::Range;
use std::path::PathBuf;

use super::Location;
use crate::moved_folders::MovedFolder;

#[derive(Debug, Default)]
pub struct Analysis {
    pub risks: Vec<Risk>,
    /// Every file or folder that the command is known to use.
    pub files: Vec<FileUse>,
    /// What the command may remove besides `files`: whatever git discards, or what it would remove
    /// if a `cd` before it failed.
    pub discards: Vec<FileUse>,
    /// The files that the command removes by name, when they are too few to be a risk.
    pub removed: Vec<PathBuf>,
    /// The files whose whole content the command replaces.
    pub overwritten: Vec<PathBuf>,
    /// The uncommitted files in the destination of a copy or an archive whose contents could not be
    /// listed. Any of them may be overwritten.
    pub at_risk: Vec<PathBuf>,
    /// The folders that the command moves into build output or a temporary folder.
    pub moved_aside: Vec<MovedFolder>,
    /// Whether the command removes or overwrites a file whose path is not known.
    pub changes_unknown_file: bool,
    /// The other computers that the command is known to contact.
    pub contacts: Vec<Contact>,
    /// The position of each command in the line. A nested command, such as the one in `sh -c`, has
    /// the position of the outer one.
    pub commands: Vec<Range<usize>>,
    /// The proofs that the command provides if it succeeds.
    pub evidence: Vec<Evidence>,
}

impl Analysis {
    /// The parts of the line between its `;`, `&&`, `||` and line breaks.
    pub fn pipelines<'a>(&self, command: &'a str) -> Vec<&'a str> {
        let mut spans = self.commands.clone();
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|next, last| {
            let between = command.get(last.end..next.start).unwrap_or("|");
            let is_joined = between.contains('|') && !between.contains("||");
            last.end = if is_joined { last.end.max(next.end) } else { last.end };
            is_joined
        });
        spans.into_iter().filter_map(|span| command.get(span)).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::EnumIter)]
pub enum RiskClass {
    #[strum(to_string = "filesystem.wipe")]
    Wipe,
    #[strum(to_string = "data.apply_from_archive")]
    ApplyFromArchive,
    #[strum(to_string = "filesystem.bulk_delete")]
    BulkDelete,
    #[strum(to_string = "git.destructive")]
    GitDestructive,
    #[strum(to_string = "external_api.write")]
    ApiWrite,
    #[strum(to_string = "db.write")]
    DbWrite,
    #[strum(to_string = "infra.mutation")]
    InfraMutation,
    #[strum(to_string = "guard.change")]
    GuardChange,
    #[strum(to_string = "credentials.read")]
    CredentialsRead,
    /// The command cannot be parsed, or what it runs cannot be known.
    #[strum(to_string = "command.unreadable")]
    Unreadable,
    #[strum(to_string = "test.skipped")]
    SkippedTest,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Risk {
    pub class: RiskClass,
    /// The part of the command that causes the risk, in bytes and on character boundaries.
    pub span: Range<usize>,
    /// One sentence on what the command does.
    pub description: String,
    /// Everything that the command harms. This is empty if any target is unknown, and then no proof
    /// can cover the risk.
    pub targets: Vec<RiskTarget>,
    /// Identifies the command. A dry run of the same command has this key in [`Evidence::DryRun`].
    pub dry_run_key: Option<String>,
    /// Whether the command harms nothing but files or a repository on this computer.
    pub is_local: bool,
    /// The program that causes the risk, and the folder in which it runs.
    pub program: String,
    pub folder: PathBuf,
    /// Whether the command only adds to a team's discussion, with text that has no secret.
    pub is_routine: bool,
    /// How to find out what the command would lose. `None` if the present state cannot show that.
    pub check: Option<StateCheck>,
}

/// What to look at on disk or in git, to find out whether a risky command would lose anything.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum StateCheck {
    Deletion(Vec<Location>),
    WorktreeRemoval(PathBuf),
    Git { folder: PathBuf, step: GitStep },
}

/// What a destructive git command does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum GitStep {
    Discard(Discard),
    /// `git checkout NAME`, where the name may be a branch or a file.
    CheckOut {
        name: String,
        /// Whether no earlier command in the line may have written files.
        is_unchanged: bool,
        is_after_fetch: bool,
    },
    /// The arguments of `git clean`.
    Clean(Vec<String>),
    DeleteBranches {
        names: Vec<String>,
        /// The branches that earlier commands in the line delete.
        deleted_before: Vec<String>,
    },
    /// Moves a branch to `start`, as `git checkout -B` does.
    ResetBranch {
        name: String,
        start: String,
    },
    /// `git push --force-with-lease`. `switched_to` is the branch that the line has checked out,
    /// which may be a placeholder.
    PushWithLease {
        refspecs: Vec<String>,
        switched_to: Option<String>,
    },
}

/// Overwrites tracked files with their versions in the index or in a commit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Discard {
    /// Git's pathspecs. If there are none, the whole working tree is affected.
    pub paths: Vec<String>,
    /// Whether the first of `paths` may be a commit instead, as in `git checkout NAME FILE`.
    pub first_may_be_source: bool,
    /// The commit that the files are taken from.
    pub source: Option<String>,
    pub resets_index: bool,
    /// The current branch is moved to `source`.
    pub moves_branch: bool,
    /// Whether the command picks one side of each conflict, which loses nothing in those files.
    pub keeps_conflicts: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum RiskTarget {
    /// An absolute path, which a backup can cover.
    Path(PathBuf),
    /// A URL without its query, a database, a cluster, or the project folder whose settings choose
    /// one of those.
    Named(String),
}

#[derive(Clone, Debug)]
pub struct FileUse {
    /// A full path, with links resolved as far as it exists. For a glob, the folder above it.
    pub path: PathBuf,
    pub access: FileAccess,
    pub span: Range<usize>,
    /// What is written, if the command spells it out.
    pub text: Option<String>,
    /// If only part of the text is known, that text with a placeholder for each unknown part.
    pub partial_text: Option<String>,
    /// A glob for the files below `path` that the command changes.
    pub glob_below: Option<String>,
    /// Whether the command changes only build output, a cache or the like.
    pub is_disposable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileAccess {
    Read,
    /// Overwritten or edited.
    Write,
    Append,
    Delete,
}

#[derive(Clone, Debug)]
pub struct Contact {
    /// The host, or the program if that chooses the host.
    pub host: String,
    pub span: Range<usize>,
}

/// Something that a command does which can serve as a proof for a later command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// A dry run of the command whose [`Risk::dry_run_key`] is `of`. This is recorded only if a
    /// failed dry run would make the whole command line fail.
    DryRun { of: String },
    /// The state of `target` is saved in `file`. This is recorded only if a failed snapshot would
    /// make the whole command line fail.
    Snapshot { target: String, file: PathBuf },
    /// `copy` is where the folder, file or tar archive ends up. It is checked on disk.
    Backup { source: PathBuf, copy: PathBuf },
}
