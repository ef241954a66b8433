//! Reads flat columns through Arrow's C stream interface, as pyarrow and polars export them, without a copy.
//!
//! The three structures are those of <https://arrow.apache.org/docs/format/CStreamInterface.html>. arrow's own
//! reader refuses a polars column that holds only nulls, as one row with a missing cell does.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, c_char, c_int, c_void},
    mem,
    ptr::NonNull,
    slice,
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use arrow_array::{ArrayRef, StructArray, make_array, new_empty_array};
use arrow_buffer::Buffer;
use arrow_data::{ArrayData, BufferSpec, layout};
use arrow_schema::{DataType, Fields, TimeUnit};
use pyo3::{prelude::*, types::PyCapsule};

#[repr(C)]
struct CSchema {
    format: *const c_char,
    name: *const c_char,
    metadata: *const c_char,
    flags: i64,
    n_children: i64,
    children: *const *const CSchema,
    dictionary: *const CSchema,
    release: Option<unsafe extern "C" fn(*mut CSchema)>,
    private_data: *mut c_void,
}

#[repr(C)]
struct CArray {
    length: i64,
    null_count: i64,
    offset: i64,
    n_buffers: i64,
    n_children: i64,
    buffers: *const *const u8,
    children: *const *const CArray,
    dictionary: *const CArray,
    release: Option<unsafe extern "C" fn(*mut CArray)>,
    private_data: *mut c_void,
}

#[repr(C)]
struct CStream {
    get_schema: unsafe extern "C" fn(*mut CStream, *mut CSchema) -> c_int,
    get_next: unsafe extern "C" fn(*mut CStream, *mut CArray) -> c_int,
    get_last_error: unsafe extern "C" fn(*mut CStream) -> *const c_char,
    release: Option<unsafe extern "C" fn(*mut CStream)>,
    private_data: *mut c_void,
}

impl Drop for CSchema {
    fn drop(&mut self) {
        // SAFETY: only top-level structures are owned, and their consumer releases them once.
        self.release.inspect(|release| unsafe { release(self) });
    }
}

impl Drop for CArray {
    fn drop(&mut self) {
        // SAFETY: as for the schema.
        self.release.inspect(|release| unsafe { release(self) });
    }
}

// SAFETY: exported data is immutable, and may be released on any thread.
unsafe impl Send for CArray {}
// SAFETY: as above.
unsafe impl Sync for CArray {}

/// Each column's name and chunks. A stream of records is a table, and any other stream is one column.
pub fn read(source: &Bound<PyAny>) -> Result<Vec<(String, Vec<ArrayRef>)>> {
    let capsule = source.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>().map_err(PyErr::from)?;
    let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?.cast::<CStream>().as_ptr();
    // SAFETY: a capsule of this name holds a stream, which it releases later. All pointers are the producer's, and
    // are read as the interface lays down. A zeroed schema or array is a released one.
    unsafe {
        let check = |status: c_int| match status {
            0 => Ok(()),
            _ => bail!("cannot read the Arrow stream: {}", text(((*stream).get_last_error)(stream))),
        };
        let mut schema: CSchema = mem::zeroed();
        check(((*stream).get_schema)(stream, &raw mut schema))?;
        let is_table = text(schema.format) == "+s";
        let fields = if is_table { list(schema.children, schema.n_children) } else { &[&raw const schema] };
        let (mut columns, mut types) = (Vec::new(), Vec::new());
        for &field in fields {
            let name = text((*field).name);
            types.push(type_of(&*field).with_context(|| format!("column {name:?}"))?);
            columns.push((name, vec![new_empty_array(&types[types.len() - 1])]));
        }
        loop {
            let mut batch: CArray = mem::zeroed();
            check(((*stream).get_next)(stream, &raw mut batch))?;
            if batch.release.is_none() {
                return Ok(columns);
            }
            let batch = Arc::new(batch);
            let arrays = if is_table { list(batch.children, batch.n_children) } else { &[Arc::as_ptr(&batch)] };
            let first = if is_table { batch.offset as usize } else { 0 };
            for (((_, chunks), data_type), &array) in columns.iter_mut().zip(&types).zip(arrays) {
                chunks.push(import(&*array, data_type, &batch)?.slice(first, batch.length as usize));
            }
        }
    }
}

/// # Safety
/// `text` is null or a C string.
unsafe fn text(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    if text.is_null() { String::new() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy().into() }
}

/// # Safety
/// `start` has `count` items.
unsafe fn list<'a, T>(start: *const T, count: i64) -> &'a [T] {
    // SAFETY: the caller's promise.
    if count == 0 { &[] } else { unsafe { slice::from_raw_parts(start, count as usize) } }
}

/// # Safety
/// `field` is part of a schema that is not released.
unsafe fn type_of(field: &CSchema) -> Result<DataType> {
    // SAFETY: the caller's promise.
    unsafe {
        let own = data_type(&text(field.format))?;
        let Some(levels) = field.dictionary.as_ref() else { return Ok(own) };
        Ok(DataType::Dictionary(own.into(), type_of(levels)?.into()))
    }
}

/// The type that an Arrow format string names. No model reads lists or records, so they become empty records.
pub fn data_type(format: &str) -> Result<DataType> {
    use DataType::*;
    let unit = || match format.as_bytes()[2] {
        b's' => TimeUnit::Second,
        b'm' => TimeUnit::Millisecond,
        b'u' => TimeUnit::Microsecond,
        _ => TimeUnit::Nanosecond,
    };
    let (kind, details) = format.split_once(':').unwrap_or((format, ""));
    Ok(match kind {
        "n" => Null,
        "b" => Boolean,
        "c" => Int8,
        "C" => UInt8,
        "s" => Int16,
        "S" => UInt16,
        "i" => Int32,
        "I" => UInt32,
        "l" => Int64,
        "L" => UInt64,
        "e" => Float16,
        "f" => Float32,
        "g" => Float64,
        "z" => Binary,
        "Z" => LargeBinary,
        "vz" => BinaryView,
        "u" => Utf8,
        "U" => LargeUtf8,
        "vu" => Utf8View,
        "w" => FixedSizeBinary(details.parse()?),
        "tdD" => Date32,
        "tdm" => Date64,
        "tts" | "ttm" => Time32(unit()),
        "ttu" | "ttn" => Time64(unit()),
        "tDs" | "tDm" | "tDu" | "tDn" => Duration(unit()),
        "tss" | "tsm" | "tsu" | "tsn" => Timestamp(unit(), (!details.is_empty()).then(|| details.into())),
        "d" => match details.split(',').collect::<Vec<_>>()[..] {
            [digits, scale] | [digits, scale, "128"] => Decimal128(digits.parse()?, scale.parse()?),
            [digits, scale, "32"] => Decimal32(digits.parse()?, scale.parse()?),
            [digits, scale, "64"] => Decimal64(digits.parse()?, scale.parse()?),
            [digits, scale, "256"] => Decimal256(digits.parse()?, scale.parse()?),
            _ => bail!("{format:?} is not a decimal type"),
        },
        _ if kind.starts_with('+') && kind != "+r" => Struct(Fields::empty()),
        _ => bail!("its Arrow type {format:?} cannot be read; cast it to numbers, text or dates"),
    })
}

/// # Safety
/// `array` is part of `owner`, and is of `data_type`.
unsafe fn import(array: &CArray, data_type: &DataType, owner: &Arc<CArray>) -> Result<ArrayRef> {
    let (length, end) = (array.length as usize, (array.offset + array.length) as usize);
    match data_type {
        DataType::Struct(_) => return Ok(Arc::new(StructArray::new_empty_fields(length, None))),
        _ if length == 0 || data_type.is_null() => return Ok(arrow_array::new_null_array(data_type, length)),
        _ => {}
    }
    let layout = layout(data_type);
    ensure!(array.n_buffers as usize > layout.buffers.len(), "an Arrow array of {data_type} lacks a buffer");
    // SAFETY: the caller's promise. Each buffer's size follows from the type, and `owner` keeps it alive.
    unsafe {
        let starts = list(array.buffers, array.n_buffers);
        let buffer = |index: usize, bytes: usize| match NonNull::new(starts[index].cast_mut()) {
            Some(start) if bytes > 0 => Buffer::from_custom_allocation(start, bytes, owner.clone()),
            _ => Buffer::default(),
        };
        let mut buffers = match layout.buffers[..] {
            [BufferSpec::FixedWidth { byte_width, .. }] => vec![buffer(1, end * byte_width)],
            [BufferSpec::FixedWidth { byte_width, .. }, BufferSpec::VariableWidth] => {
                let bytes = match byte_width {
                    4 => starts[1].cast::<i32>().add(end).read_unaligned() as usize,
                    _ => starts[1].cast::<i64>().add(end).read_unaligned() as usize,
                };
                vec![buffer(1, (end + 1) * byte_width), buffer(2, bytes)]
            }
            _ => vec![buffer(1, end.div_ceil(8))],
        };
        if layout.variadic {
            let sizes = starts[starts.len() - 1].cast::<i64>();
            buffers.extend((2..starts.len() - 1).map(|at| buffer(at, sizes.add(at - 2).read_unaligned() as usize)));
        }
        let nulls = (array.null_count != 0 && !starts[0].is_null()).then(|| buffer(0, end.div_ceil(8)));
        let mut data = ArrayData::builder(data_type.clone()).len(length).offset(array.offset as usize);
        if let DataType::Dictionary(_, levels) = data_type {
            data = data.add_child_data(import(&*array.dictionary, levels, owner)?.to_data());
        }
        // The producer shares this process, so checking every cell's offset and encoding would protect nothing.
        Ok(make_array(data.buffers(buffers).null_bit_buffer(nulls).align_buffers(true).skip_validation(true).build()?))
    }
}
