//! A fit that Python can watch and interrupt.

use crate::boundary::{Column, exception, in_python_terms, released, table};
use crate::model::Model;
use dkp_models::front_end::{Preparation, TrainingData};
use dkp_models::prelude::*;
use dkp_models::{Fit, FitEvent, Result, RowColumns};
use pyo3::prelude::*;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

/// How often a fit takes the GIL, to look for a signal and to show its progress.
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// What the columns of a table are for.
#[derive(FromPyObject)]
pub struct Roles {
    targets: Vec<String>,
    classes: bool,
    categorical: Vec<String>,
    ignored: Vec<String>,
    weights: Option<String>,
    repeats: Option<String>,
    group: Option<String>,
    group_as_input: bool,
    order: Option<String>,
    censored: Option<String>,
    image: Option<String>,
    sequence: Option<String>,
    tokens: Option<String>,
}

impl Roles {
    fn preparation(self) -> Result<Preparation> {
        let Self { targets, classes, categorical, weights, repeats, group, sequence, tokens, image, .. } = self;
        let mut row_columns = RowColumns::default();
        (row_columns.weights, row_columns.repeats, row_columns.group) = (weights, repeats, group);
        (row_columns.order_by, row_columns.right_censored) = (self.order, self.censored);
        let tokens = tokens.map(|kind| kind.parse()).transpose()?;
        Ok(Preparation {
            targets,
            classes: Some(classes),
            categorical,
            row_columns,
            sequence,
            tokens,
            image,
            ignore: self.ignored,
            group_as_input: self.group_as_input,
            ..Preparation::default()
        })
    }
}

/// Fits `options`, which are JSON. It gives the model, the warnings, and the exception that stopped the fit, if one did.
///
/// `progress` is called now and then with the stage, the share of it that is done, and the objective.
#[pyfunction]
pub fn fit(
    py: Python<'_>,
    columns: Vec<Column>,
    roles: Roles,
    options: &str,
    progress: Option<Py<PyAny>>,
) -> PyResult<(Model, Vec<String>, Option<PyErr>)> {
    let mut stop = None;
    let outcome = released(py, || {
        // An error in a value, unlike one in text, has no line and column, which would mean nothing to the caller.
        let options: FitOptions = serde_json::from_str(options)
            .and_then(serde_json::from_value)
            .map_err(|cause| Error::Setting(cause.to_string()))?;
        let mut warnings = Vec::new();
        let warn = &mut |warning| warnings.push(warning);
        let (table, source) = table(columns)?;
        let TrainingData { data, .. } = roles.preparation()?.of_table(table, &source, &options, warn)?;
        let data = options.suited(data);
        let mut fit = options.start(&data)?;
        warnings.extend(data.warnings().into_iter().chain(fit.warnings().iter().cloned()));
        stop = watch(&mut fit, progress.as_ref())?;
        let fitted = fit.finish()?;
        warnings.extend(fitted.summary().doubts());
        Ok((Model::new(fitted), warnings.iter().map(in_python_terms).collect()))
    });
    match outcome {
        Ok((model, warnings)) => Ok((model, warnings, stop)),
        Err(error) => Err(stop.unwrap_or(error)),
    }
}

/// Runs the fit, and gives what stopped it early, if that has left a good state.
fn watch(fit: &mut Fit<'_>, progress: Option<&Py<PyAny>>) -> Result<Option<PyErr>> {
    let (mut next_look, mut stop) = (Instant::now() + LOOK_EVERY, None);
    let result = fit.run(|event| {
        let (stage, step) = match event {
            FitEvent::Step(step) => ("fitting".to_owned(), step),
            FitEvent::Trial(title, step) => (format!("trying {title}"), step),
            _ => return ControlFlow::Continue(()),
        };
        if Instant::now() >= next_look {
            let look = |py: Python<'_>| {
                py.check_signals()?;
                progress.map(|show| show.call1(py, (stage, step.done, step.smoothed))).transpose()
            };
            stop = Python::attach(look).err();
            next_look = Instant::now() + LOOK_EVERY;
        }
        if stop.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    match result {
        Ok(()) => Ok(stop),
        Err(error) if dkp_models::front_end::has_good_state(fit) => Ok(Some(exception(error))),
        Err(error) => Err(error),
    }
}
