//! The presets and their runs, from the shape of the data alone.

use crate::preset::{Family, GraphShape, ImageTable, Preset, Reading, SequenceForm, TableShape};
use dkp_auto::table::count_numeric_columns;
use dkp_auto::{Effort, Stage};
use dkp_core::engine::Signature;
use dkp_core::{BatchSource, Layout, Model, Precision, Schema, TargetKind, Vocabulary};
use dkp_infer::{Adam, Muon, Schedule, Vi};
use dkp_kernels::{Combine, Constant, Linear};
use dkp_posteriors::{Bernoulli, Categorical, Gaussian, HeavyTailed};
use std::ops::RangeInclusive;

/// A table's inducing points, up to `USUAL_ROWS`. They then grow as a power of the rows, by at most `MOST_GROWTH`.
const INDUCING: f64 = 144.0;
/// The same for a GP and an NNGP, which are meant to be quick.
const QUICK_INDUCING: f64 = 96.0;
const USUAL_ROWS: f64 = 1_000.0;
const INDUCING_GROWTH: f64 = 0.25;
const MOST_GROWTH: f64 = 4.0 / 3.0;
/// The labelled nodes of a graph are few up to this many.
const FEW_LABELS: usize = 192;
/// Every node of a graph is in every step, so memory grows with this times their number.
const GRAPH_INDUCING: usize = 64;
/// The most nodes times inducing points, where few labels would each have a point: about 2.6 GB.
const GRAPH_ENTRIES: usize = 20_000_000;
const ENTROPY_WEIGHT: f64 = 2.0;
const WARM_STEPS: usize = 400;
/// For the same time, a shallow and wide model of images learns more than the published deep and narrow one.
const IMAGE_DEPTH: usize = 8;
/// The points in its first stage, and in its last.
const IMAGE_POINTS: usize = 32;
const USUAL_IMAGE_POINTS: usize = 4 * IMAGE_POINTS;
const IMAGE_STRENGTH: f64 = 0.001;
const IMAGE_BATCHES: RangeInclusive<usize> = 64..=256;
/// The work at the inducing points is the same for any batch. With an image for this many of them it stays below the images' own.
const POINTS_AN_IMAGE: usize = 8;
const IMAGE_EPOCHS: usize = 10;
const SEQUENCE_BATCH: usize = 64;
const SEQUENCE_MEMBERS: usize = 8;
const DKM_MEMBERS: usize = 4;
const IMAGE_TABLE_MEMBERS: usize = 3;
/// Every step takes all graphs.
const WHOLE_GRAPH_STEPS: usize = 300;

/// General rules for a preset and its training. They read the numbers of rows, inputs and classes, never a value.
///
/// A table's own default is no preset, and is chosen on held-out rows; [`FitOptions`](crate::FitOptions) fits that.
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
    numeric_columns: usize,
    classes: Option<usize>,
    has_side: bool,
    layout: Layout,
    /// The most inducing points in any layer of a model of images.
    image_points: usize,
    graphs: Option<GraphShape>,
    image_table: Option<ImageTable>,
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
            numeric_columns: count_numeric_columns(schema),
            graphs: data.adjacency().and_then(|all| {
                let (nodes, graphs) = (all.nodes() as f64, all.graphs()?.len() as f64);
                Some(GraphShape { nodes: nodes / graphs, neighbours: 2.0 * all.edges() as f64 / nodes })
            }),
            image_table: schema.image().map(|_| ImageTable { has_other_columns: schema.fields().len() > 1 }),
            ..Self::for_shape(labelled, schema.inputs().len())
        }
    }

    /// The rules for a table of this shape, with a real target.
    pub fn for_shape(rows: usize, inputs: usize) -> Self {
        Self {
            rows,
            all_rows: rows,
            inputs,
            numeric_columns: inputs,
            classes: None,
            has_side: false,
            layout: Layout::Points,
            image_points: USUAL_IMAGE_POINTS,
            graphs: None,
            image_table: None,
        }
    }

    /// The convolutional DKM for images, the graph DKM for graphs, the transformer DKM for sequences, and otherwise the deep Wishart process.
    pub fn family(&self) -> Family {
        match self.layout {
            Layout::Image { .. } => Family::ConvDkm,
            Layout::Graph => Family::GraphDkm,
            Layout::Sequences { .. } => Family::TransformerDkm,
            _ if self.image_table.is_some() => Family::ConvDkm,
            _ => Family::Dwp,
        }
    }

    /// The papers' architecture at their sizes, with the likelihood that suits the target.
    pub fn plain(&self, family: Family) -> Preset {
        let preset =
            self.graphs.into_iter().fold(Preset::new(family).on_image_table(self.image_table), Preset::of_whole_graphs);
        match self.classes {
            Some(2) => preset.likelihood(Bernoulli::new()),
            Some(_) => preset.likelihood(Categorical::new()),
            None if self.layout == Layout::Graph || self.image_table.is_some() => preset.likelihood(Gaussian::new()),
            None => preset,
        }
    }

    /// Bayesian linear or logistic regression, to compare with. It is exact in its inducing points up to 500 inputs.
    pub fn linear(&self) -> Preset {
        self.plain(Family::Gp).kernel(Linear::new().plus(Constant::new())).inducing(self.inputs.min(500) + 1)
    }

    /// The family's model for these data.
    ///
    /// For a table, it has the features and priors of the default model, the family's hidden layers and a read-out on inducing
    /// points. A real target has [`HeavyTailed`] noise, unless there are error bars.
    pub fn preset(&self, family: Family) -> Preset {
        match family {
            Family::ConvDkm if self.image_table.is_some() => self.plain(family),
            Family::ConvDkm => self.plain(family).depth(IMAGE_DEPTH).inducing(IMAGE_POINTS).strength(IMAGE_STRENGTH),
            Family::TransformerDkm => self.sequence_preset(Reading::Anywhere),
            Family::GraphDkm if self.graphs.is_some() => self.plain(family),
            Family::GraphDkm => self.graph_preset(),
            _ => self.table_preset(family),
        }
    }

    /// Many cheap steps: two draws on at most 512 rows, with a rate that starts high and falls along a cosine.
    ///
    /// For a table it is in double precision, which suits any model. The command adds [`Precision::Mixed`] for most presets.
    pub fn engine(&self) -> Vi {
        match self.layout {
            Layout::Image { .. } => self.image_engine(),
            Layout::Graph if self.graphs.is_some() => {
                machine_engine().default_steps(WHOLE_GRAPH_STEPS).learning_rate(0.03)
            }
            Layout::Graph => self.graph_engine(),
            _ if self.image_table.is_some() => {
                machine_engine().batch(*IMAGE_BATCHES.start()).default_steps(self.image_table_steps())
            }
            Layout::Sequences { .. } => self.sequence_engine(),
            _ => self.table_engine(),
        }
    }

    /// For a [warm refit](dkp_infer::Engine::warm_trainer): a short, gentle run with no warm-up.
    pub fn warm_engine(&self) -> Vi {
        self.engine().default_steps(WARM_STEPS).learning_rate(0.005).warm_up(0.0)
    }

    /// The run of any model, from its start or to finish an earlier one.
    pub(crate) fn engine_for(&self, model: &Model, stage: Stage, schema: &Schema) -> Vi {
        match model.conditioning() {
            Some(_) => Effort::new(model, schema, self.rows).engine(stage),
            None if stage == Stage::Finish => self.sized_for(model, schema).warm_engine(),
            None => self.sized_for(model, schema).engine(),
        }
    }

    /// The rules with a run on images that suits the size of `model`.
    pub(crate) fn sized_for(self, model: &Model, schema: &Schema) -> Self {
        let Layout::Image { .. } = self.layout else { return self };
        let encoded_targets = if model.likelihood().targets() == TargetKind::Class { self.classes } else { None };
        let signature = Signature::new(self.inputs, encoded_targets.unwrap_or(schema.targets().len()), self.rows);
        // A model that cannot be recorded will say why when it is fitted.
        let trace = model.trace(&signature.with_layout(self.layout));
        Self { image_points: trace.map_or(self.image_points, |trace| trace.inducing()), ..self }
    }

    /// The members of a fit of `family`, with the steps of each, if it has any.
    pub(crate) fn members(&self, family: Family) -> Option<(usize, usize)> {
        match (family, self.layout) {
            (_, Layout::Sequences { .. }) => Some((SEQUENCE_MEMBERS, self.sequence_steps())),
            (Family::GraphDkm, _) if self.graphs.is_some() => Some((DKM_MEMBERS, WHOLE_GRAPH_STEPS)),
            (Family::ConvDkm, _) if self.image_table.is_some() => Some((IMAGE_TABLE_MEMBERS, self.image_table_steps())),
            (Family::Dkm, Layout::Points) => Some((DKM_MEMBERS, (self.rows / 4).clamp(700, 3_000))),
            _ => None,
        }
    }

    /// The rows in a step, for a table or for sequences.
    pub(crate) fn batch(&self) -> usize {
        // Equal batches leave no rows over at the end of a pass.
        let of_table = (self.rows / self.rows.div_ceil(512).max(1)).max(1);
        if self.layout.token_columns().is_some() || self.image_table.is_some() { SEQUENCE_BATCH } else { of_table }
    }

    pub(crate) fn sequence_preset(&self, reading: Reading) -> Preset {
        let tokens = match self.layout {
            Layout::Sequences { vocabulary, .. } => Some(vocabulary.saturating_sub(Vocabulary::FIRST as usize)),
            _ => None,
        };
        self.plain(Family::TransformerDkm).sequence_form(SequenceForm { reading, tokens })
    }

    fn table_preset(&self, family: Family) -> Preset {
        let growth = (self.rows as f64 / USUAL_ROWS).powf(INDUCING_GROWTH).clamp(1.0, MOST_GROWTH);
        let inducing = growth * if matches!(family, Family::Gp | Family::Nngp) { QUICK_INDUCING } else { INDUCING };
        let shape = TableShape { rows: self.rows, numeric_columns: self.numeric_columns };
        let preset = self.plain(family).inducing(self.rows.clamp(1, inducing as usize)).on_default_features(shape);
        if self.classes.is_none() && !self.has_side { preset.likelihood(HeavyTailed::new()) } else { preset }
    }

    fn graph_preset(&self) -> Preset {
        let preset = self.plain(Family::GraphDkm);
        if self.rows > FEW_LABELS {
            return preset.inducing(GRAPH_INDUCING);
        }
        let affordable = (GRAPH_ENTRIES / self.all_rows.max(1)).max(GRAPH_INDUCING);
        preset.inducing(self.rows.clamp(1, affordable)).few_labels()
    }

    /// More steps learn more than larger ones do, so the batch grows only where the inducing points would take most of a step.
    fn image_engine(&self) -> Vi {
        let batch = (self.image_points / POINTS_AN_IMAGE).clamp(*IMAGE_BATCHES.start(), *IMAGE_BATCHES.end());
        let optimiser = Muon::new().scale(2.5).decay(0.03).others(Adam::new().betas(0.9, 0.99));
        let engine = machine_engine().optimiser(optimiser).learning_rate(0.02);
        engine.batch(batch).default_steps((IMAGE_EPOCHS * self.rows / batch).max(500))
    }

    fn image_table_steps(&self) -> usize {
        (IMAGE_EPOCHS * self.rows / IMAGE_BATCHES.start()).max(300)
    }

    fn sequence_engine(&self) -> Vi {
        machine_engine().batch(SEQUENCE_BATCH).default_steps(self.sequence_steps())
    }

    /// Twenty passes, within bounds, and at least four.
    fn sequence_steps(&self) -> usize {
        (20 * self.rows / SEQUENCE_BATCH).clamp(800, 2_000).max(4 * self.rows / SEQUENCE_BATCH)
    }

    fn graph_engine(&self) -> Vi {
        let has_few_labels = self.classes.is_some() && self.rows <= FEW_LABELS;
        let entropy_weight = if has_few_labels { ENTROPY_WEIGHT } else { 0.0 };
        machine_engine().default_steps(100).entropy_weight(entropy_weight)
    }

    fn table_engine(&self) -> Vi {
        let steps = (2 * self.rows / 3).clamp(2_000, 6_000);
        let engine = Vi::new().default_steps(steps).batch(self.batch()).samples(2).prediction_draws(32);
        engine.learning_rate(0.02).schedule(Schedule::Cosine).betas(0.9, 0.99).warm_up(0.1)
    }
}

/// What the runs on images and on graphs share.
fn machine_engine() -> Vi {
    let engine = Vi::new().samples(1).warm_up(0.0).precision(Precision::F32);
    engine.learning_rate(0.05).schedule(Schedule::Cosine).betas(0.9, 0.99)
}
