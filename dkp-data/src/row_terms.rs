//! The weights, offsets, bounds, groups and order of rows in memory.

use crate::{Dataset, Standardise};
use dkp_core::engine::RowCounts;
use dkp_core::{BatchSource, Error, Result, RowColumns, Transform};
use ndarray::{Array1, Array2, Axis};
use std::sync::Arc;

/// As [`BatchSource`] gives them.
#[derive(Clone, Debug, Default)]
pub(crate) struct RowTerms {
    pub weights: Option<Array1<f64>>,
    pub repeats: Option<Array1<f64>>,
    pub offsets: Option<Array1<f64>>,
    pub bounds: Option<Array2<f64>>,
    pub groups: Option<Array1<f64>>,
    /// What the numbers in `groups` stand for.
    pub group_labels: Option<Arc<[String]>>,
    pub order: Option<Array1<f64>>,
    /// The rows of a table that are marked as failed, until they have been noted as such.
    pub failed: Vec<usize>,
}

impl RowTerms {
    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            weights: self.weights.as_ref().map(|all| all.select(Axis(0), rows)),
            repeats: self.repeats.as_ref().map(|all| all.select(Axis(0), rows)),
            offsets: self.offsets.as_ref().map(|all| all.select(Axis(0), rows)),
            bounds: self.bounds.as_ref().map(|all| all.select(Axis(0), rows)),
            groups: self.groups.as_ref().map(|all| all.select(Axis(0), rows)),
            group_labels: self.group_labels.clone(),
            order: self.order.as_ref().map(|all| all.select(Axis(0), rows)),
            failed: Vec::new(),
        }
    }
}

pub(crate) fn is_count(value: f64) -> bool {
    value >= 0.0 && value.fract() == 0.0
}

impl Dataset {
    /// Says how much each row counts beside the others, from zero up. Scaling all the weights changes nothing.
    pub fn with_weights(self, weights: Array1<f64>) -> Result<Self> {
        self.check_column(&weights, "weight", "a finite number from 0 up", |weight| weight >= 0.0)?;
        let terms = RowTerms { weights: Some(weights), ..self.terms.clone() };
        Ok(self.with_terms(terms).naming(|names| names.weights = Some("weight".into())))
    }

    /// Says how many equal rows each one stands for, as a whole number from zero up.
    pub fn with_repeats(self, repeats: Array1<f64>) -> Result<Self> {
        self.check_column(&repeats, "repeat", "a whole number from 0 up; give shares as weights", is_count)?;
        let terms = RowTerms { repeats: Some(repeats), ..self.terms.clone() };
        Ok(self.with_terms(terms).naming(|names| names.repeats = Some("repeats".into())))
    }

    /// Adds a known amount to each row's latent function, in place of any exposure. A prediction then needs one too.
    pub fn with_offsets(mut self, offsets: Array1<f64>) -> Result<Self> {
        self.check_column(&offsets, "offset", "a finite number", |_| true)?;
        self.terms.offsets = Some(offsets);
        Ok(self.naming(|names| (names.offset, names.exposure) = (Some("offset".into()), None)))
    }

    /// Makes the mean of each row's count or amount proportional to its exposure, whose logarithm becomes the offset.
    pub fn with_exposures(self, exposures: Array1<f64>) -> Result<Self> {
        self.check_column(&exposures, "exposure", "a finite number above 0", |exposure| exposure > 0.0)?;
        let data = self.with_offsets(exposures.mapv_into(f64::ln))?;
        Ok(data.naming(|names| (names.offset, names.exposure) = (None, Some("exposure".into()))))
    }

    /// Puts rows with equal labels in one group, such as a batch or a patient. Whatever is held out to check a model is then
    /// whole groups, so that the score is that on a new one.
    pub fn with_groups(mut self, labels: impl IntoIterator<Item = impl ToString>) -> Result<Self> {
        let labels: Vec<String> = labels.into_iter().map(|label| label.to_string()).collect();
        let (labels, groups) = crate::dataset::encode_labels(&labels);
        let groups = groups.remove_axis(Axis(1));
        self.check_column(&groups, "group", "a label", |_| true)?;
        (self.terms.groups, self.terms.group_labels) = (Some(groups), Some(labels.into()));
        Ok(self.naming(|names| names.group = Some("group".into())))
    }

    /// Gives each row its time. Whatever is held out to check a model is then later than all that it was trained on.
    pub fn with_order(mut self, times: Array1<f64>) -> Result<Self> {
        self.check_column(&times, "time", "a finite number", |_| true)?;
        self.terms.order = Some(times);
        Ok(self.naming(|names| names.order_by = Some("time".into())))
    }

    /// Censors the sole target: in each row where `lower` is below `upper`, it is known only to lie between them. One of
    /// the two may be infinite. Other rows keep their targets, and have the two bounds equal, or both NaN.
    ///
    /// ```
    /// # use dkp_data::Dataset;
    /// # use ndarray::array;
    /// // The second is at least 5, and the third is between 1 and 2.
    /// let data = Dataset::from_slices(&[0.0, 1.0, 2.0], &[3.0, 5.0, 1.0])?
    ///     .with_target_bounds(array![3.0, 5.0, 1.0], array![3.0, f64::INFINITY, 2.0])?;
    /// # Ok::<(), dkp_core::Error>(())
    /// ```
    pub fn with_target_bounds(self, lower: Array1<f64>, upper: Array1<f64>) -> Result<Self> {
        let rows = self.rows();
        if self.y().ncols() != 1 || self.schema().classes().is_some() || [lower.len(), upper.len()] != [rows; 2] {
            return Err(Error::Data("only a sole numeric target can be censored, by two bounds in each row".into()));
        }
        for (row, (&lower, &upper)) in lower.iter().zip(&upper).enumerate() {
            let is_range = lower <= upper && (lower.is_finite() || upper.is_finite());
            if !(is_range || lower.is_nan() && upper.is_nan()) {
                return Err(Error::Data(format!(
                    "row {}: {lower} and {upper} are not bounds; give the lower one first, and at most one that is infinite",
                    row + 1
                )));
            }
        }
        let bounds = Array2::from_shape_fn((rows, 2), |(row, side)| [lower[row], upper[row]][side]);
        let terms = RowTerms { bounds: Some(bounds), ..self.terms.clone() };
        Ok(self.with_terms(terms).with_stand_ins())
    }

    /// Sets terms that are known to be valid, and standardises the inputs under their weights.
    pub(crate) fn with_terms(mut self, terms: RowTerms) -> Self {
        self.terms = terms;
        if let Some(weights) = self.total_weights().filter(|_| self.schema.transform().is_some()) {
            let transform: Box<dyn Transform> =
                Box::new(Standardise::of_inputs(&self.x, &self.schema, Some(weights.view())));
            self.schema = self.schema.with_transform(Some(transform));
        }
        self
    }

    /// How much each row counts, if there are weights or repeats and some row counts at all.
    pub(crate) fn total_weights(&self) -> Option<Array1<f64>> {
        let counts = RowCounts::new(self.row_weights(), self.row_repeats(), &Vec::from_iter(0..self.rows()))?;
        Some(counts.totals()).filter(|totals| totals.sum() > 0.0)
    }

    /// Makes the target of each censored row its upper bound, or else its lower one. Zero may bound a positive target
    /// from below, but cannot stand for it.
    fn with_stand_ins(mut self) -> Self {
        let Some(bounds) = &self.terms.bounds else { return self };
        for (target, bounds) in self.y.iter_mut().zip(bounds.rows()) {
            if bounds[0] < bounds[1] {
                *target = if bounds[1].is_finite() { bounds[1] } else { bounds[0] };
            }
        }
        self
    }

    pub(crate) fn naming(mut self, change: impl FnOnce(&mut RowColumns)) -> Self {
        let mut names = self.schema.row_columns().clone();
        change(&mut names);
        self.schema = self.schema.with_row_columns(names);
        self
    }

    fn check_column(&self, values: &Array1<f64>, what: &str, need: &str, suits: fn(f64) -> bool) -> Result<()> {
        if values.len() != self.rows() {
            return Err(Error::Data(format!("there are {} {what}s for {} rows", values.len(), self.rows())));
        }
        match values.iter().position(|&value| !(value.is_finite() && suits(value))) {
            Some(row) => Err(Error::Data(format!("row {}: the {what} {} is not {need}", row + 1, values[row]))),
            None => Ok(()),
        }
    }
}
