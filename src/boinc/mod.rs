//! The BOINC client protocol, and running as a BOINC app.
