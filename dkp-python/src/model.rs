//! A fitted model, and all that can be asked of it.

use crate::boundary::{Column, in_python_terms, released, table};
use crate::ranking::Densities;
use dkp_models::front_end::{answered_rows, row_data, written_spec};
use dkp_models::ndarray::{ArrayD, Axis, concatenate, s, stack};
use dkp_models::prelude::*;
use dkp_models::{Block, Field, Message, Result};
use numpy::{IntoPyArray, PyArrayDyn};
use pyo3::prelude::*;
use serde_json::json;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

const BLOCK_ROWS: usize = 4096;

type Array<'py> = Bound<'py, PyArrayDyn<f64>>;
/// A result, with the warnings about the rows that it is for.
type Answer<T> = PyResult<(T, Vec<String>)>;

#[pyclass(frozen, module = "dkp._native")]
pub struct Model {
    /// With the process whose threads it predicts on.
    fitted: Mutex<(Arc<Fitted>, u32)>,
}

/// What is wanted for each row.
#[derive(FromPyObject)]
pub struct Wanted {
    latent: bool,
    component: Option<String>,
    quantiles: Vec<f64>,
    above: Vec<f64>,
}

/// What each of the rows to score counts for.
#[derive(FromPyObject)]
pub struct Counts {
    weights: Option<Vec<f64>>,
    repeats: Option<Vec<f64>>,
}

impl Model {
    pub fn new(fitted: Fitted) -> Self {
        Self { fitted: Mutex::new((Arc::new(fitted), std::process::id())) }
    }

    fn fitted(&self) -> Arc<Fitted> {
        let mut held = self.fitted.lock().unwrap_or_else(PoisonError::into_inner);
        if held.1 != std::process::id() {
            // A fork copies no thread, so the old model's pools can be neither used nor ended. A clone has none yet.
            let fresh = (Arc::new((*held.0).clone()), std::process::id());
            std::mem::forget(std::mem::replace(&mut *held, fresh));
        }
        held.0.clone()
    }

    /// Answers a question about all the rows of a table at once.
    fn ask<T: Send>(
        &self,
        py: Python<'_>,
        columns: Vec<Column>,
        ask: impl FnOnce(&Fitted, Block) -> Result<T> + Send,
    ) -> Answer<T> {
        let fitted = self.fitted();
        released(py, || {
            let mut blocks = table(columns)?.0.inputs(fitted.schema())?;
            Ok((ask(&fitted, blocks.all()?)?, reworded(blocks.warnings())))
        })
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        let (fitted, process) = self.fitted.get_mut().unwrap_or_else(PoisonError::into_inner);
        if *process != std::process::id() {
            std::mem::forget(fitted.clone());
        }
    }
}

pub fn reworded(warnings: impl IntoIterator<Item = impl std::fmt::Display>) -> Vec<String> {
    warnings.into_iter().map(in_python_terms).collect()
}

/// The rows with their targets, as `read` takes them. Each counts once, unless there are `counts` or the table has the model's own
/// columns of them.
fn scored(
    fitted: &Fitted,
    columns: Vec<Column>,
    counts: Counts,
    read: fn(Table, &Schema, &[&str]) -> Result<Dataset>,
) -> Result<Dataset> {
    let ((table, source), mut names) = (table(columns)?, fitted.schema().row_columns().clone());
    source.check_layout(fitted.schema())?;
    for column in [&mut names.weights, &mut names.repeats] {
        column.take_if(|name| !table.names().contains(name));
    }
    let data = read(table, &fitted.schema().clone().with_row_columns(names), &[])?;
    let data = source.adjacency.into_iter().try_fold(data, Dataset::with_adjacency)?;
    let data = counts.weights.into_iter().try_fold(data, |data, weights| data.with_weights(weights.into()))?;
    counts.repeats.into_iter().try_fold(data, |data, repeats| data.with_repeats(repeats.into()))
}

/// For classes, their probabilities. Otherwise the mean, the deviation, the quantiles and the chances. Each is by row and column.
fn summaries(fitted: &Fitted, block: &Block, adjacency: Option<&Adjacency>, wanted: &Wanted) -> Result<Array3<f64>> {
    let prediction = match &wanted.component {
        Some(name) => fitted.predict_component(name, &block.inputs),
        None if wanted.latent => fitted.predict_latent(&block.inputs),
        None => fitted.predict_with(&block.inputs, row_data(block.offsets(), block.side.as_ref(), adjacency)),
    }?;
    let rows = answered_rows(prediction.rows(), adjacency);
    if let Some(probabilities) = prediction.probabilities() {
        return Ok(probabilities.select(Axis(0), &rows).insert_axis(Axis(0)));
    }
    let quantiles = wanted.quantiles.iter().map(|&share| prediction.quantile(share));
    let chances = wanted.above.iter().map(|&limit| prediction.chance_above(limit));
    let parts = [prediction.mean(), prediction.sd()]
        .map(Ok)
        .into_iter()
        .chain(quantiles)
        .chain(chances)
        .collect::<Result<Vec<_>>>()?;
    Ok(stack(Axis(0), &Vec::from_iter(parts.iter().map(|part| part.view())))
        .expect("the summaries have one shape")
        .select(Axis(1), &rows))
}

#[pymethods]
impl Model {
    #[new]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        released(py, || Fitted::from_bytes(bytes)).map(Self::new)
    }

    fn __getnewargs__(&self, py: Python<'_>) -> PyResult<(Vec<u8>,)> {
        let fitted = self.fitted();
        Ok((released(py, || fitted.to_bytes())?,))
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        released(py, || Fitted::load(path)).map(Self::new)
    }

    /// Saves it with the state of its `estimator`, which [`describe`](Self::describe) gives back.
    fn save(&self, py: Python<'_>, path: PathBuf, estimator: String, with_rows: bool) -> PyResult<()> {
        let fitted = self.fitted();
        let mut fitted = (*fitted).clone();
        fitted.summary_mut().estimator = Some(estimator);
        released(py, || if with_rows { fitted.save_with_rows(path) } else { fitted.save(path) })
    }

    /// What to say whenever it is used.
    fn warnings(&self) -> Vec<String> {
        let fitted = self.fitted();
        fitted.summary().unfinished_warning().into_iter().chain(fitted.missing_rows_warning()).collect()
    }

    /// The same model, which predicts on this many threads of this device.
    fn on(&self, py: Python<'_>, threads: usize, device: &str) -> PyResult<Self> {
        let fitted = self.fitted();
        let device = || device.parse::<Device>().map_err(|cause| Error::Setting(cause.to_string()));
        released(py, || (*fitted).clone().with_threads(threads).with_device(device()?)).map(Self::new)
    }

    /// JSON with its columns, its classes, its spec and how its fit went.
    fn describe(&self, py: Python<'_>) -> PyResult<String> {
        let fitted = self.fitted();
        released(py, || {
            let (schema, mut summary) = (fitted.schema(), fitted.summary().clone());
            let estimator = summary.estimator.take();
            let of_check = summary.check.iter().flat_map(|check| &check.sentences).map(Message::of);
            let of_chains = summary.convergence.iter().flat_map(Convergence::sentences);
            let verdict = of_check.chain(of_chains).chain(summary.unfinished_warning().map(Message::of));
            let verdict = reworded(verdict);
            let columns = schema.column_names();
            let all = json!({
                           "columns": columns, "targets": schema.targets(), "classes": schema.classes(), "estimator": estimator,
                           "row_columns": schema.row_columns(), "spec": written_spec(fitted.model())?,
            "summary": summary, "verdict": verdict,
                       });
            Ok(all.to_string())
        })
    }

    fn parameters<'py>(&self, py: Python<'py>) -> PyResult<Vec<(String, Array<'py>)>> {
        let fitted = self.fitted();
        let value = |path: &str| Ok((path.to_owned(), fitted.parameters().get(path)?.into_dyn()));
        let values = released(py, || fitted.parameters().paths().map(value).collect())?;
        Ok(named_arrays(py, values))
    }

    /// The summaries, indexed by their kind, by row and by column.
    fn predict<'py>(&self, py: Python<'py>, columns: Vec<Column>, wanted: Wanted) -> Answer<Array<'py>> {
        let fitted = self.fitted();
        let (table, source) = released(py, || table(columns))?;
        let mut blocks =
            released(py, || source.check_layout(fitted.schema()).and_then(|()| table.inputs(fitted.schema())))?;
        let (length, mut parts) = (if source.has_nodes() { usize::MAX } else { BLOCK_ROWS }, Vec::new());
        let of_block = |block| summaries(&fitted, &block, source.adjacency.as_ref(), &wanted);
        while let Some(part) = released(py, || blocks.read(length)?.map(of_block).transpose())? {
            parts.push(part);
            py.check_signals()?;
        }
        let no_rows = |_| Error::Data("there are no rows to predict".into());
        let all = released(py, || {
            concatenate(Axis(1), &Vec::from_iter(parts.iter().map(|part| part.view()))).map_err(no_rows)
        })?;
        Ok((all.into_dyn().into_pyarray(py), reworded(blocks.warnings())))
    }

    /// Joint draws of the functions, or of the targets, indexed by draw, row and column.
    fn sample<'py>(
        &self,
        py: Python<'py>,
        columns: Vec<Column>,
        draws: usize,
        seed: u64,
        with_noise: bool,
        prior: bool,
    ) -> Answer<Array<'py>> {
        let (values, warnings) = self.ask(py, columns, |fitted, block| {
            let sampler = if prior { fitted.prior_sampler()? } else { fitted.sampler() };
            let (sampler, given) =
                (sampler.draws(draws).seed(seed), row_data(block.offsets(), block.side.as_ref(), None));
            if with_noise { sampler.targets(&block.inputs, given) } else { sampler.functions(&block.inputs) }
        })?;
        Ok((values.into_dyn().into_pyarray(py), warnings))
    }

    /// The mean of each Gram matrix between the rows, by its path.
    fn grams<'py>(&self, py: Python<'py>, columns: Vec<Column>) -> Answer<Vec<(String, Array<'py>)>> {
        let (grams, warnings) = self.ask(py, columns, |fitted, block| fitted.sampler().grams(&block.inputs))?;
        Ok((named_arrays(py, grams.iter().map(|gram| (gram.path.clone(), gram.mean().into_dyn())).collect()), warnings))
    }

    fn novelty<'py>(&self, py: Python<'py>, columns: Vec<Column>) -> Answer<Array<'py>> {
        let (values, warnings) = self.ask(py, columns, |fitted, block| Novelty::new(fitted)?.of(&block.inputs))?;
        Ok((values.into_dyn().into_pyarray(py), warnings))
    }

    /// The names of the inputs, and the gradients of the mean and of the variance, indexed by moment, row, target and input.
    fn gradients<'py>(&self, py: Python<'py>, columns: Vec<Column>) -> Answer<(Vec<String>, Array<'py>)> {
        let ((names, both), warnings) = self.ask(py, columns, |fitted, block| {
            let (schema, gradients) = (fitted.schema(), fitted.input_gradients(&block.inputs)?);
            let own = schema.own_inputs();
            let both = stack![Axis(0), gradients.mean, gradients.variance].slice_move(s![.., .., .., ..own.len()]);
            Ok((own.to_vec(), both))
        })?;
        Ok(((names, both.into_dyn().into_pyarray(py)), warnings))
    }

    /// JSON with a summary of each parameter.
    fn parameter_summary(&self, py: Python<'_>, level: f64) -> PyResult<String> {
        let fitted = self.fitted();
        released(py, || Ok(json!(fitted.parameter_summary(level)?).to_string()))
    }

    /// JSON with the effects of the rows' groups.
    fn group_effects(&self, py: Python<'_>, columns: Vec<Column>) -> Answer<String> {
        self.ask(py, columns, |fitted, block| Ok(json!(GroupEffect::all(fitted, &block.inputs)?).to_string()))
    }

    /// JSON with the node that gives one of its Gram matrices.
    fn frozen(&self, py: Python<'_>, path: &str) -> PyResult<String> {
        let fitted = self.fitted();
        released(py, || Ok(json!(Box::<dyn ModelNode>::from(fitted.frozen(path)?)).to_string()))
    }

    /// The mixture of its members that can take rows with no training, or itself if there is none.
    fn exact_members(&self) -> Self {
        let fitted = self.fitted();
        Self::new(fitted.only_exact_members().unwrap_or_else(|| (*fitted).clone()))
    }

    fn condition(&self, py: Python<'_>, columns: Vec<Column>, counts: Counts) -> Answer<Self> {
        let fitted = self.fitted();
        released(py, || {
            let data = scored(&fitted, columns, counts, Table::dataset_extending)?;
            Ok((Self::new(fitted.condition(&data)?), reworded(data.notes())))
        })
    }

    /// By this many folds, or else by leaving one out.
    fn held_out(
        &self,
        py: Python<'_>,
        columns: Vec<Column>,
        counts: Counts,
        folds: Option<usize>,
        seed: u64,
        threads: usize,
    ) -> PyResult<Densities> {
        let fitted = self.fitted();
        released(py, || {
            let data = scored(&fitted, columns, counts, Table::dataset_as_fitted)?;
            match folds {
                Some(count) => {
                    HeldOut::by_refitting(&fitted, &data, count, FitOptions::new().seed(seed).threads(threads))
                }
                None => HeldOut::leave_one_out(&fitted, &data),
            }
        })
        .map(Densities)
    }

    /// JSON with the scores on a table that has the targets.
    fn evaluate(&self, py: Python<'_>, columns: Vec<Column>, counts: Counts, level: f64) -> Answer<String> {
        let fitted = self.fitted();
        released(py, || {
            let data = scored(&fitted, columns, counts, Table::dataset_like)?;
            Ok((json!(fitted.evaluate(&data, level)?).to_string(), reworded(data.notes())))
        })
    }

    fn report(&self, py: Python<'_>, columns: Vec<Column>, counts: Counts, level: f64) -> Answer<String> {
        let fitted = self.fitted();
        released(py, || {
            let data = scored(&fitted, columns, counts, Table::dataset_like)?;
            Ok((
                dkp_cli::report_page(&fitted, &data, level, ["in Python", "X"], Default::default())?,
                reworded(data.notes()),
            ))
        })
    }

    /// The columns' names, and by row and output: the base, and then each column's share.
    fn explain<'py>(&self, py: Python<'py>, columns: Vec<Column>) -> Answer<(Vec<String>, Array<'py>)> {
        let ((names, parts), warnings) = self.ask(py, columns, |fitted, block| {
            let explainer = Explainer::new(fitted)?;
            let found = explainer.of(&block.inputs, block.offsets())?;
            let names = explainer.columns().into_iter().map(str::to_owned).collect();
            Ok((names, concatenate![Axis(2), found.base.insert_axis(Axis(2)), found.shares]))
        })?;
        Ok(((names, parts.into_dyn().into_pyarray(py)), warnings))
    }

    /// JSON with the next experiments: their `rows` among the candidates, `mean`, `sd`, and each column's kind and cells.
    fn suggest(
        &self,
        py: Python<'_>,
        candidates: Option<Vec<Column>>,
        goal: &str,
        count: usize,
        target: Option<String>,
        seed: u64,
    ) -> Answer<String> {
        let settings = || match goal {
            "maximise" | "maximize" => Ok(Suggest::maximise()),
            "minimise" | "minimize" => Ok(Suggest::minimise()),
            "explore" => Ok(Suggest::explore()),
            _ => Err(Error::Setting(format!("there is no goal `{goal}`; use maximise, minimise or explore"))),
        };
        let settings = released(py, || Ok(target.iter().fold(settings()?.count(count).seed(seed), Suggest::target)))?;
        let fitted = self.fitted();
        let (chosen, warnings) = match candidates {
            Some(columns) => self.ask(py, columns, |fitted, block| settings.among(fitted, &block.inputs))?,
            None => (released(py, || settings.in_ranges(&fitted))?, Vec::new()),
        };
        let warnings = [warnings, reworded(&chosen.notes)].concat();
        let column = |(field, places): (Field, std::ops::Range<usize>)| {
            let cells = chosen.inputs.slice(s![.., places]).map_axis(Axis(1), |inputs| field.decode(inputs));
            json!({ "name": field.name(), "kind": field.kind(), "cells": cells.to_vec() })
        };
        let columns =
            Vec::from_iter(fitted.schema().columns().into_iter().filter(|(field, _)| !field.is_group()).map(column));
        let all =
            json!({ "rows": chosen.rows, "mean": chosen.mean.to_vec(), "sd": chosen.sd.to_vec(), "columns": columns });
        Ok((all.to_string(), warnings))
    }
}

fn named_arrays(py: Python<'_>, arrays: Vec<(String, ArrayD<f64>)>) -> Vec<(String, Array<'_>)> {
    arrays.into_iter().map(|(name, array)| (name, array.into_pyarray(py))).collect()
}
