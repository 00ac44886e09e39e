//! NVIDIA's run-time compiler. It is loaded here, and not by `cudarc`, which on Windows knows the file of only one
//! version of CUDA.

use super::card::missing;
use crate::Result;
use libloading::Library;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

/// The library's files, in the order in which they are tried.
const FILES: &[&str] = if cfg!(windows) {
    &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"]
} else {
    &["libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12"]
};
const SUCCESS: Status = 0;

type Status = c_int;
type Program = *mut c_void;
type Texts = *const *const c_char;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> Status;
type GetBytes = unsafe extern "C" fn(Program, *mut c_char) -> Status;

/// The functions of `nvrtc.h` that are used.
pub(super) struct Nvrtc {
    version: unsafe extern "C" fn(*mut c_int, *mut c_int) -> Status,
    create: unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Texts, Texts) -> Status,
    compile: unsafe extern "C" fn(Program, c_int, Texts) -> Status,
    destroy: unsafe extern "C" fn(*mut Program) -> Status,
    code: (GetSize, GetBytes),
    log: (GetSize, GetBytes),
    /// Keeps the functions in memory.
    _library: Library,
}

impl Nvrtc {
    /// The library, which is loaded on the first call.
    pub fn get() -> Result<&'static Self> {
        static LOADED: OnceLock<Option<Nvrtc>> = OnceLock::new();
        let loaded = LOADED.get_or_init(|| FILES.iter().find_map(|file| Self::load(file).ok()));
        loaded.as_ref().ok_or_else(|| missing("NVRTC", &FILES.join(" or ")))
    }

    fn load(file: &str) -> std::result::Result<Self, libloading::Error> {
        // SAFETY: this runs the library's own initialisers, which is what using it means. Each field has the type that
        // `nvrtc.h` declares for its function, and the library lives as long as they do.
        unsafe {
            let library = Library::new(file)?;
            Ok(Self {
                version: *library.get("nvrtcVersion")?,
                create: *library.get("nvrtcCreateProgram")?,
                compile: *library.get("nvrtcCompileProgram")?,
                destroy: *library.get("nvrtcDestroyProgram")?,
                code: (*library.get("nvrtcGetCUBINSize")?, *library.get("nvrtcGetCUBIN")?),
                log: (*library.get("nvrtcGetProgramLogSize")?, *library.get("nvrtcGetProgramLog")?),
                _library: library,
            })
        }
    }

    /// The major and the minor version of its CUDA.
    pub fn version(&self) -> (i32, i32) {
        let mut version = (0, 0);
        // SAFETY: the call writes two integers.
        unsafe { (self.version)(&mut version.0, &mut version.1) };
        version
    }

    /// The machine code of `source`, or else the status and the first error in the compiler's log.
    pub fn compile(&self, source: &CStr, options: &[&CStr]) -> std::result::Result<Vec<u8>, String> {
        let options = Vec::from_iter(options.iter().map(|option| option.as_ptr()));
        let mut program = null_mut();
        // SAFETY: NVRTC is thread-safe. The strings outlive the program, and the buffer has the size that NVRTC has just
        // asked for. A program that could not be made is null, which every later call refuses.
        let (status, output) = unsafe {
            (self.create)(&mut program, source.as_ptr(), c"dkp.cu".as_ptr(), 0, null(), null());
            let status = (self.compile)(program, options.len() as c_int, options.as_ptr());
            let (get_size, get_bytes) = if status == SUCCESS { self.code } else { self.log };
            let mut size = 0;
            get_size(program, &mut size);
            let mut output = vec![0_u8; size];
            get_bytes(program, output.as_mut_ptr().cast());
            (self.destroy)(&mut program);
            (status, output)
        };
        if status == SUCCESS {
            return Ok(output);
        }
        let log = CStr::from_bytes_until_nul(&output).unwrap_or_default().to_string_lossy();
        Err(format!("status {status}: {}", log.lines().find(|line| line.contains("error")).unwrap_or_default()))
    }
}
