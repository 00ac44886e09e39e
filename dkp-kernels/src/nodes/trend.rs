//! A straight line that carries on past the data.

use dkp_core::{ChosenColumns, Context, Gram, InputColumn, ModelNode};
use serde::{Deserialize, Serialize};

/// The line levels off at this many spreads from the median, which is some eight times the range of even steps.
pub(super) const REACH: f64 = 30.0;

/// G = s² u uᵀ, where u is each column's distance from its median in robust standard deviations, and s² is learned.
///
/// It is straight for well beyond the range of the data, and then levels off, so that no prediction grows without bound.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trend {
    columns: Vec<String>,
}

impl Trend {
    /// A line along each of these columns.
    pub fn new(columns: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { columns: super::names(columns) }
    }
}

#[typetag::serde(name = "dkp.trend")]
impl ModelNode for Trend {
    fn columns(&self) -> Option<&[String]> {
        Some(&self.columns)
    }

    fn forward(&self, _from: &[Gram], columns: &ChosenColumns, cx: &Context) -> Gram {
        let columns = columns.without_missing_marks();
        let medians = columns.row_of(|input| input.quantile(0.5));
        let per_reach = |input: &InputColumn| if input.spread() > 0.0 { 1.0 / (input.spread() * REACH) } else { 0.0 };
        let size = cx.positive("variance", 1.0).sqrt() * REACH;
        columns.gram(|values| ((values - medians) * columns.row_of(per_reach)).tanh() * size, cx)
    }
}
