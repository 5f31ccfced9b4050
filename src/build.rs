use std::env;

fn main() {
    println!("cargo::rerun-if-changed=src/build.rs");

    // Windows gives the main thread 1 or 2 MiB, and the parsers' depth limits assume the others' 8.
    if env::var_os("CARGO_CFG_WINDOWS").is_some() {
        let is_msvc = env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|name| name == "msvc");
        let flag = if is_msvc { "/STACK:" } else { "-Wl,--stack," };
        println!("cargo::rustc-link-arg-bins={flag}{}", 8 << 20);
    }
}
