//! The part of ONNX's protocol buffers that is written here.

use prost::Message;

#[derive(Clone, Message)]
pub struct Model {
    #[prost(int64, tag = "1")]
    pub ir_version: i64,
    #[prost(string, tag = "2")]
    pub producer_name: String,
    #[prost(message, required, tag = "7")]
    pub graph: Graph,
    #[prost(message, repeated, tag = "8")]
    pub opset_import: Vec<OperatorSet>,
    #[prost(message, repeated, tag = "14")]
    pub metadata_props: Vec<Entry>,
}

#[derive(Clone, Message)]
pub struct OperatorSet {
    #[prost(string, required, tag = "1")]
    pub domain: String,
    #[prost(int64, tag = "2")]
    pub version: i64,
}

#[derive(Clone, Message)]
pub struct Entry {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

#[derive(Clone, Message)]
pub struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub node: Vec<Node>,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, repeated, tag = "5")]
    pub initializer: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub input: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "12")]
    pub output: Vec<ValueInfo>,
}

#[derive(Clone, Message)]
pub struct Node {
    #[prost(string, repeated, tag = "1")]
    pub input: Vec<String>,
    #[prost(string, tag = "2")]
    pub output: String,
    #[prost(string, tag = "4")]
    pub op_type: String,
    #[prost(message, repeated, tag = "5")]
    pub attribute: Vec<Attribute>,
    #[prost(string, tag = "7")]
    pub domain: String,
}

#[derive(Clone, Message)]
pub struct Attribute {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(int64, optional, tag = "3")]
    number: Option<i64>,
    #[prost(message, optional, tag = "5")]
    tensor: Option<Tensor>,
    #[prost(int64, repeated, tag = "8")]
    ints: Vec<i64>,
    #[prost(string, repeated, tag = "9")]
    strings: Vec<String>,
    /// Which of the fields above holds the value.
    #[prost(int32, tag = "20")]
    kind: i32,
}

impl Attribute {
    pub fn int(name: &str, value: i64) -> Self {
        Self { name: name.into(), number: Some(value), kind: 2, ..Self::default() }
    }

    pub fn tensor(name: &str, value: Tensor) -> Self {
        Self { name: name.into(), tensor: Some(value), kind: 4, ..Self::default() }
    }

    pub fn ints(name: &str, ints: Vec<i64>) -> Self {
        Self { name: name.into(), ints, kind: 7, ..Self::default() }
    }

    pub fn strings(name: &str, strings: Vec<String>) -> Self {
        Self { name: name.into(), strings, kind: 8, ..Self::default() }
    }
}

/// The type of a tensor's elements.
#[derive(Clone, Copy)]
pub enum Element {
    Float = 1,
    Byte = 2,
    Int64 = 7,
    Text = 8,
    Double = 11,
}

/// A tensor of one dimension.
#[derive(Clone, Message)]
pub struct Tensor {
    #[prost(int64, tag = "1")]
    length: i64,
    #[prost(int32, tag = "2")]
    data_type: i32,
    #[prost(string, repeated, tag = "6")]
    string_data: Vec<String>,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(bytes = "vec", tag = "9")]
    raw_data: Vec<u8>,
}

impl Tensor {
    fn raw<const N: usize>(element: Element, values: impl Iterator<Item = [u8; N]>) -> Self {
        let raw_data: Vec<u8> = values.flatten().collect();
        Self { length: (raw_data.len() / N) as i64, data_type: element as i32, raw_data, ..Self::default() }
    }

    pub fn bytes(values: impl IntoIterator<Item = u8>) -> Self {
        Self::raw(Element::Byte, values.into_iter().map(u8::to_le_bytes))
    }

    pub fn floats(values: impl IntoIterator<Item = f32>) -> Self {
        Self::raw(Element::Float, values.into_iter().map(f32::to_le_bytes))
    }

    pub fn doubles(values: impl IntoIterator<Item = f64>) -> Self {
        Self::raw(Element::Double, values.into_iter().map(f64::to_le_bytes))
    }

    pub fn ints(values: impl IntoIterator<Item = i64>) -> Self {
        Self::raw(Element::Int64, values.into_iter().map(i64::to_le_bytes))
    }

    pub fn texts(string_data: Vec<String>) -> Self {
        Self { length: string_data.len() as i64, data_type: Element::Text as i32, string_data, ..Self::default() }
    }
}

#[derive(Clone, Message)]
pub struct ValueInfo {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, required, tag = "2")]
    kind: Type,
}

impl ValueInfo {
    /// A matrix of any number of rows.
    pub fn rows(name: &str, element: Element, columns: usize) -> Self {
        let dim = vec![Dimension { size: 0, name: "rows".into() }, Dimension { size: columns as i64, name: "".into() }];
        let tensor = TensorType { element: element as i32, shape: Shape { dim } };
        Self { name: name.into(), kind: Type { tensor } }
    }
}

#[derive(Clone, Message)]
struct Type {
    #[prost(message, required, tag = "1")]
    tensor: TensorType,
}

#[derive(Clone, Message)]
struct TensorType {
    #[prost(int32, tag = "1")]
    element: i32,
    #[prost(message, required, tag = "2")]
    shape: Shape,
}

#[derive(Clone, Message)]
struct Shape {
    #[prost(message, repeated, tag = "1")]
    dim: Vec<Dimension>,
}

/// One field or the other; zero and the empty string are not written.
#[derive(Clone, Message)]
struct Dimension {
    #[prost(int64, tag = "1")]
    size: i64,
    #[prost(string, tag = "2")]
    name: String,
}
