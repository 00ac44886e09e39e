//! `dkp predict`

mod columns;

use crate::cells::written;
use crate::flags::{DataFlags, FittedFlags, ReadingFlags};
use crate::output::{abridged, note, warn};
use crate::sheet::{Cell, Sheet, copied};
use columns::{Columns, Values, Wanted};
use dkp_models::front_end::{self, DataSource, KeptCell, column_names};
use dkp_models::ndarray::{ArrayView1, s};
use dkp_models::prelude::*;
use dkp_models::{Ahead, ErrorKind, Result};
use std::ops::Range;
use std::path::PathBuf;

/// The rows in memory at a time, and the most input values.
const BLOCK_ROWS: usize = 1024;
const BLOCK_VALUES: usize = 1 << 20;
/// If this many rows fail before any is predicted, it is the model that is at fault.
const MOST_LEADING_FAILURES: usize = 32;
const NAMED_ROWS: usize = 10;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dkp predict model.dkp new.csv --keep sample_id -o predictions.csv
  dkp predict model.dkp new.xlsx --quantiles 0.1,0.9 --above 5 --novelty
  dkp predict model.dkp new.csv --explain
  dkp predict model.dkp --ahead 12
  dkp predict model.dkp nodes.csv --edges edges.csv --id id --keep id")]
pub struct Args {
    #[command(flatten)]
    model: FittedFlags,
    /// A table (text, a workbook, Parquet, Arrow or npy; - is standard input), an IDX or CIFAR file, or a folder of images
    #[arg(required_unless_present = "ahead")]
    data: Option<PathBuf>,
    /// Predict this many future rows of each series in DATA, or else in the training rows
    #[arg(long, value_name = "N", conflicts_with_all = ["keep", "edges", "graph_id", "labels"])]
    ahead: Option<usize>,
    /// Where to write: CSV, or Parquet or Arrow if the name ends so [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Columns of DATA to copy after the predictions, with commas between them
    #[arg(long, value_name = "COLUMNS")]
    keep: Vec<String>,
    #[command(flatten)]
    wanted: Wanted,
    #[command(flatten)]
    reading: ReadingFlags,
}

/// Some rows to predict.
struct Rows<'a> {
    inputs: &'a Array2<f64>,
    offsets: Option<ArrayView1<'a, f64>>,
    side: Option<&'a Array2<f64>>,
    edges: Option<&'a Adjacency>,
    kept: &'a [Vec<KeptCell>],
}

/// Writes a line for each row, with empty cells for one that cannot be predicted.
struct Writer<'a> {
    sheet: Sheet,
    columns: Columns<'a>,
    rows: usize,
    /// The numbers of the rows that failed.
    failed: Vec<String>,
    /// The copied cells of those that are not written yet, because no row has been predicted since.
    waiting: Vec<Vec<KeptCell>>,
    first_failure: Option<Error>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let fitted = self.model.load()?;
        let columns = Columns::new(&self.wanted, &fitted)?;
        let data = self.data.clone().map(|data| DataFlags { data, reading: self.reading.clone() });
        let files = data.as_ref().map_or(vec![&*self.model.model], |data| data.files([&self.model.model]));
        let sheet = Sheet::create(self.output.as_deref(), &files, columns.header())?;
        columns.remark().into_iter().for_each(note);
        let mut writer =
            Writer { sheet, columns, rows: 0, failed: Vec::new(), waiting: Vec::new(), first_failure: None };

        let length = (BLOCK_VALUES / fitted.schema().inputs().len()).clamp(16, BLOCK_ROWS);
        match (data.map(|data| data.source()), self.ahead) {
            (Some(source), None) if source.are_images() => Self::images(&source, &fitted, &mut writer, length),
            (Some(source), None) => self.table(&source, &fitted, &mut writer, length),
            (history, count) => Self::ahead(history, count.unwrap_or(1), &fitted, &mut writer, length),
        }?;
        writer.finish()
    }

    /// Each future row is followed by its time, and by what names its series.
    fn ahead(
        history: Option<DataSource>,
        count: usize,
        fitted: &Fitted,
        writer: &mut Writer<'_>,
        length: usize,
    ) -> Result<()> {
        let read = |source: DataSource| {
            let mut blocks = source.table()?.inputs(fitted.schema())?;
            let inputs = blocks.all()?.inputs;
            blocks.warnings().iter().for_each(warn);
            Ok::<_, Error>(inputs)
        };
        let history = history.map(read).transpose()?;
        let Ahead { inputs, fields, cells, notes, .. } = Ahead::new(fitted, history.as_ref().map(|x| x.view()), count)?;
        notes.iter().for_each(warn);
        let mut kept = Vec::new();
        for (field, cells) in fields.iter().zip(cells.columns()) {
            writer.sheet.add_column(field.name());
            kept.push(Vec::from_iter(cells.iter().map(|&cell| KeptCell::from(written(field, cell)))));
        }
        let rows = Rows { inputs: &inputs, offsets: None, side: None, edges: None, kept: &kept };
        (0..inputs.nrows())
            .step_by(length)
            .try_for_each(|start| writer.write(&rows, start..inputs.nrows().min(start + length)))
    }

    fn table(&self, source: &DataSource, fitted: &Fitted, writer: &mut Writer<'_>, length: usize) -> Result<()> {
        source.check_layout(fitted.schema())?;
        let table = source.table()?;
        let mut kept = column_names(&self.keep, &table);
        if let Some(graphs) = source.graph_id.as_deref().filter(|graphs| !kept.contains(graphs)) {
            kept.insert(0, graphs);
        }
        let shown = kept.len();
        kept.extend(source.node_columns());
        let mut blocks = table.inputs(fitted.schema())?.keep(&kept)?;
        blocks.kept_names()[..shown].iter().for_each(|name| writer.sheet.add_column(name));
        while let Some(block) = blocks.read(if source.has_nodes() { usize::MAX } else { length })? {
            let edges = source.adjacency_of(&block.kept[shown..])?;
            let (inputs, offsets, side) = (&block.inputs, block.offsets(), block.side.as_ref());
            let rows = Rows { inputs, offsets, side, edges: edges.as_ref(), kept: &block.kept_cells[..shown] };
            writer.write(&rows, 0..inputs.nrows())?;
        }
        blocks.warnings().iter().for_each(warn);
        Ok(())
    }

    fn images(source: &DataSource, fitted: &Fitted, writer: &mut Writer<'_>, length: usize) -> Result<()> {
        let images = source.images()?.unlabelled().like(fitted.schema())?;
        if !images.files().is_empty() {
            writer.sheet.add_column("file");
        }
        for start in (0..images.rows()).step_by(length) {
            let part = start..images.rows().min(start + length);
            let inputs = &front_end::inputs(&images, &Vec::from_iter(part.clone()));
            let files = images.files().get(part).map(|files| files.iter().cloned().map(KeptCell::from).collect());
            let rows = Rows { inputs, offsets: None, side: None, edges: None, kept: files.as_slice() };
            writer.write(&rows, 0..inputs.nrows())?;
        }
        Ok(())
    }
}

impl Writer<'_> {
    /// A part that fails is halved, until the rows at fault stand alone. A graph's nodes cannot be taken apart.
    fn write(&mut self, rows: &Rows<'_>, part: Range<usize>) -> Result<()> {
        let offsets = rows.offsets.map(|offsets| offsets.slice_move(s![part.clone()]));
        let side = rows.side.map(|side| side.slice(s![part.clone(), ..]).to_owned());
        let given = front_end::row_data(offsets.as_ref().map(|offsets| offsets.view()), side.as_ref(), rows.edges);
        match self.columns.values(rows.inputs.slice(s![part.clone(), ..]), given, offsets) {
            Ok(values) => self.write_values(&values, rows, part),
            Err(error) if error.kind() != ErrorKind::Numerical || rows.edges.is_some() => Err(error),
            Err(error) if part.len() > 1 => {
                self.first_failure.get_or_insert(error);
                let middle = part.start + part.len() / 2;
                self.write(rows, part.start..middle)?;
                self.write(rows, middle..part.end)
            }
            Err(error) => {
                self.first_failure.get_or_insert(error);
                self.rows += 1;
                self.failed.push(self.rows.to_string());
                self.waiting.push(rows.kept.iter().map(|cells| cells[part.start].clone()).collect());
                if self.rows == MOST_LEADING_FAILURES { self.refuse_if_all_failed() } else { Ok(()) }
            }
        }
    }

    fn write_values(&mut self, values: &Values, rows: &Rows<'_>, part: Range<usize>) -> Result<()> {
        self.write_waiting()?;
        self.rows += part.len();
        let labels = values.labels.as_ref().zip(self.columns.classes());
        for at in front_end::answered_rows(part.len(), rows.edges) {
            let label = labels.map(|(labels, classes)| Cell::Text(&classes[labels[at]]));
            let numbers = values.numbers[at].iter().copied().map(Cell::Number);
            let set = values.sets.get(at).map(|set| Cell::Text(set));
            self.sheet.row(label.into_iter().chain(numbers).chain(set).chain(copied(rows.kept, part.start + at)))?;
        }
        Ok(())
    }

    fn write_waiting(&mut self) -> Result<()> {
        for kept in std::mem::take(&mut self.waiting) {
            let is_text = |name: &String| self.columns.classes().is_some() && (name == "label" || name == "set");
            let empty = |name: &String| if is_text(name) { Cell::Text("") } else { Cell::Number(f64::NAN) };
            let cells = Vec::from_iter(self.columns.header().iter().map(empty));
            self.sheet.row(cells.into_iter().chain(kept.iter().map(Cell::Kept)))?;
        }
        Ok(())
    }

    fn refuse_if_all_failed(&mut self) -> Result<()> {
        self.first_failure.take_if(|_| self.failed.len() == self.rows).map_or(Ok(()), Err)
    }

    fn finish(mut self) -> Result<()> {
        self.refuse_if_all_failed()?;
        self.write_waiting()?;
        if !self.failed.is_empty() {
            let rows = abridged(&self.failed, NAMED_ROWS);
            warn(format_args!("row(s) {rows} cannot be predicted, and are left empty; check them for extreme values"));
        }
        self.sheet.finish()
    }
}
