//! What dkp's own front ends share. It is no part of the public API, and may change in any release.

pub use dkp_core::wording;
