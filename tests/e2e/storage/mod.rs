//! Tables, models and outputs in object stores, and files that change or are left unfinished.

mod changes;
mod mock;
mod providers;
mod s3;

use std::process::Command;

use rarebag_tests::{Csv, Folder, Payments, Run};

fn run(command: &mut Command) -> Run {
    command.output().expect("the command starts").into()
}

fn trained() -> (Folder, Csv) {
    let table = Payments::default().two_classes();
    (Folder::trained(&table, "--effort quick"), table)
}

/// `table` as CSV, with its rows repeated until there are `bytes` or more.
fn repeated(table: &Csv, bytes: usize) -> Vec<u8> {
    let text = table.to_string();
    let (header, rows) = text.split_once('\n').unwrap();
    format!("{header}\n{}", rows.repeat(bytes.div_ceil(rows.len()))).into_bytes()
}

/// The table with a long column `note`, so that few rows make many bytes.
fn padded(table: Csv) -> Csv {
    table.with("note", |row, _| format!("n{row:0999}"))
}

/// A table's files by their paths, with `channel` in the folders' names, among files that are no part of it.
fn partitioned(table: &Csv) -> Vec<(String, Vec<u8>)> {
    let mut files = vec![
        ("_SUCCESS".to_owned(), vec![]),
        ("_temporary/0.csv".into(), b"x".into()),
        ("notes.md".into(), b"x".into()),
    ];
    for (channel, folder) in [("web", "web"), ("shop", "web-shop"), ("phone", "by%20phone"), ("post", "post")] {
        let rows: Vec<_> = table.rows.iter().filter(|row| row[table.index("channel")] == channel).cloned().collect();
        for (part, rows) in rows.chunks(200).enumerate() {
            let file =
                Csv { header: table.header.clone(), rows: rows.to_vec() }.select(&["amount", "age", "hour", "label"]);
            files.push((format!("channel={folder}/part {part}.csv"), file.to_string().into()));
        }
    }
    files
}

fn write_tree(folder: &Folder, root: &str, files: &[(String, Vec<u8>)]) {
    for (name, bytes) in files {
        std::fs::create_dir_all(folder.path(root).join(name).parent().unwrap()).unwrap();
        folder.write(&format!("{root}/{name}"), bytes);
    }
}
