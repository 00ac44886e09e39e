//! The threads on which the chains run. Each chain has its own seed, so its draws never depend on which thread has it.

use super::chain::{Chain, Transition, Tuning, failure};
use super::log_joint::LogJoint;
use dkp_core::{Error, Result};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;

/// How many steps a chain may be ahead of the slowest.
const LEAD: usize = 256;

/// Chains that run until this is dropped.
pub(super) struct Workers {
    chains: Vec<Receiver<Result<Transition>>>,
    threads: Vec<JoinHandle<()>>,
}

/// A chain that has not begun.
struct Job {
    number: u64,
    density: LogJoint,
    sender: SyncSender<Result<Transition>>,
}

impl Workers {
    /// Starts a chain on each density.
    pub fn start(densities: Vec<LogJoint>, tuning: Tuning, threads: usize) -> Result<Self> {
        let mut workers = Self { chains: Vec::new(), threads: Vec::new() };
        let threads = threads.min(densities.len());
        let mut shares: Vec<Vec<Job>> = (0..threads).map(|_| Vec::new()).collect();
        for (number, density) in densities.into_iter().enumerate() {
            let (sender, receiver) = sync_channel(LEAD);
            shares[number % threads].push(Job { number: number as u64, density, sender });
            workers.chains.push(receiver);
        }
        for jobs in shares {
            let thread = std::thread::Builder::new().spawn(move || work(jobs, tuning));
            let no_thread =
                |cause| Error::Setting(format!("a chain's thread could not start ({cause}); use fewer threads"));
            workers.threads.push(thread.map_err(no_thread)?);
        }
        Ok(workers)
    }

    /// The next step of every chain.
    pub fn next(&self) -> Result<Vec<Transition>> {
        self.chains.iter().map(|chain| chain.recv().map_err(|_| failure("its thread has ended"))?).collect()
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        // A thread ends when it finds that no one listens.
        self.chains.clear();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

/// Moves each of one thread's chains in turn.
fn work(jobs: Vec<Job>, tuning: Tuning) {
    let mut chains = Vec::new();
    for Job { number, density, sender } in jobs {
        match Chain::new(number, density, tuning) {
            Ok(chain) => chains.push((chain, sender)),
            Err(error) => return drop(sender.send(Err(error))),
        }
    }
    loop {
        for (chain, sender) in &mut chains {
            let transition = chain.advance();
            let has_failed = transition.is_err();
            if sender.send(transition).is_err() || has_failed {
                return;
            }
        }
    }
}
