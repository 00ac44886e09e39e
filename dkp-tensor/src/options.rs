//! The run-time choices of an executor.

use crate::Device;
use std::{fmt, str::FromStr};

/// The floating-point type in which a program runs. Inputs and outputs are `f64` either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Precision {
    /// Double precision.
    #[default]
    F64,
    /// Single precision, with factorisations and whole-matrix sums in double.
    F32,
    /// Single precision in which an NVIDIA GPU may round the operands of products to 11 significant bits, which makes
    /// those several times as fast. Solves, and all that is to be factorised, keep their 24. A CPU runs it as `F32`.
    Tf32,
    /// Single precision for as long as that loses nothing. A training run goes on in double once its targets are fitted closely,
    /// or a step has failed. One program by itself runs as `F32`.
    Mixed,
}

impl Precision {
    /// Whether numbers are held in 64 bits.
    pub fn is_double(self) -> bool {
        self == Self::F64
    }

    /// The size of one number.
    pub(crate) fn bytes(self) -> usize {
        if self.is_double() { size_of::<f64>() } else { size_of::<f32>() }
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::F64 => "f64",
            Self::F32 => "f32",
            Self::Tf32 => "tf32",
            Self::Mixed => "mixed",
        })
    }
}

impl FromStr for Precision {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "f64" => Ok(Self::F64),
            "f32" => Ok(Self::F32),
            "tf32" => Ok(Self::Tf32),
            "mixed" => Ok(Self::Mixed),
            _ => Err(format!("`{text}` is not a precision; use f64, f32, tf32 or mixed")),
        }
    }
}

/// The vector instructions that an executor may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum InstructionSet {
    /// The widest that the CPU has: AVX-512, AVX2 or NEON.
    #[default]
    Widest,
    /// At most AVX2.
    Avx2,
    /// One number at a time.
    Scalar,
}

/// How a [`Runner`](crate::Runner) runs. The thread count never changes a result.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub(crate) device: Device,
    pub(crate) is_reference: bool,
    pub(crate) precision: Precision,
    pub(crate) threads: usize,
    pub(crate) instructions: InstructionSet,
    pub(crate) profile: bool,
    pub(crate) without_lapack: bool,
    pub(crate) checked: bool,
}

impl Options {
    /// The most threads that an executor starts.
    pub const MAX_THREADS: usize = 256;

    /// Double precision on every core, with the widest vector instructions.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the hardware. The first runner on a GPU [checks](crate::Runner::new) it against the CPU.
    pub fn device(self, device: Device) -> Self {
        Self { device, is_reference: false, ..self }
    }

    /// The hardware that these options stand for.
    pub fn chosen_device(&self) -> Device {
        self.device
    }

    /// Sets the floating-point type.
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Sets the number of threads; zero means one for each core.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Caps the vector instructions, to test the narrower paths.
    pub fn instructions(self, instructions: InstructionSet) -> Self {
        Self { instructions, ..self }
    }

    /// Times every op, for [`Runner::profile`](crate::Runner::profile).
    pub fn profile(self, profile: bool) -> Self {
        Self { profile, ..self }
    }

    /// Keeps the built-in factorisations even where the `lapack` feature is on.
    pub fn without_lapack(self) -> Self {
        Self { without_lapack: true, ..self }
    }

    /// Runs on the reference executor, which is plain, safe and slow, to test the others against.
    pub fn reference(self) -> Self {
        Self { device: Device::Cpu, is_reference: true, ..self }
    }

    /// Makes the CPU's executor check every access to memory, which is hundreds of times slower.
    ///
    /// It runs the schedule for the chosen number of threads on one of them. A run fails if it reads what has not been
    /// written, reaches outside its step's buffers, or has two tiles that touch the same memory with no order between them.
    #[cfg(feature = "checked")]
    pub fn checked(self) -> Self {
        Self { checked: true, ..self }
    }

    pub(crate) fn uses_lapack(&self) -> bool {
        cfg!(feature = "lapack") && !self.without_lapack
    }

    /// The number of threads that these options stand for on this machine.
    pub fn thread_count(&self) -> usize {
        match self.threads {
            0 => std::thread::available_parallelism().map_or(1, usize::from),
            threads => threads,
        }
        .min(Self::MAX_THREADS)
    }
}
