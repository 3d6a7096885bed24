//! `work` and the commands that watch and steer it.

mod control;
mod disk;
mod folder;
mod kills;
mod limits;
mod mounts;
mod network;
mod relay;
mod rig;
mod settings;
