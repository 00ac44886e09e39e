//! The settings that every run has, and those of the engines that follow a gradient.

pub(crate) mod ascent;
pub(crate) mod run;
