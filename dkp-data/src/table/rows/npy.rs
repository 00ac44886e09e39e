//! NumPy's arrays.

use super::{Fault, Frame, MAX_COLUMNS, Record, Rows, Typed, guarded};
use crate::bytes::{self, Bytes};
use dkp_core::wording::Phrase;
use dkp_core::{Message, message};
use npyz::{DType, Deserialize, NpyFile, Order, TypeChar};
use std::io::{self, BufReader};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// An array in Fortran's order must be held whole.
const MAX_TRANSPOSED_VALUES: usize = 1 << 28;

/// One array, or several with the same rows.
pub(super) struct Arrays {
    arrays: Vec<Array>,
    names: Option<Vec<String>>,
    done: usize,
}

type Values = Box<dyn Iterator<Item = io::Result<Typed>> + Send>;

struct Array {
    /// Row after row.
    values: Values,
    rows: usize,
    cols: usize,
}

impl Arrays {
    pub fn one(source: Bytes) -> Result<Self, Fault> {
        Ok(Self { arrays: vec![Array::open(source)?], names: None, done: 0 })
    }

    /// An array of one column gives that its name, and another's are `name_1`, `name_2`, ….
    pub fn side_by_side(sources: Vec<(String, Bytes)>) -> Result<Self, Fault> {
        let (mut arrays, mut names) = (Vec::<Array>::new(), Vec::new());
        for (name, source) in sources {
            let array = Array::open(source)?;
            if arrays.first().is_some_and(|first| first.rows != array.rows) {
                return Err(Fault::File(message!(
                    "its arrays have different numbers of rows; {}",
                    Phrase::ChooseMember
                )));
            }
            match array.cols {
                1 => names.push(name),
                cols => names.extend((1..=cols).map(|col| format!("{name}_{col}"))),
            }
            arrays.push(array);
        }
        Ok(Self { arrays, names: Some(names), done: 0 })
    }
}

impl Array {
    fn open(source: Bytes) -> Result<Self, Fault> {
        let (start, source) = bytes::peek(source, 12)?;
        // From version 2 the header's length has four bytes, and would be allocated on trust.
        if matches!(start[..], [_, _, _, _, _, _, version, _, _, _, third, fourth] if version >= 2 && (third, fourth) != (0, 0))
        {
            return Err(damaged());
        }
        let file = guarded(damaged, || NpyFile::new(BufReader::new(source)).map_err(|_| damaged()))?;
        let (rows, cols) = match *file.shape() {
            [rows] => (rows as usize, 1),
            [rows, cols] if (1..=MAX_COLUMNS as u64).contains(&cols) => (rows as usize, cols as usize),
            _ => {
                return Err(Fault::File(message!(
                    "a table is an array of one or two dimensions, with 1 to {MAX_COLUMNS} columns"
                )));
            }
        };
        let is_by_column = file.order() == Order::Fortran && cols > 1;
        let mut values = values(file)?;
        if is_by_column {
            if rows.saturating_mul(cols) > MAX_TRANSPOSED_VALUES {
                let remedy = "use `ascontiguousarray`";
                return Err(Fault::File(message!("an array in Fortran's order has at most 2²⁸ values; {remedy}")));
            }
            let all: Vec<Typed> = values.collect::<io::Result<_>>().map_err(|_| damaged())?;
            values = Box::new((0..all.len()).map(move |index| Ok(all[index % cols * rows + index / cols])));
        }
        Ok(Self { values, rows, cols })
    }
}

fn values(file: NpyFile<BufReader<Bytes>>) -> Result<Values, Fault> {
    fn of<T: Deserialize + 'static>(file: NpyFile<BufReader<Bytes>>, cell: fn(T) -> Typed) -> Option<Values>
    where
        T::TypeReader: Send,
    {
        Some(Box::new(file.data::<T>().ok()?.map(move |value| value.map(cell))))
    }
    fn integer(value: impl Into<i64>) -> Typed {
        Typed::Integer(value.into())
    }
    let kind = match file.dtype() {
        DType::Plain(kind) => Some((kind.type_char(), kind.size_field())),
        _ => None,
    };
    let values = match kind {
        Some((TypeChar::Float, 2)) => of::<npyz::half::f16>(file, Typed::Half),
        Some((TypeChar::Float, 4)) => of::<f32>(file, Typed::Single),
        Some((TypeChar::Float, 8)) => of::<f64>(file, Typed::Number),
        Some((TypeChar::Int, 1)) => of::<i8>(file, integer),
        Some((TypeChar::Int, 2)) => of::<i16>(file, integer),
        Some((TypeChar::Int, 4)) => of::<i32>(file, integer),
        Some((TypeChar::Int, 8)) => of::<i64>(file, integer),
        Some((TypeChar::Uint, 1)) => of::<u8>(file, integer),
        Some((TypeChar::Uint, 2)) => of::<u16>(file, integer),
        Some((TypeChar::Uint, 4)) => of::<u32>(file, integer),
        Some((TypeChar::Uint, 8)) => of::<u64>(file, Typed::Unsigned),
        Some((TypeChar::Bool, 1)) => of::<bool>(file, integer),
        _ => None,
    };
    values.ok_or_else(|| Fault::File("only arrays of plain numbers or booleans are read; use `astype(float)`".into()))
}

impl Rows for Arrays {
    fn read(&mut self, record: &mut Record) -> Result<bool, Fault> {
        if self.done == self.arrays[0].rows {
            return Ok(false);
        }
        self.done += 1;
        record.begin(self.done);
        for array in &mut self.arrays {
            for _ in 0..array.cols {
                record.push_typed(array.values.next().and_then(io::Result::ok).ok_or_else(damaged)?);
            }
        }
        Ok(true)
    }

    fn form(&self) -> Message {
        if self.arrays.len() == 1 { "from a NumPy array".into() } else { "from NumPy arrays side by side".into() }
    }

    fn frame(&self) -> Frame {
        self.names.clone().map_or(Frame::Unnamed, Frame::Named)
    }
}

fn damaged() -> Fault {
    Fault::File("this array is damaged, or not as long as its header says; save or copy it again".into())
}
