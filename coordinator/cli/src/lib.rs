//! Find the rare rows in a table.
