//! Limits on analysing a command, which may be hostile. A command that exceeds any of them is held
//! as unreadable.

/// The longest command line.
pub const MAX_BYTES: usize = 256 * 1024;
/// The most words and operators in one script.
pub const MAX_TOKENS: usize = 30_000;
/// How deeply brackets, blocks and substitutions may be nested.
pub const MAX_NESTING: usize = 32;
/// How deeply `case` may be nested. The parser's time doubles with each level.
pub const MAX_CASE_NESTING: usize = 4;
/// How deeply steps may be nested, counted across functions, wrappers and `eval`.
pub const MAX_DEPTH: usize = 160;
/// The most words that the braces of one word may expand to.
pub const MAX_BRACE_WORDS: usize = 1024;
pub const MAX_VARIABLES: usize = 256;
/// The longest path. This is the same as Linux's limit.
pub const MAX_PATH_BYTES: usize = 4096;

/// All the work for one command line, in bytes handled. Loops and expansions spend it.
pub const WORK_BUDGET: usize = 4 * 1024 * 1024;
/// What a command or a path costs, apart from its text.
pub const STEP_COST: usize = 512;
/// What a word costs, apart from its text.
pub const WORD_COST: usize = 32;
/// What reading git's index costs. It keeps one command line from causing many reads.
pub const INDEX_WORK: usize = 128 * 1024;

/// How much is read to find the files that a command line overwrites by copying or unpacking. Past
/// this, the command is not held, but all uncommitted work in the destination is taken to be at
/// risk.
pub const MAX_LISTING_BYTES: u64 = 64 * 1024 * 1024;
