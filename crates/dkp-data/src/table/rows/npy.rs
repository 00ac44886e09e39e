//! NumPy's .npy format: a header that is a Python dictionary, and then the values.

use super::{Fault, MAX_COLUMNS, Record, Rows};
use crate::bytes::{Bytes, read_up_to};
use std::io::BufReader;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: usize = 1 << 16;
/// An array in Fortran's order must be held whole.
const MAX_TRANSPOSED_BYTES: usize = 1 << 31;

pub(super) struct Array {
    source: BufReader<Bytes>,
    element: Element,
    shape: (usize, usize),
    /// All the values, if they lie column by column.
    transposed: Option<Vec<u8>>,
    done: usize,
}

#[derive(Clone, Copy)]
struct Element {
    is_big_endian: bool,
    kind: u8,
    size: usize,
}

impl Array {
    pub fn open(source: Bytes) -> Result<Self, Fault> {
        let mut source = BufReader::new(source);
        let width = if exactly(&mut source, MAGIC.len() + 2)?[MAGIC.len()] == 1 { 2 } else { 4 };
        let length = exactly(&mut source, width)?.iter().rev().fold(0, |length, &byte| length << 8 | usize::from(byte));
        let header =
            String::from_utf8_lossy(&exactly(&mut source, length.min(MAX_HEADER_BYTES))?).replace([' ', '\'', '"'], "");
        let entry = |key: &str, end: char| header.split_once(key)?.1.split(end).next();
        let element = entry("descr:", ',').and_then(Element::new);
        let element = element.ok_or_else(|| {
            Fault::File("only arrays of plain numbers or booleans are read; use `astype(float)`".into())
        })?;
        let lengths = entry("shape:(", ')').and_then(|text| {
            text.split_terminator(',').map(|length| length.parse().ok()).collect::<Option<Vec<usize>>>()
        });
        let shape = match lengths.as_deref() {
            Some(&[rows]) => (rows, 1),
            Some(&[rows, cols @ 1..=MAX_COLUMNS]) => (rows, cols),
            _ => {
                return Err(Fault::File(format!(
                    "a table is an array of one or two dimensions, with 1 to {MAX_COLUMNS} columns"
                )));
            }
        };
        let bytes = shape.0.saturating_mul(shape.1 * element.size);
        let transposed = match entry("fortran_order:", ',') {
            Some("False") => None,
            Some("True") if bytes <= MAX_TRANSPOSED_BYTES => Some(exactly(&mut source, bytes)?),
            Some("True") => {
                return Err(Fault::File("an array in Fortran's order is at most 2 GB; use `ascontiguousarray`".into()));
            }
            _ => return Err(damaged()),
        };
        Ok(Self { source, element, shape, transposed, done: 0 })
    }
}

impl Rows for Array {
    fn read(&mut self, record: &mut Record) -> Result<bool, Fault> {
        let ((rows, cols), size) = (self.shape, self.element.size);
        if self.done == rows {
            return if read_up_to(&mut self.source, 1)?.is_empty() { Ok(false) } else { Err(damaged()) };
        }
        let row = match &self.transposed {
            Some(all) => (0..cols).flat_map(|col| &all[(col * rows + self.done) * size..][..size]).copied().collect(),
            None => exactly(&mut self.source, cols * size)?,
        };
        self.done += 1;
        *record = Record {
            cells: row.chunks_exact(size).map(|bytes| self.element.as_text(bytes)).collect(),
            line: self.done,
        };
        Ok(true)
    }

    fn form(&self) -> String {
        "from a NumPy array".into()
    }
}

impl Element {
    fn new(description: &str) -> Option<Self> {
        let &[order @ (b'<' | b'>' | b'|'), kind, size] = description.as_bytes() else { return None };
        let is_known =
            matches!((kind, size), (b'f', b'4' | b'8') | (b'i' | b'u', b'1' | b'2' | b'4' | b'8') | (b'b', b'1'));
        is_known.then(|| Self { is_big_endian: order == b'>', kind, size: usize::from(size - b'0') })
    }

    fn as_text(self, bytes: &[u8]) -> String {
        let append = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        let bits = if self.is_big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rev().fold(0, append) };
        let spare = 64 - 8 * self.size;
        match (self.kind, self.size) {
            (b'f', 4) => format!("{:?}", f64::from(f32::from_bits(bits as u32))),
            (b'f', _) => format!("{:?}", f64::from_bits(bits)),
            (b'i', _) => (((bits << spare) as i64) >> spare).to_string(),
            _ => bits.to_string(),
        }
    }
}

fn exactly(source: &mut BufReader<Bytes>, count: usize) -> Result<Vec<u8>, Fault> {
    Some(read_up_to(source, count)?).filter(|bytes| bytes.len() == count).ok_or_else(damaged)
}

fn damaged() -> Fault {
    Fault::File("this array is damaged, or not as long as its header says; save or copy it again".into())
}
