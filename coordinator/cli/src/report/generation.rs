//! New rows beside real ones.

use rarebag_coordinator::Sides;

use super::{Page, chart::Chart};
use crate::{
    Check, ClassCheck, ColumnCheck, Resampling,
    summary::text::{Grid, amount, percent, plain},
};

const MOST_CLASSES: usize = 3;
const MOST_HISTOGRAMS: usize = 18;
const MOST_LINES: usize = 100;

impl Resampling {
    /// An HTML page on the new rows. It shows cells of real rows, so share it only where the table may go.
    pub fn report(&self) -> String {
        let (label, rows) = (&self.data.label, amount(self.data.rows as f64));
        let mut page = Page {
            title: format!("{rows} rows, resampled on {label:?} by {}", self.method),
            verdict: "The new rows were not checked.".to_owned(),
            tables: vec![("Classes", self.grid())],
            ..Page::default()
        };
        self.check.iter().for_each(|check| page.add_check(check));
        if let Some(balancing) = &self.balance {
            page.details.push(balancing.line());
            page.tables.push(("Entropy balancing", balancing.grid()));
        }
        page.to_string()
    }
}

impl Page {
    fn add_check(&mut self, check: &Check) {
        (self.verdict, self.warnings) = (check.verdict(), check.warnings());
        self.overview = check.score_grid().map(|grid| ("Scores on held-out real rows", grid));
        if check.classes.is_empty() {
            return;
        }
        self.legend = vec![(0, "real rows".to_owned()), (1, "new rows".to_owned())];
        for class in check.classes.iter().take(MOST_CLASSES) {
            let caption = "Copies would pile up at zero, left of the real rows.";
            let title = format!("Nearest real row, class {}", class.class);
            self.charts.push(Chart::of_histograms(title, caption, "Distance".into(), &class.distances));
            self.charts.extend(scatter(class));
        }
        let columns = check.columns();
        let numbers = columns.iter().filter(|(_, column)| column.quartiles.real.is_some());
        self.charts.extend(numbers.take(MOST_HISTOGRAMS).map(|(class, ColumnCheck { column, gap, cells, .. })| {
            let title = format!("{column}, class {}: gap {gap:.2}", class.class);
            Chart::of_histograms(title, "", column.clone(), &cells.present())
        }));
        let levels = columns.iter().flat_map(|(class, column)| {
            column.levels.iter().map(|(level, Sides { real, made })| {
                vec![column.column.clone(), plain(&class.class), level.clone(), percent(*real), percent(*made)]
            })
        });
        let levels = Grid::new(&["column", "class", "level", "real", "new"], levels).cut(MOST_LINES);
        self.tables.push(("Distances to the nearest real row", check.distance_grid()));
        self.tables.push(("Columns, the least alike first", check.column_grid().cut(MOST_LINES)));
        self.tables.extend((!levels.rows.is_empty()).then_some(("The commonest levels", levels)));
        self.footer = "A histogram's outer bars include all that lies beyond them.".to_owned();
    }
}

/// The two columns of numbers that go together most among the real rows, since histograms cannot show that.
fn scatter(class: &ClassCheck) -> Option<Chart> {
    let varies = |column: &&ColumnCheck| column.quartiles.real.is_some_and(|[low, _, high]| low < high);
    let numbers: Vec<&ColumnCheck> = class.columns.iter().filter(varies).take(MOST_HISTOGRAMS).collect();
    let sides = |column: &ColumnCheck| {
        let median = column.quartiles.real.map_or(0.0, |[_, median, _]| median as f32);
        Vec::from_iter(column.cells.real.iter().map(|&cell| i32::from(cell > median) - i32::from(cell < median)))
    };
    let sides: Vec<Vec<i32>> = numbers.iter().map(|column| sides(column)).collect();
    let agreement = |&(a, b): &(usize, usize)| sides[a].iter().zip(&sides[b]).map(|(a, b)| a * b).sum::<i32>().abs();
    let (across, up) = (0..numbers.len()).flat_map(|b| (0..b).map(move |a| (a, b))).max_by_key(agreement)?;
    let pair = [numbers[across], numbers[up]];
    let title = format!("Two related columns, class {}", class.class);
    Some(Chart::of_scatter(title, pair.map(|column| column.column.clone()), pair.map(|column| &column.cells)))
}
