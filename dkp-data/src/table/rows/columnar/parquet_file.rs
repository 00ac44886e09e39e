//! Opens a Parquet file, with the types that its writer meant.

use super::batches::{Batch, Columnar, damaged, unreadable};
use crate::table::rows::{Fault, guarded};
use arrow_array::cast::AsArray;
use arrow_array::types::Decimal256Type;
use arrow_array::{ArrayRef, ArrowPrimitiveType, Decimal256Array};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::arrow::ARROW_SCHEMA_META_KEY;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type as Physical;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use std::fs::File;
use std::sync::Arc;

const BATCH_VALUES: usize = 1 << 18;
/// The type that holds any integer of 128 bits.
const WIDE_INTEGER: DataType = DataType::Decimal256(39, 0);

pub(super) fn open(file: File) -> Result<Columnar, Fault> {
    guarded(damaged, || open_unguarded(file).map_err(unreadable))
}

fn open_unguarded(file: File) -> Result<Columnar, ParquetError> {
    let footer = Arc::new(ParquetMetaDataReader::new().parse_and_finish(&file)?);
    let understood = |options| ArrowReaderMetadata::try_new(footer.clone(), options);
    let (mut metadata, hints) = match understood(ArrowReaderOptions::new()) {
        Ok(metadata) => (metadata, Vec::new()),
        // Polars describes integers of 128 bits, which Arrow has not. The file is still plain Parquet.
        Err(_) => {
            (understood(ArrowReaderOptions::new().with_skip_arrow_metadata(true))?, hints(&footer).unwrap_or_default())
        }
    };
    let found = metadata.schema().clone();
    let retyped = |types: &dyn Fn(usize, &DataType) -> DataType| {
        let field =
            |(column, field): (usize, &Arc<Field>)| (**field).clone().with_data_type(types(column, field.data_type()));
        Arc::new(Schema::new_with_metadata(
            Vec::from_iter(found.fields().iter().enumerate().map(field)),
            found.metadata().clone(),
        ))
    };
    let stored = footer.file_metadata().schema_descr().root_schema().get_fields();
    let read_as = |column: usize, kind: &DataType| match (hints.get(column), kind) {
        // Nanoseconds reach only from 1677 to 2262, but Spark's and Hive's timestamps are stored for any year.
        (_, DataType::Timestamp(TimeUnit::Nanosecond, zone))
            if stored.get(column).is_some_and(|it| it.is_primitive() && it.get_physical_type() == Physical::INT96) =>
        {
            DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
        }
        (Some(Hint::Categories), DataType::Utf8) => DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()),
        (Some(Hint::Duration(duration)), DataType::Int64) => duration.clone(),
        _ => kind.clone(),
    };
    if retyped(&read_as) != found {
        metadata = understood(ArrowReaderOptions::new().with_schema(retyped(&read_as)))?;
    }

    let signs = Vec::from_iter(found.fields().iter().zip(&hints).map(|pair| match pair {
        (field, &Hint::WideInteger { is_signed }) if *field.data_type() == DataType::FixedSizeBinary(16) => {
            Some(is_signed)
        }
        _ => None,
    }));
    let is_wide = |column: usize| signs.get(column).is_some_and(Option::is_some);
    let schema = retyped(&|column, kind| if is_wide(column) { WIDE_INTEGER } else { read_as(column, kind) });
    let rows = (BATCH_VALUES / found.fields().len().max(1)).max(1);
    let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata).with_batch_size(rows).build()?;
    let batches = reader.map(move |batch| {
        let mut batch = Batch::from(batch.map_err(unreadable)?);
        for (array, sign) in batch.columns.iter_mut().zip(&signs) {
            if let Some(is_signed) = *sign {
                *array = wide_integers(array, is_signed);
            }
        }
        Ok(batch)
    });
    Ok(Columnar { schema, batches: Box::new(batches) })
}

/// What the writer's Arrow schema says of a column, and Parquet's own types do not.
enum Hint {
    Nothing,
    Categories,
    Duration(DataType),
    WideInteger { is_signed: bool },
}

/// One for each column, from a schema that cannot be converted as a whole.
fn hints(footer: &ParquetMetaData) -> Option<Vec<Hint>> {
    let entry = footer.file_metadata().key_value_metadata()?.iter().find(|it| it.key == ARROW_SCHEMA_META_KEY)?;
    let bytes = BASE64_STANDARD.decode(entry.value.as_ref()?).ok()?;
    // The message follows a marker and its length.
    let fields = arrow_ipc::root_as_message(bytes.get(8..)?).ok()?.header_as_schema()?.fields()?;
    let hint = |field: arrow_ipc::Field<'_>| match field.type_as_int() {
        _ if field.dictionary().is_some() => Hint::Categories,
        _ if field.type_as_duration().is_some() => Hint::Duration(Field::from(field).data_type().clone()),
        Some(integer) if integer.bitWidth() == 128 => Hint::WideInteger { is_signed: integer.is_signed() },
        _ => Hint::Nothing,
    };
    Some(fields.iter().map(hint).collect())
}

/// Integers from their 16 bytes, of which Polars puts the least significant first.
fn wide_integers(array: &ArrayRef, is_signed: bool) -> ArrayRef {
    let integer = |bytes: &[u8]| {
        let low = u128::from_le_bytes(bytes.try_into().ok()?);
        let high = if is_signed && low.cast_signed() < 0 { -1 } else { 0 };
        Some(<Decimal256Type as ArrowPrimitiveType>::Native::from_parts(low, high))
    };
    let integers = Decimal256Array::from_iter(array.as_fixed_size_binary().iter().map(|bytes| integer(bytes?)));
    Arc::new(integers.with_data_type(WIDE_INTEGER))
}
