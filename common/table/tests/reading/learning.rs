//! What training makes of labels, weights, groups, times, ids and faults.

use rarebag_numeric::hash::keyed;
use rarebag_table::{Learned, Objective, Roles, Skip, Target};

use crate::{Saved, assert_fails, cells, codes, label, learn, try_learn};

/// A table with this header, whose rows are spelled from their numbers.
pub fn table(header: &str, rows: u64, row: impl Fn(u64) -> String) -> String {
    (0..rows).fold(format!("{header}\n"), |text, number| text + &row(number) + "\n")
}

fn skipped(learned: &Learned) -> Vec<(&str, Skip)> {
    learned.summary.skipped.iter().map(|column| (column.name.as_str(), column.reason)).collect()
}

#[test]
fn ids_and_dead_columns_are_left_out() {
    let text = table(",serial,code,card,same,void,x,label", 300, |n| {
        let (code, card) = (keyed(0, n), 4_000_000_000_000_000 + n % 50);
        format!("{},{},T{code:x},{card},7,,{},{}", n % 200, 80_000_000_000 + n, keyed(1, n) % 90, u8::from(n > 270))
    });
    let expected = [
        ("column1", Skip::RowNumber),
        ("serial", Skip::RowNumber),
        ("code", Skip::Id),
        ("card", Skip::Id),
        ("same", Skip::Constant),
        ("void", Skip::Empty),
    ];
    assert_eq!(skipped(&learn(&text)), expected);
    let roles = Roles { include: vec!["code".into()], ignore: vec!["7".into()], ..label("label") };
    assert_eq!(Saved::new(text).input().learn(&roles).unwrap().dataset.schema.feature_columns(), ["code"]);
}

#[test]
fn a_lone_column_that_counts_is_used_unless_it_is_called_an_id() {
    let counting = |name: &str| try_learn(table(&format!("{name},label"), 50, |n| format!("{n},{}", n / 40)));
    assert!(counting("depth").unwrap().summary.notes[0].contains("may only number the rows"));
    assert_fails(counting("RowID"), &["no column to learn from", "--include"]);
}

#[test]
fn a_column_that_gives_the_label_away_is_named() {
    let text = table("noise,signal,refund,status,label", 2000, |n| {
        let rare = u64::from(keyed(0, n).is_multiple_of(20));
        let (signal, refund) = (keyed(2, n) % 100 + 70 * rare, rare * (1 + keyed(3, n) % 500));
        format!(
            "{}.5,{signal},{refund},{},{rare}",
            keyed(1, n) % 9000,
            ["open", "shut", "stolen"][(n % 2).max(2 * rare) as usize]
        )
    });
    assert_eq!(learn(text).summary.giveaways, ["refund", "status"]);
    let text = table("gaps,chargeback,label", 2000, |n| {
        let cell = |is_filled: bool| if is_filled { format!("{}.5", keyed(1, n) % 900) } else { String::new() };
        format!("{},{},{}", cell(n % 3 == 0), cell(n % 40 == 0), u8::from(n % 20 == 0))
    });
    assert_eq!(learn(text).summary.giveaways, ["chargeback"]);
    let text = table("noise,with_tax,label", 200, |n| {
        format!("{}.5,{:.2},{}.5", keyed(1, n) % 900, (keyed(0, n) % 900) as f64 * 1.2, keyed(0, n) % 900)
    });
    assert_eq!(learn(text).summary.giveaways, ["with_tax"]);
}

#[test]
fn the_ways_to_type_yes_and_no_are_two_classes() {
    let label = |n: u64| ["Yes", "Y", "Yes", "yes", "No", "n", "No"][n as usize % 7];
    let classes = learn(table("x,label", 70, |n| format!("{}.5,{}", keyed(0, n) % 90, label(n)))).summary.classes;
    assert_eq!(Vec::from_iter(classes.iter().map(|class| (&*class.class, class.rows))), [("No", 30), ("Yes", 40)]);
}

#[test]
fn a_late_bad_cell_is_reported_and_the_column_stays_numbers() {
    let learned =
        learn(table("x,label", 30_000, |n| if n == 29_000 { "12..5,a".into() } else { format!("{}.5,b", n % 90) }));
    assert_eq!(cells(&learned.dataset.table)[0][28_999..29_001], [Some(19.5), None]);
    assert!(learned.summary.notes[0].contains("\"12..5\" in") && learned.summary.notes[0].ends_with("data row 29001"));
}

#[test]
fn text_that_starts_like_ids_or_timestamps_is_judged_on_all_its_rows() {
    let text = table("shop,key,at,seen,label", 9000, |n| {
        let at = format!("2024-01-{:02} 10:00:00", 1 + n % 28);
        format!("s{},k{n},{at},{},{}", n % 3000, if n == 8999 { "13/01/2024" } else { &at }, n % 2)
    });
    let learned = learn(text);
    assert_eq!(skipped(&learned), [("key", Skip::Id)]);
    assert_eq!(learned.summary.columns[0].levels, Some(3000));
    let last: Vec<_> = cells(&learned.dataset.table).iter().map(|column| column[8999].unwrap()).collect();
    assert_eq!(last[1..], [19_734.416, 12.0, 5.0, 19_735.0, 13.0, 6.0, 0.0]);
}

#[test]
fn padded_codes_are_levels_unless_the_user_says_otherwise() {
    let text = table("zip,label", 40, |n| format!("{:05},{}", n % 4 * 4000 + 501, n % 2));
    assert_eq!(learn(&text).summary.columns[0].levels, Some(4));
    let numeric = Saved::new(text).input().learn(&Roles { numeric: vec!["zip".into()], ..label("label") }).unwrap();
    assert_eq!(cells(&numeric.dataset.table)[0][1], Some(4501.0));
}

#[test]
fn the_label_decides_the_objective() {
    let objective =
        |spell: fn(u64) -> String| learn(table("x,label", 50, |n| format!("{},{}", n % 7, spell(n)))).summary.objective;
    assert_eq!(objective(|n| format!("{}.0", n % 20)), Objective::Classify);
    assert_eq!(objective(|n| format!("{}", n % 21)), Objective::Regress);
    assert_eq!(objective(|n| format!("{}.5", n % 3)), Objective::Regress);
    assert_eq!(objective(|n| format!("{n:03}")), Objective::Classify);
    assert_eq!(learn("x,label\n1,10\n2,9\n1,-1\n").dataset.schema.label.classes, ["-1", "9", "10"]);
    let Target::Values(values) = learn("x;label\n1;0,5\n2;1.234\n").dataset.target else { panic!("classified") };
    assert_eq!(values, [0.5, 1234.0]);
    let faulty = table("x,label", 50, |n| if n == 9 { "1,tbd".into() } else { format!("2,{n}") });
    assert_fails(try_learn(faulty), &["row 10", "\"tbd\"", "--objective classify"]);
}

#[test]
fn blank_labels_and_zero_weights_drop_their_rows() {
    let text = "x,w,who,when,label\n1,2,Ann,2024-03,yes\noops,1,Bob,2024-01,\n3,0,Bob,,maybe\n4,0.5,ann ,2023-12,no\n5,1,,2024-01,No\n6,1,,2024-01,no\n";
    let roles =
        Roles { weight: Some("w".into()), group: Some("who".into()), time: Some("when".into()), ..label("label") };
    let Learned { dataset, summary, .. } = Saved::new(text).input().learn(&roles).unwrap();
    assert_eq!((summary.rows, summary.unlabelled_rows, summary.weightless_rows), (4, 1, 1));
    assert_eq!(cells(&dataset.table), [[1.0, 4.0, 5.0, 6.0].map(Some)]);
    assert_eq!(codes(&dataset.target), [1, 0, 0, 0]);
    assert_eq!(dataset.weights.unwrap(), [2.0, 0.5, 1.0, 1.0]);
    assert_eq!(dataset.times.unwrap(), [2.0, 0.0, 1.0, 1.0]);
    let groups = dataset.groups.unwrap();
    assert!(groups[0] == groups[1] && groups[1] != groups[2] && groups[2] != groups[3]);
}

#[test]
fn bad_weights_and_times_name_their_row() {
    let with =
        |cell: &str, roles: &Roles| Saved::new(format!("x,c,label\n1,1,\n2,1,a\n3,{cell},b\n")).input().learn(roles);
    let weight = Roles { weight: Some("c".into()), ..label("label") };
    let time = Roles { time: Some("c".into()), ..label("label") };
    for (cell, roles, word) in [
        ("-1", &weight, "-1"),
        ("", &weight, "missing"),
        ("heavy", &weight, "heavy"),
        ("", &time, "missing"),
        ("soon", &time, "soon"),
    ] {
        assert_fails(with(cell, roles), &["data row 3", "\"c\"", word]);
    }
}

#[test]
fn bad_tables_say_what_is_wrong() {
    let faults: [(&str, &[&str]); 11] = [
        ("", &["empty"]),
        ("\n \n", &["empty"]),
        ("x,label\n", &["no rows"]),
        ("x,label\n1,\n2,NA\n", &["blank label"]),
        ("x,y\n1,2\n", &["no column \"label\"", "--label", "\"x\", \"y\""]),
        ("x,y,label\n1,2,a\n1,b\n3,4,b\n", &["line 3", "2 cells", "3 columns"]),
        ("x,y,label\n1,2,a\n3,4,b\n5", &["line 4", "1 cell"]),
        ("x,y,label\n1,2,3,a\n1,2,3,b\n", &["line 2", "4 cells"]),
        ("x,label\n1,a\n2,\"b\n3,c\n", &["line 3", "never closed"]),
        ("x,label\n1,a\n1,b\n", &["no column to learn from", "constant"]),
        ("{\"x\": 1, \"label\": 1}\n{\"x\": }\n", &["line 2"]),
    ];
    faults.iter().for_each(|(text, words)| assert_fails(try_learn(text), words));
}
