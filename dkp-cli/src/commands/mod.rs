//! One command a file.

pub mod benchmark;
pub mod check;
pub mod compare;
pub mod demo;
pub mod evaluate;
pub mod fit;
pub mod inspect;
pub mod predict;
pub mod report;
pub mod sample;
pub mod spec;
pub mod suggest;
