//! Just enough of the three stores' protocols, in memory, to watch requests and to spoil answers.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

pub const SECRET: &str = "aHVzaC1odXNoLXNlY3JldA";
const DATE: &str = "Mon, 01 Jan 2024 00:00:00 GMT";
/// The objects on one page of a listing.
const PAGE: usize = 3;

#[derive(Default)]
pub struct State {
    /// By bucket and key.
    pub objects: BTreeMap<String, Vec<u8>>,
    /// The bytes of each range that was served.
    pub ranges: Vec<usize>,
    pub pages: usize,
    /// Every request is refused, with an answer that quotes it.
    pub refuses: bool,
    /// One request in three fails: with 503, or by breaking off.
    pub stumbles: bool,
    /// Once so many ranges are served, every object gains a byte.
    pub changes_after: Option<usize>,
    requests: usize,
}

pub struct Mock {
    port: u16,
    state: Arc<Mutex<State>>,
}

struct Request {
    method: String,
    path: String,
    /// The query's pairs and the headers.
    fields: BTreeMap<String, String>,
    head: String,
    body: Vec<u8>,
}

impl Mock {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = mock.state.clone();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(serve(client, &state))));
        mock
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Points all three kinds of URL here, with credentials that hold [`SECRET`].
    pub fn configure<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let endpoint = format!("http://127.0.0.1:{}", self.port);
        command.env_clear().env("AWS_ENDPOINT_URL", &endpoint).env("GOOGLE_BASE_URL", &endpoint);
        command.envs(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].map(|name| (name, SECRET)));
        command.env("RAREBAG_STORE_TIMEOUT", "20");
        let azure = format!("AccountName=me;BlobEndpoint={endpoint};SharedAccessSignature=sv=1&sig={SECRET}");
        command.env("GOOGLE_BEARER_TOKEN", SECRET).env("AZURE_STORAGE_CONNECTION_STRING", azure)
    }
}

fn read(client: &TcpStream) -> io::Result<Request> {
    let (mut reader, mut head) = (BufReader::new(client), String::new());
    while reader.read_line(&mut head)? > 2 {}
    let [method, target, ..] = head.split(' ').collect::<Vec<_>>()[..] else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let decode = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pairs = query
        .split('&')
        .filter_map(|pair| pair.split_once('='))
        .map(|(name, value)| (name, decode(&value.replace('+', " "))));
    let headers = head.lines().filter_map(|line| line.split_once(": ")).map(|(name, value)| (name, value.to_owned()));
    let fields: BTreeMap<_, _> = pairs.chain(headers).map(|(name, value)| (name.to_lowercase(), value)).collect();
    let mut body = vec![0; fields.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    Ok(Request { method: method.to_owned(), path: decode(path.trim_matches('/')), fields, body, head })
}

fn serve(mut client: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let (request, mut state) = (read(&client)?, state.lock().unwrap());
    state.requests += 1;
    let stumble = if state.stumbles { state.requests % 6 } else { 1 };
    let (status, headers, body) = if stumble == 0 { (503, String::new(), vec![]) } else { state.answer(&request) };
    let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n{headers}\r\n", body.len());
    let answer = [head.as_bytes(), if request.method == "HEAD" { &[] } else { &body }].concat();
    client.write_all(&answer[..answer.len() - usize::from(stumble == 3) * 3])
}

fn tag(bytes: &[u8]) -> String {
    format!("0x{:x}", crc32fast::hash(bytes))
}

impl State {
    fn answer(&mut self, request: &Request) -> (u16, String, Vec<u8>) {
        let Request { method, path, fields, head, body } = request;
        let text = |status, text: String| (status, String::new(), text.into_bytes());
        let described = |bytes: &[u8]| format!("etag: \"{}\"\r\nlast-modified: {DATE}\r\n", tag(bytes));
        match (method.as_str(), self.objects.get(path)) {
            _ if self.refuses || !head.contains(SECRET) => {
                text(403, format!("<Error><Code>SignatureDoesNotMatch</Code><Request>{head}</Request></Error>"))
            }
            ("POST", _) => text(200, "<Started><UploadId>1</UploadId></Started>".into()),
            ("DELETE", _) => text(204, String::new()),
            ("PUT", _) => {
                self.objects.insert(path.clone(), body.clone());
                (200, described(body), vec![])
            }
            ("GET", _) if !path.contains('/') => text(200, self.page(path, fields)),
            (_, None) => text(404, String::new()),
            ("HEAD", Some(bytes)) => (200, described(bytes), bytes.clone()),
            (_, Some(bytes)) if fields["if-match"].trim_matches('"') != tag(bytes) => text(412, String::new()),
            (_, Some(bytes)) => {
                let (first, last) = fields["range"].trim_start_matches("bytes=").split_once('-').unwrap();
                let headers = format!("{}content-range: bytes {first}-{last}/{}\r\n", described(bytes), bytes.len());
                let range = bytes[first.parse().unwrap()..=last.parse().unwrap()].to_vec();
                self.ranges.push(range.len());
                if self.changes_after == Some(self.ranges.len()) {
                    self.objects.values_mut().for_each(|bytes| bytes.push(b'\n'));
                }
                (206, headers, range)
            }
        }
    }

    fn page(&mut self, bucket: &str, fields: &BTreeMap<String, String>) -> String {
        self.pages += 1;
        let start = fields.get("continuation-token").or(fields.get("marker")).map_or(0, |start| start.parse().unwrap());
        let prefix = format!("{bucket}/{}", fields.get("prefix").map_or("", String::as_str));
        let found: Vec<_> = self.objects.iter().filter(|(path, _)| path.starts_with(&prefix)).skip(start).collect();
        let is_azure = fields.contains_key("restype");
        let entry = |(path, bytes): &(&String, &Vec<u8>)| {
            let (key, size, tag) = (&path[bucket.len() + 1..], bytes.len(), tag(bytes));
            match is_azure {
                true => format!(
                    "<Blob><Name>{key}</Name><Properties><Last-Modified>{DATE}</Last-Modified><Etag>{tag}</Etag>\
                     <Content-Length>{size}</Content-Length><Content-Type>text/csv</Content-Type></Properties></Blob>"
                ),
                false => format!(
                    "<Contents><Key>{key}</Key><Size>{size}</Size><ETag>\"{tag}\"</ETag>\
                     <LastModified>2024-01-01T00:00:00Z</LastModified></Contents>"
                ),
            }
        };
        let entries: String = found.iter().take(PAGE).map(entry).collect();
        let (entries, next) = if is_azure {
            (format!("<Blobs>{entries}</Blobs>"), "NextMarker")
        } else {
            (entries, "NextContinuationToken")
        };
        let next = if found.len() > PAGE { format!("<{next}>{}</{next}>", start + PAGE) } else { String::new() };
        format!("<Listing>{entries}{next}</Listing>")
    }
}
