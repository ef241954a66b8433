//! Samplers that remove rows.

pub mod clusters;
pub mod condensed;
pub mod edited;
pub mod hardness;
pub mod near_miss;
pub mod random;
pub mod tomek;

/// The class that most of the voters have, the lowest on a tie.
fn vote(voters: impl Iterator<Item = u16>) -> Option<u16> {
    let mut classes: Vec<u16> = voters.collect();
    classes.sort_unstable();
    crate::job::mode(classes)
}
