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
    /// The most rows that a trial trains on. Every member has as many, so that their weights are fair, and a process's time stays bounded.
    pub const TRIAL_ROWS: usize = 8_000;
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
    /// about this much, through chance alone. A lower price gains on tables that can be separated, until a new row is an exception.
    pub const SHARPNESS_PRICE: f64 = 4.0;
    /// The range of the factor by which a mixture of real numbers is narrowed. Less changes an interval by under 2%, and more would take
    /// members that differ by half their error.
    pub const LEAST_NARROWING: f64 = 1.04;
    pub const MOST_NARROWING: f64 = 1.5;
    /// A member that has earned less weight than this changes the predictions too little to be worth its run.
    pub const LEAST_WEIGHT: f64 = 0.05;
    /// The most weight that forests and machines have together. The rest is thrice what a 95% interval leaves out, so far from the rows it
    /// still shows the doubt of the other members.
    pub const MOST_SURE_WEIGHT: f64 = 0.85;
    /// A member that conditions on a large table doubles the time of every prediction, so it must add this much to a row's log density.
    pub const PRICE_OF_LARGE_TABLE: f64 = 0.004;
    /// A forest puts steps into a smooth mean, so it must add that too, and this much to all rows together, which chance does one time in fifty.
    pub const PRICE_OF_STEPS: f64 = 2.0;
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
    /// A number's curvature is at least four times a class's, and its leaves follow noise more readily.
    pub const SHRINKAGE_OF_MEANS: f64 = 3.0;
    /// A spread takes many more rows to tell than a mean does, so its trees are fewer, shallower and more shrunken.
    pub const SPREAD_SHARE: f64 = 0.15;
    pub const SPREAD_LEVELS: usize = 3;
    pub const SPREAD_SHRINKAGE: f64 = 15.0;
    /// With fewer rows than this, too few are held out for a forest of numbers to earn its place.
    pub const FEWEST_ROWS_OF_NUMBERS: usize = 400;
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

/// The member that is a deep kernel machine. Each of these was varied on six tables of classes, by the error of the whole mixture.
pub(crate) mod machine {
    /// Twice as many took nearly three times as long, and gained nothing.
    pub const POINTS: usize = 128;
    /// A hidden layer of this width costs a step less than its kernel does.
    pub const WIDTH: usize = 64;
    /// With no columns dropped it fits noise on wide tables, and with many more it misses their interactions.
    pub const COLUMN_DROPOUT: f64 = 0.08;
    /// Anything from 0.05 to 0.3 did as well.
    pub const POINT_DROPOUT: f64 = 0.1;
    /// The prior's own strength of one left it 5% worse. Dropout and the noise of large steps hold it back instead.
    pub const STRENGTH: f64 = 0.01;
    /// So much keeps the whitening from magnifying the differences of points that are close, and suits single precision.
    pub const JITTER: f64 = 0.05;
    /// The prior deviation of each term of a feature's log weight. The processes' narrow priors keep it from dropping idle columns.
    pub const WEIGHT_SPREAD: f64 = 10.0;
    /// Rows then start about one lengthscale apart.
    pub const LN_START_WEIGHT: f64 = 0.7;
    /// With so high a rate and so small a batch, the run is at its best as it ends, and needs no early stop. Half or twice the rate is worse.
    pub const RATE: f64 = 0.1;
    pub const BATCH: usize = 128;
    /// Twice as many passes as 20 gained 2% by itself, and more gained nothing.
    pub const EPOCHS: usize = 40;
    /// A small table needs the fewest to settle, and the most take about as long as a process does on a large one.
    pub const STEPS: (usize, usize) = (300, 4_000);
    /// They only average a softmax over a small variance.
    pub const DRAWS: usize = 16;
}

/// The members that are linear, or that see only some columns.
pub(crate) mod narrow {
    /// With more rows than this for each column, the main model has enough of them to find out as much by itself.
    pub const ROWS_A_COLUMN: usize = 50;
    /// The logarithm of the weight at which the linear member's columns start. The evidence has a lesser peak, where all is noise,
    /// that a run from below never leaves.
    pub const LN_START_WEIGHT: f64 = 3.5;
    /// The linear member's features are straight to a millionth, since a weak direction of collinear columns may be fainter than any bend.
    pub const LINE_SHARPNESS: u32 = 64;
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

/// How long a process is trained.
pub(crate) mod effort {
    /// The size of table for which the steps and the batches below are given.
    pub const USUAL_ROWS: f64 = 1_000.0;
    /// A step factorises its batch, so its cost grows as the cube. These are the least at which short lengthscales are still found.
    pub const GLANCE_BATCH: f64 = 200.0;
    pub const BATCH: f64 = 350.0;
    /// A smaller table than this takes up to twice the steps, which cost next to nothing.
    pub const FEW_ROWS: f64 = 300.0;
    /// A class or a count says less than a measurement does, so such a target takes more steps and larger batches.
    pub const DISCRETE_EFFORT: f64 = 1.25;
    /// Each draw factorises all the rows, and more than this change no score.
    pub const MOST_DRAWS: usize = 16;
    /// Fewer draws than this would be noisier than the centre of the posterior is biased.
    pub const FEWEST_DRAWS: usize = 4;
    /// The cubes of the sizes that a prediction's draws may factorise, in a trial and in a last run: a twentieth of a second, and half a one.
    pub const WORK_OF_DRAWS: (f64, f64) = (1e9, 1e10);
    /// Up to these multiples of the usual rows, the steps and the batch grow, the latter by this power. Past them the kernel is as well known
    /// as it needs to be.
    pub const STEPS_GROW_UNTIL: f64 = 30.0;
    pub const BATCH_GROWS_UNTIL: f64 = 10.0;
    pub const BATCH_POWER: f64 = 0.2;
    /// Adam forgets quickly, as it must in a run of under a hundred steps.
    pub const BETAS: (f64, f64) = (0.85, 0.99);

    /// The steps of a stage on the usual rows, the power of the rows by which they grow, and its learning rate.
    pub struct Run {
        pub steps: f64,
        pub power: f64,
        pub rate: f64,
    }
    /// The parameters are logarithms that start within a few units of their ends, which 40 steps at this rate roughly reach, and 80 settle.
    pub const GLANCE: Run = Run { steps: 40.0, power: 0.0, rate: 0.15 };
    pub const SHALLOW: Run = Run { steps: 80.0, power: 0.15, rate: 0.15 };
    /// A hidden layer has far more to learn from further rows, and starts from a settled model.
    pub const DEEP: Run = Run { steps: 80.0, power: 0.3, rate: 0.1 };
    /// The last run only adds the held-out rows, unless the table is far larger than its trials were.
    pub const FINISH: Run = Run { steps: 40.0, power: 0.6, rate: 0.05 };
    /// A run with no trial before it takes the steps of all three.
    pub const WHOLE: Run = Run { steps: 200.0, power: 0.3, rate: 0.15 };
}

/// The linear model of the check, and the size of log odds.
pub(crate) mod linear {
    /// The most rows that it conditions on, for one latent function. A line gains next to nothing from more.
    pub const MOST_ROWS: f64 = 2_000.0;
    /// With more latent functions than this, the comparison would cost more than it tells.
    pub const MOST_FUNCTIONS: usize = 30;
    /// Log odds range more widely than a standardised target does.
    pub const LOGIT_AMPLITUDE: f64 = 10.0;
    /// Among several classes, one must outweigh all the others together, so their functions range more widely still.
    pub const SOFTMAX_AMPLITUDE: f64 = 25.0;
}

/// The members that are Gaussian or Wishart processes.
pub(crate) mod process {
    /// The most ramps of all columns together, past which they would cost a step more than its factorisation.
    pub const MOST_RAMPS: usize = 1_600;
    /// Squared distance on this many ramps is close enough to absolute distance on ranks.
    pub const BINS: usize = 16;
    /// A function of one column alone can afford more detail, so its bins grow as this power of the thousands of rows.
    pub const BIN_GROWTH: f64 = 0.35;
    /// An input knows its quantiles no more finely.
    pub const MOST_BINS: usize = 80;
    /// The smooth features are all but straight across the data, which a simulator's exact output needs.
    pub const SHARPNESS: u32 = 8;
    /// Classes often follow sharp rules, so the log weight of their rough features starts this much higher.
    pub const CLASS_ROUGHNESS: f64 = 0.5;
    /// The chance that trends stop where the data end. It is the least at which a 95% interval still holds that future.
    pub const STOPPING: f64 = 0.08;
    /// A hidden layer is there to find a few mixtures of the columns, and a narrow one has the sparser prior.
    pub const WIDTH: usize = 6;
    /// A hidden layer of this many points costs a step about a third more.
    pub const INDUCING: usize = 64;
    /// Where the deviation of each entry of a hidden layer's Bartlett factor starts. With more, its noise drowns the first steps.
    pub const HIDDEN_DEVIATION: f64 = 0.08;
    /// The read-out's settings, for one latent function. Up to this many rows, one factorisation of them all takes a fraction of a second.
    pub const MOST_ROWS: f64 = 3_000.0;
    /// Blocks of this size are cheap, and large enough that their edges change few sites.
    pub const NEIGHBOURS: f64 = 1_200.0;
    /// Most steps look at neighbours, since a random batch of a large table is too sparse to show its detail.
    pub const NEARBY: f64 = 0.75;
    /// The summary costs a row the square of this, which is then about what its neighbours cost.
    pub const SUMMARY_POINTS: f64 = 512.0;

    // Each prior below is a median, as a share of the amplitude where it is a variance of f, and the deviation of its logarithm.
    /// The noise of a standardised target may be next to nothing, as a simulator's is.
    pub const NOISE: (f64, f64) = (0.1, 7.0);
    /// A cycle's phase starts with little say in the distance between rows, since it has a term of its own.
    pub const SEASON: (f64, f64) = (0.02, 3.0);
    /// A smooth term, or a cycle's, usually has about half of the function's variance.
    pub const SMOOTH: (f64, f64) = (0.5, 2.0);
    /// The rough term may be absent, or all of it.
    pub const ROUGH: (f64, f64) = (0.1, 4.0);
    /// A trend, or the product of two cycles, is the exception, and so starts small.
    pub const TREND: (f64, f64) = (0.1, 3.0);
    /// Someone who names groups expects them to differ, but may be wrong.
    pub const GROUPS: (f64, f64) = (0.1, 3.0);
    /// The features' own weights set the scale, so a lengthscale on them stays near one.
    pub const LENGTHSCALE: (f64, f64) = (1.0, 1.0);
}

/// The trials of likelihoods, and the search for cycles.
pub(crate) mod search {
    /// The most training rows of a glance, which only has to tell likelihoods apart.
    pub const GLANCE_ROWS: usize = 1_200;
    /// The rows and the columns in which cycles are looked for, and the most that are kept. The search costs the product of the first two.
    pub const CYCLE_ROWS: usize = 3_000;
    pub const CYCLE_COLUMNS: usize = 8;
    pub const MOST_CYCLES: usize = 3;
    /// The standard errors by which a likelihood must lead a plainer one. Chance does that one time in six.
    pub const CLEAR_LEAD: f64 = 1.0;
    /// The mean squared error is 2.2 times the median under Gaussian noise, and 4.2 times under Laplace's. Above this, heavy tails are tried.
    pub const STRAY_RATIO: f64 = 5.0;
    /// Under this share of the target's variance, uneven errors are those of a function that is known better in some places than in others.
    pub const LEAST_STRAY_ERROR: f64 = 0.01;
}

/// The likelihoods that are tried.
pub(crate) mod likelihoods {
    /// A target is tried as mostly zeros from this share of them. Fewer are served by a bound.
    pub const ZERO_SHARE: f64 = 0.1;
    /// Counts with a larger median than this are as good as continuous: rounding adds under a 200th to a Poisson's variance.
    pub const LARGEST_MEDIAN_COUNT: f64 = 20.0;
    /// Values from 0 to 1 are tried as proportions if they come this near to 1. Otherwise a logit is as good as a logarithm.
    pub const NEAR_ONE: f64 = 0.9;
}

/// The evidence for a bound.
pub(crate) mod bounds {
    /// A pile has at least this share of the rows, this many rows, and this many times as many as the next value has.
    pub const PILE_SHARE: f64 = 0.02;
    pub const PILE_ROWS: usize = 5;
    pub const PILE_RATIO: usize = 2;
    /// Amounts are skewed if they reach this many times as far above their median as below it, and more in a small table.
    pub const SKEW: f64 = 1.3;
    pub const SKEW_NOISE: f64 = 3.0;
    /// Over a smaller ratio of values than this, zero is too far away to tell anything of.
    pub const LEAST_RATIO: f64 = 2.0;
    /// If a model with no bound expects this many rows beyond a limit, the chance that there are none is 5%.
    pub const TELLING_ROWS: f64 = 3.0;
    /// With about this chance of passing a limit, a row's 95% interval does.
    pub const TELLING_CHANCE: f64 = 0.02;
}

/// The periodogram.
pub(crate) mod cycles {
    /// Frequencies count whole turns over the column's range. A bend is no cycle until it has come round this often.
    pub const FEWEST_TURNS: f64 = 2.5;
    pub const MOST_TURNS: f64 = 2_500.0;
    /// The frequencies that are tried in each turn, so that a peak loses under 3% of its power between two.
    pub const OVERSAMPLING: usize = 6;
    /// A peak's background is the median power within this ratio of its frequency, and within this many turns.
    pub const BACKGROUND_RATIO: f64 = 2.5;
    pub const BACKGROUND_TURNS: f64 = 40.0;
    /// About the chance that a column of noise shows a cycle.
    pub const FALSE_ALARMS: f64 = 1e-4;
    /// Three cycles, each with a harmonic.
    pub const MOST_PEAKS: usize = 6;
    /// A cycle's own kernel can follow its harmonics up to this one.
    pub const HIGHEST_HARMONIC: f64 = 6.0;
    /// Frequencies closer than this many turns are the same.
    pub const RESOLUTION: f64 = 0.3;
}

/// The columns that have an order or a calendar.
pub(crate) mod axes {
    /// A column with fewer values than this is a code or a level, and no axis.
    pub const FEWEST_STEPS: usize = 20;
    /// An even grid is an axis if it has a value of its own for at least this share of the rows.
    pub const LEAST_GRID_SHARE: f64 = 0.1;
    /// A day of the week or of the month is told from its dates once it has come round this often.
    pub const FEWEST_RETURNS: usize = 2;
    /// Each calendar costs a step about as much as a cycle does.
    pub const MOST_CALENDARS: usize = 4;
}

/// The cells that are taken as slips.
pub(crate) mod wild {
    /// Fewer values say too little of what is usual.
    pub const FEWEST_VALUES: usize = 10;
    /// A wild cell is further from the rest than this many times their range.
    pub const GAP: f64 = 2.0;
    /// Amounts can have long tails, so among them it must also be this share of their range away on a log scale.
    pub const LOG_GAP: f64 = 0.5;
}
