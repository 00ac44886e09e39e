//! A folder of Parquet files, as one table. A folder inside it that is named like `site=north` gives its rows a column.

use super::batches::{Batch, BatchResults, Batches, Columnar};
use super::pandas::Pandas;
use super::parquet_file;
use crate::table::listed;
use crate::table::rows::Fault;
use crate::table::rows::parquet_parts::{files, is_part};
use arrow_array::{ArrayRef, Float64Array, Int64Array, StringArray, new_null_array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use dkp_core::message;
use percent_encoding::percent_decode_str;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// How Hive, Spark and pyarrow name the folder of the rows that have no value, and how DuckDB does.
const NO_VALUE: [&str; 2] = ["__HIVE_DEFAULT_PARTITION__", "NULL"];
/// Where Delta Lake and Hudi keep the log that alone says which of a table's files are current, and how Iceberg's ends.
const LOG_FOLDERS: [&str; 2] = ["_delta_log", ".hoodie"];
const LOG_ENDING: &str = ".metadata.json";

pub(super) fn open(folder: &Path) -> Result<Batches, Fault> {
    let all: Vec<PathBuf> = files(folder).collect::<walkdir::Result<_>>().map_err(io::Error::from)?;
    let (mut parts, others): (Vec<_>, Vec<_>) =
        all.into_iter().map(|path| Part::new(folder, path)).partition(|part| is_part(&part.path));
    let others = Vec::from_iter(others.into_iter().map(|other| other.name));
    if LOG_FOLDERS.iter().any(|log| folder.join(log).is_dir()) || others.iter().any(|name| name.ends_with(LOG_ENDING)) {
        let cause = "this is a Delta Lake, Hudi or Iceberg table, whose log says which of its files are current";
        return Err(Fault::File(message!("{cause}; export it as plain Parquet")));
    }
    parts.sort_by_cached_key(|part| counting_order(&part.name));

    let stored = common_schema(&parts)?;
    let keys = key_columns(&parts, &stored)?;
    let key_fields = keys.iter().map(|(name, values)| Arc::new(Field::new(name, values.data_type().clone(), true)));
    let fields = Vec::from_iter(stored.fields().iter().cloned().chain(key_fields));
    let schema = Arc::new(Schema::new_with_metadata(fields, stored.metadata().clone()));

    let form = format!("from {} Parquet file(s)", parts.len());
    let batches = parts.into_iter().enumerate().flat_map(move |(index, part)| {
        let own_keys = keys.iter().map(|(_, values)| values.slice(index, 1)).collect();
        part.batches(stored.clone(), own_keys).unwrap_or_else(|fault| Box::new([Err(fault)].into_iter()))
    });
    let note = (!others.is_empty()).then(|| message!("left out, since they are not Parquet: {}", listed(&others, 8)));
    Ok(Batches::new(form, Columnar { schema, batches: Box::new(batches) }, note))
}

/// One file of the table.
struct Part {
    path: PathBuf,
    /// Its path within the folder.
    name: String,
}

impl Part {
    fn new(folder: &Path, path: PathBuf) -> Self {
        Self { name: path.strip_prefix(folder).unwrap_or(&path).display().to_string(), path }
    }

    fn open(&self) -> Result<Columnar, Fault> {
        File::open(&self.path).map_err(Fault::Io).and_then(parquet_file::open).map_err(|fault| self.located(fault))
    }

    /// The name and the value in each folder above it that is named like `site=north`.
    fn keys(&self) -> Vec<(String, String)> {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let folders = Path::new(&self.name).parent().into_iter().flatten();
        let pair = |folder: &str| folder.split_once('=').map(|(name, value)| (decoded(name), decoded(value)));
        folders.filter_map(|folder| pair(&folder.to_string_lossy())).collect()
    }

    /// Its rows, with the columns of `schema` in their order, and then the one value of each of `keys`.
    fn batches(self, schema: SchemaRef, keys: Vec<ArrayRef>) -> Result<BatchResults, Fault> {
        let own = self.open()?;
        let places = schema.fields().iter().map(|field| own.schema.index_of(field.name()));
        let places: Vec<usize> = places.collect::<Result<_, _>>().map_err(|cause| self.fault(cause))?;
        Ok(Box::new(own.batches.map(move |batch| {
            let Batch { columns, rows } = batch.map_err(|fault| self.located(fault))?;
            let stored = places.iter().zip(schema.fields()).map(|(&place, field)| match columns[place].data_type() {
                DataType::Null => Ok(new_null_array(field.data_type(), rows)),
                _ => Ok(columns[place].clone()),
            });
            let firsts = Int64Array::from_value(0, rows);
            let repeated = keys.iter().map(|key| arrow_select::take::take(key, &firsts, None));
            let columns = stored.chain(repeated).collect::<Result<_, _>>().map_err(|cause| self.fault(cause))?;
            Ok(Batch { columns, rows })
        })))
    }

    fn located(&self, fault: Fault) -> Fault {
        match fault {
            Fault::Io(cause) => self.fault(cause),
            Fault::File(fault) | Fault::Line(_, fault) => self.fault(fault),
        }
    }

    fn fault(&self, fault: impl std::fmt::Display) -> Fault {
        Fault::File(message!("in `{}`, {fault}", self.name))
    }

    fn unlike(&self, first: &Self, column: &str) -> Fault {
        let (own, first) = (&self.name, &first.name);
        Fault::File(message!(
            "only one of `{first}` and `{own}` has the column `{column}`; give each table its own folder"
        ))
    }
}

/// The columns of the first part, which all must have. One that is empty there takes its type from a later part.
fn common_schema(parts: &[Part]) -> Result<SchemaRef, Fault> {
    let first =
        parts.first().ok_or_else(|| Fault::File("this folder holds no Parquet files; name one table".into()))?;
    let schema = first.open()?.schema;
    let mut fields = schema.fields().to_vec();
    for part in &parts[1..] {
        let own = part.open()?.schema;
        if let Some(extra) = own.fields().iter().find(|field| schema.column_with_name(field.name()).is_none()) {
            return Err(part.unlike(first, extra.name()));
        }
        for field in &mut fields {
            let (_, same) = own.fields().find(field.name()).ok_or_else(|| part.unlike(first, field.name()))?;
            if field.data_type().is_null() {
                *field = same.clone();
            }
        }
    }
    Ok(Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone())))
}

/// The columns that only the folders' names hold, each with a value for each part.
fn key_columns(parts: &[Part], stored: &Schema) -> Result<Vec<(String, ArrayRef)>, Fault> {
    let keys = Vec::from_iter(parts.iter().map(Part::keys));
    let mut names = Vec::new();
    for (name, _) in keys.iter().flatten() {
        if stored.column_with_name(name).is_none() && !names.contains(&name) {
            names.push(name);
        }
    }
    let pandas = Pandas::of(stored);
    let column = |name: &String| {
        let found = Vec::from_iter(keys.iter().map(|own| own.iter().find(|(key, _)| key == name)));
        if let [Some(with), Some(without)] = [true, false].map(|has| found.iter().position(|it| it.is_some() == has)) {
            return Err(parts[without].unlike(&parts[with], name));
        }
        let texts = found.into_iter().flatten().map(|(_, text)| Some(&**text).filter(|text| !NO_VALUE.contains(text)));
        Ok((name.clone(), key_values(&Vec::from_iter(texts), pandas.holds_words(name))))
    };
    names.into_iter().map(column).collect()
}

/// A folder's name has no type, so the values are numbers if they all can be.
fn key_values(texts: &[Option<&str>], are_words: bool) -> ArrayRef {
    fn parsed<T: std::str::FromStr>(texts: &[Option<&str>]) -> Option<Vec<Option<T>>> {
        texts.iter().map(|text| text.map(str::parse).transpose().ok()).collect()
    }
    match (parsed::<i64>(texts), parsed::<f64>(texts)) {
        (Some(integers), _) if !are_words => Arc::new(Int64Array::from(integers)),
        (_, Some(numbers)) if !are_words => Arc::new(Float64Array::from(numbers)),
        _ => Arc::new(StringArray::from(texts.to_vec())),
    }
}

/// A key by which `part.2` comes before `part.10`, as its rows were written.
fn counting_order(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run.to_vec())).collect()
}
