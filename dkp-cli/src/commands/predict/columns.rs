//! The columns of a prediction: their names, and their values.

use crate::flags::level;
use dkp_models::front_end::numbers_its_functions;
use dkp_models::ndarray::{ArrayView1, ArrayView2, Axis, s};
use dkp_models::prelude::*;
use dkp_models::{Explanation, Result, Threshold, likely_sets};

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
    /// Add a `base`, and each column's Shapley share of the mean or of a probability, as columns such as by_age
    #[arg(long, conflicts_with_all = ["edges", "latent", "component"])]
    explain: bool,
    /// Label a row as a class whenever that has this probability [default class: the rarer of two]
    #[arg(long, value_name = "[CLASS=]P", value_parser = threshold, conflicts_with_all = ["latent", "component"])]
    threshold: Option<(Option<String>, f64)>,
    /// Add a `set` of the fewest classes that have this share of the probability, with | between them
    #[arg(long, value_name = "SHARE", value_parser = level, conflicts_with_all = ["latent", "component"])]
    set: Option<f64>,
}

fn threshold(text: &str) -> std::result::Result<(Option<String>, f64), &'static str> {
    let (class, probability) =
        text.rsplit_once('=').map_or((None, text), |(class, rest)| (Some(class.to_owned()), rest));
    Ok((class, level(probability)?))
}

fn limit(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|limit: &f64| limit.is_finite()).ok_or("give a number in the target's units, such as 5")
}

/// What is wanted, of one model.
pub(super) struct Columns<'a> {
    wanted: &'a Wanted,
    fitted: &'a Fitted,
    novelty: Option<Novelty<'a>>,
    explainer: Option<Explainer<'a>>,
    threshold: Option<Threshold>,
    quantiles: Vec<f64>,
    limits: Vec<f64>,
}

/// The results for some rows.
pub(super) struct Values {
    /// The index of each row's class, if classes are predicted.
    pub labels: Option<Vec<usize>>,
    pub numbers: Vec<Vec<f64>>,
    /// Each row's set of classes, if those are wanted.
    pub sets: Vec<String>,
}

impl<'a> Columns<'a> {
    pub fn new(wanted: &'a Wanted, fitted: &'a Fitted) -> Result<Self> {
        if let Some(name) = &wanted.component {
            fitted.check_component(name)?;
        }
        let novelty = wanted.novelty.then(|| Novelty::new(fitted)).transpose()?;
        let explainer = wanted.explain.then(|| Explainer::new(fitted)).transpose()?;
        if fitted.schema().classes().is_none() && (wanted.threshold.is_some() || wanted.set.is_some()) {
            return Err(Error::Setting(
                "--threshold and --set are for classes; for numbers, use --above or --level".into(),
            ));
        }
        let threshold = wanted
            .threshold
            .as_ref()
            .map(|(class, probability)| Threshold::new(fitted, class.as_deref(), *probability));

        let threshold = threshold.transpose()?;
        let columns = Self {
            wanted,
            fitted,
            novelty,
            explainer,
            threshold,
            quantiles: distinct(&wanted.quantiles),
            limits: distinct(&wanted.above),
        };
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

    /// The class that a threshold or an explanation is of, unless that is each row's own label.
    fn subject(&self) -> Option<usize> {
        self.threshold.or_else(|| Threshold::new(self.fitted, None, 0.5).ok()).map(|threshold| threshold.class)
    }

    /// What a person must know to read the columns.
    pub fn remark(&self) -> Option<String> {
        let (classes, class) = (self.classes()?, self.subject());
        let name = class.map_or("each row's label".to_owned(), |class| format!("`{}`", classes[class]));
        let of_threshold =
            self.threshold.map(|it| format!("A row is labelled {name} from a probability of {}.", it.probability));
        let of_shares =
            self.explainer.as_ref().map(|_| format!("The base and the shares add up to the probability of {name}."));
        [of_threshold, of_shares].into_iter().flatten().reduce(|first, second| format!("{first} {second}"))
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
        if let Some(explainer) = &self.explainer {
            let parts = Vec::from_iter(
                ["base".to_owned()].into_iter().chain(explainer.columns().iter().map(|name| format!("by_{name}"))),
            );
            let names = schema.targets();
            header.extend(
                names.iter().flat_map(|name| parts.iter().map(move |part| titled(part, name, names.len() > 1))),
            );
        }
        header.extend(self.wanted.set.map(|_| "set".to_owned()));
        header
    }

    pub fn values(
        &self,
        inputs: ArrayView2<'_, f64>,
        given: RowData<'_>,
        offsets: Option<ArrayView1<'_, f64>>,
    ) -> Result<Values> {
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
        let probabilities = prediction.probabilities().map(|all| all.view());
        let labels =
            self.threshold.zip(probabilities).map(|(threshold, all)| threshold.labels(all)).or(prediction.labels());
        if let Some(explainer) = &self.explainer {
            let (Explanation { base, shares, .. }, subject) = (explainer.of(inputs, offsets)?, self.subject());
            for (row, numbers) in numbers.iter_mut().enumerate() {
                let class = labels.as_ref().map(|labels| subject.unwrap_or(labels[row]));
                for output in class.map_or(0..base.ncols(), |class| class..class + 1) {
                    numbers.extend([base[[row, output]]].iter().chain(shares.slice(s![row, output, ..])));
                }
            }
        }
        let classes = self.classes().unwrap_or_default();
        let written = |set: Vec<usize>| Vec::from_iter(set.into_iter().map(|class| &*classes[class])).join("|");
        let sets =
            probabilities.zip(self.wanted.set).into_iter().flat_map(|(all, coverage)| likely_sets(all, coverage));
        Ok(Values { labels, numbers, sets: sets.map(written).collect() })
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
