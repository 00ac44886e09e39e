//! The columns that one node reads.

use super::InputColumn;
use crate::wording::did_you_mean;
use crate::{Context, Field, Gram, Var};
use std::collections::HashSet;

/// Some of the inputs, at the model's inducing rows and at the data's rows.
///
/// A node says how the values of a row become its features F, and gets G = F Fᵀ. Its function is called once for each
/// set of rows, with a column for each of [`inputs`](Self::inputs).
#[derive(Clone, Debug)]
pub struct ChosenColumns {
    /// All inputs of the inducing rows, and of the data's.
    pub(super) inducing: Var,
    pub(super) rows: Var,
    /// Where each chosen input is among them.
    positions: Vec<usize>,
    inputs: Vec<InputColumn>,
    /// The chosen inputs that hold codes, which are not among those.
    pub(super) codes: Vec<(usize, InputColumn)>,
    further: Option<Box<Self>>,
}

impl ChosenColumns {
    pub(crate) fn new(inducing: Var, rows: Var, all: &[InputColumn], positions: Vec<usize>) -> Self {
        let (codes, others): (Vec<_>, Vec<_>) = positions
            .into_iter()
            .map(|position| (position, all[position].clone()))
            .partition(|(_, input)| input.is_code());
        let (positions, inputs) = others.into_iter().unzip();
        Self { inducing, rows, positions, inputs, codes, further: None }
    }

    pub(crate) fn with_further(self, all: &[InputColumn], positions: Vec<usize>) -> Self {
        let further = (!positions.is_empty()).then(|| Box::new(Self::new(self.inducing, self.rows, all, positions)));
        Self { further, ..self }
    }

    /// The node's [further columns](super::ModelNode::further_columns), if it names any.
    pub fn further(&self) -> Option<&Self> {
        self.further.as_deref()
    }

    /// The number of the model's inducing rows.
    pub fn inducing_count(&self) -> usize {
        self.inducing.rows()
    }

    /// The inputs of each column of the table by themselves. Codes are left out.
    pub(super) fn fields(&self) -> Vec<Self> {
        let all = Vec::from_iter(self.positions.iter().copied().zip(self.inputs.iter().cloned()));
        let of_field = |field: &[(usize, InputColumn)]| {
            let (positions, inputs) = field.iter().cloned().unzip();
            Self { positions, inputs, codes: Vec::new(), further: None, ..*self }
        };
        all.chunk_by(|left, right| left.1.field() == right.1.field()).map(of_field).collect()
    }

    /// The inputs that the named columns became, in the order of the names. Any [`codes`](Self::codes) are apart.
    pub fn inputs(&self) -> &[InputColumn] {
        &self.inputs
    }

    /// The same, less the inputs that mark missing cells. Such a cell then counts as its column's mean.
    pub fn without_missing_marks(&self) -> Self {
        let all = self.positions.iter().copied().zip(self.inputs.iter().cloned());
        let (positions, inputs) = all.filter(|(_, input)| !input.is_missing_mark()).unzip();
        Self { positions, inputs, ..self.clone() }
    }

    /// The named columns that hold [codes](Field::as_codes), if the node [takes](super::ModelNode::takes_codes) any.
    pub fn codes(&self) -> impl ExactSizeIterator<Item = &InputColumn> {
        self.codes.iter().map(|(_, input)| input)
    }

    /// `gram` plus Σ w² δ over the [`codes`](Self::codes), where δ is one for two rows with the same code, and `weights` is the row of
    /// each one's w. That is the Gram matrix of an input for each category, at a cost that does not grow with their number.
    ///
    /// `gram` is called only if there are other [`inputs`](Self::inputs), and `weights` only if there are codes.
    pub fn with_codes(&self, gram: impl FnOnce() -> Gram, weights: impl FnOnce() -> Var, cx: &Context) -> Gram {
        let mut sum = (!self.inputs.is_empty() || self.codes.is_empty()).then(gram);
        let squares = (!self.codes.is_empty()).then(|| weights().square());
        for ((place, &(position, _)), squares) in self.codes.iter().enumerate().zip(squares.into_iter().cycle()) {
            let [inducing, rows] = [self.inducing, self.rows].map(|all| all.columns(position..position + 1).detach());
            let are_equal = |one: Var, other: Var| (one - other).abs().less_than(0.5);
            let is_some = |codes: Var| 1.0 - are_equal(codes, Var::scalar(Field::NO_CODE));
            let shared = |one: Var, other: Var| are_equal(one, other.t()) * is_some(one);
            // All new categories have one code, but two rows that have it need not be of one category.
            let among_rows =
                || are_equal(rows, Var::scalar(Field::NEW_CODE)).select(Var::identity(rows.rows()), shared(rows, rows));
            let term = Gram::new(shared(inducing, inducing), shared(rows, inducing), is_some(rows))
                .with_joint(cx.is_joint().then(among_rows))
                .with_layout(cx.layout_of_rows())
                .map(|block| block * squares.columns(place..place + 1));
            sum = Some(sum.map_or(term, |sum| sum.zip(&term, |sum, term| sum + term)));
        }
        sum.expect("there is a Gram matrix of the codes, or else of the other inputs")
    }

    /// The standardised values of the data's rows, for a node with [points of its own](super::ModelNode::has_own_points). An input that
    /// was constant in training is zero.
    pub fn values(&self) -> Var {
        self.select(self.rows) * self.row_of(|input| f64::from(!input.is_constant()))
    }

    /// For each of the [`codes`](Self::codes), a column with each data row's category as an index to [gather](Var::gather) by. That of a
    /// missing cell follows the [levels](InputColumn::levels), and that of a new category names no row.
    pub fn code_indices(&self) -> impl Iterator<Item = Var> {
        self.codes.iter().map(|(position, input)| {
            let codes = self.rows.columns(*position..position + 1).detach();
            codes.less_than(Field::MISSING_CODE + 0.5).select(input.levels().unwrap_or(0) as f64, codes)
        })
    }

    /// The Gram matrix of `features` of the standardised values. An input that was constant in training is zero.
    pub fn gram(&self, features: impl Fn(Var) -> Var, cx: &Context) -> Gram {
        self.gram_of_each(&features, &features, cx)
    }

    /// [`gram`](Self::gram), with one function for the inducing rows and another for the data's. The two must agree on every
    /// training row.
    pub fn gram_of_each(&self, of_inducing: impl Fn(Var) -> Var, of_rows: impl Fn(Var) -> Var, cx: &Context) -> Gram {
        let varies = self.row_of(|input| f64::from(!input.is_constant()));
        let all_vary = !self.inputs.iter().any(InputColumn::is_constant);
        let varying = |values: Var| if all_vary { values } else { values * varies };
        self.gram_of(of_inducing(varying(self.select(self.inducing))), of_rows(varying(self.select(self.rows))), cx)
    }

    /// The Gram matrix of `features` of the values in the columns' own units, which for a date are days since 1970.
    pub fn gram_of_raw(&self, features: impl Fn(Var) -> Var, cx: &Context) -> Gram {
        let [inducing, rows] = self.raw_values(cx).map(features);
        self.gram_of(inducing, rows, cx)
    }

    /// The standardised values of the inducing rows, and of the data's.
    pub fn standardised_values(&self) -> [Var; 2] {
        [self.inducing, self.rows].map(|all| self.select(all))
    }

    /// The same in the columns' own units.
    pub fn raw_values(&self, cx: &Context) -> [Var; 2] {
        [self.inducing, self.rows].map(|all| self.raw_of(all, cx))
    }

    /// The values in the columns' own units, of rows that have all of the model's inputs, as [`Context::start_inputs`] do.
    pub fn raw_of(&self, rows: Var, cx: &Context) -> Var {
        self.select(rows) * self.scales(cx) + self.row_of(|input| input.to_raw(0.0).unwrap_or(0.0))
    }

    /// Each input's [`scale`](InputColumn::scale), as a row. It refuses the model if one is not known.
    pub fn scales(&self, cx: &Context) -> Var {
        cx.require(
            self.inputs.iter().all(|input| input.units.is_some()),
            "this needs its columns' own units, which the data's preprocessing loses; only standardise them",
        );
        self.row_of(|input| input.scale().unwrap_or(1.0))
    }

    /// A constant row with an entry for each input.
    pub fn row_of(&self, entry: impl Fn(&InputColumn) -> f64) -> Var {
        Var::from_fn((1, self.inputs.len()), |_, index| entry(&self.inputs[index]))
    }

    /// The Gram matrix of the features of the inducing rows and of the data's.
    fn gram_of(&self, inducing: Var, rows: Var, cx: &Context) -> Gram {
        Gram::from_features(inducing, rows, cx).with_layout(cx.layout_of_rows())
    }

    pub(super) fn select(&self, all: Var) -> Var {
        let runs = self.positions.chunk_by(|left, right| left + 1 == *right);
        let parts = runs.map(|run| all.columns(run[0]..run[0] + run.len()));
        parts.reduce(Var::beside).unwrap_or_else(|| Var::invalid("it reads no column; name one in `columns`"))
    }
}

/// The positions of the inputs that `names` stand for, or what is wrong with one of them.
pub(super) fn find(names: &[String], all: &[InputColumn]) -> Result<Vec<usize>, String> {
    let mut positions = Vec::new();
    let mut taken = HashSet::new();
    for name in names {
        let mut found = Vec::from_iter((0..all.len()).filter(|&position| all[position].field() == name));
        if found.is_empty() {
            found.extend(all.iter().position(|input| input.name() == name));
        }
        if found.is_empty() {
            return Err(unknown_column(name, all));
        }
        if !found.iter().all(|&position| taken.insert(position)) {
            return Err(format!("`columns` has `{name}` twice; name each column once"));
        }
        positions.extend(found);
    }
    Ok(positions)
}

fn unknown_column(name: &str, all: &[InputColumn]) -> String {
    const MOST_LISTED: usize = 12;
    let mut fields: Vec<&str> = all.iter().map(InputColumn::field).collect();
    fields.dedup();
    let hint = did_you_mean(name, fields.iter().copied());
    let listed = Vec::from_iter(fields.iter().take(MOST_LISTED).map(|field| format!("`{field}`"))).join(", ");
    let more = if fields.len() > MOST_LISTED { ", …" } else { "" };
    format!("there is no input column `{name}`{hint}; the inputs are {listed}{more}")
}
