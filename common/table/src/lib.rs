//! Files to typed columns and back.
//!
//! An [`Input`] is read in one of two ways. [`Input::learn`] works out what each column is, and records that in a
//! [`Schema`]. [`Input::features`], [`Input::scoring`], [`Input::labelled`] and [`RowReader`] then read other rows by
//! that schema. An [`Output`] takes the results.

mod apply;
mod arrays;
mod bags;
mod cells;
mod chunk;
mod dataset;
mod drift;
mod error;
mod input;
mod label;
mod learn;
mod levels;
pub mod limits;
mod memory;
mod options;
mod output;
mod resample;
mod scan;
mod schema;
mod source;
mod spill;
mod summary;
mod survey;
mod table;
mod targets;
mod value;
mod view;
mod words;

pub use apply::{
    Arrivals, BagFeatures, ClosedSchema, Features, Impressions, Kept, Labelled, OpenSchema, Part, PartReader,
    RowReader, Scoring, Share, Span, SpanReader, Wanted,
};
pub use bags::{Bagging, Bags};
pub use dataset::{Dataset, Target};
pub use error::Error;
pub use input::Input;
pub use label::Label;
pub use learn::Learned;
pub use memory::Memory;
pub use options::{DateOrder, Decimal, Format, Objective, ReadOptions, Roles};
pub use output::{Output, TableWriter, csv_text};
pub use resample::NewRows;
pub use schema::{Feature, FeatureKind, Schema};
pub use source::feed::{Fed, Feed};
pub use summary::{ClassCount, Findings, Skip, SkippedColumn, Summary, UnseenLevels, UsedColumn};
pub use survey::{Census, Draw, Errand, Grader, Pass, Report, Scouts, Survey};
pub use table::{Batch, Table};
pub use view::SourceColumn;
