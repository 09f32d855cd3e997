//! How a call is cut into passes, and where its slots lie. All ranks of a group work out the same.
//!
//! A slot holds one tile of a piece, and pass j covers tile j of every piece. Even and odd passes
//! use different halves of the scratch memory, so that a pass can begin while peers still read the
//! one before it.

use kanga_lower::pull::Slot;

use crate::{
    error::Error,
    transport::{ARRIVED, INLINE_BYTES, Tick},
};

const CACHE_LINE: usize = 64;
/// A tile must hold the widest element.
const MIN_TILE_BYTES: usize = 8;
/// A tile should still be in its writer's cache when it is read. These limits hold on one host only,
/// because between hosts it matters more to send few messages.
const MAX_TILE_BYTES: usize = 64 << 10;
/// On a busy host, each wait can cost a time slice. So a long call has fewer and larger tiles.
const MAX_LARGE_TILE_BYTES: usize = 256 << 10;
/// A call with fewer passes would not keep its writers and its readers busy at once.
const LEAST_LARGE_PASSES: usize = 4;

/// What holds for every call of a band.
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    /// The most slots that any rank has.
    slots: usize,
    tile_bytes: usize,
    large_tile_bytes: usize,
    last_step: u32,
    /// A slot has room for 2 to this power times the bytes of its elements.
    width_shift: u32,
}

/// One run of a program, over one tile of every piece.
#[derive(Clone, Copy)]
pub(super) struct Pass {
    pub number: usize,
    /// Whether twin slots have traded places in this pass.
    pub is_traded: bool,
    /// The most bytes of a piece that the pass covers.
    pub covered: usize,
    /// How far slots lie apart. It is more than `covered` if they hold wide partial sums.
    stride: usize,
    /// The offset of its first slot.
    start: usize,
    ticks_per_pass: Tick,
}

impl Tiling {
    pub fn new(
        slots: usize,
        last_step: u32,
        scratch_bytes: usize,
        spans_hosts: bool,
    ) -> Result<Tiling, Error> {
        let half = scratch_bytes / 2;
        let share = half / slots.max(1);
        if share < MIN_TILE_BYTES {
            let limit = half / MIN_TILE_BYTES;
            return Err(Error::TooManySlots { slots, limit });
        }
        let unit = if share < CACHE_LINE {
            MIN_TILE_BYTES
        } else {
            CACHE_LINE
        };
        let mut tile_bytes = share - share % unit;
        let mut large_tile_bytes = tile_bytes;
        if !spans_hosts {
            tile_bytes = tile_bytes.min(MAX_TILE_BYTES);
            large_tile_bytes = large_tile_bytes.min(MAX_LARGE_TILE_BYTES);
        }
        Ok(Tiling {
            slots,
            tile_bytes,
            large_tile_bytes,
            last_step,
            width_shift: 0,
        })
    }

    /// Returns the tiling for a call whose longest piece has this many bytes.
    #[inline]
    pub fn for_pieces_of(mut self, longest: usize) -> Tiling {
        if longest >= LEAST_LARGE_PASSES * self.large_tile_bytes {
            self.tile_bytes = self.large_tile_bytes;
        }
        self
    }

    /// Returns the tiling for a call whose partial sums have 2^`width_shift` times the bytes of its
    /// numbers.
    pub fn widened(self, number_bytes: usize, width_shift: u32) -> Result<Tiling, Error> {
        let wide_bytes = number_bytes << width_shift;
        if self.tile_bytes < wide_bytes {
            return Err(self.too_many_slots_for(wide_bytes));
        }
        Ok(Tiling {
            tile_bytes: self.tile_bytes - self.tile_bytes % wide_bytes,
            width_shift,
            ..self
        })
    }

    /// Returns the passes of a call whose longest piece has this many bytes. The slots of small
    /// pieces lie close together, and those of tiny ones start in the cache line of the counter.
    #[inline]
    pub fn passes(self, longest: usize) -> impl ExactSizeIterator<Item = Pass> {
        let is_inline = self.is_inline(longest);
        let longest = longest << self.width_shift;
        let count = if longest <= self.tile_bytes {
            // Most calls are small, and a division would be a noticeable part of their time.
            longest.min(1)
        } else {
            longest.div_ceil(self.tile_bytes)
        };
        let (stride, first_half) = if is_inline {
            (longest, 0)
        } else {
            (self.aligned_stride(longest), INLINE_BYTES)
        };
        (0..count).map(move |number| self.pass(number, stride, first_half))
    }

    /// Says whether the slots of such a call start in the cache line of the counter.
    #[inline]
    pub fn is_inline(self, longest: usize) -> bool {
        let longest = longest << self.width_shift;
        longest <= INLINE_BYTES && longest < self.tile_bytes
    }

    /// Returns passes with whole tiles, for a call in which the ranks know of different pieces. There
    /// is at least one.
    pub fn whole_passes(self, longest: usize) -> impl ExactSizeIterator<Item = Pass> {
        let stride = self.tile_bytes;
        let count = longest.div_ceil(stride).max(1);
        (0..count).map(move |number| self.pass(number, stride, INLINE_BYTES))
    }

    /// Returns a pass over pieces of so many `bytes`, in the half that the first whole pass leaves free.
    pub fn pass_beside_the_first(self, bytes: usize) -> Result<Pass, Error> {
        if bytes > self.tile_bytes {
            return Err(self.too_many_slots_for(bytes));
        }
        let stride = self.aligned_stride(bytes);
        let second_half = INLINE_BYTES + self.slots * self.tile_bytes;
        Ok(self.pass(0, stride, second_half))
    }

    /// Returns how much memory the slots take after the inline bytes, if pieces of up to `longest`
    /// bytes need only one pass.
    #[inline]
    pub fn single_pass_bytes(self, longest: usize) -> Option<usize> {
        if longest > self.tile_bytes {
            return None;
        }
        Some(self.slots * self.aligned_stride(longest))
    }

    #[inline]
    fn pass(self, number: usize, stride: usize, first_half: usize) -> Pass {
        Pass {
            number,
            is_traded: false,
            covered: stride >> self.width_shift,
            stride,
            start: first_half + number % 2 * self.slots * stride,
            // There is a tick for step 0, one for each later step, and one for the end.
            ticks_per_pass: Tick::from(self.last_step) + 2,
        }
    }

    fn too_many_slots_for(self, bytes_per_slot: usize) -> Error {
        Error::TooManySlots {
            slots: self.slots,
            limit: self.slots * self.tile_bytes / bytes_per_slot,
        }
    }

    #[inline]
    fn aligned_stride(self, longest: usize) -> usize {
        longest.next_multiple_of(CACHE_LINE).min(self.tile_bytes)
    }
}

impl Pass {
    /// Returns the same pass with its slots so many `bytes` further into the memory.
    #[inline]
    pub fn moved_by(self, bytes: usize) -> Pass {
        Pass {
            start: self.start + bytes,
            ..self
        }
    }

    /// Returns the bytes from the start of its owner's memory to `slot`.
    #[inline]
    pub fn offset(self, slot: Slot) -> usize {
        self.start + slot.0 as usize * self.stride
    }

    #[inline]
    pub fn tick(self, step: u32) -> Tick {
        ARRIVED + self.number as Tick * self.ticks_per_pass + Tick::from(step) + 1
    }

    /// Returns a tick that is later than those of all its steps.
    pub fn end(self) -> Tick {
        self.tick(0) + self.ticks_per_pass - 1
    }

    /// Returns the end of the pass that last used the same half of the memory, if there was one.
    pub fn end_of_predecessor(self) -> Option<Tick> {
        if self.number < 2 {
            return None;
        }
        Some(self.end() - 2 * self.ticks_per_pass)
    }
}
