//! Spreads tasks over threads. The calling thread works too.

use crate::{Error, Result};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

pub(super) struct Team<W> {
    pub workers: Vec<W>,
    pool: Option<rayon::ThreadPool>,
}

impl<W: Send> Team<W> {
    pub fn new(workers: Vec<W>) -> Result<Self> {
        let helpers = workers.len() - 1;
        let pool = (helpers > 0).then(|| rayon::ThreadPoolBuilder::new().num_threads(helpers).build()).transpose();
        let pool = pool.map_err(|cause| Error::Unavailable(format!("cannot start threads: {cause}; ask for fewer")))?;
        Ok(Self { workers, pool })
    }

    /// Runs each task once, and returns the error of the first that failed, whichever thread met it.
    pub fn run(&mut self, tasks: usize, task: impl Fn(&mut W, usize) -> Result<()> + Sync) -> Result<()> {
        let (next, failure) = (AtomicUsize::new(0), Mutex::new(None::<(usize, Error)>));
        let work = |worker: &mut W| {
            let claims = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            for index in claims.take_while(|&index| index < tasks) {
                if let Err(error) = task(worker, index) {
                    let mut failure = failure.lock().unwrap_or_else(PoisonError::into_inner);
                    if failure.as_ref().is_none_or(|(first, _)| index < *first) {
                        *failure = Some((index, error));
                    }
                }
            }
        };
        let (own, others) = self.workers.split_at_mut(1);
        match &self.pool {
            Some(pool) if tasks > 1 => pool.in_place_scope(|scope| {
                others.iter_mut().take(tasks - 1).for_each(|worker| scope.spawn(|_| work(worker)));
                work(&mut own[0]);
            }),
            _ => work(&mut own[0]),
        }
        failure.into_inner().unwrap_or_else(PoisonError::into_inner).map_or(Ok(()), |(_, error)| Err(error))
    }
}
