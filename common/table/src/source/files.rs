//! From folders and globs to files, on disk or in an object store.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rarebag_store::{File, Location, Url};

use super::stored::{Stored, name_of};
use crate::error::{Error, Result};

const WILDCARDS: [char; 3] = ['*', '?', '['];
const GLOB: glob::MatchOptions =
    glob::MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };
const NO_MATCH: &str = "no file matches";
const NO_TABLE: &str = "the folder holds no table, such as a .csv file";

/// What a file in a folder must end in, before any `.gz` or `.zst`, to count as part of the table.
const TABLE_EXTENSIONS: &str = "csv tsv tab psv txt dat data parquet pq arrow arrows feather ipc xlsx xlsm xlsb xls ods \
                                jsonl ndjson json arff svm libsvm";

/// A path's extension in lower case.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).unwrap_or_default()
}

/// Opens the files that `path` stands for, sorted by name.
pub(crate) fn open(path: &Path) -> Result<Vec<Stored>> {
    match Location::parse(path).map_err(Error::read(name_of(path)))? {
        Location::Remote(url) => objects(&url),
        Location::Local(_) => expand(path)?.iter().map(|file| Stored::open(file)).collect(),
    }
}

/// Whether `path` stands for the file `target`, among others.
pub(crate) fn includes(path: &Path, target: &Location) -> Result<bool> {
    let resolve = |path: &Path| std::fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    Ok(match (target, Location::parse(path)) {
        (Location::Local(target), Ok(Location::Local(_))) => {
            let (path, target) = (if path == Path::new("-") { Path::new("/dev/stdin") } else { path }, resolve(target));
            expand(path).unwrap_or_default().iter().any(|file| resolve(file) == target)
        }
        (Location::Remote(target), Ok(Location::Remote(url))) if url == *target => true,
        (Location::Remote(target), Ok(Location::Remote(url))) if url.ancestor(plain_parts(&url)).holds(target) => {
            objects(&url)?.iter().any(|file| file.name == target.to_string())
        }
        _ => false,
    })
}

fn expand(path: &Path) -> Result<Vec<PathBuf>> {
    let pattern = path.to_str().filter(|text| text.contains(WILDCARDS) && !path.exists());
    let found = match pattern {
        Some(pattern) => matches(pattern)?,
        None if path.is_dir() => tables_in(path)?,
        None => return Ok(vec![path.to_owned()]),
    };
    if found.is_empty() {
        return Err(Error::table(path.display(), if pattern.is_some() { NO_MATCH } else { NO_TABLE }));
    }
    Ok(found)
}

/// How many of a key's first parts have no wildcard.
fn plain_parts(url: &Url) -> usize {
    parts(url).iter().take_while(|part| !part.contains(WILDCARDS)).count()
}

fn parts(url: &Url) -> Vec<&str> {
    url.key().split_terminator('/').collect()
}

/// As [`expand`], by the same rules.
fn objects(url: &Url) -> Result<Vec<Stored>> {
    let stored = |(url, file): (Url, File)| Stored::new(url.to_string(), file);
    let is_pattern = url.key().contains(WILDCARDS);
    // An empty object may mark a folder, and a store may deny that a folder exists to one who can list it.
    let alone = match (!url.key().is_empty()).then(|| File::open(&Location::Remote(url.clone()))) {
        Some(Ok(file)) if file.size() > 0 => return Ok(vec![stored((url.clone(), file))]),
        Some(Err(cause)) if !matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => {
            return Err(Error::read(url)(cause));
        }
        alone => alone,
    };
    let mut found = url.ancestor(plain_parts(url)).files().map_err(Error::read(url))?;
    if let Some(alone) = alone.filter(|_| found.is_empty() && !is_pattern) {
        return Ok(vec![stored((url.clone(), alone.map_err(Error::read(url))?))]);
    }
    let pattern = glob::Pattern::new(url.key()).map_err(|cause| Error::table(url, cause))?;
    found.retain(|(file, _)| {
        let parts = parts(file);
        let is_below = |depth: usize| {
            is_table(file.key().as_ref()) && !parts[depth..].iter().any(|part| is_bookkeeping(part.as_ref()))
        };
        let is_named = |depth: &usize| pattern.matches_with(&parts[..*depth].join("/"), GLOB);
        let is_wanted =
            |depth| if depth < parts.len() { is_below(depth) } else { !is_bookkeeping(file.key().as_ref()) };
        (0..=parts.len()).filter(is_named).any(is_wanted)
    });
    if found.is_empty() {
        return Err(Error::table(url, if is_pattern { NO_MATCH } else { NO_TABLE }));
    }
    Ok(found.into_iter().map(stored).collect())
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
    let mut files = Vec::new();
    for entry in glob::glob_with(pattern, GLOB).map_err(|cause| Error::table(pattern, cause))? {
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
