//! The `dkp` binary, run as a user runs it.

mod basics;
mod card;
mod desk;
mod explaining;
mod modelling;
mod options;
mod structured;
#[cfg(unix)]
mod survival;
mod tables;
mod wording;
