//! Which inputs matter.

use super::page::{Page, escaped};
use super::{Subject, spread};
use crate::output::rounded;
use dkp_models::front_end;
use dkp_models::front_end::SortByNumber;
use dkp_models::ndarray::{Axis, s};
use dkp_models::prelude::*;
use dkp_models::{Field, Result};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use std::ops::Range;

/// The most rows that are predicted for each column, and for all of them together.
const ROWS: usize = 500;
const ALL_ROWS: usize = 20_000;
const RANKED: usize = 20;

/// A column of the table, with the model's inputs that come from it.
#[derive(Clone)]
pub(super) struct Column {
    pub field: Field,
    pub inputs: Range<usize>,
}

/// Gives the columns, from the one that matters most.
pub(super) fn add(page: &mut Page, subject: &Subject<'_>) -> Result<Vec<Column>> {
    let columns = columns(subject.fitted.schema());
    let ranked = relevance(subject, &columns)?;
    page.section("Input relevance", "How much log-likelihood a row loses when one column is shuffled. Columns that say the same thing share their credit.");
    let bar = |&(column, loss): &(&Column, f64)| {
        let (name, width) = (escaped(column.field.name()), 100.0 * (loss / ranked[0].1.max(1e-12)).clamp(0.0, 1.0));
        format!(
            "<tr><th>{name}</th><td>{}</td><td><div class=\"bar\" style=\"width:{width:.0}%\"></div></td></tr>",
            rounded(loss)
        )
    };
    page.figure(&format!("<table>{}</table>", ranked.iter().take(RANKED).map(bar).collect::<String>()), "");
    Ok(ranked.into_iter().map(|(column, _)| column.clone()).collect())
}

fn columns(schema: &Schema) -> Vec<Column> {
    schema.columns().into_iter().map(|(field, inputs)| Column { field, inputs }).collect()
}

/// The columns with their losses, the largest first.
fn relevance<'a>(subject: &Subject<'_>, columns: &'a [Column]) -> Result<Vec<(&'a Column, f64)>> {
    let picked = spread(&Vec::from_iter(0..subject.rows.len()), (ALL_ROWS / columns.len()).clamp(16, ROWS));
    let x = subject.x.select(Axis(0), &picked);
    let rows: Vec<usize> = picked.iter().map(|&at| subject.rows[at]).collect();
    let truth = front_end::Truth::new(subject.data, &rows);
    let score = |x: &Array2<f64>| {
        let log_likelihoods = truth.log_likelihoods(&front_end::predict(subject.fitted, subject.data, &rows, x)?)?;
        Ok::<_, Error>(log_likelihoods.dot(&truth.weights) / truth.weights.sum().max(f64::MIN_POSITIVE))
    };
    let mut order: Vec<usize> = (0..rows.len()).collect();
    order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
    let (whole, shuffled) = (score(&x)?, x.select(Axis(0), &order));
    let loss = |column: &'a Column| {
        let (mut x, part) = (x.clone(), s![.., column.inputs.clone()]);
        x.slice_mut(part).assign(&shuffled.slice(part));
        Ok((column, whole - score(&x)?))
    };
    let mut ranked = columns.iter().map(loss).collect::<Result<Vec<_>>>()?;
    ranked.sort_by_number(|input| -input.1);
    Ok(ranked)
}
