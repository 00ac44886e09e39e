//! The crate's tests, as one program, so that it is linked once.

mod awkward;
mod capabilities;
mod card;
mod codes;
mod counting;
mod damage;
mod decisions;
mod defaults;
mod files;
mod hard_cases;
mod large_tables;
mod migration;
mod mixtures;
mod model_graphs;
mod names;
mod options;
mod plans;
mod presets;
mod random_graphs;
mod search;
mod sequences;
mod specs;
mod structured;
mod unseen;
mod verdicts;
mod without_rows;
