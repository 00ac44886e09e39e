//! The kernel that changes nothing.

use dkp_core::{Context, Kernel, Pair, Var};

dkp_core::settings! {
    /// k = x·y, with no variance of its own. As the output kernel of a sum, it leaves each term's variance in the target's units.
    pub struct Identity {}
}

#[typetag::serde(name = "dkp.identity")]
impl Kernel for Identity {
    fn eval(&self, pair: &Pair, _cx: &Context) -> Var {
        pair.xy()
    }

    fn is_linear(&self) -> bool {
        true
    }

    fn is_identity(&self) -> bool {
        true
    }
}
