//! The stated limits. Each is checked before the work or the memory that it guards.

pub const SOURCE_BYTES: usize = 16 << 20;
/// Of brackets, and of `use`.
pub const NESTING: usize = 32;
pub const RANKS: u32 = 1 << 20;
pub const AXES: usize = 64;
/// Sources in one schedule, unless the caller allows more.
pub const SOURCES: u64 = 100_000_000;
/// With this, the index of any chunk of the p² blocks of an all-to-all fits in 64 bits.
pub const CHUNKS_PER_BLOCK: u64 = 1 << 23;
/// Separate ranges of chunks in one instruction.
pub const RANGES_PER_INSTRUCTION: u64 = 1 << 22;
/// A proof visits every range of every source. It may visit this many for each source allowed.
pub const RANGES_PER_SOURCE: u64 = 8;
