//! The kinds of model that the default mixes.

use super::bounds::bounded;
use super::design::Design;
use super::picking::picked_columns;
use crate::boosting::Boosting;
use crate::effort::{Effort, Stage};
use crate::plan::Plan;
use crate::scores::Trial;
use crate::trials::Trials;
use crate::tuning::process::BINS;
use crate::tuning::{forest, machine};

use dkp_core::{BatchSource, Model, NormalPrior, ParameterSpec, Precision, Result};
use dkp_infer::{Engine, Schedule, Vi};
use dkp_kernels::{Combine, Constant, Fixed, SquaredExponential, nodes};
use dkp_posteriors::{LowRank, PointValues, Warped};

/// One kind of member, which says how it is tried, and how it is then fitted.
pub(super) trait Member {
    /// What it is, in a few words.
    fn name(&self) -> String;

    /// Its trial under the likelihood and the cycles of `design`. That of the shallow process may give it a start.
    fn trial(&self, design: &Design, shallow: Option<&Trial>, trials: &mut Trials<'_>) -> Result<Option<Trial>>;

    /// Its fit to all rows after that trial. `design` may have gained bounds since.
    fn plan(&self, design: &Design, trial: &Trial, trials: &Trials<'_>) -> Result<Plan>;

    /// Whether it may be the plan's own model, which must see every column and keep its rows.
    fn can_lead(&self) -> bool {
        false
    }

    /// Whether it serves other targets too, so that it cannot be sharpened for this one.
    fn is_shared(&self) -> bool {
        false
    }

    /// Whether its mean has steps.
    fn has_steps(&self) -> bool {
        false
    }
}

/// The plan that finishes a `trial` on all rows with `model`, which may differ from the trial's in its bounds. They change no step.
fn finishing(model: Model, design: &Design, trial: &Trial, trials: &Trials<'_>) -> Plan {
    let engine = Effort::new(&model, trials.data().schema(), design.rows).engine(Stage::Finish);
    let as_tried = trial.rehearsals.last().and_then(|last| last.model.clone()).unwrap_or_else(|| model.clone());
    Plan { model, ..trial.leading_to(Plan::new(as_tried, &engine)) }
}

/// The engine of a trial of a model that conditions on at most `most_rows`.
pub(super) fn trial_engine(model: &Model, stage: Stage, most_rows: usize, trials: &Trials<'_>) -> Engine {
    Effort::new(model, trials.data().schema(), trials.training_rows(most_rows)).engine(stage).erased()
}

/// The model of a [`Design`]: a Gaussian process at depth 1, and otherwise a deep Wishart process.
pub(super) struct Process {
    pub depth: usize,
    /// The width of its hidden layers, if not the design's.
    pub width: Option<usize>,
}

impl Process {
    fn model(&self, design: &Design) -> Result<Model> {
        let mut design = Design { depth: self.depth, ..design.clone() };
        design.slots.width = design.slots.width.or(self.width);
        design.model()
    }
}

impl Member for Process {
    fn name(&self) -> String {
        match (self.depth, self.width) {
            (1, _) => "a Gaussian process".into(),
            (depth, None) => format!("a Wishart process of depth {depth}"),
            (depth, Some(width)) => format!("a Wishart process of depth {depth} and width {width}"),
        }
    }

    fn trial(&self, design: &Design, earlier: Option<&Trial>, trials: &mut Trials<'_>) -> Result<Option<Trial>> {
        let (model, stage) = (self.model(design)?, if self.depth == 1 { Stage::Shallow } else { Stage::Deep });
        let engine = trial_engine(&model, stage, Plan::TRIAL_ROWS, trials);
        trials.run(&format!("depth {}", self.depth), &model, engine, Plan::TRIAL_ROWS, earlier)
    }

    fn plan(&self, design: &Design, trial: &Trial, trials: &Trials<'_>) -> Result<Plan> {
        Ok(finishing(self.model(design)?, design, trial, trials))
    }

    fn can_lead(&self) -> bool {
        true
    }
}

/// A [linear model](Design::linear_model) with noise of its own.
pub(super) struct Line;

impl Member for Line {
    fn name(&self) -> String {
        "a straight line".into()
    }

    fn trial(&self, design: &Design, _: Option<&Trial>, trials: &mut Trials<'_>) -> Result<Option<Trial>> {
        let model = design.linear_model()?;
        let engine = trial_engine(&model, Stage::Shallow, Plan::TRIAL_ROWS, trials);
        trials.run_companion(&self.name(), &|_, _| Ok(model.clone()), engine, Plan::TRIAL_ROWS, None)
    }

    fn plan(&self, design: &Design, trial: &Trial, trials: &Trials<'_>) -> Result<Plan> {
        Ok(finishing(design.linear_model()?, design, trial, trials))
    }
}

/// A Gaussian process on the few columns that a [screen](picked_columns) of its own training rows picks.
pub(super) struct Narrow;

impl Narrow {
    fn model(design: &Design, data: &dyn BatchSource, rows: &[usize]) -> Result<Model> {
        let mut columns = picked_columns(data, rows);
        if columns.is_empty() {
            // No name would stand for all of them.
            columns.extend(data.schema().columns().first().map(|(field, _)| field.name().to_owned()));
        }
        Design { depth: 1, numeric_columns: columns.len(), columns, ..design.clone() }.model()
    }
}

impl Member for Narrow {
    fn name(&self) -> String {
        "a Gaussian process on a few columns".into()
    }

    fn trial(&self, design: &Design, _: Option<&Trial>, trials: &mut Trials<'_>) -> Result<Option<Trial>> {
        let engine = trial_engine(&design.model()?, Stage::Shallow, Plan::TRIAL_ROWS, trials);
        trials.run_companion(
            &self.name(),
            &|data, rows| Self::model(design, data, rows),
            engine,
            Plan::TRIAL_ROWS,
            None,
        )
    }

    fn plan(&self, design: &Design, _: &Trial, trials: &Trials<'_>) -> Result<Plan> {
        let (data, rows) = trials.sample();
        let model = Self::model(design, data, rows)?;
        let engine = Effort::new(&model, data.schema(), design.rows).engine(Stage::Whole);
        Ok(Plan::new(model, &engine))
    }
}

/// A deep kernel machine on free inducing points, which takes many passes over the rows.
#[derive(Clone, Copy)]
pub(super) struct Machine {
    pub depth: usize,
    /// How many times the usual passes it takes.
    pub length: usize,
    /// The chance that a column of a row is dropped in a step.
    pub dropout: f64,
}

impl Machine {
    fn plan_for(&self, design: &Design, rows: usize) -> Result<Plan> {
        let features = nodes::SmoothAndRough::default().bins(design.bins(BINS)).skip_ties(true);
        let points =
            nodes::FreePoints::new().features(features).points(machine::POINTS.min(rows)).dropout(self.dropout);
        let mut builder = Model::builder().jitter(machine::JITTER).node("features", points);
        let mut last = "features".to_owned();
        for layer in 1..self.depth {
            let hidden = LowRank::new(SquaredExponential::new(), machine::WIDTH).strength(machine::STRENGTH);
            builder = builder.layer_from(&format!("hidden{layer}"), &last, hidden.dropout(machine::POINT_DROPOUT));
            builder = builder.parameter(&format!("hidden{layer}.kernel.*"), ParameterSpec::new().fixed());
            last = format!("hidden{layer}");
        }
        for term in ["column", "part", "own"] {
            builder = builder.parameter(
                &format!("features.{term}"),
                ParameterSpec::new().prior(NormalPrior::new(0.0, machine::WEIGHT_SPREAD)),
            );
        }
        let builder = builder
            .parameter("features.shared", ParameterSpec::new().value(machine::LN_START_WEIGHT))
            .layer_from("machine", &last, Fixed::new(SquaredExponential::new().plus(Constant::new())))
            .parameter("machine.kernel.terms.*.*", ParameterSpec::new().fixed())
            .output_from(
                "machine",
                dkp_kernels::Linear::new(),
                PointValues::new().strength(machine::STRENGTH).dropout(machine::POINT_DROPOUT),
            )
            .parameter("output.kernel.variance", ParameterSpec::new().fixed());
        let model = builder.likelihood(design.likelihood.component.clone()).build()?;

        let steps = (machine::EPOCHS * rows / machine::BATCH).clamp(machine::STEPS.0, machine::STEPS.1);
        let engine = Vi::new().default_steps(self.length * steps).batch(machine::BATCH).samples(1).warm_up(0.0);
        let engine = engine.learning_rate(machine::RATE).schedule(Schedule::Cosine).betas(0.9, 0.95);
        Ok(Plan::new(model, &engine.precision(Precision::F32).prediction_draws(machine::DRAWS)))
    }
}

impl Member for Machine {
    fn name(&self) -> String {
        let mut name = format!("a kernel machine of depth {}", self.depth);
        if self.length > 1 || self.dropout != machine::COLUMN_DROPOUT {
            name += &format!(" with {} times the passes and a dropout of {}", self.length, self.dropout);
        }
        name
    }

    fn trial(&self, design: &Design, _: Option<&Trial>, trials: &mut Trials<'_>) -> Result<Option<Trial>> {
        let Plan { model, procedure } = self.plan_for(design, trials.training_rows(Plan::TRIAL_ROWS).max(1))?;
        trials.run_companion(&self.name(), &|_, _| Ok(model.clone()), procedure.engine, Plan::TRIAL_ROWS, None)
    }

    fn plan(&self, design: &Design, _: &Trial, _: &Trials<'_>) -> Result<Plan> {
        self.plan_for(design, design.rows)
    }
}

/// A forest that is grown by [`Boosting`].
pub(super) struct Trees {
    pub levels: usize,
}

impl Trees {
    fn plan_for(&self, design: &Design, rounds: usize) -> Result<Plan> {
        let (mut boosting, mut builder) = (Boosting::default(), Model::builder());
        let mut trees = nodes::Forest::new().trees(rounds * boosting.bags).levels(self.levels);
        if design.likelihood.is_logit {
            builder = builder.likelihood(design.likelihood.component.clone());
        } else {
            let (lower, upper) = design.likelihood.component.range();
            let likelihood =
                bounded(Warped::new(), [lower, upper].map(|bound| Some(bound).filter(|bound| bound.is_finite())));
            builder = builder
                .likelihood(likelihood)
                .parameter("likelihood.variance", ParameterSpec::new().fixed().value(1.0));
            (trees, boosting.shrinkage) = (trees.functions(2).bags(boosting.bags), forest::SHRINKAGE_OF_MEANS);
        }
        let builder = builder.node(&boosting.node, trees);
        let model = builder
            .output_from(&boosting.node, dkp_kernels::Linear::new(), PointValues::new())
            .parameter("output.kernel.variance", ParameterSpec::new().fixed());
        Ok(Plan::new(model.build()?, &Engine::of(boosting).prediction_draws(1)))
    }

    fn most_rounds(design: &Design) -> usize {
        ((forest::ROUNDS / (design.likelihood.functions as f64).sqrt()) as usize).max(forest::FEWEST_ROUNDS)
    }
}

impl Member for Trees {
    fn name(&self) -> String {
        if self.levels == forest::LEVELS { "a forest".into() } else { format!("a forest of {} levels", self.levels) }
    }

    fn trial(&self, design: &Design, _: Option<&Trial>, trials: &mut Trials<'_>) -> Result<Option<Trial>> {
        let Plan { model, procedure } = self.plan_for(design, Self::most_rounds(design))?;
        trials.run_companion(&self.name(), &|_, _| Ok(model.clone()), procedure.engine, Plan::TRIAL_ROWS, None)
    }

    fn plan(&self, design: &Design, trial: &Trial, trials: &Trials<'_>) -> Result<Plan> {
        let growth = design.rows.min(forest::MOST_ROWS) as f64 / trials.training_rows(Plan::TRIAL_ROWS).max(1) as f64;
        let rounds = (trial.steps as f64 * forest::SPARE_ROUNDS * growth.sqrt()) as usize;
        self.plan_for(design, rounds.clamp(2, Self::most_rounds(design)))
    }

    fn has_steps(&self) -> bool {
        true
    }
}

/// The model of all of several targets, as a member for one of them.
pub(super) struct Joint {
    pub plan: Plan,
    pub trial: Trial,
    pub target: usize,
}

impl Member for Joint {
    fn name(&self) -> String {
        "the model of all targets".into()
    }

    fn trial(&self, _: &Design, _: Option<&Trial>, trials: &mut Trials<'_>) -> Result<Option<Trial>> {
        trials.column_of(&self.trial, self.target).map(Some)
    }

    fn plan(&self, _: &Design, _: &Trial, _: &Trials<'_>) -> Result<Plan> {
        Ok(self.plan.clone())
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn can_lead(&self) -> bool {
        true
    }
}
