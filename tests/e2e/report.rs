//! Reports, in a real browser.

use rarebag_tests::{Browser, Folder, Payments};

fn cells(page: &mut Browser) -> [f64; 4] {
    ["caught", "missed", "false-alarms", "passed"].map(|id| page.text(id).replace(',', "").parse().unwrap())
}

#[test]
fn the_slider_shows_what_each_threshold_would_do() {
    let (label, column) = ("</script><img src=x onerror=alert(1)>", "<b id=injected>\"amount'");
    let rename = |seed| {
        let table = Payments { seed, ..Payments::default() }.two_classes();
        let mut table = table.with("label", |_, cells| cells[4].replace("fraud", label));
        table.header[0] = column.into();
        table
    };
    let folder = Folder::trained(&rename(0), "--effort quick");
    folder.write_csv("fresh.csv", &rename(1));
    let evaluate = |flags: &str| {
        let result = folder.run(&format!("evaluate model.rbag fresh.csv --json {flags}")).json();
        ["caught", "missed", "false_alarms", "passed"].map(|cell| result["confusion"][cell].as_f64().unwrap())
    };
    let own = evaluate("--report page.html");
    let mut page = Browser::open(&folder, "page.html");
    assert!(page.text("verdict").starts_with(&format!(
        "Catches {} of {} rare rows ({label:?})",
        own[0],
        own[0] + own[1]
    )));
    assert_eq!(cells(&mut page), own);

    page.press("slider", "PageDown", 34);
    let (moved, flag) = (cells(&mut page), page.text("flag"));
    assert!(moved[2] > own[2]);
    assert_eq!(moved, evaluate(&format!("--threshold {flag}")));
    page.press("miss-cost", "ArrowUp", 38);
    assert_eq!(page.text("cost").replace(',', ""), (moved[2] + 11.0 * moved[1]).to_string());
    page.press("slider", "End", 35);
    assert_eq!(cells(&mut page), [0.0, own[0] + own[1], 0.0, own[2] + own[3]]);
    page.evaluate("document.getElementById('cheapest').click()");
    let cheapest = cells(&mut page);
    assert!([own, moved].iter().all(|other| cheapest[2] + 11.0 * cheapest[1] <= other[2] + 11.0 * other[1]));
    page.evaluate("document.getElementById('reset').click()");
    assert_eq!(cells(&mut page), own);

    assert_eq!(page.evaluate("document.querySelectorAll('img, #injected').length"), 0);
    assert_eq!(page.evaluate("document.querySelector('.bars td').textContent"), column);
    page.resize(360);
    assert_eq!(page.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
    assert_eq!((page.requests.len(), &page.errors[..]), (1, &[][..]), "{:?}", page.requests);
}

#[test]
fn a_comparison_shows_each_method() {
    let folder = Folder::new();
    folder.write_csv("data.csv", &Payments::default().two_classes());
    folder.run("compare data.csv --label label --methods random-under,plain --folds 2 --report page.html").ok();
    let mut page = Browser::open(&folder, "page.html");
    assert!(page.text("verdict").contains("ranks first. It catches about"));
    for selector in [".legend li", ".ranges tr", "#precision .line", ".scroll tbody tr"] {
        assert_eq!(page.evaluate(&format!("document.querySelectorAll('{selector}').length")), 2, "{selector}");
    }
    page.resize(360);
    assert_eq!(page.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
}

#[test]
fn every_kind_of_model_has_a_small_report() {
    let payments = Payments { rows: 5000, ..Payments::default() };
    for (table, trained, evaluated) in [
        (payments.two_classes(), "Expect recall", "Calibration"),
        (payments.three_classes(), "On average over the classes", "rarest class"),
        (payments.regression(), "Predictions are off by", "Predicted and actual"),
    ] {
        let folder = Folder::trained(&table, "--effort quick --report train.html");
        folder.run("evaluate model.rbag data.csv --report evaluate.html").ok();
        for (name, words) in [("train.html", trained), ("evaluate.html", evaluated)] {
            let page = String::from_utf8(folder.read(name)).unwrap();
            assert!(page.contains(words) && page.contains("Members") && !page.contains("NaN"), "{words}");
            assert!(page.len() < 100_000);
        }
    }
}
