//! Some rows of any kind of data.

use crate::prelude::*;
use dkp_core::Result;
use dkp_core::ndarray::Axis;

/// The inputs of some rows, in the user's units.
pub fn inputs(data: &dyn BatchSource, rows: &[usize]) -> Array2<f64> {
    let mut inputs = Array2::zeros((rows.len(), data.schema().inputs().len()));
    data.inputs(rows, inputs.view_mut());
    inputs
}

/// The predictions for some rows, whose inputs are `x`, with their side data or their edges.
pub fn predict(fitted: &Fitted, data: &dyn BatchSource, rows: &[usize], x: &Array2<f64>) -> Result<Prediction> {
    if let Some(adjacency) = data.adjacency() {
        return fitted.predict_nodes(x, adjacency);
    }
    match data.side() {
        Some(side) => fitted.predict_with_side(x, &side.select(Axis(0), rows)),
        None => fitted.predict(x),
    }
}
