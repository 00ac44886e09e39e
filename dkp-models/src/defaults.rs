//! The presets and their runs, from the shape of the data alone.

use crate::prelude::*;
use crate::preset::{Reading, SequenceForm};
use crate::search::{Effort, Stage};

/// With fewer rows there is too little to learn a warp, an amplitude or the noise's shape from.
const FEW_ROWS: usize = 50;
/// With more rows, a second hidden layer and a longer run repay their cost.
const MANY_ROWS: usize = 3_000;
const INDUCING: usize = 192;
/// A layer's cost grows with its width, and this many features are seldom all used.
const WIDEST: usize = 16;
/// Every node of a graph is in every step, so memory grows with this times their number.
const GRAPH_INDUCING: usize = 64;
/// The most nodes times inducing points, where few labels would each have a point: about 2.6 GB.
const GRAPH_ENTRIES: usize = 20_000_000;
/// A lengthscale, a weight in the amplitude, and a warp, whose three numbers have about the freedom of two.
const FITTED_PER_INPUT: f64 = 4.0;
const ENTROPY_WEIGHT: f64 = 2.0;
const WARM_STEPS: usize = 400;
const IMAGE_BATCH: usize = 64;
const IMAGE_EPOCHS: usize = 10;
const SEQUENCE_BATCH: usize = 64;
const SEQUENCE_MEMBERS: usize = 8;
const DKM_MEMBERS: usize = 4;

/// General rules for a preset and its training. They read the numbers of rows, inputs and classes, never a value.
///
/// A table's own default is no preset, and is chosen on held-out rows; [`FitOptions`] fits that.
///
/// ```
/// use dkp_models::prelude::*;
///
/// let data = Dataset::from_slices(&[0.0, 1.0, 2.0, 3.0], &[0.0, 1.0, 0.5, 0.0])?;
/// let defaults = Defaults::new(&data);
/// let fitted = defaults.engine().steps(50).fit(&defaults.preset(Family::Dwp).build()?, &data)?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Defaults {
    /// Those with a target.
    rows: usize,
    all_rows: usize,
    inputs: usize,
    classes: Option<usize>,
    has_side: bool,
    layout: Layout,
}

impl Defaults {
    /// The rules for these data.
    pub fn new(data: &dyn BatchSource) -> Self {
        let schema = data.schema();
        let labelled = data.rows_with_targets().len();
        let (classes, has_side) = (schema.classes().map(<[String]>::len), !schema.side().is_empty());
        Self {
            classes,
            has_side,
            layout: schema.layout(),
            all_rows: data.rows(),
            ..Self::for_shape(labelled, schema.inputs().len())
        }
    }

    /// The rules for a table of this shape, with a real target.
    pub fn for_shape(rows: usize, inputs: usize) -> Self {
        Self { rows, all_rows: rows, inputs, classes: None, has_side: false, layout: Layout::Points }
    }

    /// The convolutional DKM for images, the graph DKM for graphs, the transformer DKM for sequences, and otherwise the deep Wishart process.
    pub fn family(&self) -> Family {
        match self.layout {
            Layout::Image { .. } => Family::ConvDkm,
            Layout::Graph => Family::GraphDkm,
            Layout::Sequences { .. } => Family::TransformerDkm,
            _ => Family::Dwp,
        }
    }

    /// The papers' architecture at their sizes, with the likelihood that suits the target.
    pub fn plain(&self, family: Family) -> Preset {
        match self.classes {
            Some(2) => Preset::new(family).likelihood(Bernoulli::new()),
            Some(_) => Preset::new(family).likelihood(Categorical::new()),
            None if self.layout == Layout::Graph => Preset::new(family).likelihood(Gaussian::new()),
            None => Preset::new(family),
        }
    }

    /// Bayesian linear or logistic regression, to compare with. It is exact in its inducing points up to 500 inputs.
    pub fn linear(&self) -> Preset {
        self.plain(Family::Gp).kernel(Linear::new().plus(Constant::new())).inducing(self.inputs.min(500) + 1)
    }

    /// The [adaptive](Preset::adaptive) architecture, with [`HeavyTailed`] noise unless there are error bars.
    pub fn preset(&self, family: Family) -> Preset {
        match family {
            Family::ConvDkm => self.plain(family),
            Family::TransformerDkm => self.sequence_preset(Reading::Anywhere),
            Family::GraphDkm => self.graph_preset(),
            _ => self.table_preset(family),
        }
    }

    /// Many cheap steps: two draws on at most 512 rows, with a rate that starts high and falls along a cosine.
    pub fn engine(&self) -> Vi {
        match self.layout {
            Layout::Image { .. } => self.image_engine(),
            Layout::Graph => self.graph_engine(),
            Layout::Sequences { .. } => self.sequence_engine(),
            _ => self.table_engine(),
        }
    }

    /// For a [warm refit](Engine::warm_trainer): a short, gentle run with no warm-up.
    pub fn warm_engine(&self) -> Vi {
        self.engine().default_steps(WARM_STEPS).learning_rate(0.005).warm_up(0.0)
    }

    /// The run of any model, from its start or to finish an earlier one.
    pub(crate) fn engine_for(&self, model: &Model, stage: Stage, schema: &Schema) -> Vi {
        match model.conditioning() {
            Some(_) => Effort::new(model, schema, self.rows).engine(stage),
            None if stage == Stage::Finish => self.warm_engine(),
            None => self.engine(),
        }
    }

    /// The members of a fit of `family`, with the steps of each, if it has any.
    pub(crate) fn members(&self, family: Family) -> Option<(usize, usize)> {
        match (family, self.layout) {
            (_, Layout::Sequences { .. }) => Some((SEQUENCE_MEMBERS, self.sequence_steps())),
            (Family::Dkm, Layout::Points) => Some((DKM_MEMBERS, if self.rows > MANY_ROWS { 3_000 } else { 700 })),
            _ => None,
        }
    }

    /// The rows in a step, for a table or for sequences.
    pub(crate) fn batch(&self) -> usize {
        // Equal batches leave no rows over at the end of a pass.
        let of_table = (self.rows / self.rows.div_ceil(512).max(1)).max(1);
        if self.layout.token_columns().is_some() { SEQUENCE_BATCH } else { of_table }
    }

    pub(crate) fn sequence_preset(&self, reading: Reading) -> Preset {
        let tokens = match self.layout {
            Layout::Sequences { vocabulary, .. } => Some(vocabulary.saturating_sub(Vocabulary::FIRST as usize)),
            _ => None,
        };
        self.plain(Family::TransformerDkm).sequence_form(SequenceForm { reading, tokens })
    }

    fn table_preset(&self, family: Family) -> Preset {
        let mut preset = self.plain(family).inducing(self.rows.clamp(1, INDUCING));
        preset = if self.rows > MANY_ROWS { preset.depth(3) } else { preset.depth(2).cautious() };
        if self.inputs > WIDEST {
            preset = preset.width(WIDEST);
        }
        if self.rows < FEW_ROWS {
            return preset;
        }
        if self.classes.is_none() && !self.has_side {
            preset = preset.likelihood(HeavyTailed::new().fitted_per_input(FITTED_PER_INPUT));
        }
        preset.adaptive()
    }

    fn graph_preset(&self) -> Preset {
        let preset = self.plain(Family::GraphDkm);
        if self.rows > INDUCING {
            return preset.inducing(GRAPH_INDUCING);
        }
        let affordable = (GRAPH_ENTRIES / self.all_rows.max(1)).max(GRAPH_INDUCING);
        preset.inducing(self.rows.clamp(1, affordable)).cautious()
    }

    fn image_engine(&self) -> Vi {
        let steps = (IMAGE_EPOCHS * self.rows / IMAGE_BATCH).max(500);
        machine_engine().batch(IMAGE_BATCH).default_steps(steps)
    }

    fn sequence_engine(&self) -> Vi {
        machine_engine().batch(SEQUENCE_BATCH).default_steps(self.sequence_steps())
    }

    /// Twenty passes, within bounds, and at least four.
    fn sequence_steps(&self) -> usize {
        (20 * self.rows / SEQUENCE_BATCH).clamp(800, 2_000).max(4 * self.rows / SEQUENCE_BATCH)
    }

    fn graph_engine(&self) -> Vi {
        let has_few_labels = self.classes.is_some() && self.rows <= INDUCING;
        let entropy_weight = if has_few_labels { ENTROPY_WEIGHT } else { 0.0 };
        machine_engine().default_steps(100).entropy_weight(entropy_weight)
    }

    fn table_engine(&self) -> Vi {
        let steps = if self.rows > MANY_ROWS { 6_000 } else { 2_000 };
        let engine = Vi::new().default_steps(steps).batch(self.batch()).samples(2).prediction_draws(32);
        engine.learning_rate(0.02).schedule(Schedule::Cosine).betas(0.9, 0.99).warm_up(0.1)
    }
}

/// What the runs on images and on graphs share.
fn machine_engine() -> Vi {
    let engine = Vi::from(Dkm::new()).precision(Precision::F32);
    engine.learning_rate(0.05).schedule(Schedule::Cosine).betas(0.9, 0.99)
}
