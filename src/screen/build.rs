//! Converts the rules to JSON. The guard's hook reads them at every start, and TOML takes a
//! millisecond to parse.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

const RULES: &str = "rules.toml";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={RULES}");
    let rules: serde_json::Value = toml_edit::de::from_str(&fs::read_to_string(RULES)?)?;
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("rules.json"), rules.to_string())?)
}
