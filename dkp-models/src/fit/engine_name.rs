//! The names of the engines.

use dkp_core::{Error, Result};
use serde::{Deserialize, Serialize};
use std::str::FromStr;

/// The engine that a fit uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum EngineName {
    /// `vi`: variational inference, which takes any model.
    Vi,
    /// `dkm`: the DKM objective, which takes point estimates only.
    Dkm,
    /// `nuts`: exact sampling, for a small table.
    Nuts,
}

impl FromStr for EngineName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let unknown = |_| Error::Setting(format!("there is no engine `{text}`; use vi, dkm or nuts"));
        serde_json::from_value(text.into()).map_err(unknown)
    }
}
