//! End-to-end tests, one module for each part of the product.

mod cluster;
mod command_line;
