//! The protocol of Ober, Anson, Milsom and Aitchison (2023).

use crate::flags::{Choice, ModelFlags, RunFlags};
use crate::output::{print, rounded};
use crate::training::train;
use dkp_models::Result;
use dkp_models::engine::mean_and_deviation;
use dkp_models::ndarray::Axis;
use dkp_models::prelude::*;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

const STEPS: usize = 20_000;
const TEST_DRAWS: usize = 100;
const COLUMNS: [&str; 4] = ["elbo", "test_ll", "rmse", "ms_per_step"];

#[derive(clap::Args)]
pub struct Args {
    /// A folder with data.txt and the zero-based index_features, index_target, index_train_K and index_test_K .txt files
    folder: PathBuf,
    /// The splits to run, such as 0, 0-4 or 0,2,5-9
    #[arg(long, default_value = "0", value_delimiter = ',', value_parser = range)]
    splits: Vec<RangeInclusive<usize>>,
    /// Print a JSON line for each split
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    run: RunFlags,
}

impl Args {
    pub fn run(mut self) -> Result<()> {
        let mut choice = self.model.choose()?;
        let table = numbers(&self.folder.join("data.txt"))?;
        let columns = |stem| Ok::<_, Error>(table.select(Axis(1), &self.indices(stem, table.ncols())?));
        let all = Dataset::new(columns("features")?, columns("target")?)?;
        if let Choice::Preset { preset, .. } = &mut choice {
            // The authors don't divide the first Gram matrix by the number of inputs.
            *preset = preset.clone().lengthscale(1.0 / (all.x().ncols() as f64).sqrt());
        }
        let model = choice.build(None)?;
        let rows = |part: &str, split: usize| self.indices(&format!("{part}_{split}"), all.rows());
        let splits =
            self.splits.iter().cloned().flatten().map(|split| Ok((split, rows("train", split)?, rows("test", split)?)));
        let splits = splits.collect::<Result<Vec<_>>>()?;
        self.run.batch.get_or_insert(usize::MAX);
        if self.run.epochs.is_none() && self.run.time.is_none() && !self.model.full_rank {
            self.run.steps.get_or_insert(STEPS);
        }

        let line = |title: &str, cells: [String; 4]| {
            print(format_args!("{title:<7}{}", cells.map(|cell| format!("{cell:>13}")).concat()))
        };
        if !self.json {
            line("split", COLUMNS.map(String::from))?;
        }
        let mut results = Array2::zeros((splits.len(), COLUMNS.len()));
        for ((split, train, test), mut result) in splits.iter().zip(results.rows_mut()) {
            let scores = self.score(&model, &all.select(train)?, &all.select(test)?, *split)?;
            result.assign(&Array1::from(scores.to_vec()));
            if self.json {
                let [elbo, test_ll, rmse, ms_per_step] = scores;
                print(
                    serde_json::json!({ "split": split, "elbo": elbo, "test_ll": test_ll, "rmse": rmse, "ms_per_step": ms_per_step }),
                )?;
            } else {
                line(&split.to_string(), scores.map(rounded))?;
            }
        }
        if !self.json && splits.len() > 1 {
            let moments = [0, 1, 2, 3].map(|column| mean_and_deviation(results.column(column)));
            line("mean", moments.map(|(mean, _)| rounded(mean)))?;
            line("s.e.", moments.map(|(_, deviation)| rounded(deviation / (splits.len() as f64).sqrt())))?;
        }
        Ok(())
    }

    /// The values of [`COLUMNS`]: the ELBO in standardised units, and the test scores in the original ones.
    fn score(&self, model: &Model, data: &Dataset, test: &Dataset, split: usize) -> Result<[f64; 4]> {
        let mut trainer = self.run.trainer(model, data, self.model.full_rank)?;
        let elapsed = train(&mut trainer, &format!("split {split}"), self.run.profile)?;
        let fitted = trainer.fitted().with_draws(TEST_DRAWS)?;
        let metrics = fitted.evaluate(test, 0.95)?;
        let ms_per_step = 1e3 * elapsed.as_secs_f64() / fitted.summary().steps.max(1) as f64;
        Ok([trainer.objective(TEST_DRAWS)?.total(), metrics.test_ll, metrics.rmse.unwrap_or(f64::NAN), ms_per_step])
    }

    fn indices(&self, stem: &str, end: usize) -> Result<Vec<usize>> {
        let path = self.folder.join(format!("index_{stem}.txt"));
        let index = |&value: &f64| match value.fract() == 0.0 && (0.0..end as f64).contains(&value) {
            true => Ok(value as usize),
            false => Err(Error::Data(format!("{}: {value} is not an index below {end}", path.display()))),
        };
        numbers(&path)?.iter().map(index).collect()
    }
}

/// Every cell of a table with no header.
fn numbers(path: &Path) -> Result<Array2<f64>> {
    let table = Table::open(path, Some(false))?;
    let schema = Schema::new(table.names().to_vec(), Vec::new());
    Ok(table.inputs(&schema)?.all()?.inputs)
}

fn range(text: &str) -> std::result::Result<RangeInclusive<usize>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range = first.parse().ok().zip(last.parse().ok()).map(|(first, last)| first..=last);
    range.filter(|range| !range.is_empty()).ok_or("give a split such as 0, or a range such as 0-4")
}
