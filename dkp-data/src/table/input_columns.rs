//! Gathers a table's input columns, leaves out those that say nothing, and turns the others into inputs.

use super::collect::Collector;
use super::image::ImageReader;
use super::rows::Record;
use super::sequence::SequenceReader;
use super::{Table, listed};
use crate::cells::Cells;
use crate::inputs::Inputs;
use crate::storage::Storage;
use dkp_core::wording::Phrase;
use dkp_core::{Field, Result, message};
use ndarray::Array2;

/// The most cells that are in memory at once while a table is read to disk.
const PIECE_VALUES: usize = if cfg!(test) { 1 << 7 } else { 1 << 20 };

pub(super) struct InputColumns {
    collectors: Vec<Collector>,
    sequence: Option<SequenceReader>,
    image: Option<ImageReader>,
    storage: Storage,
    /// How many rows are set aside at a time. In memory, they never are.
    piece_rows: usize,
    rows: usize,
}

impl InputColumns {
    pub fn new(
        collectors: Vec<Collector>,
        sequence: Option<SequenceReader>,
        image: Option<ImageReader>,
        storage: Storage,
    ) -> Self {
        let piece_rows = if storage.is_on_disk() { PIECE_VALUES.div_ceil(collectors.len().max(1)) } else { usize::MAX };
        Self { collectors, sequence, image, storage, piece_rows, rows: 0 }
    }

    /// How many cells of each row stay in memory.
    pub fn held_cells(&self) -> usize {
        if self.storage.is_on_disk() { 1 } else { self.collectors.len() }
    }

    pub fn read(&mut self, table: &Table, record: &Record) -> Result<()> {
        self.collectors.iter_mut().try_for_each(|input| input.read(table, record))?;
        self.sequence.iter_mut().try_for_each(|sequence| sequence.read(table, record))?;
        self.image.iter_mut().try_for_each(|image| image.read(table, record))?;
        self.rows += 1;
        if self.rows.is_multiple_of(self.piece_rows) {
            self.collectors.iter_mut().for_each(|input| input.set_aside(&self.storage, self.piece_rows));
            self.storage.check()?;
        }
        Ok(())
    }

    /// Adds to the table's notes what was left out or filled in.
    pub fn encode(mut self, table: &mut Table) -> Result<(Vec<Field>, Inputs)> {
        let mut fields = self.keep_useful(table);
        self.storage.check()?;
        if fields.is_empty() && self.sequence.is_none() && self.image.is_none() {
            let (features, sequence) = (Phrase::NameFeatures, Phrase::NameSequence);
            return Err(
                table.error(message!("every input column is empty or an identifier; {features}, or {sequence}"))
            );
        }
        let columns = self.collectors;
        let inputs = if self.rows >= self.piece_rows && !columns.is_empty() {
            let pieces = Vec::from_iter(columns.into_iter().map(|column| column.pieces));
            Inputs::coded(Cells::of_stored_columns(&pieces, &self.storage), &fields)
        } else {
            let cells = Array2::from_shape_fn((self.rows, columns.len()), |(row, column)| columns[column].values[row]);
            drop(columns);
            Inputs::of_cells(cells, &fields)
        };
        if let Some((field, images)) = self.image.map(|mut image| image.take(table)) {
            fields.push(field);
            return Ok((fields, inputs.followed_by(images)));
        }
        let Some(sequence) = self.sequence else { return Ok((fields, inputs)) };
        table.notes.extend(sequence.warnings(table));
        let field = sequence.field(table);
        let inputs = inputs.with_sequences(sequence.sequences, field.width());
        fields.push(field);
        Ok((fields, inputs))
    }

    fn keep(&mut self, mut input: Collector) {
        if self.rows >= self.piece_rows {
            input.set_aside(&self.storage, self.piece_rows);
        }
        self.collectors.push(input);
    }

    /// The fields of the columns that say something. On disk, only one column is in memory at a time.
    fn keep_useful(&mut self, table: &mut Table) -> Vec<Field> {
        let [mut identifiers, mut notes, mut empty, mut with_gaps] = [const { Vec::new() }; 4];
        let (mut fields, mut gaps) = (Vec::new(), 0);
        for mut input in std::mem::take(&mut self.collectors) {
            input.take_back();
            let (name, missing) = (table.names[input.column].clone(), input.missing());
            let text = if input.is_notes(table) { None } else { input.take_free_text() };
            if let Some(text) = text {
                let before = fields.len();
                for (field, values) in text.fields(&name) {
                    fields.push(field);
                    self.keep(input.derived(values));
                }
                identifiers.extend((fields.len() == before).then_some(name));
            } else if input.is_identifier(table) {
                identifiers.push(name);
            } else if input.is_notes(table) {
                notes.push(name);
            } else if missing == self.rows {
                empty.push(name);
            } else {
                with_gaps.extend((missing > 0).then(|| name.clone()));
                gaps += missing;
                fields.push(input.field(name));
                self.keep(input);
            }
        }
        let of_cells = Collector::notes(&self.collectors, table);
        table.notes.extend(of_cells);
        let findings = [
            (message!("left out as identifiers ({}):", Phrase::KeepIdentifier), identifiers),
            ("left out as notes, since they have no name and few cells:".into(), notes),
            ("left out as empty:".into(), empty),
            (message!("{gaps} missing cell(s) are filled in, and marked as such, in"), with_gaps),
        ];
        for (finding, names) in findings.into_iter().filter(|(_, names)| !names.is_empty()) {
            table.notes.push(message!("{finding} {}", listed(&names, 8)));
        }
        fields
    }
}

#[cfg(test)]
mod tests {
    use crate::{Columns, Dataset, Format};
    use dkp_core::BatchSource;

    fn assert_alike(on_disk: &Dataset, in_memory: &Dataset) {
        assert_eq!((on_disk.x(), on_disk.y()), (in_memory.x(), in_memory.y()));
        assert_eq!(on_disk.warnings(), in_memory.warnings());
        assert_eq!(on_disk.schema().fields(), in_memory.schema().fields());
        let [own, usual] = [on_disk, in_memory].map(|data| {
            let mut batch = ndarray::Array2::zeros(data.x().dim());
            data.batch(&Vec::from_iter(0..data.rows()), data.schema(), None, batch.view_mut());
            batch
        });
        assert!((own - usual).iter().all(|gap| gap.abs() < 1e-12));
    }

    /// The sizes end inside the first piece, at the end of one, and inside a later one.
    #[test]
    fn a_table_on_disk_is_the_table_in_memory() {
        for rows in [12, 16, 32, 203] {
            let line = |row: usize| {
                let gappy = if row % 5 == 3 { String::new() } else { (row as f64).sin().to_string() };
                let (word, truth, dna) =
                    (["f", "b", "e", "a", "c"][row * row % 7 % 5], row.is_multiple_of(3), "GAT".repeat(row % 4 + 1));
                format!(
                    "{row},n{row},{gappy},{word},{truth},2024-01-{:02},7,,{dna},{},{}\n",
                    row % 28 + 1,
                    row % 2 + 1,
                    row % 11
                )
            };
            let text =
                "id,name,gappy,word,truth,day,same,none,dna,w,y\n".to_owned() + &String::from_iter((0..rows).map(line));
            let columns = Columns::targets(["y"]).sequence("dna").weights("w");
            let [on_disk, in_memory] = [columns.clone().on_disk(), columns].map(|columns| {
                Format::new().read(std::io::Cursor::new(text.clone()), "table").unwrap().dataset(&columns).unwrap()
            });
            assert_alike(&on_disk, &in_memory);
            let [on_disk, in_memory] = [on_disk, in_memory].map(|data| data.select(&[rows - 1, 3, 0, 9, 3]).unwrap());
            assert_alike(&on_disk, &in_memory);
            assert_alike(&on_disk.select(&[3, 0]).unwrap(), &in_memory.select(&[3, 0]).unwrap());
        }
    }
}
