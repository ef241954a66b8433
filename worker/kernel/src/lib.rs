//! Logistic regression and support vector machines.
//!
//! [`fit`] turns a lesson into a [`Machine`]. [`smo`] solves an SVM's dual for any kernel.

mod newton;
mod rbf;
pub mod smo;

use rarebag_machine::{Encoder, Machine, MachineKind, MachineLesson};
pub use rbf::RbfGram;

use crate::newton::Loss;

/// Fits a machine to a valid lesson, on the current thread pool. The result has the same bits on any machine.
pub fn fit(lesson: &MachineLesson) -> Machine {
    let (settings, examples) = (lesson.settings, &lesson.fit);
    let encoder = Encoder::fit(examples.cells.view(), &lesson.text);
    let tiles = encoder.encode(examples.cells.view());
    let costs: Vec<f32> = examples.weights.iter().map(|weight| weight * settings.cost).collect();
    let (function, bias) = match settings.kind {
        MachineKind::Logistic => newton::fit(&tiles, &examples.rare, &costs, Loss::Logistic),
        MachineKind::LinearSvm => newton::fit(&tiles, &examples.rare, &costs, Loss::SquaredHinge),
        MachineKind::RbfSvm => {
            RbfGram::new(&tiles, settings.gamma).fit(&smo::Dual::classes(&examples.rare, &costs), 1.0)
        }
        MachineKind::OneClass { nu } => {
            // Dividing by the coefficients' sum makes scores comparable between chunks of any size.
            let dual = smo::Dual::one_class(&examples.weights, nu);
            RbfGram::new(&tiles, settings.gamma).fit(&dual, -1.0 / dual.start.iter().sum::<f64>())
        }
    };
    Machine { encoder, function, bias }
}
