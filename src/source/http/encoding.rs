//! Decompressing an answer's body, as its `Content-Encoding` says.
//!
//! reqwest's own decoding lacks `x-gzip` and deflate without its zlib wrapper. Some proxies and
//! servers send those, and BOINC's stock client accepts them.

use std::io::{self, Read};

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use reqwest::header::{CONTENT_ENCODING, HeaderMap};

/// The value of `Accept-Encoding`.
pub(super) const ACCEPTED: &str = "gzip, deflate";
/// The most encodings that one body may have. libcurl has the same limit.
const MAX_LAYERS: usize = 5;

/// Decodes a body. It stops after `limit + 1` bytes, so that the caller can see it is too large.
pub(super) fn decode(headers: &HeaderMap, mut body: Vec<u8>, limit: usize) -> io::Result<Vec<u8>> {
    let values = headers.get_all(CONTENT_ENCODING).iter();
    let names: Vec<_> = values.map(|value| value.to_str().unwrap_or("?").to_lowercase()).collect();
    for (layer, name) in names.join(",").rsplit(',').map(str::trim).enumerate() {
        let decoder: Box<dyn Read> = match name {
            _ if body.is_empty() || body.len() > limit => break,
            _ if layer == MAX_LAYERS => return Err(io::Error::other("it has too many layers")),
            "" | "identity" | "none" => continue,
            "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(&body[..])),
            "deflate" if has_zlib_header(&body) => Box::new(ZlibDecoder::new(&body[..])),
            "deflate" => Box::new(DeflateDecoder::new(&body[..])),
            _ => return Err(io::Error::other(format!("the encoding {name:?} is unknown"))),
        };
        let mut decoded = Vec::new();
        decoder.take(limit as u64 + 1).read_to_end(&mut decoded)?;
        body = decoded;
    }
    Ok(body)
}

/// A zlib header names method 8, and its first two bytes are a multiple of 31 (RFC 1950).
fn has_zlib_header(bytes: &[u8]) -> bool {
    matches!(*bytes, [a, b, ..] if a & 15 == 8 && u16::from_be_bytes([a, b]).is_multiple_of(31))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "x^2 - 5, x^2 - 5, x^2 - 5, x^2 - 5\n";

    fn decoded(encoding: &str, digits: &str, limit: usize) -> io::Result<String> {
        let headers = HeaderMap::from_iter([(CONTENT_ENCODING, encoding.parse().unwrap())]);
        let body = decode(&headers, hex::decode(digits).unwrap(), limit)?;
        Ok(String::from_utf8(body).unwrap())
    }

    /// The bodies were made with zlib.
    #[test]
    fn each_encoding_is_undone_within_the_limit() {
        for (encoding, digits) in [
            ("gzip", "1f8b0800000000000203ab883352d05530d551a8c0c5e002001b75de2723000000"),
            (
                "X-Gzip, identity",
                "1f8b0800000000000203ab883352d05530d551a8c0c5e002001b75de2723000000",
            ),
            ("deflate", "789cab883352d05530d551a8c0c5e0020091050797"),
            ("deflate", "ab883352d05530d551a8c0c5e00200"),
        ] {
            assert_eq!(decoded(encoding, digits, 1000).unwrap(), TEXT, "{encoding}");
            let cut = decoded(encoding, &digits[..digits.len() / 4 * 2], 1000);
            assert!(!cut.is_ok_and(|text| text == TEXT), "{encoding}");
            assert_eq!(decoded(encoding, digits, 33).unwrap().len(), 34, "{encoding}");
        }
        assert!(decoded("compress", "00", 9).unwrap_err().to_string().contains("\"compress\""));
    }
}
