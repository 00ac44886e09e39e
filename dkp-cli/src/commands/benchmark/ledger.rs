//! The file of finished runs, a JSON line each, and the table that sums it up.

use super::published::published;
use crate::output::{printable, rounded};
use dkp_models::Result;
use dkp_models::front_end::Scores;
use dkp_models::prelude::Error;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::{ErrorKind, Write};
use std::path::Path;

/// What was run; each split of it is a line.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Experiment {
    pub defaults: bool,
    pub set: String,
    pub depth: usize,
    pub model: String,
    /// Any other flags that can change a result.
    pub flags: String,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub experiment: Experiment,
    #[serde(flatten)]
    pub scores: Scores,
    pub threads: usize,
}

pub fn read(path: &Path) -> Result<Vec<Entry>> {
    let text = match std::fs::read_to_string(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => String::new(),
        text => text.map_err(|cause| Error::reading(path, cause))?,
    };
    let entry = |(index, line): (usize, &str)| {
        serde_json::from_str(line).map_err(|_| {
            Error::Format(format!(
                "{}, line {}: this is not a result; remove the line, or name another file",
                path.display(),
                index + 1
            ))
        })
    };
    text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()).map(entry).collect()
}

/// Adds whole lines in one write, so that several processes can share a file.
pub fn append(path: &Path, entries: &[Entry]) -> Result<()> {
    let lines: String = entries.iter().map(|entry| format!("{}\n", serde_json::json!(entry))).collect();
    let file = std::fs::File::options().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(lines.as_bytes())).map_err(|cause| Error::writing(path, cause))
}

/// Means over the splits as Markdown, with the paper's in brackets.
pub fn table(entries: &[Entry]) -> String {
    let mut groups: BTreeMap<&Experiment, BTreeMap<usize, &Entry>> = BTreeMap::new();
    for entry in entries {
        groups.entry(&entry.experiment).or_default().insert(entry.scores.split, entry);
    }
    let mut text =
        "| Set | Depth | Model | Flags | Splits | ELBO | Test LL | RMSE | Coverage | Seconds × threads |\n".to_owned();
    text += "|---|---|---|---|---|---|---|---|---|---|";
    for (Experiment { defaults, set, depth, model, flags }, runs) in groups {
        let mean = |score: fn(&Entry) -> f64| runs.values().map(|entry| score(entry)).sum::<f64>() / runs.len() as f64;
        let paper = published(set, *depth, model).filter(|_| !defaults);
        let beside = |at: usize| paper.map(|figures| format!(" ({:.2})", figures[at])).unwrap_or_default();
        // A whole number stays one, and a row that mixes thread counts gets one decimal.
        let threads = (10.0 * mean(|run| run.threads as f64)).round() / 10.0;
        let cells = [
            set.clone(),
            depth.to_string(),
            if *defaults { format!("default {model}") } else { model.clone() },
            flags.clone(),
            runs.keys().map(usize::to_string).collect::<Vec<_>>().join(","),
            format!("{:.3}{}", mean(|run| run.scores.elbo), beside(0)),
            format!("{:.3}{}", mean(|run| run.scores.test_ll), beside(1)),
            rounded(mean(|run| run.scores.rmse)) + &beside(2),
            format!("{:.1}%", 100.0 * mean(|run| run.scores.coverage)),
            format!("{:.0} × {threads}", mean(|run| run.scores.seconds)),
        ];
        let _ = write!(text, "\n| {} |", cells.map(|cell| printable(&cell).replace('|', "/")).join(" | "));
    }
    text
}
