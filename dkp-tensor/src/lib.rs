//! Differentiable matrix programs: record once, differentiate, plan, replay.
//!
//! While a [`Recording`] is open, arithmetic on [`Var`]s adds nodes to a graph and computes nothing. Gradients are
//! more nodes of the same graph. [`Recording::finish`] plans it into a [`Program`], and a [`Runner`] replays that
//! over buffers that it allocates once.
//!
//! ```
//! use dkp_tensor::{Axes, Runner, NoiseKey, Options, Recording, Var};
//! use ndarray::array;
//!
//! let recording = Recording::new();
//! let matrix = Var::input((2, 2), Axes::NONE);
//! let log_det = 2.0 * matrix.cholesky().diagonal().ln().sum();
//! let gradient = log_det.gradients(&[matrix])[0];
//! let program = recording.finish(&[log_det, gradient])?;
//!
//! let mut runner = Runner::new(program, &Options::new())?;
//! runner.set(matrix, 0, array![[4.0, 0.0], [0.0, 2.0]].view())?;
//! runner.run(NoiseKey::new(0, 0))?;
//! assert!((runner.scalar(log_det)? - 8f64.ln()).abs() < 1e-12);
//! assert!((runner.array(gradient, 0, 0)?[[0, 0]] - 0.25).abs() < 1e-12);
//! # Ok::<(), dkp_tensor::Error>(())
//! ```
//!
//! A graph describes one Monte Carlo draw and one chunk of rows. Each node knows along which [`Axes`] it varies, so
//! work that sees no noise runs once, not once a draw, and [`Var::total`] sums along an axis in a fixed order.

#[doc(hidden)]
pub mod agreement;
mod axes;
mod band;
#[allow(unsafe_code)]
mod cpu;
#[cfg_attr(not(feature = "cuda"), path = "no_cuda.rs")]
mod cuda;
mod device;
mod error;
mod executor;
mod gradient;
mod graph;
mod jitter;
mod noise;
mod ops;
mod options;
mod plan;
mod profile;
mod program;
mod recording;
mod reference;
mod runner;
mod shape;
mod special;
mod state;
mod var;

pub use axes::{Axes, Axis};
pub use device::Device;
pub use error::{Error, Result};
pub use jitter::Jitter;
pub use noise::NoiseKey;
pub use ops::{Sparse, Window};
pub use options::{InstructionSet, Options, Precision};
pub use profile::{OpProfile, Parallelism};
pub use program::Program;
pub use recording::{Recording, labelled};
pub use runner::Runner;
pub use shape::Shape;
pub use var::Var;
