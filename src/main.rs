//! The `decisieve` command.

#[global_allocator]
static ALLOCATOR: decisieve::cli::Allocator = decisieve::cli::Allocator;

fn main() -> std::process::ExitCode {
    decisieve::cli::main()
}
