//! The `cts-runner` command.

fn main() -> std::process::ExitCode {
    cts_runner::main()
}
