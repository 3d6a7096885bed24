//! A result as it is stored and sent, with its checksum.
