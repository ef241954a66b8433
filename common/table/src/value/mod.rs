//! What one cell of text means.

pub(crate) mod date;
pub(crate) mod number;
pub(crate) mod text;
