//! What one model has learned, as a node of another.

use dkp_core::{FrozenGram, Result};
use dkp_infer::Fitted;
use dkp_kernels::nodes::Frozen;

/// Takes a learned Gram matrix out of a fitted model.
pub trait Freeze {
    /// The node that gives the Gram matrix at `path`, such as `hidden1` or `layers.0`. Of a mixture, it is that of the first member
    /// which has one there. It reads the same columns, scales them as this model did, and learns nothing more.
    fn frozen(&self, path: &str) -> Result<Frozen>;
}

impl Freeze for Fitted {
    fn frozen(&self, path: &str) -> Result<Frozen> {
        let of_member = |member: &Fitted| {
            let gram = FrozenGram::new(member.model(), member.signature(), member.parameters(), path)?;
            let frozen_paths = member.parameters().frozen_paths();
            let holds_rows = member.description().has_rows_among_parameters(&frozen_paths, self.summary().steps > 0);
            Frozen::new(gram, member.schema(), holds_rows)
        };
        of_member(self).or_else(|error| self.members().find_map(|(_, member)| of_member(&member).ok()).ok_or(error))
    }
}
