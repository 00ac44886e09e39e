//! The cells of an Arrow array.

use crate::table::rows::record::MILLISECONDS_A_DAY;
use crate::table::rows::text::trimmed;
use crate::table::rows::{Record, Typed};
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType};
use arrow_schema::{DataType, TimeUnit};

/// Adds the cell of a row to a record.
pub(super) type Column = Box<dyn Fn(usize, &mut Record) + Send>;

/// `None` if the array's values are of no kind that a table has.
pub(super) fn column(array: &ArrayRef) -> Option<Column> {
    let (present, nulls) = (values(array)?, array.logical_nulls());
    Some(Box::new(move |row, record| match &nulls {
        Some(nulls) if nulls.is_null(row) => record.cells.push_field(""),
        _ => present(row, record),
    }))
}

fn values(array: &ArrayRef) -> Option<Column> {
    use TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
    macro_rules! texts {
        ($array:expr) => {{
            let array = $array.clone();
            Box::new(move |row, record: &mut Record| record.cells.push_field(trimmed(array.value(row))))
        }};
    }
    Some(match *array.data_type() {
        DataType::Null => Box::new(|_, record| record.cells.push_field("")),
        DataType::Boolean => {
            let array = array.as_boolean().clone();
            Box::new(move |row, record| record.push_boolean(array.value(row)))
        }
        DataType::Utf8 => texts!(array.as_string::<i32>()),
        DataType::LargeUtf8 => texts!(array.as_string::<i64>()),
        DataType::Utf8View => texts!(array.as_string_view()),
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let words = column(dictionary.values())?;
            let keys = if dictionary.values().is_empty() { Vec::new() } else { dictionary.normalized_keys() };
            Box::new(move |row, record| words(keys[row], record))
        }

        DataType::Float16 => cells::<Float16Type>(array, Typed::Half),
        DataType::Float32 => cells::<Float32Type>(array, Typed::Single),
        DataType::Float64 => cells::<Float64Type>(array, Typed::Number),
        DataType::Decimal32(_, scale) => decimals::<Decimal32Type>(array, scale),
        DataType::Decimal64(_, scale) => decimals::<Decimal64Type>(array, scale),
        DataType::Decimal128(_, scale) => decimals::<Decimal128Type>(array, scale),
        DataType::Decimal256(_, scale) => decimals::<Decimal256Type>(array, scale),
        DataType::Int8 => integers::<Int8Type>(array, Typed::Integer),
        DataType::Int16 => integers::<Int16Type>(array, Typed::Integer),
        DataType::Int32 => integers::<Int32Type>(array, Typed::Integer),
        DataType::Int64 => integers::<Int64Type>(array, Typed::Integer),
        DataType::UInt8 => integers::<UInt8Type>(array, Typed::Integer),
        DataType::UInt16 => integers::<UInt16Type>(array, Typed::Integer),
        DataType::UInt32 => integers::<UInt32Type>(array, Typed::Integer),
        DataType::UInt64 => cells::<UInt64Type>(array, Typed::Unsigned),

        DataType::Date32 => integers::<Date32Type>(array, |days| Typed::Date(days as f64)),
        DataType::Date64 => times::<Date64Type>(array, Millisecond, Typed::Date),
        DataType::Timestamp(unit @ Second, _) => times::<TimestampSecondType>(array, unit, Typed::Date),
        DataType::Timestamp(unit @ Millisecond, _) => times::<TimestampMillisecondType>(array, unit, Typed::Date),
        DataType::Timestamp(unit @ Microsecond, _) => times::<TimestampMicrosecondType>(array, unit, Typed::Date),
        DataType::Timestamp(unit @ Nanosecond, _) => times::<TimestampNanosecondType>(array, unit, Typed::Date),
        DataType::Time32(unit @ Second) => times::<Time32SecondType>(array, unit, Typed::Time),
        DataType::Time32(unit @ Millisecond) => times::<Time32MillisecondType>(array, unit, Typed::Time),
        DataType::Time64(unit @ Microsecond) => times::<Time64MicrosecondType>(array, unit, Typed::Time),
        DataType::Time64(unit @ Nanosecond) => times::<Time64NanosecondType>(array, unit, Typed::Time),
        DataType::Duration(unit @ Second) => times::<DurationSecondType>(array, unit, Typed::Span),
        DataType::Duration(unit @ Millisecond) => times::<DurationMillisecondType>(array, unit, Typed::Span),
        DataType::Duration(unit @ Microsecond) => times::<DurationMicrosecondType>(array, unit, Typed::Span),
        DataType::Duration(unit @ Nanosecond) => times::<DurationNanosecondType>(array, unit, Typed::Span),
        _ => return None,
    })
}

fn cells<T: ArrowPrimitiveType>(array: &ArrayRef, cell: impl Fn(T::Native) -> Typed + Send + 'static) -> Column {
    let array = array.as_primitive::<T>().clone();
    Box::new(move |row, record| record.push_typed(cell(array.value(row))))
}

fn integers<T: ArrowPrimitiveType<Native: Into<i64>>>(
    array: &ArrayRef,
    cell: impl Fn(i64) -> Typed + Send + 'static,
) -> Column {
    cells::<T>(array, move |integer| cell(integer.into()))
}

/// Counts of `unit`, as days.
fn times<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &ArrayRef, unit: TimeUnit, cell: fn(f64) -> Typed) -> Column {
    let in_a_day = match unit {
        TimeUnit::Second => MILLISECONDS_A_DAY / 1e3,
        TimeUnit::Millisecond => MILLISECONDS_A_DAY,
        TimeUnit::Microsecond => MILLISECONDS_A_DAY * 1e3,
        TimeUnit::Nanosecond => MILLISECONDS_A_DAY * 1e6,
    } as i64;
    integers::<T>(array, move |count| {
        cell(count.div_euclid(in_a_day) as f64 + count.rem_euclid(in_a_day) as f64 / in_a_day as f64)
    })
}

/// Through their text, so that each is rounded once, as in a text file. A whole one keeps all its digits.
fn decimals<T: ArrowPrimitiveType<Native: std::fmt::Display>>(array: &ArrayRef, scale: i8) -> Column {
    let array = array.as_primitive::<T>().clone();
    Box::new(move |row, record| match array.value(row) {
        digits if scale == 0 => record.cells.push_field(&digits.to_string()),
        digits => {
            let number = format!("{digits}e{}", -i16::from(scale)).parse();
            record.push_typed(Typed::Number(number.unwrap_or(f64::NAN)));
        }
    })
}
