//! The `dkp` command.

fn main() -> std::process::ExitCode {
    dkp_cli::main()
}
