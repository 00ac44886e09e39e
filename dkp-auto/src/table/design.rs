//! The default model of a table, as a graph of ordinary components.

use super::candidates::Candidate;
use super::cycles::Cycle;
use crate::tuning::narrow::{LINE_SHARPNESS, LN_START_WEIGHT};
use crate::tuning::process::{
    BINS, CLASS_ROUGHNESS, GROUPS, HIDDEN_DEVIATION, INDUCING, MOST_BINS, MOST_RAMPS, MOST_ROWS, NEARBY, NEIGHBOURS,
    NOISE, SEASON, SHARPNESS, STOPPING, SUMMARY_POINTS, WIDTH,
};
use dkp_core::ndarray::array;
use dkp_core::{
    ApproxPosterior, Error, Hidden, Kernel, Layer, Model, ModelBuilder, ParameterSpec, Readout, Result, limits,
};
use dkp_kernels::nodes::DayOf;
use dkp_kernels::{Combine, Constant, Fixed, Identity, Linear, SquaredExponential, nodes};
use dkp_posteriors::{GammaPrior, Gw, LogNormalPrior, Sites, Wishart};

/// The parts of a table's default model that can be replaced. Each that is left empty keeps the default's own.
#[derive(Clone, Debug, Default)]
pub struct Slots {
    /// The kernel of the `curved` term, in place of a squared exponential plus a Matérn with their priors.
    pub kernel: Option<Box<dyn Kernel>>,
    /// The inducing points of the hidden layers: by default 64, or as many as there are rows.
    pub inducing: Option<usize>,
    /// The width ν of the Wishart hidden layers: by default 6.
    pub width: Option<usize>,
    /// The posterior of the Wishart hidden layers: by default a whitened [`Gw`].
    pub posterior: Option<Box<dyn ApproxPosterior>>,
    /// The whole of each hidden layer, which then takes no `width` or `posterior`.
    pub hidden: Option<Box<dyn Layer>>,
}

impl Slots {
    /// Whether any of them is about the hidden layers.
    pub(super) fn shape_hidden_layers(&self) -> bool {
        self.inducing.is_some() || self.width.is_some() || self.posterior.is_some() || self.hidden.is_some()
    }

    /// The width of the hidden layers.
    pub fn width(&self) -> usize {
        self.width.unwrap_or(WIDTH)
    }
}

/// Everything that decides a default model.
///
/// f is the sum of `curved`, a smooth and a rough kernel on the features; `slopes`, a function of each column alone; a
/// straight `line`; a `level`; a `trend` along ordered columns; a function of each cycle's phase; and an effect for each of any `groups`. Hidden layers add learned features to those that
/// `curved` sees, so the model of depth 1 is the deep one less those layers.
#[derive(Clone, Debug)]
pub struct Design {
    /// The likelihood.
    pub likelihood: Candidate,
    /// The layers, counting the output.
    pub depth: usize,
    /// The parts that have been replaced.
    pub slots: Slots,
    /// Whether each parameter stands at its posterior's mode, as the DKM objective needs, and is not integrated over.
    pub has_point_estimates: bool,
    /// The training rows.
    pub rows: usize,
    /// The columns that hold numbers or dates.
    pub numeric_columns: usize,
    /// The most ramps of all those columns together, since a step's cost grows with them.
    pub most_ramps: usize,
    /// The columns along which there is a trend.
    pub ordered_columns: Vec<String>,
    /// The cycles that it follows.
    pub cycles: Vec<Cycle>,
    /// The columns of dates in which each day of the week or of the month may have an effect of its own.
    pub calendars: Vec<(String, DayOf)>,
    /// The only columns that its features come from. With none, they come from all.
    pub columns: Vec<String>,
    /// The column whose `groups` each have an effect of their own.
    pub group: Option<String>,
}

impl Design {
    /// The design for a table of this shape, with empty slots and no ordered column.
    pub fn new(likelihood: Candidate, depth: usize, rows: usize, numeric_columns: usize) -> Self {
        Self {
            likelihood,
            depth,
            slots: Slots::default(),
            has_point_estimates: false,
            rows,
            numeric_columns,
            most_ramps: MOST_RAMPS,
            ordered_columns: Vec::new(),
            cycles: Vec::new(),
            calendars: Vec::new(),
            columns: Vec::new(),
            group: None,
        }
    }

    /// The model, under the `sites` read-out.
    pub fn model(&self) -> Result<Model> {
        let (builder, metric) = self.prior()?;
        self.under_sites(builder, &metric)
    }

    /// The same model with only its straight `line` and its `level`, which is ridge regression with a strength that is integrated over.
    pub fn linear_model(&self) -> Result<Model> {
        let start = array![[LN_START_WEIGHT, 0.0]];
        let builder = self
            .line_and_level(Model::builder(), "line", LINE_SHARPNESS)
            .parameter("line.shared", self.integrated().values(&start));
        self.under_sites(self.summed(builder, ["line", "level"].map(String::from).to_vec()), "line")
    }

    fn under_sites(&self, mut builder: ModelBuilder, metric: &str) -> Result<Model> {
        let mut readout = self.readout();
        if self.likelihood.has_local_scale {
            builder = builder.node("spread", nodes::SmoothAndRough::new(&self.columns).bins(0));
            readout = readout.local_scale(["spread", metric]);
        }
        read_out(builder, readout).build()
    }

    /// The model less its [read-out](read_out), and the name of the node in which it measures distances.
    pub fn prior(&self) -> Result<(ModelBuilder, String)> {
        check_depth(self.depth)?;
        let (builder, metric) = self.metric(Model::builder());
        let (builder, terms) = self.terms(builder, &metric);
        Ok((self.summed(builder, terms), metric))
    }

    /// Adds the sum of the terms, and the likelihood.
    fn summed(&self, mut builder: ModelBuilder, mut terms: Vec<String>) -> ModelBuilder {
        if let Some(column) = &self.group {
            builder = builder.node("groups", nodes::RandomEffects::new([column]));
            builder = builder.parameter("groups.variance", self.prior_of(GROUPS, self.likelihood.amplitude));
            terms.push("groups".into());
        }
        if self.likelihood.is_gaussian && self.likelihood.has_parameter("variance") {
            builder = builder.parameter("likelihood.variance", self.noise_variance());
        }
        builder = builder.stopping(STOPPING).node_from("signal", terms, nodes::Sum::new());
        builder.likelihood(self.likelihood.component.clone())
    }

    /// The variance of a standardised target's noise, which may be next to nothing.
    pub fn noise_variance(&self) -> ParameterSpec {
        self.prior_of(NOISE, 1.0)
    }

    /// A positive parameter that starts at its `usual` value, with a prior of this `spread` in its logarithm.
    pub fn uncertain(&self, usual: f64, spread: f64) -> ParameterSpec {
        if self.has_point_estimates {
            // A log-normal's mode lies far below its median. This one's is the usual value, with the same curvature there.
            let sureness = spread.powi(-2);
            return ParameterSpec::new().prior(GammaPrior::new(1.0 + sureness, sureness / usual)).value(usual);
        }
        self.integrated().prior(LogNormalPrior::new(usual, spread)).value(usual)
    }

    /// One with a median that is a share of `unit`, and a spread.
    pub(super) fn prior_of(&self, (share, spread): (f64, f64), unit: f64) -> ParameterSpec {
        self.uncertain(share * unit, spread)
    }

    /// A parameter that is integrated over, unless the model may have nothing random.
    pub fn integrated(&self) -> ParameterSpec {
        if self.has_point_estimates { ParameterSpec::new() } else { ParameterSpec::new().variational() }
    }

    /// Each latent function needs a factorisation of its own, so with more of them a prediction takes fewer rows.
    fn readout(&self) -> Sites {
        let rows = |for_one: f64| (for_one / (self.likelihood.functions as f64).cbrt()) as usize;
        Sites::new()
            .most_rows(rows(MOST_ROWS))
            .neighbours(rows(NEIGHBOURS))
            .nearby(NEARBY)
            .summary_points(rows(SUMMARY_POINTS))
    }

    /// Adds the nodes in which the distance between two rows is measured, and names the last.
    fn metric(&self, builder: ModelBuilder) -> (ModelBuilder, String) {
        let mut builder = self.features(builder, "features", BINS);
        let mut parts = vec!["features".to_owned()];
        for (number, cycle) in (1..).zip(&self.cycles) {
            let (phase, weighed) = (format!("phase{number}"), format!("season{number}"));
            builder = builder.node(&phase, cycle.node()).layer_from(&weighed, &phase, Fixed::new(Linear::new()));
            builder = builder.parameter(&format!("{weighed}.kernel.variance"), self.prior_of(SEASON, 1.0));
            parts.push(weighed);
        }
        let mut last = "features".to_owned();
        if parts.len() > 1 {
            last = "metric".to_owned();
            builder = builder.node_from(&last, parts, nodes::Sum::new());
        }
        for layer in 1..self.depth.min(limits::NODES) {
            let (hidden, sum) = (format!("hidden{layer}"), format!("metric{layer}"));
            builder = self.hidden_layer(builder, &hidden, &last).node_from(&sum, [&last, &hidden], nodes::Sum::new());
            last = sum;
        }
        (builder, last)
    }

    pub(super) fn features(&self, mut builder: ModelBuilder, name: &str, bins: usize) -> ModelBuilder {
        builder = builder.node(name, self.carried_on().bins(self.bins(bins)).skip_ties(true));
        // Sites lag behind each draw of the weights, and so would count the many small terms' noise against their features.
        let integrated: &[&str] = if self.likelihood.is_gaussian { &["column", "part", "own"] } else { &["column"] };
        for term in integrated {
            builder = builder.parameter(&format!("{name}.{term}"), self.integrated());
        }
        let start = array![[0.0, if self.likelihood.is_logit { CLASS_ROUGHNESS } else { 0.0 }]];
        builder.parameter(&format!("{name}.shared"), self.integrated().values(&start))
    }

    fn hidden_layer(&self, builder: ModelBuilder, name: &str, from: &str) -> ModelBuilder {
        let builder = builder.inducing(self.slots.inducing.unwrap_or(self.rows.clamp(1, INDUCING)));
        if let Some(layer) = &self.slots.hidden {
            return builder.layer_from(name, from, layer.clone());
        }
        let (kernel, prior) = (wishart_kernel(), Wishart::new(self.slots.width()));
        if let Some(posterior) = &self.slots.posterior {
            return builder.layer_from(name, from, Hidden::new(kernel, prior, posterior.clone()));
        }
        // The diagonal of the Bartlett factor starts as sure as the entries below it.
        let rate = (0.25 / HIDDEN_DEVIATION.powi(2)).round();
        builder
            .layer_from(name, from, Hidden::new(kernel, prior, wishart_posterior()))
            .parameter(&format!("{name}.posterior.shape"), ParameterSpec::new().value(0.5 * rate))
            .parameter(&format!("{name}.posterior.rate"), ParameterSpec::new().value(rate))
    }

    /// Adds the `line`, whose features have this sharpness, and the `level`, which hangs on the node `from`.
    pub(super) fn line_and_level(&self, builder: ModelBuilder, from: &str, sharpness: u32) -> ModelBuilder {
        // All columns have one weight here, which few rows can estimate where many columns matter a little.
        builder
            .node("line", self.carried_on().bins(0).sharpness(sharpness))
            .parameter("line.*", ParameterSpec::new().fixed())
            .layer_from("level", from, Fixed::new(Constant::new().variance(self.likelihood.amplitude)))
            .parameter("level.kernel.variance", ParameterSpec::new().fixed())
    }

    /// Features that carry a trend on beyond the data.
    fn carried_on(&self) -> nodes::SmoothAndRough {
        nodes::SmoothAndRough::new(&self.columns).sharpness(SHARPNESS).extrapolate(true)
    }

    /// The bins of each column's rough features, if they were to have this many.
    pub(super) fn bins(&self, wanted: usize) -> usize {
        wanted.min(MOST_BINS).min(self.most_ramps / self.numeric_columns.max(1))
    }
}

/// The kernel of a hidden layer, whose features are mixtures of those before it, and bent ones.
pub fn wishart_kernel() -> Box<dyn Kernel> {
    Linear::new().variance(0.3).plus(SquaredExponential::new().variance(0.3)).into()
}

/// It is whitened, so it can settle on the prior where the layer is of no use.
pub fn wishart_posterior() -> Gw {
    Gw::new().share(0.0).deviation(HIDDEN_DEVIATION).near_identity(false)
}

/// Ends a design's [prior](Design::prior) with `readout`.
pub fn read_out(prior: ModelBuilder, readout: impl Into<Box<dyn Readout>>) -> ModelBuilder {
    prior.output_from("signal", Identity::new(), readout)
}

/// Refuses a depth of zero.
pub fn check_depth(depth: usize) -> Result<()> {
    if depth == 0 {
        return Err(Error::Model("depth counts the output layer, so it is at least 1".into()));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use dkp_core::{Schema, Signature};
    use dkp_kernels::Matern;
    use dkp_posteriors::{Gaussian, WishartDkm};

    /// The paths of the parameters of a model of depth 2 with these slots, and the inducing points of its hidden layer.
    fn declared(slots: Slots) -> (Vec<String>, usize) {
        let likelihood = Candidate::given(Gaussian::new().into(), &Schema::new(vec!["x".into()], vec!["y".into()]));
        let design = Design { slots, ..Design::new(likelihood, 2, 100, 1) };
        let parameters = design.model().unwrap().trace(&Signature::new(1, 1, 100)).unwrap().zeroed_parameters();
        (parameters.paths().map(String::from).collect(), parameters.get("inducing").unwrap().nrows())
    }

    #[test]
    fn a_slot_changes_its_own_node_and_no_other() {
        let (usual, _) = declared(Slots::default());
        for (slots, node) in [
            (Slots { kernel: Some(Matern::new().into()), ..Slots::default() }, "curved."),
            (Slots { posterior: Some(WishartDkm::new().into()), ..Slots::default() }, "hidden1.posterior."),
            (
                Slots {
                    hidden: Some(Hidden::new(Matern::new(), Wishart::new(2), Gw::new()).into()),
                    ..Slots::default()
                },
                "hidden1.",
            ),
        ] {
            let split = |paths: Vec<String>| paths.into_iter().partition::<Vec<_>, _>(|path| path.starts_with(node));
            let ((own, others), (usual_own, usual_others)) = (split(declared(slots).0), split(usual.clone()));
            assert_ne!(own, usual_own);
            assert_eq!(others, usual_others);
        }
        assert_eq!(declared(Slots { inducing: Some(9), ..Slots::default() }), (usual, 9));
    }
}
