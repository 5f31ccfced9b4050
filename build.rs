use std::error::Error;
use std::path::Path;
use std::{env, fs};

const RULES: &str = "src/screen/rules.toml";

fn main() -> Result<(), Box<dyn Error>> {
    // `include_dir!` embeds the page but cannot tell Cargo to watch it.
    println!("cargo::rerun-if-changed=ui");

    // Windows gives the main thread 1 or 2 MiB, and the parsers' depth limits assume the others' 8.
    if env::var_os("CARGO_CFG_WINDOWS").is_some() {
        let is_msvc = env::var("CARGO_CFG_TARGET_ENV")? == "msvc";
        let flag = if is_msvc { "/STACK:" } else { "-Wl,--stack," };
        println!("cargo::rustc-link-arg-bins={flag}{}", 8 << 20);
    }

    // The guard's hook reads this table at every start, and TOML takes a millisecond to parse.
    println!("cargo::rerun-if-changed={RULES}");
    let rules: serde_json::Value = toml_edit::de::from_str(&fs::read_to_string(RULES)?)?;
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("rules.json"), rules.to_string())?)
}
