//! Model files that earlier releases wrote. The fixtures are never regenerated: a new format adds a folder.

use rarebag_tests::{Csv, Folder, repository};

#[test]
fn every_stored_model_opens_and_gives_the_scores_that_it_gave() {
    let files = |folder| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all = files(repository().join("tests/fixtures")).flat_map(files);
    let models: Vec<_> = all.filter(|path| path.extension().is_some_and(|extension| extension == "rbag")).collect();
    assert!(models.len() >= 8);
    for model in models {
        let folder = Folder::new();
        std::fs::copy(&model, folder.path("model.rbag")).unwrap();
        std::fs::copy(model.with_file_name("rows.csv"), folder.path("rows.csv")).unwrap();
        let then = Csv::parse(&std::fs::read_to_string(model.with_extension("csv")).unwrap());
        let now = folder.run("predict model.rbag rows.csv").csv();
        for column in &then.header {
            for (then, now) in then.text(column).into_iter().zip(now.text(column)) {
                let near = |(a, b): (f64, f64)| (a - b).abs() <= 1e-6 * a.abs().max(1.0);
                let same = then == now || then.parse().ok().zip(now.parse().ok()).is_some_and(near);
                assert!(same, "{}: {column} was {then}, and is {now}", model.display());
            }
        }
        assert!(folder.run("inspect model.rbag --json").json()["members"].is_array());
    }
}
