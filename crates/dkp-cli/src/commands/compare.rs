//! `dkp compare`

use crate::data;
use crate::flags::{ColumnFlags, DataFlags, ModelFlags, RunFlags};
use crate::output::{note, print, rounded};
use crate::training::train;
use dkp_models::Result;
use dkp_models::engine::mean_and_deviation;
use dkp_models::ndarray::Axis;
use dkp_models::prelude::*;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use serde::Serialize;

const LINEAR: &str = "linear";
const SHALLOW: &str = "gp";
/// A difference of fewer standard errors is called noise.
const SIGNIFICANT: f64 = 2.0;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dkp compare data.csv --target strength
  dkp compare data.csv --target strength --models dwp,dkm,diwp --folds 10 --json")]
pub struct Args {
    #[command(flatten)]
    columns: ColumnFlags,
    /// The presets to try beside a linear model and a shallow GP
    #[arg(long, value_name = "PRESETS", value_delimiter = ',', default_value = "dwp", conflicts_with = "model")]
    models: Vec<String>,
    /// How many parts the rows are split into; each is held out once
    #[arg(long, value_name = "K", default_value_t = 5, value_parser = clap::value_parser!(u16).range(2..=100))]
    folds: u16,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    run: RunFlags,
}

/// A mean over the rows, with its standard error.
#[derive(Clone, Copy, Serialize)]
struct Estimate {
    mean: f64,
    se: f64,
}

impl Estimate {
    fn of(values: &Array1<f64>) -> Self {
        let (mean, deviation) = mean_and_deviation(values.view());
        Self { mean, se: deviation / (values.len() as f64).sqrt() }
    }

    /// To first order.
    fn root(self) -> Self {
        Self { mean: self.mean.sqrt(), se: if self.mean > 0.0 { 0.5 * self.se / self.mean.sqrt() } else { 0.0 } }
    }
}

/// A model's scores for each row, from the fold in which it was held out.
struct Trial {
    name: String,
    log_densities: Array1<f64>,
    /// The mean squared error over the row's targets, or whether its class was right.
    points: Array1<f64>,
    seconds: f64,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let named =
            |name: &str, flags: &ModelFlags| Ok::<_, Error>((name.to_owned(), flags.with_model(name).choose()?));
        let mut choices = vec![named(SHALLOW, &self.model.for_baselines())?];
        match (&self.model.spec, &self.model.model) {
            (Some(_), _) => choices.push(("spec".to_owned(), self.model.choose()?)),
            (_, model) => {
                for name in
                    model.as_ref().map_or(&self.models[..], std::slice::from_ref).iter().filter(|&name| name != SHALLOW)
                {
                    choices.push(named(name, &self.model)?);
                }
            }
        }
        let (all, summary) = data::training_table(&self.data, &self.columns, self.model.choose()?.wants_classes())?;
        if all.adjacency().is_some() || all.rows() < 2 * usize::from(self.folds) {
            return Err(Error::Data(format!(
                "{} folds need a table, not a graph, of at least {} rows",
                self.folds,
                2 * self.folds
            )));
        }
        summary.iter().for_each(note);

        // Its steps cost next to nothing, and a baseline that a short run had left unfinished would flatter the others.
        let run = RunFlags {
            seed: self.run.seed,
            threads: self.run.threads,
            learning_rate: Some(0.05),
            ..RunFlags::default()
        };
        let linear = |defaults: &Defaults| {
            Ok((choices[0].1.with_likelihood(defaults.linear()).build()?, run.configure(defaults.engine())))
        };
        let mut trials = vec![self.cross_validate(LINEAR, &all, linear)?];
        for (name, choice) in &choices {
            trials.push(self.cross_validate(name, &all, |defaults| {
                let model = choice.suited(defaults)?;
                choice.engine(&model, Some(defaults)).map(|engine| (model, self.run.configure(engine)))
            })?);
        }
        self.show(&trials, all.schema().classes().is_some())
    }

    fn cross_validate(
        &self,
        name: &str,
        all: &Dataset,
        setup: impl Fn(&Defaults) -> Result<(Model, Vi)>,
    ) -> Result<Trial> {
        let (folds, seed) = (usize::from(self.folds), self.run.seed.unwrap_or(0));
        let mut order: Vec<usize> = (0..all.rows()).collect();
        order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
        let zeros = Array1::zeros(all.rows());
        let mut trial = Trial { name: name.to_owned(), log_densities: zeros.clone(), points: zeros, seconds: 0.0 };
        for fold in 0..folds {
            let mut rest = order.clone();
            let held: Vec<usize> = rest.drain(fold * all.rows() / folds..(fold + 1) * all.rows() / folds).collect();
            let training = all.select(&rest)?;
            let (model, engine) = setup(&Defaults::new(&training))?;
            let mut trainer = engine.trainer(&model, &training)?;
            train(&mut trainer, &format!("{name}, fold {} of {folds}", fold + 1), false, None)?;
            trial.seconds += trainer.elapsed().as_secs_f64();
            let fitted = trainer.fitted();
            for rows in held.chunks(4_096) {
                let (prediction, y) =
                    (data::predict(&fitted, all, rows, &data::inputs(all, rows))?, all.y().select(Axis(0), rows));
                let (log_densities, mean, labels) =
                    (prediction.log_density(&y)?, prediction.mean(), prediction.labels());
                for (at, &row) in rows.iter().enumerate() {
                    let errors = || {
                        y.row(at)
                            .into_iter()
                            .zip(mean.row(at))
                            .map(|(y, mean)| (y - mean).powi(2))
                            .filter(|error| !error.is_nan())
                    };
                    trial.log_densities[row] = log_densities[at];
                    trial.points[row] = match &labels {
                        Some(labels) => f64::from(labels[at] as f64 == y[[at, 0]]),
                        None => errors().sum::<f64>() / errors().count().max(1) as f64,
                    };
                }
            }
        }
        Ok(trial)
    }

    fn show(&self, trials: &[Trial], has_classes: bool) -> Result<()> {
        let (best, title) = (best(trials), if has_classes { "accuracy" } else { "rmse" });
        let scores = |trial: &Trial| {
            let points = Estimate::of(&trial.points);
            [Estimate::of(&trial.log_densities), lead(best, trial), if has_classes { points } else { points.root() }]
        };
        if self.json {
            let entry = |trial: &Trial| {
                let [test_ll, behind_best, points] = scores(trial);
                serde_json::json!({ "model": trial.name, "test_ll": test_ll, "behind_best": behind_best, title: points, "seconds": trial.seconds })
            };
            return print(
                serde_json::json!({ "models": Vec::from_iter(trials.iter().map(entry)), "best": best.name, "verdict": verdict(trials) }),
            );
        }
        print(format_args!("{:<8} {:>22} {:>22} {title:>22} {:>8}", "model", "test_ll", "behind the best", "seconds"))?;
        for trial in trials {
            let cells = scores(trial)
                .map(|Estimate { mean, se }| format!(" {:>22}", format!("{} ± {}", rounded(mean), rounded(se))));
            print(format_args!("{:<8}{} {:>8.1}", trial.name, cells.concat(), trial.seconds))?;
        }
        print(format_args!("\n{}", verdict(trials)))
    }
}

fn best(trials: &[Trial]) -> &Trial {
    trials
        .iter()
        .fold(&trials[0], |best, trial| if trial.log_densities.sum() > best.log_densities.sum() { trial } else { best })
}

/// Row by row, which cancels how hard each row is.
fn lead(first: &Trial, second: &Trial) -> Estimate {
    Estimate::of(&(&first.log_densities - &second.log_densities))
}

/// The trials run from the simplest, and the first two are the linear model and the shallow GP.
fn verdict(trials: &[Trial]) -> String {
    let winner = best(trials);
    let title = |trial: &Trial| match &*trial.name {
        LINEAR => "the linear model".to_owned(),
        SHALLOW => "the shallow GP".to_owned(),
        other => format!("`{other}`"),
    };
    let is_as_good = |trial: &&Trial| lead(winner, trial).mean <= SIGNIFICANT * lead(winner, trial).se;
    let by =
        |other: &Trial| format!("{} ± {} a row", rounded(lead(winner, other).mean), rounded(lead(winner, other).se));
    match trials[..2].iter().find(is_as_good) {
        Some(simple) if simple.name == winner.name => {
            format!("The simple model wins: {} scores best, and nothing deep is needed here.", title(simple))
        }
        Some(simple) => format!(
            "The difference is noise: {} leads {} by only {}. Use {}.",
            title(winner),
            title(simple),
            by(simple),
            title(simple)
        ),
        None => format!(
            "The deep model wins: {} leads {} by {}, which is more than noise.",
            title(winner),
            title(best(&trials[..2])),
            by(best(&trials[..2]))
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_verdict_prefers_the_simplest_model_within_noise() {
        let said = |means: [f64; 3]| {
            let trial = |(index, name): (usize, &str)| {
                let log_densities = Array1::from_shape_fn(100, |row| means[index] + ((row * (index + 1)) as f64).sin());
                Trial { name: name.into(), log_densities, points: Array1::zeros(100), seconds: 0.0 }
            };
            verdict(&Vec::from_iter([LINEAR, SHALLOW, "dwp"].into_iter().enumerate().map(trial)))
        };
        assert!(said([1.0, 0.0, 0.0]).starts_with("The simple model wins: the linear model"));
        assert!(said([0.0, 1.0, 0.9]).starts_with("The simple model wins: the shallow GP"));
        assert!(
            said([0.0, 1.0, 1.1]).starts_with("The difference is noise")
                && said([0.0, 1.0, 1.1]).ends_with("Use the shallow GP.")
        );
        assert!(said([0.0, 1.0, 1.5]).starts_with("The deep model wins: `dwp` leads the shallow GP"));
    }
}
