//! FASTA, as a table with the columns `id` and `sequence`.
//!
//! If the first title goes on with pairs such as `target=1.5`, each key is a column too. Otherwise the rest of a title is
//! the column `description`.

use super::text::{Text, trimmed};
use super::{Fault, Frame, MAX_CELL_BYTES, Record, Rows};
use dkp_core::Message;

pub(in crate::table) const SEQUENCE: &str = "sequence";

/// Whether text that begins so is FASTA: a title, and then letters alone. A table's first name may begin with `>` too.
pub(super) fn is_fasta(sample: &[u8]) -> bool {
    let lines = sample.split(|&byte| byte == b'\n' || byte == b'\r').map(<[u8]>::trim_ascii);
    let mut lines = lines.filter(|line| !line.is_empty() && !line.starts_with(b";"));
    let is_residue = |byte: &u8| byte.is_ascii_alphabetic() || b"*-. ".contains(byte);
    lines.next().is_some_and(|title| title.starts_with(b">"))
        && lines.find(|line| !line.starts_with(b">")).is_none_or(|line| line.iter().all(is_residue))
}

pub(super) struct Fasta {
    text: Text,
    /// Empty if the titles have no pairs.
    keys: Vec<String>,
    /// The next title, with its line.
    title: Option<(String, usize)>,
}

impl Fasta {
    pub fn new(text: Text) -> Result<Self, Fault> {
        let mut fasta = Self { text, keys: Vec::new(), title: None };
        fasta.read_to_title()?;
        if let Some((title, _)) = &fasta.title {
            let keys = title.split_whitespace().skip(1).map(|pair| Some(pair.split_once('=')?.0.to_owned()));
            fasta.keys = keys.collect::<Option<_>>().unwrap_or_default();
        }
        Ok(fasta)
    }

    /// The letters before the next title.
    fn read_to_title(&mut self) -> Result<String, Fault> {
        let mut sequence = String::new();
        while let Some((line, number)) = self.text.next_line()? {
            let line = trimmed(line);
            if let Some(title) = line.strip_prefix('>') {
                self.title = Some((trimmed(title).to_owned(), number));
                break;
            }
            if !line.starts_with(';') {
                // Lower case only marks repeats.
                sequence.extend(line.split_whitespace().map(str::to_uppercase));
            }
            if sequence.len() > MAX_CELL_BYTES {
                return Err(Fault::Line(number, "a sequence is longer than the limit of 1 MB".into()));
            }
        }
        Ok(sequence)
    }
}

impl Rows for Fasta {
    fn read(&mut self, record: &mut Record) -> Result<bool, Fault> {
        let Some((title, line)) = self.title.take() else { return Ok(false) };
        let (id, rest) = title.split_once(char::is_whitespace).unwrap_or((&title, ""));
        record.begin(line);
        record.cells.push_field(id);
        record.cells.push_field(&self.read_to_title()?);
        if self.keys.is_empty() {
            record.cells.push_field(trimmed(rest));
        }
        for key in &self.keys {
            let mut pairs = rest.split_whitespace().filter_map(|pair| pair.split_once('='));
            record.cells.push_field(pairs.find(|(own, _)| own == key).map_or("", |(_, value)| value));
        }
        Ok(true)
    }

    fn form(&self) -> Message {
        "as FASTA".into()
    }

    fn frame(&self) -> Frame {
        let others = if self.keys.is_empty() { vec!["description".to_owned()] } else { self.keys.clone() };
        Frame::Named([vec!["id".to_owned(), SEQUENCE.to_owned()], others].concat())
    }

    fn is_fasta(&self) -> bool {
        true
    }

    fn encoding(&self) -> Option<&'static str> {
        self.text.encoding()
    }
}
