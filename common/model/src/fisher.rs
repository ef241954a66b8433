//! Models on kernel Fisher features. Their members read those first, and then the schema's features.

use rarebag_table::{Feature, FeatureKind, Schema};

use crate::Model;

/// The table that members read: `count` Fisher features, and after them perhaps the features of `schema`.
pub fn fisher_schema(schema: &Schema, count: usize, keeps_columns: bool) -> Schema {
    let fisher =
        (1..=count).map(|place| Feature { name: format!("Fisher feature {place}"), kind: FeatureKind::Number });
    let kept = schema.features.iter().filter(|_| keeps_columns).cloned();
    let mut derived = Schema::from_features(fisher.chain(kept).collect());
    derived.label = schema.label.clone();
    derived
}

impl Model {
    /// The schema's features that lie behind one that members read.
    pub(crate) fn features_behind(&self, feature: usize) -> Vec<usize> {
        match self.fisher.get(feature) {
            Some(machine) => machine.encoder.inputs.iter().map(|input| input.column()).collect(),
            None => vec![feature - self.fisher.len()],
        }
    }
}
