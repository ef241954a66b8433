//! Builds a graph node by node. A value is known by its name.

use crate::proto::{self, Attribute, Element, Node, Tensor, ValueInfo};

/// The domain of the operators of classical machine learning.
pub const ML: &str = "ai.onnx.ml";

pub struct Graph {
    pub proto: proto::Graph,
    /// Starts every inner name, and no input's.
    prefix: String,
}

impl Graph {
    pub fn new(inputs: &[&str]) -> Self {
        let longest = inputs.iter().map(|name| name.bytes().take_while(|&byte| byte == b'_').count()).max();
        let proto = proto::Graph { name: "rarebag".into(), ..Default::default() };
        Self { proto, prefix: "_".repeat(longest.unwrap_or(0) + 1) }
    }

    fn fresh_name(&self) -> String {
        format!("{}{}", self.prefix, self.proto.node.len() + self.proto.initializer.len())
    }

    pub fn constant(&mut self, mut tensor: Tensor) -> String {
        let name = self.fresh_name();
        tensor.name.clone_from(&name);
        self.proto.initializer.push(tensor);
        name
    }

    pub fn double(&mut self, value: f64) -> String {
        self.constant(Tensor::doubles([value]))
    }

    pub fn float(&mut self, value: f32) -> String {
        self.constant(Tensor::floats([value]))
    }

    pub fn node(&mut self, domain: &str, operator: &str, inputs: &[&str], attribute: Vec<Attribute>) -> String {
        let (output, input) = (self.fresh_name(), inputs.iter().map(ToString::to_string).collect());
        let (domain, op_type) = (domain.into(), operator.into());
        self.proto.node.push(Node { input, output: output.clone(), op_type, attribute, domain });
        output
    }

    pub fn apply(&mut self, operator: &str, inputs: &[&str]) -> String {
        self.node("", operator, inputs, Vec::new())
    }

    /// Applies an operator to a value and a number.
    pub fn with(&mut self, operator: &str, value: &str, number: f64) -> String {
        let number = self.double(number);
        self.apply(operator, &[value, &number])
    }

    pub fn cast(&mut self, value: &str, to: Element) -> String {
        self.node("", "Cast", &[value], vec![Attribute::int("to", to as i64)])
    }

    /// Puts columns side by side.
    pub fn concat(&mut self, columns: &[String]) -> String {
        let columns: Vec<&str> = columns.iter().map(String::as_str).collect();
        self.node("", "Concat", &columns, vec![Attribute::int("axis", 1)])
    }

    /// The entries of `table` at `indices`.
    pub fn look_up(&mut self, table: Tensor, indices: &str) -> String {
        let table = self.constant(table);
        self.apply("Gather", &[&table, indices])
    }

    /// Spelled out, since runtimes approximate their `Sigmoid`.
    pub fn sigmoid(&mut self, log_odds: &str) -> String {
        let negated = self.apply("Neg", &[log_odds]);
        let odds_against = self.apply("Exp", &[&negated]);
        let (total, one) = (self.with("Add", &odds_against, 1.0), self.double(1.0));
        self.apply("Div", &[&one, &total])
    }

    pub fn output(&mut self, name: &str, value: &str, element: Element, columns: usize) {
        let (input, op_type) = (vec![value.into()], "Identity".into());
        self.proto.node.push(Node { input, output: name.into(), op_type, ..Default::default() });
        self.proto.output.push(ValueInfo::rows(name, element, columns));
    }
}
