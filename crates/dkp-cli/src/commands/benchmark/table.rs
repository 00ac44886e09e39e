//! `dkp benchmark table`

use super::ledger::{self, Entry, Experiment};
use super::protocol::{Set, Split, range};
use crate::flags::{ModelFlags, RunFlags};
use crate::output::{note, print};
use crate::training::{Checkpoints, was_interrupted};
use dkp_models::Result;
use dkp_models::prelude::*;
use serde_json::{Value, json};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

/// Sets with more training rows than this take minibatches of that many, unless `--batch` says otherwise.
const LARGE: usize = 2_000;
const MINIBATCH: usize = 512;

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
            let variants = self.variants();
            variants.iter().try_for_each(|flags| flags.choose().map(drop))?;
            let open = |name: &String| Set::open(&self.folder.join(name))?.splits(&self.splits);
            let sets = self.sets.iter().map(open).collect::<Result<Vec<_>>>()?;
            ledger::append(&self.results, &[])?;
            for (name, splits) in self.sets.iter().zip(&sets) {
                for (flags, split) in variants.iter().flat_map(|flags| splits.iter().map(move |split| (flags, split))) {
                    if !was_interrupted() {
                        self.run_one(name, flags, split)?;
                    }
                }
            }
        }
        print(ledger::table(&ledger::read(&self.results)?))
    }

    /// The model flags of each depth with each posterior.
    fn variants(&self) -> Vec<ModelFlags> {
        let depths: Vec<Option<usize>> = match self.depths[..] {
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

    fn run_one(&self, set: &str, flags: &ModelFlags, split: &Split) -> Result<()> {
        let (choice, mut run) = (flags.choose()?, self.run.clone());
        if !self.defaults && split.train.rows() > LARGE {
            run.batch.get_or_insert(MINIBATCH);
        }
        let model = match (&flags.posterior, flags.model.as_deref().unwrap_or("dwp")) {
            (Some(posterior), "dwp") => posterior.clone(),
            (Some(posterior), family) => format!("{family} {posterior}"),
            (None, "dwp") if !self.defaults => "ab-gw".to_owned(),
            (None, family) => family.to_owned(),
        };
        let depth = choice.suited(&Defaults::new(&split.train))?.layers().len() + 1;
        let experiment = Experiment {
            defaults: self.defaults,
            set: set.to_owned(),
            depth,
            model,
            flags: given([json!(flags), json!(run)]),
        };
        let is_this = |entry: &Entry| entry.experiment == experiment && entry.scores.split == split.number();
        if ledger::read(&self.results)?.iter().any(is_this) {
            return Ok(());
        }
        note(format_args!("{set}, depth {depth}, {}, split {}", experiment.model, split.number()));
        let tag = format!(".{:08x}", crc32fast::hash(json!([experiment, split.number()]).to_string().as_bytes()));
        let checkpoints = Checkpoints::beside(&self.results, &tag, Duration::from_secs(30));
        if let Some(scores) = split.score(&choice, &run, self.defaults, Some(&checkpoints))? {
            let threads = dkp_tensor::Options::new().threads(run.threads.unwrap_or(0)).thread_count();
            ledger::append(&self.results, &[Entry { experiment, scores, threads }])?;
            checkpoints.remove();
        }
        Ok(())
    }
}

/// The flags that were given, but for those that have a column of their own.
fn given(groups: [Value; 2]) -> String {
    let spelled = |(name, value): (&String, &Value)| {
        let flag = format!("--{}", name.replace('_', "-"));
        match value {
            _ if ["model", "depth", "posterior"].contains(&name.as_str()) => None,
            Value::Null | Value::Bool(false) => None,
            Value::Bool(true) => Some(flag),
            Value::String(text) => Some(format!("{flag} {text}")),
            Value::Object(span) => Some(format!("{flag} {}", span["secs"].as_f64()? + 1e-9 * span["nanos"].as_f64()?)),
            number => Some(format!("{flag} {number}")),
        }
    };
    groups.iter().filter_map(Value::as_object).flatten().filter_map(spelled).collect::<Vec<_>>().join(" ")
}
