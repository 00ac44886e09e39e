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
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Slot {
    Read(usize),
    Write(usize),
    Register(usize),
}

impl Chain {
    /// Whether a write may share memory with a read of the chain's shape: each entry is read before it is written.
    pub fn may_overwrite(&self, read: usize, write: usize) -> bool {
        let is_writer = |instruction: &Instruction| instruction.result == Slot::Write(write);
        let Some(writer) = self.instructions.iter().position(is_writer) else { return false };
        let is_reader = |instruction: &Instruction| instruction.operands.contains(&Slot::Read(read));
        let is_read_later = self.instructions[writer + 1..].iter().any(is_reader);
        !is_read_later && !matches!(self.instructions[writer].code, Code::Reduce(_))
    }

    /// The code for `members`, which are in ascending order, with the nodes that it reads and writes.
    pub(super) fn compile(nodes: &[Node], users: &Users, members: &[Id]) -> (Self, Vec<Id>, Vec<Id>) {
        let inside = |id: Id| members.binary_search(&id).is_ok();
        let escapes = |id: Id| users.is_root[id] || users.of[id].iter().any(|&user| !inside(user));
        let writes: Vec<Id> = members.iter().copied().filter(|&id| escapes(id)).collect();

        let mut lines: Vec<(Id, Code, Vec<Id>)> = Vec::new();
        for &id in members {
            let node = &nodes[id];
            let private_product = |&position: &usize| {
                let term = node.operands[position];
                nodes[term].op == Op::Binary(Binary::Mul) && inside(term) && users.of[term].len() == 1 && !escapes(term)
            };
            match (node.op == Op::Binary(Binary::Add)).then(|| (0..2).find(private_product)).flatten() {
                Some(position) => {
                    let (product, addend) = (node.operands[position], node.operands[1 - position]);
                    lines.retain(|line| line.0 != product);
                    lines.push((id, Code::MulAdd, [&nodes[product].operands[..], &[addend]].concat()));
                }
                None => lines.push((id, code(node), node.operands.clone())),
            }
        }

        let mut reads: Vec<Id> = Vec::new();
        let mut registers: Vec<Option<Id>> = Vec::new();
        let mut instructions = Vec::with_capacity(lines.len());
        for (line, (id, code, operands)) in lines.iter().enumerate() {
            let mut slot = |operand: Id| {
                let written = writes.iter().position(|&id| id == operand).map(Slot::Write);
                let held = registers.iter().position(|&id| id == Some(operand)).map(Slot::Register);
                written.or(held).unwrap_or_else(|| Slot::Read(position_or_push(&mut reads, operand)))
            };
            let slots = [0, 1, 2].map(|position| slot(*operands.get(position).unwrap_or(&operands[0])));
            for register in &mut registers {
                register.take_if(|held| !lines[line + 1..].iter().any(|later| later.2.contains(held)));
            }
            let result = writes.iter().position(|written| written == id).map(Slot::Write).unwrap_or_else(|| {
                let free = position_or_push(&mut registers, None);
                registers[free] = Some(*id);
                Slot::Register(free)
            });
            instructions.push(Instruction { code: *code, operands: slots, result });
        }

        let first = &nodes[members[0]];
        let domain = if is_reduction(first.op) { nodes[first.operands[0]].shape } else { first.shape };
        (Self { domain, instructions, registers: registers.len(), lower_only: false }, reads, writes)
    }
}

fn position_or_push<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|other| *other == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

fn code(node: &Node) -> Code {
    match node.op {
        Op::Unary(function) => Code::Unary(function),
        Op::Binary(binary) => Code::Binary(binary),
        Op::Select => Code::Select,
        Op::Mask(band) => Code::Mask(band),
        Op::FiniteCheck => Code::Reduce(Reduction::FiniteCheck),
        Op::RowMax => Code::Reduce(Reduction::RowMax),
        Op::Sum if node.shape == Shape::SCALAR => Code::Reduce(Reduction::Sum),
        Op::Sum if node.shape.cols == 1 => Code::Reduce(Reduction::RowSums),
        Op::Sum => Code::Reduce(Reduction::ColumnSums),
        _ => Code::Copy,
    }
}
