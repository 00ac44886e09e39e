//! The graph that the current thread is recording.

use crate::axes::Extents;
use crate::graph::Graph;
use crate::{Error, Program, Result, Var, plan};
use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering};

thread_local! {
    /// Open recordings, innermost last. A hidden graph is what lets `a + b` need no context.
    static OPEN: RefCell<Vec<Graph>> = const { RefCell::new(Vec::new()) };
}

/// Serial zero is kept for `Var`s made outside any recording.
static NEXT_SERIAL: AtomicU64 = AtomicU64::new(1);

/// Runs `action` on the innermost open graph, if there is one.
pub(crate) fn with_graph<T>(action: impl FnOnce(&mut Graph) -> T) -> Option<T> {
    OPEN.with_borrow_mut(|open| open.last_mut().map(action))
}

/// Names the ops that `record` makes, for errors and profiles.
pub fn labelled<T>(label: &str, record: impl FnOnce() -> T) -> T {
    let outer = with_graph(|graph| {
        graph.labels.push(label.to_owned());
        std::mem::replace(&mut graph.origin.label, graph.labels.len() - 1)
    });
    let result = record();
    with_graph(|graph| graph.origin.label = outer.unwrap_or_default());
    result
}

/// While this is alive, the thread's [`Var`] arithmetic is recorded into its graph.
#[derive(Debug)]
pub struct Recording {
    serial: u64,
    on_one_thread: PhantomData<*const ()>,
}

impl Recording {
    /// Opens a recording of one draw and one chunk.
    #[allow(clippy::new_without_default, reason = "opening a recording is a side effect")]
    pub fn new() -> Self {
        let serial = NEXT_SERIAL.fetch_add(1, Ordering::Relaxed);
        OPEN.with_borrow_mut(|open| open.push(Graph::new(serial)));
        Self { serial, on_one_thread: PhantomData }
    }

    /// Sets how often the program repeats along each axis. Call it before recording anything.
    pub fn repeated(self, draws: usize, chunks: usize) -> Self {
        with_graph(|graph| {
            if draws.checked_mul(chunks).is_none() {
                graph.fail(format!("{draws} draws of {chunks} chunks are more than can be counted; use fewer"));
            }
            graph.extents = Extents { draws: draws.max(1), chunks: chunks.max(1) };
        });
        self
    }

    /// Makes gradients agree with finite differences at fixed noise: [`Var::detach`] does nothing, and Gamma draws
    /// keep their quantile as the shape moves. Slower, and meant for tests.
    pub fn exact_gradients(self) -> Self {
        with_graph(|graph| graph.exact_gradients = true);
        self
    }

    /// Makes [`Var::detach`] do nothing. The terms that it drops have mean zero only under the ELBO.
    pub fn ignoring_detach(self, is_ignored: bool) -> Self {
        with_graph(|graph| graph.ignores_detach = is_ignored);
        self
    }

    /// Gives each random entry a stream of its own, so that a GPU can draw them all at once. The noise is then another
    /// than it would have been, and is still the same on every device.
    pub fn noise_by_entry(self, is_by_entry: bool) -> Self {
        with_graph(|graph| graph.noise_by_entry = is_by_entry);
        self
    }

    /// Gives the program the noise of a larger one's draws and chunks, from these on.
    pub fn starting_at(self, draw: usize, chunk: usize) -> Self {
        with_graph(|graph| graph.earlier = Extents { draws: draw, chunks: chunk });
        self
    }

    /// The first fault so far, if any.
    pub fn check(&self) -> Result<()> {
        with_graph(|graph| graph.error.clone()).flatten().map_or(Ok(()), Err)
    }

    /// Plans the computation of `outputs`, with draws as the unit of parallel work where there are any.
    pub fn finish(self, outputs: &[Var]) -> Result<Program> {
        plan::plan(self.close()?, outputs, false)
    }

    /// Plans the computation of `outputs` for [`Runner::run_chunks`](crate::Runner::run_chunks): what sees no
    /// chunk is kept for every draw, so that any number of rows can stream past it.
    pub fn finish_streaming(self, outputs: &[Var]) -> Result<Program> {
        plan::plan(self.close()?, outputs, true)
    }

    fn close(&self) -> Result<Graph> {
        let graph = OPEN.with_borrow_mut(|open| {
            open.iter().position(|graph| graph.serial == self.serial).map(|position| open.remove(position))
        });
        let mut graph = graph.ok_or_else(|| Error::Unavailable("the recording is closed".into()))?;
        graph.error.take().map_or(Ok(graph), Err)
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        drop(self.close());
    }
}
