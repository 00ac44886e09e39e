//! A model with its parameters and everything else that prediction needs.

use crate::encoding::Encoding;
use crate::kept::KeptRows;
use crate::predict::{Predictors, Quantity, Tally};
use crate::unseen::{Completer, Relations};
use crate::{Metrics, Prediction, RowData, Sampler, Summary, Truth, packing, row_terms};
use dkp_core::engine::Signature;
use dkp_core::{Adjacency, BatchSource, Device, Error, Field, Model, Parameters, Result, Schema, limits};
use dkp_tensor::Options;
use ndarray::{Array2, ArrayView2, AsArray, Ix2};
use serde::{Deserialize, Serialize};

/// The rows that are scored at a time, which bounds the memory of their mixtures.
const BLOCK_ROWS: usize = 4096;
const REGIONAL_BLOCK_ROWS: usize = 1 << 17;
const BLOCK_VALUES: usize = 1 << 21;

/// All of a [`Fitted`] model but its parameters, as a model file holds it.
#[doc(hidden)]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    pub(crate) model: Model,
    pub(crate) schema: Schema,
    pub(crate) signature: Signature,
    pub(crate) encoding: Encoding,
    pub(crate) draws: usize,
    pub(crate) seed: u64,
    pub(crate) summary: Summary,
    /// A checksum of the training rows, if the model does not keep them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) rows_digest: Option<u32>,
    /// How the columns of a table go together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) relations: Option<Relations>,
    /// The training rows, if the read-out conditions on them. A file holds them as tensors.
    #[serde(skip)]
    pub(crate) kept: Option<KeptRows>,
}

impl Description {
    pub(crate) const DEFAULT_DRAWS: usize = 100;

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
            Completer::new(self).fill(x.view_mut());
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

    /// The kept rows that one prediction conditions on.
    pub(crate) fn rows_at_once(&self) -> usize {
        let conditioned = self.model.conditioning().zip(self.kept.as_ref());
        conditioned.map_or(0, |(conditioning, kept)| conditioning.rows_at_once(kept.len()))
    }

    /// The regions that each condition on kept rows of their own.
    pub(crate) fn regions(&self) -> usize {
        let conditioned = self.model.conditioning().zip(self.kept.as_ref());
        conditioned.map_or(1, |(conditioning, kept)| conditioning.regions(kept.len()))
    }

    /// Whether predictions are made at the centre of the posterior. Each draw of a model that conditions on rows needs a
    /// factorisation, and where only one can be afforded, the centre is the best.
    pub(crate) fn is_at_centre(&self) -> bool {
        self.kept.is_some() && self.draws == 1
    }

    /// The table of the kept rows and their sites, if the model has any.
    pub fn kept_rows(&self) -> Option<[&Array2<f64>; 2]> {
        self.kept.as_ref().map(|kept| [&*kept.table, &kept.sites])
    }

    /// Adds the [kept rows](Self::kept_rows) that a file holds.
    pub fn with_kept_rows(self, table: Array2<f64>, sites: Array2<f64>) -> Result<Self> {
        Ok(Self { kept: Some(KeptRows::assemble(&self, table, sites)?), ..self })
    }

    fn is_consistent(&self) -> Result<bool> {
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
            && self.kept.is_some() == self.model.conditioning().is_some()
            && (1..=limits::DRAWS).contains(&self.draws))
    }
}

/// A trained model. It takes and gives values in the user's units, and can be shared between threads.
///
/// The work at the inducing points is done on the first prediction and kept. A row's prediction depends on neither the
/// other rows nor the thread count.
#[derive(Debug)]
pub struct Fitted {
    pub(crate) description: Description,
    pub(crate) parameters: Parameters,
    /// The device and the threads that predict.
    pub(crate) options: Options,
    pub(crate) predictors: Predictors,
}

impl Fitted {
    pub(crate) fn new(description: Description, parameters: Parameters, options: Options) -> Self {
        Self { description, parameters, options, predictors: Predictors::default() }
    }

    /// Puts a model together from its description and `count` raw values, which `fill` writes into the store.
    #[doc(hidden)]
    pub fn assemble(
        description: Description,
        count: usize,
        fill: impl FnOnce(&mut Parameters) -> Result<()>,
    ) -> Result<Self> {
        let trace = description.model.trace(&description.signature)?;
        if !description.is_consistent()? || trace.parameter_count() != count {
            return Err(Error::Format("the weights, the columns and the spec don't belong together".into()));
        }
        let mut parameters = trace.zeroed_parameters();
        fill(&mut parameters)?;
        Ok(Self::new(description, parameters, Options::new()))
    }

    /// Everything but the parameters.
    #[doc(hidden)]
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// The model's structure.
    pub fn model(&self) -> &Model {
        &self.description.model
    }

    /// The names of the columns and classes.
    pub fn schema(&self) -> &Schema {
        &self.description.schema
    }

    /// The sizes of the training data.
    pub fn signature(&self) -> &Signature {
        &self.description.signature
    }

    /// How the fit went.
    pub fn summary(&self) -> &Summary {
        &self.description.summary
    }

    /// The parameters.
    pub fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    /// The parameters, to change.
    pub fn parameters_mut(&mut self) -> &mut Parameters {
        self.predictors = Predictors::default();
        &mut self.parameters
    }

    /// Sets the number of draws in a prediction's mixture. The default is 100.
    pub fn with_draws(mut self, draws: usize) -> Result<Self> {
        self.description.draws = crate::train::checked_draws(draws)?;
        Ok(Self::new(self.description, self.parameters, self.options))
    }

    /// Sets the number of threads that predict; zero means one for each core.
    #[must_use]
    pub fn with_threads(self, threads: usize) -> Self {
        Self::new(self.description, self.parameters, self.options.threads(threads))
    }

    /// Sets the hardware that predicts, or says why it cannot be used. Every device gives the same predictions, up to
    /// rounding. A loaded model is on the processor.
    pub fn with_device(self, device: Device) -> Result<Self> {
        device.open()?;
        Ok(Self::new(self.description, self.parameters, self.options.device(device)))
    }

    /// How many rows to pass in one call, if that should be many. A model of a large table takes up each of its regions
    /// once in every call.
    #[doc(hidden)]
    pub fn rows_at_a_time(&self) -> Option<usize> {
        (self.description.regions() > 1).then_some(REGIONAL_BLOCK_ROWS)
    }

    /// The distribution of y at each row of `x`. In a table, NaN marks a missing cell, which is inferred from the rest of its
    /// row and widens the distribution.
    ///
    /// The result holds every row's mixture, a few kilobytes each, so pass a very long table in blocks.
    pub fn predict<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<Prediction> {
        self.predict_with(x, RowData::new())
    }

    /// [`predict`](Self::predict), for rows that have any of offsets, side data and edges.
    pub fn predict_with<'a>(&self, x: impl AsArray<'a, f64, Ix2>, given: RowData<'_>) -> Result<Prediction> {
        self.predictors.predict(self, Quantity::Target, x.into(), given)
    }

    /// [`predict`](Self::predict), for rows with side data such as known error bars.
    pub fn predict_with_side<'a, 'b>(
        &self,
        x: impl AsArray<'a, f64, Ix2>,
        side: impl AsArray<'b, f64, Ix2>,
    ) -> Result<Prediction> {
        self.predict_with(x, RowData::new().side(side))
    }

    /// [`predict`](Self::predict), for all the nodes of a graph, which need not be the one that was trained on.
    pub fn predict_nodes<'a>(&self, x: impl AsArray<'a, f64, Ix2>, adjacency: &Adjacency) -> Result<Prediction> {
        self.predict_with(x, RowData::new().adjacency(adjacency))
    }

    /// The distribution of the latent functions, without the likelihood's noise or any row's offset. For real targets,
    /// the first of them are in the targets' units.
    pub fn predict_latent<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<Prediction> {
        self.predictors.predict(self, Quantity::Latent, x.into(), RowData::new())
    }

    /// The distribution of one of the model's [components](Model::components): the part of f that comes from the node
    /// `name`, with a column for each target. For real targets it is in their units, without their training mean.
    pub fn predict_component<'a>(&self, name: &str, x: impl AsArray<'a, f64, Ix2>) -> Result<Prediction> {
        let quantity = Quantity::Component(self.model().find_component(name)?);
        self.predictors.predict(self, quantity, x.into(), RowData::new())
    }

    /// Scores the predictions for held-out rows, with intervals that should cover `level` of them. Missing targets are left out.
    pub fn evaluate(&self, data: &dyn BatchSource, level: f64) -> Result<Metrics> {
        if data.schema().classes() != self.schema().classes() {
            return Err(Error::Data("the data's classes are not those of the model, in its order".into()));
        }
        if data.schema().sequence().map(|(_, words)| words) != self.schema().sequence().map(|(_, words)| words) {
            return Err(Error::Data(
                "the data's vocabulary is not the model's; read them with `Table::dataset_like`".into(),
            ));
        }
        row_terms::check(data)?;
        // A likelihood that was chosen for the user must not refuse a value that their training rows happened to lack.
        if !self.summary().is_default || data.targets().ncols() != self.schema().targets().len() {
            self.description.encoding.check(data, self.schema())?;
        }
        let most = self.rows_at_a_time().unwrap_or(BLOCK_ROWS);
        let fitting = (BLOCK_VALUES / data.schema().inputs().len().max(1)).clamp(1, most).next_power_of_two();
        let length = data.adjacency().map_or(fitting, |_| data.rows().max(1));
        let mut tally = Tally::default();
        for start in (0..data.rows()).step_by(length) {
            let block = start..data.rows().min(start + length);
            let rows: Vec<usize> = block.clone().collect();
            let truth = Truth::new(data, &rows);
            if !(0..rows.len()).any(|row| truth.is_scored(row)) {
                continue;
            }
            let mut x = Array2::zeros((rows.len(), data.schema().inputs().len()));
            data.inputs(&rows, x.view_mut());
            let given = RowData {
                offsets: data.row_offsets().map(|offsets| offsets.slice_move(ndarray::s![block.clone()])),
                side: data.side().map(|side| side.slice_move(ndarray::s![block, ..])),
                adjacency: data.adjacency(),
            };
            tally.add(&self.predict_with(&x, given)?, &truth, level)?;
        }
        tally.metrics(Some(self.schema()))
    }

    /// Joint draws of the functions and of each layer's Gram matrix, from the posterior.
    pub fn sampler(&self) -> Sampler {
        Sampler::new(self.description.clone(), self.parameters.clone(), self.options.clone())
    }
}

impl Clone for Fitted {
    fn clone(&self) -> Self {
        Self::new(self.description.clone(), self.parameters.clone(), self.options.clone())
    }
}
