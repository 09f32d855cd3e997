//! The arguments of a kernel.
#![allow(unsafe_code)]

/// One fold over whole elements. Nothing needs to be aligned.
#[derive(Clone, Copy)]
pub(crate) struct Work<'a> {
    pub sources: &'a [Source],
    /// A partial result goes here, for other folds to read.
    pub slot: Option<*mut u8>,
    /// A final result goes here. It has the same bits as the slot, unless an average divides it.
    pub output: Option<*mut u8>,
    /// The length of each source and destination, unless that holds wide partial sums.
    pub bytes: usize,
    /// The number of ranks that an average is taken over.
    pub ranks: u32,
    /// If so, there is no output.
    pub makes_partial_sum: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Source {
    pub start: *const u8,
    /// Whether it comes straight from `in`, so that an average still has to scale it.
    pub is_input: bool,
    pub is_partial_sum: bool,
}

/// The loop for one type and operator, which can be compiled for any instruction set.
pub(super) trait Loop {
    /// # Safety
    /// The same must hold as for `Kernel::run`, and the memory has elements of the loop's type.
    unsafe fn run(work: &Work);
}

/// The loop, compiled for one type, operator and instruction set.
///
/// # Safety
/// The processor has that instruction set, and `Kernel::run` says what must hold of the memory.
pub(super) type FoldFunction = unsafe fn(&Work);
