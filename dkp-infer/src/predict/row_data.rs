//! What a prediction needs to know of its rows beyond their inputs.

use crate::description::described::Description;
use dkp_core::wording::Phrase;
use dkp_core::{Adjacency, Error, Result, message};
use ndarray::{ArrayView1, ArrayView2, AsArray, Ix1, Ix2};

/// The offsets, side data and edges of some rows, for [`Fitted::predict_with`](crate::Fitted::predict_with).
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct RowData<'a> {
    pub(crate) offsets: Option<ArrayView1<'a, f64>>,
    pub(crate) side: Option<ArrayView2<'a, f64>>,
    pub(crate) adjacency: Option<&'a Adjacency>,
}

impl<'a> RowData<'a> {
    /// Nothing but the inputs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives each row its offset, which a model that was fitted with one needs. That of an exposure is its logarithm.
    pub fn offsets(self, offsets: impl AsArray<'a, f64, Ix1>) -> Self {
        Self { offsets: Some(offsets.into()), ..self }
    }

    /// Gives the rows side data, such as known error bars.
    pub fn side(self, side: impl AsArray<'a, f64, Ix2>) -> Self {
        Self { side: Some(side.into()), ..self }
    }

    /// Makes the rows all the nodes of a graph.
    pub fn adjacency(self, adjacency: &'a Adjacency) -> Self {
        Self { adjacency: Some(adjacency), ..self }
    }

    /// Checks that these suit a model and a number of rows.
    pub(crate) fn check(&self, description: &Description, rows: usize, needs_offsets: bool) -> Result<()> {
        if let Some(side) = self.side {
            let columns = description.schema.side().len();
            if columns == 0 || side.dim() != (rows, columns) || side.iter().any(|x| !x.is_finite()) {
                return Err(Error::Data(format!(
                    "the model takes {columns} column(s) of finite side data for each row"
                )));
            }
        }
        if self.adjacency.map(Adjacency::nodes) != description.signature.layout().has_edges().then_some(rows) {
            return Err(Error::Data(
                "a model of a graph needs the edges between its rows (`predict_nodes`), and no other takes any".into(),
            ));
        }
        match (description.schema.row_columns().offset_name(), self.offsets) {
            (Some(name), None) if needs_offsets => {
                Err(Error::data(message!("the model needs each row's `{name}`; {}", Phrase::GiveOffsets)))
            }
            (None, Some(_)) => Err(Error::Data("the model was fitted with no offset; leave the offsets out".into())),
            (_, Some(offsets)) if offsets.len() != rows || offsets.iter().any(|offset| !offset.is_finite()) => {
                Err(Error::Data(format!("the model takes a finite offset for each of the {rows} rows")))
            }
            _ => Ok(()),
        }
    }
}

impl RowData<'_> {
    /// The same for [one target](dkp_core::Schema::with_only_target) of a model with this `schema`.
    pub(crate) fn of_target(self, target: usize, schema: &dkp_core::Schema) -> Self {
        let has_own = |side: &ArrayView2<'_, f64>| [side.ncols(), schema.side().len()] == [schema.targets().len(); 2];
        Self {
            side: self
                .side
                .map(|side| if has_own(&side) { side.slice_move(ndarray::s![.., target..=target]) } else { side }),
            ..self
        }
    }
}
