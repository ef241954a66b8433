//! Distances between rows: the one neighbour search and the one k-means that all samplers share.

mod index;
mod kmeans;
mod search;
mod space;
#[cfg(test)]
mod tests;

pub use index::Index;
pub use kmeans::Clusters;
pub use search::{Neighbour, Neighbours};
pub use space::{Points, Space};
