//! The next experiments to run.
//!
//! A [`Campaign`] has a space and the runs so far. A round draws the outcomes of the best runs and of each candidate together, from a
//! model's beliefs and with fixed noise. An [`Acquisition`] turns those draws into a worth, which is climbed within the space.

mod appraiser;
mod ascent;
mod batch;
mod campaign;
mod coding;
mod design;
mod own_model;
mod round;
mod runs;
mod settings;
mod space;
mod surrogate;

pub use campaign::{Campaign, CampaignProgress, FinishedRun};
pub use dkp_acquisition::{Acquisition, Aim, Exploration, Goal, Improvement, Prospect, Situation, Worth};
pub use round::Round;
pub use settings::{Suggest, Suggestions};
pub use space::definition::Space;
