fn main() -> std::process::ExitCode {
    drawbridge::cli::main()
}
