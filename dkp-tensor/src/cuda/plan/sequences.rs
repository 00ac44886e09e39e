//! Gathering, scattering and attention, by `sequences.cu`.

use super::lowering::Lowering;
use crate::cuda::kernels::{Family, THREADS};
use crate::graph::Op;
use crate::program::Step;

impl Lowering<'_> {
    pub fn move_rows(&mut self, step: &Step, op: Op) {
        let [source, indices, result] = [step.reads[0], step.reads[1], step.writes[0]].map(|id| self.value(id));
        let arguments = self
            .grid(step.axes, result.shape.size().div_ceil(THREADS))
            .numbers([result.shape.rows, result.shape.cols, source.shape.rows])
            .read(source)
            .read(indices)
            .write(result);
        let name = if op == Op::Gather { "gather_rows" } else { "scatter_rows" };
        self.launch(Family::Sequences.kernel(name), 0, arguments);
    }

    pub fn attend(&mut self, step: &Step, op: Op) {
        let operands = Vec::from_iter(step.reads.iter().map(|&id| self.value(id)));
        let result = self.value(step.writes[0]);
        let (rows, width, means) = (result.shape.rows, operands[0].shape.cols, operands[2].shape.cols - 1);
        let shared = |lowering: &Self| {
            let sizes =
                lowering.grid(step.axes, rows.div_ceil(THREADS)).numbers([rows, width, means, operands[3].shape.rows]);
            operands.iter().fold(sizes, |arguments, &operand| arguments.read(operand))
        };
        if op == Op::Attend {
            self.launch(Family::Sequences.kernel("attend"), 0, shared(self).write(result));
            return;
        }
        let summaries = self.temporary((rows, 2), step.axes);
        self.launch(Family::Sequences.kernel("summarise_attention"), 0, shared(self).write(summaries));
        self.launch(Family::Sequences.kernel("attend_adjoint"), 0, shared(self).read(summaries).write(result));
    }
}
