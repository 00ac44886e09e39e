//! The trait of a model graph's own kinds of node.

use super::{ChosenColumns, InputColumn};
use crate::{Context, Gram};
use dyn_clone::DynClone;
use std::fmt::Debug;
use std::ops::RangeInclusive;

/// Makes a Gram matrix from some of the data's columns, from the Gram matrices of other nodes, or from both.
///
/// A node that maps one Gram matrix to the next is a [`Layer`](crate::Layer), and needs no more than that.
///
/// ```
/// use dkp_core::{ChosenColumns, Context, Gram, ModelNode};
///
/// /// G = ln x · ln y, for positive columns.
/// #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
/// struct Logarithms {
///     columns: Vec<String>,
/// }
///
/// #[typetag::serde(name = "logarithms")]
/// impl ModelNode for Logarithms {
///     fn columns(&self) -> Option<&[String]> {
///         Some(&self.columns)
///     }
///
///     fn forward(&self, _from: &[Gram], columns: &ChosenColumns, cx: &Context) -> Gram {
///         columns.gram_of_raw(|x| x.max(1e-12).ln(), cx)
///     }
/// }
/// ```
#[typetag::serde(tag = "type")]
pub trait ModelNode: Debug + DynClone + Send + Sync {
    /// The node's Gram matrix, from those of the nodes that its `from` names, in that order, and from its `columns`.
    fn forward(&self, from: &[Gram], columns: &ChosenColumns, cx: &Context) -> Gram;

    /// The names of the columns that it reads, if it reads any. An empty list stands for all of them.
    fn columns(&self) -> Option<&[String]> {
        None
    }

    /// The names of columns that it reads in another role, which it gets from [`ChosenColumns::further`].
    fn further_columns(&self) -> &[String] {
        &[]
    }

    /// The categories that it knows by name. A model that is saved without its rows never hashes those.
    fn named_categories(&self) -> &[String] {
        &[]
    }

    /// How many nodes its `from` may name. By default that is none if it reads columns, and otherwise two or more.
    fn sources(&self) -> RangeInclusive<usize> {
        if self.columns().is_some() { 0..=0 } else { 2..=usize::MAX }
    }

    /// How fast the inducing rows may move along one of its columns, as a multiple of the learning rate. The smallest
    /// answer of any node holds, and zero keeps them on the training rows where they start.
    fn inducing_step(&self, _column: &InputColumn) -> f64 {
        1.0
    }

    /// Whether its inducing points are its own, and no rows. It then reads only the [values](ChosenColumns::values) of the data's. A graph
    /// in which all nodes that read columns say so has no inducing rows.
    fn has_own_points(&self) -> bool {
        false
    }

    /// Whether it reads categories that come as [codes](crate::Field::as_codes), through [`ChosenColumns::with_codes`].
    fn takes_codes(&self) -> bool {
        false
    }

    /// Whether its columns say which group a row is in, and it is linear in any [further](Self::further_columns) ones. Such columns come
    /// as codes wherever the model takes those, however few their categories.
    fn groups_rows(&self) -> bool {
        false
    }

    /// Whether its column holds sequences or images, which it reads by [`ChosenColumns::through`].
    fn takes_items(&self) -> bool {
        false
    }

    /// Whether its rows are linear functions of f, such as derivatives. Only sums of such nodes can then stand beside it.
    fn observes_functionals(&self) -> bool {
        false
    }

    /// Whether it repeats along its columns, and so goes on even where a model's trends [stop](crate::ModelBuilder::stopping).
    fn is_periodic(&self) -> bool {
        false
    }

    /// Whether its Gram matrix is the plain sum of its sources', so that each of those can be predicted by itself.
    fn is_sum(&self) -> bool {
        false
    }
}

crate::boxed_component!(ModelNode);
