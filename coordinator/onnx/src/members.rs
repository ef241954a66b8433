//! From the graph's inputs to each member's output.

use rarebag_machine::{Function, Input as Encoded, MOST_DEVIATIONS, Machine};
use rarebag_model::{Input, Member, Predictor, Trees};
use rarebag_table::{FeatureKind, Schema};
use rarebag_tree::{Node, Tree};

use crate::{
    ExportError,
    graph::{Graph, ML},
    proto::{Attribute, Element, Tensor, ValueInfo},
};

/// The features, as the graph has them.
pub struct Features<'a> {
    schema: &'a Schema,
    names: Vec<&'a str>,
    /// For a number, whether it is there; for text, its slot among the levels, the unseen level and the missing one.
    prepared: Vec<Option<String>>,
}

impl<'a> Features<'a> {
    /// Declares the graph's inputs.
    pub fn new(graph: &mut Graph, schema: &'a Schema) -> Self {
        for column in schema.source_columns().filter(|column| column.kind != "date") {
            let element = if column.kind == "text" { Element::Text } else { Element::Float };
            graph.proto.input.push(ValueInfo::rows(column.name, element, 1));
        }
        Self { schema, names: schema.feature_columns(), prepared: vec![None; schema.features.len()] }
    }

    fn prepared(&mut self, graph: &mut Graph, feature: usize) -> String {
        let name = self.names[feature];
        let prepare = || match &self.schema.features[feature].kind {
            FeatureKind::Number => {
                let (size, infinity) = (graph.apply("Abs", &[name]), graph.float(f32::INFINITY));
                graph.apply("Less", &[&size, &infinity])
            }
            FeatureKind::Levels(levels) => {
                let slot = |(text, value)| (text, Input::level_slot(value, levels.len() + 2) as i64);
                let (texts, slots) = self.schema.spellings(feature).into_iter().map(slot).unzip();
                let attributes = vec![
                    Attribute::strings("keys_strings", texts),
                    Attribute::ints("values_int64s", slots),
                    Attribute::int("default_int64", levels.len() as i64),
                ];
                graph.node(ML, "LabelEncoder", &[name], attributes)
            }
        };
        self.prepared[feature].get_or_insert_with(prepare).clone()
    }

    /// A number's cells, with `missing` for those that are not finite.
    fn number(&mut self, graph: &mut Graph, feature: usize, missing: f32) -> String {
        let (present, missing) = (self.prepared(graph, feature), graph.float(missing));
        graph.apply("Where", &[&present, self.names[feature], &missing])
    }

    /// A zero for each row.
    fn zeros(&mut self, graph: &mut Graph) -> Result<String, ExportError> {
        let column = self.schema.source_columns().find(|column| column.kind != "date").ok_or(ExportError::NoInput)?;
        let prepared = self.prepared(graph, column.features.start);
        let finite = graph.cast(&prepared, Element::Double);
        Ok(graph.with("Mul", &finite, 0.0))
    }

    /// A member's output, in double precision.
    pub fn output(&mut self, graph: &mut Graph, member: &Member) -> Result<String, ExportError> {
        match &member.predictor {
            Predictor::Trees(trees) => self.trees(graph, trees),
            Predictor::Machine(Machine { encoder, function: Function::Linear { weights }, bias }) => {
                // One addition at a time in single precision, as our own scorer does, so that both round alike.
                let mut sum = graph.float(0.0);
                for (input, &weight) in encoder.inputs.iter().zip(weights) {
                    let (value, weight) = (self.encoded(graph, input), graph.float(weight));
                    let term = graph.apply("Mul", &[&value, &weight]);
                    sum = graph.apply("Add", &[&sum, &term]);
                }
                let bias = graph.float(*bias);
                let output = graph.apply("Add", &[&sum, &bias]);
                Ok(graph.cast(&output, Element::Double))
            }
            Predictor::Machine(_) => Err(ExportError::Kernel),
        }
    }

    /// One input of a linear member.
    fn encoded(&mut self, graph: &mut Graph, input: &Encoded) -> String {
        let feature = input.column();
        match (input, &self.schema.features[feature].kind) {
            (_, FeatureKind::Levels(levels)) => {
                let cells = (0..=levels.len()).map(|level| level as f32).chain([f32::NAN]);
                let slots = self.prepared(graph, feature);
                graph.look_up(Tensor::floats(cells.map(|cell| input.value(cell))), &slots)
            }
            (&Encoded::Scaled { centre, scale, .. }, _) => {
                let cells = self.number(graph, feature, centre);
                let [centre, scale, least, most] =
                    [centre, scale, -MOST_DEVIATIONS, MOST_DEVIATIONS].map(|value| graph.float(value));
                let steps = [("Sub", centre), ("Mul", scale), ("Max", least), ("Min", most)];
                steps.iter().fold(cells, |value, (operator, other)| graph.apply(operator, &[&value, other]))
            }
            _ => {
                let present = self.prepared(graph, feature);
                let missing = graph.apply("Not", &[&present]);
                graph.cast(&missing, Element::Float)
            }
        }
    }

    fn trees(&mut self, graph: &mut Graph, member: &Trees) -> Result<String, ExportError> {
        let (mut forest, mut base) = (Forest::default(), member.base);
        for tree in &member.trees {
            match tree.nodes[0] {
                Node::Leaf(value) => base += f64::from(value) * f64::from(tree.step),
                Node::Split { .. } => {
                    let (root, _) = forest.add(tree, 0);
                    forest.roots.push(root);
                }
            }
        }
        let sum = if forest.roots.is_empty() {
            self.zeros(graph)?
        } else {
            let column = |input: &Input| match input {
                Input::Number { missing, .. } => self.number(graph, input.feature(), *missing),
                Input::Levels { ranks, .. } => {
                    let slots = self.prepared(graph, input.feature());
                    graph.look_up(Tensor::floats(ranks.iter().map(|&rank| rank.into())), &slots)
                }
            };
            let columns: Vec<String> = member.inputs.iter().map(column).collect();
            let matrix = graph.concat(&columns);
            let matrix = graph.cast(&matrix, Element::Double);
            graph.node(ML, "TreeEnsemble", &[&matrix], forest.attributes())
        };
        Ok(graph.with("Add", &sum, base))
    }
}

/// A node's index among the splits or among the leaves, and 1 if it is a leaf.
type Place = (i64, i64);

/// Trees as `TreeEnsemble` lists them.
#[derive(Default)]
struct Forest {
    roots: Vec<i64>,
    inputs: Vec<i64>,
    thresholds: Vec<f64>,
    children: Vec<[Place; 2]>,
    leaves: Vec<f64>,
}

impl Forest {
    fn add(&mut self, tree: &Tree<f32>, at: usize) -> Place {
        match tree.nodes[at] {
            Node::Leaf(value) => {
                self.leaves.push(f64::from(value) * f64::from(tree.step));
                (self.leaves.len() as i64 - 1, 1)
            }
            Node::Split { input, threshold, right } => {
                let index = self.inputs.len();
                self.inputs.push(input.into());
                self.thresholds.push(threshold.into());
                self.children.push(Default::default());
                self.children[index] = [self.add(tree, at + 1), self.add(tree, right as usize)];
                (index as i64, 0)
            }
        }
    }

    fn attributes(self) -> Vec<Attribute> {
        const AT_MOST: u8 = 0;
        let (left, left_is_leaf) = self.children.iter().map(|children| children[0]).unzip();
        let (right, right_is_leaf) = self.children.iter().map(|children| children[1]).unzip();
        vec![
            Attribute::int("n_targets", 1),
            Attribute::ints("tree_roots", self.roots),
            Attribute::tensor("nodes_modes", Tensor::bytes(vec![AT_MOST; self.inputs.len()])),
            Attribute::ints("nodes_featureids", self.inputs),
            Attribute::tensor("nodes_splits", Tensor::doubles(self.thresholds)),
            Attribute::ints("nodes_truenodeids", left),
            Attribute::ints("nodes_trueleafs", left_is_leaf),
            Attribute::ints("nodes_falsenodeids", right),
            Attribute::ints("nodes_falseleafs", right_is_leaf),
            Attribute::ints("leaf_targetids", vec![0; self.leaves.len()]),
            Attribute::tensor("leaf_weights", Tensor::doubles(self.leaves)),
        ]
    }
}
