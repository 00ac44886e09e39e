//! What dkp's own front ends share. It is no part of the public API, and may change in any release.

mod compare;
mod device_check;
mod expected;
mod fits;
mod protocol;
mod replicas;
mod rows;
mod sequences;
mod source;
mod synthetic;
mod training_data;
mod uci;
mod verdict;

pub use crate::spec::{component_with_warnings, written_spec};
pub use compare::{Contest, Folds};
pub use device_check::DeviceCheck;
pub use dkp_core::SortByNumber;
pub use dkp_core::engine::memory;
pub use dkp_core::wording::{abridged, rounded};
#[cfg(feature = "parquet")]
pub use dkp_data::ColumnarFile;
pub use dkp_data::{Cell, ColumnCells, KeptCell};
pub use dkp_infer::inputs_of as inputs;
pub use dkp_infer::{Truth, percent};
pub use dkp_tensor::agreement::Agreement;
pub use expected::expected_intervals;
pub use fits::{Train, check, default_depth, has_good_state, numbers_its_functions, salvage, typical_model};
pub use protocol::Protocol;
pub use replicas::{PredictiveCheck, Replicated};
pub use rows::{answered_rows, predict, row_data};
pub use sequences::{Influence, describe_vocabulary};
pub use source::{DataSource, column_names};
pub use synthetic::Synthetic;
pub use training_data::{Preparation, TrainingData};
pub use uci::{Scores, Split, read_splits};
pub use verdict::{Comparison, Standing};
