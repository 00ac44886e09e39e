//! Models as graphs of named nodes, whose branches share one set of inducing rows.

mod alike;
mod chosen;
mod column;
mod drawing;
mod entry;
mod items;
mod node;
mod order;
mod record;
mod terms;

pub use chosen::ChosenColumns;
pub use column::{InputColumn, describe_columns};
pub(crate) use entry::{Component, Entry, Nodes};
pub use node::ModelNode;
