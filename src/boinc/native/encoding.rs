//! Undoing a reply's `Content-Encoding`, in every form that the stock client's libcurl accepts.
//!
//! reqwest's own decoding lacks `x-gzip`, deflate without its wrapper, and stacked encodings.

use std::io::{self, BufRead, Read};

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use reqwest::header::{CONTENT_ENCODING, HeaderMap};

/// The value of `Accept-Encoding`.
pub(super) const ACCEPTED: &str = "deflate, gzip, br, zstd";
/// libcurl refuses more layers too.
const MAX_LAYERS: usize = 5;

/// Decodes a body. It stops after `limit + 1` bytes, so that the caller can see it is too large.
pub(super) fn decode(headers: &HeaderMap, mut body: Vec<u8>, limit: usize) -> io::Result<Vec<u8>> {
    let values = headers.get_all(CONTENT_ENCODING).iter();
    let names: Vec<_> = values.map(|value| value.to_str().unwrap_or("?").to_lowercase()).collect();
    for (layer, name) in names.join(",").rsplit(',').map(str::trim).enumerate() {
        let mut input = &body[..];
        let mut decoded = Vec::new();
        // A Zstandard body may have several frames, and its decoder reads one.
        while !input.is_empty() && decoded.len() <= limit {
            let decoder: Box<dyn Read> = match name {
                _ if layer == MAX_LAYERS => return Err(io::Error::other("it has too many layers")),
                "" | "identity" | "none" => Box::new(&mut input),
                "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(&mut input)),
                "deflate" if has_zlib_header(input) => Box::new(ZlibDecoder::new(&mut input)),
                "deflate" => Box::new(DeflateDecoder::new(&mut input)),
                "br" => Box::new(brotli_decompressor::Decompressor::new(&mut input, 4096)),
                "zstd" => Box::new(
                    ruzstd::decoding::StreamingDecoder::new(&mut input)
                        .map_err(io::Error::other)?,
                ),
                _ => return Err(io::Error::other(format!("the encoding {name:?} is unknown"))),
            };
            decoder.take((limit + 1 - decoded.len()) as u64).read_to_end(&mut decoded)?;
            if name != "zstd" {
                input.consume(input.len());
            }
        }
        body = decoded;
    }
    Ok(body)
}

/// RFC 1950: the method is 8, and the first two bytes are a multiple of 31.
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

    /// The bodies were made with zlib, and with the `brotli` and `zstd` programs.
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
            ("br", "1f2200f88dc338463c8972b170a9416abcf0b6024b8b8c52849f60e07d4b02"),
            ("zstd", "28b52ffd045885000050785e32202d20352c200a01005cca11e793edb9"),
            (
                "zstd",
                "28b52ffd0458090000782311048328b52ffd0058850000505e32202d20352c20780a010004cb11",
            ),
            ("deflate, br", "0f0a80789cab883352d05530d551a8c0c5e002009105079703"),
        ] {
            assert_eq!(decoded(encoding, digits, 1000).unwrap(), TEXT, "{encoding}");
            let cut = decoded(encoding, &digits[..digits.len() / 4 * 2], 1000);
            assert!(!cut.is_ok_and(|text| text == TEXT), "{encoding}");
            assert!(!decoded(encoding, digits, 9).is_ok_and(|text| text.len() != 10), "{encoding}");
        }
        assert!(decoded("compress", "00", 9).unwrap_err().to_string().contains("\"compress\""));
    }
}
