//! `dkp inspect`

use crate::cells::written;
use crate::flags::load_model;
use crate::output::{abridged, print, printable, rounded};
use dkp_models::Result;
use dkp_models::front_end::written_spec;
use dkp_models::prelude::*;
use dkp_models::{Field, FieldKind};
use serde_json::{Map, Value, json};
use std::path::PathBuf;

/// The most entries of a parameter that are shown.
const SHOWN: usize = 16;
/// The most names in a list. JSON has them all.
const LISTED: usize = 50;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dkp inspect model.dkp")]
pub struct Args {
    /// A model file from `dkp fit`
    model: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let fitted = load_model(&self.model)?;
        let (schema, summary, parameters) = (fitted.schema(), fitted.summary(), fitted.parameters());
        let values = parameters.paths().map(|path| Ok((path, parameters.get(path)?))).collect::<Result<Vec<_>>>()?;
        let shown = |value: &Array2<f64>| (value.len() <= SHOWN).then(|| value.iter().copied().collect::<Vec<_>>());
        let weights = Vec::from_iter(fitted.members().map(|(weight, _)| weight));
        if self.json {
            let entry = |value: &Array2<f64>| json!({ "shape": value.shape(), "values": shown(value) });
            let parameters: Map<String, Value> =
                values.iter().map(|(path, value)| ((*path).to_owned(), entry(value))).collect();
            return print(json!({
                "inputs": schema.inputs(),
                "targets": schema.targets(),
                "classes": schema.classes(),
                "error_bars": schema.side(),
                "columns": columns(&fitted),
                "check": summary.check,
                "convergence": summary.convergence,
                "member_weights": weights,
                "rows": fitted.signature().rows(),
                "steps": summary.steps,
                "finished": !summary.is_unfinished,
                "objective": summary.objective,
                "extra_jitter": summary.extra_jitter,
                "row_columns": schema.row_columns(),
                "spec": written_spec(fitted.model())?,
                "parameters": parameters,
            }));
        }

        let lists = [
            ("inputs", &schema.inputs()[..schema.inputs().len() - schema.layout().token_columns().unwrap_or(0)]),
            ("targets", schema.targets()),
            ("classes", schema.classes().unwrap_or_default()),
            ("error bars", schema.side()),
            ("weights", schema.row_columns().weights.as_slice()),
            ("repeats", schema.row_columns().repeats.as_slice()),
            ("offset", schema.row_columns().offset.as_slice()),
            ("exposure", schema.row_columns().exposure.as_slice()),
        ];
        for (title, names) in lists.into_iter().filter(|(_, names)| !names.is_empty()) {
            print(format_args!("{title:<11} {}", printable(&abridged(names, LISTED))))?;
        }
        let (rows, state) = (fitted.signature().rows(), if summary.is_unfinished { ", unfinished" } else { "" });
        print(format_args!("{:<11} {} step(s) on {rows} row(s){state}", "training", summary.steps))?;
        if weights.len() > 1 {
            let weights = abridged(&Vec::from_iter(weights.into_iter().map(rounded)), LISTED);
            print(format_args!("{:<11} weighed by {weights}; the spec and the parameters are the first's", "members"))?;
        }
        if let Some(objective) = summary.objective {
            print(format_args!("{:<11} {} a row, in standardised units", "objective", rounded(objective)))?;
        }
        if let Some(extra_jitter) = summary.extra_jitter {
            print(format_args!("{:<11} {extra_jitter}", "jitter"))?;
        }
        for sentence in summary.check.iter().flat_map(|check| &check.sentences) {
            print(printable(sentence))?;
        }
        for sentence in summary.convergence.iter().flat_map(Convergence::sentences) {
            print(printable(&sentence))?;
        }
        print_columns(&columns(&fitted))?;
        print(format_args!("\n{}\n{} parameter values:", fitted.model().to_toml()?, parameters.raw().len()))?;
        let width = values.iter().map(|(path, _)| path.len()).max().unwrap_or(0);
        values.iter().try_for_each(|(path, value)| {
            let entries = shown(value).unwrap_or_default().into_iter().map(rounded).collect::<Vec<_>>().join(" ");
            print(format!("  {path:<width$}  {:<9} {entries}", Shape::from(value.dim()).to_string()).trim_end())
        })
    }
}

/// An input column, in the user's units.
#[derive(serde::Serialize)]
struct Column {
    name: String,
    /// Its range in the training rows, or its categories.
    values: Option<String>,
    /// The distance along it over which the function changes, if the model has one for each input.
    lengthscale: Option<f64>,
}

/// Images have none.
fn columns(fitted: &Fitted) -> Vec<Column> {
    let schema = fitted.schema();
    if schema.layout().positions().is_some() {
        return Vec::new();
    }
    let lengthscales =
        fitted.parameters().get("input.lengthscales").ok().filter(|all| all.dim() == (1, schema.inputs().len()));
    let units = schema.transform().and_then(Transform::reversible).map(|(_, units)| units);
    let column = |(index, (field, places)): (usize, (Field, std::ops::Range<usize>))| {
        let values = match field.kind() {
            FieldKind::Categories(words) => Some(abridged(words, SHOWN / 2)),
            FieldKind::Sequence(vocabulary) => Some(dkp_models::front_end::describe_vocabulary(vocabulary)),
            FieldKind::Boolean | FieldKind::Word { .. } => Some("yes or no".to_owned()),
            _ => schema
                .ranges()
                .input(index)
                .map(|range| format!("{} to {}", written(&field, range.low), written(&field, range.high))),
        };
        let scaled = lengthscales.as_ref().zip(units.as_ref()).filter(|_| field.is_numeric());
        let lengthscale = scaled.map(|(all, units)| all[[0, places.start]] * units[places.start].1);
        Column { name: field.name().to_owned(), values, lengthscale }
    };
    schema.columns().into_iter().enumerate().map(column).collect()
}

fn print_columns(columns: &[Column]) -> Result<()> {
    let shown = &columns[..columns.len().min(LISTED)];
    let Some(width) = shown.iter().map(|column| column.name.chars().count()).max() else { return Ok(()) };
    print("\nThe training rows' columns, in their own units:")?;
    shown.iter().try_for_each(|Column { name, values, lengthscale }| {
        let facts = values.iter().cloned().chain(lengthscale.map(|length| format!("lengthscale {}", rounded(length))));
        print(printable(&format!("  {name:<width$}  {}", Vec::from_iter(facts).join("; "))).trim_end())
    })
}
