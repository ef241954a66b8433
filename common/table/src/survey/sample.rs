//! The last pass, which draws the rows to train on and makes a dataset of them.

use rayon::prelude::*;

use super::convert::Conversion;
use super::pass::Drawn;
use super::scan::Pick;
use super::{Census, Draw, Pass, Scouts, Survey};
use crate::chunk::{Chunk, Chunks, Storage, Want};
use crate::error::{Error, Result};
use crate::learn::label;
use crate::levels::{LevelIndex, distinct};
use crate::schema::{Column, Reading};
use crate::spill::Spill;
use crate::table::Block;
use crate::targets::Rows;
use crate::value::text::fold;
use crate::{Dataset, FeatureKind, Learned, Table, drift, summary};

impl Survey<'_> {
    /// Draws the rows to train on, and reads them as the `first` sample was. `graded` marks the features that the
    /// scouts' grader looks at. With `spills`, features are kept on disk.
    pub fn draw(
        &self,
        (census, first): (&Census, Learned),
        (draw, graded): (&Draw, &[bool]),
        spills: bool,
        scouts: &mut dyn Scouts,
    ) -> Result<Learned> {
        let (scanner, targets, options) = (&self.scanner, self.terms.targets, &self.terms.input.options);
        let Learned { dataset: Dataset { mut schema, .. }, mut summary, hints, .. } = first;
        let (mut requests, mut conversions) = (Vec::new(), Vec::new());
        for (Column { name, reading }, features) in schema.spans() {
            let column = scanner.header.find(name).expect("the schema was learnt from this header");
            let want = match (reading, &scanner.header.columns[column]) {
                (Reading::Number(format), _) => Want::Numbers(format.clone()),
                (Reading::Date { .. }, heading) if heading.storage == Storage::Date => heading.quantities(),
                _ => Want::Words,
            };
            let is_graded = *reading == Reading::Levels && graded.get(features.start) == Some(&true);
            let graded_levels = is_graded.then(|| schema.levels(features.start).to_vec());
            requests.push((column, want));
            conversions.push(Conversion { reading: reading.clone(), graded_levels });
        }
        let spill = spills.then(Spill::new).transpose()?;
        let pick = Pick { lots: draw.lots(census), requests: targets.after(scanner, &requests), conversions };
        let Drawn { wave, places, chances, strays } =
            Pass::new(scanner, &self.terms, Some((pick, census)), spill.as_ref()).draw(scouts)?;
        let Rows { wave, places, label, extras, .. } = targets.interpret(scanner, options, (wave, places))?;
        let (context, target) = (scanner.context(targets.label, options, &places), Some(summary.objective));
        let (label, target, classes) = label::learn(label, target, context, &scanner.name)?;
        (schema.label, summary.classes) = (label, classes);

        let features = schema.features.par_iter_mut().zip(wave.columns).with_max_len(1);
        let features = features.map(|(feature, cells)| blocks(&mut feature.kind, cells, spill.as_ref()).map(Some));
        let table = Table::from_blocks(&wave.rows, features.collect::<Result<_, Error>>()?);
        schema.profiles = drift::profiles(&table, Some(&chances));
        summary.notes.retain(|note| !summary::is_about_strays(note));
        let starts = Vec::from_iter(schema.spans().map(|(_, features)| features.start));
        for ((column, used), feature) in schema.columns.iter_mut().zip(&mut summary.columns).zip(starts) {
            if let FeatureKind::Levels(levels) = &schema.features[feature].kind {
                used.levels = Some(levels.len());
            }
            let Some((cells, first, place)) = &strays[feature] else { continue };
            summary.notes.push(summary::strays(&column.name, used.kind, *cells, first, place));
            match &mut column.reading {
                Reading::Number(format) => format.allows_strays = true,
                Reading::Date { allows_strays, .. } => *allows_strays = true,
                Reading::Levels => {}
            }
        }
        let mut learned = Learned { dataset: extras.dataset(schema, table, target), summary, kept_rows: None, hints };
        census.complete(&mut learned, chances);
        Ok(learned)
    }
}

/// A feature's values. Text gets the levels that these cells have.
fn blocks(kind: &mut FeatureKind, cells: Chunks, spill: Option<&Spill>) -> Result<Vec<Block>> {
    let FeatureKind::Levels(levels) = kind else {
        return Ok(cells.0.into_iter().filter_map(Chunk::into_block).collect());
    };
    let words = cells.load().into_words();
    *levels = distinct(&words.tally(), fold);
    let mut blocks = Vec::from_iter(LevelIndex::new(levels).values(words).into_iter().map(Block::from));
    blocks.iter_mut().try_for_each(|block| block.stow(spill)).map(|()| blocks)
}
