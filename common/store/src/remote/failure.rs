//! Why a request failed, in words of our own: a store's answer can quote the credentials that it was sent.

use std::error::Error;
use std::io::{self, ErrorKind};

use object_store::RetryError;
use object_store::client::{HttpError, HttpErrorKind};

use super::Provider;
use crate::changed;

/// The paths at which a cloud's machine asks for credentials of its own.
const CREDENTIAL_PATHS: [&str; 4] =
    ["/latest/api/token", "/latest/meta-data", "/computeMetadata/", "/metadata/identity"];

pub(super) enum Failure {
    /// Worth another try.
    Passing(String),
    Lasting(io::Error),
}

impl Failure {
    pub fn of(error: &object_store::Error, provider: Provider) -> Self {
        let chain = || std::iter::successors(Some(error as &dyn Error), |&error| error.source());
        let refusal = chain().find_map(|error| error.downcast_ref::<RetryError>());
        let transport = chain().find_map(|error| error.downcast_ref::<HttpError>());
        let root = provider.censored(&chain().last().map(ToString::to_string).unwrap_or_default());
        let advice = provider.credentials_advice();
        let lasting = |kind, message: String| Self::Lasting(io::Error::new(kind, message));

        let Some(status) = refusal.and_then(RetryError::status) else {
            let request = refusal.map(ToString::to_string).unwrap_or_default();
            return match transport.map(HttpError::kind) {
                _ if matches!(error, object_store::Error::Precondition { .. }) => Self::Lasting(changed()),
                Some(_) if CREDENTIAL_PATHS.iter().any(|path| request.contains(path)) => {
                    Self::Passing(format!("no credentials are set, and this machine has none of its own; {advice}"))
                }
                Some(HttpErrorKind::InvalidRequest) => lasting(ErrorKind::Other, format!("{root}; check the endpoint")),
                Some(_) => Self::Passing(format!("the store cannot be reached: {root}")),
                None if refusal.is_some() => {
                    lasting(ErrorKind::Other, "the bucket is in another region; set AWS_REGION".into())
                }
                None => lasting(ErrorKind::Other, root),
            };
        };
        let code = refusal.and_then(RetryError::body).and_then(code_in);
        let answer =
            format!("the store answered {status}{}", code.map(|code| format!(" ({code})")).unwrap_or_default());
        match (status.as_u16(), code) {
            // A success that failed half way, too, has its reason in the body.
            (408 | 429 | 500 | 502.., _) | (_, Some("InternalError" | "SlowDown" | "RequestTimeout")) => {
                Self::Passing(answer)
            }
            (404, Some("NoSuchBucket" | "ContainerNotFound")) => {
                lasting(ErrorKind::NotFound, "there is no such bucket".into())
            }
            (404, None | Some("NoSuchKey" | "BlobNotFound")) => {
                lasting(ErrorKind::NotFound, "there is no such object".into())
            }
            (412 | 416, _) => Self::Lasting(changed()),
            (401 | 403, _) => lasting(ErrorKind::PermissionDenied, format!("{answer}; {advice}, and must allow this")),
            _ => lasting(ErrorKind::Other, answer),
        }
    }
}

/// The one word by which a store's XML names an error.
fn code_in(body: &str) -> Option<&str> {
    let code = body.split_once("<Code>")?.1.split_once("</Code>")?.0;
    (code.len() < 64 && code.bytes().all(|byte| byte.is_ascii_alphabetic())).then_some(code)
}
