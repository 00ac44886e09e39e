//! The `dkp` command.

fn main() -> std::process::ExitCode {
    #[cfg(unix)]
    restart_with_one_heap();
    dkp_cli::main()
}

/// Under `ulimit -v`, the heaps of idle threads would use up the address space that a fit needs. The allocator takes their
/// number from the environment, and only at the start. If the restart fails, the checks of memory allow for them.
#[cfg(unix)]
fn restart_with_one_heap() {
    use dkp_models::front_end::memory::{MOST_HEAPS, heaps_waste_a_limit};
    use std::os::unix::process::CommandExt;

    let mut arguments = std::env::args_os();
    if heaps_waste_a_limit()
        && let (Ok(program), Some(name)) = (std::env::current_exe(), arguments.next())
    {
        drop(std::process::Command::new(program).arg0(name).args(arguments).env(MOST_HEAPS, "1").exec());
    }
}
