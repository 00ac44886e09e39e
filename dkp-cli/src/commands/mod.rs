//! One command a file.

pub mod benchmark;
pub mod check;
pub mod compare;
pub mod condition;
pub mod demo;
pub mod effects;
pub mod embed;
pub mod evaluate;
pub mod fit;
pub mod inspect;
pub mod parameters;
pub mod predict;
pub mod rank;
pub mod report;
pub mod sample;
pub mod spec;
pub mod suggest;
