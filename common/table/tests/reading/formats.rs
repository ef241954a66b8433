//! However a table is saved, it reads as the clean file does.

use rarebag_table::{DateOrder, Decimal, FeatureKind, Input, ReadOptions};

use crate::samples::{self, csv, separated};
use crate::{Saved, assert_fails, cells, codes, label, learn, try_learn};

/// Checks both ways of reading: for training, and by the clean file's schema.
#[track_caller]
fn assert_reads_clean(form: &str, input: &Input) {
    let clean = learn(csv()).dataset;
    let learned = input.learn(&label("label")).or_else(|_| input.learn(&label("last")));
    let labelled = input.labelled(&clean.schema, None).map(|labelled| labelled.dataset);
    for dataset in [learned.map(|learned| learned.dataset), labelled] {
        let dataset = dataset.unwrap_or_else(|error| panic!("{form}: {error}"));
        assert_eq!(cells(&dataset.table), cells(&clean.table), "{form}");
        assert_eq!(codes(&dataset.target), codes(&clean.target), "{form}");
    }
}

#[test]
fn the_clean_file_gives_the_values_that_it_spells() {
    let dataset = learn(csv()).dataset;
    let names: Vec<_> = dataset.schema.features.iter().map(|feature| feature.name.as_str()).collect();
    assert_eq!(names, ["amount", "age", "city", "day", "day.day", "day.weekday"]);
    let row: Vec<_> = cells(&dataset.table).iter().map(|column| column[1]).collect();
    assert_eq!(row, [2000.75, 21.0, 0.0, 19_734.0, 12.0, 5.0].map(Some));
    assert_eq!(dataset.schema.label.classes, ["fraud", "ok"]);
}

#[test]
fn every_format_reads_alike() {
    let forms = [
        ("parquet", samples::parquet(&samples::batch(), None)),
        ("gzipped parquet", samples::gzip(samples::parquet(&samples::batch(), None))),
        ("arrow file", samples::arrow_file()),
        ("arrow stream", samples::arrow_stream()),
        ("excel", samples::excel()),
        ("json lines", samples::json_lines().into()),
        ("json array", format!("[\n{}]", samples::json_lines().replace('\n', ",")).into()),
        ("python's json", samples::json_lines().replacen("null", "-Infinity", 2).replace("null", "NaN").into()),
        ("arff", samples::arff(false).into()),
        ("sparse arff", samples::arff(true).into()),
        ("gzip", samples::gzip(csv())),
        ("zstd", zstd::encode_all(csv().as_bytes(), 1).unwrap()),
        ("utf-16", format!("\u{feff}{}", csv()).encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ];
    forms.iter().for_each(|(form, bytes)| assert_reads_clean(form, &Saved::new(bytes).input()));
    let halves = vec![samples::batch().slice(0, 25), samples::batch().slice(25, 35)];
    assert_reads_clean("batches", &Input::batches(halves, ReadOptions::default()).unwrap());
}

#[test]
fn the_other_kinds_of_workbook_read_as_the_same_table_in_text() {
    let read = |kind: &str| {
        let path = format!("{}/tests/reading/workbooks/table.{kind}", env!("CARGO_MANIFEST_DIR"));
        let dataset = crate::learn(std::fs::read(path).unwrap()).dataset;
        (dataset.schema.features, cells(&dataset.table), crate::codes(&dataset.target).to_vec())
    };
    ["xls", "xlsb", "ods"].into_iter().for_each(|kind| assert_eq!(read(kind), read("csv"), "{kind}"));
}

#[test]
fn every_layout_of_text_reads_alike() {
    let (clean, semicolons) = (csv(), separated(b';', |_, _| {}));
    let (header, body) = clean.split_once('\n').unwrap();
    let (top, bottom) = body.split_at(body.match_indices('\n').nth(30).unwrap().0 + 1);
    let forms = [
        ("tabs", separated(b'\t', |_, _| {})),
        ("pipes", separated(b'|', |_, _| {})),
        (
            "spaces",
            separated(b' ', |_, cells| {
                cells[1] = format!("0{}", cells[1])
                    .parse::<u8>()
                    .ok()
                    .filter(|&age| age > 0)
                    .map_or("NA".into(), |age| age.to_string())
            }),
        ),
        ("named separator", format!("sep=;\r\n{semicolons}")),
        ("byte-order mark", format!("\u{feff}{clean}")),
        ("windows", clean.replace('\n', "\r\n") + "\x1a"),
        ("old mac", clean.replace('\n', "\r")),
        ("no last line end", clean.trim_end().to_owned()),
        ("title", format!("Payments, January\n\n# exported today\n{clean}")),
        ("padded title", format!("Payments;;;;\nExported;2024-02-01;;;\n;;;;\n{semicolons}")),
        ("two header rows", format!("money,person,person,when,outcome\n{clean}")),
        ("empty rows", format!("\n{header}\n\n{top},,,,\n \n{bottom}\n\n")),
        ("footer", format!("{clean}\n(60 rows affected)\n")),
        ("totals", format!("{clean}Total,1500,,,\n")),
        ("units", format!("{header}\nEUR,years,,,text\n{body}")),
        ("no units", format!("{header}\n-,-,,,-\n{body}")),
        ("joined files", format!("{header}\n{top}{header}\n{bottom}")),
        ("trailing separators", format!("{header}\n{}", body.replace('\n', ",\n"))),
        ("no header", body.to_owned()),
        ("loud header", format!(" Amount ,AGE,City,Day,Label\n{body}")),
        (
            "row names",
            body.lines().zip(1..).fold(format!("{header}\n"), |text, (line, n)| format!("{text}\"{n}\",{line}\n")),
        ),
    ];
    forms.iter().for_each(|(form, text)| assert_reads_clean(form, &Saved::new(text).input()));
}

#[test]
fn every_spelling_of_values_reads_alike() {
    let grouped = |cents: u32, thousands: &str, mark: &str| match cents / 100_000 {
        0 => format!("{}{mark}{:02}", cents / 100, cents % 100),
        high => format!("{high}{thousands}{:03}{mark}{:02}", cents / 100 % 1000, cents % 100),
    };
    let blank = |spelling: &'static str| {
        separated(b',', move |row, cells| cells[1] += if row.age.is_none() { spelling } else { "" })
    };
    let forms = [
        ("decimal commas", separated(b';', |row, cells| cells[0] = grouped(row.cents, ".", ","))),
        ("thousands", separated(b',', |row, cells| cells[0] = grouped(row.cents, ",", "."))),
        ("euros", separated(b';', |row, cells| cells[0] = grouped(row.cents, "\u{202f}", ",") + " €")),
        ("padding", separated(b',', |_, cells| cells.iter_mut().for_each(|cell| *cell = format!(" {cell}\u{a0}")))),
        (
            "capitals",
            separated(b',', |row, cells| {
                cells[2..].iter_mut().filter(|_| row.day % 3 == 0).for_each(|cell| *cell = cell.to_uppercase())
            }),
        ),
        ("day first", separated(b',', |row, cells| cells[3] = format!("{}/01/2024", row.day))),
        ("month first", separated(b',', |row, cells| cells[3] = format!("1/{}/24 12:00 AM", row.day))),
        ("named months", separated(b',', |row, cells| cells[3] = format!("{}-Jan-2024", row.day))),
        ("NA", blank("NA")),
        ("#N/A", blank("#N/A")),
        ("None", blank("None")),
        ("dash", blank("-")),
    ];
    forms.iter().for_each(|(form, text)| assert_reads_clean(form, &Saved::new(text).input()));
}

#[test]
fn a_folder_or_glob_is_one_table() {
    let saved = Saved::new("");
    let (folder, clean) = (saved.folder.path(), csv());
    std::fs::write(folder.join("a.csv.gz"), samples::gzip(clean.lines().take(21).collect::<Vec<_>>().join("\n")))
        .unwrap();
    let rest = samples::batch().slice(20, 40).project(&[4, 3, 2, 1, 0]).unwrap();
    std::fs::write(folder.join("b.parquet"), samples::parquet(&rest, None)).unwrap();
    std::fs::write(folder.join("_SUCCESS"), "").unwrap();
    let open = |path| Input::files(&[path], ReadOptions::default());
    assert_reads_clean("folder", &open(folder.to_owned()).unwrap());
    assert_reads_clean("glob", &open(folder.join("[ab].*")).unwrap());
    assert_fails(open(folder.join("*.tsv")), &["*.tsv", "no file matches"]);
    std::fs::write(folder.join("c.csv"), "amount,label\n1,ok\n").unwrap();
    assert_fails(open(folder.to_owned()).unwrap().learn(&label("label")), &["c.csv", "\"age\"", "a.csv.gz"]);
}

#[test]
fn a_warehouse_s_folders_are_columns() {
    let saved = Saved::new("");
    for (folder, rows) in [("city=New%20York/label=0", "x\n1\n2\n"), ("city=Rome/label=1", "x\n3\n")] {
        let folder = saved.folder.path().join(folder);
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("part-0.csv"), rows).unwrap();
    }
    let input = Input::files(&[saved.folder.path().to_owned()], ReadOptions::default()).unwrap();
    let dataset = input.learn(&label("label")).unwrap().dataset;
    assert_eq!(cells(&dataset.table), [[1.0, 2.0, 3.0].map(Some), [0.0, 0.0, 1.0].map(Some)]);
    assert_eq!(dataset.schema.features[1].kind, FeatureKind::Levels(vec!["New York".into(), "Rome".into()]));
    assert_eq!(codes(&dataset.target), [0, 0, 1]);
}

#[test]
fn a_legacy_encoding_is_named_once() {
    let saved = Saved::new(encoding_rs::WINDOWS_1252.encode(&csv()).0);
    assert_fails(saved.input().learn(&label("label")), &["line 2", "--encoding"]);
    let named = saved.with(ReadOptions { encoding: Some("latin1".to_owned()), ..ReadOptions::default() });
    assert_reads_clean("latin1", &named);
    let dataset = named.learn(&label("label")).unwrap().dataset;
    for later in [saved, Saved::new(csv())] {
        assert_eq!(cells(&later.input().features(&dataset.schema, None, &[]).unwrap().table), cells(&dataset.table));
    }
}

#[test]
fn what_is_ambiguous_names_its_flag() {
    let first_value = |text: &str, options| {
        cells(&Saved::new(text).with(options).learn(&label("label")).unwrap().dataset.table)[0][0]
    };
    let dates = "day,label\n01/02/1970,a\n03/04/1970,b\n";
    assert_fails(try_learn(dates), &["row 1", "\"day\"", "01/02/1970", "--dates day-first"]);
    assert_eq!(
        first_value(dates, ReadOptions { dates: Some(DateOrder::DayFirst), ..ReadOptions::default() }),
        Some(31.0)
    );
    assert_eq!(
        first_value("day,end,label\n01/02/1970,1/31/1970,a\n03/04/1970,,b\n", ReadOptions::default()),
        Some(1.0)
    );

    let numbers = "size;label\n1.234;a\n17;b\n";
    assert_fails(try_learn(numbers), &["row 1", "\"size\"", "1.234", "--decimal"]);
    assert_eq!(
        first_value(numbers, ReadOptions { decimal: Some(Decimal::Comma), ..ReadOptions::default() }),
        Some(1234.0)
    );
    assert_eq!(first_value("size;cost;label\n1.234;0,5;a\n17;2;b\n", ReadOptions::default()), Some(1234.0));
}

#[test]
fn a_mark_that_shows_late_applies_to_the_whole_column() {
    let text = format!("size;label\n{}2,5;b\n", "1,250;a\n".repeat(40_000));
    let sizes = cells(&learn(text).dataset.table).remove(0);
    assert_eq!([sizes[0], sizes[40_000]], [Some(1.25), Some(2.5)]);
}

#[test]
fn quoted_line_ends_survive_the_cuts_between_blocks() {
    let note = format!("say \"\"hi\"\",\n{}", "x".repeat(997));
    let rows = (0..3000).map(|row| format!("{},\"{note}{}\",{}\n", row % 7, row % 3, row % 2));
    let dataset = learn(rows.fold("size,note,label\n".to_owned(), |text, row| text + &row)).dataset;
    let cycle = |length: u16| (0..3000).map(|row| Some(f32::from(row % length))).collect::<Vec<_>>();
    assert_eq!(cells(&dataset.table), [cycle(7), cycle(3)]);
}

#[test]
fn sparse_rows_have_zeros_where_they_are_silent() {
    let dataset = learn("+1 1:0.5 3:2 # first\n-1 qid:7 2:1\n\n-1\n").dataset;
    assert_eq!(
        cells(&dataset.table),
        [[0.5, 0.0, 0.0], [0.0, 1.0, 0.0], [2.0, 0.0, 0.0]].map(|column| column.map(Some))
    );
    assert_eq!(dataset.schema.label.classes, ["-1", "+1"]);
}

#[test]
fn nested_json_is_opened_and_lists_are_left_out() {
    let learned =
        learn(r#"{"card": {"age": 3}, "tags": [1], "label": true} {"label": false, "card": null, "fee": 1.250}"#);
    assert_eq!(cells(&learned.dataset.table), [[Some(3.0), None], [None, Some(1.25)]]);
    assert_eq!(learned.dataset.schema.features[0].name, "card.age");
    assert_eq!(learned.dataset.schema.label.json(1), true);
}
