//! Checks of the cluster that are too long for every commit, or that measure time. Run one by name:
//!
//! `cargo test --release -p rarebag-tests --test drills -- --nocapture soak`

mod simulation;
mod soak;
mod three_nodes;
mod throughput;
