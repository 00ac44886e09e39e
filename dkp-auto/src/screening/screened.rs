//! What a fit looks for before it believes its rows, and what it has found.

use super::copies::Copies;
use super::wild::{self, WildCell, wild_targets};
use dkp_core::{BatchSource, Result};
use dkp_infer::{Engine, Holdout, SelfCheck, Subset, check_row_terms};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// What a fit does not take as evidence. By default it takes every row as it stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Screening {
    /// Rows that are exact copies of others, beyond what chance explains, count once.
    pub copies: bool,
    /// Targets that lie far from all others in their column are taken as missing.
    pub wild_targets: bool,
}

/// What a [`Screening`] has found in some data.
#[derive(Debug)]
pub struct Screened {
    copies: Option<Copies>,
    wild: Vec<WildCell>,
}

impl Screening {
    /// Only copies are looked for.
    pub const COPIES: Self = Self { copies: true, wild_targets: false };

    /// Looks through `data`, and refuses weights, offsets or bounds that make no sense.
    pub fn apply(self, data: &dyn BatchSource) -> Result<Screened> {
        check_row_terms(data)?;
        let mut screened = Screened { copies: self.copies.then(|| Copies::find(data)).flatten(), wild: Vec::new() };
        if self.wild_targets {
            screened.wild = wild_targets(&screened.evidence(data));
        }
        Ok(screened)
    }
}

impl Screened {
    /// `data` with only the targets that are evidence: none that is wild, a copy, or of no weight.
    pub fn evidence<'a>(&self, data: &'a dyn BatchSource) -> Subset<'a> {
        let counted = Subset::all(data).counting(self.copies.as_ref().map(|copies| &copies.counts));
        let rows = counted.counted_rows();
        counted.showing(&rows).hiding(&self.wild_targets())
    }

    /// `engine`, told to take only the evidence.
    pub fn told_to(&self, mut engine: Engine) -> Engine {
        engine.settings.set_aside = self.wild_targets();
        engine.settings.counts = self.copies.as_ref().map(|copies| Arc::new(copies.counts.clone()));
        engine
    }

    /// The dealer of folds that never parts a row from its copies.
    pub fn holdout(&self, seed: u64) -> Holdout {
        Holdout::new(seed).keeping_together(self.copies.as_ref().map(|copies| copies.originals.clone()))
    }

    /// What a person should know of the findings.
    pub fn sentences(&self, data: &dyn BatchSource) -> Vec<String> {
        wild::sentence(&self.wild, data).into_iter().chain(self.copies.iter().map(Copies::sentence)).collect()
    }

    /// Adds the findings to a check.
    pub(crate) fn report(&self, data: &dyn BatchSource, check: &mut SelfCheck) {
        if let Some(copies) = &self.copies {
            check.copies = copies.total;
            check.say(copies.sentence());
        }
        wild::report(&self.wild, data, check);
    }

    fn wild_targets(&self) -> Vec<(usize, usize)> {
        self.wild.iter().filter_map(|cell| Some((cell.row, cell.target?))).collect()
    }
}
