//! The `decisieve` command.

fn main() -> std::process::ExitCode {
    decisieve::cli::main()
}
