//! What a model expects of an outcome.

use dkp_infer::Outlook;

/// One member's belief about one goal, at some rows.
pub struct Belief {
    /// The goal's place among all goals.
    pub goal: usize,
    /// The member's latent function at those rows.
    pub outlook: Outlook,
    /// Whether the member's target is the logarithm of the outcome.
    pub is_logarithmic: bool,
}

impl Belief {
    /// The outcome at one of the rows, if the latent function is `f` there.
    pub(crate) fn outcome(&self, row: usize, f: f64) -> f64 {
        let expected = self.outlook.expected(row, f);
        if self.is_logarithmic { expected.exp() } else { expected }
    }
}
