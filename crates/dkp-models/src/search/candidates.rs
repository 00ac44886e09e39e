//! The likelihoods that a target's values allow.

use crate::order::{quantile, sorted_finite};
use crate::prelude::*;
use dkp_core::wording::short_name;

/// A value that this share of the rows have exactly, and at least this many, is a bound if no value lies beyond it.
const BOUND_SHARE: f64 = 0.02;
const BOUND_ROWS: usize = 5;
/// A target is tried as mostly zeros from this share of them.
const ZERO_SHARE: f64 = 0.1;
/// Counts with a larger median than this are as good as continuous.
const LARGEST_MEDIAN_COUNT: f64 = 50.0;
/// Over a smaller ratio of values than this, a logarithm is as good as straight.
const LEAST_RATIO: f64 = 2.0;
/// Log odds range more widely than a standardised target does.
const LOGIT_AMPLITUDE: f64 = 10.0;

/// A likelihood that the default may choose.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub component: Box<dyn Likelihood>,
    /// What it is, in a few words.
    pub name: String,
    /// The latent functions that each need a factorisation.
    pub functions: usize,
    /// Whether its functions are the log odds of classes.
    pub is_logit: bool,
    pub has_local_scale: bool,
    /// Whether it has a `variance` of Gaussian noise, and so needs no sites.
    pub is_gaussian: bool,
    /// Whether it gives every target a density, so that its log-likelihood can be compared with another such one's.
    pub has_density: bool,
}

impl Candidate {
    pub fn new(name: &str, likelihood: impl Into<Box<dyn Likelihood>>, schema: &Schema) -> Self {
        let component = likelihood.into();
        let is = |other: &dyn Likelihood| component.typetag_name() == other.typetag_name();
        let is_logit = schema.classes().is_some() || is(&Indicator::new());
        Self {
            name: name.to_owned(),
            functions: functions(&*component, schema),
            is_logit,
            has_local_scale: is(&Warped::new()),
            is_gaussian: is(&Warped::new()) || is(&Gaussian::new()),
            has_density: matches!(component.targets(), TargetKind::Real | TargetKind::Positive),
            component,
        }
    }

    /// The usual variance of a latent function.
    pub fn amplitude(&self) -> f64 {
        if self.is_logit { LOGIT_AMPLITUDE } else { 1.0 }
    }

    /// One that the user chose.
    pub fn given(likelihood: Box<dyn Likelihood>, schema: &Schema) -> Self {
        Self::new(short_name(likelihood.typetag_name()), likelihood, schema)
    }
}

/// The latent functions that a read-out must fit. Those beside a real target's own follow from its errors.
pub(super) fn functions(likelihood: &dyn Likelihood, schema: &Schema) -> usize {
    match likelihood.targets() {
        TargetKind::Real => schema.targets().len(),
        TargetKind::Class => likelihood.latent_width(schema.classes().map_or(1, <[String]>::len)),
        _ => likelihood.latent_width(schema.targets().len()),
    }
    .max(1)
}

pub(super) fn is_censored(data: &dyn BatchSource) -> bool {
    data.target_bounds().is_some_and(|bounds| bounds.rows().into_iter().any(|row| row[0] < row[1]))
}

/// The likelihoods worth trying, from the plainest. There is always one.
pub(super) fn candidates(data: &dyn BatchSource) -> Vec<Candidate> {
    let schema = data.schema();
    let only = |name, likelihood: Box<dyn Likelihood>| vec![Candidate::new(name, likelihood, schema)];
    match schema.classes().map(<[String]>::len) {
        Some(2) => return only("two classes", Bernoulli::new().into()),
        Some(_) => return only("several classes", Categorical::new().into()),
        None if data.side().is_some() => return only("real, with known error bars", Gaussian::new().into()),
        None => {}
    }
    let values = Values::new(data);
    let mut all: Vec<(&str, Box<dyn Likelihood>)> = Vec::new();
    if schema.row_columns().exposure.is_some() {
        all.push(match () {
            () if values.are_counts() => ("counts", NegativeBinomial::new().into()),
            () if values.least() > 0.0 => ("positive", Gamma::new().into()),
            () => ("often zero", Hurdle::new().into()),
        });
    } else if is_censored(data) {
        all.push(("real", Gaussian::new().into()));
        if values.least() > 0.0 && data.row_offsets().is_none() {
            all.push(("positive, on a log scale", LogNormal::new().into()));
        }
    } else if data.row_offsets().is_some() {
        // An offset is in the target's own units.
        all.push(("real", Warped::new().into()));
    } else {
        all = values.likelihoods();
    }
    all.into_iter().map(|(name, likelihood)| Candidate::new(name, likelihood, schema)).collect()
}

/// The values of all targets, in order.
struct Values {
    sorted: Vec<f64>,
    is_one_column: bool,
}

impl Values {
    fn new(data: &dyn BatchSource) -> Self {
        let sorted = sorted_finite(data.targets().iter().copied());
        Self { sorted, is_one_column: data.targets().ncols() == 1 }
    }

    fn least(&self) -> f64 {
        quantile(&self.sorted, 0.0)
    }

    fn greatest(&self) -> f64 {
        quantile(&self.sorted, 1.0)
    }

    fn are_counts(&self) -> bool {
        self.least() >= 0.0 && self.sorted.iter().all(|value| value.fract() == 0.0)
    }

    fn share_of(&self, value: f64) -> f64 {
        self.sorted.iter().filter(|&&other| other == value).count() as f64 / self.sorted.len().max(1) as f64
    }

    /// The bounds that the values show: a pile of them at either end, or else zero and one.
    fn bounds(&self) -> (Option<f64>, Option<f64>) {
        let (least, greatest) = (self.least(), self.greatest());
        let enough = BOUND_SHARE.max(BOUND_ROWS as f64 / self.sorted.len() as f64);
        let pile = |value: f64| (self.is_one_column && self.share_of(value) >= enough).then_some(value);
        let is_share = least >= 0.0 && greatest <= 1.0;
        (pile(least).or((least >= 0.0).then_some(0.0)), pile(greatest).or(is_share.then_some(1.0)))
    }

    fn likelihoods(&self) -> Vec<(&'static str, Box<dyn Likelihood>)> {
        let (least, greatest) = (self.least(), self.greatest());
        if least >= greatest {
            return vec![("real", Warped::new().into())];
        }
        if self.are_counts() && greatest == 1.0 {
            return vec![("zero or one", Indicator::new().into())];
        }
        let (lower, upper) = self.bounds();
        let bounded = lower.into_iter().fold(Warped::new(), Warped::lower);
        let bounded = upper.into_iter().fold(bounded, Warped::upper);
        let mut all: Vec<(_, Box<dyn Likelihood>)> = vec![("real", bounded.clone().into())];
        if least < 0.0 {
            return all;
        }

        let positive = &self.sorted[self.sorted.partition_point(|&value| value <= 0.0)..];
        if quantile(positive, 0.95) > LEAST_RATIO * quantile(&self.sorted, 0.05) {
            let knee = if least > 0.0 { least / 2.0 } else { quantile(positive, 0.1) };
            all.push(("positive, on a log scale", bounded.clone().log(knee).into()));
        }
        if let Some((lower, upper)) = lower.zip(upper).filter(|_| greatest <= 1.0) {
            let gaps = self.sorted.iter().map(|value| (value - lower).min(upper - value));
            let gaps = sorted_finite(gaps.filter(|&gap| gap > 0.0));
            if !gaps.is_empty() {
                all.push(("a proportion, on a logit scale", bounded.logit(quantile(&gaps, 0.02)).into()));
            }
        }
        if self.are_counts() && quantile(&self.sorted, 0.5) <= LARGEST_MEDIAN_COUNT {
            all.push(("counts", NegativeBinomial::new().into()));
        } else if self.share_of(0.0) >= ZERO_SHARE {
            all.push(("often zero", Hurdle::new().into()));
        }
        all
    }
}
