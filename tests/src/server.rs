//! A running `rarebag serve`, and a plain HTTP client for it.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Command, Stdio},
    time::Duration,
};

use serde_json::Value;

use crate::Folder;

/// Serves a folder's `model.rbag` on a free port, until dropped.
pub struct Server {
    process: Child,
    address: String,
}

/// A status and a body.
#[derive(Debug)]
pub struct Answer(pub u16, pub String);

impl Answer {
    /// Reads until the server closes the connection.
    pub fn read(mut stream: TcpStream) -> Self {
        let mut text = String::new();
        stream.read_to_string(&mut text).expect("an answer");
        let (head, body) = text.split_once("\r\n\r\n").expect("a head and a body");
        Self(head[9..12].parse().expect("a status"), body.into())
    }

    /// Asserts the status, and reads the body as JSON.
    #[track_caller]
    pub fn json(self, status: u16) -> Value {
        assert_eq!(self.0, status, "{}", self.1);
        serde_json::from_str(&self.1).expect("a JSON body")
    }
}

impl Server {
    /// Starts a server, and waits until it listens.
    pub fn start(folder: &Folder, flags: &str) -> Self {
        let mut command = folder.command(&format!("serve model.rbag --listen 127.0.0.1:0 --json --quiet {flags}"));
        let mut process = command.stdout(Stdio::piped()).spawn().expect("the command starts");
        let line = BufReader::new(process.stdout.take().expect("a pipe")).lines().next();
        let started: Value = serde_json::from_str(&line.expect("the server starts").expect("text")).expect("JSON");
        Self { process, address: started["url"].as_str().expect("a URL").replace("http://", "") }
    }

    /// Opens a connection, and sends `start`.
    pub fn connect(&self, start: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).expect("the server listens");
        stream.set_read_timeout(Some(Duration::from_secs(60))).expect("a timeout");
        stream.write_all(start.as_bytes()).expect("the server reads");
        stream
    }

    /// Sends one request, such as `GET /health`.
    pub fn ask(&self, request: &str, body: impl ToString) -> Answer {
        let body = body.to_string();
        let length = body.len();
        Answer::read(self.connect(&format!(
            "{request} HTTP/1.1\r\nHost: test\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
        )))
    }

    /// Asks the server to stop.
    pub fn terminate(&self) {
        assert!(Command::new("sh").args(["-c", &format!("kill {}", self.process.id())]).status().unwrap().success());
    }

    /// Waits for the exit status.
    pub fn wait(mut self) -> Option<i32> {
        self.process.wait().expect("a child").code()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
