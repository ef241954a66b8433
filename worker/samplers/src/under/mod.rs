//! Samplers that remove rows.

mod clusters;
mod condensed;
mod edited;
mod hardness;
mod near_miss;
mod random;
mod tomek;

pub use clusters::{ClusterCentroids, ClusterMedoids};
pub use condensed::{CondensedNn, OneSided};
pub use edited::{Agreement, AllKnn, Enn, NeighbourhoodCleaning, RepeatedEnn};
pub use hardness::InstanceHardness;
pub use near_miss::NearMiss;
pub use random::RandomUnder;
pub use tomek::Tomek;

/// The class that most of the voters have, the lowest on a tie.
fn vote(voters: impl Iterator<Item = u16>) -> Option<u16> {
    let mut classes: Vec<u16> = voters.collect();
    classes.sort_unstable();
    crate::job::mode(classes)
}
