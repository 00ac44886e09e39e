//! `dkp benchmark table`

use super::ledger::{self, Entry, Experiment};
use super::{range, splits};
use crate::flags::{self, ModelFlags, RunFlags};
use crate::output::{note, print};
use crate::signals::was_interrupted;
use crate::training::{checkpoint_beside, note_resumption, profile_if_asked, train_until_interrupted};
use crate::wording::flag;
use dkp_models::front_end::{Protocol, Split, check, default_depth};
use dkp_models::prelude::*;
use dkp_models::{Fit, Result};
use serde_json::{Value, json};
use std::ops::RangeInclusive;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A folder with a folder for each set, as `benchmark uci` reads them
    folder: PathBuf,
    /// The file of finished runs. Those in it are not run again, and a run that was stopped goes on where it was
    #[arg(long, value_name = "FILE", default_value = "results.jsonl")]
    results: PathBuf,
    /// The sets to run
    #[arg(long, value_delimiter = ',', default_value = "yacht,boston,energy,concrete,wine,kin8nm,power,naval,protein")]
    sets: Vec<String>,
    /// The depths to run [default: 2,5, or with --defaults that of `dkp fit`]
    #[arg(long, value_delimiter = ',', conflicts_with = "depth")]
    depths: Vec<usize>,
    /// Any of dgp, gw, a-gw and ab-gw [default: ab-gw]
    #[arg(long, value_delimiter = ',', conflicts_with_all = ["posterior", "model", "spec"])]
    posteriors: Vec<String>,
    /// The splits to run, such as 0, 0-4 or 0,2,5-9
    #[arg(long, default_value = "0", value_delimiter = ',', value_parser = range)]
    splits: Vec<RangeInclusive<usize>>,
    /// Use the model and the run of `dkp fit`, not the published ones
    #[arg(long)]
    defaults: bool,
    /// Run nothing, and print the table of the runs so far
    #[arg(long)]
    show: bool,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    run: RunFlags,
}

impl Args {
    pub fn run(self) -> Result<()> {
        if !self.show {
            self.run_all()?;
        }
        print(ledger::table(&ledger::read(&self.results)?))
    }

    fn run_all(&self) -> Result<()> {
        // A wrong flag, a missing set and a file that cannot be written are all found before any training.
        let variants = self.variants();
        for variant in &variants {
            check(&variant.apply(self.run.options()?)?)?;
        }
        let mut sets = Vec::new();
        for name in &self.sets {
            sets.push((name, splits(&self.folder.join(name), &self.splits)?));
        }
        ledger::append(&self.results, &[])?;

        for (name, splits) in &sets {
            for variant in &variants {
                for split in splits {
                    if was_interrupted() {
                        return Ok(());
                    }
                    self.run_one(name, variant, split)?;
                }
            }
        }
        Ok(())
    }

    /// The model flags of each depth with each posterior.
    fn variants(&self) -> Vec<ModelFlags> {
        let depths: Vec<Option<usize>> = match self.depths[..] {
            _ if self.model.spec.is_some() => vec![None],
            [] if self.defaults || self.model.depth.is_some() => vec![self.model.depth],
            [] => vec![Some(2), Some(5)],
            _ => self.depths.iter().copied().map(Some).collect(),
        };
        let mut variants = Vec::new();
        for depth in depths {
            for index in 0..self.posteriors.len().max(1) {
                let mut flags = self.model.clone();
                flags.depth = depth;
                match self.posteriors.get(index) {
                    Some(name) if name == "dgp" => flags.model = Some(name.clone()),
                    Some(name) => flags.posterior = Some(name.clone()),
                    None => {}
                }
                variants.push(flags);
            }
        }
        variants
    }

    /// Runs one split and records it, unless it is recorded already.
    fn run_one(&self, set: &str, model: &ModelFlags, split: &Split) -> Result<()> {
        let protocol = Protocol::new(self.defaults);
        let mut run = self.run.clone();
        run.batch = run.batch.or(protocol.affordable_batch(split.train.rows()));
        let options = flags::options(model, &run)?;

        let (depth, title) = match default_depth(&options) {
            Some(depth) if self.defaults => (depth, "fit".to_owned()),
            Some(depth) => (depth, self.title(model)),
            None if model.spec.is_some() => (options.model_for(&split.train)?.layers().len() + 1, self.title(model)),
            None if model.model.as_deref() == Some("gp") => (1, self.title(model)),
            None => (model.depth.unwrap_or(2), self.title(model)),
        };
        let experiment = Experiment {
            defaults: self.defaults,
            set: set.to_owned(),
            depth,
            model: title,
            flags: given([json!(model), json!(run)]),
        };
        let is_this = |entry: &Entry| entry.experiment == experiment && entry.scores.split == split.number;
        if ledger::read(&self.results)?.iter().any(is_this) {
            return Ok(());
        }
        note(format_args!("{set}, depth {depth}, {}, split {}", experiment.model, split.number));

        let hash = crc32fast::hash(json!([experiment, split.number]).to_string().as_bytes());
        let checkpoint = checkpoint_beside(&self.results, &format!(".{hash:08x}"));
        let options = options.checkpoint(&checkpoint).resume(true);
        let mut train = |fit: &mut Fit<'_>, title: &str| {
            note_resumption(fit);
            let result = train_until_interrupted(fit, title);
            profile_if_asked(fit, &options);
            result
        };
        if let Some(scores) = split.score(&options, protocol, &mut train)? {
            let threads = dkp_tensor::Options::new().threads(run.threads.unwrap_or(0)).thread_count();
            ledger::append(&self.results, &[Entry { experiment, scores, threads }])?;
            // A short run never wrote one.
            drop(std::fs::remove_file(checkpoint));
        }
        Ok(())
    }

    /// What stands in the table's column of models.
    fn title(&self, flags: &ModelFlags) -> String {
        match (&flags.posterior, flags.model.as_deref().unwrap_or("dwp")) {
            (Some(posterior), "dwp") => posterior.clone(),
            (Some(posterior), family) => format!("{family} {posterior}"),
            (None, "dwp") if !self.defaults => "ab-gw".to_owned(),
            (None, family) => family.to_owned(),
        }
    }
}

/// The flags that were given, but for those that have a column of their own.
fn given(groups: [Value; 2]) -> String {
    let mut given = Vec::new();
    for (name, value) in groups.iter().filter_map(Value::as_object).flatten() {
        if !["model", "depth", "posterior"].contains(&name.as_str()) {
            given.extend(spelled(&flag(name), value));
        }
    }
    given.join(" ")
}

/// A flag as it would be typed; `None` if it was not given.
fn spelled(flag: &str, value: &Value) -> Option<String> {
    match value {
        Value::Null | Value::Bool(false) => None,
        Value::Bool(true) => Some(flag.to_owned()),
        Value::String(text) => Some(format!("{flag} {text}")),
        Value::Object(span) => Some(format!("{flag} {}", span["secs"].as_f64()? + 1e-9 * span["nanos"].as_f64()?)),
        number => Some(format!("{flag} {number}")),
    }
}
