//! Tests of `service`, of `generate`, and of the commands that write settings.
//! `.ci/steps/systemd` runs the service under a real systemd.

#[cfg(target_os = "linux")]
mod full_disk;
mod generate;
#[cfg(target_os = "linux")]
mod install;
#[cfg(target_os = "linux")]
mod print;
