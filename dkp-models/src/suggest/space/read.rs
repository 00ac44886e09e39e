//! Reads a space from TOML, and refuses one that makes no sense.

use super::allowed::Generator;
use super::constraints::Constraint;
use super::definition::{Space, fault_in};
use super::domain::{Domain, Grid, Input, Numbers};
use crate::text_file::read_text;
use dkp_acquisition::{Aim, Goal};
use dkp_core::wording::did_you_mean;
use dkp_core::{Error, Result, SortByNumber};
use rand::SeedableRng;
use serde::Deserialize;
use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::Path;
use toml::{Spanned, Value};

const MOST_INPUTS: usize = 200;
const MOST_CHOICES: usize = 1_000;
const MOST_CONSTRAINTS: usize = 50;
const MOST_GOALS: usize = 20;
/// The boxes that a front is cut into grow as a power of this.
const MOST_OBJECTIVES: usize = 4;
/// The squares of a range and of a factor must both be finite.
const LARGEST: f64 = 1e50;
const UNNAMED: &str = "the space";

/// What is wrong, without where.
type Checked<T> = std::result::Result<T, String>;
type Named<T> = BTreeMap<Spanned<String>, T>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    inputs: Named<Value>,
    constraints: Vec<Spanned<WrittenConstraint>>,
    goals: Named<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenRange {
    from: f64,
    to: f64,
    step: Option<f64>,
    #[serde(default)]
    log: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenConstraint {
    sum: Named<f64>,
    equals: Option<f64>,
    at_least: Option<f64>,
    at_most: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WrittenGoal {
    aim: Option<String>,
    near: Option<f64>,
    at_least: Option<f64>,
    at_most: Option<f64>,
}

impl Space {
    /// Reads a TOML file. An error names the line.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let text = read_text(path.as_ref(), "a space")?;
        Reader { text: &text, origin: &path.as_ref().display().to_string(), has_lines: true }.space()
    }

    /// Reads the text of such a file.
    pub fn from_toml(text: &str) -> Result<Self> {
        Reader { text, origin: UNNAMED, has_lines: true }.space()
    }

    /// Reads the same tables as JSON.
    pub fn from_json(text: &str) -> Result<Self> {
        let unreadable = |cause: String| fault_in(UNNAMED, None, cause);
        let tables: toml::Table = serde_json::from_str(text).map_err(|cause| unreadable(cause.to_string()))?;
        let text = toml::to_string(&tables).map_err(|cause| unreadable(cause.to_string()))?;
        Reader { text: &text, origin: UNNAMED, has_lines: false }.space()
    }
}

struct Reader<'a> {
    text: &'a str,
    origin: &'a str,
    has_lines: bool,
}

impl Reader<'_> {
    fn line(&self, span: Range<usize>) -> Option<usize> {
        self.text.get(..span.start).filter(|_| self.has_lines).map(|before| before.matches('\n').count() + 1)
    }

    fn fault(&self, span: Range<usize>, fault: impl std::fmt::Display) -> Error {
        fault_in(self.origin, self.line(span), fault)
    }

    fn space(&self) -> Result<Space> {
        let file: File =
            toml::from_str(self.text).map_err(|cause| self.fault(cause.span().unwrap_or_default(), said(&cause)))?;
        if file.inputs.is_empty() {
            let place = self.text.find("[inputs]").unwrap_or(0);
            return Err(self.fault(
                place..place,
                "there are no inputs; under [inputs], give each a line such as `dose = { from = 1, to = 5 }`",
            ));
        }
        let inputs = self.each(&file.inputs, MOST_INPUTS, "inputs", |name, line, value| {
            Ok(Input { name, line, domain: domain(value)? })
        })?;
        let goals = self.each(&file.goals, MOST_GOALS, "goals", |name, line, value| {
            if inputs.iter().any(|input| input.name == name) {
                return Err("it is an input too; a goal is a column of results".into());
            }
            Ok((goal(name, value)?, line))
        })?;
        if let Some((_, line)) = goals.iter().filter(|(goal, _)| goal.is_objective()).nth(MOST_OBJECTIVES) {
            let fault = format!(
                "at most {MOST_OBJECTIVES} outcomes can have an aim; give the others limits, such as `{{ at_least = 5 }}`"
            );
            return Err(fault_in(self.origin, *line, fault));
        }
        if let Some(extra) = file.constraints.get(MOST_CONSTRAINTS) {
            return Err(self.fault(extra.span(), format!("a space has at most {MOST_CONSTRAINTS} constraints")));
        }
        let constraints = file.constraints.iter().map(|written| self.constraint(written, &inputs));
        let constraints = constraints.collect::<Result<_>>()?;
        let (goals, goal_lines) = goals.into_iter().unzip();
        not_empty(Space { goal_lines, ..Space::new(self.origin.to_owned(), inputs, constraints, goals) })
    }

    /// What `read` makes of each entry, in the order of the file.
    fn each<T>(
        &self,
        entries: &Named<Value>,
        most: usize,
        kind: &str,
        read: impl Fn(String, Option<usize>, &Value) -> Checked<T>,
    ) -> Result<Vec<T>> {
        let mut entries = Vec::from_iter(entries);
        entries.sort_by_number(|(name, _)| name.span().start as f64);
        if let Some((extra, _)) = entries.get(most) {
            return Err(self.fault(extra.span(), format!("a space has at most {most} {kind}")));
        }
        let one = |(name, value): (&Spanned<String>, &Value)| {
            read(name.get_ref().clone(), self.line(name.span()), value)
                .map_err(|fault| self.fault(name.span(), format!("`{name}`: {fault}")))
        };
        entries.into_iter().map(one).collect()
    }

    fn constraint(&self, written: &Spanned<WrittenConstraint>, inputs: &[Input]) -> Result<Constraint> {
        let &WrittenConstraint { ref sum, equals, at_least, at_most } = written.get_ref();
        let mut factors = vec![0.0; inputs.len()];
        for (name, &factor) in sum {
            let fault = |fault: String| self.fault(name.span(), format!("`{name}` {fault}"));
            let Some(at) = inputs.iter().position(|input| input.name == *name.get_ref()) else {
                let hint = did_you_mean(name.get_ref(), inputs.iter().map(|input| &*input.name));
                return Err(fault(format!("is not among the inputs{hint}")));
            };
            inputs[at].numbers().ok_or_else(|| fault("has choices, and only numbers can be added up".into()))?;
            factors[at] = finite(factor).map_err(|cause| fault(format!("has a wrong factor: {cause}")))?;
        }
        let span = sum.keys().map(Spanned::span).min_by_key(|span| span.start).unwrap_or(written.span());
        let ends = match (equals, at_least.or(at_most)) {
            _ if factors.iter().all(|&factor| factor == 0.0) => Err("the sum names no input".into()),
            (Some(value), None) => limits(Some(value), Some(value)),
            (None, Some(_)) => limits(at_least, at_most),
            _ => Err("a constraint has either `equals`, or `at_least` and `at_most` or one of them".into()),
        };
        let (least, most) = ends.map_err(|fault| self.fault(span.clone(), fault))?;
        Ok(Constraint { factors: factors.into(), least, most, line: self.line(span) })
    }
}

fn said(cause: &toml::de::Error) -> String {
    cause.message().trim().replace('\n', "; ")
}

fn finite(value: f64) -> Checked<f64> {
    if value.abs() <= LARGEST { Ok(value) } else { Err(format!("give a number up to {LARGEST:e}, not {value:e}")) }
}

fn limits(at_least: Option<f64>, at_most: Option<f64>) -> Checked<(f64, f64)> {
    let (least, most) = (at_least.map_or(Ok(f64::NEG_INFINITY), finite)?, at_most.map_or(Ok(f64::INFINITY), finite)?);
    if least > most {
        Err("`at_least` is above `at_most`, so nothing can meet both; swap the two".into())
    } else {
        Ok((least, most))
    }
}

fn domain(value: &Value) -> Checked<Domain> {
    let listed = match value {
        Value::Table(_) => return range(value.clone().try_into().map_err(|cause| said(&cause))?).map(Domain::Numbers),
        Value::Array(listed) => &listed[..],
        single => std::slice::from_ref(single),
    };
    if !(1..=MOST_CHOICES).contains(&listed.len()) {
        return Err(format!("a list has 1 to {MOST_CHOICES} values, not {}", listed.len()));
    }
    let number = |value: &Value| value.as_float().or(value.as_integer().map(|whole| whole as f64));
    if let Some(mut values) = listed.iter().map(number).collect::<Option<Vec<f64>>>() {
        values.sort_by(f64::total_cmp);
        values.dedup();
        let (low, high) = (finite(values[0])?, finite(values[values.len() - 1])?);
        return Ok(Domain::Numbers(Numbers { low, high, is_log: false, grid: Grid::Listed(values) }));
    }
    let word = |value: &Value| match value {
        Value::String(word) if !word.trim().is_empty() => Ok(word.trim().to_owned()),
        Value::Boolean(truth) => Ok(truth.to_string()),
        _ => number(value).map(|number| number.to_string()).ok_or("a choice is a word or a number".to_owned()),
    };
    let (words, mut seen) = (listed.iter().map(word).collect::<Checked<Vec<_>>>()?, HashSet::new());
    match words.iter().find(|word| !seen.insert(*word)) {
        Some(repeated) => Err(format!("`{repeated}` is listed twice; remove one")),
        None => Ok(Domain::Choices(words)),
    }
}

fn range(WrittenRange { from, to, step, log }: WrittenRange) -> Checked<Numbers> {
    let (low, high) = (finite(from)?, finite(to)?);
    match step {
        _ if low > high => Err("`from` is above `to`, so the range is empty; swap the two".into()),
        _ if log && low <= 0.0 => Err("a log scale needs a `from` above zero".into()),
        None => Ok(Numbers { low, high, is_log: log, grid: Grid::Any }),
        Some(step) if step > 1e-12 * (high - low) && (step <= high - low || low == high) => {
            Ok(Numbers { is_log: log, ..Numbers::stepped(low, high, step) })
        }
        Some(step) => Err(format!("a `step` is above zero and no longer than its range, which {step} is not")),
    }
}

fn goal(name: String, value: &Value) -> Checked<Goal> {
    let WrittenGoal { aim, near, at_least, at_most } = match value {
        Value::String(aim) => WrittenGoal { aim: Some(aim.clone()), ..WrittenGoal::default() },
        Value::Table(_) => value.clone().try_into().map_err(|cause| said(&cause))?,
        _ => WrittenGoal::default(),
    };
    limits(at_least, at_most)?;
    let aim = match (aim.map(|aim| aim.trim().to_lowercase()).as_deref(), near) {
        (Some("maximise" | "maximize"), None) => Some(Aim::Maximise),
        (Some("minimise" | "minimize"), None) => Some(Aim::Minimise),
        (Some("explore"), None) => Some(Aim::Explore),
        (None, Some(wanted)) => Some(Aim::Near(finite(wanted)?)),
        (None, None) if at_least.or(at_most).is_some() => None,
        _ => return Err(
            "a goal is \"maximise\", \"minimise\", \"explore\", or a table such as `{ near = 7 }` or `{ at_most = 3 }`"
                .into(),
        ),
    };
    let mut goal = Goal::within(name, at_least, at_most);
    goal.aim = aim;
    Ok(goal)
}

/// The space, unless it allows nothing. The error then names the first constraint that cannot be met with those before it.
fn not_empty(space: Space) -> Result<Space> {
    let allows_any = |count: &usize| {
        let fewer = Space::new(String::new(), space.inputs.clone(), space.constraints[..*count].to_vec(), Vec::new());
        !fewer.sample(1, |_| true, &mut Generator::seed_from_u64(0)).is_empty()
    };
    if allows_any(&space.constraints.len()) {
        return Ok(space);
    }
    let counts = Vec::from_iter(1..space.constraints.len());
    let first = counts.partition_point(allows_any);
    let others = if first > 0 { " and the constraints before it" } else { "" };
    let fault = format!(
        "the space is empty: no setting meets constraint {} within the inputs' ranges and steps{others}; loosen one",
        first + 1
    );
    Err(space.fault(space.constraints.get(first).and_then(|constraint| constraint.line), fault))
}
