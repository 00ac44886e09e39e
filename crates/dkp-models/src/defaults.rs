//! The model and the run that `dkp fit` uses when it is told nothing, from the shape of the data alone.

use crate::prelude::*;

/// With fewer rows there is too little to learn a warp, an amplitude or the noise's shape from.
const FEW_ROWS: usize = 50;
/// With more rows, a second hidden layer and a longer run repay their cost.
const MANY_ROWS: usize = 3_000;
const INDUCING: usize = 192;
/// A layer's cost grows with its width, and this many features are seldom all used.
const WIDEST: usize = 16;

/// General rules for a table's model and its training. They read the numbers of rows, inputs and classes, never a value.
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
    rows: usize,
    inputs: usize,
    classes: Option<usize>,
    has_side: bool,
}

impl Defaults {
    /// The rules for these data.
    pub fn new(data: &dyn BatchSource) -> Self {
        let schema = data.schema();
        let (classes, has_side) = (schema.classes().map(<[String]>::len), !schema.side().is_empty());
        Self { classes, has_side, ..Self::for_shape(data.rows(), schema.inputs().len()) }
    }

    /// The rules for a table of this shape, with a real target.
    pub fn for_shape(rows: usize, inputs: usize) -> Self {
        Self { rows, inputs, classes: None, has_side: false }
    }

    /// The papers' architecture at their sizes, with the likelihood that suits the target.
    pub fn plain(&self, family: Family) -> Preset {
        match self.classes {
            Some(2) => Preset::new(family).likelihood(Bernoulli::new()),
            Some(_) => Preset::new(family).likelihood(Categorical::new()),
            None => Preset::new(family),
        }
    }

    /// The [adaptive](Preset::adaptive) architecture, with [`HeavyTailed`] noise unless there are error bars.
    pub fn preset(&self, family: Family) -> Preset {
        // A small table seldom pays for a hidden layer, so there it starts all but skipped, and grows if it helps.
        let (depth, skip) = if self.rows > MANY_ROWS { (3, 0.5) } else { (2, 0.9999) };
        let preset = self.plain(family).depth(depth).skip(skip).inducing(self.rows.clamp(1, INDUCING));
        let preset = if self.inputs > WIDEST { preset.width(WIDEST) } else { preset };
        match self.classes {
            _ if self.rows < FEW_ROWS => preset,
            None if !self.has_side => preset.adaptive().likelihood(HeavyTailed::new()),
            _ => preset.adaptive(),
        }
    }

    /// Many cheap steps: two draws on at most 512 rows, with a rate that starts high and falls along a cosine.
    pub fn engine(&self) -> Vi {
        let steps = if self.rows > MANY_ROWS { 6_000 } else { 2_000 };
        // Equal batches leave no rows over at the end of a pass.
        let batch = self.rows / self.rows.div_ceil(512).max(1);
        let engine = Vi::new().default_steps(steps).batch(batch.max(1)).samples(2).prediction_draws(32);
        engine.learning_rate(0.02).schedule(Schedule::Cosine).betas(0.9, 0.99).warm_up(0.1)
    }
}
