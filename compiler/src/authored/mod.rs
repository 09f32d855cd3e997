//! Turns an algorithm that a user has written into bands of a schedule.
//!
//! The user's function says which rank copies or sums which data. It names no buffer, no step and
//! no index of a chunk, since all of those follow from the flow of the data:
//!
//! | Module | What it does |
//! |---|---|
//! | `running` | It calls the function for each group and channel. |
//! | `group`, `data` | They record its copies and sums as a graph in static single assignment form. |
//! | `placement` | It gives each value a buffer, and gathers values into instructions. |
//! | `proof` | It proves those, and traces a fault back to the user's line. |
//! | `pipelining` | It adds relays, and chooses slices and a protocol by their price. |
//! | `bands` | It shares the sizes of a collective out between the user's and the built-in algorithms. |
//! | `compile` | It runs the last four, and proves the whole schedule. |

mod bands;
mod compile;
mod data;
mod declaration;
mod group;
mod mistake;
mod pipelining;
mod placement;
mod proof;
mod running;

pub use compile::compile;
pub use data::Data;
pub use declaration::Declaration;
pub use group::Group;
pub use mistake::{Mistake, SourceLine};
pub use running::{Recorded, run};
