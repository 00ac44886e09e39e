//! Lets tasks on several threads pass each of some steps in the order of their indices.

use super::team::wait_until;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

pub(super) struct Turns {
    /// By step, the task whose turn it is.
    next: Vec<AtomicUsize>,
    /// Set when a task ends early, since those after it would wait for ever.
    cancelled: AtomicBool,
}

/// Cancels all turns when it is dropped, however the task ends, unless it was [completed](Self::complete).
pub(super) struct Attendance<'a>(&'a Turns);

impl Turns {
    pub fn new(steps: usize) -> Self {
        Self { next: (0..steps).map(|_| AtomicUsize::new(0)).collect(), cancelled: AtomicBool::new(false) }
    }

    pub fn reset(&mut self) {
        self.next.iter_mut().for_each(|next| *next.get_mut() = 0);
        *self.cancelled.get_mut() = false;
    }

    pub fn attend(&self) -> Attendance<'_> {
        Attendance(self)
    }

    /// Runs `action` once all earlier tasks have taken their turn at this step, and never if the run has failed.
    pub fn take(&self, step: usize, task: usize, action: impl FnOnce()) {
        let is_due = || self.next[step].load(Ordering::Acquire) == task;
        wait_until(|| is_due() || self.cancelled.load(Ordering::Relaxed));
        if is_due() {
            action();
            self.next[step].store(task + 1, Ordering::Release);
        }
    }
}

impl Attendance<'_> {
    pub fn complete(self) {
        std::mem::forget(self);
    }
}

impl Drop for Attendance<'_> {
    fn drop(&mut self) {
        self.0.cancelled.store(true, Ordering::Relaxed);
    }
}
