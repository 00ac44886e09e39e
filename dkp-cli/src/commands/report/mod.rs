//! `dkp report`

mod campaign;
mod chart;
mod classes;
mod explained;
mod forecast;
mod grams;
mod inputs;
mod page;
mod positions;
mod regression;
mod replicas;
mod slices;
mod verdict;

pub use campaign::campaign_page;

use crate::flags::{DataFlags, FittedFlags, level};
use crate::output::{check_distinct, destination, note};
use chart::{Chart, Mark};
use dkp_models::front_end;
use dkp_models::prelude::*;
use dkp_models::{AtomicFile, Result, Summary};
use page::Page;
use std::path::PathBuf;

/// The most rows that the figures are made from. The scores take them all.
const PLOTTED_ROWS: usize = 2_000;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  dkp report model.dkp test.csv -o report.html")]
pub struct Args {
    #[command(flatten)]
    model: FittedFlags,
    /// Where to write the page
    #[arg(short, long, value_name = "FILE", default_value = "report.html")]
    output: PathBuf,
    /// The share of the rows that the intervals should cover
    #[arg(long, default_value_t = 0.95, value_parser = level)]
    level: f64,
    /// With --split-column, the rows to report on
    #[arg(long, value_name = "NAME", default_value = "test", requires = "split_column")]
    split: String,
    /// The space of a campaign whose runs are DATA, to show its progress and its Pareto front
    #[arg(long, value_name = "FILE")]
    space: Option<PathBuf>,
    /// Draw a forecast of this many rows past each series in DATA
    #[arg(long, value_name = "N")]
    ahead: Option<usize>,
    #[command(flatten)]
    data: DataFlags,
}

/// The sections that a report has only if they are asked for.
#[derive(Debug, Default)]
pub struct Extras {
    /// That of a campaign whose runs are the data.
    pub space: Option<Space>,
    /// The rows of a forecast.
    pub ahead: Option<usize>,
}

/// The rows that the figures show, with their predictions. A graph's are all its nodes, with or without a target.
struct Subject<'a> {
    fitted: &'a Fitted,
    data: &'a dyn BatchSource,
    rows: Vec<usize>,
    x: Array2<f64>,
    /// NaN where a target is missing or censored.
    y: Array2<f64>,
    prediction: Prediction,
    level: f64,
}

impl Subject<'_> {
    /// Whether a target is positive, and so spread that most of it would crowd into a corner of a linear axis.
    fn spans_decades(&self, target: usize) -> bool {
        let mut values = Vec::from_iter(self.y.column(target).into_iter().copied().filter(|y| !y.is_nan()));
        values.sort_by(f64::total_cmp);
        let [low, .., high] = values[..] else { return false };
        low > 0.0 && high > 100.0 * low && high > 5.0 * values[values.len() / 2]
    }
}

impl Args {
    pub fn run(self) -> Result<()> {
        let fitted = self.model.load()?;
        check_distinct(
            destination(&self.output),
            &self.data.files([&self.model.model].into_iter().chain(&self.space)),
        )?;
        let extras = Extras { space: self.space.as_ref().map(Space::load).transpose()?, ahead: self.ahead };
        AtomicFile::check(destination(&self.output))?;
        let data = &*self.data.like(&fitted, &self.split)?;
        let name = |path: &PathBuf| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let page = report_page(&fitted, data, self.level, [&name(&self.model.model), &name(&self.data.data)], extras)?;
        AtomicFile::replace(destination(&self.output), page.as_bytes())?;
        note(format_args!("Saved {}.", self.output.display()));
        Ok(())
    }
}

/// The page of `dkp report`, which calls the model and the data by these names.
pub fn report_page(
    fitted: &Fitted,
    data: &dyn BatchSource,
    level: f64,
    [model_name, data_name]: [&str; 2],
    extras: Extras,
) -> Result<String> {
    let metrics = fitted.evaluate(data, level)?;

    let rows = if data.adjacency().is_some() {
        (0..data.rows()).collect()
    } else {
        spread(&data.rows_with_targets(), PLOTTED_ROWS)
    };
    let (x, y) = (front_end::inputs(data, &rows), front_end::Truth::new(data, &rows).exact);
    let prediction = front_end::predict(fitted, data, &rows, &x)?;
    let subject = Subject { fitted, data, rows, x, y, prediction, level };

    let mut page = Page::new(&format!("Predicting {}", fitted.schema().targets().join(", ")));
    page.verdict(&verdict::sentences(&metrics, level, fitted.summary()));
    page.paragraph(&format!(
            "The model {model_name}, fitted to {} rows, is scored here on {} rows of {data_name}. If it was trained on these, it looks better than it is.",
            fitted.signature().rows(), metrics.rows
        ));
    if let Some(censored) = metrics.censored {
        page.paragraph(&format!(
                "{censored} of these rows are censored. They count in every score here, but the plots of errors show only the others, which are seldom typical."
            ));
    }
    verdict::scores(&mut page, &metrics, level);
    if let Some(space) = extras.space {
        campaign::add(&mut page, &Campaign::new(space).with_rows(data)?, None)?;
    }
    extras.ahead.into_iter().try_for_each(|count| forecast::add(&mut page, &subject, count))?;
    if fitted.schema().classes().is_some() {
        classes::add(&mut page, &subject)
    } else {
        regression::add(&mut page, &subject)
    }?;
    replicas::add(&mut page, &subject)?;
    if fitted.schema().is_plain_table() {
        let ranked = inputs::add(&mut page, &subject)?;
        slices::add(&mut page, &subject, &ranked)?;
        explained::add(&mut page, &subject)?;
        grams::add(&mut page, &subject)?;
    }
    positions::add(&mut page, &subject)?;
    training(&mut page, fitted.summary())?;
    Ok(page.finish())
}

/// At most `most` of the items, evenly spaced.
fn spread(items: &[usize], most: usize) -> Vec<usize> {
    let count = items.len().min(most);
    (0..count).map(|index| items[index * items.len() / count]).collect()
}

fn training(page: &mut Page, summary: &Summary) -> Result<()> {
    let curve: Vec<(f64, f64)> = summary.curve.iter().map(|&(step, objective)| (step as f64, objective)).collect();
    let Summary { steps, rolled_back, .. } = summary;
    let account = match summary.convergence {
        Some(_) => format!("{steps} steps of each chain. The curve is their mean log density, and should be level."),
        None => format!(
            "{steps} steps, of which {rolled_back} were rolled back. A curve that still climbs asks for more steps."
        ),
    };
    page.section("Training", &account);
    // The first steps are so far below the rest that they would flatten it.
    let chart = Chart::new("step", "objective a row").with(Mark::Line(curve[curve.len() / 10..].to_vec()));
    page.figure(&chart.svg()?, "The training curve, after its first tenth.");
    Ok(())
}
