//! Several fidelities or tasks, with a learned link between them.

use dkp_core::{ChosenColumns, Constraint, Context, Gram, InputColumn, ModelNode, Units, Var};
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;

const MOST_TASKS: usize = 32;

/// G = Σₛ A\[t, s\] A\[t′, s\] Gₛ, for rows of the tasks t and t′, where Gₛ are the nodes that it is `from`.
///
/// A has ones on its diagonal, and the parameter `links` below it. So the first task is the first source's function, and each later one is a learned
/// multiple of the earlier sources' functions, plus that of its own if it has one (Kennedy and O'Hagan, 2000). Its one column says which task a row
/// is of. Numbers are taken from the least, and categories in the order of `levels`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tasks {
    columns: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    levels: Vec<String>,
}

impl Tasks {
    /// The tasks that this column tells apart.
    pub fn new(column: impl ToString) -> Self {
        Self { columns: super::names([column]), levels: Vec::new() }
    }

    /// Names the categories of the column, from the first task, which is usually the cheapest.
    #[must_use]
    pub fn levels(self, levels: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { levels: super::names(levels), ..self }
    }

    /// The name of each task, and for the inducing rows and the data's, a column for each that is one in its rows.
    fn indicators(
        &self,
        columns: &ChosenColumns,
        sources: usize,
        cx: &Context,
    ) -> Result<(Vec<String>, [Var; 2]), String> {
        match columns.inputs() {
            [input] if input.is_unknown() => {
                let count = self.levels.len().max(sources).max(2);
                let values = Vec::from_iter((0..count).map(|task| task as f64 / (count - 1) as f64));
                Ok((values.iter().map(f64::to_string).collect(), nearest(columns, &values)))
            }
            [input] if input.name() == input.field() => {
                let values = input.distinct_values();
                if !self.levels.is_empty() || values.len() > MOST_TASKS {
                    let name = input.name();
                    return Err(format!(
                        "`{name}` holds numbers, so it takes no `levels` and at most {MOST_TASKS} different values"
                    ));
                }
                // Standardising has cost a value its last digits.
                let name =
                    |&value: &f64| ((input.to_raw(value).unwrap_or(value) * 1e9).round() / 1e9 + 0.0).to_string();
                Ok((values.iter().map(name).collect(), nearest(columns, values)))
            }
            inputs if self.columns.len() == 1 && inputs.len() <= MOST_TASKS => {
                self.of_categories(inputs, columns.raw_values(cx))
            }
            _ => Err(format!("it reads one column, of at most {MOST_TASKS} tasks")),
        }
    }

    fn of_categories(&self, inputs: &[InputColumn], mut yeses: [Var; 2]) -> Result<(Vec<String>, [Var; 2]), String> {
        let mut known = Vec::from_iter(
            inputs.iter().map(|input| input.name()[input.field().len()..].trim_start_matches('=').to_owned()),
        );
        // Two categories have only the second's input, so the first is whichever other one is named.
        if let [second] = &known[..] {
            let first = self.levels.iter().find(|level| *level != second).filter(|_| self.levels.contains(second));
            known.insert(0, first.cloned().unwrap_or_else(|| format!("not {second}")));
            yeses = yeses.map(|second| (1.0 - second).beside(second));
        }
        let levels = if self.levels.is_empty() { &known } else { &self.levels };
        if let Some(absent) = levels.iter().find(|level| !known.contains(level)) {
            return Err(format!("no row is of the level `{absent}`; leave it out of `levels`, or correct it"));
        }
        if levels.len() != known.len() || !known.iter().all(|level| levels.contains(level)) {
            return Err(format!("`levels` must name each of the {} categories once", known.len()));
        }
        let order =
            Var::from_fn((known.len(), known.len()), |category, task| f64::from(known[category] == levels[task]));
        Ok((levels.clone(), yeses.map(|yeses| yeses.dot(order))))
    }
}

/// A column for each of these standardised `values`, which is one in the rows that are nearest to it.
fn nearest(columns: &ChosenColumns, values: &[f64]) -> [Var; 2] {
    let middle = |task: usize| values.get(task + 1).map_or(f64::from(f32::MAX), |next| 0.5 * (values[task] + next));
    let tops = Var::from_fn((1, values.len()), |_, task| middle(task));
    let bottoms = Var::from_fn((1, values.len()), |_, task| task.checked_sub(1).map_or(f64::from(f32::MIN), middle));
    columns.standardised_values().map(|own| own.less_than(tops) - own.less_than(bottoms))
}

/// A, with a row for each task and a column for each source.
fn mixing(tasks: &[String], sources: usize, cx: &Context) -> Var {
    let shape = (tasks.len(), sources);
    let diagonal = Var::from_fn(shape, |task, source| f64::from(task == source));
    let pairs =
        Vec::from_iter((0..tasks.len()).flat_map(|task| (0..task.min(sources)).map(move |source| (task, source))));
    if pairs.is_empty() {
        return diagonal;
    }
    cx.set_units(
        "links",
        Units::new(pairs.iter().map(|&(task, source)| (format!("{} from {}", tasks[task], tasks[source]), Some(1.0)))),
    );
    let links = cx.parameter("links", Constraint::Real, Var::full((1, pairs.len()), 1.0));
    let places = Var::from_fn((pairs.len(), tasks.len() * sources), |pair, at| {
        f64::from(pairs[pair] == (at % tasks.len(), at / tasks.len()))
    });
    diagonal + links.dot(places).reshape(shape)
}

#[typetag::serde(name = "dkp.tasks")]
impl ModelNode for Tasks {
    fn columns(&self) -> Option<&[String]> {
        Some(&self.columns)
    }

    fn named_categories(&self) -> &[String] {
        &self.levels
    }

    fn sources(&self) -> RangeInclusive<usize> {
        1..=MOST_TASKS
    }

    fn forward(&self, from: &[Gram], columns: &ChosenColumns, cx: &Context) -> Gram {
        let found =
            self.indicators(&columns.without_missing_marks(), from.len(), cx).and_then(|found| match found.0.len() {
                count if count < from.len() => Err(format!(
                    "it is from {} nodes, but the rows are of only {count} task(s); give each at most one",
                    from.len()
                )),
                _ => Ok(found),
            });
        let (tasks, indicators) = match found {
            Ok(found) => found,
            Err(fault) => {
                cx.require(false, fault);
                return from[0];
            }
        };
        let [inducing, rows] = indicators.map(|indicators| indicators.dot(mixing(&tasks, from.len(), cx)));
        let term = |(source, gram): (usize, &Gram)| {
            let [inducing, rows] = [inducing, rows].map(|all| all.columns(source..source + 1));
            gram.zip(&Gram::from_features(inducing, rows, cx).with_layout(gram.layout()), |own, weight| own * weight)
        };
        from.iter().enumerate().skip(1).map(term).fold(term((0, &from[0])), |sum, term| sum.zip(&term, |a, b| a + b))
    }

    fn inducing_step(&self, _column: &InputColumn) -> f64 {
        0.0
    }
}
