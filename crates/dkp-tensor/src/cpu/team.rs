//! Spreads tasks over threads. The calling thread works too.

use crate::{Error, Result};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

/// How often a waiting thread checks before it starts to offer its core to others.
const SPINS: usize = 2_000;

pub(super) fn wait_until(ready: impl Fn() -> bool) {
    for attempt in (0..).take_while(|_| !ready()) {
        if attempt < SPINS { std::hint::spin_loop() } else { std::thread::yield_now() }
    }
}

pub(super) struct Team<W> {
    pub workers: Vec<W>,
    pool: Option<rayon::ThreadPool>,
}

/// Counts a task as done however it ends, so that a panic cannot leave the other threads waiting.
struct Finished<'a>(&'a AtomicUsize);

impl Drop for Finished<'_> {
    fn drop(&mut self) {
        self.0.fetch_add(1, Ordering::Release);
    }
}

impl<W: Send> Team<W> {
    pub fn new(workers: Vec<W>) -> Result<Self> {
        let helpers = workers.len() - 1;
        let pool = (helpers > 0).then(|| rayon::ThreadPoolBuilder::new().num_threads(helpers).build()).transpose();
        let pool = pool.map_err(|cause| Error::Unavailable(format!("cannot start threads: {cause}; ask for fewer")))?;
        Ok(Self { workers, pool })
    }

    /// Runs `task(worker, stage, index)` once for each index below each stage's count. A stage starts when the one
    /// before is done. The error is that of the first task that failed, whichever thread met it.
    ///
    /// Threads are woken once, and wait between stages by spinning: a stage can be shorter than a wake-up.
    pub fn run(&mut self, stages: &[usize], task: impl Fn(&mut W, usize, usize) -> Result<()> + Sync) -> Result<()> {
        let (next, done, failure) = (AtomicUsize::new(0), AtomicUsize::new(0), Mutex::new(None::<(usize, Error)>));
        let failure = || failure.lock().unwrap_or_else(PoisonError::into_inner);
        let wait_for = |count: usize| wait_until(|| done.load(Ordering::Acquire) >= count);
        let work = |worker: &mut W| {
            let (mut first, mut claim) = (0, next.fetch_add(1, Ordering::Relaxed));
            for (stage, &count) in stages.iter().enumerate() {
                while claim < first + count {
                    wait_for(first);
                    let _finished = Finished(&done);
                    let abandoned = failure().as_ref().is_some_and(|&(failed, _)| failed < claim);
                    if !abandoned && let Err(error) = task(worker, stage, claim - first) {
                        let mut failure = failure();
                        if failure.as_ref().is_none_or(|&(failed, _)| claim < failed) {
                            *failure = Some((claim, error));
                        }
                    }
                    claim = next.fetch_add(1, Ordering::Relaxed);
                }
                first += count;
            }
        };
        let (own, others) = self.workers.split_at_mut(1);
        let helpers = stages.iter().max().map_or(0, |widest| widest.saturating_sub(1));
        match &self.pool {
            Some(pool) if helpers > 0 => pool.in_place_scope(|scope| {
                others.iter_mut().take(helpers).for_each(|worker| scope.spawn(|_| work(worker)));
                work(&mut own[0]);
                wait_for(stages.iter().sum());
            }),
            _ => work(&mut own[0]),
        }
        failure().take().map_or(Ok(()), |(_, error)| Err(error))
    }
}
