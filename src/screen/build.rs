//! Converts the rules to JSON. The guard's hook reads them at every start, and TOML takes a
//! millisecond to parse.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

const RULES: &str = "rules.toml";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={RULES}");
    let rules: serde_json::Value = toml_edit::de::from_str(&fs::read_to_string(RULES)?)?;
    let folder = env::var("OUT_DIR")?;
    // Also list the secret rules' cues (the literals at which a pattern is tried). From this list
    // alone, the hook can tell that a short text needs no rule at all.
    let of_secrets = rules["rules"]["holds_secret"].as_object().ok_or("no rule is for secrets")?;
    let cues = of_secrets.values().filter_map(|rule| rule["cues"].as_array()).flatten();
    let cues = Vec::from_iter(cues.filter_map(|cue| cue.as_str()));
    fs::write(Path::new(&folder).join("secret_cues.txt"), cues.join("\0").to_ascii_lowercase())?;
    Ok(fs::write(Path::new(&folder).join("rules.json"), rules.to_string())?)
}
