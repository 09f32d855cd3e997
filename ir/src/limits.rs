//! The limits that `docs/limits.md` states. Each is checked before the work or memory that it
//! guards.

/// The most bytes in a source file, together with the files that it uses.
pub const SOURCE_BYTES: usize = 16 << 20;

/// How deep brackets may lie inside brackets, and `use` inside `use`.
pub const NESTING: usize = 32;

/// The most ranks in a topology or a schedule.
pub const RANKS: u32 = 1 << 20;

/// The most axes in a topology or a layout.
pub const AXES: usize = 64;

/// The most sources that a schedule's instructions may have in all, unless the caller allows more.
pub const SOURCES: u64 = 100_000_000;

/// The most chunks in a block. An all-to-all of [`RANKS`] ranks has 2⁴⁰ blocks, so with this limit
/// the index of every chunk fits in 64 bits.
pub const CHUNKS_PER_BLOCK: u64 = 1 << 23;

/// The most separate ranges of chunks in one instruction.
pub const RANGES_PER_INSTRUCTION: u64 = 1 << 22;

/// A proof reads each source once for each range of its instruction. A schedule may need this many
/// such reads for each source that it is allowed. They are counted after the proof has renumbered
/// the chunks, which makes one range of most strided sets.
pub const RANGES_PER_SOURCE: u64 = 8;
