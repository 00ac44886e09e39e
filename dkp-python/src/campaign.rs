//! The space of a campaign. Python keeps the runs, and gives them with each question.

use crate::boundary::{Column, released, table};
use crate::model::reworded;
use dkp_models::{Campaign, Result, Suggest};
use pyo3::prelude::*;
use serde_json::json;

#[pyclass(frozen, module = "dkp._native")]
pub struct Space(dkp_models::Space);

impl Space {
    fn campaign(&self, runs: Vec<Column>) -> Result<Campaign> {
        let campaign = Campaign::new(self.0.clone());
        if runs.is_empty() { Ok(campaign) } else { campaign.with_runs(table(runs)?.0) }
    }
}

#[pymethods]
impl Space {
    /// `source` is its tables as JSON, or else the path of its file.
    #[new]
    fn new(py: Python<'_>, source: &str, is_json: bool) -> PyResult<Self> {
        released(py, || if is_json { dkp_models::Space::from_json(source) } else { dkp_models::Space::load(source) })
            .map(Self)
    }

    /// Those of the inputs, and those of the goals.
    fn names(&self) -> (Vec<String>, Vec<String>) {
        let inputs = self.0.fields().iter().map(|field| field.name().to_owned()).collect();
        (inputs, self.0.goals().iter().map(|goal| goal.name.clone()).collect())
    }

    /// JSON with the name, the kind and the cells of each column of the next round, and its notes.
    fn next(
        &self,
        py: Python<'_>,
        runs: Vec<Column>,
        count: usize,
        seed: u64,
        threads: usize,
    ) -> PyResult<(String, Vec<String>)> {
        let round =
            released(py, || Suggest::new().count(count).seed(seed).threads(threads).next(&self.campaign(runs)?))?;
        let inputs = round.fields.iter().zip(round.cells.columns());
        let inputs =
            inputs.map(|(field, cells)| json!({ "name": field.name(), "kind": field.kind(), "cells": cells.to_vec() }));
        let predictions = round.predictions().into_iter();
        let predictions =
            predictions.map(|(name, cells)| json!({ "name": name, "kind": "number", "cells": cells.to_vec() }));
        Ok((json!(Vec::from_iter(inputs.chain(predictions))).to_string(), reworded(&round.notes)))
    }

    /// The places of the runs on the Pareto front.
    fn front(&self, py: Python<'_>, runs: Vec<Column>) -> PyResult<Vec<usize>> {
        let progress = released(py, || Ok(self.campaign(runs)?.progress()))?;
        Ok(progress.front.iter().map(|&place| progress.runs[place].number - 1).collect())
    }

    fn report(&self, py: Python<'_>, runs: Vec<Column>) -> PyResult<String> {
        released(py, || dkp_cli::campaign_page(&self.campaign(runs)?, None))
    }
}
