//! Tells the rows of a table from what stands round them: titles, comments, the header, totals and notes.

use super::Table;
use super::cells::{is_missing, is_number, is_value, shortened};
use super::rows::{Record, usual_width};
use dkp_core::wording::Phrase;
use dkp_core::{Result, message};
use std::collections::{HashSet, VecDeque};

const MOST_HEADINGS: usize = 3;
/// The most rows that a footer has.
const LONGEST_FOOTER: usize = 20;

impl Table {
    /// Leaves only rows of data in the preview, and names the columns.
    pub(super) fn find_frame(&mut self) -> Result<()> {
        let rows = || self.preview.iter().filter(|record| !is_comment(record, None));
        let cells = usual_width(rows().map(|record| record.cells.len()));
        // A delimiter at the end of every row makes last columns with nothing in them.
        let width = rows().filter(|record| record.cells.len() == cells).map(Record::filled).max().unwrap_or(0);
        let above = self
            .preview
            .iter()
            .take_while(|record| is_comment(record, Some(width)) || self.is_title(record, width))
            .count();
        let mut above: Vec<Record> = self.preview.drain(..above.min(self.preview.len().saturating_sub(1))).collect();
        let (comments, rows): (VecDeque<_>, _) =
            self.preview.drain(..).partition(|record| is_comment(record, Some(width)));
        self.preview = rows;
        above.iter().chain(&comments).for_each(|record| self.note_if_row_in_comment(record, width));
        if self.format.header != Some(false) && self.format.skip.is_none() {
            self.part_headings(&mut above);
        }
        let first = self.preview.pop_front().ok_or_else(|| self.error("the file is empty"))?;

        let header = if self.format.header.map_or_else(|| self.is_header(&first), Ok)? {
            Some(first)
        } else {
            self.preview.push_front(first);
            above.last().filter(|_| self.format.header.is_none()).and_then(|last| self.unusual_header(last, width))
        };
        let mut titles = above.iter().filter(|record| {
            !is_comment(record, Some(width)) && header.as_ref().is_none_or(|header| header.line != record.line)
        });
        if let Some(last) = titles.next_back() {
            let remedy = Phrase::SkipSettlesTitles;
            self.notes.push(message!("the lines up to {} are taken as titles, and left out ({remedy})", last.line));
        }
        self.name_columns(header, width)
    }

    /// For a file that has nothing but rows of data, and perhaps the names of their columns.
    pub(super) fn take_as_bare(&mut self, names: Option<Vec<String>>) -> Result<()> {
        self.is_bare = true;
        let width = names.as_ref().map(Vec::len).or(self.preview.front().map(|first| first.cells.len()));
        let width = width.filter(|&width| width > 0).ok_or_else(|| self.error("the file is empty"))?;
        self.name_columns(names.map(|names| Record::of_texts(names, 0)), width)
    }

    fn name_columns(&mut self, header: Option<Record>, width: usize) -> Result<()> {
        let name = |column: usize| {
            let name = header.as_ref().and_then(|header| header.cells.get(column)).filter(|name| !name.is_empty());
            name.map_or_else(|| (column + 1).to_string(), |name| name.split_whitespace().collect::<Vec<_>>().join(" "))
        };
        self.names = (0..width.max(header.as_ref().map_or(0, Record::filled))).map(name).collect();
        self.header = header;
        let mut seen = HashSet::new();
        let repeated = self.names.iter().find(|&name| !seen.insert(name));
        repeated
            .map_or(Ok(()), |name| Err(self.error(format!("two columns are named `{}`; rename one", shortened(name)))))
    }

    /// Takes the first row as the header if it has all of these names, as it may when they are numbers.
    pub(super) fn find_header_with(&mut self, names: &[String]) -> Result<()> {
        let has_names = |first: &Record| names.iter().all(|name| first.cells.iter().any(|cell| cell == name));
        if self.is_bare
            || self.has_header()
            || self.format.header.is_some()
            || !self.preview.front().is_some_and(has_names)
        {
            return Ok(());
        }
        let header = self.preview.pop_front();
        self.name_columns(header, self.names.len())
    }

    /// Of several rows of words above the values, leaves the fullest as the header. Those above it group the columns, and
    /// join the titles; those below it give their units.
    fn part_headings(&mut self, above: &mut Vec<Record>) {
        let Some(top) = self.preview.front() else { return };
        let (text, values): (Vec<usize>, Vec<usize>) =
            (0..top.cells.len()).partition(|&column| self.is_text_below(column, MOST_HEADINGS));
        let is_heading = |record: &&Record| {
            let cells = |columns: &[usize]| {
                columns.iter().filter_map(|&column| Some((column, record.cells.get(column)?))).collect::<Vec<_>>()
            };
            let recurs =
                |&(column, cell): &(usize, &str)| self.sample(column).filter(|&other| other == cell).count() > 1;
            !cells(&values).iter().any(|(_, cell)| is_value(cell))
                && cells(&values).iter().any(|&(_, cell)| !is_missing(cell) || cell == "-")
                && !cells(&text).iter().any(recurs)
        };
        let count = self.preview.iter().take(MOST_HEADINGS).take_while(is_heading).count();
        // With a single column of values, a stray word in its first row would look the same.
        if count < 2 || values.len() < 2 || self.preview.len() <= MOST_HEADINGS {
            return;
        }
        let named = |&row: &usize| self.preview[row].cells.iter().filter(|cell| !is_missing(cell)).count();
        let header = (0..count).rev().max_by_key(named).unwrap_or(0);
        for units in self.preview.drain(header + 1..count) {
            self.notes.push(message!("line {} is taken as the columns' units, and left out", units.line));
        }
        above.extend(self.preview.drain(..header));
    }

    /// Whether a column holds no number or date among the first rows from `row` on.
    fn is_text_below(&self, column: usize, row: usize) -> bool {
        !self.preview.iter().skip(row).take(20).any(|record| record.cells.get(column).is_some_and(is_value))
    }

    /// Words that don't span the table.
    fn is_title(&self, record: &Record, width: usize) -> bool {
        let first = record.cells.iter().find(|cell| !cell.is_empty()).unwrap_or_default();
        let is_narrow = width > 1 && record.filled() <= (width / 2).max(1);
        let is_ragged = record.cells.len() < width || record.filled() > width;
        self.format.skip.is_none() && !is_value(first) && !is_missing(first) && (is_narrow || is_ragged)
    }

    /// A header has words above columns of numbers.
    fn is_header(&self, first: &Record) -> Result<bool> {
        let over_values =
            || first.cells.iter().enumerate().filter(|&(column, cell)| !is_missing(cell) && !self.is_text(column));
        let values = over_values().filter(|(_, cell)| is_value(cell)).count();
        // An array that pandas has saved has its columns' numbers for names.
        let counts_up =
            first.cells.len() > 2 && first.cells.iter().enumerate().all(|(column, cell)| cell == column.to_string());
        let has_fractions = || self.preview.iter().flat_map(|record| &record.cells).any(|cell| cell.contains('.'));
        let doubt = match over_values().find(|(_, cell)| !is_value(cell)) {
            None if counts_up && has_fractions() => "it counts up from 0".to_owned(),
            None => return Ok(values == 0 && first.cells.iter().any(|cell| !is_missing(cell))),
            Some(_) if 2 * values < over_values().count() => return Ok(true),
            Some((_, word)) => format!("it has both numbers and the word `{}`", shortened(word)),
        };
        Err(self.line_error(first.line, message!("{doubt}, so it may be a header or data; {}", Phrase::SayHeader)))
    }

    /// The names in the line above the data, if NumPy wrote them as a comment, or R left out that of its row names.
    fn unusual_header(&self, above: &Record, width: usize) -> Option<Record> {
        let mut names: Vec<&str> = above.cells.iter().collect();
        if is_comment(above, Some(width)) {
            names[0] = names[0].trim_start_matches(['#', ' ']);
            names.retain(|name| !name.is_empty());
        } else {
            let row_names: HashSet<&str> = self.preview.iter().map(|record| &record.cells[0]).collect();
            let are_names = row_names.iter().all(|name| !name.contains('.') || !is_number(name));
            (row_names.len() == self.preview.len() && are_names && width > 2).then(|| names.insert(0, ""))?;
        }
        let is_header =
            names.len() == width && !names.iter().any(|name| is_value(name)) && above.filled() == above.cells.len();
        is_header.then(|| Record::of_texts(names, above.line))
    }

    /// Reads the next row of data into `record`, and says whether there was one.
    pub(super) fn read(&mut self, record: &mut Record) -> Result<bool> {
        if self.is_bare {
            return self.next_record(record);
        }
        if let Some(held) = self.held.pop_front() {
            *record = held;
            if self.footer.is_sum(record) {
                let doubt = "holds the sums of the rows above it, but is taken as data; remove it if it is a total";
                self.notes.push(message!("line {} {doubt}", record.line));
                self.footer.ignore_sums();
            }
            return self.take_as_data(record);
        }
        // What looks like a footer is one only if no data follow it.
        while self.next_record(record)? {
            let repeats_header = self.header.as_ref().is_some_and(|header| header.cells == record.cells);
            if is_comment(record, Some(self.names.len())) || repeats_header {
                self.note_if_row_in_comment(record, self.names.len());
                continue;
            }
            let is_footer =
                self.held.len() < LONGEST_FOOTER && (self.footer.is_worded(record) || self.footer.is_sum(record));
            if !is_footer && self.held.is_empty() {
                return self.take_as_data(record);
            }
            self.held.push_back(record.clone());
            if !is_footer {
                return self.read(record);
            }
        }
        if let Some(first) = std::mem::take(&mut self.held).front() {
            self.notes.push(message!("the lines from {} on are taken as totals or notes, and left out", first.line));
        }
        Ok(false)
    }

    /// A comment as wide as the table, with a value in it, may be a row whose first cell is such as `# 12`.
    fn note_if_row_in_comment(&mut self, record: &Record, width: usize) {
        const NOTE: &str =
            "and any like it are taken as comments, and left out; if they are data, remove the space after the `#`";
        let is_like_row = record.cells.len() >= width && record.filled() <= width && record.cells.iter().any(is_value);
        if is_like_row && is_comment(record, Some(width)) && !self.notes.iter().any(|note| note.ends_with(NOTE)) {
            self.notes.push(message!("line {} {NOTE}", record.line));
        }
    }

    fn take_as_data(&mut self, record: &Record) -> Result<bool> {
        self.footer.add(record);
        self.check_length(record).map(|()| true)
    }

    fn check_length(&self, record: &Record) -> Result<()> {
        let (found, expected) = (record.cells.len(), self.names.len());
        if found < expected || record.filled() > expected {
            let remedy = "give every row all its cells, and quote those that hold the separator";
            let form = self.rows.form();
            return Err(self.line_error(
                record.line,
                message!("it has {found} cell(s) where the table has {expected}, {form}; {remedy}"),
            ));
        }
        Ok(())
    }
}

/// A row that starts with `#` and a space, or with `#` if it is not `width` wide, since names and values may start so too.
/// The fence round a table that was copied from a chat or a wiki counts too.
fn is_comment(record: &Record, width: Option<usize>) -> bool {
    let first = &record.cells[0];
    first.starts_with("# ")
        || first.starts_with("```")
        || (first.starts_with('#')
            && !is_missing(first)
            && width.is_none_or(|width| record.filled() == 1 || record.cells.len() < width || record.filled() > width))
}
