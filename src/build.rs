use std::env;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=src/build.rs");

    // Windows gives the main thread 1 or 2 MiB, and the parsers' depth limits assume the others' 8.
    if env::var_os("CARGO_CFG_WINDOWS").is_some() {
        let is_msvc = env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|name| name == "msvc");
        let flag = if is_msvc { "/STACK:" } else { "-Wl,--stack," };
        println!("cargo::rustc-link-arg-bins={flag}{}", 8 << 20);
    }

    // macOS asks for Local Network permission only for a program that says who it is and why it needs that.
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|name| name == "macos") {
        let folder = env::var("CARGO_MANIFEST_DIR").unwrap_or_default();
        println!("cargo::rerun-if-changed=src/Info.plist");
        for argument in
            ["-sectcreate", "__TEXT", "__info_plist", &format!("{folder}/src/Info.plist")]
        {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }

    // Loading libgcc_s would add 0.1 ms to each call of the guard's hook. Another linker or a cross
    // compiler may not have the static library.
    let target = env::var("TARGET").unwrap_or_default();
    let is_native = env::var("HOST").is_ok_and(|host| host == target);
    if target.ends_with("-linux-gnu") && is_native && env::var_os("RUSTC_LINKER").is_none() {
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");

        // Packed relocations cut the running time of `drawbridge hook` by a fifth, but need glibc
        // 2.36 to run. A package must also run on older systems than the one that built it.
        println!("cargo::rerun-if-env-changed=DRAWBRIDGE_RELEASE_VERSION");
        let is_package = env::var_os("DRAWBRIDGE_RELEASE_VERSION").is_some();
        let is_optimised = env::var("PROFILE").is_ok_and(|profile| profile == "release");
        if is_optimised && !is_package && glibc_minor_version().is_some_and(|minor| minor >= 36) {
            println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
        }
    }
}

fn glibc_minor_version() -> Option<u32> {
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    let version = String::from_utf8(output.stdout).ok()?;
    version.trim().strip_prefix("glibc 2.")?.split('.').next()?.parse().ok()
}
