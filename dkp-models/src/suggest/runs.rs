//! A campaign's experiments so far, in the terms of its space.

use super::space::definition::{Setting, Space};
use super::space::domain::{Domain, Input};
use dkp_acquisition::Goal;
use dkp_core::engine::hashed_label;
use dkp_core::wording::{did_you_mean, option};
use dkp_core::{BatchSource, Error, Experiment, Field, FieldKind, Message, Result, Schema, Status, message};
use dkp_data::Table;

/// The most rows in a table of runs. The campaign's own model takes time that grows as their cube.
const MOST_RUNS: usize = 1_000;

#[derive(Clone, Debug)]
pub(super) struct Run {
    /// Its row in its table, from one.
    pub number: usize,
    pub status: Status,
    /// A gap is NaN, and a category that the space lacks lies past its choices.
    pub setting: Setting,
    /// One for each goal, or NaN.
    pub results: Vec<f64>,
}

/// How the values of one input of a space stand in a column of a model or of a table.
#[derive(Clone, Debug)]
pub(super) struct Matched {
    /// The column's place.
    pub column: usize,
    /// If either has categories: each of the input's few values, with its cell. The cell of a new category lies past the column's.
    pairs: Option<Vec<(f64, f64)>>,
    /// If the column only says which group a row is in, the code of a new group, as which every run counts.
    new_group: Option<f64>,
}

impl Matched {
    /// Those of all the inputs of `space`.
    pub fn all(space: &Space, schema: &Schema) -> Result<Vec<Self>> {
        let columns = schema.columns();
        let one = |input: &Input| {
            let names = || columns.iter().map(|(field, _)| field.name());
            let fault = |fault: String| space.fault(input.line, fault);
            let Some(column) = names().position(|name| name == input.name) else {
                return Err(fault(format!(
                    "the model has no input `{}`{}",
                    input.name,
                    did_you_mean(&input.name, names())
                )));
            };
            let field = &columns[column].0;
            Ok(Self {
                column,
                pairs: pairs(input, field).map_err(fault)?,
                new_group: field.is_group().then_some(field.levels() as f64),
            })
        };
        space.inputs.iter().map(one).collect()
    }

    pub fn cell(&self, value: f64) -> f64 {
        let Some(pairs) = &self.pairs else { return value };
        let nearest = pairs.iter().min_by(|a, b| (a.0 - value).abs().total_cmp(&(b.0 - value).abs()));
        nearest.map_or(f64::NAN, |pair| pair.1)
    }

    pub fn value(&self, cell: f64) -> f64 {
        let Some(pairs) = self.pairs.as_ref().filter(|_| !cell.is_nan()) else { return self.new_group.unwrap_or(cell) };
        pairs.iter().find(|pair| pair.1 == cell).map_or(f64::MAX, |pair| pair.0)
    }
}

fn pairs(input: &Input, field: &Field) -> std::result::Result<Option<Vec<(f64, f64)>>, String> {
    let labelled: Vec<(f64, String)> = match (&input.domain, field.kind()) {
        (Domain::Numbers(_), FieldKind::Number | FieldKind::Date) => return Ok(None),
        (Domain::Numbers(_), _) if field.is_group() => return Ok(None),
        (Domain::Choices(choices), _) => (0..).map(f64::from).zip(choices.iter().cloned()).collect(),
        (Domain::Numbers(_), _) if input.count() <= MOST_RUNS as f64 => {
            let share = |index: usize| (index as f64 + 0.5) / input.count();
            (0..input.count() as usize)
                .map(|index| input.at_share(share(index)))
                .map(|it| (it, it.to_string()))
                .collect()
        }
        _ => return Err(format!("the model takes `{}` as categories; list them, as in [\"A\", \"B\"]", input.name)),
    };
    let cell = |label: &str| match (field.kind(), &*label.to_lowercase()) {
        (FieldKind::Categories(words), _) => {
            let is_same = |word: &String| {
                word == label
                    || *word == hashed_label(label)
                    || word.parse::<f64>().is_ok_and(|it| label.parse() == Ok(it))
            };
            Some(words.iter().position(is_same).unwrap_or(words.len()) as f64)
        }
        (FieldKind::Boolean | FieldKind::Word { .. }, "true" | "yes" | "1") => Some(1.0),
        (FieldKind::Boolean | FieldKind::Word { .. }, "false" | "no" | "0") => Some(0.0),
        (FieldKind::Number, _) => label.parse().ok().filter(|number: &f64| number.is_finite()),
        _ => None,
    };
    let kind = if field.is_numeric() { "a number" } else { "yes or no" };
    let pair = |(value, label): (f64, String)| {
        Ok((
            value,
            cell(&label)
                .ok_or_else(|| format!("the model takes `{}` as {kind}, which `{label}` is not", input.name))?,
        ))
    };
    labelled.into_iter().map(pair).collect::<std::result::Result<_, _>>().map(Some)
}

/// The place of each goal of `space` among the targets of `schema`.
pub(super) fn targets_of(space: &Space, schema: &Schema) -> Result<Vec<usize>> {
    let targets = schema.targets();
    let place = |goal: &Goal| {
        let fault = || format!("the model does not predict `{}`; it predicts {}", goal.name, targets.join(", "));
        targets.iter().position(|name| *name == goal.name).ok_or_else(|| space.fault(space.line_of(goal), fault()))
    };
    space.goals.iter().map(place).collect()
}

impl Run {
    /// These experiments of a table with this `schema`.
    pub fn all(experiments: &[Experiment], space: &Space, schema: &Schema) -> Result<Vec<Self>> {
        let (inputs, targets) = (Matched::all(space, schema)?, targets_of(space, schema)?);
        let at = |values: &[Option<f64>], place: usize| values.get(place).copied().flatten().unwrap_or(f64::NAN);
        let run = |Experiment { number, status, cells, results, .. }: &Experiment| Self {
            number: *number,
            status: *status,
            setting: inputs.iter().map(|input| input.value(at(cells, input.column))).collect(),
            results: targets.iter().map(|&target| at(results, target)).collect(),
        };
        Ok(experiments.iter().map(run).collect())
    }

    /// The rows of a table that has a column for each input and goal of `space`, and what a person should know of how it was read.
    pub fn read(table: Table, space: &Space) -> Result<(Vec<Self>, Vec<Message>)> {
        let named = space.inputs.iter().map(|input| (&input.name, input.line));
        for (name, line) in named.chain(space.goals.iter().map(|goal| (&goal.name, space.line_of(goal)))) {
            table.find(name).map_err(|cause| space.fault(line, cause))?;
        }
        if table.is_empty() {
            return Ok(Default::default());
        }
        let goals = space.goals.iter().map(|goal| goal.name.clone()).collect();
        let data = table.dataset_extending(&Schema::new(Vec::new(), goals).with_fields(space.fields()), &[])?;
        let own_model = || message!("fit a model to them, and give that in place of {}", option("runs"));
        if data.rows() > MOST_RUNS || data.rows() - data.counted_rows().len() > data.unfinished().len() {
            return Err(Error::data(message!(
                "there are more runs than a campaign's own model takes, which is {MOST_RUNS} at most; {}",
                own_model()
            )));
        }
        if data.target_bounds().is_some() {
            return Err(Error::data(message!("some of the runs' results are only bounds; {}", own_model())));
        }
        let runs = Self::all(&Experiment::all(&data, MOST_RUNS), space, data.schema())?;
        for run in &runs {
            for (input, &value) in space.inputs.iter().zip(&run.setting) {
                let is_on_scale = input.numbers().is_none_or(|numbers| !numbers.is_log || value > 0.0);
                if value.is_nan() || !is_on_scale {
                    let fault = if value.is_nan() {
                        "is missing; fill it in"
                    } else {
                        "is not above zero, as its log scale needs; correct it"
                    };
                    return Err(Error::Data(format!(
                        "in run {}, `{}` {fault} or remove the run",
                        run.number, input.name
                    )));
                }
            }
        }
        Ok((runs, data.notes().to_vec()))
    }
}
