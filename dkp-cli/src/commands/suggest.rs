//! `dkp suggest`

use super::report::campaign_page;
use crate::cells::written;
use crate::flags::{FormatFlags, HardwareFlags};
use crate::output::{check_distinct, destination, file_named, warn};
use crate::sheet::{Cell, Sheet, copied};
use dkp_models::front_end::{DataSource, KeptCell, column_names};
use dkp_models::prelude::*;
use dkp_models::{AtomicFile, Result, Round};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dkp suggest --space space.toml --count 8 -o runs.csv
  dkp suggest --space space.toml --runs runs.csv --count 3 --report campaign.html
  dkp suggest model.dkp --maximise --count 5
  dkp suggest model.dkp candidates.csv --minimise --count 8 --keep sample_id -o next.csv")]
#[command(group = clap::ArgGroup::new("wish").args(["space", "maximise", "minimise", "explore"]).required(true).multiple(true))]
pub struct Args {
    /// A model file from `dkp fit` [default: one that is fitted to --runs; with none, the suggestions fill the space]
    #[arg(required_unless_present = "space")]
    model: Option<PathBuf>,
    /// A table of the experiments that could be run [default: any in the space, or within the training rows' ranges]
    candidates: Option<PathBuf>,
    /// A TOML file with the inputs' ranges, the constraints between them, and the goals
    #[arg(long, value_name = "FILE")]
    space: Option<PathBuf>,
    /// A table of the runs so far. A row with no result is pending, and `failed` marks one that gave none
    #[arg(long, value_name = "FILE", requires = "space")]
    runs: Option<PathBuf>,
    #[command(flatten)]
    goal: Goal,
    /// How many experiments to choose; they are spread out, so that they can be run together
    #[arg(long, value_name = "N", default_value_t = 1)]
    count: usize,
    /// The target, if the model has several
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    /// Columns of CANDIDATES to copy after the predictions, with commas between them
    #[arg(long, value_name = "COLUMNS", requires = "candidates")]
    keep: Vec<String>,
    /// The seed of the search
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Where to write: CSV, or Parquet or Arrow if the name ends so [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also write a web page of the campaign's progress and its Pareto front
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    hardware: HardwareFlags,
    #[command(flatten)]
    format: FormatFlags,
}

#[derive(clap::Args)]
#[group(multiple = false)]
struct Goal {
    /// Seek the greatest value of the target
    #[arg(long, alias = "maximize")]
    maximise: bool,
    /// Seek the least value of the target
    #[arg(long, alias = "minimize")]
    minimise: bool,
    /// Seek the places where the model knows least
    #[arg(long)]
    explore: bool,
}

/// Columns of text, each with its name.
type Texts = Vec<(String, Vec<KeptCell>)>;

impl Args {
    pub fn run(self) -> Result<()> {
        let space = self.space.as_ref().map(Space::load).transpose()?;
        let fitted = self.model.as_ref().map(|path| self.hardware.load(path)).transpose()?;
        let files = [&self.model, &self.candidates, &self.space, &self.runs];
        let files = Vec::from_iter(files.into_iter().flatten().map(PathBuf::as_path));
        let mut sheet = Sheet::create(self.output.as_deref(), &files, Vec::new())?;
        if let Some(path) = &self.report {
            self.check_report(path, &files)?;
        }
        let mut campaign = self.settings().campaign(space, fitted.as_ref())?;
        if let Some(path) = &self.runs {
            campaign = campaign.with_runs(self.table(path)?)?;
        }

        let (round, inputs, kept) = match self.candidates.as_ref().zip(fitted.as_ref()) {
            Some((path, fitted)) => self.among(&campaign, fitted, path)?,
            None => self.anywhere(&campaign)?,
        };
        round.notes.iter().for_each(warn);
        let mut predictions = round.predictions();
        // A new column appears only where a flag asks for it.
        predictions.retain(|(name, _)| self.space.is_some() || name != "p_success");
        let names = inputs.iter().map(|(name, _)| name).chain(predictions.iter().map(|(name, _)| name));
        names.chain(kept.iter().map(|(name, _)| name)).for_each(|name| sheet.add_column(name));
        let [inputs, kept] = [inputs, kept].map(|columns| Vec::from_iter(columns.into_iter().map(|(_, cells)| cells)));
        for at in 0..round.cells.nrows() {
            let (row, numbers) =
                (round.rows.get(at).map_or(at, |&row| row), predictions.iter().map(|(_, all)| Cell::Number(all[at])));
            sheet.row(copied(&inputs, row).chain(numbers).chain(copied(&kept, row)))?;
        }
        sheet.finish()?;
        let Some(path) = &self.report else { return Ok(()) };
        AtomicFile::replace(destination(path), campaign_page(&campaign, Some(&round))?.as_bytes())
    }

    /// Refuses a report that would replace an input, or go where the suggestions do.
    fn check_report(&self, path: &Path, inputs: &[&Path]) -> Result<()> {
        let place = |output| file_named(output).map(|path| std::path::absolute(path).ok());
        if place(Some(path)) == place(self.output.as_deref()) {
            let rule = "the report and the suggestions would be written to the same place; give -o a file of its own";
            return Err(Error::Setting(rule.into()));
        }
        check_distinct(path, &Vec::from_iter(inputs.iter().copied().chain(self.output.as_deref())))?;
        AtomicFile::check(destination(path))
    }

    fn settings(&self) -> Suggest {
        let goal = match self.goal {
            Goal { maximise: true, .. } => Suggest::maximise(),
            Goal { minimise: true, .. } => Suggest::minimise(),
            Goal { explore: true, .. } => Suggest::explore(),
            Goal { .. } => Suggest::new(),
        };
        let settings = goal.count(self.count).seed(self.seed).threads(self.hardware.threads.unwrap_or(0));
        self.target.iter().fold(settings, Suggest::target)
    }

    fn table(&self, path: &Path) -> Result<Table> {
        DataSource { path: path.into(), format: self.format.format(), ..DataSource::in_memory("") }.table()
    }

    /// The round, with its inputs.
    fn anywhere(&self, campaign: &Campaign) -> Result<(Round, Texts, Texts)> {
        let round = self.settings().next(campaign)?;
        let inputs = round.fields.iter().zip(round.cells.columns()).map(|(field, cells)| {
            (field.name().to_owned(), cells.iter().map(|&cell| KeptCell::from(written(field, cell))).collect())
        });
        Ok((round.clone(), inputs.collect(), Vec::new()))
    }

    /// The round, with all the candidates' inputs as they were written, and their columns to keep.
    fn among(&self, campaign: &Campaign, fitted: &Fitted, path: &Path) -> Result<(Round, Texts, Texts)> {
        let table = self.table(path)?;
        let kept = column_names(&self.keep, &table);
        let blocks = table.inputs(fitted.schema())?.keep(&kept)?;
        let names = fitted
            .schema()
            .column_names()
            .into_iter()
            .chain(Vec::from_iter(blocks.kept_names().into_iter().map(str::to_owned)));
        let mut blocks = blocks.keeping_inputs_first();
        let candidates = blocks.all()?;
        blocks.warnings().iter().for_each(warn);
        let round = self.settings().next_among(campaign, &candidates.inputs)?;
        let mut inputs = Vec::from_iter(names.zip(candidates.kept_cells));
        let kept = inputs.split_off(inputs.len() - kept.len());
        Ok((round, inputs, kept))
    }
}
