//! How much memory this process may use, so that work which cannot fit is refused before any is taken.

use crate::{Error, Message, Result, message};

/// The variable in the environment that caps glibc's heaps.
pub const MOST_HEAPS: &str = "MALLOC_ARENA_MAX";

/// Below this, asking about the machine and its control groups costs more than it could save.
const ALWAYS_FITS: usize = 1 << 26;
/// What any work takes beside the buffers that are planned for it.
const MARGIN: usize = 8 << 20;
const THREAD_STACK: usize = 2 << 20;
/// The address space that glibc sets aside for each thread's heap, as long as it can spare that much.
const THREAD_HEAP: usize = 64 << 20;
const MEGABYTE: usize = 1_000_000;
/// From this many megabytes on, a size is given in gigabytes.
const MANY_MEGABYTES: usize = 10_000;

/// Work that is about to begin.
#[derive(Clone, Debug)]
pub struct Need<'a> {
    /// What it is, as in "the fit".
    pub work: &'a str,
    /// The most that it holds at once, beside what the process holds already.
    pub bytes: usize,
    /// The threads that it starts before it has taken all of that.
    pub threads: usize,
    /// How to need less, as in "use fewer draws".
    pub remedy: Message,
}

impl Need<'_> {
    /// Refuses work that would pass any limit on this process's memory.
    pub fn check(&self) -> Result<()> {
        let mut limits = limits_of_process();
        if self.bytes > ALWAYS_FITS {
            limits.extend(limits_of_system());
        } else if limits.is_empty() {
            return Ok(());
        }
        let used = Usage::now();
        match limits.into_iter().min_by_key(|limit| limit.room(&used, self.threads)) {
            Some(limit) if self.with_margin() > limit.room(&used, self.threads) => Err(self.refusal(limit, &used)),
            _ => Ok(()),
        }
    }

    /// The error for work whose memory the system has denied, although no known limit forbids it.
    pub fn denied(&self) -> Error {
        let (work, needed, remedy) = (self.work, at_least(self.peak()), &self.remedy);
        Error::setting(message!(
            "{work} needs about {needed} of memory, which the system denies; free some, or {remedy}"
        ))
    }

    /// The most that the process will hold, with what it holds already where the system says how much that is.
    pub fn peak(&self) -> usize {
        Usage::now().resident.saturating_add(self.with_margin())
    }

    fn with_margin(&self) -> usize {
        self.bytes.saturating_add(MARGIN)
    }

    fn refusal(&self, limit: Limit, used: &Usage) -> Error {
        let needed = at_least(used.resident.saturating_add(self.with_margin()));
        let allowed = at_most(used.resident + limit.room(used, self.threads));
        let least = limit.taken(used, self.threads).saturating_add(self.with_margin());
        let enough = at_least(least.saturating_add(least / 5));
        let of_process = |flag| format!("`ulimit {flag}` leaves it only {allowed}; raise that limit to {enough}");
        let cause = match limit.kind {
            Kind::Machine => format!("the machine has only {allowed}; use a larger one"),
            Kind::ControlGroup => format!("its container or job may use only {allowed}; ask for {enough}"),
            Kind::AddressSpace => of_process("-v"),
            Kind::Data => of_process("-d"),
        };
        Error::setting(message!("{} needs about {needed} of memory, but {cause}, or {}", self.work, self.remedy))
    }
}

/// The most that this process may hold: the least of the machine's memory, a container's or a job's, and what the process's
/// own limits leave. It is `None` if the system says nothing of any.
pub fn limit() -> Option<usize> {
    const USUAL_THREADS: usize = 2;
    let used = Usage::now();
    let limits = limits_of_system().into_iter().chain(limits_of_process());
    limits.map(|limit| used.resident + limit.room(&used, USUAL_THREADS)).min()
}

/// Whether the address space is limited, and each thread's heap would take a share of it for want of [`MOST_HEAPS`].
pub fn heaps_waste_a_limit() -> bool {
    let is_limited = limits_of_process().iter().any(|limit| matches!(limit.kind, Kind::AddressSpace));
    is_limited && heaps(1) > 0 && std::env::var_os(MOST_HEAPS).is_none()
}

/// A need is rounded up and a limit down, so that the two never look equal.
fn at_least(bytes: usize) -> String {
    size(bytes, usize::div_ceil)
}

fn at_most(bytes: usize) -> String {
    size(bytes, |bytes, unit| bytes / unit)
}

fn size(bytes: usize, in_units: fn(usize, usize) -> usize) -> String {
    match in_units(bytes, MEGABYTE) {
        megabytes @ ..MANY_MEGABYTES => format!("{megabytes} MB"),
        _ => format!("{:.1} GB", in_units(bytes, 100 * MEGABYTE) as f64 / 10.0),
    }
}

/// What the process has taken so far, by each of the measures that can be limited. Only Linux says.
struct Usage {
    resident: usize,
    address_space: usize,
    data: usize,
}

impl Usage {
    fn now() -> Self {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let kilobytes = |key: &str| {
            status.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse::<usize>().ok())
        };
        let [resident, address_space, data] =
            ["VmRSS:", "VmSize:", "VmData:"].map(|key| kilobytes(key).unwrap_or(0) << 10);
        Self { resident, address_space, data }
    }
}

#[derive(Clone, Copy)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
enum Kind {
    Machine,
    ControlGroup,
    AddressSpace,
    Data,
}

#[derive(Clone, Copy)]
struct Limit {
    kind: Kind,
    bytes: usize,
}

impl Limit {
    fn new(kind: Kind, bytes: u64) -> Self {
        Self { kind, bytes: usize::try_from(bytes).unwrap_or(usize::MAX) }
    }

    /// What counts against it, once this many more threads have started.
    fn taken(self, used: &Usage, threads: usize) -> usize {
        match self.kind {
            Kind::Machine | Kind::ControlGroup => used.resident,
            Kind::AddressSpace => used.address_space + threads * THREAD_STACK + heaps(threads) * THREAD_HEAP,
            Kind::Data => used.data + threads * THREAD_STACK,
        }
    }

    /// What is then left.
    fn room(self, used: &Usage, threads: usize) -> usize {
        let left = |threads| self.bytes.saturating_sub(self.taken(used, threads));
        // Small work starts few threads, and they share a heap once address space runs short.
        left(threads).max(left(0).min(THREAD_HEAP))
    }
}

/// The heaps that the allocator would like for this many new threads.
fn heaps(threads: usize) -> usize {
    let most = std::env::var(MOST_HEAPS).ok().and_then(|most| most.parse::<usize>().ok()?.checked_sub(1));
    if cfg!(target_env = "gnu") { threads.min(most.unwrap_or(threads)) } else { 0 }
}

fn limits_of_system() -> Vec<Limit> {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    // Zero means that the system doesn't say.
    let of_machine =
        Some(system.total_memory()).filter(|&total| total > 0).map(|total| Limit::new(Kind::Machine, total));
    let of_groups = of_control_groups().into_iter().map(|bytes| Limit::new(Kind::ControlGroup, bytes));
    of_machine.into_iter().chain(of_groups).collect()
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

/// Those of `ulimit -v` and `ulimit -d`.
#[cfg(target_os = "linux")]
fn limits_of_process() -> Vec<Limit> {
    use rustix::process::{Resource, getrlimit};
    let limit = |(kind, resource)| Some(Limit::new(kind, getrlimit(resource).current?));
    [(Kind::AddressSpace, Resource::As), (Kind::Data, Resource::Data)].into_iter().filter_map(limit).collect()
}

#[cfg(not(target_os = "linux"))]
fn limits_of_process() -> Vec<Limit> {
    Vec::new()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_need_just_over_a_limit_reads_as_more() {
        assert_eq!([at_least(107_000_001), at_most(107_000_000)], ["108 MB", "107 MB"]);
        assert_eq!([at_least(25_010_000_000), at_most(25_000_000_001)], ["25.1 GB", "25.0 GB"]);
    }
}
