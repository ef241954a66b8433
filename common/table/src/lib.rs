//! Files to typed columns and back.

mod dataset;
mod schema;
mod table;

pub use dataset::{Dataset, Target};
pub use schema::{Feature, FeatureKind, Schema};
pub use table::{Batch, Table};
