//! Samplers that add rows. Each adds exactly as many as asked: where its rule picks no row to start from, all of the
//! class's rows serve.

mod adasyn;
mod borderline;
mod kmeans;
mod random;
mod smote;
mod svm;
mod synthesis;

pub use adasyn::Adasyn;
pub use borderline::BorderlineSmote;
pub use kmeans::KmeansSmote;
pub use random::RandomOver;
pub use smote::Smote;
pub use svm::SvmSmote;
