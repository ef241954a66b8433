//! Whether the label is a class or a number, and which classes there are.

use foldhash::HashSet;

use crate::cells::Context;
use crate::error::{Error, Result};
use crate::label::ValueType;
use crate::levels::{LevelIndex, distinct};
use crate::value::number::{Clues, NumberFormat};
use crate::value::text::loosen;
use crate::words::{Tally, Words};
use crate::{ClassCount, Label, Objective, Target, limits};

/// A numeric label with more values than this is regressed.
const MOST_NUMERIC_CLASSES: usize = 20;

pub(crate) fn learn(
    words: Words,
    objective: Option<Objective>,
    context: Context,
    file: &str,
) -> Result<(Label, Target, Vec<ClassCount>)> {
    let (column, tally) = (&context.heading.name, words.tally());
    if objective.unwrap_or_else(|| infer(&tally)) == Objective::Regress {
        let problem = "is not a number, unlike other labels; fix it, or pass --objective classify";
        let (values, decimal) = context.numbers(words, problem)?;
        if let Some(row) = values.iter().position(|value| !value.is_finite()) {
            return Err(context.error(row, "the label is not a finite number; leave it blank to skip the row"));
        }
        if values.iter().all(|&value| value == values[0]) {
            return Err(Error::value(
                file,
                column,
                format!("every label is {}, so there is nothing to learn", values[0]),
            ));
        }
        return Ok((Label { decimal, ..Label::new(column, Vec::new()) }, Target::Values(values), Vec::new()));
    }

    let classes = classes(&tally);
    if classes.len() > limits::CLASSES {
        let problem =
            format!("it has {} classes, and the limit is {}; is it the label?", classes.len(), limits::CLASSES);
        return Err(Error::value(file, column, problem));
    }
    let names: Vec<String> = classes.iter().map(|class| class.class.clone()).collect();
    let index = LevelIndex::new(&names);
    let codes = words.map(|word| index.find(word).unwrap_or_default() as u16).concat();
    let mut label = Label::new(column, names.clone());
    label.value_type = context.heading.data_type.as_ref().map_or(label.value_type, ValueType::of);
    Ok((label, Target::Classes { names, codes }, classes))
}

/// The classes that labels spell, in the order of their codes.
pub(crate) fn classes(tally: &Tally) -> Vec<ClassCount> {
    let mut names = distinct(tally, |word| loosen(word).into());
    let number = |name: &String| NumberFormat::default().value(name);
    if names.iter().all(|name| !number(name).is_nan()) {
        names.sort_by(|a, b| number(a).total_cmp(&number(b)));
    }
    let index = LevelIndex::new(&names);
    let mut classes: Vec<_> = names.into_iter().map(|class| ClassCount { class, rows: 0 }).collect();
    tally.iter().for_each(|&(word, count)| classes[index.find(word).unwrap_or_default() as usize].rows += count);
    classes
}

pub(crate) fn infer(tally: &Tally) -> Objective {
    let (mut values, mut has_fractions, mut numbers, mut others) = (HashSet::default(), false, 0, 0);
    for &(word, count) in tally {
        match NumberFormat::default().parse(word).filter(|(value, clues)| !value.is_nan() && !clues.has(Clues::CODE)) {
            Some((value, _)) => {
                (numbers, has_fractions) = (numbers + count, has_fractions || value.fract() != 0.0);
                if values.len() <= MOST_NUMERIC_CLASSES {
                    values.insert((value + 0.0).to_bits());
                }
            }
            None => others += count,
        }
    }
    let has_many = values.len() > MOST_NUMERIC_CLASSES;
    // A few words among many numbers are faults, which regression points out.
    if has_fractions && others == 0 || has_many && others * 10 < numbers {
        Objective::Regress
    } else {
        Objective::Classify
    }
}
