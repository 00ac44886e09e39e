//! The protocol of Ober, Anson, Milsom and Aitchison (2023), on one split of one set.

use crate::flags::{Choice, RunFlags};
use crate::training::{Checkpoints, train};
use dkp_models::Result;
use dkp_models::ndarray::Axis;
use dkp_models::prelude::*;
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

const STEPS: usize = 20_000;
const ELBO_DRAWS: usize = 100;

/// The ELBO is in standardised units, and the test scores in the original ones.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Scores {
    pub split: usize,
    pub elbo: f64,
    pub test_ll: f64,
    pub rmse: f64,
    pub coverage: f64,
    pub ms_per_step: f64,
    pub seconds: f64,
}

/// A regression set with its published splits.
pub struct Set {
    folder: PathBuf,
    all: Dataset,
}

pub struct Split {
    number: usize,
    pub train: Dataset,
    test: Dataset,
}

impl Set {
    pub fn open(folder: &Path) -> Result<Self> {
        let table = numbers(&folder.join("data.txt"))?;
        let columns = |stem| Ok::<_, Error>(table.select(Axis(1), &indices(folder, stem, table.ncols())?));
        Ok(Self { folder: folder.to_owned(), all: Dataset::new(columns("features")?, columns("target")?)? })
    }

    /// Reads every split first, so that a missing one is found before any training.
    pub fn splits(&self, ranges: &[RangeInclusive<usize>]) -> Result<Vec<Split>> {
        let part =
            |part: &str, number| self.all.select(&indices(&self.folder, &format!("{part}_{number}"), self.all.rows())?);
        let split = |number| Ok(Split { number, train: part("train", number)?, test: part("test", number)? });
        ranges.iter().cloned().flatten().map(split).collect()
    }
}

impl Split {
    pub fn number(&self) -> usize {
        self.number
    }

    /// Fits and scores the published model, or with `defaults` that of `dkp fit`. `None` if the run was interrupted.
    pub fn score(
        &self,
        choice: &Choice,
        run: &RunFlags,
        defaults: bool,
        checkpoints: Option<&Checkpoints>,
    ) -> Result<Option<Scores>> {
        let (model, engine) = if defaults {
            let defaults = Defaults::new(&self.train);
            let model = choice.suited(&defaults)?;
            let engine = choice.engine(&model, Some(&defaults))?;
            (model, engine)
        } else {
            // The authors don't divide the first Gram matrix by the number of inputs.
            let model = choice.build(Family::Dwp, |family| {
                Preset::new(family).lengthscale(1.0 / (self.train.x().ncols() as f64).sqrt())
            })?;
            let engine = choice.engine(&model, None)?.full_batch();
            (model, if choice.is_full_rank() { engine } else { engine.default_steps(STEPS) })
        };
        let engine = run.configure(engine);
        let mut trainer = match checkpoints {
            Some(checkpoints) => checkpoints.resume(&engine, &model, &self.train)?,
            None => engine.trainer(&model, &self.train)?,
        };
        train(&mut trainer, &format!("split {}", self.number), run.profile, checkpoints)?;
        if !trainer.is_finished() {
            return Ok(None);
        }
        let (fitted, seconds) = (trainer.fitted(), trainer.elapsed().as_secs_f64());
        let metrics = fitted.evaluate(&self.test, 0.95)?;
        // Each pass over the rows has noise of its own, so a large set needs fewer passes for the same error.
        let draws = (ELBO_DRAWS / trainer.steps_per_epoch()).max(10);
        Ok(Some(Scores {
            split: self.number,
            elbo: trainer.objective(draws)?.total(),
            test_ll: metrics.test_ll,
            rmse: metrics.rmse.unwrap_or(f64::NAN),
            coverage: metrics.coverage.unwrap_or(f64::NAN),
            ms_per_step: 1e3 * seconds / fitted.summary().steps.max(1) as f64,
            seconds,
        }))
    }
}

fn indices(folder: &Path, stem: &str, end: usize) -> Result<Vec<usize>> {
    let path = folder.join(format!("index_{stem}.txt"));
    let index = |&value: &f64| match value.fract() == 0.0 && (0.0..end as f64).contains(&value) {
        true => Ok(value as usize),
        false => Err(Error::Data(format!("{}: {value} is not an index below {end}", path.display()))),
    };
    numbers(&path)?.iter().map(index).collect()
}

/// Every cell of a table with no header.
fn numbers(path: &Path) -> Result<Array2<f64>> {
    let table = Format::new().header(false).open(path)?;
    let schema = Schema::new(table.names().to_vec(), Vec::new());
    Ok(table.inputs(&schema)?.all()?.inputs)
}

pub fn range(text: &str) -> std::result::Result<RangeInclusive<usize>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range = first.parse().ok().zip(last.parse().ok()).map(|(first, last)| first..=last);
    range.filter(|range| !range.is_empty()).ok_or("give a split such as 0, or a range such as 0-4")
}
