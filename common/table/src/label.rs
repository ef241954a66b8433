//! The label, in the user's own type and spelling.

use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray, UInt16Array};
use arrow_schema::{ArrowError, DataType};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::levels::LevelIndex;
use crate::{Decimal, limits};

/// What a model predicts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    /// The column's name.
    pub column: String,
    /// The classes as the user wrote them, in the order of their codes. Empty for regression.
    pub classes: Vec<String>,
    pub(crate) value_type: ValueType,
    /// Settles `1,234` in a label that is a number.
    pub(crate) decimal: Decimal,
}

/// The type in which classes are handed back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ValueType {
    Text,
    Boolean,
    Int8,
    Int16,
    Int32,
    Int64,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Float32,
    Float64,
}

const ARROW_TYPES: [(ValueType, DataType); 11] = [
    (ValueType::Boolean, DataType::Boolean),
    (ValueType::Int8, DataType::Int8),
    (ValueType::Int16, DataType::Int16),
    (ValueType::Int32, DataType::Int32),
    (ValueType::Int64, DataType::Int64),
    (ValueType::UInt8, DataType::UInt8),
    (ValueType::UInt16, DataType::UInt16),
    (ValueType::UInt32, DataType::UInt32),
    (ValueType::UInt64, DataType::UInt64),
    (ValueType::Float32, DataType::Float32),
    (ValueType::Float64, DataType::Float64),
];

impl ValueType {
    pub fn of(data_type: &DataType) -> Self {
        match data_type {
            DataType::Dictionary(_, values) => Self::of(values),
            _ => ARROW_TYPES.iter().find(|(_, arrow)| arrow == data_type).map_or(Self::Text, |(ours, _)| *ours),
        }
    }

    fn arrow(self) -> DataType {
        ARROW_TYPES.iter().find(|(ours, _)| *ours == self).map_or(DataType::Utf8, |(_, arrow)| arrow.clone())
    }
}

impl Label {
    /// A label whose classes are integers or booleans if they are all spelled as such, and otherwise text.
    pub fn new(column: &str, classes: Vec<String>) -> Self {
        fn spells<T: std::str::FromStr + ToString>(class: &String) -> bool {
            class.parse::<T>().is_ok_and(|value| value.to_string() == *class)
        }
        let value_type = match () {
            () if classes.is_empty() => ValueType::Float64,
            () if classes.iter().all(spells::<i64>) => ValueType::Int64,
            () if classes.iter().all(spells::<bool>) => ValueType::Boolean,
            () => ValueType::Text,
        };
        Self { column: column.to_owned(), classes, value_type, decimal: Decimal::Point }
    }

    /// The class that `text` spells, allowing for spaces, letter case, and `1.0` or `true` for `1`.
    pub fn class_of(&self, text: &str) -> Option<u16> {
        LevelIndex::new(&self.classes).find(text).map(|code| code as u16)
    }

    /// The classes with these codes, in the label's own type.
    ///
    /// # Panics
    /// If a code is not a class.
    pub fn array(&self, codes: &[u16]) -> ArrayRef {
        let classes = self.typed_classes().unwrap_or_else(|_| self.text_classes());
        arrow_select::take::take(&classes, &UInt16Array::from(codes.to_vec()), None).expect("codes are classes")
    }

    /// One class as a JSON string, number or boolean.
    pub fn json(&self, class: u16) -> Value {
        let name = &self.classes[usize::from(class)];
        let typed = (self.value_type != ValueType::Text).then(|| serde_json::from_str(name).ok());
        typed.flatten().unwrap_or_else(|| name.as_str().into())
    }

    fn text_classes(&self) -> ArrayRef {
        Arc::new(StringArray::from_iter_values(&self.classes))
    }

    fn typed_classes(&self) -> Result<ArrayRef, ArrowError> {
        let strict = arrow_cast::CastOptions { safe: false, ..Default::default() };
        arrow_cast::cast_with_options(&self.text_classes(), &self.value_type.arrow(), &strict)
    }

    pub(crate) fn check(&self) -> Result<(), &'static str> {
        if self.classes.len() > limits::CLASSES {
            return Err("the label has too many classes");
        }
        self.typed_classes().map(drop).map_err(|_| "a class does not fit the label's type")
    }
}
