//! Converts the arguments of a collective between its two forms in MPI and the one that kanga takes.

use std::{ffi::c_int, ptr, slice};

use kanga::bindings::runtime::mpi::Handle;

use crate::{collectives::Numbers, library::Library};

/// Holds what the narrow arguments of one call point to.
pub(super) struct Narrowing {
    communicator: Handle,
    lists: Vec<Vec<c_int>>,
}

impl Narrowing {
    pub fn new(communicator: Handle) -> Narrowing {
        Narrowing {
            communicator,
            lists: vec![],
        }
    }
}

/// An argument in the wide form that kanga takes, and in the narrow one that an older MPI takes.
pub(super) trait Argument {
    type Wide;
    type Narrow;

    fn widen(self, library: &Library) -> Self::Wide;

    /// # Safety
    /// The argument keeps MPI's rules.
    unsafe fn narrow(self, narrowing: &mut Narrowing) -> Self::Narrow;
}

impl Argument for *mut u8 {
    type Wide = *mut u8;
    type Narrow = *mut u8;

    #[inline(always)]
    fn widen(self, _: &Library) -> *mut u8 {
        self
    }

    unsafe fn narrow(self, _: &mut Narrowing) -> *mut u8 {
        self
    }
}

impl Argument for Handle {
    type Wide = Handle;
    type Narrow = Handle;

    #[inline(always)]
    fn widen(self, library: &Library) -> Handle {
        library.clean(self)
    }

    unsafe fn narrow(self, _: &mut Narrowing) -> Handle {
        self
    }
}

impl Argument for c_int {
    type Wide = i64;
    type Narrow = c_int;

    #[inline(always)]
    fn widen(self, _: &Library) -> i64 {
        self.into()
    }

    unsafe fn narrow(self, _: &mut Narrowing) -> c_int {
        self
    }
}

impl Argument for i64 {
    type Wide = i64;
    type Narrow = c_int;

    #[inline(always)]
    fn widen(self, _: &Library) -> i64 {
        self
    }

    /// A count that does not fit becomes negative, which MPI refuses.
    unsafe fn narrow(self, _: &mut Narrowing) -> c_int {
        self.try_into().unwrap_or(-1)
    }
}

impl Argument for *const c_int {
    type Wide = Numbers;
    type Narrow = *const c_int;

    #[inline(always)]
    fn widen(self, _: &Library) -> Numbers {
        Numbers::Small(self)
    }

    unsafe fn narrow(self, _: &mut Narrowing) -> *const c_int {
        self
    }
}

impl Argument for *const i64 {
    type Wide = Numbers;
    type Narrow = *const c_int;

    #[inline(always)]
    fn widen(self, _: &Library) -> Numbers {
        Numbers::Large(self)
    }

    /// A list with a number that does not fit becomes null, which MPI refuses.
    unsafe fn narrow(self, narrowing: &mut Narrowing) -> *const c_int {
        let (Some(library), false) = (Library::get(), self.is_null()) else {
            return ptr::null();
        };
        // SAFETY: the list has a number for each peer.
        let wide = unsafe {
            let peers = library.peers(library.clean(narrowing.communicator));
            slice::from_raw_parts(self, peers)
        };
        let narrow: Result<Vec<c_int>, _> = wide.iter().map(|&number| number.try_into()).collect();
        let Ok(narrow) = narrow else {
            return ptr::null();
        };
        let start = narrow.as_ptr();
        narrowing.lists.push(narrow);
        start
    }
}
