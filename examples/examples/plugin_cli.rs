//! The `dkp` command line with this crate's components in it:
//! `cargo run --example plugin_cli -- fit data.csv --target y --kernel bell --likelihood laplace -o model.dkp`

// Naming the crate links it, and linking it registers its components.
use dkp_examples as _;

fn main() -> std::process::ExitCode {
    dkp_cli::main()
}
