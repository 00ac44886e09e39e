//! A program's memory on the GPU, and the stream on which all work on it is queued.

use super::{Card, Graph, check};
use crate::{Error, Result};
use cudarc::driver::sys::{self, CUresult, CUstream_flags};
use std::ops::Range;

/// A queue of work, which waits for no other.
pub(super) struct Stream(pub sys::CUstream);

// SAFETY: a stream may be used from any thread on which its context is current.
unsafe impl Send for Stream {}

impl Stream {
    pub fn new() -> Result<Self> {
        let mut stream = std::ptr::null_mut();
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: it writes one handle.
        check(unsafe { sys::cuStreamCreate(&mut stream, flags) }, "make a stream")?;
        Ok(Self(stream))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the handle is this stream's own, and the driver lets queued work finish.
        unsafe { sys::cuStreamDestroy_v2(self.0) };
    }
}

pub(in crate::cuda) struct Memory {
    card: &'static Card,
    base: u64,
    stream: Stream,
}

impl Card {
    /// Refuses more than the GPU has free.
    pub fn check_memory(&self, bytes: usize) -> Result<()> {
        self.bind()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: it writes two sizes.
        check(unsafe { sys::cuMemGetInfo_v2(&mut free, &mut total) }, "say how much memory it has")?;
        if bytes <= free {
            return Ok(());
        }
        let [needed, free, total] = [bytes, free, total].map(|bytes| bytes as f64 / 1e9);
        Err(Error::Device(format!(
            "this needs about {needed:.1} GB of memory on the {}, which has {free:.1} of its {total:.1} free; use fewer \
             inducing points, layers, draws or rows at once",
            self.name
        )))
    }

    pub fn allocate(&'static self, bytes: usize) -> Result<Memory> {
        let _alone = self.lock()?;
        self.check_memory(bytes)?;
        let (stream, mut base) = (Stream::new()?, 0);
        // SAFETY: it writes one address.
        match unsafe { sys::cuMemAlloc_v2(&mut base, bytes) } {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => return Err(Error::OutOfMemory { bytes }),
            result => check(result, "allocate memory")?,
        }
        Ok(Memory { card: self, base, stream })
    }
}

impl Memory {
    pub fn base(&self) -> u64 {
        self.base
    }

    pub fn clear(&self, bytes: Range<usize>) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.card.bind()?;
        // SAFETY: it touches no memory of the host's.
        check(
            unsafe { sys::cuMemsetD8Async(self.base + bytes.start as u64, 0, bytes.len(), self.stream.0) },
            "clear memory",
        )
    }

    pub fn upload(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.card.bind()?;
        let to = self.base + offset as u64;
        // SAFETY: it reads only `bytes`. They are pageable, so the driver has staged them by the time that it returns.
        check(unsafe { sys::cuMemcpyHtoDAsync_v2(to, bytes.as_ptr().cast(), bytes.len(), self.stream.0) }, "take data")
    }

    /// Waits for all queued work, and copies what it left at `offset`.
    pub fn download(&self, offset: usize, into: &mut [u8]) -> Result<()> {
        self.card.bind()?;
        let from = self.base + offset as u64;
        // SAFETY: it writes only `into`, which stays borrowed until the stream has finished.
        let copied = unsafe { sys::cuMemcpyDtoHAsync_v2(into.as_mut_ptr().cast(), from, into.len(), self.stream.0) };
        self.finish()?;
        check(copied, "give results")
    }

    pub fn replay(&self, graph: &Graph) -> Result<()> {
        self.card.bind()?;
        // SAFETY: both handles are alive, and a graph holds no address on the host.
        check(unsafe { sys::cuGraphLaunch(graph.0, self.stream.0) }, "start its work")
    }

    /// Waits for all queued work.
    pub fn finish(&self) -> Result<()> {
        self.card.bind()?;
        // SAFETY: the stream is alive.
        check(unsafe { sys::cuStreamSynchronize(self.stream.0) }, "finish its work")
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let _alone = self.card.lock();
        // A GPU that has failed keeps its memory until the process ends, and there is nobody to tell.
        drop(self.finish());
        // SAFETY: the allocation is this one's own, and no work on it is left.
        unsafe { sys::cuMemFree_v2(self.base) };
    }
}
