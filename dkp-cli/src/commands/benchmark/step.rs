//! The time of a training step and of a prediction, which don't depend on the data's values.

use crate::flags::{self, ModelFlags, RunFlags};
use crate::output::print;
use crate::profile::show_profile;
use dkp_models::front_end::{Protocol, Synthetic};
use dkp_models::prelude::*;
use dkp_models::{InstructionSet, Result};
use std::time::Instant;

const WARM_UP: usize = 3;
const DEFAULT_STEPS: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// Rows of synthetic data, which are all in each step unless --batch says otherwise
    #[arg(long, value_name = "N", default_value_t = 277)]
    rows: usize,
    /// Input columns of synthetic data
    #[arg(long, value_name = "N", default_value_t = 6)]
    columns: usize,
    /// Make each row an image of this side, with --columns channels and one of ten classes
    #[arg(long, value_name = "N")]
    image_side: Option<usize>,
    /// Make the rows the nodes of a graph with this many random edges, each node in one of ten classes
    #[arg(long, value_name = "N", conflicts_with = "image_side")]
    edges: Option<usize>,
    /// Give a class to only this many of the graph's nodes [default: all]
    #[arg(long, value_name = "N", requires = "edges")]
    labelled: Option<usize>,
    /// Time the model and batch of `dkp fit`, not those of the papers
    #[arg(long)]
    defaults: bool,
    /// Use no wider vector instructions than AVX2
    #[arg(long)]
    avx2: bool,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    run: RunFlags,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let data = &*self.synthetic()?;
        let instructions = if self.avx2 { InstructionSet::Avx2 } else { InstructionSet::Widest };
        let options = flags::options(&self.model, &self.run)?.instructions(instructions);
        let mut fit = Protocol::new(self.defaults).start_timing(&options, data)?;
        let trainer = fit.trainer_mut();
        let repeats = self.run.steps.unwrap_or(DEFAULT_STEPS).max(1);
        let ms_per_step = median_ms(repeats, || trainer.step().map(drop))?;
        if options.profile {
            show_profile(trainer);
        }
        let (flops, bytes) = (trainer.profile().iter().map(|op| op.flops).sum::<f64>(), trainer.bytes());
        let mut timings =
            serde_json::json!({ "ms_per_step": ms_per_step, "flops_per_step": flops, "buffer_bytes": bytes });
        if self.run.profile {
            let parallelism = trainer.parallelism();
            timings["work_ms"] = (1e3 * parallelism.work).into();
            timings["critical_path_ms"] = (1e3 * parallelism.critical_path).into();
        }
        if self.image_side.is_none() && self.edges.is_none() {
            let (fitted, mut row) = (trainer.fitted(), Array2::zeros((1, self.columns)));
            data.inputs(&[0], row.view_mut());
            timings["ms_to_predict_a_row"] =
                median_ms(repeats, || fitted.predict(&row)?.interval(0.95).map(drop))?.into();
        }
        print(timings)
    }

    fn synthetic(&self) -> Result<Box<dyn BatchSource>> {
        let size = Synthetic { rows: self.rows, columns: self.columns };
        Ok(match (self.image_side, self.edges) {
            (Some(side), _) => Box::new(size.images(side)?),
            (None, Some(edges)) => Box::new(size.graph(edges, self.labelled.unwrap_or(self.rows))?),
            (None, None) => Box::new(size.table()?),
        })
    }
}

fn median_ms(repeats: usize, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let timed = |_| {
        let started = Instant::now();
        work().map(|()| 1e3 * started.elapsed().as_secs_f64())
    };
    let warm_up = WARM_UP.min(repeats);
    let mut times = (0..repeats.saturating_add(warm_up)).map(timed).collect::<Result<Vec<_>>>()?.split_off(warm_up);
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}
