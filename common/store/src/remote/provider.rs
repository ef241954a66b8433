//! The three kinds of store, and their settings in the environment.

use std::io;
use std::str::FromStr;
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::{ClientOptions, RetryConfig};

use super::Client;

/// A connection that carries nothing for this long is made again.
const SILENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Provider {
    Amazon,
    Google,
    Azure,
}

impl Provider {
    pub fn of(scheme: &str) -> Option<Self> {
        [Self::Amazon, Self::Google, Self::Azure].into_iter().find(|known| scheme.eq_ignore_ascii_case(known.scheme()))
    }

    pub fn scheme(self) -> &'static str {
        match self {
            Self::Amazon => "s3",
            Self::Google => "gs",
            Self::Azure => "az",
        }
    }

    pub fn credentials_advice(self) -> &'static str {
        match self {
            Self::Amazon => "credentials go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
            Self::Google => "credentials go in the file that GOOGLE_APPLICATION_CREDENTIALS names",
            Self::Azure => "credentials go in AZURE_STORAGE_ACCOUNT_NAME and AZURE_STORAGE_ACCOUNT_KEY",
        }
    }

    /// Its variables, by the client's names for them. An empty one, as Compose passes, is not set.
    fn settings(self) -> Vec<(String, String)> {
        let prefixes: &[&str] = match self {
            Self::Amazon => &["AWS_"],
            Self::Google => &["GOOGLE_"],
            Self::Azure => &["AZURE_", "IDENTITY_ENDPOINT"],
        };
        let variables =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let own = variables
            .filter(|(name, value)| prefixes.iter().any(|start| name.starts_with(start)) && !value.trim().is_empty());
        own.flat_map(|(name, value)| spelled_out(name.to_ascii_lowercase(), value.trim())).collect()
    }

    /// Makes a client. Nothing is sent yet.
    pub(super) fn connect(self, bucket: &str) -> io::Result<Box<dyn Client>> {
        let settings = self.settings();
        // Whoever names an endpoint without TLS has chosen it.
        let is_plain = settings.iter().any(|(name, value)| {
            (name.contains("endpoint") || name.ends_with("base_url")) && value.starts_with("http://")
        });
        let options = ClientOptions::new().with_timeout_disabled().with_read_timeout(SILENCE).with_allow_http(is_plain);
        // The bucket repeats whole requests, and tells the user that it does.
        let retry = RetryConfig { max_retries: 0, ..RetryConfig::default() };
        let built: object_store::Result<Box<dyn Client>> = match self {
            Self::Amazon => {
                let builder = AmazonS3Builder::new().with_client_options(options).with_retry(retry);
                let builder = apply(&settings, builder, |builder, key, value| builder.with_config(key, value));
                builder.with_bucket_name(bucket).build().map(|client| Box::new(client) as _)
            }
            Self::Google => {
                let builder = GoogleCloudStorageBuilder::new().with_client_options(options).with_retry(retry);
                let builder = apply(&settings, builder, |builder, key, value| builder.with_config(key, value));
                builder.with_bucket_name(bucket).build().map(|client| Box::new(client) as _)
            }
            Self::Azure => {
                let builder = MicrosoftAzureBuilder::new().with_client_options(options).with_retry(retry);
                let builder = apply(&settings, builder, |builder, key, value| builder.with_config(key, value));
                builder.with_container_name(bucket).build().map(|client| Box::new(client) as _)
            }
        };
        let advice = self.credentials_advice();
        built.map_err(|cause| io::Error::other(format!("{}; {advice}", self.censored(&cause.to_string()))))
    }

    /// A library's message without the value of any variable that could be a secret, even one set by mistake.
    pub(super) fn censored(self, message: &str) -> String {
        let is_secret = |name: &str, value: &str| {
            value.contains(['{', '@']) || ["key", "secret", "token"].iter().any(|word| name.contains(word))
        };
        let secrets = self.settings().into_iter().filter(|(name, value)| is_secret(name, value));
        secrets.fold(message.to_owned(), |message, (_, secret)| {
            message.replace(&secret, "***").replace(&secret.escape_debug().to_string(), "***")
        })
    }
}

fn apply<B, K: FromStr>(settings: &[(String, String)], builder: B, set: fn(B, K, &str) -> B) -> B {
    let known = settings.iter().filter_map(|(name, value)| Some((name.parse().ok()?, value)));
    known.fold(builder, |builder, (key, value)| set(builder, key, value))
}

/// Translates the variables of Azure's own command, which the client does not know.
fn spelled_out(name: String, value: &str) -> Vec<(String, String)> {
    let own_name = |name: &str| match name {
        "azure_storage_account" | "AccountName" => Some("azure_storage_account_name"),
        "azure_storage_key" | "AccountKey" => Some("azure_storage_account_key"),
        "SharedAccessSignature" => Some("azure_storage_sas_token"),
        "BlobEndpoint" => Some("azure_storage_endpoint"),
        _ => None,
    };
    if name != "azure_storage_connection_string" {
        return vec![(own_name(&name).map_or(name, str::to_owned), value.to_owned())];
    }
    let pairs = value.split(';').filter_map(|pair| pair.split_once('='));
    pairs.filter_map(|(name, value)| Some((own_name(name.trim())?.to_owned(), value.to_owned()))).collect()
}
