//! Work on the host that threads share.

/// Does `work` on each of the `parts`, the first on this thread and every other on one of its own. The results are in their order.
pub(crate) fn side_by_side<Part: Send, T: Send>(
    mut parts: impl Iterator<Item = Part>,
    work: impl Fn(Part) -> T + Sync,
) -> Vec<T> {
    let (own, work) = (parts.next(), &work);
    std::thread::scope(|scope| {
        let others = Vec::from_iter(parts.map(|part| scope.spawn(move || work(part))));
        let joined =
            others.into_iter().map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        own.map(work).into_iter().chain(joined).collect()
    })
}
