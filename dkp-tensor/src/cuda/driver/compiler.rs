//! Compiles kernels for the GPU with NVRTC, unless an earlier command has, and keeps them for the life of the process.

use super::card::{OLDEST_CUDA, dotted};
use super::nvrtc::Nvrtc;
use super::{Card, check};
use crate::cuda::cache::Cache;
use crate::cuda::kernels::Kernel;
use crate::{Error, Precision, Result};
use cudarc::driver::sys as driver;
use rayon::prelude::*;
use std::collections::{BTreeSet, HashMap};
use std::ffi::{CStr, CString};
use std::ptr::null_mut;

/// Each module costs the time of its shared source, and each is compiled by one thread.
const KERNELS_A_MODULE: usize = 12;
const STANDARD: &CStr = c"-std=c++17";

/// A kernel that is ready to launch.
#[derive(Clone, Copy)]
pub(in crate::cuda) struct Function(pub(super) driver::CUfunction);

// SAFETY: a function may be launched from any thread on which its context is current.
unsafe impl Send for Function {}

/// The kernels that have been compiled, by name and by whether they are in double precision.
pub(super) type Loaded = HashMap<(String, bool), Function>;

/// The version of NVRTC. Refuses one that is missing, or that cannot serve a driver for this version of CUDA.
pub(super) fn check_library(driver: (i32, i32)) -> Result<(i32, i32)> {
    let version = Nvrtc::get()?.version();
    if version >= OLDEST_CUDA && version.0 <= driver.0 {
        return Ok(version);
    }
    let [found, oldest, driver] = [version, OLDEST_CUDA, driver].map(dotted);
    Err(Error::Device(format!("NVRTC is of CUDA {found}; install one from {oldest} up to the driver's {driver}")))
}

impl Card {
    /// The function of each kernel. Those that are new are compiled, on all cores.
    pub fn functions<'a>(
        &self,
        kernels: &BTreeSet<&'a Kernel>,
        precision: Precision,
    ) -> Result<HashMap<&'a Kernel, Function>> {
        let key = |kernel: &Kernel| (kernel.name.clone(), precision.is_double());
        let new: Vec<&Kernel> = {
            let shared = self.lock()?;
            kernels.iter().copied().filter(|kernel| !shared.loaded.contains_key(&key(kernel))).collect()
        };
        let families = new.chunk_by(|a, b| a.family == b.family);
        let modules: Vec<&[&Kernel]> = families.flat_map(|family| family.chunks(KERNELS_A_MODULE)).collect();
        let code = |kernels: &&[&Kernel]| self.code(kernels[0].family.source(kernels, precision));
        let codes = modules.par_iter().map(code).collect::<Result<Vec<_>>>()?;

        let mut shared = self.lock()?;
        for (kernels, code) in modules.into_iter().zip(codes) {
            let mut module = null_mut();
            // SAFETY: `code` is a whole module, which the driver copies.
            check(unsafe { driver::cuModuleLoadData(&mut module, code.as_ptr().cast()) }, "load its kernels")?;
            for kernel in kernels {
                let (name, mut function) = (c_string(kernel.name.clone()), null_mut());
                // SAFETY: the module is loaded, and the call reads the name and writes one handle.
                check(unsafe { driver::cuModuleGetFunction(&mut function, module, name.as_ptr()) }, "find a kernel")?;
                shared.loaded.insert(key(kernel), Function(function));
            }
        }
        Ok(kernels.iter().map(|&kernel| (kernel, shared.loaded[&key(kernel)])).collect())
    }

    /// The machine code of a module, from the cache if it is there.
    fn code(&self, source: String) -> Result<Vec<u8>> {
        let Some(cache) = Cache::of_user() else { return compile(source, self.capability) };
        let key = format!("{:?} {:?} {STANDARD:?}\n{source}", self.compiler_version, self.capability);
        cache
            .read(&key)
            .map_or_else(|| compile(source, self.capability).inspect(|code| drop(cache.write(&key, code))), Ok)
    }
}

/// Machine code for a GPU of this capability.
fn compile(source: String, (major, minor): (i32, i32)) -> Result<Vec<u8>> {
    let architecture = c_string(format!("-arch=sm_{major}{minor}"));
    Nvrtc::get()?.compile(&c_string(source), &[&architecture, STANDARD]).map_err(|cause| {
        Error::Device(format!(
            "NVRTC could not compile for compute capability {major}.{minor} ({cause}); install the CUDA version that \
             goes with the driver"
        ))
    })
}

fn c_string(text: String) -> CString {
    CString::new(text).expect("generated source holds no NUL")
}
