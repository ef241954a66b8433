//! What a model is made of, for people and for scripts.

pub(crate) mod text;

use std::fmt;

use rarebag_metrics::{Choice, Metrics};
use rarebag_model::Member;
use rarebag_table::{FeatureKind, Objective, Summary};
use serde::Serialize;
use serde_json::Value;

use self::text::{Grid, amount, number, percent, plain};
use crate::{BagSummary, Model};

/// What `rarebag inspect` prints.
#[derive(Clone, Debug, Serialize)]
pub struct Inspection {
    /// The column that is predicted.
    pub label: String,
    /// Whether it holds classes or numbers.
    pub objective: Objective,
    /// Its classes.
    pub classes: Vec<Value>,
    /// The rare one of two classes.
    pub rare: Option<Value>,
    /// The probability from which the rare class is predicted.
    pub threshold: Option<f64>,
    /// How that was chosen, and what to expect of it.
    pub decision: Option<Choice>,
    /// The settings of the training.
    pub settings: Value,
    /// The input columns.
    pub schema: Vec<ColumnSummary>,
    /// How bags are scored, in a model of bags.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bags: Option<BagSummary>,
    /// The members.
    pub members: Vec<MemberSummary>,
    /// The rows behind `metrics`.
    pub held_out_rows: u64,
    /// From rows that the members judging them were not fitted on.
    pub metrics: Metrics,
    /// The columns that the model reads, most important first.
    pub importances: Vec<Importance>,
}

/// One input column.
#[derive(Clone, Debug, Serialize)]
pub struct ColumnSummary {
    /// Its name.
    pub name: String,
    /// `number`, `text` or `date`.
    pub kind: &'static str,
    /// How many levels a text column has.
    pub levels: Option<usize>,
    /// Whether any member reads it.
    pub used: bool,
}

/// One member.
#[derive(Clone, Debug, Serialize)]
pub struct MemberSummary {
    /// The class that it tells from the others, if there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<Value>,
    /// What fitted it.
    pub learner: String,
    /// Its chunk's ratio, rare:abundant.
    pub ratio: String,
    /// The rare rows in its chunk.
    pub rare_rows: u64,
    /// The abundant rows in its chunk.
    pub abundant_rows: u64,
    /// Its trees.
    pub trees: usize,
    /// Its held-out score.
    pub score: f64,
    /// Its share of the ensemble.
    pub weight: f64,
}

/// How much one column matters.
#[derive(Clone, Debug, Serialize)]
pub struct Importance {
    /// The column's name.
    pub column: String,
    /// Its share; all add up to 1.
    pub importance: f64,
}

/// What `rarebag train` prints.
#[derive(Clone, Debug, Serialize)]
pub struct Training {
    /// What was understood of the table.
    pub data: Summary,
    /// The new model.
    #[serde(flatten)]
    pub model: Inspection,
    /// The tasks that an earlier, interrupted run of the same job had finished.
    pub reused_members: usize,
}

impl Model {
    /// The schema, settings, members, threshold and importances.
    pub fn inspect(&self) -> Inspection {
        let (stored, label) = (&*self.stored, &self.schema().label);
        let summarise = |head: u16, member: &Member| MemberSummary {
            class: (stored.heads.len() > 1).then(|| label.json(head)),
            learner: member.learner.clone(),
            ratio: member.ratio.clone(),
            rare_rows: member.rare_rows,
            abundant_rows: member.abundant_rows,
            trees: member.predictor.as_trees().map_or(0, |trees| trees.trees.len()),
            score: member.score,
            weight: member.weight,
        };
        let members =
            (0..).zip(&stored.heads).flat_map(|(at, head)| head.members.iter().map(move |m| summarise(at, m)));
        let importances = rarebag_explain::importances(stored).into_iter();
        Inspection {
            label: label.column.clone(),
            objective: if label.classes.is_empty() { Objective::Regress } else { Objective::Classify },
            classes: (0..label.classes.len() as u16).map(|class| label.json(class)).collect(),
            rare: self.rare_class().map(|class| label.json(class as u16)),
            threshold: self.threshold().map(|choice| choice.threshold),
            decision: self.threshold(),
            settings: stored.settings.clone(),
            schema: self.columns(),
            bags: self.bag_summary(),
            members: members.collect(),
            held_out_rows: stored.held_out.rows,
            metrics: stored.held_out.metrics.clone(),
            importances: importances.map(|(column, importance)| Importance { column, importance }).collect(),
        }
    }

    pub(crate) fn unit(&self) -> &'static str {
        text::unit(self.schema().bagging.is_some())
    }

    pub(crate) fn columns(&self) -> Vec<ColumnSummary> {
        let summarise = |column: rarebag_table::SourceColumn| ColumnSummary {
            name: column.name.to_owned(),
            kind: column.kind,
            levels: match &self.schema().features[column.features.start].kind {
                FeatureKind::Number => None,
                FeatureKind::Levels(levels) => Some(levels.len()),
            },
            used: self.used[column.features].contains(&true),
        };
        self.schema().source_columns().map(summarise).collect()
    }
}

impl Inspection {
    pub(crate) fn unit(&self) -> &'static str {
        text::unit(self.bags.is_some())
    }

    pub(crate) fn member_grid(&self) -> Grid {
        let row = |member: &MemberSummary| {
            let class = member.class.iter().map(plain);
            let counts =
                [member.rare_rows, member.abundant_rows, member.trees as u64].map(|count| amount(count as f64));
            let figures = [number(member.score), format!("{:.3}", member.weight)];
            class.chain([member.learner.clone(), member.ratio.clone()]).chain(counts).chain(figures).collect()
        };
        let header = ["class", "learner", "ratio", "rare", "abundant", "trees", "score", "weight"];
        Grid::new(&header[usize::from(self.classes.len() <= 2)..], self.members.iter().map(row))
    }

    pub(crate) fn settings_line(&self) -> String {
        let groups = self.settings.as_object().into_iter().flatten();
        let each = groups.flat_map(|entry| entry.1.as_object().map_or(vec![entry], |group| group.iter().collect()));
        // The rare class is shown by its name, not by its index.
        let given = each.filter(|(name, value)| !value.is_null() && *name != "rare");
        given.map(|(name, value)| format!("{name} {}", plain(value))).collect::<Vec<_>>().join(", ")
    }

    /// The members, the held-out metrics and the threshold.
    fn results(&self, most_members: usize, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.bags.iter().try_for_each(|bags| write!(f, "{bags}"))?;
        writeln!(f, "Members   {}\n{}", self.members.len(), self.member_grid().cut(most_members))?;
        if self.metrics.is_empty() {
            return Ok(());
        }
        let unit = self.unit();
        writeln!(f, "Held out  {} {unit}\n{}", amount(self.held_out_rows as f64), text::metric_grid(&self.metrics))?;
        if let (Some(rare), Some(choice)) = (&self.rare, &self.decision) {
            writeln!(f, "{}", Decision { rare: rare.clone(), choice: *choice, unit })?;
        }
        Ok(())
    }
}

/// A threshold, and what to expect of it.
#[derive(Serialize)]
pub(crate) struct Decision {
    pub rare: Value,
    #[serde(flatten)]
    pub choice: Choice,
    #[serde(skip)]
    pub unit: &'static str,
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rare, choice, unit } = self;
        writeln!(f, "Threshold {}, by the rule {}", number(choice.threshold), choice.rule)?;
        let lines = [text::verdict(rare, &choice.expected.confusion, unit), text::expectation(choice, unit)];
        text::shortfall(choice, unit).iter().chain(&lines).try_for_each(|line| writeln!(f, "  {line}"))
    }
}

impl fmt::Display for Inspection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let classes: Vec<String> = self.classes.iter().map(Value::to_string).collect();
        let what = if classes.is_empty() { "a number to regress".to_owned() } else { classes.join(", ") };
        let rare = self.rare.as_ref().map(|rare| format!("; {rare} is rare")).unwrap_or_default();
        writeln!(f, "Label     {:?}: {what}{rare}\nSettings  {}\n", self.label, self.settings_line())?;
        self.results(usize::MAX - 1, f)?;
        let kinds: std::collections::HashMap<_, _> = self.schema.iter().map(|column| (&column.name, column)).collect();
        let row = |name: &String, importance: String| {
            let ColumnSummary { kind, levels, .. } = kinds[name];
            vec![
                name.clone(),
                levels.map_or(kind.to_string(), |levels| {
                    format!("text, {levels} level{}", if levels == 1 { "" } else { "s" })
                }),
                importance,
            ]
        };
        let used = self.importances.iter().map(|entry| row(&entry.column, percent(entry.importance)));
        let unused = self.schema.iter().filter(|column| !column.used).map(|column| row(&column.name, "unused".into()));
        write!(f, "Columns\n{}", Grid::new(&["column", "kind", "importance"], used.chain(unused)))
    }
}

impl fmt::Display for Training {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n", self.data)?;
        if self.reused_members > 0 {
            writeln!(f, "Reused    {} finished tasks of an earlier run", self.reused_members)?;
        }
        self.model.results(16, f)
    }
}
