//! End-to-end tests, one module for each part of the product.

mod bad_input;
mod bags;
mod cluster;
mod command_line;
mod compare;
mod crossed;
mod decisions;
mod evaluate;
mod generation;
mod images;
mod interfaces;
mod long_tables;
mod methods;
mod predict;
mod reading;
mod report;
mod resample;
mod serve;
mod storage;
mod stored;
mod stream;
mod train;
