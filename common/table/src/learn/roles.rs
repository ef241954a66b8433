//! From the names that a user gave to what each column is for.

use crate::chunk::Storage;
use crate::error::{Error, Result, quote};
use crate::scan::Scanner;
use crate::source::Hints;
use crate::targets::TargetColumns;
use crate::{Roles, Skip, SkippedColumn};

/// A column that may give features.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Use {
    pub column: usize,
    pub is_categorical: bool,
    pub is_numeric: bool,
    /// Whether to use it even if it looks like an id.
    pub is_included: bool,
}

pub(crate) struct Assigned {
    pub targets: TargetColumns,
    pub uses: Vec<Use>,
    pub skipped: Vec<SkippedColumn>,
    pub tasks: Option<usize>,
}

pub(crate) fn hints(roles: &Roles) -> Hints {
    let named = [&roles.weight, &roles.group, &roles.time, &roles.bag, &roles.tasks]
        .into_iter()
        .flatten()
        .chain([&roles.label]);
    Hints { names: named.filter(|name| *name != "last").cloned().collect(), ..Hints::default() }
}

pub(crate) fn assign(scanner: &Scanner, roles: &Roles) -> Result<Assigned> {
    let header = &scanner.header;
    let one = |flag: &str, name: &String| {
        header.resolve(name).ok_or_else(|| header.lacks(&scanner.name, name, &format!("{flag} names it")))
    };
    let label = one("--label", &roles.label)?;
    let beside_label =
        |flag: &str, name: &Option<String>| match name.as_ref().map(|name| one(flag, name)).transpose()? {
            Some(column) if column == label => Err(Error::Options(format!("{flag} and --label name the same column"))),
            column => Ok(column),
        };
    let targets = TargetColumns {
        label,
        weight: beside_label("--weight", &roles.weight)?,
        group: beside_label("--group", &roles.group)?,
        time: beside_label("--time", &roles.time)?,
        bag: beside_label("--bag", &roles.bag)?,
    };
    let tasks = beside_label("--tasks", &roles.tasks)?;
    if tasks.is_some() && (targets.bag.is_none() || targets.bag == tasks) {
        return Err(Error::Options(
            "--tasks says which task each bag is in, so it needs --bag on another column".into(),
        ));
    }
    let marks = |flag: &str, names: &[String]| {
        let mut marks = vec![false; header.columns.len()];
        names.iter().try_for_each(|name| one(flag, name).map(|column| marks[column] = true)).map(|()| marks)
    };
    let (ignored, included) = (marks("--ignore", &roles.ignore)?, marks("--include", &roles.include)?);
    let (categorical, numeric) = (marks("--categorical", &roles.categorical)?, marks("--numeric", &roles.numeric)?);

    let (mut uses, mut skipped) = (Vec::new(), Vec::new());
    for (column, heading) in header.columns.iter().enumerate().filter(|&(column, _)| column != label) {
        let (is_categorical, is_numeric) = (categorical[column], numeric[column]);
        if tasks == Some(column) {
            uses.push(Use { column, is_categorical: true, is_numeric: false, is_included: true });
            continue;
        }
        if is_categorical && is_numeric {
            return Err(Error::Options(format!("--categorical and --numeric both name {}", quote(&heading.name))));
        }
        let is = |role: Option<usize>| role == Some(column) && !included[column];
        let reasons = [
            (targets.bag == Some(column), Skip::Bag),
            (is(targets.weight), Skip::Weight),
            (is(targets.group), Skip::Group),
            (is(targets.time), Skip::Time),
            (ignored[column], Skip::Ignored),
            (heading.storage == Storage::Nested, Skip::Nested),
        ];
        match reasons.into_iter().find(|&(holds, _)| holds) {
            Some((_, reason)) => skipped.push(SkippedColumn { name: heading.name.clone(), reason }),
            None => uses.push(Use {
                column,
                is_categorical,
                is_numeric,
                is_included: included[column] || is_categorical || is_numeric,
            }),
        }
    }
    Ok(Assigned { targets, uses, skipped, tasks })
}
