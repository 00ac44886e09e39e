//! Random draws, by `noise.cu`.

use super::launch::Argument;
use super::lowering::Lowering;
use crate::cuda::kernels::{Family, THREADS};
use crate::program::Step;

impl Lowering<'_> {
    /// A step with an operand draws from Gamma distributions with those shapes.
    pub fn draw_noise(&mut self, step: &Step, name: u64) {
        let shapes = step.reads.first().map(|&id| self.value(id));
        let result = self.value(step.writes[0]);
        let (entries, is_by_entry) = (result.shape.size(), self.program.noise_by_entry);
        let arguments = self
            .grid(step.axes, if is_by_entry { entries.div_ceil(THREADS) } else { 1 })
            .header()
            .with([Argument::Number(name)])
            .numbers([entries, is_by_entry.into(), self.program.exact_gradients.into()])
            .numbers(self.program.noise_origin(step.writes[0]))
            .read(shapes.unwrap_or(result))
            .write(result);
        let name = if shapes.is_some() { "draw_gamma" } else { "draw_normal" };
        self.launch(Family::Noise.kernel(name), 0, arguments);
    }
}
