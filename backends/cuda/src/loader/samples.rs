//! Fills and compares buffers on the GPU, to try a schedule against another library.

use std::{ffi::c_void, ptr};

use super::{
    device::{Buffer, Device, OwnedStream},
    driver::cuda,
    error::Error,
    kernels::{self, Function, Helpers},
};

const BLOCKS: usize = 256;
const THREADS: usize = 256;

/// Its elements are bf16, and hold small whole numbers whose sums are exact in any order.
pub struct Samples<'a> {
    helpers: Helpers,
    position: u32,
    ranks: u32,
    has_difference: Buffer<'a>,
}

/// `loader/samples.cuh` has the same type.
#[repr(C)]
struct Arguments {
    found: *mut c_void,
    expected: *const c_void,
    count: u64,
    seed: u64,
    position: u32,
    ranks: u32,
    has_difference: *mut c_void,
}

impl<'a> Samples<'a> {
    /// All buffers that it is given must be those of `stream`.
    pub fn new(
        device: Device,
        stream: &'a OwnedStream,
        position: usize,
        ranks: usize,
    ) -> Result<Samples<'a>, Error> {
        Ok(Samples {
            helpers: kernels::helpers(device)?,
            position: position as u32,
            ranks: ranks as u32,
            has_difference: stream.allocate(size_of::<u64>())?,
        })
    }

    /// Each seed gives other numbers.
    pub fn fill(&self, buffer: &Buffer, bytes: usize, seed: u64) -> Result<(), Error> {
        self.launch(self.helpers.fill_samples, buffer, buffer, bytes, seed)
    }

    pub fn compare(&self, found: &Buffer, expected: &Buffer, bytes: usize) -> Result<(), Error> {
        self.launch(self.helpers.compare_samples, found, expected, bytes, 0)
    }

    /// Returns whether any comparison so far has found a difference. It waits for the stream.
    pub fn has_difference(&self) -> Result<bool, Error> {
        let mut word = [0; size_of::<u64>()];
        self.has_difference.download(&mut word)?;
        Ok(u64::from_ne_bytes(word) != 0)
    }

    fn launch(
        &self,
        function: Function,
        found: &Buffer,
        expected: &Buffer,
        bytes: usize,
        seed: u64,
    ) -> Result<(), Error> {
        assert!(bytes <= found.bytes().min(expected.bytes()));
        let count = bytes / size_of::<u16>();
        let mut arguments = Arguments {
            found: found.address(),
            expected: expected.address(),
            count: count as u64,
            seed,
            position: self.position,
            ranks: self.ranks,
            has_difference: self.has_difference.address(),
        };
        let mut pointers = [(&raw mut arguments).cast()];
        let blocks = count.div_ceil(16 * THREADS).clamp(1, BLOCKS) as u32;
        // SAFETY: the kernel takes these arguments, and stays within the buffers.
        unsafe {
            cuda!(cuLaunchKernel(
                function.0 as *mut c_void,
                blocks,
                1,
                1,
                THREADS as u32,
                1,
                1,
                0,
                found.handle(),
                pointers.as_mut_ptr(),
                ptr::null_mut()
            ))
        }
    }
}
