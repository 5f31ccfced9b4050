fn main() -> std::process::ExitCode {
    drawbridge_app::cli::main(drawbridge_app::cli::Build {
        version: option_env!("DRAWBRIDGE_RELEASE_VERSION"),
        code: option_env!("DRAWBRIDGE_RELEASE_CODE"),
        manifest: option_env!("DRAWBRIDGE_RELEASE_MANIFEST"),
        key: option_env!("DRAWBRIDGE_RELEASE_KEY"),
    })
}
