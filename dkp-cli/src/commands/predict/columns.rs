//! The columns of a prediction: their names, and their values.

use crate::flags::level;
use dkp_models::Result;
use dkp_models::front_end::numbers_its_functions;
use dkp_models::ndarray::{Axis, s};
use dkp_models::prelude::*;

#[derive(clap::Args)]
pub(super) struct Wanted {
    /// The share of the probability between `lower` and `upper`
    #[arg(long, default_value_t = 0.95, value_parser = level)]
    level: f64,
    /// Add these quantiles, with commas between them, as columns such as q_0.1
    #[arg(long, value_name = "SHARES", value_delimiter = ',', value_parser = level)]
    quantiles: Vec<f64>,
    /// Add the chance of exceeding each of these limits, as columns such as p_above_5
    #[arg(long, value_name = "LIMITS", value_delimiter = ',', value_parser = limit, allow_hyphen_values = true)]
    above: Vec<f64>,
    /// Add each row's novelty, which runs from 0 among the training rows to 1 far from them
    #[arg(long, conflicts_with = "edges")]
    novelty: bool,
    /// Predict the latent function f, without the noise in y
    #[arg(long, conflicts_with = "edges")]
    latent: bool,
    /// Predict only the part of f that comes from this node, which is a term of the model's sum
    #[arg(long, value_name = "NODE", conflicts_with_all = ["edges", "latent", "gradients"])]
    component: Option<String>,
    /// Add the gradients of the latent function's mean and variance with respect to each input
    #[arg(long, conflicts_with = "edges")]
    gradients: bool,
}

fn limit(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|limit: &f64| limit.is_finite()).ok_or("give a number in the target's units, such as 5")
}

/// What is wanted, of one model.
pub(super) struct Columns<'a> {
    wanted: &'a Wanted,
    fitted: &'a Fitted,
    novelty: Option<Novelty<'a>>,
    quantiles: Vec<f64>,
    limits: Vec<f64>,
}

/// The results for some rows.
pub(super) struct Values {
    /// The index of each row's class, if classes are predicted.
    pub labels: Option<Vec<usize>>,
    pub numbers: Vec<Vec<f64>>,
}

impl<'a> Columns<'a> {
    pub fn new(wanted: &'a Wanted, fitted: &'a Fitted) -> Result<Self> {
        if let Some(name) = &wanted.component {
            fitted.check_component(name)?;
        }
        let novelty = wanted.novelty.then(|| Novelty::new(fitted)).transpose()?;
        let columns =
            Self { wanted, fitted, novelty, quantiles: distinct(&wanted.quantiles), limits: distinct(&wanted.above) };
        if columns.classes().is_some() && columns.quantiles.len() + columns.limits.len() > 0 {
            return Err(Error::Setting(
                "classes have probabilities, and no quantiles or limits; leave out --quantiles and --above".into(),
            ));
        }
        Ok(columns)
    }

    /// The classes, if it is they that are predicted.
    pub fn classes(&self) -> Option<&'a [String]> {
        self.fitted.schema().classes().filter(|_| !self.wanted.latent && self.wanted.component.is_none())
    }

    pub fn header(&self) -> Vec<String> {
        let (fitted, schema) = (self.fitted, self.fitted.schema());
        let width = fitted.model().likelihood().latent_width(fitted.signature().targets());
        // Ordered classes share one function.
        let targets = fitted.signature().targets().min(width);
        let functions = |count: usize| (1..=count).map(|function| format!("f{function}")).collect::<Vec<_>>();
        let titled =
            |part: &str, name: &str, is_titled| if is_titled { format!("{part}_{name}") } else { part.to_owned() };
        let mut parts = ["mean", "sd", "lower", "upper"].map(str::to_owned).to_vec();
        parts.extend(self.quantiles.iter().map(|share| format!("q_{share}")));
        parts.extend(self.limits.iter().map(|limit| format!("p_above_{limit}")));
        let summaries = |names: &[String], is_titled: bool| {
            names.iter().flat_map(|name| parts.iter().map(move |part| titled(part, name, is_titled))).collect()
        };
        let mut header: Vec<String> = match schema.classes() {
            _ if self.wanted.latent => summaries(&functions(width), numbers_its_functions(fitted)),
            Some(_) if self.wanted.component.is_some() => summaries(&functions(targets), targets > 1),
            Some(classes) => {
                ["label".to_owned()].into_iter().chain(classes.iter().map(|class| format!("p_{class}"))).collect()
            }
            None => summaries(schema.targets(), schema.targets().len() > 1),
        };
        let names = if schema.classes().is_some() { functions(targets) } else { schema.targets().to_vec() };
        for part in ["d_mean", "d_variance"].into_iter().filter(|_| self.wanted.gradients) {
            header.extend(names.iter().flat_map(|name| {
                schema.own_inputs().iter().map(move |input| format!("{}/d_{input}", titled(part, name, targets > 1)))
            }));
        }
        header.extend(self.novelty.as_ref().map(|_| "novelty".to_owned()));
        header
    }

    pub fn values(&self, inputs: dkp_models::ndarray::ArrayView2<'_, f64>, given: RowData<'_>) -> Result<Values> {
        let prediction = match &self.wanted.component {
            Some(name) => self.fitted.predict_component(name, inputs),
            None if self.wanted.latent => self.fitted.predict_latent(inputs),
            None => self.fitted.predict_with(inputs, given),
        }?;
        let parts = self.summaries(&prediction)?;
        let of_row =
            |row| (0..parts[0].ncols()).flat_map(|column| parts.iter().map(move |part| part[[row, column]])).collect();
        let mut numbers: Vec<Vec<f64>> = (0..prediction.rows()).map(of_row).collect();
        if self.wanted.gradients {
            let gradients = self.fitted.input_gradients(inputs)?;
            let own = self.fitted.schema().own_inputs().len();
            for part in [gradients.mean, gradients.variance].map(|all| all.slice_move(s![.., .., ..own])) {
                numbers.iter_mut().zip(part.axis_iter(Axis(0))).for_each(|(row, slopes)| row.extend(slopes));
            }
        }
        if let Some(novelty) = &self.novelty {
            numbers.iter_mut().zip(novelty.of(inputs)?).for_each(|(row, novelty)| row.push(novelty));
        }
        Ok(Values { labels: prediction.labels(), numbers })
    }

    fn summaries(&self, prediction: &Prediction) -> Result<Vec<Array2<f64>>> {
        if let Some(probabilities) = prediction.probabilities() {
            return Ok(vec![probabilities.clone()]);
        }
        let interval = prediction.interval(self.wanted.level)?;
        let usual = [prediction.mean(), prediction.sd(), interval.lower, interval.upper].map(Ok);
        let quantiles = self.quantiles.iter().map(|&share| prediction.quantile(share));
        usual
            .into_iter()
            .chain(quantiles)
            .chain(self.limits.iter().map(|&limit| prediction.chance_above(limit)))
            .collect()
    }
}

fn distinct(values: &[f64]) -> Vec<f64> {
    (0..values.len()).filter(|&at| !values[..at].contains(&values[at])).map(|at| values[at]).collect()
}
