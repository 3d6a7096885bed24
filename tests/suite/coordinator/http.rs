//! Just enough HTTP to send any bytes to a server that a test has started.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use serde_json::Value;

#[derive(Debug)]
pub struct Response {
    pub code: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

impl Response {
    /// The body of a success.
    pub fn json(&self) -> Value {
        assert_eq!(self.code, 200, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn assert_denied(&self, code: u16, cause: &str) {
        let failure: Value = serde_json::from_str(&self.body).unwrap();
        assert!(
            self.code == code && failure["error"].as_str().unwrap().contains(cause),
            "{self:?}"
        );
    }
}

#[derive(Clone, Copy)]
pub struct Endpoint(pub SocketAddr);

impl Endpoint {
    /// A request with a JSON body, as text that a test may alter. `line` is, for example, `GET /metrics`.
    pub fn request(self, line: &str, body: &str) -> String {
        let host = self.0;
        let length = body.len();
        format!(
            "{line} HTTP/1.1\r\nHost: {host}\r\nContent-Type: application/json\r\n\
             Content-Length: {length}\r\n\r\n{body}"
        )
    }

    /// Sends a request, or a part of one, and does not wait.
    pub fn begin(self, request: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.0).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    pub fn send(self, request: &str) -> Response {
        finish(&self.begin(request)).unwrap()
    }

    pub fn get(self, path: &str) -> Response {
        self.send(&self.request(&format!("GET {path}"), ""))
    }

    pub fn post(self, path: &str, body: &Value) -> Response {
        self.send(&self.request(&format!("POST {path}"), &body.to_string()))
    }
}

pub fn with_header(request: &str, header: &str) -> String {
    request.replacen("\r\n", &format!("\r\n{header}\r\n"), 1)
}

pub fn finish(stream: &TcpStream) -> io::Result<Response> {
    stream.set_read_timeout(Some(std::time::Duration::from_secs(180)))?;
    let mut reader = BufReader::new(stream);
    let lines = (&mut reader).lines().take_while(|line| !matches!(line.as_deref(), Ok("")));
    let head = lines.collect::<io::Result<Vec<_>>>()?.join("\n").to_lowercase();
    let number_after = |label| head.split_once(label)?.1.split_whitespace().next()?.parse().ok();
    let numbers = number_after("http/1.1").zip(number_after("content-length:"));
    let (code, length): (usize, _) = numbers.ok_or(io::ErrorKind::UnexpectedEof)?;
    let mut body = vec![0; length];
    reader.read_exact(&mut body)?;
    Ok(Response { code: code as u16, head, body: String::from_utf8(body).unwrap() })
}
