//! Records a model as far as the Gram matrix that its output takes.

use super::chosen::find;
use super::order::Step;
use super::{ChosenColumns, Component, Entry, InputColumn, ModelNode};
use crate::{Constraint, Context, Field, Gram, Model, TargetScaling, Var, limits};
use std::collections::HashSet;

const DEFAULT_INDUCING: usize = 100;

impl Model {
    /// Whether the model is a graph of named nodes, and not a chain.
    pub fn is_graph(&self) -> bool {
        !self.nodes.is_empty()
    }

    /// Whether one of its nodes chooses an input or a column by this name.
    pub fn names_column(&self, name: &str) -> bool {
        let category = name.split_once('=').map(|(_, category)| category);
        let mut categories = self.nodes.0.iter().filter_map(Entry::node).flat_map(|node| node.named_categories());
        self.named_columns().iter().any(|named| *named == name) || categories.any(|named| Some(&**named) == category)
    }

    /// Each node that is no layer, with its name.
    pub fn nodes(&self) -> impl Iterator<Item = (&str, &dyn ModelNode)> {
        self.nodes.0.iter().filter_map(|entry| Some((entry.name.as_str(), entry.node()?)))
    }

    /// Whether a node takes this column to say which [group](ModelNode::groups_rows) a row is in.
    pub fn groups_by(&self, column: &str) -> bool {
        self.nodes()
            .any(|(_, node)| node.groups_rows() && node.columns().into_iter().flatten().any(|name| name == column))
    }

    /// Whether the column of this name can come as [codes](Field::as_codes): if every part of the model that reads the
    /// column takes them, and the model has no inducing rows for its read-out, since those are of no category.
    pub fn takes_codes_in(&self, column: &str) -> bool {
        let is_input = |name: &String| name.strip_prefix(column).is_some_and(|rest| rest.starts_with('='));
        let suits = |entry: &Entry| {
            let Some(names) = entry.columns() else { return true };
            let reads_it = names.is_empty() || names.iter().any(|name| name == column);
            let is_further = entry.further_columns().iter().any(|name| name == column || is_input(name));
            !is_further
                && !names.iter().any(is_input)
                && (!reads_it || entry.node().is_some_and(|node| node.takes_codes()))
        };
        let tells_codes_apart =
            self.conditioning().is_some() || self.has_own_points() || self.every_row && self.groups_by(column);
        tells_codes_apart && self.output.mean.is_none() && self.nodes.0.iter().all(suits)
    }

    /// Whether every node that reads columns has [points of its own](ModelNode::has_own_points).
    fn has_own_points(&self) -> bool {
        let mut readers = self.nodes.0.iter().filter(|entry| entry.columns().is_some());
        self.is_graph() && readers.all(|entry| entry.node().is_some_and(|node| node.has_own_points()))
    }

    /// The Gram matrix at the end of the chain or the graph.
    pub(crate) fn last_gram(&self, batch: Var, cx: &Context) -> Gram {
        cx.parameter_specs.replace(self.parameters.clone());
        cx.lay_out_tokens(batch);
        let recorded = self.check_form().and_then(|()| match &self.input {
            Some(input) => Ok(cx.scope("input", |cx| cx.expose(input.forward(batch, cx))).through(&self.layers, cx)),
            None => self.record_graph(batch, cx),
        });
        recorded.unwrap_or_else(|fault| {
            let placeholder = Var::invalid(fault);
            Gram::new(placeholder, placeholder, placeholder)
        })
    }

    /// The names of the only columns that the model reads; `None` if some part of it reads them all.
    pub fn columns_read(&self) -> Option<Vec<&String>> {
        let node_reads_all = self.nodes.0.iter().any(|entry| entry.columns().is_some_and(<[String]>::is_empty));
        (self.is_graph() && !node_reads_all && self.output.mean.is_none()).then(|| self.named_columns())
    }

    /// The columns that the nodes name, each once, in the order of the nodes.
    pub fn named_columns(&self) -> Vec<&String> {
        let mut seen = HashSet::new();
        let names = self
            .nodes
            .0
            .iter()
            .flat_map(|entry| entry.columns().unwrap_or_default().iter().chain(entry.further_columns()));
        names.filter(|&name| seen.insert(name)).collect()
    }

    fn check_form(&self) -> Result<(), String> {
        let has_chain = self.input.is_some() || !self.layers.is_empty();
        let has_own_rows = self.inducing.is_some() || self.every_row;
        let fault = match (self.is_graph(), self.input.is_some()) {
            (true, _) if has_chain => "a model has either `nodes`, or an `input` with `layers`; make them all nodes",
            (false, false) => "the model has no `input` and no `nodes`; give it one or the other",
            _ if self.conditioning().is_some() && self.every_row => {
                "this read-out takes the training rows by itself; remove `every_row`"
            }
            (false, true) if self.conditioning().is_some() => {
                "output.readout: it conditions on training rows, which needs a model of `nodes`; make the input one"
            }
            (false, true) if has_own_rows => "a chain's `inducing` and `every_row` are settings of its `input`",
            (false, true) if !self.output.from.is_empty() => "output: a chain has no nodes for `from` to name",
            (false, true) if self.stopping.is_some() => "`stopping` needs a model of `nodes`; make the input one",
            _ if self.has_own_points() && (has_own_rows || self.conditioning().is_some()) => {
                "the nodes have points of their own, so the model takes no `inducing`, no `every_row` and no read-out on rows"
            }
            _ if self.mixes_functionals() => {
                "the rows are derivatives of f, so the model can only be a sum of such nodes under a linear kernel, with no mean function, \
                 no `stopping` and no centred targets"
            }
            _ if self.inducing.is_some() && self.every_row => "give either `inducing` or `every_row`, not both",
            _ => return Ok(()),
        };
        Err(fault.to_owned())
    }

    /// Whether some nodes take the rows as linear functions of f, and some other part of the model as its values.
    fn mixes_functionals(&self) -> bool {
        let is_linear = |entry: &Entry| entry.node().is_some_and(|node| node.observes_functionals() || node.is_sum());
        let has_other_part =
            self.output.mean.is_some() || self.stopping.is_some() || self.targets == Some(TargetScaling::Standardised);
        self.nodes().any(|(_, node)| node.observes_functionals())
            && (has_other_part || !self.output.kernel.is_linear() || !self.nodes.0.iter().all(is_linear))
    }

    fn record_graph(&self, batch: Var, cx: &Context) -> Result<Gram, String> {
        let steps = self.steps()?;
        let inputs = self.inputs(cx)?;
        let chosen = steps.iter().map(|step| choose_columns(step, &inputs)).collect::<Result<Vec<_>, _>>()?;
        if let Some(unread) = inputs
            .iter()
            .find(|input| input.items().is_some())
            .filter(|_| !self.nodes().any(|(_, node)| node.takes_items()))
        {
            return Err(format!(
                "no node reads the sequences or images in `{}`; add a `branch`, or use the default model",
                unread.field()
            ));
        }
        let speeds = inducing_steps(&steps, &chosen, &inputs);
        cx.trace.borrow_mut().pins_start_rows = pins_rows(&speeds, &inputs);
        let inducing = self.inducing_rows(&speeds, &inputs, cx);

        let is_held = cx.is_held.filter(|_| self.stopping.is_some());
        let held = is_held.map_or(batch, |is_held| is_held.select(within_range(batch, &inputs), batch));

        let terms = if self.output.kernel.is_identity() { self.terms() } else { Vec::new() };
        let mut grams: Vec<Gram> = Vec::new();
        for (Step { entry, sources }, [positions, further]) in steps.iter().zip(chosen) {
            let from = Vec::from_iter(sources.iter().map(|&source| grams[source]));
            let rows = if entry.node().is_some_and(|node| node.is_periodic()) { batch } else { held };
            let columns = ChosenColumns::new(inducing, rows, &inputs, positions).with_further(&inputs, further);
            let copies = terms.iter().find(|(name, _)| *name == entry.name).map(|&(_, copies)| copies);
            let unit = self.variance_unit(cx).zip(copies).map(|(unit, copies)| unit * copies);
            let forward = |cx: &Context| match &entry.component {
                Component::Layer(layer) => layer.forward(&from[0], cx),
                Component::Node(node) => node.forward(&from, &columns, cx),
            };
            grams.push(cx.scope(&entry.name, |cx| cx.expose(cx.with_variance_unit(unit, forward))));
        }
        let last = steps.iter().position(|step| self.output.from.contains(&step.entry.name));
        Ok(grams[last.unwrap_or(grams.len() - 1)])
    }

    /// Every node after its sources.
    pub(super) fn steps(&self) -> Result<Vec<Step<'_>>, String> {
        self.nodes.in_order(&self.output.from, self.output.other_nodes())
    }

    /// The data's inputs. With no data, they are the named columns and then numbered ones.
    fn inputs(&self, cx: &Context) -> Result<Vec<InputColumn>, String> {
        let (known, count) = (&cx.signature().columns, cx.signature().inputs());
        if known.len() == count {
            return Ok(known.clone());
        }
        let named = self.named_columns();
        if !known.is_empty() || named.len() > count {
            return Err(format!("the nodes name {} column(s), but there are {count} input(s)", named.len()));
        }
        let name = |index: usize| named.get(index).map_or_else(|| format!("#{}", index + 1), |&name| name.clone());
        Ok((0..count).map(|index| InputColumn::unknown(name(index))).collect())
    }

    /// The rows that all branches share, in standardised units.
    fn inducing_rows(&self, steps: &[f64], inputs: &[InputColumn], cx: &Context) -> Var {
        if self.has_own_points() {
            return Var::full((1, inputs.len()), 0.0);
        }
        if self.every_row || cx.is_sampled() {
            return cx.training_inputs("inducing");
        }
        // A learned row is of no category that comes as a code, and holds no sequence or image.
        let is_blank = |input: &InputColumn| input.is_code() || input.items().is_some();
        let without_codes = |rows: Var| match inputs.iter().any(is_blank) {
            true => {
                Var::from_fn((1, inputs.len()), |_, input| is_blank(&inputs[input]).into()).select(Field::NO_CODE, rows)
            }
            false => rows,
        };
        let learned = |count: usize| {
            cx.scale_steps("inducing", Var::from_fn((1, steps.len()), |_, input| steps[input]));
            let start = without_codes(cx.start_inputs(cx.size("inducing", count, limits::INDUCING)));
            without_codes(cx.parameter("inducing", Constraint::Real, start))
        };
        if self.conditioning().is_none() {
            return learned(self.inducing.unwrap_or(DEFAULT_INDUCING));
        }
        let (own, block) = (self.inducing.map(learned), self.block(cx).inputs);
        cx.own_inducing.set(Some(own.map_or(0, Var::rows)));
        own.map_or(block, |own| own.t().beside(block.t()).t())
    }
}

/// `rows`, with each number moved to the nearest place in its training range.
fn within_range(rows: Var, inputs: &[InputColumn]) -> Var {
    let row_of =
        |entry: &dyn Fn(&InputColumn) -> f64| Var::from_fn((1, inputs.len()), |_, input| entry(&inputs[input]));
    let clamped = rows.max(row_of(&|input| input.range().0)).min(row_of(&|input| input.range().1));
    row_of(&|input| input.is_continuous().into()).select(clamped, rows)
}

/// The places of the inputs that a node reads, and of those that it reads in a further role.
fn choose_columns(Step { entry, .. }: &Step<'_>, inputs: &[InputColumn]) -> Result<[Vec<usize>; 2], String> {
    let Some((node, names)) = entry.node().zip(entry.columns()) else { return Ok(Default::default()) };
    let located = |fault: String| format!("node `{}`: {fault}", entry.name);
    let [mut own, further] =
        [find(names, inputs).map_err(located)?, find(node.further_columns(), inputs).map_err(located)?];
    if names.is_empty() {
        let wants_items = node.takes_items() && inputs.iter().any(|input| input.items().is_some());
        own.extend(
            (0..inputs.len())
                .filter(|&at| if wants_items { inputs[at].items().is_some() } else { inputs[at].is_ordinary() }),
        );
    }
    match own.iter().chain(&further).find(|&&at| inputs[at].items().is_some() && !node.takes_items()) {
        Some(&at) => {
            Err(located(format!("`{}` holds sequences or images; read it with a `branch`", inputs[at].field())))
        }
        None => Ok([own, further]),
    }
}

/// How fast the inducing rows move along each input: as fast as every node that reads it allows.
fn inducing_steps(steps: &[Step<'_>], chosen: &[[Vec<usize>; 2]], inputs: &[InputColumn]) -> Vec<f64> {
    let mut slowest = vec![1.0_f64; inputs.len()];
    for (step, positions) in steps.iter().zip(chosen) {
        let Some(node) = step.entry.node() else { continue };
        for &position in positions.iter().flatten() {
            slowest[position] = slowest[position].min(node.inducing_step(&inputs[position])).max(0.0);
        }
    }
    slowest
}

/// Whether inducing rows that move at these `speeds` keep a number of their training row, or more than one of its categories.
fn pins_rows(speeds: &[f64], inputs: &[InputColumn]) -> bool {
    let pinned = Vec::from_iter(
        inputs.iter().zip(speeds).filter(|(input, speed)| **speed == 0.0 && !input.is_constant() && !input.is_code()),
    );
    pinned.iter().any(|(input, _)| input.is_continuous() || input.field() != pinned[0].0.field())
}
