//! Finding devices, and driving the GPUs among them.

mod selector;

pub use selector::Selector;
