//! Which columns of a table are what.

use super::Table;
use super::blocks::{Blocks, Targets};
use crate::Dataset;
use crate::dataset::ordered_classes;
use dkp_core::{Result, Schema};

/// Chooses a table's targets; every column that has no other role is an input. Each is a name or a number from one.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Columns {
    targets: Vec<String>,
    ignored: Vec<String>,
    side: Vec<String>,
    classes: Option<bool>,
}

impl Columns {
    /// The columns to predict.
    pub fn targets(targets: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { targets: strings(targets), ..Self::default() }
    }

    /// Leaves these columns out.
    pub fn ignore(self, ignored: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { ignored: strings(ignored), ..self }
    }

    /// Gives these columns to the likelihood as side data, such as known error bars.
    pub fn side(self, side: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { side: strings(side), ..self }
    }

    /// Says whether the target is a class. By default it is one if it is text.
    pub fn classes(self, classes: bool) -> Self {
        Self { classes: Some(classes), ..self }
    }
}

fn strings(items: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

impl Table {
    /// Reads all rows, to train on.
    pub fn dataset(self, columns: &Columns) -> Result<Dataset> {
        let find = |names: &[String]| names.iter().map(|name| self.find(name)).collect::<Result<Vec<_>>>();
        let (targets, ignored, side) = (find(&columns.targets)?, find(&columns.ignored)?, find(&columns.side)?);
        let mut taken = vec![false; self.names.len()];
        for &column in targets.iter().chain(&ignored).chain(&side) {
            if std::mem::replace(&mut taken[column], true) {
                return Err(
                    self.error(format!("column `{}` is named twice; give each column one role", self.names[column]))
                );
            }
        }
        let inputs: Vec<usize> = (0..taken.len()).filter(|&column| !taken[column]).collect();
        if inputs.is_empty() || targets.is_empty() {
            return Err(self.error("training needs at least one input column and one target column".into()));
        }
        let names = |columns: &[usize]| columns.iter().map(|&column| self.names[column].clone()).collect();
        let schema = Schema::new(names(&inputs), names(&targets)).with_side(names(&side));
        let targets =
            match (columns.classes.unwrap_or_else(|| targets.iter().any(|&target| self.is_text(target))), &targets[..])
            {
                (false, _) => Targets::Numbers(targets),
                (true, &[target]) => Targets::labels(target, &[], true),
                (true, _) => {
                    return Err(self.error("a class can only be the sole target; fit one model for each".into()));
                }
            };

        let mut blocks = Blocks::new(self, inputs, side, targets);
        let mut all = blocks.all()?;
        let Some(found) = blocks.labels() else { return Dataset::assemble(all.inputs, all.targets, all.side, schema) };
        let classes = ordered_classes(found.iter().cloned());
        let positions: Vec<usize> =
            found.iter().filter_map(|label| classes.iter().position(|class| class == label)).collect();
        all.targets.mapv_inplace(|index| positions[index as usize] as f64);
        Dataset::assemble(all.inputs, all.targets, all.side, schema.with_classes(classes))
    }

    /// Reads all rows, with the columns and classes of a fitted model, to score it on.
    pub fn dataset_like(self, schema: &Schema) -> Result<Dataset> {
        let targets = self.positions(schema.targets())?;
        let targets = match (schema.classes(), &targets[..]) {
            (Some(classes), &[target]) => Targets::labels(target, classes, false),
            _ => Targets::Numbers(targets),
        };
        let (inputs, side) = (self.positions(schema.inputs())?, self.positions(schema.side())?);
        let all = Blocks::new(self, inputs, side, targets).all()?;
        Dataset::assemble(all.inputs, all.targets, all.side, schema.clone())
    }

    /// Streams the inputs of a fitted model, and its side data if the table has them.
    ///
    /// Columns are matched by name, in any order. Where the table or the model has no names, a table with exactly the
    /// model's number of inputs is taken in order.
    pub fn inputs(self, schema: &Schema) -> Result<Blocks> {
        let unnamed = !self.has_header || schema.inputs().iter().all(|name| name.parse::<usize>().is_ok());
        let (inputs, side) = match self.positions(schema.inputs()) {
            Err(_) if unnamed && self.names.len() == schema.inputs().len() => {
                ((0..self.names.len()).collect(), Vec::new())
            }
            by_name => (by_name?, self.positions(schema.side()).unwrap_or_default()),
        };
        Ok(Blocks::new(self, inputs, side, Targets::Numbers(Vec::new())))
    }

    fn positions(&self, names: &[String]) -> Result<Vec<usize>> {
        names.iter().map(|name| self.named(name).ok_or_else(|| self.no_column(name))).collect()
    }
}
