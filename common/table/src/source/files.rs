//! From folders and globs to files.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// What a file in a folder must end in, before any `.gz` or `.zst`, to count as part of the table.
const TABLE_EXTENSIONS: &str = "csv tsv tab psv txt dat data parquet pq arrow arrows feather ipc xlsx xlsm xlsb xls ods \
                                jsonl ndjson json arff svm libsvm";

/// A path's extension in lower case.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).unwrap_or_default()
}

/// The files that `path` stands for, sorted by name.
pub(crate) fn expand(path: &Path) -> Result<Vec<PathBuf>> {
    let pattern = path.to_str().filter(|text| text.contains(['*', '?', '[']) && !path.exists());
    let found = match pattern {
        Some(pattern) => matches(pattern)?,
        None if path.is_dir() => tables_in(path)?,
        None => return Ok(vec![path.to_owned()]),
    };
    if found.is_empty() {
        let problem =
            if pattern.is_some() { "no file matches" } else { "the folder holds no table, such as a .csv file" };
        return Err(Error::table(path.display(), problem));
    }
    Ok(found)
}

/// The `name=value` folders between `root` and `file`, by which warehouses store a column outside their files.
pub(crate) fn partitions(root: &Path, file: &Path) -> Vec<(String, String)> {
    let shared = root.components().zip(file.components()).take_while(|(a, b)| a == b).count();
    let folders = file.parent().into_iter().flat_map(Path::components).skip(shared);
    let pair = |folder: std::path::Component| {
        let (name, value) = folder.as_os_str().to_str()?.split_once('=')?;
        let value = if value == "__HIVE_DEFAULT_PARTITION__" { "" } else { value };
        Some((name.to_owned(), percent_encoding::percent_decode_str(value).decode_utf8_lossy().into_owned()))
    };
    folders.filter_map(pair).collect()
}

fn matches(pattern: &str) -> Result<Vec<PathBuf>> {
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let mut files = Vec::new();
    for entry in glob::glob_with(pattern, options).map_err(|cause| Error::table(pattern, cause))? {
        let path = entry.map_err(|cause| Error::table(pattern, cause))?;
        if path.is_dir() {
            files.extend(tables_in(&path)?);
        } else if !is_bookkeeping(&path) {
            files.push(path);
        }
    }
    Ok(files)
}

fn tables_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = std::fs::read_dir(folder).and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
    let mut entries = listed.map_err(Error::read(folder.display()))?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    let mut files = Vec::new();
    for entry in entries.iter().filter(|entry| !is_bookkeeping(&entry.path())) {
        // A link to a folder is not followed, since it may lead back here.
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            files.extend(tables_in(&entry.path())?);
        } else if is_table(&entry.path()) {
            files.push(entry.path());
        }
    }
    Ok(files)
}

/// Hidden files, Spark's `_SUCCESS`, Excel's locks and read-me files.
fn is_bookkeeping(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    [".", "_", "~$", "readme", "license"].iter().any(|start| name.starts_with(start))
}

fn is_table(path: &Path) -> bool {
    match extension(path).as_str() {
        "gz" | "zst" => is_table(&path.with_extension("")),
        extension => TABLE_EXTENSIONS.split(' ').any(|known| known == extension),
    }
}
