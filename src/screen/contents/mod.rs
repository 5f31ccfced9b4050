//! What keeps a file from being checked.

/// Why some of a file could not be checked. It reads on from "It could not be checked:".
#[allow(dead_code)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Unchecked {
    #[strum(to_string = "it is encrypted")]
    Encrypted,
    #[strum(to_string = "it is damaged or incomplete")]
    Damaged,
    #[strum(to_string = "it expands to more than the size limit")]
    TooLarge,
    #[strum(to_string = "it has too many files in it")]
    TooManyMembers,
    #[strum(to_string = "its archives are nested too deeply")]
    TooDeep,
    #[strum(to_string = "it holds a git history")]
    GitHistory,
    /// With its article, as in "a PDF document".
    #[strum(to_string = "it is {0}, which Drawbridge does not open")]
    Format(&'static str),
}
