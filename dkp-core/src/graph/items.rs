//! A column of sequences or images, as a branch of a model graph.

use super::chosen::ChosenColumns;
use crate::{Context, Gram, Input, Layer, Layout, TokenRows};

impl Context {
    /// What the rows of the batch stand for. That is the data's layout, or inside a branch that of its column.
    pub fn layout(&self) -> Layout {
        self.branch.get().unwrap_or(self.signature.layout())
    }

    /// Whether the inducing points are training rows, as they are under the `exact` and `sites` read-outs.
    pub fn has_rows_as_points(&self) -> bool {
        self.every_row_induces.get() || self.conditions_on_rows()
    }
}

impl ChosenColumns {
    /// The Gram matrix that a chain of `input` and `layers` makes of the sequences or images in the column, for a node that
    /// [takes those](super::ModelNode::takes_items). It has inducing points of its own, and no joint block.
    pub fn through(&self, input: &dyn Input, layers: &[Box<dyn Layer>], cx: &Context) -> Gram {
        let (mut batch, outer_tokens) = (self.select(self.rows), cx.token_rows.get());
        let mut layout = self.inputs().first().and_then(|first| first.items()).unwrap_or(cx.signature.layout());
        if self.inputs().iter().all(|input| input.is_unknown()) {
            // With no data, items are made up from each row's number.
            let example = input.example();
            layout = example.layout();
            batch = (batch.columns(0..1).less_than(0.5) + 1.0).broadcast((batch.rows(), example.inputs()));
            cx.token_rows.set(layout.token_columns().map(|length| TokenRows::padded(batch, length)));
        }
        let are_items = layout.positions().or(layout.token_columns()).is_some();
        cx.require(are_items, "a branch reads a column of sequences or of images; say which column holds those");

        let outer = cx.branch.replace(Some(layout));
        let gram = cx.without_units(|cx| cx.scope("input", |cx| input.forward(batch, cx)).through(layers, cx));
        cx.branch.set(outer);
        cx.token_rows.set(outer_tokens);
        cx.require(gram.layout() == Layout::Points, "a branch must end with a row for each item; add a pooling layer");
        gram
    }
}
