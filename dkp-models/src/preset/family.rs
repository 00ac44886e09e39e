//! The names of the presets.

use dkp_core::{Error, Result};
use std::fmt;
use std::str::FromStr;

/// The kinds of model that have a [`Preset`](crate::Preset).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Family {
    /// `gp`: a sparse Gaussian process, with no hidden layer.
    Gp,
    /// `nngp`: a GP whose kernel is that of an infinitely wide network.
    Nngp,
    /// `dgp`: a deep GP, with the prior of the deep Wishart process.
    Dgp,
    /// `dwp`: a deep Wishart process.
    Dwp,
    /// `diwp`: a deep inverse Wishart process.
    Diwp,
    /// `dkm`: a deep kernel machine.
    Dkm,
    /// `conv-dkm`: a convolutional deep kernel machine in the shape of ResNet-20, for images.
    ConvDkm,
    /// `graph-dkm`: a deep kernel machine with graph convolutions, for the nodes of a graph.
    GraphDkm,
    /// `transformer-dkm`: a deep kernel machine with attention, for sequences.
    TransformerDkm,
}

const NAMES: [(&str, Family); 9] = [
    ("gp", Family::Gp),
    ("nngp", Family::Nngp),
    ("dgp", Family::Dgp),
    ("dwp", Family::Dwp),
    ("diwp", Family::Diwp),
    ("dkm", Family::Dkm),
    ("conv-dkm", Family::ConvDkm),
    ("graph-dkm", Family::GraphDkm),
    ("transformer-dkm", Family::TransformerDkm),
];

impl Family {
    pub(crate) fn all() -> [Self; 9] {
        NAMES.map(|(_, family)| family)
    }
}

impl FromStr for Family {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let unknown =
            || Error::Model(format!("there is no preset `{text}`; use {}", NAMES.map(|(name, _)| name).join(", ")));
        NAMES.iter().find(|(name, _)| *name == text).map(|&(_, family)| family).ok_or_else(unknown)
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES.iter().find(|(_, family)| family == self).map_or("", |(name, _)| name))
    }
}
