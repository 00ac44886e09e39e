//! The checks of the components that make Gram matrices.

use super::probe::{Bench, cholesky, ensure_same, scatter};
use super::rows::{self, BATCH};
use super::{Checked, Property, Violation, ensure, ensure_finite, reloaded};
use crate::{
    Adjacency, ChosenColumns, Constraint, Context, Gram, Input, InputColumn, Layer, Layout, Mode, ModelNode, Signature,
    Var,
};
use ndarray::{Array2, Axis, concatenate, s};
use std::cell::Cell;

const INDUCING: usize = 4;
const FEATURES: usize = 6;
const DRAWS: usize = 2_000;

/// Records the Gram matrix of a batch with these items.
type Maker<'a> = &'a dyn Fn(&[usize], &Context) -> Gram;

/// Checks an input on three rows of the shape of its [`example`](Input::example).
pub fn check_input(input: &(dyn Input + 'static)) -> Result<(), Violation> {
    let signature = input.example();
    let forward = |input: &dyn Input, items: &[usize], cx: &Context| {
        cx.scope("input", |cx| input.forward(rows::batch(items, cx), cx))
    };
    let loaded = reloaded(input)?;
    check(&signature, &|items, cx| forward(input, items, cx), &|items, cx| forward(&*loaded, items, cx))
}

/// Checks a layer on a Gram matrix of four inducing points and three independent rows.
pub fn check_layer(layer: &(dyn Layer + 'static)) -> Result<(), Violation> {
    check_layer_on(layer, Layout::Points)
}

/// [`check_layer`], on three images, on three sequences or on a graph of three nodes.
pub fn check_layer_on(layer: &(dyn Layer + 'static), layout: Layout) -> Result<(), Violation> {
    let forward = |layer: &dyn Layer, items: &[usize], cx: &Context| {
        let gram = cx.scope("input", |cx| cx.expose(made_up_gram(items, 0, cx)));
        cx.scope("layer", |cx| layer.forward(&gram, cx))
    };
    let signature = Signature::new(2 + layout.token_columns().unwrap_or(0), 1, INDUCING).with_layout(layout);
    let loaded = reloaded(layer)?;
    check(&signature, &|items, cx| forward(layer, items, cx), &|items, cx| forward(&*loaded, items, cx))
}

/// Checks a node of a model graph, on as few sources as it takes, and on a column of numbers between zero and one for each
/// that it names.
pub fn check_node(node: &(dyn ModelNode + 'static)) -> Result<(), Violation> {
    let names = match node.columns() {
        None => Vec::new(),
        Some([]) => vec!["first".to_owned(), "second".to_owned()],
        Some(names) => names.to_vec(),
    };
    let own = names.len();
    let inputs =
        Vec::from_iter(names.into_iter().chain(node.further_columns().iter().cloned()).map(InputColumn::unknown));
    let width = inputs.len().max(1);
    let forward = |node: &dyn ModelNode, items: &[usize], cx: &Context| {
        let source = |variant: usize| cx.scope(&format!("from.{variant}"), |cx| made_up_gram(items, variant, cx));
        let from = Vec::from_iter((0..*node.sources().start()).map(source));
        let inducing = Var::from_fn((INDUCING, width), |row, col| 0.5 + 0.35 * scatter(row, col));
        let inducing = cx.parameter("inducing", Constraint::Real, inducing);
        let rows = rows::inputs(items, width) * 0.35 + 0.5;
        let columns = ChosenColumns::new(inducing, rows, &inputs, (0..own).collect())
            .with_further(&inputs, (own..inputs.len()).collect());
        cx.scope("node", |cx| node.forward(&from, &columns, cx))
    };
    let loaded = reloaded(node)?;
    let signature = Signature::new(width, 1, INDUCING);
    check(&signature, &|items, cx| forward(node, items, cx), &|items, cx| forward(&*loaded, items, cx))
}

/// One of several Gram matrices, by its `variant`. The inducing features are parameters, so that their gradients are checked.
pub(super) fn made_up_gram(items: &[usize], variant: usize, cx: &Context) -> Gram {
    let layout = cx.signature().layout();
    let entry = |point: usize, feature: usize| 0.5 * scatter(point, variant * FEATURES + feature);
    let inducing = Var::from_fn((INDUCING, FEATURES), |i, j| entry(i, j) + f64::from(i == j));
    let count = items.len().saturating_mul(layout.positions().or(layout.token_columns()).unwrap_or(1));
    let rows = Var::from_fn((count, FEATURES), |row, j| match layout.token_columns() {
        // What the padding holds depends on the batch, and so must have no effect.
        Some(length) if row % length >= rows::tokens_in(items[row / length], length) => entry(900 + row, j),
        Some(length) => entry(100 + 10 * (row % length) + items[row / length], j),
        None => entry(100 + 10 * (row / items.len()) + items[row % items.len()], j),
    });
    rows::batch(items, cx);
    Gram::from_features(cx.parameter("features", Constraint::Real, inducing), rows, cx).with_layout(layout)
}

/// `ii`, `ti`, the diagonal of `tt`, and all of it if the matrix has that.
pub(super) fn blocks(gram: &Gram) -> Vec<Var> {
    [gram.ii(), gram.ti(), gram.tt()].into_iter().chain(gram.joint()).collect()
}

/// Checks the matrices that `make` records, and that `loaded` records the same ones.
fn check(signature: &Signature, make: Maker<'_>, loaded: Maker<'_>) -> Checked {
    let layout = signature.layout();
    let adjacency = Adjacency::new(BATCH.len(), [(0, 1), (1, 2)])?.in_graphs([0; BATCH.len()])?;
    let adjacency = layout.has_edges().then_some(&adjacency);
    let bench = |mode| Bench { signature: Some(signature), adjacency, ..Bench::new(mode) };
    let fragment = |cx: &Context| blocks(&make(&BATCH, cx));

    for mode in [Mode::Train, Mode::Marginal] {
        check_blocks(&bench(mode).values(&fragment)?)?;
    }
    if layout.can_split_rows() {
        rows::check_independence(bench(Mode::Marginal), &|items, cx| {
            let gram = make(items, cx);
            let by_item = |values: Var| match cx.token_rows().filter(|_| gram.layout().token_columns().is_some()) {
                Some(tokens) => tokens.sum(values * (tokens.positions() + 1.0)),
                None => values,
            };
            // The inducing block must not depend on the rows at all.
            vec![by_item(gram.ti()), by_item(gram.tt()), gram.ii().column_sums().broadcast((items.len(), gram.size()))]
        })?;
    }
    // Images, tokens and graphs are never drawn jointly.
    if layout == Layout::Points {
        check_joint(bench(Mode::Joint), make)?;
    }

    let with_penalties = |cx: &Context| [fragment(cx), vec![cx.total_penalty()]].concat();
    bench(Mode::Train).check_gradients(&with_penalties, true, Property::Gradients)?;
    let values = |make: Maker<'_>| bench(Mode::Train).values(&|cx| blocks(&make(&BATCH, cx)));
    ensure(values(loaded) == values(make), Property::Serde, "the loaded component gives other values")
}

/// Checks that the values of [`blocks`] are those of a Gram matrix.
pub(super) fn check_blocks(found: &[Array2<f64>]) -> Checked {
    ensure_finite(found, "an entry of the Gram matrix")?;
    let (ii, ti, tt) = (&found[0], &found[1], &found[2]);
    let detail = |a, b| format!("G_ii has {a} on one side of its diagonal, and {b} on the other");
    ensure_same(ii, ii.t(), Property::Symmetry, detail)?;
    if let Some(joint) = found.get(3) {
        let detail = |a, b| format!("a row has {a} in `tt`, but {b} in the joint block");
        ensure_same(tt, joint.diag(), Property::Diagonal, detail)?;
        let detail = "the whole matrix has a negative eigenvalue";
        return ensure(is_semi_definite(ii, ti, joint), Property::PositiveSemiDefiniteness, detail);
    }
    // Images have thousands of rows, of which a few will do.
    for row in (0..ti.nrows()).step_by(ti.nrows().div_ceil(50)) {
        let alone = |block: &Array2<f64>| block.slice(s![row..=row, ..]).to_owned();
        let detail = "the inducing points and one row together have a negative eigenvalue";
        ensure(is_semi_definite(ii, &alone(ti), &alone(tt)), Property::PositiveSemiDefiniteness, detail)?;
    }
    Ok(())
}

/// Whether the matrix with these blocks has no eigenvalue further below zero than rounding can take it.
pub(super) fn is_semi_definite(ii: &Array2<f64>, ti: &Array2<f64>, tt: &Array2<f64>) -> bool {
    let mut whole = concatenate![Axis(0), concatenate![Axis(1), *ii, ti.t()], concatenate![Axis(1), *ti, *tt]];
    let slack = 1e-8 * whole.diag().fold(1e-8, |most: f64, x| most.max(x.abs()));
    whole.diag_mut().mapv_inplace(|x| x + slack);
    cholesky(&whole).is_some()
}

/// Rows that are drawn jointly must make a Gram matrix, and each must be distributed as it is alone.
fn check_joint(bench: Bench<'_>, make: Maker<'_>) -> Checked {
    let has_joint = Cell::new(false);
    let found = bench.values(&|cx| {
        let gram = make(&BATCH, cx);
        has_joint.set(gram.joint().is_some());
        blocks(&gram)
    })?;
    ensure(has_joint.get(), Property::Recording, "it drops the joint block; see Gram::with_joint")?;
    check_blocks(&found)?;

    // Bounded values have a standard error even where the draws have no variance.
    let bounded = |cx: &Context| {
        let gram = make(&BATCH, cx);
        vec![gram.ti().columns(0..gram.size().min(INDUCING)).tanh(), gram.tt().tanh()]
    };
    let Some(gap) = bench.joint_gap(&bounded, DRAWS)? else { return Ok(()) };
    ensure(false, Property::Consistency, format_args!("a row's entries differ, by {gap}, when rows are drawn jointly"))
}
