//! Decides in which passes twin slots have traded places. [`kanga_lower::pull::Twins`] says why they do.
//!
//! A trade needs no wait of its own. A rank writes into memory that its twin's owner has used, and that
//! owner is one of its readers, for whom it waits anyway before it uses the same half again.

use super::tiling::Pass;

/// Whether the twins are traded in the next use of each half, on each of the transport's two sides.
/// All ranks have the same, since they make the same calls.
#[derive(Default)]
pub(super) struct TradeHistory {
    this_side: [bool; 2],
    other_side: [bool; 2],
}

/// How the passes of one call trade.
#[derive(Clone, Copy)]
pub(super) struct Trades {
    are_first_uses_traded: [bool; 2],
    bytes_to_end_of_log: usize,
}

impl TradeHistory {
    /// `passes` must be the same at all ranks.
    #[inline]
    pub fn begin(&mut self, passes: usize, bytes_to_end_of_log: usize) -> Trades {
        let are_first_uses_traded = self.this_side;
        self.this_side[0] ^= passes.div_ceil(2) % 2 == 1;
        self.this_side[1] ^= passes / 2 % 2 == 1;
        Trades {
            are_first_uses_traded,
            bytes_to_end_of_log,
        }
    }

    /// This follows every call that is not eager.
    #[inline]
    pub fn change_sides(&mut self) {
        std::mem::swap(&mut self.this_side, &mut self.other_side);
    }
}

impl Trades {
    /// Returns `pass` as it runs, if it is the call's use number `number / 2` of half `number % 2`.
    #[inline]
    pub fn apply(self, pass: Pass, number: usize) -> Pass {
        let mut pass = pass.moved_by(self.bytes_to_end_of_log);
        pass.is_traded = self.are_first_uses_traded[number % 2] != (number / 2 % 2 == 1);
        pass
    }
}
