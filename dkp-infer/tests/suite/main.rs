//! The crate's tests, as one program, so that it is linked once.

mod bounds;
mod calibration;
mod checkpoints;
mod design;
mod entropy;
mod gaps;
mod holdout;
mod jitter;
mod joint_draws;
mod mixed_precision;
mod mixtures;
mod optimisers;
mod parameter_specs;
mod penalties;
mod prediction;
mod ranks;
mod refits;
mod rollback;
mod rough_noise;
mod row_terms;
mod sampling;
mod settling;
mod sources;
mod structured;
mod training;
