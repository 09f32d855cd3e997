//! A GPU, and the streams, events and memory that are made on it.
//!
//! Nothing here waits for the whole device. Another communicator's kernel may be running there,
//! and may be waiting for a rank that is waiting for this one.

use std::{
    collections::BTreeMap,
    ffi::{c_int, c_void},
    ptr,
    sync::{Mutex, PoisonError},
};

use super::{
    driver::{Handle, NOT_READY, NOT_SUPPORTED, check, cuda, driver},
    error::Error,
};

/// A GPU and its primary context, which is the one that the CUDA runtime and NCCL work in.
#[derive(Clone, Copy)]
pub struct Device {
    pub(super) ordinal: c_int,
    context: usize,
}

/// While this lives, the thread is in a device's context, and may make any call even though a graph
/// is being captured.
pub struct Entered {
    callers_context: Handle,
    callers_capture_mode: c_int,
}

impl Device {
    pub fn open(ordinal: i32) -> Result<Device, Error> {
        static CONTEXTS: Mutex<BTreeMap<c_int, usize>> = Mutex::new(BTreeMap::new());
        let mut contexts = CONTEXTS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&context) = contexts.get(&ordinal) {
            return Ok(Device { ordinal, context });
        }
        let mut context = ptr::null_mut();
        // SAFETY: the pointer is to a local. The context is never released.
        unsafe {
            cuda!(cuInit(0))?;
            cuda!(cuDevicePrimaryCtxRetain(&mut context, ordinal))?;
        }
        let context = context as usize;
        contexts.insert(ordinal, context);
        Ok(Device { ordinal, context })
    }

    /// All other functions of this module need the thread to have entered their device.
    pub fn enter(self) -> Result<Entered, Error> {
        const RELAXED: c_int = 2;
        let mut callers_context = ptr::null_mut();
        let mut mode = RELAXED;
        // SAFETY: the pointers are to locals, and the context is retained.
        unsafe {
            cuda!(cuCtxGetCurrent(&mut callers_context))?;
            cuda!(cuCtxSetCurrent(self.context as Handle))?;
            cuda!(cuThreadExchangeStreamCaptureMode(&mut mode))?;
        }
        Ok(Entered {
            callers_context,
            callers_capture_mode: mode,
        })
    }

    /// Returns 90 for compute capability 9.0.
    pub fn capability(self) -> Result<u32, Error> {
        const MAJOR: c_int = 75;
        const MINOR: c_int = 76;
        let mut major = 0;
        let mut minor = 0;
        // SAFETY: the pointers are to locals.
        unsafe {
            cuda!(cuDeviceGetAttribute(&mut major, MAJOR, self.ordinal))?;
            cuda!(cuDeviceGetAttribute(&mut minor, MINOR, self.ordinal))?;
        }
        Ok((10 * major + minor) as u32)
    }

    pub fn free_bytes(self) -> Result<usize, Error> {
        let mut free = 0;
        let mut total = 0;
        // SAFETY: the pointers are to locals.
        unsafe { cuda!(cuMemGetInfo_v2(&mut free, &mut total))? };
        Ok(free)
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        // SAFETY: both values came from the driver. If it fails now, there is nobody to tell.
        unsafe {
            let _ = cuda!(cuThreadExchangeStreamCaptureMode(
                &mut self.callers_capture_mode
            ));
            let _ = cuda!(cuCtxSetCurrent(self.callers_context));
        }
    }
}

/// A `cudaStream_t`. Null is the default stream.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Stream(pub(super) Handle);

// SAFETY: the driver takes a stream from any thread.
unsafe impl Send for Stream {}

impl Stream {
    /// This one handle means another stream in each thread.
    pub(super) fn is_per_thread(self) -> bool {
        self.0 as usize == 2
    }

    /// Returns the id of the capture that the stream is in, if it is in one.
    pub(super) fn capture(self) -> Result<Option<u64>, Error> {
        let mut status = 0;
        let mut id = 0;
        // SAFETY: the pointers are to locals, and the driver leaves out what has a null one.
        unsafe {
            cuda!(cuStreamGetCaptureInfo_v2(
                self.0,
                &mut status,
                &mut id,
                ptr::null_mut(),
                ptr::null_mut(),
                ptr::null_mut()
            ))?;
        }
        Ok(if status == 0 { None } else { Some(id) })
    }
}

/// A stream that does not wait for the default one.
pub struct OwnedStream(Stream);

impl OwnedStream {
    pub fn new() -> Result<OwnedStream, Error> {
        const NON_BLOCKING: u32 = 1;
        let mut stream = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { cuda!(cuStreamCreate(&mut stream, NON_BLOCKING))? };
        Ok(OwnedStream(Stream(stream)))
    }

    pub fn stream(&self) -> Stream {
        self.0
    }

    pub fn is_idle(&self) -> Result<bool, Error> {
        // SAFETY: the stream is alive.
        match unsafe { (driver()?.cuStreamQuery)(self.0.0) } {
            NOT_READY => Ok(false),
            status => check(status, "cuStreamQuery").map(|()| true),
        }
    }

    /// Returns memory that is full of zeros, for use on this stream.
    pub fn allocate(&self, bytes: usize) -> Result<Buffer<'_>, Error> {
        let mut address = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        let is_from_pool = unsafe {
            let status = (driver()?.cuMemAllocAsync)(&mut address, bytes, self.0.0);
            // Some virtual GPUs have no pools. Freeing then has to wait for the device.
            match status {
                NOT_SUPPORTED => cuda!(cuMemAlloc_v2(&mut address, bytes))?,
                _ => check(status, "cuMemAllocAsync")?,
            }
            status != NOT_SUPPORTED
        };
        let buffer = Buffer {
            address,
            bytes,
            is_from_pool,
            stream: self,
        };
        buffer.clear()?;
        Ok(buffer)
    }
}

impl Drop for OwnedStream {
    fn drop(&mut self) {
        // SAFETY: the stream is alive, and the driver lets its work finish.
        unsafe {
            // The driver's pool gives freed memory back when a stream is synchronised.
            if self.is_idle().unwrap_or(false) {
                let _ = cuda!(cuStreamSynchronize(self.0.0));
            }
            let _ = cuda!(cuStreamDestroy_v2(self.0.0));
        }
    }
}

/// Memory that is allocated, accessed and freed in the order of one stream.
pub struct Buffer<'a> {
    address: Handle,
    bytes: usize,
    is_from_pool: bool,
    stream: &'a OwnedStream,
}

impl Buffer<'_> {
    pub fn address(&self) -> *mut c_void {
        self.address
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn clear(&self) -> Result<(), Error> {
        // SAFETY: the range is the buffer's.
        unsafe { cuda!(cuMemsetD8Async(self.address, 0, self.bytes, self.handle())) }
    }

    /// Copies `bytes` to the start of the buffer. It waits for the stream, which should be idle.
    pub fn upload(&self, bytes: &[u8]) -> Result<(), Error> {
        // SAFETY: the slice outlives the copy.
        unsafe { self.copy(self.address, bytes.as_ptr().cast(), bytes.len()) }
    }

    /// Fills `bytes` from the start of the buffer. It waits for the stream, which should be idle.
    pub fn download(&self, bytes: &mut [u8]) -> Result<(), Error> {
        // SAFETY: the slice outlives the copy.
        unsafe { self.copy(bytes.as_mut_ptr().cast(), self.address, bytes.len()) }
    }

    /// # Safety
    /// One end is the start of this buffer, and the other has room for `bytes`.
    unsafe fn copy(&self, to: Handle, from: *const c_void, bytes: usize) -> Result<(), Error> {
        assert!(bytes <= self.bytes, "the copy fits in the buffer");
        // SAFETY: both ends have room, and the copy has ended when this returns.
        unsafe {
            cuda!(cuMemcpyAsync(to, from, bytes, self.handle()))?;
            cuda!(cuStreamSynchronize(self.handle()))
        }
    }

    pub(super) fn handle(&self) -> Handle {
        self.stream.0.0
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        // SAFETY: the memory is freed after all that the stream has been given.
        let _ = unsafe {
            if self.is_from_pool {
                cuda!(cuMemFreeAsync(self.address, self.handle()))
            } else {
                cuda!(cuMemFree_v2(self.address))
            }
        };
    }
}

pub struct Event(Handle);

// SAFETY: the driver takes an event from any thread.
unsafe impl Send for Event {}

/// Says how an event is recorded or waited for.
#[derive(Clone, Copy)]
pub(super) enum Reach {
    /// In a capture, this only joins streams of that capture.
    Plain = 0,
    /// This becomes a node of the graph that is being captured, and orders it with work outside.
    External = 1,
}

impl Event {
    pub fn with_timing() -> Result<Event, Error> {
        Event::new(0)
    }

    pub(super) fn without_timing() -> Result<Event, Error> {
        const DISABLE_TIMING: u32 = 2;
        Event::new(DISABLE_TIMING)
    }

    pub fn record(&self, stream: Stream) -> Result<(), Error> {
        self.record_as(Reach::Plain, stream)
    }

    /// Both events must have been reached.
    pub fn seconds_since(&self, start: &Event) -> Result<f64, Error> {
        let mut milliseconds = 0.0;
        // SAFETY: the events are alive, and the pointer is to a local.
        unsafe { cuda!(cuEventElapsedTime(&mut milliseconds, start.0, self.0))? };
        Ok(f64::from(milliseconds) / 1000.0)
    }

    pub(super) fn record_as(&self, reach: Reach, stream: Stream) -> Result<(), Error> {
        // SAFETY: the event is alive.
        unsafe { cuda!(cuEventRecordWithFlags(self.0, stream.0, reach as u32)) }
    }

    pub(super) fn delay(&self, reach: Reach, stream: Stream) -> Result<(), Error> {
        // SAFETY: the event is alive.
        unsafe { cuda!(cuStreamWaitEvent(stream.0, self.0, reach as u32)) }
    }

    fn new(flags: u32) -> Result<Event, Error> {
        let mut event = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { cuda!(cuEventCreate(&mut event, flags))? };
        Ok(Event(event))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is alive, and the driver keeps it for work that still needs it.
        let _ = unsafe { cuda!(cuEventDestroy_v2(self.0)) };
    }
}
