//! The binary form of a GPU program, which `backends/cuda/runtime/program.h` decodes.
//!
//! The first byte is the version. The [`Program`] follows in postcard's wire format, of which only
//! these rules are needed:
//!
//! - A number is in LEB128: seven bits to a byte, the lowest first, with the top bit set if more
//!   bytes follow.
//! - A flag is a byte that is 0 or 1.
//! - A list is its length, and then its items.
//! - A struct is its fields in the order of their declaration, and a range is its start and end.
//! - An enum is the index of its variant, and then the variant's fields.

use super::program::Program;

/// A decoder refuses any other version than its own.
pub const ENCODING_VERSION: u8 = 2;

impl Program {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_allocvec(&(ENCODING_VERSION, self)).expect("a program is plain data")
    }
}
