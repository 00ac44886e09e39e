//! Whether a sampler's draws can be trusted.

use dkp_core::wording::option;
use dkp_core::{Message, message};
use serde::{Deserialize, Serialize};

/// The limits that Vehtari et al. (2021) recommend.
const LARGEST_R_HAT: f64 = 1.01;
const FEWEST_EFFECTIVE_DRAWS: f64 = 400.0;
/// A larger share of divergent steps suggests a region that the chains cannot enter.
const LARGEST_DIVERGENT_SHARE: f64 = 0.01;

/// How well the [`Chains`](crate::Chains) agree. Each figure is the worst over their quantities, and is `None` with under eight draws a chain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Convergence {
    /// The number of chains.
    pub chains: usize,
    /// The draws in each, after its warm-up.
    pub draws: usize,
    /// R̂, which compares the spread of all draws with that in half a chain, and is one where they agree.
    pub r_hat: Option<f64>,
    /// The quantity that has that R̂.
    pub worst: Option<String>,
    /// The independent draws that would give a quantity's centre as precisely.
    pub ess_bulk: Option<f64>,
    /// The independent draws that would give its 5% and 95% quantiles as precisely.
    pub ess_tail: Option<f64>,
    /// The steps whose trajectories left the density's level, and were abandoned.
    pub divergences: usize,
    /// The steps whose trajectories were cut short at 1,023 leapfrogs, which only makes a chain slower.
    pub cut_short: usize,
}

impl Convergence {
    /// Whether R̂ is at most 1.01, both effective sizes are at least 400, and at most 1% of the steps diverged.
    pub fn has_converged(&self) -> bool {
        self.have_chains_mixed() && self.divergent_share() <= LARGEST_DIVERGENT_SHARE
    }

    /// The verdict and its reasons, in plain words.
    pub fn sentences(&self) -> Vec<Message> {
        let Self { chains, draws, divergences, .. } = *self;
        let more_steps = message!("sample for longer, with {}", option("steps"));
        let (Some(r_hat), Some(worst), Some(bulk), Some(tail)) =
            (self.r_hat, &self.worst, self.ess_bulk, self.ess_tail)
        else {
            return vec![message!(
                "The sampler has not converged: it drew too little after its warm-up to tell; {more_steps}."
            )];
        };
        let verdict = if self.has_converged() {
            message!("The sampler has converged: its {chains} chain(s) of {draws} draws agree.")
        } else if self.have_chains_mixed() {
            "The sampler has not converged: its chains agree, but may all have missed a region; use tighter priors."
                .into()
        } else {
            message!(
                "The sampler has not converged in {chains} chain(s) of {draws} draws, so its error bars are rough; {more_steps}."
            )
        };
        let mixing = message!(
            "R̂ is at most {r_hat:.3}, for `{worst}`, and should be at most {LARGEST_R_HAT}. The draws are worth at least \
             {bulk:.0} independent ones for a centre and {tail:.0} for a tail, and should be worth {FEWEST_EFFECTIVE_DRAWS}."
        );
        let steps = match divergences {
            0 => "No step diverged.".into(),
            _ => message!(
                "{divergences} of {} steps diverged ({:.2}%), which is where the density bends too sharply to follow.",
                chains * draws,
                100.0 * self.divergent_share()
            ),
        };
        vec![verdict, mixing, steps]
    }

    /// Whether more draws are not needed.
    pub(crate) fn have_chains_mixed(&self) -> bool {
        let is_enough = |draws: Option<f64>| draws.is_some_and(|draws| draws >= FEWEST_EFFECTIVE_DRAWS);
        self.r_hat.is_some_and(|r_hat| r_hat <= LARGEST_R_HAT) && is_enough(self.ess_bulk) && is_enough(self.ess_tail)
    }

    fn divergent_share(&self) -> f64 {
        self.divergences as f64 / (self.chains as f64 * self.draws as f64).max(1.0)
    }
}
