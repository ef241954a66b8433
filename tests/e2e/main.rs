//! End-to-end tests, one module for each part of the product.

mod bad_input;
mod cluster;
mod command_line;
mod decisions;
mod interfaces;
mod predict;
mod report;
mod serve;
mod train;
