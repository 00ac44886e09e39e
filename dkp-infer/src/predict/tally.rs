//! Adds up the scores of rows, a block at a time.

use super::concordance::Ranges;
use super::metrics::{ClassScores, Metrics, TargetScores};
use super::parts::Parts;
use super::prediction::{Distributions, Prediction, likeliest};
use super::ranking::Pairs;
use super::truth::Truth;
use dkp_core::{Error, Result, Schema};
use ndarray::{Array1, Array2, ArrayView1, AsArray, Ix2, aview1};

/// Adds up the [`Metrics`] of rows that are predicted a block or a fold at a time.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    rows: usize,
    censored: usize,
    log_likelihood: WeightedMean,
    accuracy: WeightedMean,
    /// One for each target that is a number.
    targets: Vec<TargetTally>,
    /// What is known of a sole target, beside its predictive mean.
    ranges: Ranges,
    classes: Vec<ClassTally>,
    /// The probability of the second of two classes.
    chances: Pairs,
}

/// What [`Tally::add`] found for each row.
#[derive(Debug)]
pub struct RowScores {
    /// As [`Truth::log_likelihoods`] gives them.
    pub log_likelihoods: Array1<f64>,
    /// For numbers, each target's CRPS and the error of its mean. Both are zero where it is not known.
    pub errors: Option<[Array2<f64>; 2]>,
}

#[derive(Clone, Debug, Default)]
struct TargetTally {
    squared_error: WeightedMean,
    crps: WeightedMean,
    coverage: WeightedMean,
    means: Pairs,
}

#[derive(Clone, Debug, Default)]
struct ClassTally {
    rows: usize,
    share: WeightedMean,
    recall: WeightedMean,
    precision: WeightedMean,
    probability: WeightedMean,
}

#[derive(Clone, Copy, Debug, Default)]
struct WeightedMean {
    sum: f64,
    weight: f64,
}

impl WeightedMean {
    fn add(&mut self, value: f64, weight: f64) {
        if weight > 0.0 {
            self.sum += weight * value;
            self.weight += weight;
        }
    }

    fn value(self) -> Option<f64> {
        (self.weight > 0.0).then(|| self.sum / self.weight)
    }
}

impl Tally {
    /// Scores some rows, with intervals that should cover `level` of them.
    pub fn add(&mut self, prediction: &Prediction, truth: &Truth, level: f64) -> Result<RowScores> {
        let log_likelihoods = truth.log_likelihoods(prediction)?;
        for row in (0..truth.exact.nrows()).filter(|&row| truth.is_scored(row)) {
            self.rows += 1;
            self.censored += usize::from(truth.bounds[row].is_some());
            self.log_likelihood.add(log_likelihoods[row], truth.weights[row]);
        }
        let errors = match &prediction.0 {
            Distributions::Numbers(all) => Some(self.add_numbers(all, prediction.mean(), truth, level)?),
            Distributions::Classes(probabilities) => {
                for ((row, _), &class) in truth.exact.indexed_iter().filter(|(_, class)| !class.is_nan()) {
                    let is_right = self.add_class(probabilities.row(row), class as usize, truth.weights[row]);
                    self.accuracy.add(is_right.into(), truth.weights[row]);
                }
                None
            }
        };
        Ok(RowScores { log_likelihoods, errors })
    }

    fn add_numbers(&mut self, all: &Parts, means: Array2<f64>, truth: &Truth, level: f64) -> Result<[Array2<f64>; 2]> {
        let Truth { exact, weights, bounds } = truth;
        let (coverage, crps, is_sole) = (truth.coverage(all, level)?, truth.crps(all), exact.ncols() == 1);
        let is_indicator = is_sole && all.are_zero_or_one();
        self.targets.resize_with(exact.ncols(), TargetTally::default);
        for (at, &y) in exact.indexed_iter().filter(|&((row, _), y)| !y.is_nan() || bounds[row].is_some()) {
            let (target, weight, mean) = (&mut self.targets[at.1], weights[at.0], means[at]);
            target.coverage.add(coverage[at], weight);
            if !y.is_nan() {
                target.means.add(mean, y, weight);
                target.squared_error.add((mean - y).powi(2), weight);
                target.crps.add(crps[at], weight);
            }
            if is_sole {
                self.ranges.add(mean, bounds[at.0].unwrap_or((y, y)), weight);
            }
            if is_indicator && (y == 0.0 || y == 1.0) {
                self.add_class(aview1(&[1.0 - mean, mean]), y as usize, weight);
            }
        }
        Ok([crps, (means - exact).mapv_into(|error| if error.is_nan() { 0.0 } else { error })])
    }

    /// Scores a row of the class `truth`, and says whether that is its likeliest.
    fn add_class(&mut self, probabilities: ArrayView1<'_, f64>, truth: usize, weight: f64) -> bool {
        let picked = likeliest(probabilities);
        self.classes.resize_with(probabilities.len(), ClassTally::default);
        for (class, tally) in self.classes.iter_mut().enumerate() {
            tally.share.add((class == truth).into(), weight);
        }
        self.classes[picked].precision.add((picked == truth).into(), weight);
        let own = &mut self.classes[truth];
        own.rows += usize::from(weight > 0.0);
        own.recall.add((picked == truth).into(), weight);
        own.probability.add(probabilities[truth], weight);
        if probabilities.len() == 2 {
            self.chances.add(probabilities[1], truth as f64, weight);
        }
        picked == truth
    }

    /// The scores so far. Targets and classes take their names from `schema`, and are otherwise numbered.
    pub fn metrics(&self, schema: Option<&Schema>) -> Result<Metrics> {
        let no_rows = || Error::Data("there are no rows with a target to score".into());
        let pooled = |score: fn(&TargetTally) -> WeightedMean| {
            let (sums, weights) = self.targets.iter().map(score).map(|mean| (mean.sum, mean.weight)).unzip();
            let [sum, weight] = [sums, weights].map(|terms: Vec<f64>| terms.iter().sum());
            WeightedMean { sum, weight }.value()
        };
        let averaged = |score: fn(&Pairs) -> Option<f64>| {
            Array1::from_iter(self.targets.iter().filter_map(|target| score(&target.means))).mean()
        };
        let classes = self.class_scores(schema.and_then(Schema::classes).unwrap_or_default());
        Ok(Metrics {
            rows: self.rows,
            test_ll: self.log_likelihood.value().ok_or_else(no_rows)?,
            rmse: pooled(|target| target.squared_error).map(f64::sqrt),
            crps: pooled(|target| target.crps),
            coverage: pooled(|target| target.coverage),
            accuracy: self.accuracy.value(),
            censored: Some(self.censored).filter(|&count| count > 0),
            concordance: (self.censored > 0).then(|| self.ranges.concordance()).flatten(),
            r2: averaged(Pairs::r2),
            spearman: averaged(Pairs::spearman),
            auc: self.chances.auc(),
            average_precision: self.chances.average_precision(),
            base_rate: classes.iter().map(|class| class.share).reduce(f64::max),
            classes,
            targets: self.target_scores(schema.map(Schema::targets).unwrap_or_default()),
        })
    }

    fn class_scores(&self, names: &[String]) -> Vec<ClassScores> {
        let scores = |(place, class): (usize, &ClassTally)| ClassScores {
            name: names.get(place).cloned().unwrap_or_else(|| place.to_string()),
            rows: class.rows,
            share: class.share.value().unwrap_or(0.0),
            recall: class.recall.value(),
            precision: class.precision.value(),
            probability: class.probability.value(),
        };
        self.classes.iter().enumerate().map(scores).collect()
    }

    fn target_scores(&self, names: &[String]) -> Vec<TargetScores> {
        let scores = |(place, target): (usize, &TargetTally)| {
            Some(TargetScores {
                name: names.get(place).cloned().unwrap_or_else(|| format!("y{}", place + 1)),
                rmse: target.squared_error.value()?.sqrt(),
                crps: target.crps.value()?,
                coverage: target.coverage.value()?,
                r2: target.means.r2(),
                spearman: target.means.spearman(),
            })
        };
        self.targets.iter().enumerate().filter(|_| self.targets.len() > 1).filter_map(scores).collect()
    }
}

impl Prediction {
    /// Scores the predictions against the true `y`, with intervals that should cover `level` of them. NaN marks a missing value.
    pub fn score<'a>(&self, y: impl AsArray<'a, f64, Ix2>, level: f64) -> Result<Metrics> {
        let mut tally = Tally::default();
        tally.add(self, &Truth::exact(y.into()), level)?;
        tally.metrics(None)
    }
}
