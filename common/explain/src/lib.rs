//! Why a model gave a row its score, and which columns matter.

mod explainer;
mod fork;
mod importance;
mod machines;
mod quadrature;
mod shapley;

pub use explainer::{Explainer, Explanation};
pub use importance::importances;
pub use shapley::ROWS;

use rarebag_model::Model;

/// The columns that a model reads. A column may give several features, as a date does.
#[derive(Clone, Debug)]
struct Columns {
    /// Their names, in the schema's order.
    names: Vec<String>,
    /// For each feature that is read, its column's place in `names`.
    of_feature: Vec<usize>,
}

impl Columns {
    fn of_inputs(&self, inputs: &[rarebag_model::Input]) -> Vec<usize> {
        inputs.iter().map(|input| self.of_feature[input.feature()]).collect()
    }

    fn of(model: &Model) -> Self {
        let (mut names, mut of_feature) = (Vec::<String>::new(), Vec::new());
        for (name, used) in model.schema.feature_columns().into_iter().zip(model.used_features()) {
            if used && names.last().is_none_or(|last| last != name) {
                names.push(name.to_owned());
            }
            of_feature.push(names.len().saturating_sub(1));
        }
        Self { names, of_feature }
    }
}
