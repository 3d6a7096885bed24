//! Tests of `service` and `generate`. `.ci/steps/systemd` runs the service under a real systemd.

mod generate;
#[cfg(target_os = "linux")]
mod install;
#[cfg(target_os = "linux")]
mod print;
