//! The library's tests, as one program, so that it is linked once.

mod adaptive;
mod checkpoints;
mod columns;
mod conformance;
mod damage;
mod design;
mod few_labels;
mod files;
mod graphs;
mod hard_cases;
mod image_files;
mod images;
mod kernels;
mod likelihoods;
mod limits;
mod prediction;
mod priors;
mod samples;
mod specs;
mod support;
mod tables;
mod training;
