//! Refuses work that cannot fit in the machine's memory, before any of it is taken.

use dkp_core::{Error, Result};

/// Below this, asking the system costs more than it could save.
const ALWAYS_FITS: usize = 1 << 28;

pub(crate) fn check(bytes: usize) -> Result<()> {
    if bytes <= ALWAYS_FITS {
        return Ok(());
    }
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let total = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    // Zero means that the system doesn't say.
    if total == 0 || bytes as u64 <= total {
        return Ok(());
    }
    Err(Error::Setting(format!(
        "this needs about {:.1} GB of memory, and the machine has {:.1}; use fewer inducing points, layers, draws or rows at once",
        bytes as f64 / 1e9,
        total as f64 / 1e9
    )))
}
