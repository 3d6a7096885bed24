//! `serve` and `results`. The workers here are made by hand, from `docs/coordinator.md`.

mod access;
#[cfg(unix)]
mod browser;
mod faults;
mod folder;
mod http;
mod leases;
mod limits;
#[cfg(unix)]
mod page;
mod real;
mod recompute;
mod results;
mod site;
mod uploads;
mod worker;
