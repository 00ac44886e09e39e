//! Some rows of any kind of data.

use dkp_core::ndarray::{Array2, ArrayView1, Axis};
use dkp_core::{Adjacency, BatchSource, Result};
use dkp_infer::{Fitted, Prediction, RowData};

/// The predictions for some rows, whose inputs are `x`, with their offsets, side data and edges.
pub fn predict(fitted: &Fitted, data: &dyn BatchSource, rows: &[usize], x: &Array2<f64>) -> Result<Prediction> {
    let offsets = data.row_offsets().map(|offsets| offsets.select(Axis(0), rows));
    let side = data.side().map(|side| side.select(Axis(0), rows));
    fitted.predict_with(x, row_data(offsets.as_ref().map(|offsets| offsets.view()), side.as_ref(), data.adjacency()))
}

/// Whichever of these some rows have.
pub fn row_data<'a>(
    offsets: Option<ArrayView1<'a, f64>>,
    side: Option<&'a Array2<f64>>,
    adjacency: Option<&'a Adjacency>,
) -> RowData<'a> {
    let mut given = RowData::new();
    if let Some(offsets) = offsets {
        given = given.offsets(offsets);
    }
    if let Some(side) = side {
        given = given.side(side);
    }
    if let Some(adjacency) = adjacency {
        given = given.adjacency(adjacency);
    }
    given
}

/// Those of this many rows whose predictions are shown: all, or the first node of each of several graphs.
pub fn answered_rows(count: usize, adjacency: Option<&Adjacency>) -> Vec<usize> {
    match adjacency.and_then(Adjacency::graphs) {
        Some(graphs) => graphs.map(|(_, nodes)| nodes[0]).collect(),
        None => (0..count).collect(),
    }
}
