//! The flags that shape a run.

use super::model::named;
use super::span;
use dkp_models::prelude::*;
use dkp_models::{EngineName, Result};
use std::time::Duration;

#[derive(clap::Args, Clone, Default, serde::Serialize)]
#[command(next_help_heading = "Run")]
pub struct RunFlags {
    /// Variational inference; the DKM objective, for point estimates; or exact sampling, for up to 500 rows [default: vi]
    #[arg(long, value_name = "vi|dkm|nuts")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub engine: Option<EngineName>,
    /// What vi maximises: elbo, or importance-weighted:draws=8 [default: elbo]
    #[arg(long, value_name = "TYPE")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objective: Option<String>,
    /// Mix this many fits, which share the steps, and calibrate a preset's on held-out rows [default: 4 for dkm, and 8 for sequences]
    #[arg(long, value_name = "N")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub members: Option<usize>,
    /// The chains that nuts runs [default: 4]
    #[arg(long, value_name = "N")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chains: Option<usize>,
    /// Stop after this many steps [default: by the number of rows]
    #[arg(long, value_name = "N")]
    pub steps: Option<usize>,
    /// Stop after this many passes over the rows
    #[arg(long, value_name = "N")]
    pub epochs: Option<usize>,
    /// Stop after this long: seconds, or a span such as 20m or 1h30m
    #[arg(long, value_name = "SPAN", value_parser = span)]
    pub time: Option<Duration>,
    /// The most rows in a step [default: up to 512]
    #[arg(long, value_name = "ROWS")]
    pub batch: Option<usize>,
    /// Monte Carlo draws in a step [default: 2]
    #[arg(long, value_name = "N")]
    pub samples: Option<usize>,
    /// Adam's learning rate at the start [default: 0.02]
    #[arg(long, value_name = "RATE")]
    pub learning_rate: Option<f64>,
    /// How strongly a graph's nodes with no label are pushed to a confident class [default: 2 with up to 192 labels, else 0]
    #[arg(long, value_name = "WEIGHT")]
    pub entropy_weight: Option<f64>,
    /// The seed of everything random [default: 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Threads to use, which never changes a result [default: one for each core]
    #[arg(long, value_name = "N")]
    #[serde(skip)]
    pub threads: Option<usize>,
    /// The hardware to train on; cuda is the first NVIDIA GPU [default: cpu]
    #[arg(long, value_name = "cpu|cuda")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<Device>,
    /// The precision of training; mixed is f32 until the fit needs f64, and tf32 has faster, rougher products on a GPU [default: mixed for a table's presets, f32 for images, graphs and sequences, and otherwise f64]
    #[arg(long, value_name = "f64|mixed|f32|tf32")]
    pub precision: Option<Precision>,
    /// Show the time and memory of each op in a step
    #[arg(long)]
    #[serde(skip)]
    pub profile: bool,
}

impl RunFlags {
    /// Options with these flags, and no others.
    pub fn options(&self) -> Result<FitOptions> {
        let mut options = FitOptions::default();
        options.engine = self.engine;
        options.objective = named("objective", &self.objective)?;
        options.members = self.members;
        options.chains = self.chains;
        options.steps = self.steps;
        options.epochs = self.epochs;
        options.time = self.time;
        options.batch = self.batch;
        options.samples = self.samples;
        options.learning_rate = self.learning_rate;
        options.entropy_weight = self.entropy_weight;
        options.seed = self.seed;
        options.threads = self.threads;
        options.device = self.device;
        options.precision = self.precision;
        options.profile = self.profile;
        Ok(options)
    }
}
