//! What a model remembers of the table that it was trained on.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::ReadOptions;
use crate::drift::Profile;
use crate::source::{Hints, header::Header};
use crate::value::date::DatePart;
use crate::value::number::NumberFormat;
use crate::{Bagging, DateOrder, Label};

/// How a file's columns become features. It is checked when deserialised.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Schema {
    /// One for each column of a [`crate::Table`], in order.
    pub features: Vec<Feature>,
    /// What is predicted.
    pub label: Label,
    /// The column of row weights.
    pub weight: Option<String>,
    /// The column of groups.
    pub group: Option<String>,
    /// The column of times.
    pub time: Option<String>,
    /// How rows make bags, if labels belong to those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bagging: Option<Bagging>,
    /// The columns that give the features, in the features' order.
    pub(crate) columns: Vec<Column>,
    /// Each feature's spread in training, or nothing.
    pub(crate) profiles: Vec<Profile>,
    pub(crate) origin: Origin,
}

/// One input of a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feature {
    /// The name that users see.
    pub name: String,
    /// What its cells hold.
    pub kind: FeatureKind,
}

/// What a feature's cells hold. A missing cell is NaN in either kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FeatureKind {
    /// A finite number.
    Number,
    /// An index into these levels, which are sorted without regard to case. A level unseen in training is the number
    /// of levels.
    Levels(Vec<String>),
}

/// A column that gives features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Column {
    pub name: String,
    pub reading: Reading,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reading {
    Number(NumberFormat),
    Levels,
    Date { order: Option<DateOrder>, parts: Vec<DatePart>, allows_strays: bool },
}

impl Reading {
    /// How many features the column gives.
    pub fn width(&self) -> usize {
        if let Self::Date { parts, .. } = self { parts.len() } else { 1 }
    }
}

/// The shape of the training file, by which a file without names is matched.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// Every column, in order.
    pub header: Vec<String>,
    pub naming: Naming,
    pub encoding: Option<String>,
    pub separator: Option<u8>,
    /// The sheet that the user named.
    pub sheet: Option<String>,
}

impl Origin {
    pub fn new(header: &Header, options: &ReadOptions) -> Self {
        let (encoding, sheet) = (options.encoding.clone(), options.sheet.clone());
        Self { header: header.names(), naming: header.naming, encoding, separator: header.separator, sheet }
    }

    /// What to expect of a later file.
    pub fn hints(&self) -> Hints {
        let Self { header, naming, encoding, separator, sheet } = self.clone();
        let headerless = naming != Naming::Header;
        Hints { names: if headerless { Vec::new() } else { header }, headerless, encoding, separator, sheet }
    }
}

/// Where a table's column names come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Naming {
    #[default]
    Header,
    /// There was no header.
    Position,
    /// Sparse indices: a column that is never mentioned is zero.
    Index,
}

impl Schema {
    /// A schema in which each feature is a column of its own name, and the label is a number called `label`.
    pub fn from_features(features: Vec<Feature>) -> Self {
        let column = |feature: &Feature| Column {
            name: feature.name.clone(),
            reading: match feature.kind {
                FeatureKind::Number => Reading::Number(NumberFormat::default()),
                FeatureKind::Levels(_) => Reading::Levels,
            },
        };
        let columns: Vec<Column> = features.iter().map(column).collect();
        let origin = Origin { header: columns.iter().map(|c| c.name.clone()).collect(), ..Origin::default() };
        let label = Label::new("label", Vec::new());
        Self {
            features,
            label,
            weight: None,
            group: None,
            time: None,
            bagging: None,
            columns,
            profiles: Vec::new(),
            origin,
        }
    }

    /// The name of the column that each feature comes from. A date gives several features.
    pub fn feature_columns(&self) -> Vec<&str> {
        self.columns.iter().flat_map(|c| std::iter::repeat_n(c.name.as_str(), c.reading.width())).collect()
    }

    /// Each column, with the numbers of its features.
    pub(crate) fn spans(&self) -> impl Iterator<Item = (&Column, std::ops::Range<usize>)> {
        self.columns.iter().scan(0, |next, column| {
            let start = std::mem::replace(next, *next + column.reading.width());
            Some((column, start..*next))
        })
    }

    /// The levels of a feature; none for a number.
    pub(crate) fn levels(&self, feature: usize) -> &[String] {
        match &self.features[feature].kind {
            FeatureKind::Number => &[],
            FeatureKind::Levels(levels) => levels,
        }
    }

    fn check(&self) -> Result<(), &'static str> {
        if self.columns.iter().map(|column| column.reading.width()).sum::<usize>() != self.features.len() {
            return Err("the schema's columns do not add up to its features");
        }
        let is_levels = |feature: &Feature| matches!(feature.kind, FeatureKind::Levels(_));
        let agree = |(column, span): (&Column, std::ops::Range<usize>)| {
            !span.is_empty() && self.features[span].iter().all(|f| is_levels(f) == (column.reading == Reading::Levels))
        };
        if !self.spans().all(agree) {
            return Err("a column of the schema differs in kind from its feature");
        }
        if !self.profiles.is_empty() && self.profiles.len() != self.features.len() {
            return Err("the schema's profiles do not match its features");
        }
        if self.bagging.as_ref().is_some_and(|bagging| !bagging.fits(self)) {
            return Err("the schema's summary of a bag does not match its features");
        }
        self.label.check()
    }
}

impl Serialize for Schema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Schema {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let schema = Self::deserialize(deserializer)?;
        schema.check().map_err(serde::de::Error::custom)?;
        Ok(schema)
    }
}
