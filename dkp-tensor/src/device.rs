//! Where a program runs.

use crate::{Error, Result};
use std::sync::OnceLock;
use std::{fmt, str::FromStr};

/// The number of this process among those that share the machine's GPUs.
pub(crate) static LOCAL_RANK: OnceLock<usize> = OnceLock::new();

/// The hardware on which a program runs. No model or checkpoint depends on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Device {
    /// The CPU.
    #[default]
    Cpu,
    /// The first NVIDIA GPU that `CUDA_VISIBLE_DEVICES` leaves in view. It needs the `cuda` feature.
    Cuda,
}

impl Device {
    /// The name of the hardware, or the reason why it cannot be used.
    pub fn open(self) -> Result<String> {
        match self {
            Self::Cpu => Ok("CPU".into()),
            Self::Cuda => crate::cuda::name(),
        }
    }

    /// Makes this process take the GPU with this number, counted round those that it can see, unless it has one already.
    pub fn prefer_card(number: usize) {
        LOCAL_RANK.get_or_init(|| number);
    }

    /// Whether it has memory of its own, and works best on a whole batch at once.
    pub fn is_card(self) -> bool {
        self != Self::Cpu
    }

    /// Refuses more than a GPU has free. The CPU's memory is for the caller to judge.
    pub fn check_memory(self, bytes: usize) -> Result<()> {
        match self {
            Self::Cpu => Ok(()),
            Self::Cuda => crate::cuda::check_memory(bytes),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
        })
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda),
            _ => Err(Error::Unavailable(format!("`{text}` is not a device; use cpu or cuda"))),
        }
    }
}
