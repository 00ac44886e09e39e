//! The time of a training step and of a prediction, which don't depend on the data's values.

use crate::flags::{ModelFlags, RunFlags};
use crate::output::print;
use crate::profile::show_profile;
use dkp_models::Result;
use dkp_models::ndarray::{Axis, s};
use dkp_models::prelude::*;
use std::time::Instant;

const WARM_UP: usize = 3;
const DEFAULT_STEPS: usize = 50;
const MAX_CELLS: usize = 1 << 28;

#[derive(clap::Args)]
pub struct Args {
    /// Rows of synthetic data, which are all in each step unless --batch says otherwise
    #[arg(long, value_name = "N", default_value_t = 277)]
    rows: usize,
    /// Input columns of synthetic data
    #[arg(long, value_name = "N", default_value_t = 6)]
    columns: usize,
    /// Time the model and batch of `dkp fit`, not those of the papers
    #[arg(long)]
    defaults: bool,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    run: RunFlags,
}

impl Args {
    pub fn run(self) -> Result<()> {
        if self.rows.saturating_mul(self.columns) > MAX_CELLS {
            return Err(Error::Setting(format!("synthetic data have at most {MAX_CELLS} cells")));
        }
        let x = Array2::from_shape_fn((self.rows, self.columns), |(row, col)| {
            ((row * self.columns + col) as f64).powi(2).sin()
        });
        let y = x.sum_axis(Axis(1)).mapv(f64::sin).insert_axis(Axis(1));
        let data = Dataset::new(x, y)?;
        // The timed steps are the first of a long run, with the schedule and the warm-up of one.
        let run = RunFlags {
            steps: Some(20_000),
            batch: self.run.batch.or((!self.defaults).then_some(usize::MAX)),
            ..self.run.clone()
        };
        let (choice, defaults) = (self.model.choose()?, self.defaults.then(|| Defaults::new(&data)));
        let model = defaults.map_or_else(|| choice.build(Preset::new), |defaults| choice.suited(&defaults))?;
        let mut trainer = run.configure(choice.engine(&model, defaults.as_ref())?).trainer(&model, &data)?;
        let repeats = self.run.steps.unwrap_or(DEFAULT_STEPS).max(1);
        let ms_per_step = median_ms(repeats, || trainer.step().map(drop))?;
        if run.profile {
            show_profile(&trainer);
        }
        let fitted = trainer.fitted();
        let ms_per_row = median_ms(repeats, || fitted.predict(data.x().slice(s![..1, ..]))?.interval(0.95).map(drop))?;
        print(serde_json::json!({
            "ms_per_step": ms_per_step,
            "flops_per_step": trainer.profile().iter().map(|op| op.flops).sum::<f64>(),
            "buffer_bytes": trainer.bytes(),
            "ms_to_predict_a_row": ms_per_row,
        }))
    }
}

fn median_ms(repeats: usize, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let timed = |_| {
        let started = Instant::now();
        work().map(|()| 1e3 * started.elapsed().as_secs_f64())
    };
    let mut times = (0..repeats.saturating_add(WARM_UP)).map(timed).collect::<Result<Vec<_>>>()?.split_off(WARM_UP);
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}
