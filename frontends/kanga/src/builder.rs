//! Builds schedules from algorithms of your own.
//!
//! An algorithm is a function that says which rank copies or sums which data, for a [`Group`] of any
//! size. kanga works out the buffers and the steps, proves the result, and fits it to a machine.
//!
//! ```
//! use kanga::{Schedule, builder::{Algorithm, Kind}};
//!
//! let chain = Algorithm::new("chain", Kind::AllReduce, |group| {
//!     let mut total = group.input(0)?;
//!     for rank in 1..group.size() {
//!         total = group.add(group.input(rank)?, total)?;
//!     }
//!     for rank in (0..group.size()).rev() {
//!         total = group.copy(total, rank)?;
//!     }
//!     Ok(())
//! });
//! let source = "topology lab { use dgx_h100 }  collective sum = all_reduce()";
//! let schedule = Schedule::build(source, &[chain.for_sizes(..=4096)])?;
//! # Ok::<(), kanga::builder::Mistake>(())
//! ```

use std::ops::{Bound, RangeBounds};

use kanga_compiler::authored::{self, Declaration};
pub use kanga_compiler::authored::{Data, Group, Mistake, SourceLine};
pub use kanga_ir::Kind;
use kanga_ir::{limits, units::Bytes};

use crate::{Schedule, schedule::elaborate};

/// A way to carry out one kind of collective, and the calls that it is to serve.
pub struct Algorithm<'a> {
    declaration: Declaration,
    write: Box<Writer<'a>>,
}

type Writer<'a> = dyn Fn(&mut Group) -> Result<(), Mistake> + 'a;

impl<'a> Algorithm<'a> {
    /// Makes an algorithm for calls of every size. `write` is called for each group and channel,
    /// though only once for groups that are wired alike.
    #[track_caller]
    pub fn new(
        name: &str,
        kind: Kind,
        write: impl Fn(&mut Group) -> Result<(), Mistake> + 'a,
    ) -> Algorithm<'a> {
        Algorithm {
            declaration: Declaration::new(name, kind, SourceLine::of_caller()),
            write: Box::new(write),
        }
    }

    /// Keeps it to the calls of so many bytes, and leaves the others to the built-in algorithms.
    pub fn for_sizes(mut self, bytes: impl RangeBounds<u64>) -> Self {
        let mut min = match bytes.start_bound() {
            Bound::Included(&min) => min,
            Bound::Excluded(&below) => below.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let max = match bytes.end_bound() {
            Bound::Included(&max) => Some(max),
            Bound::Excluded(0) => {
                // The range is empty, and is refused like any other that is.
                min = min.max(1);
                Some(0)
            }
            Bound::Excluded(&above) => Some(above - 1),
            Bound::Unbounded => None,
        };
        self.declaration.min_bytes = Bytes(min);
        self.declaration.max_bytes = max.map(Bytes);
        self
    }

    /// Keeps it to the sizes at which it is predicted to beat the built-in choice.
    pub fn where_faster(mut self) -> Self {
        self.declaration.only_where_faster = true;
        self
    }

    /// Accepts that the ranks of this all-reduce sum in different orders, and so may end with
    /// different floats. The schedule records that.
    pub fn ranks_may_differ(mut self) -> Self {
        self.declaration.ranks_may_differ = true;
        self
    }
}

impl Schedule {
    /// Works like [`Schedule::compile`], but each call goes to the first of `algorithms` that takes
    /// its kind and size, if any does.
    pub fn build(source: &str, algorithms: &[Algorithm]) -> Result<Schedule, Mistake> {
        let program = elaborate(source)?;
        let declarations: Vec<_> = algorithms.iter().map(|it| it.declaration.clone()).collect();
        let recorded = authored::run(&program, &declarations, &mut |index, mut group| {
            (algorithms[index].write)(&mut group)?;
            Ok::<Group, Mistake>(group)
        })?;
        let proved = authored::compile(&program, recorded, limits::SOURCES)?;
        Ok(Schedule::new(proved))
    }
}
