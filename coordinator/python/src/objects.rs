//! A column of Python objects.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, builder::LargeStringBuilder};
use pyo3::{
    prelude::*,
    types::{PyFloat, PyList, PyString},
};

/// Booleans, integers or numbers if all cells are, and otherwise text. `blanks` are missing, as are `None` and NaN.
pub fn column(cells: &Bound<PyList>, blanks: &[Bound<PyAny>]) -> PyResult<ArrayRef> {
    let is_blank = |cell: &Bound<PyAny>| {
        !cell.is_exact_instance_of::<PyString>()
            && (cell.is_none()
                || blanks.iter().any(|blank| blank.is(cell))
                || cell.cast::<PyFloat>().is_ok_and(|number| number.value().is_nan()))
    };
    let filled = || cells.iter().map(|cell| Some(cell).filter(|cell| !is_blank(cell)));
    if let Some(flags) = all_of::<bool, BooleanArray>(filled()) {
        return Ok(Arc::new(flags));
    }
    if let Some(integers) = all_of::<i64, Int64Array>(filled()) {
        return Ok(Arc::new(integers));
    }
    if let Some(numbers) = all_of::<f64, Float64Array>(filled()) {
        return Ok(Arc::new(numbers));
    }
    let mut text = LargeStringBuilder::with_capacity(cells.len(), 0);
    for cell in filled() {
        match cell {
            Some(cell) => text.append_value(cell.str()?.to_str()?),
            None => text.append_null(),
        }
    }
    Ok(Arc::new(text.finish()))
}

fn all_of<'py, T: FromPyObjectOwned<'py>, A: FromIterator<Option<T>>>(
    cells: impl Iterator<Item = Option<Bound<'py, PyAny>>>,
) -> Option<A> {
    // NumPy's strings turn into floats if asked, which would lose the zeros of a code.
    let read = |cell: Bound<'py, PyAny>| if cell.is_instance_of::<PyString>() { None } else { cell.extract().ok() };
    let values: Option<Vec<Option<T>>> =
        cells.map(|cell| cell.map_or(Some(None), |cell| read(cell).map(Some))).collect();
    Some(values?.into_iter().collect())
}
