//! Logistic regression and support vector machines.
//!
//! [`fit`] turns a lesson into a [`Machine`]. [`fit_bags`] does so for bags of rows. [`smo`] solves an SVM's dual for any kernel.
//! [`Fisher`] finds kernel features that separate classes.

mod bags;
mod fisher;
mod newton;
mod rbf;
pub mod smo;

pub use bags::{BagFit, fit_bags};
pub use fisher::{Fisher, FoldedRows, Projection, thin};
use rarebag_machine::{Encoder, Machine, MachineKind, MachineLesson};
pub use rbf::RbfGram;

use crate::newton::Loss;

/// Fits a machine to a valid lesson, on the current thread pool. The result has the same bits on any machine.
pub fn fit(lesson: &MachineLesson) -> Machine {
    let (settings, examples) = (lesson.settings, &lesson.fit);
    let encoder = Encoder::fit(examples.cells.view(), &lesson.text);
    let tiles = encoder.encode(examples.cells.view());
    let costs: Vec<f32> = examples.weights.iter().map(|weight| weight * settings.cost).collect();
    let rbf = |dual| RbfGram::new(&tiles, settings.gamma).fit(&dual);
    let (function, bias) = match settings.kind {
        MachineKind::Logistic => newton::fit(&tiles, &examples.rare, &costs, Loss::Logistic),
        MachineKind::LinearSvm => newton::fit(&tiles, &examples.rare, &costs, Loss::SquaredHinge),
        MachineKind::RbfSvm => rbf(smo::Dual::classes(&examples.rare, &costs)),
        MachineKind::OneClass { nu } => rbf(smo::Dual::one_class(&examples.weights, nu)),
    };
    let mut machine = Machine { encoder, function, bias };
    if let MachineKind::OneClass { .. } = settings.kind {
        // The bias is minus the boundary's density. Dividing by it makes chunks of any size comparable.
        machine.rescale(bias.min(-1e-12).recip());
    }
    machine
}
