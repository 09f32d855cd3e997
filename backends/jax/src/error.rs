//! The limits of a module, and the errors that name them.

use kanga_lower::TooLarge;
use kanga_support::{figures::grouped, text::word};

/// The most rows that the tables of one module may name. That is up to about 100 MB of text.
pub const MAX_ROWS: u64 = 16_000_000;
/// The most permutations and folds in one module. Python takes some seconds to compile so many.
pub const MAX_OPERATIONS: u64 = 200_000;

const REMEDY: &str =
    "use fewer ranks, slices or channels, or choose less with --collective or --size";

/// Why a schedule was not written.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "the JAX back end cannot take collective {}: {limit}",
    word(collective)
)]
pub struct Refusal {
    pub collective: String,
    pub limit: Limit,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Limit {
    #[error("all_to_all_v gets its counts at run time, and JAX needs every shape when it traces")]
    VaryingCounts,
    #[error(
        "the module's tables would pass the limit of {} rows; {REMEDY}",
        grouped(MAX_ROWS)
    )]
    Rows,
    #[error(
        "the module would pass the limit of {} permutations and folds; {REMEDY}",
        grouped(MAX_OPERATIONS)
    )]
    Operations,
    #[error(transparent)]
    Lowering(TooLarge),
}

impl From<TooLarge> for Limit {
    fn from(error: TooLarge) -> Limit {
        match error {
            // Nearly every operand would name a row, and the limit on rows is the lower one.
            TooLarge::Operands(_) => Limit::Rows,
            TooLarge::Memory(_) | TooLarge::Share { .. } | TooLarge::Intervals => {
                Limit::Lowering(error)
            }
        }
    }
}

/// What a module has used of its limits so far.
#[derive(Default)]
pub(crate) struct Budget {
    rows: u64,
    operations: u64,
}

impl Budget {
    pub fn take_rows(&mut self, rows: u64) -> Result<(), Limit> {
        self.rows = self.rows.saturating_add(rows);
        if self.rows > MAX_ROWS {
            return Err(Limit::Rows);
        }
        Ok(())
    }

    pub fn take_operation(&mut self) -> Result<(), Limit> {
        self.operations += 1;
        if self.operations > MAX_OPERATIONS {
            return Err(Limit::Operations);
        }
        Ok(())
    }
}
