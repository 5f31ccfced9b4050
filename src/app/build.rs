fn main() {
    // `include_dir!` embeds the page but cannot tell Cargo to watch it.
    println!("cargo::rerun-if-changed=../../ui");
}
