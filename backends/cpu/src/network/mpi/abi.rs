//! The two binary interfaces of MPI.
//!
//! Their functions agree if each handle is taken as a word. In Open MPI a handle is a pointer to a
//! global. In MPICH, Intel MPI, MVAPICH and Cray's MPI it is a constant of 32 bits.

use std::{
    ffi::{c_char, c_int, c_void},
    mem::ManuallyDrop,
};

use libloading::Library;

use crate::{error::Error, system};

/// A communicator, group, type, operator or request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Handle(pub usize);

/// This is large enough for the `MPI_Status` of either family.
pub(super) type Status = [c_int; 16];

pub(super) const ANY_TAG: c_int = -1;
pub(super) const UNDEFINED: c_int = -32766;

/// MPI calls it with the communicator, the key, the attribute and the key's state.
pub type DeleteAttribute = unsafe extern "C" fn(Handle, c_int, *mut c_void, *mut c_void) -> c_int;
type CopyAttribute =
    unsafe extern "C" fn(Handle, c_int, *mut c_void, *mut c_void, *mut c_void, *mut c_int) -> c_int;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    OpenMpi,
    Mpich,
}

impl Family {
    pub(super) fn any_source(self) -> c_int {
        match self {
            Family::OpenMpi => -1,
            Family::Mpich => -2,
        }
    }

    /// Returns the source and the tag of a message.
    pub(super) fn envelope(self, status: &Status) -> (c_int, c_int) {
        match self {
            Family::OpenMpi => (status[0], status[1]),
            Family::Mpich => (status[2], status[3]),
        }
    }
}

/// The library that holds MPI. It is never unloaded.
pub struct Symbols {
    /// The program comes first. If it names a global of Open MPI, it holds the copy that counts.
    libraries: ManuallyDrop<Vec<Library>>,
}

impl Symbols {
    /// Finds the MPI that this process has loaded.
    pub fn loaded() -> Option<Symbols> {
        system::open_loaded().find_map(Symbols::of)
    }

    /// Returns `None` unless `library` is an MPI.
    pub(super) fn of(library: Library) -> Option<Symbols> {
        system::symbol_address(&library, "PMPI_Comm_rank")?;
        let program = system::open_loaded().take(1);
        let libraries = ManuallyDrop::new(program.chain([library]).collect());
        Some(Symbols { libraries })
    }

    fn address(&self, name: &str) -> Option<*mut c_void> {
        let mut libraries = self.libraries.iter();
        libraries.find_map(|library| system::symbol_address(library, name))
    }

    /// # Safety
    /// `F` is the type of a pointer to that function.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, Error> {
        for library in self.libraries.iter() {
            // SAFETY: the caller vouches for the type, and the library stays loaded.
            if let Ok(function) = unsafe { library.get::<F>(name) } {
                return Ok(*function);
            }
        }
        Err(Error::Mpi(format!("the MPI library has no {name}")))
    }

    fn family(&self) -> Result<Family, Error> {
        if self.address("ompi_mpi_comm_world").is_some() {
            return Ok(Family::OpenMpi);
        }
        // The standard interface of MPI 5, which has other constants, lacks this symbol.
        if self.address("MPIR_Dup_fn").is_some() {
            return Ok(Family::Mpich);
        }
        let cause = "the MPI library has neither Open MPI's interface nor MPICH's";
        Err(Error::Mpi(cause.into()))
    }

    /// Finds a predefined handle. `global` is the name of its global in Open MPI, after the prefix
    /// `ompi_mpi_`, and `constant` is its value in MPICH.
    pub fn handle(&self, global: &str, constant: u32) -> Result<Handle, Error> {
        if self.family()? == Family::Mpich {
            return Ok(Handle(constant as usize));
        }
        let name = format!("ompi_mpi_{global}");
        match self.address(&name) {
            Some(address) => Ok(Handle(address.addr())),
            None => Err(Error::Mpi(format!("the MPI library has no {name}"))),
        }
    }
}

/// Declares a table of MPI's functions, with a `load` that finds them in [`Symbols`].
#[macro_export]
macro_rules! mpi_functions {
    (
        $(#[$meta:meta])*
        $visibility:vis struct $table:ident {
            $($field:ident = $name:literal($($argument:ty),*);)*
        }
    ) => {
        $(#[$meta])*
        $visibility struct $table {
            $(pub $field: unsafe extern "C" fn($($argument),*) -> std::ffi::c_int,)*
        }

        impl $table {
            pub fn load(symbols: &$crate::mpi::Symbols) -> Result<$table, $crate::Error> {
                Ok($table { $($field: {
                    let name = $name;
                    // SAFETY: the table lists each function with its arguments in the standard.
                    unsafe { symbols.function(name) }?
                },)* })
            }
        }
    };
}

mpi_functions! {
    /// These go by their profiling names, so that a profiling tool does not count them.
    pub struct Functions {
        initialized = "PMPI_Initialized"(*mut c_int);
        init_thread = "PMPI_Init_thread"(*mut c_int, *mut *mut *mut c_char, c_int, *mut c_int);
        finalized = "PMPI_Finalized"(*mut c_int);
        finalize = "PMPI_Finalize"();

        comm_split = "PMPI_Comm_split"(Handle, c_int, c_int, *mut Handle);
        comm_free = "PMPI_Comm_free"(*mut Handle);
        comm_rank = "PMPI_Comm_rank"(Handle, *mut c_int);
        comm_size = "PMPI_Comm_size"(Handle, *mut c_int);
        comm_test_inter = "PMPI_Comm_test_inter"(Handle, *mut c_int);
        comm_group = "PMPI_Comm_group"(Handle, *mut Handle);
        group_free = "PMPI_Group_free"(*mut Handle);
        translate_ranks = "PMPI_Group_translate_ranks"(
            Handle, c_int, *const c_int, Handle, *mut c_int
        );

        create_keyval = "PMPI_Comm_create_keyval"(
            CopyAttribute, DeleteAttribute, *mut c_int, *mut c_void
        );
        set_attribute = "PMPI_Comm_set_attr"(Handle, c_int, *mut c_void);
        get_attribute = "PMPI_Comm_get_attr"(Handle, c_int, *mut *mut c_void, *mut c_int);

        all_gather = "PMPI_Allgather"(*const u8, c_int, Handle, *mut u8, c_int, Handle, Handle);
        reduce_scatter = "PMPI_Reduce_scatter_block"(
            *const u64, *mut u64, c_int, Handle, Handle, Handle
        );

        isend = "PMPI_Isend"(*const u8, c_int, Handle, c_int, c_int, Handle, *mut Handle);
        irecv = "PMPI_Irecv"(*mut u8, c_int, Handle, c_int, c_int, Handle, *mut Handle);
        cancel = "PMPI_Cancel"(*mut Handle);
        wait = "PMPI_Wait"(*mut Handle, *mut Status);
        test_cancelled = "PMPI_Test_cancelled"(*const Status, *mut c_int);
        test = "PMPI_Test"(*mut Handle, *mut c_int, *mut Status);
        iprobe = "PMPI_Iprobe"(c_int, c_int, Handle, *mut c_int, *mut Status);
        get_count = "PMPI_Get_count"(*const Status, Handle, *mut c_int);
        recv = "PMPI_Recv"(*mut u8, c_int, Handle, c_int, c_int, Handle, *mut Status);
    }
}

/// The functions and the constants of the MPI that is loaded.
pub struct Mpi {
    functions: Functions,
    pub family: Family,
    pub comm_world: Handle,
    pub comm_self: Handle,
    pub(super) byte: Handle,
    pub(super) uint64: Handle,
    pub(super) sum: Handle,
}

impl Mpi {
    pub fn new(symbols: &Symbols) -> Result<Mpi, Error> {
        Ok(Mpi {
            functions: Functions::load(symbols)?,
            family: symbols.family()?,
            comm_world: symbols.handle("comm_world", 0x4400_0000)?,
            comm_self: symbols.handle("comm_self", 0x4400_0001)?,
            byte: symbols.handle("byte", 0x4c00_010d)?,
            uint64: symbols.handle("uint64_t", 0x4c00_083e)?,
            sum: symbols.handle("op_sum", 0x5800_0003)?,
        })
    }

    pub(super) fn is_finalized(&self) -> bool {
        let mut flag = 0;
        // SAFETY: MPI allows this at any time.
        unsafe { (self.finalized)(&raw mut flag) };
        flag != 0
    }

    /// Returns this process's rank in `communicator`, and the size of that.
    ///
    /// # Safety
    /// MPI is running, and the handle is one of its communicators.
    pub unsafe fn rank_and_size(&self, communicator: Handle) -> Result<(usize, usize), Error> {
        let (mut rank, mut size) = (0, 0);
        // SAFETY: the caller vouches for the handle.
        unsafe {
            check("MPI_Comm_rank", (self.comm_rank)(communicator, &mut rank))?;
            check("MPI_Comm_size", (self.comm_size)(communicator, &mut size))?;
        }
        Ok((rank as usize, size as usize))
    }

    /// Makes a key for attributes that a duplicate of a communicator does not inherit.
    ///
    /// # Safety
    /// MPI is running.
    pub unsafe fn attribute_key(&self, on_delete: DeleteAttribute) -> Result<c_int, Error> {
        let mut key = 0;
        let no_state = std::ptr::null_mut();
        // SAFETY: both callbacks live for ever.
        let status = unsafe { (self.create_keyval)(copy_nothing, on_delete, &mut key, no_state) };
        check("MPI_Comm_create_keyval", status)?;
        Ok(key)
    }
}

impl std::ops::Deref for Mpi {
    type Target = Functions;

    fn deref(&self) -> &Functions {
        &self.functions
    }
}

/// Turns the status that one of MPI's functions returned into a result.
pub fn check(function: &str, status: c_int) -> Result<(), Error> {
    if status == 0 {
        Ok(())
    } else {
        Err(Error::Mpi(format!("{function} failed with error {status}")))
    }
}

unsafe extern "C" fn copy_nothing(
    _communicator: Handle,
    _key: c_int,
    _state: *mut c_void,
    _old_value: *mut c_void,
    _new_value: *mut c_void,
    is_copied: *mut c_int,
) -> c_int {
    // SAFETY: MPI passes a place for the answer.
    unsafe { is_copied.write(0) };
    0
}
