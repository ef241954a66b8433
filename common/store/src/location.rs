//! Where a file is, and what can be done there in one step.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::SystemTime;
use std::{fmt, fs};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::remote::{Bucket, Provider};
use crate::{Draft, File};

/// A file or a folder. It never holds a credential.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Location {
    /// On this machine.
    Local(PathBuf),
    /// In an object store.
    Remote(Url),
}

/// An object, or a folder of them. The key is taken as it is written, with no percent escapes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Url {
    pub(crate) provider: Provider,
    pub(crate) bucket: String,
    pub(crate) key: object_store::path::Path,
}

fn split_url(path: &Path) -> Option<(&str, &str)> {
    let is_scheme = |scheme: &str| scheme.len() > 1 && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric());
    path.to_str()?.split_once("://").filter(|(scheme, _)| is_scheme(scheme))
}

/// Whether a user's path is a URL, of any kind.
pub fn is_url(path: &Path) -> bool {
    split_url(path).is_some()
}

/// What follows a URL's scheme, without any login or signed query. A secret may hold a slash, and a key an `@`.
fn without_secrets(rest: &str) -> &str {
    let is_query = |(_, query): &(&str, &str)| {
        query.contains('=') && !query.split('=').next().is_some_and(|name| name.contains('/'))
    };
    let rest = rest.split_once('?').filter(is_query).map_or(rest, |(before, _)| before);
    let has_login = rest.split('/').next().is_some_and(|host| host.contains([':', '@']));
    rest.rsplit_once('@').filter(|_| has_login).map_or(rest, |(_, after)| after)
}

/// A user's path as a message may show it.
pub fn shown(path: &Path) -> String {
    split_url(path)
        .map_or_else(|| path.display().to_string(), |(scheme, rest)| format!("{scheme}://{}", without_secrets(rest)))
}

impl Location {
    /// Reads a user's path, which may be an `s3://`, `gs://` or `az://` URL. An error does not quote it.
    pub fn parse(path: &Path) -> io::Result<Self> {
        let Some((scheme, rest)) = split_url(path) else { return Ok(Self::Local(path.to_owned())) };
        let invalid = |problem: &str| io::Error::new(ErrorKind::InvalidInput, problem);
        let provider = Provider::of(scheme).ok_or_else(|| invalid("a URL must start with s3://, gs:// or az://"))?;
        if without_secrets(rest) != rest {
            return Err(invalid(&format!("a URL must hold no login and no query; {}", provider.credentials_advice())));
        }
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
        if !bucket.starts_with(char::is_alphanumeric) || !bucket.bytes().all(is_plain) {
            return Err(invalid(&format!("name a bucket, as in {scheme}://bucket/folder/file")));
        }
        let key = object_store::path::Path::parse(key).ok().filter(|_| !key.starts_with('/'));
        let key = key.ok_or_else(|| invalid("a key must hold no `//`, `.`, `..` or control character"))?;
        Ok(Self::Remote(Url { provider, bucket: bucket.to_owned(), key }))
    }

    /// The file called `name` in this folder.
    pub fn join(&self, name: &str) -> Self {
        match self {
            Self::Local(folder) => Self::Local(folder.join(name)),
            Self::Remote(url) => Self::Remote(url.with_key(url.key.clone().join(name))),
        }
    }

    /// The same place, whatever the working folder is.
    pub fn absolute(self) -> io::Result<Self> {
        if let Self::Local(path) = &self { std::path::absolute(path).map(Self::Local) } else { Ok(self) }
    }

    /// Writes a file, whole or not at all.
    pub fn put(&self, bytes: &[u8]) -> io::Result<()> {
        let mut draft = Draft::new(self)?;
        draft.write_all(bytes)?;
        draft.commit()
    }

    /// All of a file's bytes. They do not count as [`crate::bytes_read`].
    pub fn get(&self) -> io::Result<Bytes> {
        match self {
            Self::Local(path) => fs::read(path).map(Bytes::from),
            Self::Remote(url) => Bucket::of(url)?.get(&url.key),
        }
    }

    /// Removes a file, if it is there.
    pub fn delete(&self) -> io::Result<()> {
        let deleted = match self {
            Self::Local(path) => fs::remove_file(path),
            Self::Remote(url) => Bucket::of(url)?.delete(&url.key),
        };
        deleted.or_else(|cause| if cause.kind() == ErrorKind::NotFound { Ok(()) } else { Err(cause) })
    }

    /// The name of each file right in this folder, and when it was written.
    pub fn children(&self) -> io::Result<Vec<(String, SystemTime)>> {
        match self {
            Self::Local(folder) => {
                let file = |entry: fs::DirEntry| {
                    let written = entry.metadata().ok().filter(fs::Metadata::is_file)?.modified().ok()?;
                    Some((entry.file_name().into_string().ok()?, written))
                };
                Ok(fs::read_dir(folder)?.flatten().filter_map(file).collect())
            }
            Self::Remote(url) => {
                let file = |object: object_store::ObjectMeta| {
                    Some((object.location.filename()?.to_owned(), object.last_modified.into()))
                };
                Ok(Bucket::of(url)?.list(&url.key, false)?.into_iter().filter_map(file).collect())
            }
        }
    }
}

impl Url {
    /// The part after the bucket, with no slash at either end.
    pub fn key(&self) -> &str {
        self.key.as_ref()
    }

    fn with_key(&self, key: object_store::path::Path) -> Self {
        Self { key, ..self.clone() }
    }

    /// The folder that the key's first `parts` parts name.
    pub fn ancestor(&self, parts: usize) -> Self {
        self.with_key(self.key.parts().take(parts).collect())
    }

    /// Whether `other` is this object, or lies in this folder at any depth.
    pub fn holds(&self, other: &Self) -> bool {
        (self.provider, &self.bucket) == (other.provider, &other.bucket) && other.key.prefix_matches(&self.key)
    }

    /// Every object in this folder at any depth, in the order that a walk of sorted folders gives.
    pub fn files(&self) -> io::Result<Vec<(Self, File)>> {
        let bucket = Bucket::of(self)?;
        let mut objects = bucket.list(&self.key, true)?;
        objects.sort_by(|a, b| a.location.as_ref().split('/').cmp(b.location.as_ref().split('/')));
        // Some tools mark a folder with an empty object.
        let is_marker = |at: usize| {
            let (key, next) = (&objects[at].location, objects.get(at + 1));
            objects[at].size == 0 && (*key == self.key || next.is_some_and(|next| next.location.prefix_matches(key)))
        };
        let file = |at: usize| {
            let url = self.with_key(objects[at].location.clone());
            (url.clone(), File::described(url, &objects[at]))
        };
        Ok((0..objects.len()).filter(|&at| !is_marker(at)).map(file).collect())
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{}://{}{}{}",
            self.provider.scheme(),
            self.bucket,
            if self.key().is_empty() { "" } else { "/" },
            self.key
        )
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Local(path) => path.display().fmt(f),
            Self::Remote(url) => url.fmt(f),
        }
    }
}

impl FromStr for Location {
    type Err = io::Error;

    fn from_str(text: &str) -> io::Result<Self> {
        Self::parse(Path::new(text))
    }
}

impl TryFrom<String> for Location {
    type Error = io::Error;

    fn try_from(text: String) -> io::Result<Self> {
        text.parse()
    }
}

impl From<Location> for String {
    fn from(location: Location) -> Self {
        location.to_string()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_login_or_a_signature_in_a_url_is_refused_and_never_shown() {
        for url in [
            "s3://id:hush@bucket/key",
            "s3://id:hu/sh+hush@bucket/key",
            "az://box/key?sv=2024&sig=hu/hush",
            "https://host/key?X-Amz-Signature=hush",
        ] {
            let message = format!("{} {}", shown(url.as_ref()), url.parse::<Location>().unwrap_err());
            assert!(message.contains("/key") && !message.contains("hush"), "{message}");
        }
    }

    #[test]
    fn keys_keep_their_odd_characters() {
        for url in ["s3://b/me@home/a b.csv", "gs://b/day=202?/part=1/*.csv", "az://b/t=10%3A00/x", "s3://b"] {
            assert_eq!(url.parse::<Location>().unwrap().to_string(), url);
            assert_eq!(shown(url.as_ref()), url);
        }
    }

    proptest! {
        #[test]
        fn whatever_parses_has_no_way_up_and_parses_again(rest in "[ab./?=@:%]{0,12}") {
            if let Ok(location) = format!("s3://{rest}").parse::<Location>() {
                let text = location.to_string();
                prop_assert!(text["s3://".len()..].split('/').all(|part| !["", ".", ".."].contains(&part)));
                prop_assert_eq!(text.parse::<Location>().unwrap(), location);
            }
        }
    }
}
