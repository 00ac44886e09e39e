//! Finds the libraries and the GPU, once for the process.

use super::blas::Blas;
use super::check;
use super::compiler::{self, Loaded};
use crate::{Error, Result};
use cudarc::driver::sys::{self, CUdevice_attribute, CUresult};
use std::ffi::CStr;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

/// CUDA 12.1 is the first whose kernels can take more than 4 kB of arguments, as a long chain does.
pub(super) const OLDEST_CUDA: (i32, i32) = (12, 1);
/// Turing is the oldest architecture that CUDA 13 compiles for.
const OLDEST_CAPABILITY: (i32, i32) = (7, 5);

/// The first GPU that the driver shows. It stays open until the process ends.
pub(in crate::cuda) struct Card {
    pub name: String,
    pub(super) capability: (i32, i32),
    pub(super) compiler_version: (i32, i32),
    context: Context,
    shared: Mutex<Shared>,
}

/// What only one thread may use at a time. Holding it also keeps allocations apart from another thread's capture.
pub(super) struct Shared {
    pub blas: Blas,
    pub loaded: Loaded,
}

struct Context(sys::CUcontext);

// SAFETY: the driver is thread-safe, and a context may be current on any number of threads.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Card {
    pub fn open() -> Result<&'static Self> {
        static CARD: OnceLock<Result<Card>> = OnceLock::new();
        CARD.get_or_init(Self::find).as_ref().map_err(Error::clone)
    }

    fn find() -> Result<Self> {
        let cuda = start_driver()?;
        let (wanted, mut count) = (crate::device::LOCAL_RANK.get().copied().unwrap_or(0), 0);
        let (mut device, mut name, mut capability) = (0, [0_u8; 256], (0, 0));
        // SAFETY: the driver is loaded, and each call writes only to the place that it is given, within its length.
        unsafe {
            use CUdevice_attribute::{
                CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR as MAJOR,
                CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR as MINOR,
            };
            check(sys::cuDeviceGetCount(&mut count), "be counted")?;
            check(sys::cuDeviceGet(&mut device, (wanted % count.max(1) as usize) as i32), "be found")?;
            check(sys::cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, device), "give its name")?;
            check(sys::cuDeviceGetAttribute(&mut capability.0, MAJOR, device), "give its capability")?;
            check(sys::cuDeviceGetAttribute(&mut capability.1, MINOR, device), "give its capability")?;
        }
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        if capability < OLDEST_CAPABILITY {
            return Err(Error::Device(format!(
                "the {name} is too old: it has compute capability {}, and dkp needs {}; use the CPU",
                dotted(capability),
                dotted(OLDEST_CAPABILITY)
            )));
        }
        let compiler_version = compiler::check_library(cuda)?;

        let mut context = std::ptr::null_mut();
        // SAFETY: as above, and the context is never released.
        unsafe {
            check(sys::cuDevicePrimaryCtxRetain(&mut context, device), "be opened")?;
            check(sys::cuCtxSetCurrent(context), "be opened")?;
        }
        let shared = Mutex::new(Shared { blas: Blas::new()?, loaded: Loaded::default() });
        Ok(Self { name, capability, compiler_version, context: Context(context), shared })
    }

    /// Makes the GPU this thread's, as every other call needs.
    pub(super) fn bind(&self) -> Result<()> {
        // SAFETY: the context lives as long as the process.
        check(unsafe { sys::cuCtxSetCurrent(self.context.0) }, "be reached")
    }

    pub(super) fn lock(&self) -> Result<MutexGuard<'_, Shared>> {
        self.bind()?;
        Ok(self.shared.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Returns the version of CUDA that the driver serves.
fn start_driver() -> Result<(i32, i32)> {
    // SAFETY: this runs the driver's own initialisers, which is what using it means.
    if !unsafe { sys::is_culib_present() } {
        return Err(Error::Device("there is no NVIDIA driver (libcuda); install one, or use the CPU".into()));
    }
    let mut version = 0;
    // SAFETY: the driver is loaded, every version has these two calls, and the second writes one integer.
    let (started, _) = unsafe { (sys::cuInit(0), sys::cuDriverGetVersion(&mut version)) };
    if started == CUresult::CUDA_ERROR_NO_DEVICE {
        let remedy = "check CUDA_VISIBLE_DEVICES, or use the CPU";
        return Err(Error::Device(format!("the NVIDIA driver finds no GPU; {remedy}")));
    }
    if started != CUresult::CUDA_SUCCESS {
        return Err(Error::Device(format!("the NVIDIA driver does not start ({started:?}); try `nvidia-smi`")));
    }
    let cuda = (version / 1000, version % 1000 / 10);
    if cuda < OLDEST_CUDA {
        let (found, needed) = (dotted(cuda), dotted(OLDEST_CUDA));
        return Err(Error::Device(format!("the NVIDIA driver is for CUDA {found}, and dkp needs {needed}; update it")));
    }
    Ok(cuda)
}

pub(super) fn dotted((major, minor): (i32, i32)) -> String {
    format!("{major}.{minor}")
}

/// The error for a library of the CUDA toolkit that is not there.
pub(super) fn missing(name: &str, file: &str) -> Error {
    Error::Device(format!(
        "NVIDIA's {name} library ({file}) was not found; install CUDA 12 or 13, and put its libraries on the search path"
    ))
}
