#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| decisieve::fuzzing::planned(bytes));
