//! From a recorded graph to a [`Program`]. Nothing here knows of a device or a precision.

mod chain;
mod fuse;
mod totals;
mod triangles;
mod users;

pub(crate) use chain::{Chain, Code, Instruction, Reduction, Slot};

use crate::graph::{Graph, Id, Op};
use crate::{Axis, Error, Program, Result, Var, state};
use users::Users;

/// Plans the computation of `outputs`, and of the graph's states and requirements.
pub(crate) fn plan(mut graph: Graph, outputs: &[Var], streaming: bool) -> Result<Program> {
    if outputs.iter().any(|output| output.serial != graph.serial) {
        return Err(Error::Invalid { place: String::new(), message: crate::var::FOREIGN.into() });
    }
    state::settle(&mut graph);
    let mut program = unplanned(graph, outputs);
    drop_aliases(&mut program);

    let users = Users::new(&program.nodes, &program.roots());
    totals::check_order(&program, &users)?;
    program.outer = outer_axis(&program, &users, streaming);
    program.can_run_in_parts = can_run_in_parts(&program, &users);

    // An axis with one instance would only keep steps from fusing. A streaming program needs its chunks kept apart.
    if program.extents.draws == 1 {
        totals::drop_axis(&mut program.nodes, Axis::Draw);
    }
    if program.extents.chunks == 1 && !streaming {
        totals::drop_axis(&mut program.nodes, Axis::Chunk);
    }
    drop_aliases(&mut program);
    let users = Users::new(&program.nodes, &program.roots());
    program.outer = outer_axis(&program, &users, streaming);

    let nodes = totals::with_thin_products_deferred(&program, &users);
    let users = Users::new(&nodes, &program.roots());
    program.steps = fuse::steps(&nodes, &program.origins, &users);
    triangles::narrow(&nodes, &users, &mut program.steps);
    Ok(program)
}

/// The program with no steps yet.
fn unplanned(graph: Graph, outputs: &[Var]) -> Program {
    let mut outputs: Vec<(Id, Id)> = outputs.iter().map(|output| (output.id, output.id)).collect();
    outputs.sort_unstable();
    let random = graph.nodes.iter().enumerate().filter(|(_, node)| matches!(node.op, Op::Normal(_) | Op::Gamma(_)));
    Program {
        noise_axes: random.map(|(id, node)| (id, node.axes)).collect(),
        serial: graph.serial,
        nodes: graph.nodes,
        origins: graph.origins,
        tables: graph.tables,
        sparse: graph.sparse,
        labels: graph.labels,
        extents: graph.extents,
        exact_gradients: graph.exact_gradients,
        noise_by_entry: graph.noise_by_entry,
        earlier: graph.earlier,
        outer: Axis::Chunk,
        can_run_in_parts: false,
        steps: Vec::new(),
        outputs,
        states: graph.states,
        requirements: graph.requirements,
    }
}

/// Points every user of an alias at the node that holds its value.
fn drop_aliases(program: &mut Program) {
    let mut holders: Vec<Id> = Vec::with_capacity(program.nodes.len());
    for (id, node) in program.nodes.iter_mut().enumerate() {
        for operand in &mut node.operands {
            *operand = holders[*operand];
        }
        holders.push(if node.op.is_alias() { node.operands[0] } else { id });
    }
    for (_, holder) in &mut program.outputs {
        *holder = holders[*holder];
    }
}

fn outer_axis(program: &Program, users: &Users, streaming: bool) -> Axis {
    let varies_by_draw = users.live().any(|id| program.nodes[id].axes.contains(Axis::Draw));
    if varies_by_draw && !streaming { Axis::Draw } else { Axis::Chunk }
}

/// Whether all the work is done either before the chunks or for one of them.
fn can_run_in_parts(program: &Program, users: &Users) -> bool {
    let waits_for_all = |id: Id| {
        let node = &program.nodes[id];
        matches!(node.op, Op::Total(_)) && !node.axes.contains(Axis::Chunk)
    };
    program.outer == Axis::Chunk && !users.live().any(waits_for_all) && !program.replaces_states()
}
