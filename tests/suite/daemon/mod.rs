//! `work` and the commands that watch and steer it.

mod control;
mod disk;
mod folder;
mod kills;
mod limits;
mod memory;
mod mounts;
mod network;
mod relay;
mod released;
mod reload;
mod resting;
mod rig;
mod secrets;
mod settings;
mod watching;
