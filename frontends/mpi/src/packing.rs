//! Turns a buffer of any MPI type into plain bytes in the CPU's memory, and back.

use std::ffi::c_int;

use kanga::bindings::runtime::{
    Error, RawBlock,
    mpi::{Handle, check},
    zeros,
};

use crate::library::Library;

/// One buffer of a call, as the program describes it.
#[derive(Clone, Copy)]
pub struct TypedBuffer {
    pub start: *mut u8,
    datatype: Handle,
    communicator: Handle,
    /// The number of elements in one block.
    count: usize,
    pub block_bytes: usize,
    /// Whether kanga must work on a packed copy.
    pub needs_copy: bool,
}

/// The blocks of a buffer as plain bytes.
pub struct FlatBuffer {
    typed: TypedBuffer,
    blocks: usize,
    /// It is empty if kanga works on the program's own memory.
    copy: Vec<u8>,
}

impl TypedBuffer {
    /// Returns `None` for arguments that MPI will refuse in its own words.
    ///
    /// # Safety
    /// The handles are what the program passed.
    #[inline]
    pub unsafe fn new(
        library: &Library,
        start: *mut u8,
        count: i64,
        datatype: Handle,
        communicator: Handle,
    ) -> Option<TypedBuffer> {
        let count = usize::try_from(count).ok()?;
        let contiguous_size = library.datatypes.contiguous_size(datatype);
        // SAFETY: the caller vouches for the handle.
        let size = contiguous_size.or_else(|| unsafe { library.type_size(datatype) })?;
        Some(TypedBuffer {
            start,
            datatype,
            communicator,
            count,
            block_bytes: count.checked_mul(size)?,
            needs_copy: contiguous_size.is_none(),
        })
    }

    /// Returns the same buffer, of which kanga will work on a copy.
    pub fn copied(self) -> TypedBuffer {
        TypedBuffer {
            needs_copy: true,
            ..self
        }
    }

    /// Says whether MPI can pack so many blocks at once. This goes by bytes alone, so that ranks with
    /// different types agree.
    #[inline]
    pub fn can_be_packed(self, blocks: usize) -> bool {
        self.block_bytes.saturating_mul(blocks) <= c_int::MAX as usize
    }

    /// Returns room for so many `blocks` that the call only writes.
    #[inline]
    pub fn for_writing(self, blocks: usize) -> Result<FlatBuffer, Error> {
        let copy = if self.needs_copy {
            zeros(blocks * self.block_bytes)?
        } else {
            vec![]
        };
        Ok(FlatBuffer {
            typed: self,
            blocks,
            copy,
        })
    }

    /// Returns the contents of so many `blocks`.
    ///
    /// # Safety
    /// The buffer has them, and they can be packed.
    #[inline]
    pub unsafe fn for_reading(self, library: &Library, blocks: usize) -> Result<FlatBuffer, Error> {
        let mut flat = self.for_writing(blocks)?;
        if !flat.copy.is_empty() {
            let length = flat.copy.len() as c_int;
            let copy = flat.copy.as_mut_ptr();
            // SAFETY: the copy has room for all elements.
            unsafe {
                self.with_elements(library, blocks, |start, count, datatype| {
                    let pack = library.functions.pack;
                    let status = pack(
                        start,
                        count,
                        datatype,
                        copy,
                        length,
                        &mut 0,
                        self.communicator,
                    );
                    check("MPI_Pack", status)
                })
            }?;
        }
        Ok(flat)
    }

    /// Calls `work` with the address, the count and the type that stand for so many `blocks`.
    ///
    /// A type may hold absolute addresses, and its buffer is then `MPI_BOTTOM`, which is null. MPICH
    /// takes that in a collective, but refuses to pack it. So those are counted from another address.
    ///
    /// # Safety
    /// The buffer's type has not been freed.
    unsafe fn with_elements(
        self,
        library: &Library,
        blocks: usize,
        work: impl FnOnce(*mut u8, c_int, Handle) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let count = (blocks * self.count) as c_int;
        if !self.start.is_null() {
            return work(self.start, count, self.datatype);
        }
        let mut any_byte = 0;
        let origin: *mut u8 = &raw mut any_byte;
        let offset = -origin.addr().cast_signed();
        let functions = &library.functions;
        let mut shifted = Handle::default();
        // SAFETY: the caller vouches for the old type, and the new one is freed after its only use.
        unsafe {
            let status =
                (functions.type_at_offsets)(1, &count, &offset, self.datatype, &mut shifted);
            check("MPI_Type_create_hindexed", status)?;
            let committed = check("MPI_Type_commit", (functions.type_commit)(&mut shifted));
            let outcome = committed.and_then(|()| work(origin, 1, shifted));
            (functions.type_free)(&mut shifted);
            outcome
        }
    }
}

impl FlatBuffer {
    #[inline]
    pub fn start(&mut self) -> *mut u8 {
        if self.copy.is_empty() {
            self.typed.start
        } else {
            self.copy.as_mut_ptr()
        }
    }

    #[inline]
    pub fn as_block(&mut self) -> RawBlock {
        RawBlock {
            start: self.start(),
            length: self.blocks * self.typed.block_bytes,
        }
    }

    /// # Safety
    /// The program's buffer can be written.
    #[inline]
    pub unsafe fn write_back(self, library: &Library) -> Result<(), Error> {
        if self.copy.is_empty() {
            return Ok(());
        }
        let FlatBuffer {
            typed,
            blocks,
            copy,
        } = self;
        let length = copy.len() as c_int;
        // SAFETY: the copy holds all elements.
        unsafe {
            typed.with_elements(library, blocks, |start, count, datatype| {
                let unpack = library.functions.unpack;
                let status = unpack(
                    copy.as_ptr(),
                    length,
                    &mut 0,
                    start,
                    count,
                    datatype,
                    typed.communicator,
                );
                check("MPI_Unpack", status)
            })
        }
    }
}
