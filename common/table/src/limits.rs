//! Sizes past which an input is refused. All are far above real use.

/// The most columns in a table.
pub const COLUMNS: usize = 100_000;
/// The most bytes in one cell of a text file.
pub const CELL_BYTES: usize = 1 << 20;
/// The most bytes in one row of a text file.
pub const ROW_BYTES: usize = 16 << 20;
/// The most classes in a label.
pub const CLASSES: usize = 1000;
/// Compressed data may always grow to this many bytes.
pub const FREE_EXPANSION_BYTES: u64 = 256 << 20;
/// Beyond that, it may grow to this many times its size.
pub const EXPANSION_RATIO: u64 = 500;

/// A table that is stored sparse or packed may always have this many cells.
pub const FREE_CELLS: u64 = 1 << 28;
/// Beyond that, it may have this many for each byte of its file.
pub const CELLS_PER_BYTE: u64 = 1000;

/// Refuses a table that has too many columns, or too many cells for a file of `size` bytes.
pub fn check_shape(rows: u64, columns: usize, size: u64) -> Result<(), String> {
    if columns > COLUMNS {
        return Err(format!("it has {columns} columns, and the limit is {COLUMNS}"));
    }
    let most = size.saturating_mul(CELLS_PER_BYTE).max(FREE_CELLS);
    if rows.saturating_mul(columns.max(1) as u64) > most {
        return Err(format!(
            "it unpacks to {rows} rows by {columns} columns, past the limit of {most} cells for its size"
        ));
    }
    Ok(())
}

/// Refuses an input of `size` bytes that unpacks to too many.
pub(crate) fn check_unpacked(bytes: u64, size: u64) -> Result<(), String> {
    let most = size.saturating_mul(EXPANSION_RATIO).max(FREE_EXPANSION_BYTES);
    if bytes > most {
        return Err(format!("it unpacks past the limit of {} MiB for its size; save it uncompressed", most >> 20));
    }
    Ok(())
}
