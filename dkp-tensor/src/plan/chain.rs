//! Compiles a group of element-wise nodes into register code.

use super::Users;
use super::fuse::is_reduction;
use crate::Shape;
use crate::band::Band;
use crate::graph::{Id, Node, Op};
use crate::ops::{Binary, Unary};

/// Code that runs on every entry of `domain`; reads of a smaller shape are broadcast.
#[derive(Clone, Debug)]
pub(crate) struct Chain {
    pub domain: Shape,
    pub instructions: Vec<Instruction>,
    pub registers: usize,
    /// Whether zeros may stand for what lies above the diagonal.
    pub lower_only: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction {
    pub code: Code,
    /// Unused places repeat the first.
    pub operands: [Slot; 3],
    pub result: Slot,
}

impl Instruction {
    pub fn used_operands(&self) -> &[Slot] {
        let count = match self.code {
            Code::Copy | Code::Unary(_) | Code::Mask(_) | Code::Reduce(_) => 1,
            Code::Binary(_) | Code::Product { .. } => 2,
            Code::MulAdd | Code::Select => 3,
        };
        &self.operands[..count]
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Code {
    Copy,
    Unary(Unary),
    Binary(Binary),
    /// a b + c
    MulAdd,
    Select,
    Mask(Band),
    Reduce(Reduction),
    /// The entry of A B or A Bᵀ, for two thin matrices that are read and not broadcast; zero outside `band`.
    Product {
        inner: u8,
        transpose_right: bool,
        band: Band,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reduction {
    Sum,
    RowSums,
    ColumnSums,
    RowMax,
    /// Σ (x − x), which is zero or NaN.
    FiniteCheck,
}

/// An index into the step's reads, its writes, or the chain's registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Slot {
    Read(usize),
    Write(usize),
    Register(usize),
}

/// An instruction whose values are still known by their nodes.
struct Line {
    result: Id,
    code: Code,
    operands: Vec<Id>,
}

impl Chain {
    /// The code for `members`, which are in ascending order, with the nodes that it reads and writes.
    pub(super) fn compile(nodes: &[Node], users: &Users, members: &[Id]) -> (Self, Vec<Id>, Vec<Id>) {
        let is_inside = |id: Id| members.binary_search(&id).is_ok();
        let escapes = |id: Id| users.is_root[id] || users.of[id].iter().any(|&user| !is_inside(user));
        let writes: Vec<Id> = members.iter().copied().filter(|&id| escapes(id)).collect();
        let is_private = |id: Id| is_inside(id) && users.of[id].len() == 1 && !escapes(id);
        let lines = lines(nodes, members, is_private);

        let mut reads: Vec<Id> = Vec::new();
        // The node that each register holds.
        let mut registers: Vec<Option<Id>> = Vec::new();
        let mut instructions = Vec::with_capacity(lines.len());
        for (index, line) in lines.iter().enumerate() {
            let written = |id: Id| writes.iter().position(|&write| write == id).map(Slot::Write);
            let mut slot = |operand: Id| {
                let held = registers.iter().position(|&id| id == Some(operand)).map(Slot::Register);
                written(operand).or(held).unwrap_or_else(|| Slot::Read(position_or_push(&mut reads, operand)))
            };
            let operands = [0, 1, 2].map(|position| slot(*line.operands.get(position).unwrap_or(&line.operands[0])));

            let is_needed_later = |id: &Id| lines[index + 1..].iter().any(|later| later.operands.contains(id));
            for register in &mut registers {
                *register = register.filter(is_needed_later);
            }
            let result = written(line.result).unwrap_or_else(|| {
                let free = position_or_push(&mut registers, None);
                registers[free] = Some(line.result);
                Slot::Register(free)
            });
            instructions.push(Instruction { code: line.code, operands, result });
        }

        let first = &nodes[members[0]];
        let domain = if is_reduction(first.op) { nodes[first.operands[0]].shape } else { first.shape };
        (Self { domain, instructions, registers: registers.len(), lower_only: false }, reads, writes)
    }

    /// Whether a write may share memory with a read of the chain's shape: each entry is read before it is written.
    pub fn may_overwrite(&self, read: usize, write: usize) -> bool {
        let is_writer = |instruction: &Instruction| instruction.result == Slot::Write(write);
        let Some(writer) = self.instructions.iter().position(is_writer) else { return false };
        let is_reader = |instruction: &Instruction| instruction.operands.contains(&Slot::Read(read));
        let is_read_later = self.instructions[writer + 1..].iter().any(is_reader);
        !is_read_later && !matches!(self.instructions[writer].code, Code::Reduce(_))
    }
}

/// A line for each member, except that a multiplication which only an addition uses becomes part of that.
fn lines(nodes: &[Node], members: &[Id], is_private: impl Fn(Id) -> bool) -> Vec<Line> {
    let is_private_multiplication = |id: Id| nodes[id].op == Op::Binary(Binary::Mul) && is_private(id);
    let mut lines: Vec<Line> = Vec::new();
    for &id in members {
        let node = &nodes[id];
        let merged = node.operands.iter().position(|&operand| is_private_multiplication(operand));
        if let (Op::Binary(Binary::Add), Some(position)) = (node.op, merged) {
            let multiplication = node.operands[position];
            let mut operands = nodes[multiplication].operands.clone();
            operands.push(node.operands[1 - position]);
            lines.retain(|line| line.result != multiplication);
            lines.push(Line { result: id, code: Code::MulAdd, operands });
        } else {
            lines.push(Line { result: id, code: code(node, nodes), operands: node.operands.clone() });
        }
    }
    lines
}

fn position_or_push<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|other| *other == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

fn code(node: &Node, nodes: &[Node]) -> Code {
    match node.op {
        Op::Unary(function) => Code::Unary(function),
        Op::Binary(binary) => Code::Binary(binary),
        Op::Select => Code::Select,
        Op::Mask(band) => Code::Mask(band),
        Op::Product(form) => {
            let inner = nodes[node.operands[0]].shape.cols as u8;
            Code::Product { inner, transpose_right: form.transpose_right, band: node.band }
        }
        Op::FiniteCheck => Code::Reduce(Reduction::FiniteCheck),
        Op::RowMax => Code::Reduce(Reduction::RowMax),
        Op::Sum if node.shape == Shape::SCALAR => Code::Reduce(Reduction::Sum),
        Op::Sum if node.shape.cols == 1 => Code::Reduce(Reduction::RowSums),
        Op::Sum => Code::Reduce(Reduction::ColumnSums),
        _ => Code::Copy,
    }
}
