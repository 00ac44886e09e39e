//! A model with its parameters as they are, given other rows than it was trained on.

use super::member::Member;
use crate::description::described::Description;
use crate::description::kept::KeptRows;
use crate::nearby::outlining::outline;
use crate::nearby::settling::{first_sites, settle_sites};
use crate::posterior::built_in::{Conditioned, Draws, Learned};
use crate::posterior::contract::Posterior;
use crate::rows::subset::inputs_of;
use crate::rows::terms;
use dkp_core::engine::{Ranges, StartRows};
use dkp_core::{BatchSource, Error, Field, Parameters, Result, Schema};
use ndarray::{ArrayView1, ArrayView2, Axis, concatenate, s};
use std::collections::HashSet;
use std::sync::Arc;

/// What becomes of the rows that a model has already.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OwnRows {
    Kept,
    Replaced,
}

impl Member {
    /// Why its posterior cannot be worked out for other rows with no training, if it cannot.
    pub fn objection_to_other_rows(&self) -> Option<&'static str> {
        let Description { model, signature, kept, .. } = &self.description;
        match kept {
            Some(kept) if kept.are_made_up() => Some("its .rows file is not beside it"),
            Some(kept) if kept.count() < signature.rows() => Some("it keeps only some of its training rows"),
            Some(_) => None,
            None if signature.sampled().is_some() => Some("its functions were sampled"),
            None => {
                let sizes = [0, 1].map(|more| {
                    let trace = model.trace(&signature.clone().with_rows(signature.rows() + more)).ok()?;
                    trace.stored_rows().map(|_| trace.learned_count())
                });
                match sizes {
                    [None, _] => Some("its read-out has learned a posterior, and holds no rows"),
                    [Some(now), Some(then)] if then != now => {
                        Some("its hidden layers have parameters for each training row")
                    }
                    _ => None,
                }
            }
        }
    }

    /// The member whose read-out conditions on the rows of `data` that have targets, in their order and after any of its own.
    pub fn given(&self, data: &dyn BatchSource, own: OwnRows) -> Result<Self> {
        let (rows, mut description) = (data.counted_rows(), self.description.clone());
        description.schema = schema_with(&description, data)?;
        description.check_known(data, &rows)?;
        let earlier = if own == OwnRows::Kept { description.signature.rows() } else { 0 };
        let weight = if own == OwnRows::Kept { description.signature.total_weight() } else { 0.0 }
            + terms::total_weight(data).unwrap_or(rows.len() as f64);
        let count = earlier + rows.len();
        let signature = description.signature.with_rows(count).spanning(&description.schema);
        description.signature = signature.with_total_weight((weight != count as f64).then_some(weight));
        description.rows_digest = None;

        let later = description.gathered(data, &rows);
        data.check_reads()?;
        let posterior = match &self.description.kept {
            Some(kept) if own == OwnRows::Kept => {
                refuse_weights(&description, data)?;
                refuse_repetition(observed(kept), observed(&later))?;
                self.on_sites(&description, description.joined(kept, &later))?
            }
            Some(_) => self.on_sites(&description, later)?,
            None => self.on_stored_rows(&description, data, &later, own)?,
        };
        Ok(Self { options: self.options.clone(), ..Self::new(description, posterior)? })
    }

    /// Takes in any further codes of `data`, but none of their rows.
    pub fn learn_codes(&mut self, data: &dyn BatchSource) -> Result<()> {
        self.description.schema = schema_with(&self.description, data)?;
        Ok(())
    }

    fn on_sites(&self, description: &Description, mut rows: KeptRows) -> Result<Box<dyn Posterior>> {
        let mut description = description.keeping(rows.clone());
        if rows.count() > description.room() || description.has_large_table() && description.model.summary_points() == 0
        {
            return Err(Error::Data(format!(
                "the read-out has no room for {} rows; fit the model again",
                rows.count()
            )));
        }
        if let Some(sites) = first_sites(&description)? {
            rows.sites = Arc::new(sites);
            self.description.kept.iter().for_each(|earlier| rows.inherit_sites(earlier));
            settle_sites(self.centred().with(&description), &mut rows, false)?;
        }
        rows.are_settled = true;
        description.kept = Some(rows.clone());
        if description.has_large_table() {
            rows.outline = Some(Arc::new(outline(self.centred().with(&description), None, None)?));
        }
        Ok(Box::new(Conditioned::new(self.parameters().clone(), rows)))
    }

    /// For a model that has its rows among its parameters.
    fn on_stored_rows(
        &self,
        description: &Description,
        data: &dyn BatchSource,
        later: &KeptRows,
        own: OwnRows,
    ) -> Result<Box<dyn Posterior>> {
        let Description { model, signature, seed, .. } = description;
        let is_plain = later.table.ncols() == later.layout.weights.end && !data.targets().iter().any(|y| y.is_nan());
        let trace = model.trace(signature)?;
        let Some(paths) = trace.stored_rows().filter(|_| is_plain) else {
            return Err(Error::Data("the exact read-out needs every target, with no weight, offset or bound".into()));
        };
        let mut all = observed(later).to_owned();
        if own == OwnRows::Kept {
            let [inputs, targets] = [self.parameters().get(paths[0])?, self.parameters().get(paths[1])?];
            let earlier = concatenate![Axis(1), inputs, targets];
            refuse_repetition(earlier.view(), all.view())?;
            all = concatenate![Axis(0), earlier, all];
        }
        let (inputs, targets) = all.view().split_at(Axis(1), signature.inputs());
        let mut parameters = model.start(signature, StartRows::new(inputs.to_owned(), targets.to_owned()), *seed)?;
        // Whatever grows with the rows has been worked out from them, and all else stays.
        let shape = |all: &Parameters, path: &str| all.get(path).ok().map(|value| value.dim());
        let [now, with_fewer] = [
            trace.zeroed_parameters(),
            model.trace(&signature.clone().with_rows(signature.rows() - 1))?.zeroed_parameters(),
        ];
        let source =
            |path: &str| if shape(&now, path) == shape(&with_fewer, path) { path.to_owned() } else { String::new() };
        parameters.copy_from(self.parameters(), source);
        let has_draws = parameters.raw_draws().next().is_some();
        let learned = Learned { parameters };
        Ok(if has_draws { Box::new(Draws { medians: learned }) } else { Box::new(learned) })
    }
}

impl Description {
    /// Refuses rows that the model could take only by guessing at a cell, or whose targets it holds impossible.
    fn check_known(&self, data: &dyn BatchSource, rows: &[usize]) -> Result<()> {
        if rows.is_empty() {
            return Err(Error::Data("no row has a target, so there is nothing to condition on".into()));
        }
        terms::check(data)?;
        self.encoding.check(data, &self.schema)?;
        let (columns, (least, greatest)) = (self.schema.columns(), self.model.likelihood().range());
        for &row in rows {
            let (inputs, number) = (inputs_of(data, &[row]), data.row_number(row));
            let is_unknown = |(field, places): &&(Field, std::ops::Range<usize>)| {
                let own = inputs.slice(s![0, places.clone()]);
                let is_marked = field.has_indicator() && own[own.len() - 1] != 0.0;
                own.iter().any(|input| input.is_nan()) || !field.is_coded() && !is_marked && field.is_new_category(own)
            };
            if let Some((field, _)) = columns.iter().find(is_unknown) {
                return Err(Error::Data(format!("row {number}: {}", unseen_in(field))));
            }
            let is_beyond = |y: &&f64| self.schema.classes().is_none() && (**y < least || **y > greatest);
            if let Some(y) = data.targets().row(row).iter().find(is_beyond) {
                return Err(Error::Data(format!(
                    "row {number}: {y} is beyond the model's bound on its target; fit it again"
                )));
            }
        }
        Ok(())
    }
}

fn unseen_in(field: &Field) -> String {
    format!(
        "`{}` has a missing value or a category for which the model has learned nothing; refit it to all the rows",
        field.name()
    )
}

/// The model's schema, with the ranges of `data` and any further codes that they have.
fn schema_with(description: &Description, data: &dyn BatchSource) -> Result<Schema> {
    let (own, other) = (&description.schema, data.schema());
    let share = data.rows() as f64 / (data.rows() + description.signature.rows()) as f64;
    let mut schema = own.clone();
    if !own.fields().is_empty() && own.fields().len() == other.fields().len() {
        let joined =
            |(own, other): (&Field, &Field)| own.including(other, share).ok_or_else(|| Error::Data(unseen_in(own)));
        schema = schema.with_fields(own.fields().iter().zip(other.fields()).map(joined).collect::<Result<_>>()?);
    }
    if !schema.reads_as(other) {
        return Err(Error::Data(
            "the rows need the model's own columns and classes; read them with `Table::dataset_extending`".into(),
        ));
    }
    Ok(schema.with_ranges(own.ranges().including(&Ranges::of(data))))
}

/// Each row's inputs, and then its targets.
fn observed(rows: &KeptRows) -> ArrayView2<'_, f64> {
    rows.table.slice(s![.., ..rows.layout.targets.end])
}

fn refuse_weights(description: &Description, data: &dyn BatchSource) -> Result<()> {
    if description.schema.row_columns().weights.is_some() || data.row_weights().is_some() {
        return Err(Error::Data(
            "weights say only how rows count beside others of their table; refit the model to all the rows".into(),
        ));
    }
    Ok(())
}

/// A table to which rows have been added would count the old ones twice.
fn refuse_repetition(earlier: ArrayView2<'_, f64>, later: ArrayView2<'_, f64>) -> Result<()> {
    // Single precision forgives the rounding of another CPU.
    let key = |row: ArrayView1<'_, f64>| row.mapv(|value| (value as f32 + 0.0).to_bits());
    let later: HashSet<_> = later.rows().into_iter().map(key).collect();
    let distinct: HashSet<_> = earlier.rows().into_iter().map(key).collect();
    // Where few rows are possible, a new table may well have all the old ones.
    if 2 * distinct.len() > earlier.nrows() && distinct.is_subset(&later) {
        return Err(Error::Data(
            "these rows include all those that the model has already; give it only the new ones".into(),
        ));
    }
    Ok(())
}
