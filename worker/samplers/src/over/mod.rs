//! Samplers that add rows. Each adds exactly as many as asked: where its rule picks no row to start from, all of the
//! class's rows serve.

pub mod adasyn;
pub mod borderline;
pub mod gan;
pub mod kmeans;
pub mod random;
pub mod smote;
pub mod svm;
mod synthesis;
