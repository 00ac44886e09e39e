//! `dkp predict`

use crate::flags::{DataFlags, FittedFlags, level};
use crate::output::{Csv, warn};
use dkp_models::Result;
use dkp_models::front_end::{self, column_names};
use dkp_models::prelude::*;
use std::path::PathBuf;

/// The rows in memory at a time, and the most input values.
const BLOCK_ROWS: usize = 1024;
const BLOCK_VALUES: usize = 1 << 20;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dkp predict model.dkp new.csv --keep sample_id -o predictions.csv
  dkp predict model.dkp new.xlsx --level 0.8
  dkp predict model.dkp nodes.csv --edges edges.csv --id id --keep id")]
pub struct Args {
    #[command(flatten)]
    model: FittedFlags,
    /// Where to write the CSV [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Columns of DATA to copy after the predictions, with commas between them
    #[arg(long, value_name = "COLUMNS")]
    keep: Vec<String>,
    /// The share of the probability between `lower` and `upper`
    #[arg(long, default_value_t = 0.95, value_parser = level)]
    level: f64,
    /// Predict the latent function f, without the noise in y
    #[arg(long, conflicts_with = "edges")]
    latent: bool,
    /// Predict only the part of f that comes from this node, which is a term of the model's sum
    #[arg(long, value_name = "NODE", conflicts_with_all = ["edges", "latent", "gradients"])]
    component: Option<String>,
    /// Add the gradients of the latent function's mean and variance with respect to each input
    #[arg(long, conflicts_with = "edges")]
    gradients: bool,
    #[command(flatten)]
    data: DataFlags,
}

/// Writes the header before the first row, so that a fault in that row leaves no output.
struct Sheet {
    csv: Csv,
    header: Option<Vec<String>>,
    rows: usize,
}

impl Sheet {
    /// Adds a copied column's name to the header, with `data_` before it as often as makes it the only one.
    fn add_column(&mut self, name: &str) {
        let Some(header) = &mut self.header else { return };
        let mut name = name.to_owned();
        while header.contains(&name) {
            name.insert_str(0, "data_");
        }
        header.push(name);
    }
}

impl Args {
    pub fn run(self) -> Result<()> {
        let fitted = self.model.load()?;
        if let Some(name) = &self.component {
            fitted.model().find_component(name)?;
        }
        let csv = Csv::create(self.output.as_deref(), &self.data.files([&self.model.model]))?;
        let mut sheet = Sheet { csv, header: Some(self.header(&fitted)), rows: 0 };
        let most_rows = fitted.rows_at_a_time().unwrap_or(BLOCK_ROWS);
        let length = (BLOCK_VALUES / fitted.schema().inputs().len()).clamp(16, most_rows);
        if self.data.source().are_images() {
            self.images(&fitted, &mut sheet, length)
        } else {
            self.table(&fitted, &mut sheet, length)
        }?;
        sheet.header.into_iter().try_for_each(|header| sheet.csv.row(header, []))?;
        sheet.csv.finish()
    }

    fn table(&self, fitted: &Fitted, sheet: &mut Sheet, length: usize) -> Result<()> {
        let source = self.data.source();
        source.check_layout(fitted.schema())?;
        let table = source.table()?;
        let mut kept = column_names(&self.keep, &table);
        let shown = kept.len();
        kept.extend(self.data.id.as_deref());
        let mut blocks = table.inputs(fitted.schema())?.keep(&kept)?;
        blocks.kept_names()[..shown].iter().for_each(|name| sheet.add_column(name));
        while let Some(block) = blocks.read(if self.data.edges.is_some() { usize::MAX } else { length })? {
            let edges =
                self.data.edges.as_ref().map(|edges| Format::new().edges(edges, &block.kept[shown])).transpose()?;
            let prediction = if self.latent || self.component.is_some() {
                self.predict(fitted, &block.inputs)
            } else {
                let given = front_end::row_data(block.offsets(), block.side.as_ref(), edges.as_ref());
                fitted.predict_with(&block.inputs, given)
            };
            self.write(sheet, fitted, &block.inputs, prediction, &block.kept[..shown])?;
        }
        blocks.warnings().iter().for_each(warn);
        Ok(())
    }

    fn images(&self, fitted: &Fitted, sheet: &mut Sheet, length: usize) -> Result<()> {
        let images = self.data.source().images()?.unlabelled().like(fitted.schema())?;
        if !images.files().is_empty() {
            sheet.add_column("file");
        }
        for start in (0..images.rows()).step_by(length) {
            let rows = start..images.rows().min(start + length);
            let (inputs, files) = (
                front_end::inputs(&images, &Vec::from_iter(rows.clone())),
                images.files().get(rows).map(<[String]>::to_vec),
            );
            self.write(sheet, fitted, &inputs, self.predict(fitted, &inputs), files.as_slice())?;
        }
        Ok(())
    }

    fn predict(&self, fitted: &Fitted, inputs: &Array2<f64>) -> Result<Prediction> {
        match &self.component {
            Some(name) => fitted.predict_component(name, inputs),
            None if self.latent => fitted.predict_latent(inputs),
            None => fitted.predict(inputs),
        }
    }

    fn header(&self, fitted: &Fitted) -> Vec<String> {
        let schema = fitted.schema();
        let width = fitted.model().likelihood().latent_width(fitted.signature().targets());
        // Ordered classes share one function.
        let targets = fitted.signature().targets().min(width);
        let functions = |count: usize| (1..=count).map(|function| format!("f{function}")).collect::<Vec<_>>();
        let titled =
            |part: &str, name: &str, is_titled| if is_titled { format!("{part}_{name}") } else { part.to_owned() };
        let summaries = |names: &[String], is_titled: bool| {
            let of_one = |name: &String| ["mean", "sd", "lower", "upper"].map(|part| titled(part, name, is_titled));
            names.iter().flat_map(of_one).collect()
        };
        let mut header: Vec<String> = match schema.classes() {
            _ if self.latent => summaries(&functions(width), front_end::numbers_its_functions(fitted)),
            Some(_) if self.component.is_some() => summaries(&functions(targets), targets > 1),
            Some(classes) => {
                ["label".to_owned()].into_iter().chain(classes.iter().map(|class| format!("p_{class}"))).collect()
            }
            None => summaries(schema.targets(), schema.targets().len() > 1),
        };
        let names = if schema.classes().is_some() { functions(targets) } else { schema.targets().to_vec() };
        for part in ["d_mean", "d_variance"].into_iter().filter(|_| self.gradients) {
            header.extend(names.iter().flat_map(|name| {
                schema.inputs().iter().map(move |input| format!("{}/d_{input}", titled(part, name, targets > 1)))
            }));
        }
        header
    }

    fn write(
        &self,
        sheet: &mut Sheet,
        fitted: &Fitted,
        inputs: &Array2<f64>,
        prediction: Result<Prediction>,
        kept: &[Vec<String>],
    ) -> Result<()> {
        let located = |error| match error {
            Error::Numerical(fault) if sheet.rows > 0 => {
                Error::Numerical(format!("counting on from row {}, {fault}", sheet.rows))
            }
            other => other,
        };
        let prediction = prediction.map_err(located)?;
        let gradients = self.gradients.then(|| fitted.input_gradients(inputs)).transpose().map_err(located)?;
        let parts = match prediction.probabilities() {
            Some(probabilities) => vec![probabilities.clone()],
            None => {
                let interval = prediction.interval(self.level)?;
                vec![prediction.mean(), prediction.sd(), interval.lower, interval.upper]
            }
        };
        let labels = prediction.labels().zip(fitted.schema().classes());
        sheet.header.take().into_iter().try_for_each(|header| sheet.csv.row(header, []))?;
        for row in 0..prediction.rows() {
            let summaries = (0..parts[0].ncols()).flat_map(|column| parts.iter().map(move |part| part[[row, column]]));
            let slopes = gradients
                .iter()
                .flat_map(|all| [&all.mean, &all.variance])
                .flat_map(|part| part.slice(dkp_models::ndarray::s![row, .., ..]));
            let label = labels.as_ref().map(|(labels, classes)| &classes[labels[row]]);
            sheet.csv.row_and_more(label, summaries.chain(slopes.copied()), kept.iter().map(|cells| &cells[row]))?;
        }
        sheet.rows += prediction.rows();
        Ok(())
    }
}
