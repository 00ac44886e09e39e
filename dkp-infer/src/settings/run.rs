//! What any run can be told, whatever its inference.

use crate::description::described::checked_draws;
use crate::ranks::meeting::Ranks;
use crate::rows::subset::Subset;
use dkp_core::engine::RowCounts;
use dkp_core::{BatchSource, Device, Precision, Result};
use dkp_tensor::{InstructionSet, Options};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;

/// The limits of a run, its seed, its hardware, and which rows count in it. The setters of an [`Engine`](crate::Engine) say more
/// of each. Those of the hardware never change a result, and are not saved.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct RunSettings {
    /// The most steps.
    #[serde(skip_serializing_if = "is_default")]
    pub steps: Option<usize>,
    /// The most passes over the rows.
    #[serde(skip_serializing_if = "is_default")]
    pub epochs: Option<usize>,
    /// The longest time.
    #[serde(skip_serializing_if = "is_default")]
    pub time: Option<Duration>,
    /// The steps where there is no limit, if not the inference's own number.
    #[serde(skip_serializing_if = "is_default")]
    pub default_steps: Option<usize>,
    /// The draws in the fitted model's predictions, if not the inference's own number.
    #[serde(skip_serializing_if = "is_default")]
    pub prediction_draws: Option<usize>,
    /// The seed of everything random.
    pub seed: u64,
    /// The precision of training.
    pub precision: Precision,
    /// The (row, column) of each target that is taken as missing.
    #[serde(skip_serializing_if = "is_default")]
    pub set_aside: Vec<(usize, usize)>,
    /// Rows that the run never sees, in order.
    #[serde(skip_serializing_if = "is_default")]
    pub withheld: Vec<usize>,
    /// This run's place among several that share the steps and the passes, and their number.
    #[serde(skip_serializing_if = "is_default")]
    pub turn: Option<(usize, usize)>,
    /// How much each row counts, if not as the data say.
    #[serde(skip)]
    pub counts: Option<Arc<RowCounts>>,
    /// For each row, the one that it is a copy of, if copies count in full. They are still held out together.
    #[serde(skip)]
    pub originals: Option<Vec<usize>>,
    /// The time that was used before the run began, which counts towards its limit.
    #[serde(skip)]
    pub spent: Duration,
    /// The hardware that trains.
    #[serde(skip)]
    pub device: Device,
    /// What runs the device's programs in its place, so that the two can be compared.
    #[serde(skip)]
    pub understudy: Option<Options>,
    /// The processes that share each step.
    #[serde(skip)]
    pub ranks: Option<Ranks>,
    /// The number of threads; zero means one for each core.
    #[serde(skip)]
    pub threads: usize,
    /// The widest vector instructions to use.
    #[serde(skip)]
    pub instructions: InstructionSet,
    /// Whether each op is timed.
    #[serde(skip)]
    pub profile: bool,
    /// The checksum of the rows as their user gave them, before any were set aside or counted otherwise.
    #[serde(skip)]
    pub(crate) rows_digest: Option<u32>,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl RunSettings {
    /// How a step runs.
    pub fn options(&self) -> Options {
        self.hardware().precision(self.precision).instructions(self.instructions).profile(self.profile)
    }

    /// Where the run's programs run, and those of its fitted model.
    pub fn hardware(&self) -> Options {
        let threads = self.ranks.as_ref().filter(|_| self.threads == 0).map_or(self.threads, Ranks::threads);
        self.understudy.clone().unwrap_or_else(|| Options::new().device(self.device)).threads(threads)
    }

    /// Whether any of the steps, the passes and the time is given.
    pub fn has_limit(&self) -> bool {
        self.steps.is_some() || self.epochs.is_some() || self.time.is_some()
    }

    /// The `saved` settings, on the hardware of these.
    pub fn running(&self, saved: &Self) -> Self {
        let Self { counts, device, understudy, ranks, threads, instructions, profile, .. } = self.clone();
        Self { counts, device, understudy, ranks, threads, instructions, profile, ..saved.clone() }
    }

    pub(crate) fn rank_count(&self) -> usize {
        self.ranks.as_ref().map_or(1, Ranks::count)
    }

    /// The steps after which the run ends, if its time has not run out before.
    pub(crate) fn step_limit(&self, steps_per_epoch: usize, default_steps: usize) -> usize {
        let of_epochs = self.epochs.map(|epochs| epochs.saturating_mul(steps_per_epoch));
        let Some(limit) = self.steps.into_iter().chain(of_epochs).min() else {
            return if self.time.is_some() { usize::MAX } else { self.default_steps.unwrap_or(default_steps) };
        };
        self.turn.map_or(limit, |(place, count)| limit / count.max(1) + usize::from(place < limit % count.max(1)))
    }

    /// `data` as the run sees them, unless that is as they are.
    pub(crate) fn view<'a>(&self, data: &'a dyn BatchSource) -> Option<Subset<'a>> {
        let is_changed = !self.set_aside.is_empty() || self.counts.is_some() || !self.withheld.is_empty();
        let all = is_changed.then(|| Subset::all(data).hiding(&self.set_aside).counting(self.counts.as_deref()))?;
        Some(all.without(&self.withheld))
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.prediction_draws.map(checked_draws).transpose()?;
        if !self.withheld.is_sorted() {
            return Err(dkp_core::Error::Setting("the rows that are `withheld` must be in order; sort them".into()));
        }
        self.hardware().chosen_device().open()?;
        Ok(())
    }
}
