//! Arrow's arrays as numbers, text or words.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, LargeStringArray, PrimitiveArray, UInt32Array};
use arrow_schema::{ArrowError, DataType, TimeUnit};

use crate::words::{Coded, IntegerCoder, NULL};

/// The values of an array of numbers, or the seconds of dates and durations. A null is NaN.
pub(crate) fn numbers<T: Copy>(array: &ArrayRef, finish: impl Fn(f64) -> T + Copy) -> Result<Vec<T>, ArrowError> {
    fn each<P: ArrowPrimitiveType, T>(array: &PrimitiveArray<P>, value: impl Fn(P::Native) -> T) -> Vec<T> {
        array.values().iter().map(|&cell| value(cell)).collect()
    }
    let scaled = |seconds_per_tick: f64, ticks_per_second: f64| -> Result<Vec<T>, ArrowError> {
        let ticks = arrow_cast::cast(array, &DataType::Int64)?;
        Ok(each(ticks.as_primitive::<Int64Type>(), |tick| finish(tick as f64 * seconds_per_tick / ticks_per_second)))
    };
    let mut values = match array.data_type() {
        DataType::Float64 => each(array.as_primitive::<Float64Type>(), finish),
        DataType::Float32 => each(array.as_primitive::<Float32Type>(), |cell| finish(cell.into())),
        DataType::Int64 => each(array.as_primitive::<Int64Type>(), |cell| finish(cell as f64)),
        DataType::Int32 => each(array.as_primitive::<Int32Type>(), |cell| finish(cell.into())),
        DataType::Int16 => each(array.as_primitive::<Int16Type>(), |cell| finish(cell.into())),
        DataType::Int8 => each(array.as_primitive::<Int8Type>(), |cell| finish(cell.into())),
        DataType::Date32 => scaled(86_400.0, 1.0)?,
        DataType::Date64 => scaled(1.0, 1e3)?,
        DataType::Timestamp(unit, _) | DataType::Duration(unit) => match unit {
            TimeUnit::Second => scaled(1.0, 1.0)?,
            TimeUnit::Millisecond => scaled(1.0, 1e3)?,
            TimeUnit::Microsecond => scaled(1.0, 1e6)?,
            TimeUnit::Nanosecond => scaled(1.0, 1e9)?,
        },
        DataType::Dictionary(_, values) => return numbers(&arrow_cast::cast(array, values)?, finish),
        _ => return numbers(&arrow_cast::cast(array, &DataType::Float64)?, finish),
    };
    overwrite_nulls(array, &mut values, finish(f64::NAN));
    Ok(values)
}

fn overwrite_nulls<T: Copy>(array: &dyn Array, values: &mut [T], null: T) {
    if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
        (!nulls.inner()).set_indices().for_each(|row| values[row] = null);
    }
}

/// Any cells as text.
pub(crate) fn text(array: &ArrayRef) -> Result<LargeStringArray, ArrowError> {
    let array = match array.data_type() {
        // Printing a named zone would need the zone database. The instant is the same in UTC.
        DataType::Timestamp(unit, Some(_)) => {
            &arrow_cast::cast(array, &DataType::Timestamp(*unit, Some("+00:00".into())))?
        }
        _ => array,
    };
    let strict = arrow_cast::CastOptions { safe: false, ..Default::default() };
    match arrow_cast::cast_with_options(array, &DataType::LargeUtf8, &strict) {
        Ok(cast) => Ok(cast.as_string().clone()),
        // Bytes that are not text are shown in hexadecimal, and nested cells as Arrow prints them.
        Err(_) => {
            let formatter = arrow_cast::display::ArrayFormatter::try_new(array, &Default::default())?;
            (0..array.len()).map(|row| formatter.value(row).try_to_string().map(Some)).collect()
        }
    }
}

/// Any cells as a dictionary of text.
pub(crate) fn encode(array: &ArrayRef) -> Result<Coded, ArrowError> {
    let (mut codes, dictionary): (Vec<u32>, _) = if let Some(dictionary) = array.as_any_dictionary_opt() {
        let keys = arrow_cast::cast(&arrow_array::make_array(dictionary.keys().to_data()), &DataType::Int32)?;
        (keys.as_primitive::<Int32Type>().values().iter().map(|&key| key as u32).collect(), text(dictionary.values())?)
    } else if let Some(flags) = array.as_boolean_opt() {
        (flags.values().iter().map(u32::from).collect(), vec!["false", "true"].into())
    } else if array.data_type().is_integer() && *array.data_type() != DataType::UInt64 {
        let integers = arrow_cast::cast(array, &DataType::Int64)?;
        let mut coder = IntegerCoder::default();
        (integers.as_primitive::<Int64Type>().values().iter().map(|&value| coder.code(value)).collect(), coder.finish())
    } else if array.data_type().is_floating() {
        // Spelling a number costs far more than looking it up.
        let (mut known, mut firsts) = (foldhash::HashMap::default(), Vec::new());
        let code = |(bits, row): (u64, u32)| {
            *known.entry(bits).or_insert_with(|| {
                firsts.push(row);
                firsts.len() as u32 - 1
            })
        };
        let codes = numbers(array, f64::to_bits)?.into_iter().zip(0..).map(code).collect();
        return Ok(Coded {
            codes,
            dictionary: text(&arrow_select::take::take(array, &UInt32Array::from(firsts), None)?)?,
        });
    } else {
        return Ok(Coded::encode(text(array)?.iter()));
    };
    overwrite_nulls(array, &mut codes, NULL);
    Ok(Coded { codes, dictionary })
}
