//! The MPI that the program uses, and its constants.

use std::{ffi::c_int, sync::OnceLock};

use kanga::bindings::runtime::{
    Error,
    mpi::{Family, Handle, Mpi, Symbols, World},
    mpi_functions,
};

use tracing::info;

use crate::{
    datatypes::Datatypes,
    report::{self, say},
    settings::Settings,
};

mpi_functions! {
    pub struct Functions {
        call_error_handler = "PMPI_Comm_call_errhandler"(Handle, c_int);
        get_name = "PMPI_Comm_get_name"(Handle, *mut u8, *mut c_int);
        set_name = "PMPI_Comm_set_name"(Handle, *const u8);
        type_size = "PMPI_Type_size_x"(Handle, *mut i64);
        type_extent = "PMPI_Type_get_extent_x"(Handle, *mut i64, *mut i64);
        type_at_offsets = "PMPI_Type_create_hindexed"(c_int, *const c_int, *const isize, Handle, *mut Handle);
        type_commit = "PMPI_Type_commit"(*mut Handle);
        type_free = "PMPI_Type_free"(*mut Handle);
        remote_size = "PMPI_Comm_remote_size"(Handle, *mut c_int);
        pack = "PMPI_Pack"(*const u8, c_int, Handle, *mut u8, c_int, *mut c_int, Handle);
        unpack = "PMPI_Unpack"(*const u8, c_int, *mut c_int, *mut u8, c_int, Handle, Handle);
    }
}

static LIBRARY: OnceLock<Option<Library>> = OnceLock::new();

pub struct Library {
    pub world: &'static World,
    pub functions: Functions,
    pub datatypes: Datatypes,
    pub settings: Result<Settings, String>,
    pub null_communicator: Handle,
    null_type: Handle,
    /// The bits of a word that belong to a handle.
    handle_mask: usize,
    /// The address that stands for `MPI_IN_PLACE`.
    in_place: usize,
    /// The value of `MPI_ERR_OTHER`.
    other_error: c_int,
}

impl Library {
    /// Returns `None` if all calls are left to MPI: before it has started, once it is being
    /// finalised, and if it is of a family that kanga does not know.
    #[inline]
    pub fn get() -> Option<&'static Library> {
        let library = LIBRARY.get()?.as_ref()?;
        if library.world.is_closed() {
            return None;
        }
        Some(library)
    }

    /// Every rank of the job must call this. Only the first call does anything.
    ///
    /// # Safety
    /// MPI is running.
    pub unsafe fn start() -> Option<&'static Library> {
        LIBRARY.get_or_init(|| {
            kanga_support::log::start();
            let Some(symbols) = Symbols::loaded() else {
                info!("all calls are left to MPI: it has no profiling interface");
                return None;
            };
            // SAFETY: MPI is running.
            let library = unsafe { Library::new(&symbols) };
            match &library {
                Ok(library) => info!(family = ?library.world.mpi.family, "MPI has started"),
                Err(error) => say(format_args!("warning: all calls are left to MPI: {error}")),
            }
            library.ok()
        });
        Library::get()
    }

    unsafe fn new(symbols: &Symbols) -> Result<Library, Error> {
        let mpi = Mpi::new(symbols)?;
        let functions = Functions::load(symbols)?;
        let (handle_mask, in_place, other_error) = match mpi.family {
            Family::OpenMpi => (usize::MAX, 1, 16),
            Family::Mpich => (u32::MAX as usize, usize::MAX, 15),
        };
        // SAFETY: MPI is running, and the function that prints the counts lives for ever.
        unsafe {
            let (rank, _) = mpi.rank_and_size(mpi.comm_world)?;
            if kanga::bindings::Environment::wants_report() && rank == 0 {
                libc::atexit(report::print_counts);
            }
        }
        let size_of = |datatype: Handle| match mpi.family {
            // SAFETY: the handle is one of the predefined types.
            Family::OpenMpi => unsafe { type_size(&functions, datatype) },
            // The second byte of such a handle is the size. Asking would be an error in an MPI
            // that was built without Fortran.
            Family::Mpich => Some(datatype.0 >> 8 & 0xff),
        };
        Ok(Library {
            datatypes: Datatypes::new(symbols, size_of)?,
            functions,
            settings: Settings::read(),
            null_communicator: symbols.handle("comm_null", 0x0400_0000)?,
            null_type: symbols.handle("datatype_null", 0x0c00_0000)?,
            handle_mask,
            in_place,
            other_error,
            // SAFETY: MPI is running.
            world: unsafe { World::open(mpi) }?,
        })
    }

    /// A caller may leave anything in the upper half of a register that holds 32 bits.
    #[inline]
    pub fn clean(&self, handle: Handle) -> Handle {
        Handle(handle.0 & self.handle_mask)
    }

    /// # Safety
    /// `place` holds a handle, which in MPICH is shorter than a word.
    pub unsafe fn read_handle(&self, place: *const Handle) -> Handle {
        // SAFETY: the caller vouches for the pointer.
        unsafe {
            match self.world.mpi.family {
                Family::OpenMpi => place.read(),
                Family::Mpich => Handle(place.cast::<u32>().read() as usize),
            }
        }
    }

    #[inline]
    pub fn is_in_place(&self, buffer: *mut u8) -> bool {
        buffer.addr() == self.in_place
    }

    /// Returns the bytes of data in one element, or `None` for a handle that MPI will refuse.
    ///
    /// # Safety
    /// The handle is what the program passed as a type.
    pub unsafe fn type_size(&self, datatype: Handle) -> Option<usize> {
        if datatype == self.null_type {
            return None;
        }
        // SAFETY: the caller vouches for the handle.
        unsafe { type_size(&self.functions, datatype) }
    }

    /// Returns the distance between two elements, or `None` for a handle that MPI will refuse.
    ///
    /// # Safety
    /// The handle is what the program passed as a type.
    #[inline]
    pub unsafe fn type_extent(&self, datatype: Handle) -> Option<i64> {
        if let Some(size) = self.datatypes.contiguous_size(datatype) {
            return Some(size as i64);
        }
        let mut lower_bound = 0;
        let mut extent = 0;
        // SAFETY: the caller vouches for the handle.
        let is_known = datatype != self.null_type
            && unsafe { (self.functions.type_extent)(datatype, &mut lower_bound, &mut extent) }
                == 0;
        if is_known { Some(extent) } else { None }
    }

    /// Returns `None` unless the handle is an intra-communicator.
    ///
    /// # Safety
    /// The handle is what the program passed as a communicator.
    #[inline]
    pub unsafe fn rank_and_size(&self, communicator: Handle) -> Option<(usize, usize)> {
        if communicator == self.null_communicator {
            return None;
        }
        let mpi = &self.world.mpi;
        let mut is_inter = 0;
        // SAFETY: MPI checks the handle itself.
        unsafe {
            if (mpi.comm_test_inter)(communicator, &mut is_inter) != 0 || is_inter != 0 {
                return None;
            }
            mpi.rank_and_size(communicator).ok()
        }
    }

    /// Returns how many ranks a collective's lists of counts speak of.
    ///
    /// # Safety
    /// The handle is what the program passed as a communicator.
    pub unsafe fn peers(&self, communicator: Handle) -> usize {
        let mut remote_size = 0;
        // SAFETY: MPI checks the handle itself.
        unsafe {
            if let Some((_, size)) = self.rank_and_size(communicator) {
                return size;
            }
            (self.functions.remote_size)(communicator, &mut remote_size);
        }
        remote_size as usize
    }

    /// Lets the communicator's error handler decide what follows a fault, and returns the status.
    ///
    /// # Safety
    /// The handle is a communicator.
    #[cold]
    pub unsafe fn raise(&self, communicator: Handle) -> c_int {
        // SAFETY: the caller vouches for the handle.
        unsafe { (self.functions.call_error_handler)(communicator, self.other_error) };
        self.other_error
    }
}

unsafe fn type_size(functions: &Functions, datatype: Handle) -> Option<usize> {
    let mut size = 0;
    // SAFETY: the caller vouches for the handle.
    match unsafe { (functions.type_size)(datatype, &mut size) } {
        0 => size.try_into().ok(),
        _ => None,
    }
}
