//! The inputs through which a large table's program gets what the kept rows add to their summary.

use super::block_input::BlockInput;
use super::chunks::Rows;
use crate::description::described::Description;
use crate::description::kept::Outline;
use dkp_core::engine::{Block, Corrections};
use dkp_core::{Context, Latent, Result, Var};
use dkp_tensor::{Axes, Runner};

#[derive(Clone, Copy, Debug)]
pub(crate) struct CorrectionInput {
    pub corrections: Corrections,
    /// Those of its table.
    pub columns: usize,
    /// The rows of the error sample, and their predictions, if the outline has one.
    sample: Option<(BlockInput, Block, Var)>,
}

impl CorrectionInput {
    /// Adds them to the open recording.
    pub fn record(description: &Description, outline: &Outline, rows: Rows, is_joint: bool) -> Self {
        let functions = outline.functions();
        let corrections = Corrections {
            table: rows.input(description.correction_columns(outline)),
            correlations: is_joint.then(|| rows.input(functions * rows.per_chunk)),
        };
        let sample = description.kept.as_ref().filter(|_| !outline.left_out.is_empty()).map(|kept| {
            let (input, block) = BlockInput::record(description, kept, outline.left_out.nrows(), Axes::NONE);
            (input, block, Var::input(outline.left_out.dim(), Axes::NONE))
        });
        Self { corrections, columns: corrections.table.cols(), sample }
    }

    pub fn given_to(self, cx: Context) -> Context {
        let with_predictions = |(_, rows, left_out): (BlockInput, Block, Var)| {
            let functions = left_out.cols() / 2;
            (rows, Latent::new(left_out.columns(0..functions), left_out.columns(functions..2 * functions)))
        };
        cx.with_corrections(Some(self.corrections)).with_sampled_rows(self.sample.map(with_predictions))
    }

    pub fn set_sample(self, description: &Description, outline: &Outline, runner: &mut Runner) -> Result<()> {
        let Some(((input, _, left_out), kept)) = self.sample.zip(description.kept.as_ref()) else { return Ok(()) };
        input.set(kept, &Vec::from_iter(0..outline.left_out.nrows()), 0, runner)?;
        Ok(runner.set(left_out, 0, outline.left_out.view())?)
    }
}
