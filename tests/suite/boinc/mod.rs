//! Tests of the boinc.
