//! The next experiments to run.
//!
//! A [`Campaign`] has a space and the runs so far. A round draws the outcomes of the best runs and of each candidate together, from a
//! model's beliefs and with fixed noise. An [`Acquisition`] turns those draws into a worth, which is climbed within the space.

mod acquisition;
mod appraiser;
mod ascent;
mod batch;
mod campaign;
mod coding;
mod design;
mod draws;
mod front;
mod own_model;
mod round;
mod runs;
mod settings;
mod space;
mod surrogate;

pub use acquisition::{Acquisition, Exploration, Improvement, Prospect, Situation, Worth};
pub use campaign::{Campaign, CampaignProgress, FinishedRun};
pub use round::Round;
pub use settings::{Suggest, Suggestions};
pub use space::definition::Space;
pub use space::goal::{Aim, Goal};
