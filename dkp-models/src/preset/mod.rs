//! The models of the papers, by name. A [`Preset`] holds the choices, and each family has a recipe that builds from them.

mod choices;
mod family;
mod graphs;
mod images;
mod sequences;
mod tables;
mod whole_graphs;

pub use choices::Preset;
pub(crate) use choices::{GraphShape, ImageTable, Reading, SequenceForm, TableShape};
pub use family::Family;

use dkp_auto::table::check_depth;
use dkp_core::{Error, Model, Result};

impl Preset {
    /// The model.
    pub fn build(self) -> Result<Model> {
        self.depth.map_or(Ok(()), check_depth)?;
        if self.full_rank && matches!(self.family, Family::ConvDkm | Family::GraphDkm | Family::TransformerDkm) {
            return Err(Error::Model(format!("a {} has no full-rank form", self.family)));
        }
        let builder = match self.family {
            Family::Gp | Family::Nngp | Family::Dgp | Family::Dwp | Family::Diwp | Family::Dkm => self.table_model()?,
            Family::ConvDkm => self.conv_dkm()?,
            Family::GraphDkm => self.graphs.map_or_else(|| self.graph_dkm(), |shape| self.whole_graph_dkm(shape)),
            Family::TransformerDkm => self.transformer_dkm(),
        };
        builder.likelihood(self.likelihood).build()
    }
}
