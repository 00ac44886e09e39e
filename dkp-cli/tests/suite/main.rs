//! The `dkp` binary, run as a user runs it.

mod acting;
mod basics;
mod campaigns;
mod card;
mod decisions;
mod desk;
#[cfg(unix)]
mod destinations;
mod engines;
mod explaining;
#[cfg(unix)]
mod interruptions;
#[cfg(unix)]
mod manual;
#[cfg(target_os = "linux")]
mod memory;
mod modelling;
mod options;
mod questions;
mod real_files;
mod saved_cells;
mod sequences;
mod structured;
#[cfg(unix)]
mod survival;
mod tables;
mod terminal;
mod truthful;
mod typed_files;
mod wording;
