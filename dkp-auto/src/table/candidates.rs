//! The likelihoods that a target's values allow.

use super::bounds::{End, bounded};
use crate::effort::functions;
use crate::linear::{amplitude, is_logit};
use crate::order::{quantile, sorted_finite};
use crate::trials::is_censored;
use crate::tuning::bounds::LEAST_RATIO;
use crate::tuning::likelihoods::{LARGEST_MEDIAN_COUNT, NEAR_ONE, ZERO_SHARE};
use dkp_core::tensor::{Axes, Recording};
use dkp_core::wording::short_name;
use dkp_core::{BatchSource, Context, Likelihood, Mode, Schema, Signature, TargetKind, Var};
use dkp_posteriors::{Bernoulli, Categorical, Gamma, Gaussian, Hurdle, Indicator, LogNormal, NegativeBinomial, Warped};

/// A likelihood that the default may choose.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// The likelihood.
    pub component: Box<dyn Likelihood>,
    /// What it is, in a few words.
    pub name: String,
    /// The latent functions that each need a factorisation.
    pub functions: usize,
    /// Whether its functions are the log odds of classes.
    pub is_logit: bool,
    /// The usual variance of a latent function.
    pub amplitude: f64,
    /// Whether it has a second function for each target, which the read-out sets from the errors of the rows nearby.
    pub has_local_scale: bool,
    /// Whether its noise is Gaussian on some scale, so that it needs no sites.
    pub is_gaussian: bool,
    /// The paths of its own parameters.
    parameters: Vec<String>,
    /// Whether it gives every target a density, so that its log-likelihood can be compared with another such one's.
    pub has_density: bool,
    /// The same likelihood, if its bounds are for the data to show.
    warped: Option<Warped>,
}

impl Candidate {
    /// That of this name, for the targets of `schema`.
    pub fn new(name: &str, likelihood: impl Into<Box<dyn Likelihood>>, schema: &Schema) -> Self {
        let component = likelihood.into();

        Self {
            name: name.to_owned(),
            functions: functions(&*component, schema),
            is_logit: is_logit(&*component),
            amplitude: amplitude(&*component, schema),
            has_local_scale: has_local_scale(&*component),
            is_gaussian: is_gaussian(&*component),
            parameters: parameters(&*component),
            has_density: matches!(component.targets(), TargetKind::Real | TargetKind::Positive),

            warped: None,
            component,
        }
    }

    /// Whether the likelihood has a parameter of this name.
    pub fn has_parameter(&self, name: &str) -> bool {
        self.parameters.iter().any(|path| path == name)
    }

    pub(super) fn takes_bounds(&self) -> bool {
        self.warped.is_some()
    }

    /// The same with these bounds too, at the ends where it has none and can take one.
    pub(super) fn bounded(&self, [lower, upper]: [Option<f64>; 2]) -> Self {
        let Some(warped) = self.warped.clone() else { return self.clone() };
        let (least, greatest) = warped.range();
        let warped = bounded(warped, [lower.filter(|_| least.is_infinite()), upper.filter(|_| greatest.is_infinite())]);
        Self { component: warped.clone().into(), warped: Some(warped), ..self.clone() }
    }

    /// One that the user chose.
    pub fn given(likelihood: Box<dyn Likelihood>, schema: &Schema) -> Self {
        Self::new(short_name(likelihood.typetag_name()), likelihood, schema)
    }
}

/// Whether `likelihood` can go under the default's `sites` read-out.
///
/// Sites would fit a second function of a real target, such as its noise level, row by row. So only a likelihood that leaves
/// that function to the read-out, by giving the first [as a Gaussian](Likelihood::as_gaussian), may have one.
pub fn suits_the_default(likelihood: &dyn Likelihood) -> bool {
    likelihood.targets() != TargetKind::Real || likelihood.latent_width(1) == 1 || has_local_scale(likelihood)
}

fn has_local_scale(likelihood: &dyn Likelihood) -> bool {
    likelihood.latent_width(1) == 2 && is_gaussian(likelihood)
}

fn is_gaussian(likelihood: &dyn Likelihood) -> bool {
    let _recording = Recording::new();
    likelihood
        .as_gaussian(Var::input((2, 1), Axes::NONE), &Context::new(Signature::new(1, 1, 2), Mode::Train))
        .is_some()
}

fn parameters(likelihood: &dyn Likelihood) -> Vec<String> {
    let _recording = Recording::new();
    let targets = if likelihood.targets() == TargetKind::Class { 3 } else { 1 };
    let cx = Context::new(Signature::new(1, targets, 2), Mode::Train);
    likelihood.outcome(Var::input((2, likelihood.latent_width(targets)), Axes::NONE), &cx);
    cx.into_trace().paths().map(String::from).collect()
}

/// The likelihoods worth trying, from the plainest. There is always one.
pub(super) fn candidates(data: &dyn BatchSource, ends: [End; 2]) -> Vec<Candidate> {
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
        return values.candidates(ends, schema);
    }
    all.into_iter().map(|(name, likelihood)| Candidate::new(name, likelihood, schema)).collect()
}

/// The values of all targets, in order.
struct Values {
    sorted: Vec<f64>,
}

impl Values {
    fn new(data: &dyn BatchSource) -> Self {
        Self { sorted: sorted_finite(data.targets().iter().copied()) }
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

    fn candidates(&self, ends: [End; 2], schema: &Schema) -> Vec<Candidate> {
        let warped = |name: &str, likelihood: Warped, bounds: [Option<f64>; 2]| {
            Candidate { warped: Some(likelihood.clone()), ..Candidate::new(name, likelihood, schema) }.bounded(bounds)
        };
        let (least, greatest) = (self.least(), self.greatest());
        if least >= greatest {
            return vec![Candidate::new("real", Warped::new(), schema)];
        }
        if self.are_counts() && greatest == 1.0 {
            return vec![Candidate::new("zero or one", Indicator::new(), schema)];
        }
        let [lower, upper] = ends.map(End::shown);
        let mut all = vec![warped("real", Warped::new(), [lower, upper])];
        if least < 0.0 {
            return all;
        }

        // Each of these scales has bounds of its own, which the held-out rows show if it wins.
        let lower = lower.unwrap_or(0.0);
        let positive = &self.sorted[self.sorted.partition_point(|&value| value <= 0.0)..];
        if quantile(positive, 0.95) > LEAST_RATIO * quantile(&self.sorted, 0.05) {
            let knee = if least > 0.0 { least / 2.0 } else { quantile(positive, 0.1) };
            all.push(warped("positive, on a log scale", Warped::new().log(knee), [Some(lower), upper]));
        }
        if let Some(upper) = upper.or((greatest >= NEAR_ONE).then_some(1.0)).filter(|_| greatest <= 1.0) {
            let gaps = self.sorted.iter().map(|value| (value - lower).min(upper - value));
            let gaps = sorted_finite(gaps.filter(|&gap| gap > 0.0));
            if !gaps.is_empty() {
                let logit = Warped::new().logit(quantile(&gaps, 0.02));
                all.push(warped("a proportion, on a logit scale", logit, [Some(lower), Some(upper)]));
            }
        }
        if self.are_counts() && quantile(&self.sorted, 0.5) <= LARGEST_MEDIAN_COUNT {
            all.push(Candidate::new("counts", NegativeBinomial::new(), schema));
        } else if self.share_of(0.0) >= ZERO_SHARE {
            all.push(Candidate::new("often zero", Hurdle::new(), schema));
        }
        all
    }
}
