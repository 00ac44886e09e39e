//! Writes a chain as CUDA source, from the parts in `chain.cuh`. Sizes are arguments, so that layers share kernels.

use crate::Shape;
use crate::band::Band;
use crate::ops::{Binary, Unary};
use crate::plan::{Chain, Code, Instruction, Reduction, Slot};
use std::collections::{BTreeMap, HashMap};

/// Where one of a chain's results goes.
pub(super) struct Sink {
    pub reduction: Option<Reduction>,
    /// Whether the kernel writes the result itself, and not parts of it in double precision.
    pub is_whole: bool,
}

/// The kernel's parameters and body. Each read has its shape, and a band outside which it is to be taken as zero.
pub(super) fn source(chain: &Chain, reads: &[(Shape, Band)], sinks: &[Sink], depth: usize) -> String {
    let for_each_sink =
        |statement: &str| -> String { (0..sinks.len()).map(|index| format!("sink{index}.{statement};\n")).collect() };
    let pointers: String = (0..reads.len())
        .map(|index| format!("const Real* read{index} = a.reads[{index}].at<Real>(tile.place);\n"))
        .collect();
    let sink_declarations: String =
        sinks.iter().enumerate().map(|(index, sink)| sink.declaration(index, depth)).collect();
    format!(
        "(const ChainArguments<{reads}, {writes}> a) {{
const Tile<{depth}> tile(a.grid, a.tiling);
{pointers}{sink_declarations}\
for (int col = tile.first_col; col < tile.end_col; col += tile.col_step) {{
#pragma unroll
for (int depth = 0; depth < {depth}; depth++) {{
const Entry at = tile.entry(depth, col);
{statements}}}
{column_ends}}}
{ends}}}
",
        statements = statements(chain, reads),
        reads = reads.len(),
        writes = sinks.len(),
        column_ends = for_each_sink("end_column(tile, col)"),
        ends = for_each_sink("finish(tile, a.header)"),
    )
}

impl Sink {
    fn declaration(&self, index: usize, depth: usize) -> String {
        let kind = self.reduction.map_or("Store".into(), |reduction| format!("{reduction:?}"));
        let value = if self.is_whole { "Real" } else { "double" };
        format!("{kind}<{value}, {depth}> sink{index};\nsink{index}.to = a.writes[{index}].at<{value}>(tile.place);\n")
    }
}

/// The work on one entry: all loads, and then a line for each instruction.
fn statements(chain: &Chain, reads: &[(Shape, Band)]) -> String {
    let mut loads = BTreeMap::new();
    // The line whose value each register or result holds.
    let mut holders: HashMap<Slot, usize> = HashMap::new();
    let mut lines = String::new();
    for (line, instruction) in chain.instructions.iter().enumerate() {
        let is_product = matches!(instruction.code, Code::Product { .. });
        let operands = instruction.operands.map(|slot| match slot {
            Slot::Read(index) if is_product => format!("read{index}"),
            Slot::Read(index) => {
                loads.entry(index).or_insert_with(|| load(index, reads[index], chain.domain));
                format!("x{index}")
            }
            held => format!("v{}", holders[&held]),
        });
        lines += &format!("const Real v{line} = {};\n", expression(instruction, operands));
        holders.insert(instruction.result, line);
        if let Slot::Write(index) = instruction.result {
            lines += &format!("sink{index}.take(at, depth, v{line});\n");
        }
    }
    loads.into_values().chain([lines]).collect()
}

fn load(index: usize, (shape, band): (Shape, Band), domain: Shape) -> String {
    let offset = match shape {
        Shape::SCALAR => "0",
        _ if shape == domain => "at.index",
        Shape { cols: 1, .. } => "at.row",
        _ => "at.col",
    };
    format!("const Real x{index} = {};\n", masked(format!("__ldg(read{index} + {offset})"), band))
}

fn masked(value: String, band: Band) -> String {
    if band == Band::FULL {
        return value;
    }
    format!("(Band{{{}, {}}}.holds(at.row, at.col) ? {value} : 0)", band.low, band.high)
}

fn expression(instruction: &Instruction, [a, b, c]: [String; 3]) -> String {
    match instruction.code {
        Code::Copy | Code::Reduce(_) => a,
        Code::Unary(function) => unary(function, &a),
        Code::Binary(binary) => match binary {
            Binary::Add => format!("{a} + {b}"),
            Binary::Sub => format!("{a} - {b}"),
            Binary::Mul => format!("{a} * {b}"),
            Binary::Div => format!("{a} / {b}"),
            Binary::Max => format!("larger({a}, {b})"),
            Binary::Min => format!("smaller({a}, {b})"),
            Binary::Less => format!("{a} < {b}"),
            Binary::GammaSlope => format!("gamma_slope({a}, {b})"),
        },
        Code::MulAdd => format!("{a} * {b} + {c}"),
        Code::Select => format!("{a} > 0 ? {b} : {c}"),
        Code::Mask(band) => masked(a, band),
        Code::Product { inner, transpose_right, band } => {
            masked(format!("thin_product<{inner}, {transpose_right}>({a}, {b}, at, tile.rows, tile.cols)"), band)
        }
    }
}

fn unary(function: Unary, x: &str) -> String {
    let name = match function {
        Unary::Square => return format!("{x} * {x}"),
        Unary::Sqrt => "sqrt",
        Unary::Abs => "fabs",
        Unary::Exp => "exp",
        Unary::Ln => "log",
        Unary::Ln1p => "log1p",
        Unary::Sin => "sin",
        Unary::Cos => "cos",
        Unary::Acos => "acos",
        Unary::Erf => "erf",
        Unary::Erfc => "erfc",
        Unary::ExpM1 => "expm1",
        Unary::NormalLnCdf => "normal_ln_cdf",
        Unary::NormalLnCdfSlope => "normal_ln_cdf_slope",
        Unary::LnGamma => "ln_gamma",
        Unary::Digamma => "digamma",
        Unary::Trigamma => "trigamma",
    };
    format!("{name}({x})")
}
