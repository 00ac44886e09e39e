//! Sums over the system's MPI.

use super::launch::check_company;
use super::meeting::{Place, Ranks, Transport};
use dkp_core::{Device, Error, Result};
use mpi::collective::SystemOperation;
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};
use std::sync::{Arc, Mutex, PoisonError, Weak};

/// MPI counts in 32 bits, and this also bounds the copy that is sent.
const MOST_AT_ONCE: usize = 1 << 20;
/// The exit code of a program that has panicked.
const PANICKED: i32 = 101;

struct World {
    /// What is being sent. Its lock also lets one thread at a time into MPI.
    outgoing: Mutex<Vec<f64>>,
    /// Ends MPI when it is dropped. There is none if the program began MPI by itself.
    _universe: Option<Universe>,
}

pub(super) fn join() -> Result<Ranks> {
    static JOINED: Mutex<Weak<Place>> = Mutex::new(Weak::new());
    let mut joined = JOINED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(place) = joined.upgrade() {
        return Ok(Ranks(place));
    }
    if mpi::environment::is_finalized() {
        return Err(Error::Setting("MPI cannot begin again once it has ended; keep the first `Ranks`".into()));
    }
    let universe = mpi::initialize_with_threading(mpi::Threading::Serialized).map(|(universe, _)| universe);
    let world = SimpleCommunicator::world();
    check_company(world.size() as usize, |name| std::env::var(name).ok())?;
    let machine = world.split_shared(world.rank());
    Device::prefer_card(machine.rank() as usize);

    let transport = World { outgoing: Mutex::default(), _universe: universe };
    let ranks = Ranks::new(world.rank() as usize, world.size() as usize, machine.size() as usize, transport);
    *joined = Arc::downgrade(&ranks.0);
    Ok(ranks)
}

impl Transport for World {
    fn sum(&self, values: &mut [f64]) {
        let mut outgoing = self.outgoing.lock().unwrap_or_else(PoisonError::into_inner);
        for part in values.chunks_mut(MOST_AT_ONCE) {
            part[..].clone_into(&mut outgoing);
            SimpleCommunicator::world().all_reduce_into(&outgoing[..], part, SystemOperation::sum());
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        // An orderly end would wait for ranks that are waiting for this one.
        if std::thread::panicking() {
            SimpleCommunicator::world().abort(PANICKED);
        }
    }
}
