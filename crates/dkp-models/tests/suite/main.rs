//! The crate's tests, as one program, so that it is linked once.

mod damage;
mod defaults;
mod files;
mod hard_cases;
mod options;
mod presets;
mod migration;
mod specs;
mod structured;
