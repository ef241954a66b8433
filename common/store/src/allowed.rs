//! What a worker's operator lets it read.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use crate::{Location, Url};

/// Files and folders that may be read. By default there are none.
#[derive(Clone, Debug, Default)]
pub struct Allowed {
    /// As they were given, and with their links followed.
    paths: Vec<(PathBuf, PathBuf)>,
    urls: Vec<Url>,
}

impl Allowed {
    /// Allows these locations and all that lies in them. Those on this machine must exist.
    pub fn new(locations: &[Location]) -> io::Result<Self> {
        let mut allowed = Self::default();
        for location in locations {
            match location {
                Location::Local(path) => {
                    let named = |cause: io::Error| io::Error::new(cause.kind(), format!("{location}: {cause}"));
                    let real = path.canonicalize().map_err(named)?;
                    allowed.paths.push((std::path::absolute(path)?, real));
                }
                Location::Remote(url) => allowed.urls.push(url.clone()),
            }
        }
        Ok(allowed)
    }

    /// Whether nothing is allowed.
    pub fn is_empty(&self) -> bool {
        self.paths.is_empty() && self.urls.is_empty()
    }

    /// Where `location` really is, with links followed, if that is allowed. A refusal is `PermissionDenied`.
    pub fn admit(&self, location: &Location) -> io::Result<Location> {
        let admitted = match location {
            Location::Remote(url) => self.urls.iter().any(|root| root.holds(url)).then(|| location.clone()),
            Location::Local(path) if path.is_relative() => None,
            Location::Local(path) => match path.canonicalize() {
                Ok(real) => self.paths.iter().any(|(_, root)| real.starts_with(root)).then_some(Location::Local(real)),
                // What exists elsewhere is nobody's business.
                Err(cause) if self.seems_to_hold(path) => return Err(cause),
                Err(_) => None,
            },
        };
        let problem = "this worker may not read it; start the worker with --allow and a location that holds it";
        admitted.ok_or_else(|| io::Error::new(ErrorKind::PermissionDenied, problem))
    }

    fn seems_to_hold(&self, path: &Path) -> bool {
        !path.components().any(|part| part == Component::ParentDir)
            && self.paths.iter().any(|(given, real)| path.starts_with(given) || path.starts_with(real))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    fn verdict(allowed: &Allowed, location: &str) -> Result<(), ErrorKind> {
        allowed.admit(&location.parse().unwrap()).map(drop).map_err(|cause| cause.kind())
    }

    #[test]
    fn no_name_or_link_leads_out_of_a_folder() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |name: &str| format!("{}/{name}", scratch.path().display());
        for folder in ["data", "data2"] {
            fs::create_dir(at(folder)).unwrap();
            fs::write(at(&format!("{folder}/rows")), "").unwrap();
        }
        symlink(at("data2/rows"), at("data/out")).unwrap();
        symlink(at("data2"), at("data/door")).unwrap();
        symlink(at("data"), at("alias")).unwrap();
        let allowed = Allowed::new(&[at("alias").parse().unwrap()]).unwrap();
        for name in ["data/rows", "alias/rows", "data2/../data/rows"] {
            assert_eq!(verdict(&allowed, &at(name)), Ok(()), "{name}");
        }
        for name in ["data2/rows", "data/../data2/rows", "data/out", "data/door/rows", "data2/absent", "data/../absent"]
        {
            assert_eq!(verdict(&allowed, &at(name)), Err(ErrorKind::PermissionDenied), "{name}");
        }
        assert_eq!(verdict(&allowed, &at("data/absent")), Err(ErrorKind::NotFound));
        assert_eq!(verdict(&Allowed::default(), &at("data/rows")), Err(ErrorKind::PermissionDenied));
    }

    #[test]
    fn a_url_allows_whole_names_only() {
        let allowed = Allowed::new(&["s3://bucket/data/".parse().unwrap(), "gs://all".parse().unwrap()]).unwrap();
        for url in ["s3://bucket/data", "s3://bucket/data/a/b.csv", "gs://all/x"] {
            assert_eq!(verdict(&allowed, url), Ok(()), "{url}");
        }
        for url in ["s3://bucket/data2/a", "s3://bucket2/data/a", "s3://bucket/a", "gs://bucket/data/a", "gs://all2/x"]
        {
            assert_eq!(verdict(&allowed, url), Err(ErrorKind::PermissionDenied), "{url}");
        }
        assert!("s3://bucket/data/../secret".parse::<Location>().is_err());
    }
}
