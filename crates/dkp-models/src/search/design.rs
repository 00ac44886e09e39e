//! The default model of a table, as a graph of ordinary components.

use super::candidates::Candidate;
use super::cycles::Cycle;
use super::knob;
use crate::prelude::*;
use dkp_core::{Result, limits};

/// The ramps of all columns together are at most this many, since a step's cost grows with them.
const MOST_RAMPS: usize = 1_600;
const MOST_BINS: usize = 16;
const WIDTH: usize = 6;
const INDUCING: usize = 64;

/// Everything that decides a default model.
///
/// f is the sum of `curved`, a smooth and a rough kernel on the features; `slopes`, a function of each column alone; a
/// `trend` along ordered columns; and a function of each cycle's phase. Hidden layers add learned features to those that
/// `curved` sees, so the model of depth 1 is the deep one less those layers.
#[derive(Clone, Debug)]
pub(super) struct Design {
    pub likelihood: Candidate,
    pub depth: usize,
    pub width: Option<usize>,
    /// The training rows.
    pub rows: usize,
    /// The columns that hold numbers or dates.
    pub numeric_columns: usize,
    pub ordered_columns: Vec<String>,
    pub cycles: Vec<Cycle>,
}

impl Design {
    pub fn model(&self) -> Result<Model> {
        crate::preset::check_depth(self.depth)?;
        let (builder, metric) = self.metric(Model::builder());
        let (mut builder, terms) = self.terms(builder, &metric);

        let mut readout = self.readout(knob("most", 3_000.0), knob("neigh", 1_200.0));
        if self.likelihood.has_local_scale {
            builder = builder.node("spread", nodes::SmoothAndRough::default().bins(0));
            readout = readout.local_scale(["spread", &metric]);
        }
        if self.likelihood.has_noise_variance {
            builder = builder.parameter("likelihood.variance", uncertain(0.1, knob("nspread", 3.0)));
        }
        builder
            .node_from("signal", terms, nodes::Sum::new())
            .output_from("signal", Linear::new(), readout)
            .parameter("output.kernel.variance", ParameterSpec::new().fixed())
            .likelihood(self.likelihood.component.clone())
            .build()
    }

    /// Bayesian linear or logistic regression, which conditions on the first `most_rows` alone.
    pub fn linear_model(likelihood: &Candidate, most_rows: usize) -> Result<Model> {
        let kernel = Linear::new().variance(likelihood.amplitude).plus(Constant::new().variance(likelihood.amplitude));
        Model::builder()
            .node("columns", nodes::Ard::default())
            .parameter("columns.lengthscale", ParameterSpec::new().fixed())
            .output_from("columns", kernel, Sites::new().most_rows(most_rows).neighbours(most_rows).nearby(0.0))
            .likelihood(likelihood.component.clone())
            .build()
    }

    /// Each latent function needs a factorisation of its own, so with more of them a prediction takes fewer rows.
    fn readout(&self, most_rows: f64, neighbours: f64) -> Sites {
        let rows = |for_one: f64| (for_one / (self.likelihood.functions as f64).cbrt()) as usize;
        Sites::new().most_rows(rows(most_rows)).neighbours(rows(neighbours)).nearby(knob("nearby", 0.5))
    }

    /// Adds the nodes in which the distance between two rows is measured, and names the last.
    fn metric(&self, builder: ModelBuilder) -> (ModelBuilder, String) {
        let mut builder = self.features(builder, "features");
        let mut parts = vec!["features".to_owned()];
        for (number, cycle) in (1..).zip(&self.cycles) {
            let (phase, weighed) = (format!("phase{number}"), format!("season{number}"));
            builder = builder.node(&phase, cycle.node()).layer_from(&weighed, &phase, Fixed::new(Linear::new()));
            builder = builder.parameter(&format!("{weighed}.kernel.variance"), uncertain(0.02, 3.0));
            parts.push(weighed);
        }
        let mut last = "features".to_owned();
        if parts.len() > 1 {
            last = "metric".to_owned();
            builder = builder.node_from(&last, parts, nodes::Sum::new());
        }
        for layer in 1..self.depth.min(limits::LAYERS) {
            let (hidden, sum) = (format!("hidden{layer}"), format!("metric{layer}"));
            builder = self.hidden_layer(builder, &hidden, &last).node_from(&sum, [&last, &hidden], nodes::Sum::new());
            last = sum;
        }
        (builder, last)
    }

    fn features(&self, mut builder: ModelBuilder, name: &str) -> ModelBuilder {
        let bins = (MOST_RAMPS / self.numeric_columns.max(1)).min(knob("bins", MOST_BINS as f64) as usize);
        builder = builder.node(name, nodes::SmoothAndRough::default().bins(bins).skip_ties(knob("ties", 1.0) > 0.0));
        let scale = knob("pv", 1.0);
        for (term, variance) in [("shared", knob("vs", 9.0)), ("column", scale * knob("vc", 0.4)), ("part", scale * knob("vp", 0.2)), ("own", scale * knob("vo", 0.1))] {
            let spec = ParameterSpec::new().prior(NormalPrior::new(0.0, variance.sqrt()));
            let spec = if knob("vi", 1.0) > 0.0 && knob(&format!("vi{term}"), 1.0) > 0.0 { spec.variational() } else { spec };
            builder = builder.parameter(&format!("{name}.{term}"), spec);
        }
        builder
    }

    fn hidden_layer(&self, builder: ModelBuilder, name: &str, from: &str) -> ModelBuilder {
        let kernel = Linear::new().variance(knob("hl", 0.3)).plus(SquaredExponential::new().variance(knob("hs", 0.3)));
        let deviation = knob("hdev", 0.08);
        let posterior = Gw::new().share(0.0).deviation(deviation).near_identity(false);
        let width = self.width.unwrap_or(knob("width", WIDTH as f64) as usize);
        // The diagonal of the Bartlett factor starts as sure as the entries below it.
        let rate = 0.25 / deviation.powi(2);
        let builder = builder
            .inducing(self.rows.clamp(1, knob("ind", INDUCING as f64) as usize))
            .layer_from(name, from, Hidden::new(kernel, Wishart::new(width), posterior))
            .parameter(&format!("{name}.posterior.shape"), ParameterSpec::new().value(rate * knob("hdiag", 0.5)))
            .parameter(&format!("{name}.posterior.rate"), ParameterSpec::new().value(rate));
        if knob("fixind", 0.0) > 0.0 { builder.parameter("inducing", ParameterSpec::new().fixed()) } else { builder }
    }

    /// Adds the terms of f, and names them.
    fn terms(&self, builder: ModelBuilder, metric: &str) -> (ModelBuilder, Vec<String>) {
        let amplitude = self.likelihood.amplitude;
        let spread = knob("aspread", 2.0);
        let rough = Matern::new().smoothness(0.5);
        let mut builder = self
            .features(builder, "slopes")
            .layer_from("curved", metric, Fixed::new(SquaredExponential::new().plus(rough)))
            .parameter("curved.kernel.terms.0.lengthscale", ParameterSpec::new().fixed())
            .parameter("curved.kernel.terms.0.variance", uncertain(knob("se", 0.5) * amplitude, spread))
            .parameter("curved.kernel.terms.1.lengthscale", uncertain(1.0, 1.0))
            .parameter("curved.kernel.terms.1.variance", uncertain(knob("mat", 0.1) * amplitude, knob("mspread", 3.0)))
            .layer_from("level", "features", Fixed::new(Constant::new().variance(amplitude)))
            .parameter("level.kernel.variance", ParameterSpec::new().fixed());
        let mut terms = Vec::from(["curved", "slopes", "level"].map(String::from));
        if !self.ordered_columns.is_empty() {
            builder = builder.node("trend", nodes::Trend::new(&self.ordered_columns));
            builder = builder.parameter("trend.variance", uncertain(0.1 * amplitude, 3.0));
            terms.push("trend".into());
        }
        for number in 1..=self.cycles.len() {
            let name = format!("cycle{number}");
            builder = builder
                .layer_from(&name, &format!("phase{number}"), Fixed::new(SquaredExponential::new()))
                .parameter(&format!("{name}.kernel.lengthscale"), uncertain(1.0, 1.0))
                .parameter(&format!("{name}.kernel.variance"), uncertain(0.5 * amplitude, 2.0));
            terms.push(name);
        }
        (builder, terms)
    }
}

/// A positive parameter that is integrated over, under a log-normal prior at whose median it starts.
fn uncertain(median: f64, spread: f64) -> ParameterSpec {
    let spec = ParameterSpec::new().prior(LogNormalPrior::new(median, spread)).value(median);
    if knob("vi", 1.0) > 0.0 && knob("viamp", 1.0) > 0.0 { spec.variational() } else { spec }
}
