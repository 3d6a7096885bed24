//! Tests of the exact.
