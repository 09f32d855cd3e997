//! Compiles each kernel once for the process, and loads it once for each GPU.

use std::{
    hash::Hash,
    ptr,
    sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError},
    thread,
    time::Instant,
};

use kanga_ir::Protocol;
use rustc_hash::FxHashMap;

use super::{
    device::Device,
    driver::cuda,
    error::Error,
    nvrtc::{Compiled, compile_helpers, compile_kernel},
};
use crate::kernel_type::KernelType;

/// A `CUfunction`, whose module is never unloaded. The default is null.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub(super) struct Function(pub usize);

/// The small kernels that do not depend on a call's type.
pub(super) struct Helpers {
    pub announce_call: Function,
    pub compare_calls: Function,
    pub fill_samples: Function,
    pub compare_samples: Function,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Module {
    Helpers,
    Kernel(KernelType, Protocol),
}

const HELPERS: [&str; 4] = [
    "announce_call",
    "compare_calls",
    "fill_samples",
    "compare_samples",
];

pub(super) fn helpers(device: Device) -> Result<Helpers, Error> {
    let functions = functions(device, Module::Helpers)?;
    Ok(Helpers {
        announce_call: functions[0],
        compare_calls: functions[1],
        fill_samples: functions[2],
        compare_samples: functions[3],
    })
}

pub(super) fn kernel(
    device: Device,
    kernel_type: KernelType,
    protocol: Protocol,
) -> Result<Function, Error> {
    Ok(functions(device, Module::Kernel(kernel_type, protocol))?[0])
}

/// Compiles several modules side by side, since each takes a large part of a second. An error shows
/// when its module is asked for.
pub(super) fn compile_ahead(device: Device, modules: &[Module]) -> Result<(), Error> {
    let capability = device.capability()?;
    thread::scope(|scope| {
        for &module in modules {
            scope.spawn(move || compiled(module, capability));
        }
    });
    Ok(())
}

fn functions(device: Device, module: Module) -> Result<Arc<Vec<Function>>, Error> {
    static LOADED: LazyLock<Memo<(i32, Module), Vec<Function>>> = LazyLock::new(Memo::new);
    LOADED.get((device.ordinal, module), || {
        let compiled = compiled(module, device.capability()?)?;
        let _entered = device.enter()?;
        let mut loaded = ptr::null_mut();
        let mut functions = vec![];
        // SAFETY: the image and the symbols are NVRTC's. Asking for a function also loads it, so
        // its first launch has nothing to wait for.
        unsafe {
            let image = compiled.cubin.as_ptr().cast();
            cuda!(cuModuleLoadData(&mut loaded, image))?;
            for symbol in &compiled.symbols {
                let mut function = ptr::null_mut();
                cuda!(cuModuleGetFunction(&mut function, loaded, symbol.as_ptr()))?;
                functions.push(Function(function as usize));
            }
        }
        Ok(functions)
    })
}

fn compiled(module: Module, capability: u32) -> Result<Arc<Compiled>, Error> {
    static COMPILED: LazyLock<Memo<(Module, u32), Compiled>> = LazyLock::new(Memo::new);
    COMPILED.get((module, capability), || {
        let start = Instant::now();
        let compiled = match module {
            Module::Helpers => compile_helpers(&HELPERS, capability),
            Module::Kernel(of, protocol) => compile_kernel(of, protocol, capability),
        };
        tracing::info!(?module, capability, took = ?start.elapsed(), "ran NVRTC");
        compiled
    })
}

type Slot<Value> = OnceLock<Result<Arc<Value>, Error>>;

/// Remembers one result for each key. Threads wait for each other only if they want the same one.
struct Memo<Key, Value>(Mutex<FxHashMap<Key, Arc<Slot<Value>>>>);

impl<Key: Eq + Hash, Value> Memo<Key, Value> {
    fn new() -> Self {
        Memo(Mutex::default())
    }

    fn get(
        &self,
        key: Key,
        make: impl FnOnce() -> Result<Value, Error>,
    ) -> Result<Arc<Value>, Error> {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = slots.entry(key).or_default().clone();
        drop(slots);
        slot.get_or_init(|| make().map(Arc::new)).clone()
    }
}
