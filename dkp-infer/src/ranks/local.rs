//! Ranks that are threads of one process, so that sharing can be tested with no MPI.

use super::meeting::{Ranks, Transport};
use std::sync::{Arc, Barrier, PoisonError, RwLock};

struct Board {
    /// What each rank has brought to this sum.
    terms: RwLock<Vec<Vec<f64>>>,
    barrier: Barrier,
}

struct Local {
    rank: usize,
    board: Arc<Board>,
}

impl Transport for Local {
    fn sum(&self, values: &mut [f64]) {
        self.board.terms.write().unwrap_or_else(PoisonError::into_inner)[self.rank] = values.to_vec();
        self.board.barrier.wait();
        values.fill(0.0);
        for term in self.board.terms.read().unwrap_or_else(PoisonError::into_inner).iter() {
            values.iter_mut().zip(term).for_each(|(total, value)| *total += value);
        }
        self.board.barrier.wait();
    }
}

impl Ranks {
    /// Ranks for as many threads.
    #[doc(hidden)]
    pub fn local(count: usize) -> Vec<Self> {
        let board = Arc::new(Board { terms: RwLock::new(vec![Vec::new(); count]), barrier: Barrier::new(count) });
        (0..count).map(|rank| Self::new(rank, count, count, Local { rank, board: board.clone() })).collect()
    }
}
