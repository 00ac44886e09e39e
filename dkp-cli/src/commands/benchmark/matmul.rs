//! The machine's matrix-multiply rate, which bounds the speed of a step.

use crate::output::print;
use dkp_models::Result;
use dkp_tensor::{Axes, NoiseKey, Options, Recording, Runner, Var};
use std::time::Instant;

/// A side that fits in the cache and one that does not, with how many products of each make a run.
const SIZES: [(usize, usize); 2] = [(192, 64), (1024, 1)];
const RUNS: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// Threads, each with products of its own [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let options = Options::new().threads(self.threads.unwrap_or(0));
        let (threads, mut best) = (options.thread_count(), 0.0_f64);
        for (side, count) in SIZES {
            let recording = Recording::new().repeated(1, threads);
            let (rows, square) = (Var::input((side, side), Axes::CHUNK), Var::input((side, side), Axes::NONE));
            let product = (0..count).fold(rows, |product, _| product.dot(square));
            let mut runner = Runner::new(recording.finish(&[product])?, &options)?;
            let values = dkp_models::ndarray::Array2::from_elem((side, side), 1.0 / side as f64);
            runner.set(square, 0, values.view())?;
            (0..threads).try_for_each(|chunk| runner.set(rows, chunk, values.view()))?;
            for _ in 0..RUNS {
                let started = Instant::now();
                runner.run(NoiseKey::new(0, 0))?;
                best = best.max((2 * side.pow(3) * count * threads) as f64 / started.elapsed().as_secs_f64());
            }
        }
        print(serde_json::json!({ "threads": threads, "gflops": best / 1e9 }))
    }
}
