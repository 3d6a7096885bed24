//! Fetching a task's unit, and handing its result to the upload handler.

use std::time::Duration;

use md5::{Digest, Md5};
use reqwest::{StatusCode, Url};

use super::http::{Fault, Http};
use super::ticket::{Input, Output};
use crate::boinc::xml::{Document, Writer};
use crate::source::{Delivery, SourceError};

/// A file that is wrong or missing this often at each of its addresses will stay so.
const DOWNLOAD_ROUNDS: usize = 3;
const BETWEEN_ROUNDS: Duration = Duration::from_secs(1);

pub(super) fn md5_hex(bytes: &[u8]) -> String {
    hex::encode(Md5::digest(bytes))
}

fn address(url: &str, file: &str) -> Result<Url, SourceError> {
    let parsed = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    parsed
        .ok_or_else(|| SourceError::permanent(format!("the address of {file} is not an HTTP URL")))
}

/// The unit file, checked. The error is a passing one if any address may yet give the file.
pub(super) async fn download(http: &Http, input: &Input) -> Result<Vec<u8>, SourceError> {
    let mut errors = Vec::new();
    for round in 0..DOWNLOAD_ROUNDS {
        if round > 0 {
            tokio::time::sleep(BETWEEN_ROUNDS).await;
        }
        for url in &input.urls {
            match download_from(http, url, input).await {
                Ok(bytes) => return Ok(bytes),
                Err(error) => errors.push(error),
            }
        }
        if errors.iter().any(|error| !error.permanent) {
            break;
        }
    }
    Err(mildest(errors))
}

fn mildest(errors: Vec<SourceError>) -> SourceError {
    let mildest = errors.into_iter().min_by_key(|error| error.permanent);
    mildest.unwrap_or_else(|| SourceError::permanent("a file has no address"))
}

async fn download_from(http: &Http, url: &str, input: &Input) -> Result<Vec<u8>, SourceError> {
    let Input { name, bytes: size, md5, .. } = input;
    let fetched = http.bytes(&address(url, name)?, None, *size).await;
    let wrong = |how| SourceError::permanent(format!("the download of {name} {how}"));
    let bytes = fetched.map_err(|error| match error.fault {
        Fault::TooLarge(_) => wrong(format!("has the wrong size: more than {size} bytes")),
        Fault::Status { status: status @ (StatusCode::NOT_FOUND | StatusCode::GONE), .. } => {
            wrong(format!("was answered with HTTP {status}"))
        }
        _ => error.into(),
    })?;
    if bytes.len() != *size {
        Err(wrong(format!("has the wrong size: {} bytes, not {size}", bytes.len())))
    } else if md5_hex(&bytes) != *md5 {
        Err(wrong(format!("has the wrong MD5: {}, not {md5}", md5_hex(&bytes))))
    } else {
        Ok(bytes)
    }
}

/// Sends `bytes` to the first address that takes them. With `resume`, only what has not arrived.
pub(super) async fn upload(http: &Http, output: &Output, bytes: &[u8], resume: bool) -> Delivery {
    // A server whose certificates are off leaves this check to the client.
    if let Some(limit) = output.max_bytes.filter(|&limit| limit > 0 && bytes.len() as u64 > limit) {
        let size = bytes.len();
        return Delivery::Rejected(format!(
            "its {size} bytes are past the task's limit of {limit}"
        ));
    }
    let mut errors = Vec::new();
    for url in &output.urls {
        match upload_to(http, url, output, bytes, resume).await {
            Ok(()) => return Delivery::Uploaded,
            Err(error) => errors.push(error),
        }
    }
    match mildest(errors) {
        error if error.permanent => Delivery::Rejected(error.to_string()),
        error => Delivery::Failed(error),
    }
}

async fn upload_to(
    http: &Http,
    url: &str,
    output: &Output,
    bytes: &[u8],
    resume: bool,
) -> Result<(), SourceError> {
    let url = address(url, &output.name)?;
    let mut offset = 0;
    if resume {
        let reply = http.text(&url, Some(size_request(&output.name).as_bytes())).await?;
        // Starting from 0 is always right, whatever the handler says.
        offset = read_reply(&reply).ok().filter(|&stored| stored < bytes.len()).unwrap_or(0);
    }
    read_reply(&http.text(&url, Some(&upload_request(output, bytes, offset))).await?).map(drop)
}

fn size_request(name: &str) -> String {
    Writer::default()
        .group("data_server_request", |xml| _ = xml.field("get_file_size", name))
        .finish()
}

/// Header lines, then the raw bytes. No tag is closed after them.
fn upload_request(output: &Output, bytes: &[u8], offset: usize) -> Vec<u8> {
    let mut xml = Writer::default();
    xml.line("<data_server_request>").line("<file_upload>").field("name", &output.name);
    if !output.signature.is_empty() {
        xml.group("xml_signature", |xml| _ = xml.line(output.signature.join("\n")));
    }
    if let Some(limit) = output.max_bytes {
        xml.field("max_nbytes", limit);
    }
    xml.field("nbytes", bytes.len());
    if offset > 0 {
        xml.field("offset", offset);
    }
    [xml.line("<data>").finish().as_bytes(), &bytes[offset..]].concat()
}

/// The `<file_size>` of a success, or 0 if it has none.
pub(super) fn read_reply(text: &str) -> Result<usize, SourceError> {
    let document = Document::scan(text);
    let broken = |how: &dyn std::fmt::Display| {
        SourceError::transient(format!("the upload handler's reply {how}"))
    };
    let reply = document.root("data_server_reply").map_err(|error| broken(&error))?;
    let said = reply.string("message").unwrap_or_default();
    match reply.number("status").ok_or_else(|| broken(&"has no <status>"))? {
        0.0 => Ok(reply.number("file_size").unwrap_or_default() as usize),
        ..0.0 => Err(SourceError::permanent(format!("the project refused the upload: {said}"))),
        _ => Err(SourceError::transient(format!("the project put off the upload: {said}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::boinc::capture;
    use crate::boinc::native::recorded_files;

    #[test]
    fn an_upload_is_the_recorded_one_byte_for_byte() {
        let Some(recorded) = capture("native-2-upload.request.txt") else { return };
        let output = recorded_files("native-1-first-contact.reply.xml").remove(1).output;
        let result = recorded.split_once("<data>\n").unwrap().1;
        assert_eq!(upload_request(&output, result.as_bytes(), 0), recorded.as_bytes());
    }

    #[test]
    fn a_resumed_upload_gives_the_whole_size_and_only_the_rest() {
        let (urls, signature) = (Vec::new(), Vec::new());
        let output = Output { name: "a&b".into(), urls, max_bytes: None, signature, gzip: false };
        assert_eq!(
            String::from_utf8(upload_request(&output, b"0123456789", 6)).unwrap(),
            "<data_server_request>\n<file_upload>\n<name>a&amp;b</name>\n\
             <nbytes>10</nbytes>\n<offset>6</offset>\n<data>\n6789"
        );
    }

    #[test]
    fn every_recorded_reply_of_the_upload_handler_is_understood() {
        for (name, expected) in [
            ("minimal-2-upload", Ok(0)),
            ("native-2-upload", Ok(0)),
            ("stock-08-upload", Ok(0)),
            ("stock-09-file-size-zero", Ok(0)),
            ("stock-11-file-size-partial", Ok(13451)),
            ("stock-12-upload-resumed", Ok(0)),
            ("stock-10-upload-cut-short", Err((false, "got 13451"))),
            ("refused-upload-disabled", Err((false, "temporarily disabled."))),
            ("refused-upload-bad-signature", Err((true, "invalid signature"))),
            ("refused-upload-too-big", Err((true, "exceeds limit (976 KB)"))),
        ] {
            let Some(text) = capture(&format!("{name}.reply.xml")) else { return };
            match (read_reply(&text), expected) {
                (Ok(size), Ok(expected)) => assert_eq!(size, expected, "{name}"),
                (Err(error), Err((lasting, end))) => {
                    assert!(error.permanent == lasting && error.message.ends_with(end), "{error}");
                }
                (read, _) => panic!("{name} was read as {read:?}"),
            }
        }
    }

    #[test]
    fn a_reply_that_is_cut_or_has_no_status_is_no_success() {
        for text in ["", "<data_server_reply><status>0</status>", "<data_server_reply/>"] {
            assert!(!read_reply(text).unwrap_err().permanent, "{text}");
        }
    }
}
