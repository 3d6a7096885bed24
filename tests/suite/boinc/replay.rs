//! A project on loopback that answers with the bodies recorded from a real server.
//!
//! Four things in the recordings are changed: the server's address, the usual delay between
//! requests, the deadlines, and the size and MD5 of each input file. A small sample unit replaces
//! every input file.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use md5::{Digest, Md5};

use crate::process::eventually;
use crate::testing::{repository, shared};

pub const FULL_KEY: &str = "0123456789abcdef0123456789abcdef";
pub const WEAK_KEY: &str = "1_fedcba9876543210fedcba9876543210";
/// The sample that stands in for every unit.
pub const UNIT: &str = "assets/units/sqrt5_one_prime.dat";
pub const PLANNED_UNIT: &str = "assets/planned/units/planned_real_tiny.dat";

/// The last part of a request's path.
pub const SCHEDULER: &str = "cgi";
pub const UPLOADS: &str = "file_upload_handler";
pub const DOWNLOADS: &str = "download";

#[derive(Clone, Debug)]
pub struct Request {
    pub target: String,
    pub head: String,
    pub body: String,
    pub bytes: Vec<u8>,
    pub time: Instant,
}

#[derive(Default)]
struct Page {
    script: VecDeque<Vec<u8>>,
    heard: Vec<Request>,
}

#[derive(Clone)]
pub struct Project {
    origin: String,
    captures: PathBuf,
    /// Whether the scheduler recognises a request with no host id as coming from host 36.
    pub finds_host_by_cpid: Arc<AtomicBool>,
    pages: Arc<Mutex<HashMap<String, Page>>>,
}

impl Project {
    /// Starts a project that serves until the tests end. Returns `None` if the recordings are
    /// missing.
    pub fn start() -> Option<Self> {
        let captures = shared("boinc/captures")?;
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}/", listener.local_addr().unwrap());
        let project =
            Self { origin, captures, finds_host_by_cpid: Arc::default(), pages: Arc::default() };
        let server = project.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                // A client that is killed leaves a request unfinished.
                server.serve(stream).ok();
            }
        });
        Some(project)
    }

    /// The project's `HOST:PORT`.
    pub fn address(&self) -> String {
        self.origin.trim_start_matches("http://").trim_end_matches('/').into()
    }

    pub fn url(&self) -> String {
        format!("{}decic/", self.origin)
    }

    /// The recorded reply `NAME.reply.xml`.
    pub fn recorded(&self, name: &str) -> String {
        self.capture(&format!("{name}.reply.xml"))
    }

    fn capture(&self, file: &str) -> String {
        let text = std::fs::read_to_string(self.captures.join(file)).unwrap();
        let text = text.replace("http://127.0.0.1/", &self.origin);
        let text = text.replace("<request_delay>7.0", "<request_delay>1.0");
        let next_week = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 7 * 86_400;
        let text = set(&text, "report_deadline", &next_week.to_string());
        let text = set(&text, "nbytes", &unit().len().to_string());
        set(&text, "md5_cksum", &md5(&unit()))
    }

    /// Makes a page answer one request with this body, after the answers that are already queued.
    pub fn queue(&self, page: &str, body: &str) {
        self.queue_http(page, http("200 OK", body));
    }

    /// Does [`Self::queue`] with a whole HTTP response.
    pub fn queue_http(&self, page: &str, response: impl Into<Vec<u8>>) {
        self.pages
            .lock()
            .unwrap()
            .entry(page.into())
            .or_default()
            .script
            .push_back(response.into());
    }

    /// The requests that a page has received.
    pub fn heard(&self, page: &str) -> Vec<Request> {
        self.pages.lock().unwrap().entry(page.into()).or_default().heard.clone()
    }

    /// Waits for a page's request of this number, counted from 0.
    pub fn request(&self, page: &str, number: usize) -> Request {
        eventually("a request", || self.heard(page).into_iter().nth(number))
    }

    /// Every `<result>` that was reported.
    pub fn reports(&self) -> Vec<String> {
        self.heard(SCHEDULER).iter().flat_map(|request| all(&request.body, "result")).collect()
    }

    fn serve(&self, stream: TcpStream) -> io::Result<()> {
        stream.set_read_timeout(Some(Duration::from_secs(60)))?;
        let mut reader = BufReader::new(&stream);
        let lines = (&mut reader).lines().map_while(Result::ok);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let target = head.first().and_then(|line| line.split(' ').nth(1));
        let target = target.ok_or(io::ErrorKind::UnexpectedEof)?.to_owned();
        let length = |line: &String| {
            line.to_lowercase().strip_prefix("content-length: ")?.parse::<usize>().ok()
        };
        let mut bytes = vec![0; head.iter().find_map(length).unwrap_or(0)];
        reader.read_exact(&mut bytes)?;
        let body = String::from_utf8_lossy(&bytes).into_owned();
        let response = self.answer(Request {
            target,
            head: head.join("\n"),
            body,
            bytes,
            time: Instant::now(),
        });
        (&stream).write_all(&response)
    }

    fn answer(&self, request: Request) -> Vec<u8> {
        let path = request.target.split('?').next().unwrap();
        let name = path.rsplit('/').next().unwrap();
        let name = if path.contains("/download/") { DOWNLOADS } else { name };
        let mut pages = self.pages.lock().unwrap();
        let page = pages.entry(name.into()).or_default();
        page.heard.push(request.clone());
        page.script.pop_front().unwrap_or_else(|| match self.usual(name, &request.body) {
            Some(body) => http("200 OK", &body).into(),
            None => http("404 Not Found", "").into(),
        })
    }

    /// What a page says when nothing is queued. The scheduler acknowledges, and has no work.
    fn usual(&self, page: &str, request: &str) -> Option<String> {
        Some(match page {
            "" => self.capture("stock-01-master-page.excerpt.html"),
            "get_project_config.php" => self.recorded("stock-02-project-config-with-php-warning"),
            "lookup_account.php" => self.recorded("stock-03-lookup-account"),
            "am_get_info.php" => format!("<success/>\n<weak_auth>{WEAK_KEY}</weak_auth>"),
            DOWNLOADS => unit(),
            UPLOADS if request.contains("<get_file_size>") => {
                self.recorded("stock-09-file-size-zero")
            }
            UPLOADS => self.recorded("native-2-upload"),
            SCHEDULER
                if self.finds_host_by_cpid.load(Ordering::Relaxed)
                    && !request.contains("<hostid>") =>
            {
                set(&self.recorded("stock-05-first-contact-no-work"), "hostid", "36")
            }
            SCHEDULER => {
                let name = |result: &String| format!("\n<name>{}</name>\n", first(result, "name"));
                let names: Vec<_> = all(request, "result").iter().map(name).collect();
                let reply = self.recorded("stock-15-report-aborted");
                set(&reply, "result_ack", &names.join("</result_ack>\n<result_ack>"))
            }
            _ => return None,
        })
    }
}

pub fn http(status: &str, body: &str) -> String {
    let length = body.len();
    format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}")
}

pub fn unit() -> String {
    std::fs::read_to_string(repository(UNIT)).unwrap()
}

pub fn md5(text: &str) -> String {
    hex::encode(Md5::digest(text))
}

/// The content of each element of this name.
pub fn all(text: &str, tag: &str) -> Vec<String> {
    let content = |rest: &str| Some(rest.split_once(&format!("</{tag}>"))?.0.to_owned());
    text.split(&format!("<{tag}>")).skip(1).filter_map(content).collect()
}

pub fn first(text: &str, tag: &str) -> String {
    all(text, tag).into_iter().next().unwrap_or_else(|| panic!("no <{tag}> in {text}"))
}

/// The text with `value` in each element of this name.
pub fn set(text: &str, tag: &str, value: &str) -> String {
    let element = |content: &str| format!("<{tag}>{content}</{tag}>");
    let replace = |text: String, old: &String| text.replace(&element(old), &element(value));
    all(text, tag).iter().fold(text.to_owned(), replace)
}

/// The names of the tasks in a reply, or of those reported in a request.
pub fn task_names(text: &str) -> Vec<String> {
    all(text, "result").iter().map(|result| first(result, "name")).collect()
}

/// The bytes of an upload.
pub fn data(upload: &Request) -> &str {
    upload.body.split_once("<data>\n").expect("it is an upload").1
}

/// A report's state and exit status, as `5 0`.
pub fn ending(report: &str) -> String {
    format!("{} {}", first(report, "state"), first(report, "exit_status"))
}
