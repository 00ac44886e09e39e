//! `dkp rank`

use crate::flags::{DataFlags, load_model};
use crate::output::{note, print, printable, warn};
use crate::sheet::{Cell, Sheet};
use dkp_models::prelude::*;
use dkp_models::{Rank, Result, message};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dkp rank train.csv --models line.dkp,curve.dkp --leave-one-out
  dkp rank train.csv --models a.dkp,b.dkp --folds 10 --pointwise densities.csv")]
pub struct Args {
    #[command(flatten)]
    data: DataFlags,
    /// Model files that were fitted to DATA, with commas between them
    #[arg(long, value_name = "FILES", value_delimiter = ',', required = true)]
    models: Vec<PathBuf>,
    /// Score each row from all the others in closed form, with no refit
    #[arg(long, conflicts_with = "folds")]
    leave_one_out: bool,
    /// Leave out the members of a mixture, such as trees, that have no such closed form
    #[arg(long, requires = "leave_one_out")]
    exact_members: bool,
    /// How many parts the rows are split into; each model is fitted again without each
    #[arg(long, value_name = "K", default_value_t = 5, value_parser = clap::value_parser!(u16).range(2..=100))]
    folds: u16,
    /// Where to write each row's log density under each model
    #[arg(long, value_name = "FILE")]
    pointwise: Option<PathBuf>,
    /// Print one JSON list
    #[arg(long)]
    json: bool,
    /// The seed of the folds and of their fits
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Threads to use, which never changes a result [default: one for each core]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    threads: usize,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let names = Vec::from_iter(self.models.iter().map(|path| path.display().to_string()));
        let header = ["row".to_owned()].into_iter().chain(names.iter().cloned()).collect();
        let sheet = self
            .pointwise
            .as_deref()
            .map(|path| Sheet::create(Some(path), &self.data.files(&self.models), header))
            .transpose()?;
        let models = self.models.iter().map(|path| load_model(path)).collect::<Result<Vec<_>>>()?;
        if let Some(other) = models.iter().position(|model| model.schema().targets() != models[0].schema().targets()) {
            return Err(Error::Model(format!(
                "{} and {} predict different columns; rank models of one target",
                names[0], names[other]
            )));
        }
        let scores = models
            .into_iter()
            .zip(&self.models)
            .map(|(fitted, path)| self.scores(fitted, path))
            .collect::<Result<Vec<_>>>()?;
        let ranking = HeldOut::rank(names.iter().zip(scores.iter().map(|(_, scores)| scores)))?;
        if let Some(mut sheet) = sheet {
            for (row, number) in scores[0].0.iter().enumerate() {
                let densities = scores.iter().map(|(_, own)| Cell::Number(own.log_densities()[row]));
                sheet.row([Cell::Text(&number.to_string())].into_iter().chain(densities))?;
            }
            sheet.finish()?;
        }
        if self.json { print(serde_json::json!(ranking)) } else { print_table(&ranking) }
    }

    /// The number of each row in its file, and the model's scores.
    fn scores(&self, fitted: Fitted, path: &Path) -> Result<(Vec<usize>, HeldOut)> {
        note(format_args!("Scoring {}.", path.display()));
        let fitted =
            fitted.only_exact_members().filter(|_| self.exact_members).unwrap_or(fitted).with_threads(self.threads);
        let data = &*self.data.source().read_like(fitted.schema(), "train", Table::dataset_as_fitted, &mut warn)?;
        let scores = match self.leave_one_out {
            true => HeldOut::leave_one_out(&fitted, data),
            false => HeldOut::by_refitting(
                &fitted,
                data,
                self.folds.into(),
                FitOptions::new().seed(self.seed).threads(self.threads),
            ),
        };
        let scores = scores.map_err(|error| error.wrapped(|cause| message!("{}: {cause}", path.display())))?;
        Ok(((0..data.rows()).map(|row| data.row_number(row)).collect(), scores))
    }
}

fn print_table(ranking: &[Rank]) -> Result<()> {
    let width = ranking.iter().map(|rank| rank.name.chars().count()).fold(5, usize::max);
    print(format_args!("{:<width$} {:>22} {:>22}", "model", "test_ll", "behind the best"))?;
    for (place, Rank { name, test_ll, behind_best, .. }) in ranking.iter().enumerate() {
        let remark = if place > 0 && behind_best.is_noise() { "  within noise" } else { "" };
        print(format_args!("{:<width$} {test_ll:>22} {behind_best:>22}{remark}", printable(name)))?;
    }
    Ok(())
}
