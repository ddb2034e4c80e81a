//! Calls as JS sends them: a flat list of doubles.
//!
//! A number or a boolean is itself, a name is its index, and a list is its length and then its items. A struct is its
//! fields, in the order in which `ops` lists them. The other end is generated from that list, by `typescript`.

mod call;
mod ops;
mod reader;
#[cfg(not(target_arch = "wasm32"))]
pub mod typescript;

pub use call::{MAILBOX_LENGTH, apply};
