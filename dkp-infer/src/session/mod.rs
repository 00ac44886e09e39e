//! The one routine that records a model and feeds it, for training, prediction, joint draws and gradients.
//!
//! 1. `Recorder::new` records the model as far as its latent function. The caller records what it wants from there.
//! 2. `Recorder::finish` gives a `Plan`, whose memory is known before any is taken.
//! 3. `Plan::open` gives a `Session`, which takes parameters and rows, and runs.

pub(crate) mod adjustment;
pub(crate) mod block_input;
pub(crate) mod centred;
pub(crate) mod chunks;
mod correction_input;
pub(crate) mod distances;
pub(crate) mod features;
pub(crate) mod made_up;
pub(crate) mod recorder;
pub(crate) mod sequel_input;
pub(crate) mod summarising;
