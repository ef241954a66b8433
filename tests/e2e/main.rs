//! End-to-end tests, one module for each part of the product.

mod command_line;
