//! Records launches on several streams as one graph.

use super::blas::{Blas, Multiplication};
use super::memory::Stream;
use super::{Card, Function, check};
use crate::Result;
use crate::cuda::kernels::THREADS;
use cudarc::driver::sys::{self, CUevent_flags, CUstreamCaptureMode};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::{null_mut, without_provenance_mut};

/// Work that is ready to be replayed.
pub(in crate::cuda) struct Graph(pub(super) sys::CUgraphExec);

// SAFETY: a graph may be used from any thread, by one at a time.
unsafe impl Send for Graph {}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the handle is this graph's own, and the driver lets a replay finish.
        unsafe { sys::cuGraphExecDestroy(self.0) };
    }
}

/// A point in a lane, for others to wait for.
pub(in crate::cuda) struct Event(sys::CUevent);

impl Event {
    fn after(stream: sys::CUstream) -> Result<Self> {
        let mut handle = null_mut();
        // SAFETY: it writes one handle.
        check(unsafe { sys::cuEventCreate(&mut handle, CUevent_flags::CU_EVENT_DISABLE_TIMING as u32) }, RECORD)?;
        let event = Self(handle);
        // SAFETY: both handles are alive.
        check(unsafe { sys::cuEventRecord(event.0, stream) }, RECORD)?;
        Ok(event)
    }

    fn delay(&self, stream: sys::CUstream) -> Result<()> {
        // SAFETY: both handles are alive.
        check(unsafe { sys::cuStreamWaitEvent(stream, self.0, 0) }, RECORD)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the handle is this event's own. A wait for it keeps what it needs.
        unsafe { sys::cuEventDestroy_v2(self.0) };
    }
}

const RECORD: &str = "record a graph";

/// An open recording. Each lane is a stream, and lane zero is the one on which it began.
pub(in crate::cuda) struct Capture<'a> {
    blas: &'a Blas,
    origin: &'a Stream,
    start: Event,
    others: &'a mut BTreeMap<usize, Stream>,
}

impl Card {
    /// The graph of all that `record` launches. It must [`join`](Capture::join) its lanes.
    pub fn capture(&self, record: impl FnOnce(&mut Capture<'_>) -> Result<()>) -> Result<Graph> {
        let shared = self.lock()?;
        let (origin, mut others) = (Stream::new()?, BTreeMap::new());
        // In this mode, other threads can go on with their own work.
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the stream is alive, and is not the default one.
        check(unsafe { sys::cuStreamBeginCapture_v2(origin.0, mode) }, RECORD)?;
        let recorded = Event::after(origin.0)
            .and_then(|start| record(&mut Capture { blas: &shared.blas, origin: &origin, start, others: &mut others }));

        let (mut description, mut graph) = (null_mut(), null_mut());
        // SAFETY: each call writes one handle, and the description is used only while it is alive.
        unsafe {
            let ended = check(sys::cuStreamEndCapture(origin.0, &mut description), RECORD);
            let made = recorded
                .and(ended)
                .and_then(|()| check(sys::cuGraphInstantiateWithFlags(&mut graph, description, 0), "prepare a graph"));
            if !description.is_null() {
                sys::cuGraphDestroy(description);
            }
            made.map(|()| Graph(graph))
        }
    }
}

impl Capture<'_> {
    /// A lane's stream, which enters the recording by waiting for its start.
    fn stream(&mut self, lane: usize) -> Result<sys::CUstream> {
        if lane == 0 {
            return Ok(self.origin.0);
        }
        if !self.others.contains_key(&lane) {
            let stream = Stream::new()?;
            self.start.delay(stream.0)?;
            self.others.insert(lane, stream);
        }
        Ok(self.others[&lane].0)
    }

    /// The end of a lane's work so far.
    pub fn mark(&mut self, lane: usize) -> Result<Event> {
        Event::after(self.stream(lane)?)
    }

    pub fn wait(&mut self, lane: usize, event: &Event) -> Result<()> {
        event.delay(self.stream(lane)?)
    }

    /// Makes lane zero wait for all the others.
    pub fn join(&mut self) -> Result<()> {
        self.others.values().try_for_each(|stream| Event::after(stream.0)?.delay(self.origin.0))
    }

    /// Launches a kernel whose struct of arguments is `words`.
    pub fn launch(
        &mut self,
        lane: usize,
        function: Function,
        blocks: usize,
        shared_bytes: usize,
        words: &mut [u64],
    ) -> Result<()> {
        let stream = self.stream(lane)?;
        let mut size = size_of_val(words);
        let mut extra: [*mut c_void; 5] = [
            without_provenance_mut(sys::CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT as usize),
            words.as_mut_ptr().cast(),
            without_provenance_mut(sys::CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT as usize),
            (&raw mut size).cast(),
            without_provenance_mut(sys::CU_LAUNCH_PARAM_END_AS_INT as usize),
        ];
        let [blocks, threads, shared_bytes] = [blocks, THREADS, shared_bytes].map(|count| count as u32);
        // SAFETY: the driver copies `size` bytes of `words` before it returns, and modules are never unloaded.
        let result = unsafe {
            sys::cuLaunchKernel(
                function.0,
                blocks,
                1,
                1,
                threads,
                1,
                1,
                shared_bytes,
                stream,
                null_mut(),
                extra.as_mut_ptr(),
            )
        };
        check(result, "launch a kernel")
    }

    pub fn multiply(&mut self, lane: usize, multiplication: &Multiplication) -> Result<()> {
        let stream = self.stream(lane)?;
        self.blas.multiply(stream, multiplication)
    }
}
