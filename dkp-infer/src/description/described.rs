//! The description itself.

use super::completion::Completer;
use super::encoding::Encoding;
use super::kept::{Columns, KeptRows, Outline, Summarised};
use super::relations::Relations;
use crate::rows::packing;
use dkp_core::engine::Signature;
use dkp_core::{Error, Field, Model, Result, Schema, limits};
use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

/// A model on its data: its columns, their sizes and scales, and the draws with which it predicts. With a
/// [`Posterior`](crate::Posterior) it makes a [`Fitted`](crate::Fitted) model.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    pub(crate) model: Model,
    pub(crate) schema: Schema,
    pub(crate) signature: Signature,
    pub(crate) encoding: Encoding,
    pub(crate) draws: usize,
    pub(crate) seed: u64,

    /// A checksum of the training rows, if the model does not keep them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) rows_digest: Option<u32>,
    /// How the columns of a table go together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) relations: Option<Relations>,
    /// Its name, if it is a [companion](crate::Fitted::into_companion) in a mixture.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) companion: Option<String>,
    /// The power by which its predictions are [sharpened](crate::Fitted::sharpened).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) sharpness: Option<f64>,
    /// The training rows, if the read-out conditions on them. A file has them from the posterior.
    #[serde(skip)]
    pub(crate) kept: Option<KeptRows>,
}

impl Description {
    pub(crate) const DEFAULT_DRAWS: usize = 100;

    /// The model's structure.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The columns, with the preprocessing that the model takes them under.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// A value of the target with this place, in the units that the likelihood sees.
    pub fn standardised(&self, value: f64, target: usize) -> f64 {
        let (offset, scale) = self.encoding.target_units(target);
        (value - offset) / scale
    }

    /// Its name, if it is a [companion](crate::Fitted::into_companion) in a mixture.
    pub fn companion(&self) -> Option<&str> {
        self.companion.as_deref()
    }

    /// Whether each target's first latent function is reported as its expected value, whatever the link.
    pub(crate) fn reports_signal(&self) -> bool {
        self.model.conditioning().is_some() || self.companion.is_some()
    }

    /// The sizes of the training data.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// The training rows, if the read-out conditions on them.
    pub fn kept_rows(&self) -> Option<&KeptRows> {
        self.kept.as_ref()
    }

    pub(crate) fn completer(&self) -> Completer<'_> {
        Completer::new(&self.schema, self.relations.as_ref())
    }

    /// Checks a batch in the user's units, gives each unknown cell its likeliest value, and preprocesses it.
    pub(crate) fn prepare(&self, x: ArrayView2<'_, f64>) -> Result<Array2<f64>> {
        let names = self.schema.inputs();
        if x.ncols() != names.len() {
            return Err(Error::Data(format!("the model takes {} input column(s), not {}", names.len(), x.ncols())));
        }
        // NaN marks a missing cell of a table.
        let is_image = self.signature.layout().positions().is_some();
        let is_usable = |value: &f64| value.is_finite() || value.is_nan() && !is_image;
        if let Some(((row, col), value)) = x.indexed_iter().find(|(_, value)| !is_usable(value)) {
            return Err(Error::Data(format!(
                "row {}, column `{}`: {value} is not a finite number",
                row + 1,
                names[col]
            )));
        }
        let mut x = x.to_owned();
        if self.can_adjust() {
            self.completer().fill(x.view_mut());
        }
        self.schema.fill_gaps(x.view_mut());
        self.schema.transform().inspect(|transform| transform.apply(x.view_mut()));
        packing::check_tokens(x.view(), self.signature.layout())?;
        Ok(x)
    }

    /// Whether a row can be tried in several ways, as the rows of a table can, and neither images nor a graph's nodes.
    pub(crate) fn can_adjust(&self) -> bool {
        let layout = self.signature.layout();
        layout.can_split_rows() && layout.positions().is_none()
    }

    pub(crate) fn latent_width(&self) -> usize {
        self.model.likelihood().latent_width(self.signature.targets())
    }

    /// The tokens in each row of `x`; nothing if they are not sequences.
    pub(crate) fn lengths(&self, x: ArrayView2<'_, f64>) -> Vec<usize> {
        self.signature.layout().token_columns().map(|columns| packing::lengths(x, columns)).unwrap_or_default()
    }

    /// The number of kept rows, or of the points that stand for them.
    pub(crate) fn kept_count(&self) -> usize {
        self.kept.as_ref().map_or(0, KeptRows::count)
    }

    /// Whether it keeps more rows than a prediction can condition on at once.
    pub fn has_large_table(&self) -> bool {
        self.model.conditioning().is_some_and(|conditioning| self.kept_count() > conditioning.most_rows)
    }

    /// How many of a row's neighbours in a large table are the nearest on its map, and how many at most share one of its codes.
    pub(crate) fn neighbour_counts(&self) -> [usize; 2] {
        let nearest = self.model.conditioning().map_or(1, |conditioning| conditioning.nearest_in(self.kept_count()));
        if self.schema.code_inputs().is_empty() {
            [nearest, 0]
        } else {
            [nearest.div_ceil(3), (2 * nearest).div_ceil(3)]
        }
    }

    /// The most that a row has in all.
    pub(crate) fn most_neighbours(&self) -> usize {
        self.neighbour_counts().into_iter().sum()
    }

    /// The columns of a table of [`Corrections`](dkp_core::engine::Corrections) to the summary in `outline`.
    pub(crate) fn correction_columns(&self, outline: &Outline) -> usize {
        self.model.correction_columns(outline.functions(), outline.points.count(), self.most_neighbours())
    }

    /// Whether predictions are made at the centre of the posterior. Each draw of a model that conditions on rows needs a
    /// factorisation, and where only one can be afforded, the centre is the best. A large table's outline holds only there.
    pub fn is_at_centre(&self) -> bool {
        self.kept.is_some() && (self.draws == 1 || self.has_large_table())
    }

    /// The kept rows that a file holds as a table and its sites.
    pub(crate) fn assembled_rows(&self, table: Array2<f64>, sites: Array2<f64>) -> Result<KeptRows> {
        KeptRows::assemble(self.columns(), self.latent_width(), table, sites)
    }

    /// Made-up points in the place of the kept rows, with the summary at them once there is one.
    pub(crate) fn made_up_rows(&self, points: ArrayView2<'_, f64>, summary: Option<Summarised>) -> Result<KeptRows> {
        KeptRows::made_up(self.columns(), self.latent_width(), points, summary)
    }

    /// The model with these made-up points as its block, and no summary yet.
    pub(crate) fn at_points(&self, points: ArrayView2<'_, f64>) -> Result<Self> {
        Ok(self.keeping(self.made_up_rows(points, None)?))
    }

    /// The model with other rows in the place of those that it keeps.
    pub(crate) fn keeping(&self, rows: KeptRows) -> Self {
        Self { kept: Some(rows), ..self.clone() }
    }

    pub(super) fn columns(&self) -> Columns<'_> {
        Columns { schema: &self.schema, signature: &self.signature, encoding: &self.encoding }
    }

    /// Whether the parts that a file holds belong together.
    pub(crate) fn is_consistent(&self) -> Result<bool> {
        let (inputs, targets) = (self.schema.inputs().len(), Encoding::columns(self.model.likelihood(), &self.schema)?);
        let fields = self.schema.fields();
        Ok(self.signature.inputs() == inputs
            && self.schema.transform().is_none_or(|transform| transform.columns() == inputs)
            && [self.signature.targets(), self.encoding.offsets.len(), self.encoding.scales.len()] == [targets; 3]
            && (fields.is_empty() || fields.iter().map(Field::width).sum::<usize>() == inputs)
            && self.encoding.kind == self.model.likelihood().targets()
            && self.encoding.suits(&self.schema)
            && self.relations.as_ref().is_none_or(|relations| relations.suit(self.schema.columns().len(), inputs))
            && self.signature.layout().token_columns().is_none_or(|columns| (1..=inputs).contains(&columns))
            && self.sharpness.is_none_or(|power| power > 0.0 && power.is_finite())
            && (1..=limits::DRAWS).contains(&self.draws))
    }
}

pub(crate) fn checked_draws(draws: usize) -> Result<usize> {
    if (1..=limits::DRAWS).contains(&draws) {
        return Ok(draws);
    }
    Err(Error::Setting(format!("the number of draws must be between 1 and {}, not {draws}", limits::DRAWS)))
}
