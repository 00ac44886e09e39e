//! Turns a chain into code for a machine with one accumulator, which is a block of vector registers.
//!
//! Most instructions of a chain use the result of the one before, so most values never leave the registers.

use crate::band::Band;
use crate::ops::{Binary, Unary};
use crate::plan::{Chain, Code, Instruction, Reduction, Slot};

/// An index into a run's streams: the step's reads, then its writes, then the spill slots.
pub(super) type StreamId = u32;

/// In these, x is the accumulator, and a and b are streams.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Action {
    /// x = a
    Load(StreamId),
    /// a = x
    Store(StreamId),
    /// x = A B, or A Bᵀ, over `inner` terms.
    Product {
        left: StreamId,
        right: StreamId,
        inner: u8,
        transpose_right: bool,
    },
    Add(StreamId),
    Sub(StreamId),
    /// x = a − x
    SubFrom(StreamId),
    Mul(StreamId),
    Div(StreamId),
    /// x = a / x
    DivInto(StreamId),
    Max(StreamId),
    Min(StreamId),
    Less(StreamId),
    /// x = x a + b
    MulAdd(StreamId, StreamId),
    /// x = a b + x
    AddMul(StreamId, StreamId),
    /// x = a where x > 0, and b elsewhere.
    Select(StreamId, StreamId),
    Mask(Band),
    Square,
    Sqrt,
    Abs,
    /// Any other function of x.
    Function(Unary),
    GammaSlope(StreamId),
    /// Folds x into each row of a.
    RowSums(StreamId),
    RowMax(StreamId),
    /// Adds x to one vector for each column, which are kept in a spill slot.
    ColumnSums(StreamId),
    /// The same for x − x.
    FiniteCheck(StreamId),
}

/// A reduction down the columns, whose running sums are kept in a spill slot until a column ends.
#[derive(Clone, Copy, Debug)]
pub(super) struct ColumnReduction {
    pub kind: Reduction,
    pub write: usize,
    pub sums: StreamId,
}

pub(super) struct Routine {
    pub actions: Vec<Action>,
    pub column_reductions: Vec<ColumnReduction>,
    pub reads: usize,
    /// For each write, the reduction that makes it, if one does.
    pub reductions: Vec<Option<Reduction>>,
    pub spill_slots: usize,
    pub lower_only: bool,
    /// Whether the chain is over a single row, which is contiguous and runs as a column.
    pub is_on_its_side: bool,
}

impl Routine {
    pub fn new(chain: &Chain, reads: usize, writes: usize) -> Self {
        let routine = Self {
            actions: Vec::new(),
            column_reductions: Vec::new(),
            reads,
            reductions: vec![None; writes],
            spill_slots: chain.registers,
            lower_only: chain.lower_only,
            is_on_its_side: chain.domain.rows == 1,
        };
        let mut compiler = Compiler { routine, held: None, is_stored: true };
        for (index, instruction) in chain.instructions.iter().enumerate() {
            compiler.add(instruction, &chain.instructions[index + 1..]);
        }
        compiler.routine
    }

    pub fn stream(&self, slot: Slot) -> StreamId {
        let index = match slot {
            Slot::Read(index) => index,
            Slot::Write(index) => self.reads + index,
            Slot::Register(index) => self.reads + self.reductions.len() + index,
        };
        index as StreamId
    }
}

struct Compiler {
    routine: Routine,
    /// The slot whose value is in the accumulator, and whether it is in memory too.
    held: Option<Slot>,
    is_stored: bool,
}

impl Compiler {
    fn add(&mut self, instruction: &Instruction, later: &[Instruction]) {
        let operands = instruction.used_operands();
        let may_be_held = match instruction.code {
            Code::Product { .. } => 0,
            Code::MulAdd | Code::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Div) => operands.len(),
            _ => 1,
        };
        let held_at = operands[..may_be_held].iter().position(|&operand| Some(operand) == self.held);
        self.spill_if_needed(instruction, held_at, later);
        if held_at.is_none() && may_be_held > 0 {
            self.routine.actions.push(Action::Load(self.routine.stream(operands[0])));
            self.held = Some(operands[0]);
            self.is_stored = true;
        }

        if let (Code::Reduce(kind), Slot::Write(write)) = (instruction.code, instruction.result) {
            return self.reduce(kind, write);
        }
        self.compute(instruction, held_at.unwrap_or(0));
        self.held = Some(instruction.result);
        self.is_stored = matches!(instruction.result, Slot::Write(_));
        if self.is_stored {
            self.routine.actions.push(Action::Store(self.routine.stream(instruction.result)));
        }
    }

    /// Stores the accumulator if `instruction` reads its value from memory, or replaces a value that is needed later.
    fn spill_if_needed(&mut self, instruction: &Instruction, held_at: Option<usize>, later: &[Instruction]) {
        let Some(held) = self.held.filter(|_| !self.is_stored) else { return };
        let uses = instruction.used_operands().iter().filter(|&&operand| operand == held).count();
        let is_read_from_memory = uses > usize::from(held_at.is_some());
        let stays_held = held_at.is_some() && matches!(instruction.code, Code::Reduce(_));
        let is_needed_later = instruction.result != held && is_read_before_it_is_written(held, later);
        if is_read_from_memory || (is_needed_later && !stays_held) {
            self.routine.actions.push(Action::Store(self.routine.stream(held)));
            self.is_stored = true;
        }
    }

    /// Emits an instruction whose operand at `held_at` is in the accumulator.
    fn compute(&mut self, instruction: &Instruction, held_at: usize) {
        let [a, b, c] = instruction.operands.map(|slot| self.routine.stream(slot));
        let other = if held_at == 0 { b } else { a };
        let action = match instruction.code {
            Code::Copy | Code::Reduce(_) => return,
            Code::Product { inner, transpose_right, band } => {
                self.routine.actions.push(Action::Product { left: a, right: b, inner, transpose_right });
                if band == Band::FULL {
                    return;
                }
                Action::Mask(band)
            }
            Code::Mask(band) => Action::Mask(band.transposed_if(self.routine.is_on_its_side)),
            Code::Select => Action::Select(b, c),
            Code::MulAdd if held_at == 2 => Action::AddMul(a, b),
            Code::MulAdd => Action::MulAdd(other, c),
            Code::Unary(Unary::Square) => Action::Square,
            Code::Unary(Unary::Sqrt) => Action::Sqrt,
            Code::Unary(Unary::Abs) => Action::Abs,
            Code::Unary(function) => Action::Function(function),
            Code::Binary(Binary::Add) => Action::Add(other),
            Code::Binary(Binary::Mul) => Action::Mul(other),
            Code::Binary(Binary::Sub) if held_at == 0 => Action::Sub(other),
            Code::Binary(Binary::Sub) => Action::SubFrom(other),
            Code::Binary(Binary::Div) if held_at == 0 => Action::Div(other),
            Code::Binary(Binary::Div) => Action::DivInto(other),
            Code::Binary(Binary::Max) => Action::Max(other),
            Code::Binary(Binary::Min) => Action::Min(other),
            Code::Binary(Binary::Less) => Action::Less(other),
            Code::Binary(Binary::GammaSlope) => Action::GammaSlope(other),
        };
        self.routine.actions.push(action);
    }

    fn reduce(&mut self, kind: Reduction, write: usize) {
        let routine = &mut self.routine;
        routine.reductions[write] = Some(kind);
        let action = match kind {
            Reduction::RowSums => Action::RowSums(routine.stream(Slot::Write(write))),
            Reduction::RowMax => Action::RowMax(routine.stream(Slot::Write(write))),
            Reduction::ColumnSums | Reduction::Sum | Reduction::FiniteCheck => {
                let sums = routine.stream(Slot::Register(routine.spill_slots));
                routine.spill_slots += 1;
                routine.column_reductions.push(ColumnReduction { kind, write, sums });
                if kind == Reduction::FiniteCheck { Action::FiniteCheck(sums) } else { Action::ColumnSums(sums) }
            }
        };
        routine.actions.push(action);
    }
}

fn is_read_before_it_is_written(slot: Slot, instructions: &[Instruction]) -> bool {
    let reads = |instruction: &Instruction| instruction.used_operands().contains(&slot);
    let next_mention = instructions.iter().find(|instruction| reads(instruction) || instruction.result == slot);
    next_mention.is_some_and(reads)
}
