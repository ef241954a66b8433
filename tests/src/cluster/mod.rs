//! What tests of a cluster share: private brokers, background processes, a faulty network, and stand-in work.

mod process;
mod proxy;
mod rabbit;
mod s3;
mod scene;
mod work;

pub use process::{Process, eventually};
pub use proxy::Proxy;
pub use rabbit::{PASSWORD, Rabbit, Vhost, free_port};
pub use s3::{S3, SECRET_KEY};
pub use scene::Scene;
pub use work::{FATAL_SEED, ThreadWorker, broker, dispatcher, echo, echoes, task};
