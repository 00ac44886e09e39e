//! Cholesky factors and triangular inverses, each as one launch of `factor.cu`.

use super::launch::Life;
use super::lowering::Lowering;
use crate::cuda::header::failure_rank;
use crate::cuda::kernels::Family;
use crate::graph::Op;
use crate::program::Step;

/// As in `tile.cuh` and `factor.cu`.
const SIDE: usize = 64;
const SHARED_DOUBLES: usize = SIDE * SIDE + 1;
const COUNTERS: usize = 3;

/// Blocks that wait for a tile hold their places on the GPU, so an instance gets only a few for each row of tiles.
const BLOCKS_A_ROW: usize = 3;
const SECONDS_A_ROW: f64 = 2e-5;

impl Lowering<'_> {
    pub fn factorise(&mut self, step: &Step, op: Op) {
        let (source, result) = (self.value(step.reads[0]), self.value(step.writes[0]));
        let side = result.shape.rows.div_ceil(SIDE);
        let tiles = side * (side + 1) / 2;
        let work = self.allocate((SIDE * SIDE, tiles + side).into(), step.axes, size_of::<f64>(), Life::Temporary);
        let progress = self.allocate((COUNTERS + tiles, 1).into(), step.axes, size_of::<u32>(), Life::Cleared);
        let arguments = self
            .grid(step.axes, tiles.min(BLOCKS_A_ROW * side))
            .header()
            .numbers([result.shape.rows, failure_rank(self.program, step.writes[0])])
            .read(source)
            .write(result)
            .write(work)
            .write(progress);
        let name = if op == Op::Cholesky { "cholesky" } else { "inverse_lower" };
        self.launch(Family::Factor.kernel(name), SHARED_DOUBLES, arguments).serial_seconds =
            SECONDS_A_ROW * side as f64;
    }
}
