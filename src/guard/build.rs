//! Compiles the table of programs to one `match`, so that the hook parses nothing when it starts.

use std::collections::HashSet;
use std::error::Error;
use std::path::Path;
use std::{env, fs};

use serde_json::Value;

const TABLE: &str = "programs.toml";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={TABLE}");
    let table: Value = toml_edit::de::from_str(&fs::read_to_string(TABLE)?)?;
    let mut seen = HashSet::new();
    let mut code = "match name {\n".to_owned();
    for row in table["program"].as_array().ok_or("there is no [[program]]")? {
        let names = row["names"].as_str().ok_or("a row has no names")?.split_whitespace();
        if let Some(name) = names.clone().find(|name| !seen.insert(*name)) {
            return Err(format!("{name} is in two rows of {TABLE}").into());
        }
        let names: Vec<_> = names.map(|name| format!("{name:?}")).collect();
        code += &format!("{} => Some(Program {{ ", names.join(" | "));
        for (key, value) in row.as_object().into_iter().flatten().filter(|(key, _)| *key != "names")
        {
            let value = match value {
                Value::String(words) => {
                    format!("{:?}", Vec::from_iter(words.split_whitespace()).join(" "))
                }
                Value::Number(number) => format!("Some({number})"),
                other => other.to_string(),
            };
            code += &format!("{key}: {value}, ");
        }
        code += "..Program::default() }),\n";
    }
    code += "_ => None,\n}\n";
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("programs.rs"), code)?)
}
