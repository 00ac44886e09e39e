//! Compiles kernels for the card with NVRTC, unless an earlier command has, and keeps them for the life of the process.

use super::card::{OLDEST_CUDA, dotted, missing};
use super::{Card, check};
use crate::cuda::cache::Cache;
use crate::cuda::kernels::Kernel;
use crate::{Error, Precision, Result};
use cudarc::driver::sys as driver;
use cudarc::nvrtc::sys::{self, nvrtcResult};
use rayon::prelude::*;
use std::collections::{BTreeSet, HashMap};
use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};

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
    // SAFETY: this runs the library's own initialisers, which is what using it means.
    if !unsafe { sys::is_culib_present() } {
        return Err(missing("NVRTC", "libnvrtc"));
    }
    let mut version = (0, 0);
    // SAFETY: the library is loaded, and the call writes two integers.
    unsafe { sys::nvrtcVersion(&mut version.0, &mut version.1) };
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

/// Machine code for a card of this capability.
fn compile(source: String, (major, minor): (i32, i32)) -> Result<Vec<u8>> {
    let (source, architecture) = (c_string(source), c_string(format!("-arch=sm_{major}{minor}")));
    let options = [architecture.as_ptr(), STANDARD.as_ptr()];
    let (mut program, mut size) = (null_mut(), 0);
    // SAFETY: NVRTC is loaded and thread-safe. The strings outlive the program, and each buffer has the size that NVRTC
    // has just asked for. A program that could not be made is null, which every later call refuses.
    unsafe {
        sys::nvrtcCreateProgram(&mut program, source.as_ptr(), c"dkp.cu".as_ptr(), 0, null(), null());
        let status = sys::nvrtcCompileProgram(program, options.len() as i32, options.as_ptr());
        let outcome = if status == nvrtcResult::NVRTC_SUCCESS {
            sys::nvrtcGetCUBINSize(program, &mut size);
            let mut code = vec![0_u8; size];
            sys::nvrtcGetCUBIN(program, code.as_mut_ptr().cast());
            Ok(code)
        } else {
            sys::nvrtcGetProgramLogSize(program, &mut size);
            let mut log = vec![0_u8; size + 1];
            sys::nvrtcGetProgramLog(program, log.as_mut_ptr().cast());
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            Err(Error::Device(format!(
                "NVRTC could not compile for compute capability {major}.{minor} ({status:?}: {}); install the CUDA \
                 version that goes with the driver",
                log.lines().find(|line| line.contains("error")).unwrap_or_default()
            )))
        };
        sys::nvrtcDestroyProgram(&mut program);
        outcome
    }
}

fn c_string(text: String) -> CString {
    CString::new(text).expect("generated source holds no NUL")
}
