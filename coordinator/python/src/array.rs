//! Memory that NumPy and Rust share without a copy.
#![allow(unsafe_code)]

use std::{panic::AssertUnwindSafe, ptr::NonNull, sync::Arc};

use arrow_array::{ArrayRef, BooleanArray, make_array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType};
use pyo3::{buffer::PyUntypedBuffer, exceptions::PyValueError, prelude::*, types::PyDict};

/// The bytes of a contiguous array, which stays alive as long as they do.
pub fn borrow(array: &Bound<PyAny>) -> PyResult<Buffer> {
    let view = PyUntypedBuffer::get(array)?;
    if !view.is_c_contiguous() {
        return Err(PyValueError::new_err("the array is not contiguous"));
    }
    let (start, length) = (NonNull::new(view.buf_ptr().cast()), view.len_bytes());
    let Some(start) = start.filter(|_| length > 0) else { return Ok(Buffer::default()) };
    // SAFETY: the exporter keeps these bytes in place until the view is dropped, and the buffer owns the view.
    Ok(unsafe { Buffer::from_custom_allocation(start, length, Arc::new(AssertUnwindSafe(view))) })
}

/// Types a run of fixed-width cells. `missing` has a byte for each, as do booleans.
pub fn typed(cells: Buffer, data_type: &DataType, missing: Option<&[u8]>) -> Result<ArrayRef, ArrowError> {
    let nulls = missing.map(|missing| NullBuffer::new(BooleanBuffer::collect_bool(missing.len(), |i| missing[i] == 0)));
    let Some(width) = data_type.primitive_width() else {
        let flags = BooleanBuffer::collect_bool(cells.len(), |row| cells[row] != 0);
        return Ok(Arc::new(BooleanArray::new(flags, nulls)));
    };
    let data = ArrayData::builder(data_type.clone()).len(cells.len() / width).add_buffer(cells).nulls(nulls);
    Ok(make_array(data.align_buffers(true).build()?))
}

/// A number that NumPy knows.
pub trait Number: ArrowNativeType {
    const DTYPE: &str;
}

macro_rules! numbers {
    ($($number:ty => $dtype:literal),*) => {$(
        impl Number for $number {
            const DTYPE: &str = $dtype;
        }
    )*};
}

numbers!(u16 => "=u2", u32 => "=u4", i64 => "=i8", f32 => "=f4", f64 => "=f8");

/// Zeros that nothing has touched yet. As NumPy does, it asks for huge pages: faulting small ones in takes longer than
/// filling them.
pub fn zeros<T: Number>(length: usize) -> Vec<T> {
    let cells = vec![T::default(); length];
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let (start, bytes) = (cells.as_ptr().cast::<u8>(), size_of_val(&cells[..]));
        let skipped = start.align_offset(HUGE_PAGE);
        if skipped + HUGE_PAGE <= bytes {
            // SAFETY: the range lies within the vector, and this advice changes no contents.
            unsafe { libc::madvise(start.add(skipped).cast_mut().cast(), bytes - skipped, libc::MADV_HUGEPAGE) };
        }
    }
    cells
}

/// Numbers that `numpy.asarray` takes over.
#[pyclass(frozen, module = "rarebag._native")]
pub struct Array {
    /// Never read again here, so NumPy may write to them.
    cells: Buffer,
    dtype: &'static str,
    length: usize,
}

impl<T: Number> From<Vec<T>> for Array {
    fn from(cells: Vec<T>) -> Self {
        Self { length: cells.len(), cells: Buffer::from_vec(cells), dtype: T::DTYPE }
    }
}

impl Array {
    pub fn of_rows(rows: impl IntoIterator<Item = usize>) -> Self {
        Vec::from_iter(rows.into_iter().map(|row| row as i64)).into()
    }
}

#[pymethods]
impl Array {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("shape", (self.length,))?;
        interface.set_item("typestr", self.dtype)?;
        interface.set_item("data", (self.cells.as_ptr() as usize, false))?;
        Ok(interface)
    }
}
