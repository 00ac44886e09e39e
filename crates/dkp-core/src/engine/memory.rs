//! How much memory this process may use, so that work which cannot fit is refused before any is taken.

use crate::{Error, Result};

/// Below this, asking the system costs more than it could save.
const ALWAYS_FITS: usize = 1 << 26;

/// The least of the machine's memory, a container's or a job's, and the process's own limits. It is `None` if the system
/// says nothing of any.
pub fn limit() -> Option<usize> {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    // Zero means that the system doesn't say.
    let of_machine = Some(system.total_memory()).filter(|&total| total > 0);
    let least = of_machine.into_iter().chain(of_control_groups()).chain(of_process()).min()?;
    usize::try_from(least).ok()
}

/// Refuses more bytes than the [`limit`].
pub fn check(bytes: usize) -> Result<()> {
    match (bytes > ALWAYS_FITS).then(limit).flatten() {
        Some(limit) if bytes > limit => Err(Error::Setting(format!(
            "this needs about {:.1} GB of memory, and the machine has {:.1} for it; use fewer inducing points, layers, draws or rows at once",
            bytes as f64 / 1e9,
            limit as f64 / 1e9
        ))),
        _ => Ok(()),
    }
}

/// The limits of the process's control group on Linux, and of each above it. A batch system puts a job in one of its own.
fn of_control_groups() -> Vec<u64> {
    let memberships = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_else(|_| "0::/".into());
    let mut limits = Vec::new();
    for line in memberships.lines() {
        let (root, group, file) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", group, "memory.max"),
            [_, "memory", group] => ("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes"),
            _ => continue,
        };
        let read = |group: &std::path::Path| std::fs::read_to_string(format!("{root}{}/{file}", group.display())).ok();
        limits.extend(
            std::path::Path::new(group).ancestors().filter_map(|group| read(group)?.trim().parse::<u64>().ok()),
        );
    }
    limits
}

/// What `ulimit -v` and `ulimit -d` leave, beside the program's code and its threads' stacks and heaps.
#[cfg(target_os = "linux")]
fn of_process() -> Option<u64> {
    use rustix::process::{Resource, getrlimit};
    const OVERHEAD: u64 = 200 << 20;
    let least = [Resource::As, Resource::Data].into_iter().filter_map(|resource| getrlimit(resource).current).min()?;
    Some(least.saturating_sub(OVERHEAD).max(least / 4))
}

#[cfg(not(target_os = "linux"))]
fn of_process() -> Option<u64> {
    None
}
