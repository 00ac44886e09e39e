//! The constants that shape the default for tables, each with its reason.

/// The rows that are held out.
pub(crate) mod holdout {
    /// Up to this many rows, a trial's columns have the very quantiles that they have in the final fit.
    pub const MOST_SAMPLED_ROWS: usize = 50_000;
    /// A trial then sees four fifths of the rows, and so does nearly as well as the final fit.
    pub const FOLDS: usize = 5;
    /// A small table has its folds held out in turn, until about this many rows have been. Each fold costs as much as the first.
    pub const ENOUGH_HELD_OUT: usize = 120;
    /// More would sharpen no weight by enough to pay for predicting them.
    pub const MOST_HELD_OUT: usize = 2_000;
    /// A smaller table can spare no rows.
    pub const FEWEST_ROWS: usize = 10;
}

/// How a limit on the time is shared.
pub(crate) mod time {
    /// The trials share about this much of it, since the runs on all rows usually take as long as they do.
    pub const SHARE_OF_TRIALS: f64 = 0.5;
    /// There are usually this many more trials than candidates.
    pub const FURTHER_TRIALS: usize = 3;
    /// The companions' runs on all rows take about half of what is left.
    pub const SHARE_OF_COMPANIONS: f64 = 0.25;
    /// A further member is tried if there is time for this many times the longest so far, since it needs a run on all rows too.
    pub const MARGIN: f64 = 1.5;
}

/// The weights of the members.
pub(crate) mod weighing {
    /// Each member counts as having been right about this many more rows, so that few held-out rows give weights that are nearly equal.
    pub const PRIOR_ROWS: f64 = 1.0;
    /// The prior deviation of the logarithm of a sharpness. Held-out rows with no error among them would otherwise make it infinite.
    pub const SHARPNESS_SPREAD: f64 = 0.7;
    /// The log density that a unit of that logarithm must also gain. A hundred held-out rows of a calibrated model favour some change by
    /// about this much, through chance alone.
    pub const SHARPNESS_PRICE: f64 = 4.0;
    /// A member that has earned less weight than this changes the predictions too little to be worth its run.
    pub const LEAST_WEIGHT: f64 = 0.05;
    /// A member that conditions on a large table doubles the time of every prediction, so it must add this much to a row's log density.
    pub const PRICE_OF_LARGE_TABLE: f64 = 0.004;
}

/// The member that is a forest.
pub(crate) mod forest {
    /// Each bag then sees four fifths of the rows.
    pub const BAGS: usize = 5;
    /// The most trees in a bag, for one function. With more functions a tree costs more, and there are fewer.
    pub const ROUNDS: f64 = 500.0;
    pub const FEWEST_ROUNDS: usize = 40;
    /// Deeper trees did better on some tables and worse on as many, and each level doubles the model's size.
    pub const LEVELS: usize = 6;
    /// The average over the bags makes up for steps that would be too long for one.
    pub const RATE: f64 = 0.12;
    /// From 10 down to 0.3 the error fell by 2%, since the rate and the bags already hold a tree back.
    pub const SHRINKAGE: f64 = 0.5;
    /// The share of the columns that a level chooses among, so that the trees differ.
    pub const SHARE_OF_COLUMNS: f64 = 0.4;
    /// A leaf of fewer rows has no value, which would give their classes away to anyone with the model's file.
    pub const FEWEST_LEAF_ROWS: usize = 4;
    /// The rounds with no gain after which it stops. The held-out score wavers over about half as many.
    pub const PATIENCE: usize = 40;
    /// A tree's time grows with the rows, and by this many the other members gain more from further ones.
    pub const MOST_ROWS: usize = 50_000;
    /// The run on all rows has room for this many times the trees that its trial grew, times the root of the ratio of their rows.
    pub const SPARE_ROUNDS: f64 = 1.2;
}

/// The member that is a deep kernel machine.
pub(crate) mod machine {
    pub const POINTS: usize = 128;
    pub const WIDTH: usize = 64;
    pub const COLUMN_DROPOUT: f64 = 0.08;
    pub const POINT_DROPOUT: f64 = 0.1;
    pub const STRENGTH: f64 = 0.01;
    pub const JITTER: f64 = 0.05;
    pub const WEIGHT_SPREAD: f64 = 10.0;
    pub const LN_START_WEIGHT: f64 = 0.7;
    pub const RATE: f64 = 0.1;
    pub const BATCH: usize = 128;
    pub const EPOCHS: usize = 40;
    pub const STEPS: (usize, usize) = (300, 4_000);
    pub const DRAWS: usize = 16;
}

/// The members that are linear, or that see only some columns.
pub(crate) mod narrow {
    /// With more rows than this for each column, the main model has enough of them to find out as much by itself.
    pub const ROWS_A_COLUMN: usize = 50;
    /// The logarithm of the weight at which the linear member's columns start. The evidence has a lesser peak, where all is noise,
    /// that a run from below never leaves.
    pub const LN_START_WEIGHT: f64 = 3.5;
    /// About the chance that a table of noise has a column picked.
    pub const FALSE_ALARMS: f64 = 0.2;
    /// A function of more columns than this is not sparse.
    pub const MOST_PICKED: usize = 24;
    /// With fewer columns, the main model's own weights tell the idle ones.
    pub const FEWEST_COLUMNS: usize = 12;
}

/// The check of a forecast.
pub(crate) mod forecast {
    /// With fewer dates, the latest would be too few to say anything of.
    pub const FEWEST_TIMES: usize = 30;
    /// The share of the dates that are forecast, which is the horizon that people usually ask for.
    pub const SHARE_OF_TIMES: f64 = 0.15;
    /// The most rows that are forecast, and that the forecast is made from. These keep the check as cheap as a small table's trial.
    pub const MOST_LATEST: usize = 500;
    pub const MOST_ROWS: usize = 3_000;
    /// The naive forecast is the best of several on these very rows, so it raises a doubt only with under this share of the model's error.
    pub const NAIVE_LEAD: f64 = 0.8;
    /// The errors of one forecast go together, so honest intervals often cover well under 95% of them, but seldom under this.
    pub const LEAST_COVERAGE: f64 = 0.6;
}
