//! Learned parameters, a sampler's draws, and rows that are conditioned on.

use super::contract::{Posterior, Tensors, mismatch};
use crate::description::described::Description;
use crate::description::kept::{KeptRows, Outline, Summarised};
use dkp_core::{Error, Parameters, Result, limits};
use ndarray::{Array2, ArrayView2, aview1};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// What the names of a parameter's draws start with. No parameter's path has a slash before its first dot.
pub(crate) const DRAWS: &str = "draws/";
pub(crate) const KEPT_TABLE: &str = "rows/table";
const KEPT_SITES: &str = "rows/sites";
const SUMMARY: [&str; 3] = ["summary/points", "summary/roots", "summary/targets"];
const OUTLINE: [&str; 3] = ["rows/axes", "rows/places", "rows/left-out"];

/// One value of each parameter. Those of variational posteriors are among them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Learned {
    /// The values.
    #[serde(skip)]
    pub parameters: Parameters,
}

#[typetag::serde(name = "dkp.learned")]
impl Posterior for Learned {
    fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    fn parameters_mut(&mut self) -> &mut Parameters {
        &mut self.parameters
    }

    fn tensors(&self) -> Vec<(String, ArrayView2<'_, f64>)> {
        self.parameters.raw_matrices().map(|(path, raw)| (path.to_owned(), raw)).collect()
    }

    fn restore(&mut self, description: &Description, tensors: &mut Tensors) -> Result<()> {
        let trace = description.model.trace(&description.signature)?;
        // A damaged spec must not make this take more memory than its file did.
        if trace.parameter_count() > tensors.0.values().map(Array2::len).sum() {
            return Err(mismatch());
        }
        self.parameters = trace.zeroed_parameters();
        for path in trace.paths() {
            self.parameters.set_raw(path, tensors.take(path)?.view()).map_err(|_| mismatch())?;
        }
        Ok(())
    }
}

/// Equally likely values of all the parameters, as a sampler leaves them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Draws {
    /// The parameters, which hold their draws and stand at the medians of those.
    #[serde(skip)]
    pub(crate) medians: Learned,
}

impl Draws {
    /// Each of `draws` is laid out like the [raw values](Parameters::raw) of `parameters`, whose fixed ones stay as they are.
    pub fn new(mut parameters: Parameters, draws: &[impl AsRef<[f64]>]) -> Result<Self> {
        if !(1..=limits::DRAWS).contains(&draws.len()) {
            let (count, most) = (draws.len(), limits::DRAWS);
            return Err(Error::Setting(format!("a model keeps 1 to {most} draws, not {count}; thin them")));
        }
        let mut rows = Array2::zeros((0, parameters.raw().len()));
        for draw in draws {
            let wrong = |_| {
                Error::Setting(format!("a draw has {} raw values, not {}", parameters.raw().len(), draw.as_ref().len()))
            };
            rows.push_row(aview1(draw.as_ref())).map_err(wrong)?;
        }
        parameters.set_all_draws(rows.view())?;
        Ok(Self { medians: Learned { parameters } })
    }
}

#[typetag::serde(name = "dkp.draws")]
impl Posterior for Draws {
    fn parameters(&self) -> &Parameters {
        &self.medians.parameters
    }

    fn parameters_mut(&mut self) -> &mut Parameters {
        &mut self.medians.parameters
    }

    fn tensors(&self) -> Vec<(String, ArrayView2<'_, f64>)> {
        let draws = self.parameters().raw_draws().map(|(path, draws)| (format!("{DRAWS}{path}"), draws.view()));
        draws.chain(self.medians.tensors()).collect()
    }

    fn restore(&mut self, description: &Description, tensors: &mut Tensors) -> Result<()> {
        self.medians.restore(description, tensors)?;
        for (path, draws) in tensors.split_off(DRAWS).0 {
            self.parameters_mut().set_raw_draws(&path, draws.view()).map_err(|_| mismatch())?;
        }
        Ok(())
    }
}

/// Learned parameters, with the training rows that the read-out conditions on and those rows' sites, or else with their summary.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Conditioned {
    #[serde(skip)]
    learned: Learned,
    /// `None` only until it has been restored.
    #[serde(skip)]
    rows: Option<KeptRows>,
    /// With a summary, the most of a prediction's error that the rows would remove, as a share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    gain_of_rows: Option<f64>,
    /// With both the rows and their summary, the share of the noise's variance that neighbours remove, for each unit of
    /// variance that the summary leaves out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    usefulness: Option<f64>,
}

impl Conditioned {
    /// These parameters, with the [kept rows](Description::kept_rows) of their model.
    pub fn new(parameters: Parameters, rows: KeptRows) -> Self {
        let rows = KeptRows { outline: rows.outline_under(&parameters).cloned(), ..rows };
        let gain_of_rows = points_of(&rows).summary.as_ref().map(|summary| summary.gain);
        let usefulness = rows.outline.as_ref().map(|outline| outline.usefulness);
        Self { learned: Learned { parameters }, rows: Some(rows), gain_of_rows, usefulness }
    }
}

/// The points of the rows' outline, if they have one, and otherwise themselves.
fn points_of(rows: &KeptRows) -> &KeptRows {
    rows.outline.as_ref().map_or(rows, |outline| &outline.points)
}

#[typetag::serde(name = "dkp.conditioned")]
impl Posterior for Conditioned {
    fn parameters(&self) -> &Parameters {
        &self.learned.parameters
    }

    fn parameters_mut(&mut self) -> &mut Parameters {
        // An outline holds only under the parameters that it was made with.
        if self.rows.as_mut().and_then(|rows| rows.outline.take()).is_some() {
            (self.gain_of_rows, self.usefulness) = (None, None);
        }
        &mut self.learned.parameters
    }

    fn kept_rows(&self) -> Option<&KeptRows> {
        self.rows.as_ref()
    }

    fn tensors(&self) -> Vec<(String, ArrayView2<'_, f64>)> {
        let mut own = Vec::new();
        if let Some(rows) = self.rows.as_ref().filter(|rows| !rows.are_made_up()) {
            own.extend([(KEPT_TABLE, rows.table.view()), (KEPT_SITES, rows.sites.view())]);
        }
        if let Some((points, summary)) =
            self.rows.as_ref().map(points_of).and_then(|it| Some((it, it.summary.as_ref()?)))
        {
            own.extend(SUMMARY.into_iter().zip([points.inputs(), summary.roots.view(), summary.whitened.view()]));
        }
        if let Some(outline) = self.rows.as_ref().and_then(|rows| rows.outline.as_ref()) {
            own.extend(OUTLINE.into_iter().zip([outline.axes.t(), outline.places.t(), outline.left_out.view()]));
        }
        own.into_iter().map(|(name, matrix)| (name.to_owned(), matrix)).chain(self.learned.tensors()).collect()
    }

    fn restore(&mut self, description: &Description, tensors: &mut Tensors) -> Result<()> {
        self.learned.restore(description, tensors)?;
        let points = self.gain_of_rows.map(|gain| restored_points(description, gain, tensors)).transpose()?;
        if points.is_some() && self.usefulness.is_none() {
            self.rows = points;
            return Ok(());
        }
        let mut rows = description.assembled_rows(tensors.take(KEPT_TABLE)?, tensors.take(KEPT_SITES)?)?;
        if let Some(usefulness) = self.usefulness {
            let [axes, places, left_out] = OUTLINE.map(|name| tensors.take(name));
            let outline = Outline {
                parameters: self.learned.parameters.raw().to_vec(),
                points: points.ok_or_else(mismatch)?,
                axes: axes?.reversed_axes(),
                places: places?.reversed_axes(),
                left_out: left_out?,
                usefulness,
            };
            rows.outline = Some(Arc::new(Some(outline).filter(|it| it.suits(rows.count())).ok_or_else(mismatch)?));
        }
        self.rows = Some(rows);
        Ok(())
    }
}

fn restored_points(description: &Description, gain: f64, tensors: &mut Tensors) -> Result<KeptRows> {
    let [points, roots, whitened] = SUMMARY.map(|name| tensors.take(name));
    let points =
        Some(points?).filter(|points| points.nrows() <= description.model.summary_points()).ok_or_else(mismatch)?;
    description.made_up_rows(points.view(), Some(Summarised { roots: roots?, whitened: whitened?, gain }))
}
