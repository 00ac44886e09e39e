//! The exchanges between processes that train one model.
//!
//! They pass only sums. Every exchange begins with a [`Meeting`], which always has the same shape. So a rank that fails can
//! say so at whichever meeting the others come to next, and none is left waiting.

use dkp_core::wording::Part;
use dkp_core::{Error, Message, Result, message};
use ndarray::Array2;
use std::panic::RefUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

/// What carries sums between the ranks.
pub(super) trait Transport: Send + Sync + RefUnwindSafe {
    /// Replaces each value by its sum over all ranks, which call this with as many values.
    fn sum(&self, values: &mut [f64]);
}

/// This process's place among several that share each step of a fit. Every one of them makes the same calls, on the same data.
///
/// ```no_run
/// use dkp_models::prelude::*;
///
/// let ranks = Ranks::mpi()?;
/// let fit = || {
///     let data = Table::open("train.csv")?.dataset(&Columns::targets(["y"]).on_disk())?;
///     let fitted = FitOptions::default().model(Family::Dwp).ranks(ranks.clone()).fit(&data)?;
///     if ranks.is_first() { fitted.save("model.dkp") } else { Ok(()) }
/// };
/// ranks.conclude(fit())?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Ranks(pub(super) Arc<Place>);

pub(super) struct Place {
    rank: usize,
    count: usize,
    /// The ranks on this machine.
    neighbours: usize,
    transport: Box<dyn Transport>,
    /// Whether all ranks know of an error that ends the run, and so will meet no more.
    has_ended: AtomicBool,
}

/// What a rank brings to a meeting.
#[derive(Default)]
struct Meeting<'a> {
    error: Option<&'a Error>,
    /// Whether the run can go on after that error.
    can_recover: bool,
    value: f64,
}

impl Ranks {
    pub(super) fn new(rank: usize, count: usize, neighbours: usize, transport: impl Transport + 'static) -> Self {
        Self(Arc::new(Place { rank, count, neighbours, transport: Box::new(transport), has_ended: false.into() }))
    }

    /// This process's number, from zero.
    pub fn rank(&self) -> usize {
        self.0.rank
    }

    /// The number of processes.
    pub fn count(&self) -> usize {
        self.0.count
    }

    /// Whether this is rank 0, which alone should print and write.
    pub fn is_first(&self) -> bool {
        self.rank() == 0
    }

    /// `result`, or the first error of any rank. Call it last, on every rank, so that one which has failed by itself ends the others.
    pub fn conclude<T>(&self, result: Result<T>) -> Result<T> {
        if self.0.has_ended.load(SeqCst) {
            return result;
        }
        self.meet(Meeting { error: result.as_ref().err(), ..Meeting::default() })?;
        result
    }

    /// Whether it holds on any rank. Every rank must ask.
    pub fn any(&self, holds: bool) -> Result<bool> {
        Ok(self.meet(Meeting { value: holds.into(), ..Meeting::default() })? > 0.0)
    }

    /// Rank 0's span of time.
    pub(crate) fn first_time(&self, own: Duration) -> Result<Duration> {
        self.of_first(own.as_secs_f64()).map(Duration::from_secs_f64)
    }

    /// Rank 0's matrix, which has as many columns as every other's.
    pub(crate) fn first_matrix(&self, own: Array2<f64>) -> Result<Array2<f64>> {
        let shape = (self.of_first(own.nrows() as f64)? as usize, own.ncols());
        let mut values = if self.is_first() { own.iter().copied().collect() } else { vec![0.0; shape.0 * shape.1] };
        self.sum(Ok(()), &mut values)?;
        Ok(Array2::from_shape_vec(shape, values).expect("there is a value for each entry"))
    }

    /// Refuses to go on unless every rank has rank 0's checksum of each of these things.
    pub(crate) fn require_alike(&self, checksums: &[(&str, u32)]) -> Result<()> {
        for &(what, own) in checksums {
            let is_alike = self.of_first(own.into())? == f64::from(own);
            let difference = || Error::Setting(format!("it differs from rank 0 in {what}; give every rank the same"));
            self.conclude(if is_alike { Ok(()) } else { Err(difference()) })?;
        }
        Ok(())
    }

    /// Sums `values` over the ranks, if each has got its own. A numerical failure of any is that of all, and can be recovered from.
    pub(crate) fn sum(&self, own: Result<()>, values: &mut [f64]) -> Result<()> {
        let can_recover = matches!(own, Err(Error::Numerical(_)));
        self.meet(Meeting { error: own.as_ref().err(), can_recover, value: 0.0 })?;
        self.0.transport.sum(values);
        Ok(())
    }

    /// This rank's share of the machine's cores.
    pub(crate) fn threads(&self) -> usize {
        (std::thread::available_parallelism().map_or(1, usize::from) / self.0.neighbours).max(1)
    }

    fn of_first(&self, own: f64) -> Result<f64> {
        self.meet(Meeting { value: if self.is_first() { own } else { 0.0 }, ..Meeting::default() })
    }

    /// The sum of the values, or the gravest error that any rank has brought.
    fn meet(&self, own: Meeting<'_>) -> Result<f64> {
        if self.0.has_ended.load(SeqCst) {
            return Err(Error::Setting("the ranks have stopped after an error; start them again".into()));
        }
        let is_fatal = own.error.is_some() && !own.can_recover;
        let mut totals = [own.error.is_some().into(), is_fatal.into(), own.value];
        self.0.transport.sum(&mut totals);
        let [failed, fatal, value] = totals;
        if failed == 0.0 {
            return Ok(value);
        }
        let ends = fatal > 0.0;
        self.0.has_ended.store(ends, SeqCst);
        let (rank, message) = self.first_message(own.error.filter(|_| is_fatal == ends));
        let message =
            if failed == self.count() as f64 && rank == 0 { message } else { message!("rank {rank}: {message}") };
        Err(if ends { Error::setting(message) } else { Error::Numerical(message.to_string()) })
    }

    /// The lowest rank that has an error, with its message.
    fn first_message(&self, own: Option<&Error>) -> (usize, Message) {
        let own = own.map(|error| serde_json::json!(Message::of(error).parts()).to_string());
        let mut lengths = vec![0.0; self.count()];
        lengths[self.rank()] = own.as_ref().map_or(0, |message| message.len() + 1) as f64;
        self.0.transport.sum(&mut lengths);

        let rank = lengths.iter().position(|&length| length > 0.0).unwrap_or(0);
        let mut bytes = match own.filter(|_| rank == self.rank()) {
            Some(message) => message.bytes().map(f64::from).collect(),
            None => vec![0.0; (lengths[rank] as usize).saturating_sub(1)],
        };
        self.0.transport.sum(&mut bytes);
        let parts = serde_json::from_slice::<Vec<Part>>(&Vec::from_iter(bytes.iter().map(|&byte| byte as u8)));
        (rank, Message::joined(parts.unwrap_or_default(), ""))
    }
}

impl PartialEq for Ranks {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl std::fmt::Debug for Ranks {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Ranks").field("rank", &self.rank()).field("count", &self.count()).finish()
    }
}
