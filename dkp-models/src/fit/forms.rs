//! The trials that choose how a transformer reads its sequences.

use crate::front_end::inputs;
use crate::prelude::*;
use crate::preset::Reading;
use dkp_core::Result;
use std::ops::{ControlFlow, Deref};

/// With fewer rows, too few are held out to tell two forms apart.
const FEWEST_ROWS: usize = 140;
/// The most embeddings that tokens may have for their places.
const MOST_PLACED: usize = 20_000;

pub(super) struct Forms {
    /// Each with its title. The first wins a tie.
    candidates: Vec<(&'static str, Model)>,
    /// That of the whole fit. A trial is one of its members.
    engine: Vi,
}

impl Forms {
    /// The trials, if the options leave the form open and set no limit on the run.
    pub fn new(
        options: &FitOptions,
        defaults: &Defaults,
        engine: &Vi,
        data: &dyn BatchSource,
    ) -> Result<Option<Box<Self>>> {
        let Layout::Sequences { vocabulary, .. } = data.schema().layout() else { return Ok(None) };
        let is_limited = options.steps.is_some() || options.epochs.is_some() || options.time.is_some();
        if options.spec.is_some() || options.plain || is_limited || data.rows() < FEWEST_ROWS {
            return Ok(None);
        }
        let aligned = common_length(data).filter(|length| length * vocabulary <= MOST_PLACED);
        let readings = [("patterns anywhere", Reading::Anywhere), ("reading to the end", Reading::ToTheEnd)];
        let readings = readings.into_iter().chain(aligned.map(|length| ("aligned places", Reading::ByPlace(length))));
        let model = |reading| options.model_from(defaults.sequence_preset(reading));
        let candidates: Vec<_> =
            readings.map(|(title, reading)| Ok((title, model(reading)?))).collect::<Result<_>>()?;
        Ok(Some(Box::new(Self { candidates, engine: engine.clone() })))
    }

    pub fn holds(&self, model: &Model) -> bool {
        self.candidates.iter().any(|(_, candidate)| candidate == model)
    }

    /// Trains each form, and leaves `trainer` at the start of the best one's run. After a break it is in the trial.
    pub fn run<'a, Data: Deref<Target = dyn BatchSource + 'a>>(
        &self,
        trainer: &mut Trainer<'a, Data>,
        observer: &mut dyn FnMut(&str, &Progress) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>> {
        let mut best = (f64::INFINITY, &self.candidates[0].1);
        for (title, model) in &self.candidates {
            trainer.restart(&self.engine.clone().members(1), model, None, trainer.elapsed())?;
            match trainer.run(|progress| observer(title, progress)) {
                // A form that cannot be trained has lost.
                Err(Error::Numerical(_)) => continue,
                other => other?,
            }
            if !trainer.is_finished() {
                return Ok(ControlFlow::Break(()));
            }
            let check = trainer.try_fitted()?.summary().check.clone();
            if let Some(loss) = check.and_then(|check| check.log_loss.or(check.rmse)).filter(|&loss| loss < best.0) {
                best = (loss, model);
            }
        }
        trainer.restart(&self.engine, best.1, None, trainer.elapsed())?;
        Ok(ControlFlow::Continue(()))
    }
}

/// The length of every sequence, if they have only one.
fn common_length(data: &dyn BatchSource) -> Option<usize> {
    let columns = data.schema().layout().token_columns()?;
    let length =
        |row: usize| inputs(data, &[row]).row(0).iter().rev().take(columns).filter(|&&number| number > 0.0).count();
    Some(length(0)).filter(|&first| (1..data.rows()).all(|row| length(row) == first))
}
