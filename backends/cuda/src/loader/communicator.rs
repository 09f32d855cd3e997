//! One rank of a group of GPUs, with the schedules that it has loaded.

use std::{
    ffi::{c_int, c_void},
    ptr, slice,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{
    device::{Device, Stream},
    error::Error,
    host::{self, check},
    kernels::{self, Function, Module},
    library::FindFunction,
    ordering::Ordering,
    schedule::Schedule,
};
use crate::kernel_type::KernelType;

/// The schedules share one scratch memory, and their calls run one after the other.
pub struct Communicator {
    comm: host::LoadedComm,
    device: Device,
    /// The host's part points into these two.
    schedules: Vec<Schedule>,
    tables: Vec<host::Group>,
    launching: Mutex<Launching>,
}

// SAFETY: the mutex keeps launches apart, and the host's part takes all else from any thread.
unsafe impl Send for Communicator {}
// SAFETY: as above.
unsafe impl Sync for Communicator {}

struct Launching {
    ordering: Ordering,
    /// The kernels of each type, by the number of their protocol.
    functions: FxHashMap<KernelType, [Function; 3]>,
}

/// Where a rank runs.
#[derive(Clone, Copy)]
pub struct Placement {
    pub position: usize,
    pub device: Device,
    /// It is asked for the functions of NCCL if a schedule crosses a network.
    pub find_nccl_function: FindFunction,
}

/// An all-gather on the host. It returns the bytes of all positions, in their order.
pub type Exchange<'a> = &'a mut dyn FnMut(&[u8]) -> Result<Vec<u8>, Error>;

#[derive(Clone, Copy)]
pub struct Call {
    /// An index into the communicator's schedules.
    pub schedule: usize,
    pub kernel_type: KernelType,
    pub input: *const c_void,
    /// Without one, the rank takes part in the call and drops its own result.
    pub output: Option<*mut c_void>,
    /// The number of elements in a block.
    pub count: u64,
    pub stream: Stream,
}

impl Communicator {
    /// Compiles the kernels of `kernel_types`, and allocates the rank's memory. Every rank must give
    /// the same schedules, and at least one.
    pub fn new(
        schedules: Vec<Schedule>,
        placement: Placement,
        kernel_types: &[KernelType],
    ) -> Result<Communicator, Error> {
        let device = placement.device;
        let _entered = device.enter()?;
        let mut modules = vec![Module::Helpers];
        for &kernel_type in kernel_types {
            modules.extend(modules_of(&schedules, kernel_type));
        }
        kernels::compile_ahead(device, &modules)?;
        let helpers = kernels::helpers(device)?;

        let mut communicator = Communicator {
            comm: ptr::null_mut(),
            device,
            tables: schedules.iter().map(Schedule::table).collect(),
            schedules,
            launching: Mutex::new(Launching {
                ordering: Ordering::new()?,
                functions: FxHashMap::default(),
            }),
        };
        let description = host::Description {
            schedules: communicator.tables.as_ptr(),
            schedule_count: communicator.tables.len(),
            position: placement.position as c_int,
            device: device.ordinal,
            announce_call: helpers.announce_call,
            compare_calls: helpers.compare_calls,
            find_nccl_function: placement.find_nccl_function,
        };
        // SAFETY: the tables live as long as the communicator, which is destroyed even on an error.
        check(unsafe { host::kanga_loader_create(&mut communicator.comm, &description) })?;
        for &kernel_type in kernel_types {
            communicator.prepare(kernel_type)?;
        }
        Ok(communicator)
    }

    /// Sets how long later calls, and connecting, wait for a peer or for the network.
    pub fn set_timeout(&self, timeout: Duration) -> Result<(), Error> {
        // SAFETY: the communicator is alive.
        check(unsafe { host::kanga_loader_set_timeout(self.comm, timeout.as_secs_f64()) })
    }

    /// Every rank must call this once. If one cannot reach a peer, all fail.
    ///
    /// # Safety
    /// `exchange` returns exactly as many bytes for each position as it is given.
    pub unsafe fn connect(&self, exchange: Exchange) -> Result<(), Error> {
        let _launching = self.lock();
        let mut context = ExchangeContext {
            exchange,
            error: None,
        };
        let address = (&raw mut context).cast();
        // SAFETY: the communicator is alive, and the callback takes this context.
        let status = unsafe { host::kanga_loader_connect(self.comm, call_exchange, address) };
        context.error.map_or_else(|| check(status), Err)
    }

    /// Compiles and loads the kernels of a type, unless that has been done. Loading can wait for
    /// running kernels, so a thread that drives several GPUs prepares all before it launches any.
    pub fn prepare(&self, kernel_type: KernelType) -> Result<(), Error> {
        self.functions(&mut self.lock(), kernel_type).map(drop)
    }

    /// Enqueues one call. It waits for nothing on the GPU, so it can be captured in a graph.
    ///
    /// # Safety
    /// The rank has connected. The buffers have the sizes that the schedule's collective needs, and
    /// last until the call has run.
    pub unsafe fn launch(&self, call: &Call) -> Result<(), Error> {
        assert!(call.schedule < self.schedules.len());
        let mut launching = self.lock();
        let loaded = host::LoadedCall {
            schedule: call.schedule,
            functions: self.functions(&mut launching, call.kernel_type)?,
            element_bytes: call.kernel_type.element_bytes() as u32,
            planes: call.kernel_type.planes(),
            tag: (call.schedule as u64) << 8 | u64::from(call.kernel_type.number()),
            wants_output: call.output.is_some(),
            input: call.input,
            output: call.output.unwrap_or(ptr::null_mut()),
            count: call.count,
            stream: call.stream,
        };
        let _entered = self.device.enter()?;
        launching.ordering.in_turn(call.stream, || {
            // SAFETY: the caller vouches for the buffers, and the mutex is held.
            check(unsafe { host::kanga_loader_launch(self.comm, &loaded) })
        })
    }

    /// Fails if any call has failed so far. It does not wait.
    pub fn status(&self) -> Result<(), Error> {
        // SAFETY: the communicator is alive.
        check(unsafe { host::kanga_loader_status(self.comm) })
    }

    /// Makes running calls give up, and later ones fail. It does not wait.
    pub fn abort(&self) {
        // SAFETY: the communicator is alive.
        unsafe { host::kanga_loader_abort(self.comm) }
    }

    pub fn uses_network(&self) -> bool {
        self.schedules.iter().any(Schedule::uses_network)
    }

    fn functions(
        &self,
        launching: &mut Launching,
        kernel_type: KernelType,
    ) -> Result<[Function; 3], Error> {
        if let Some(&known) = launching.functions.get(&kernel_type) {
            return Ok(known);
        }
        let modules = modules_of(&self.schedules, kernel_type);
        kernels::compile_ahead(self.device, &modules)?;
        let mut functions = [Function::default(); 3];
        for &protocol in self.schedules.iter().flat_map(|it| &it.protocols) {
            let function = kernels::kernel(self.device, kernel_type, protocol)?;
            functions[host::protocol_number(Some(protocol))] = function;
        }
        launching.functions.insert(kernel_type, functions);
        Ok(functions)
    }

    fn lock(&self) -> MutexGuard<'_, Launching> {
        let locked = self.launching.lock();
        locked.unwrap_or_else(PoisonError::into_inner)
    }
}

/// This waits for the device, and for no other rank.
impl Drop for Communicator {
    fn drop(&mut self) {
        let _entered = self.device.enter();
        // SAFETY: the communicator is alive, and is not used again.
        if let Err(error) = check(unsafe { host::kanga_loader_destroy(self.comm) }) {
            tracing::warn!(%error, "could not free a communicator");
        }
    }
}

fn modules_of(schedules: &[Schedule], kernel_type: KernelType) -> Vec<Module> {
    let protocols = schedules.iter().flat_map(|it| &it.protocols).unique();
    protocols
        .map(|&protocol| Module::Kernel(kernel_type, protocol))
        .collect()
}

struct ExchangeContext<'a> {
    exchange: Exchange<'a>,
    error: Option<Error>,
}

/// # Safety
/// `context` is an `ExchangeContext`. `mine` has `bytes`, and `all` has that many for each position.
unsafe extern "C" fn call_exchange(
    context: *mut c_void,
    mine: *const u8,
    all: *mut u8,
    bytes: usize,
) -> c_int {
    // SAFETY: the caller vouches for the pointers, and an exchange returns that much.
    unsafe {
        let context = &mut *context.cast::<ExchangeContext>();
        match (context.exchange)(slice::from_raw_parts(mine, bytes)) {
            Ok(gathered) => ptr::copy_nonoverlapping(gathered.as_ptr(), all, gathered.len()),
            Err(error) => context.error = Some(error),
        }
        context.error.is_some().into()
    }
}
