//! `dkp suggest`

use crate::cells::written;
use crate::flags::{FittedFlags, FormatFlags};
use crate::output::warn;
use crate::sheet::{Cell, Sheet, copied};
use dkp_models::Result;
use dkp_models::front_end::{DataSource, KeptCell, column_names};
use dkp_models::ndarray::s;
use dkp_models::prelude::*;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dkp suggest model.dkp --maximise --count 5
  dkp suggest model.dkp candidates.csv --minimise --count 8 --keep sample_id -o next.csv")]
pub struct Args {
    #[command(flatten)]
    model: FittedFlags,
    /// A table of the experiments that could be run [default: any within the training rows' ranges]
    candidates: Option<PathBuf>,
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
    #[command(flatten)]
    format: FormatFlags,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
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

impl Args {
    pub fn run(self) -> Result<()> {
        let fitted = self.model.load()?;
        let mut columns = fitted.schema().columns();
        columns.retain(|(field, _)| !field.is_group());
        if self.candidates.is_some() {
            // A candidate's free text is copied whole, and not word by word.
            columns.dedup_by(|(later, _), (first, _)| later.column() == first.column());
        }
        let files = Vec::from_iter([&self.model.model].into_iter().chain(&self.candidates).map(PathBuf::as_path));
        let mut sheet = Sheet::create(self.output.as_deref(), &files, Vec::new())?;
        columns.iter().for_each(|(field, _)| {
            sheet.add_column(if self.candidates.is_some() { field.column() } else { field.name() })
        });
        ["mean", "sd"].into_iter().for_each(|name| sheet.add_column(name));

        let (chosen, texts) = match &self.candidates {
            Some(path) => self.among(&fitted, path, &mut sheet)?,
            None => (self.settings().in_ranges(&fitted)?, Vec::new()),
        };
        if chosen.mean.len() < self.count {
            warn(format_args!("there are only {} different experiments to choose from", chosen.mean.len()));
        }
        let (own_texts, kept) = texts.split_at(columns.len().min(texts.len()));
        for (at, inputs) in chosen.inputs.outer_iter().enumerate() {
            let row = chosen.rows.get(at).copied().unwrap_or_default();
            let values =
                Vec::from_iter(columns.iter().map(|(field, places)| field.decode(inputs.slice(s![places.clone()]))));
            let text = |column: usize| match own_texts.get(column) {
                Some(cells) => cells[row].clone(),
                None => KeptCell::from(written(&columns[column].0, values[column])),
            };
            let texts = Vec::from_iter((0..columns.len()).map(text));
            let cells = texts.iter().map(Cell::Kept);
            sheet.row(cells.chain([chosen.mean[at], chosen.sd[at]].map(Cell::Number)).chain(copied(kept, row)))?;
        }
        sheet.finish()
    }

    fn settings(&self) -> Suggest {
        let goal = match self.goal {
            Goal { maximise: true, .. } => Suggest::maximise(),
            Goal { minimise: true, .. } => Suggest::minimise(),
            Goal { .. } => Suggest::explore(),
        };
        self.target.iter().fold(goal.count(self.count).seed(self.seed), Suggest::target)
    }

    /// The suggestions, with the candidates' inputs as they were written, and then the columns to keep.
    fn among(
        &self,
        fitted: &Fitted,
        path: &Path,
        sheet: &mut Sheet,
    ) -> Result<(dkp_models::Suggestions, Vec<Vec<KeptCell>>)> {
        let format = self.format.format();
        let table = DataSource { path: path.into(), format, ..DataSource::in_memory("") }.table()?;
        let kept = column_names(&self.keep, &table);
        let mut blocks = table.inputs(fitted.schema())?.keep(&kept)?;
        blocks.kept_names().iter().for_each(|name| sheet.add_column(name));
        blocks = blocks.keeping_inputs_first();
        let candidates = blocks.all()?;
        blocks.warnings().iter().for_each(warn);
        Ok((self.settings().among(fitted, &candidates.inputs)?, candidates.kept_cells))
    }
}
