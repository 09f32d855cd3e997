//! Holds back what a thread asks for between `ncclGroupStart` and `ncclGroupEnd`, as NCCL does.
//!
//! A call outside a group is treated as a group of its own.

use std::{
    cell::RefCell,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use kanga_cuda::loader::{self, Error};

use crate::{
    abi::{self, Comm, Status},
    communicator::Communicator,
    exchange::Deadline,
    real, registry, report,
    settings::Settings,
};

thread_local! {
    static OPEN: RefCell<Group> = RefCell::default();
}

#[derive(Default)]
pub struct Group {
    depth: usize,
    pub launches: Vec<Launch>,
    pub births: Vec<Birth>,
    /// These are freed once NCCL has ended its own communicators, whose kernels may be stuck.
    pub ended: Vec<Arc<Communicator>>,
}

pub struct Launch {
    pub comm: Comm,
    pub communicator: Arc<Communicator>,
    pub call: loader::Call,
}

/// A communicator that NCCL has been asked to make.
pub struct Birth {
    /// NCCL writes it here.
    pub slot: *mut Comm,
    /// If it comes from another, NCCL may write it only when that one is ready again.
    pub parent: Comm,
}

pub fn open() {
    OPEN.with_borrow_mut(|group| group.depth += 1);
}

/// Closes one level. If that was the outermost, it returns what has been held back.
pub fn close() -> Group {
    OPEN.with_borrow_mut(|group| {
        group.depth = group.depth.saturating_sub(1);
        if group.depth > 0 {
            return Group::default();
        }
        std::mem::take(group)
    })
}

/// Adds to the open group, or else carries it out at once. `status` is what NCCL has returned.
///
/// # Safety
/// What is added is valid by NCCL's rules.
pub unsafe fn submit(status: Status, add: impl FnOnce(&mut Group)) -> Status {
    open();
    OPEN.with_borrow_mut(add);
    // SAFETY: the caller vouches for it.
    unsafe { close().carry_out(|| status) }
}

impl Group {
    /// `end_in_nccl` ends NCCL's own group.
    ///
    /// # Safety
    /// All that the group holds is valid by NCCL's rules.
    pub unsafe fn carry_out(self, end_in_nccl: impl FnOnce() -> Status) -> Status {
        // NCCL runs a group's collectives before its sends and receives, and another rank may rely
        // on that. But calls that use the network make groups of their own, so those must wait.
        let (later, first): (Vec<_>, Vec<_>) =
            self.launches.iter().partition(|it| it.uses_network());
        // SAFETY: the caller vouches for the calls.
        let launched = first.iter().try_for_each(|it| unsafe { it.run() });
        let status = end_in_nccl();
        if let Err(error) = launched {
            return report::fail(abi::SYSTEM_ERROR, error);
        }
        if !abi::is_accepted(status) {
            return status;
        }
        // SAFETY: the caller vouches for the calls and the slots.
        let finished = unsafe {
            let launched = later.iter().try_for_each(|launch| {
                wait_for(|| real::is_ready(launch.comm))?;
                launch.run()
            });
            launched.and_then(|()| adopt(&self.births, status))
        };
        match finished {
            Ok(()) => status,
            Err(error) => report::fail(abi::SYSTEM_ERROR, error),
        }
    }
}

impl Launch {
    fn uses_network(&self) -> bool {
        let service = self.communicator.service();
        service.is_some_and(|it| it.runtime.uses_network())
    }

    unsafe fn run(&self) -> Result<(), Error> {
        let service = self.communicator.service().expect("the call was routed");
        // SAFETY: the group vouches for the call, and has ended NCCL's if that matters.
        let launched = unsafe { service.launch(&self.call) };
        if launched.is_err() && service.runtime.status().is_err() {
            self.communicator.has_reported_failure.store(true, Relaxed);
        }
        launched
    }
}

/// Starts to form the new communicators. If NCCL has finished with them, it also waits for that.
unsafe fn adopt(births: &[Birth], status: Status) -> Result<(), Error> {
    let mut comms = vec![];
    for birth in births {
        // SAFETY: the group vouches for the slot and the parent. A thread of NCCL's writes the slot.
        let read_slot = || unsafe { birth.slot.read_volatile() };
        if birth.parent != Comm::NULL && status == abi::IN_PROGRESS {
            // SAFETY: as above.
            wait_for(|| Ok(unsafe { real::is_ready(birth.parent)? } && read_slot() != Comm::NULL))?;
        }
        comms.push(read_slot());
    }
    let mut adopted = vec![];
    for comm in comms.into_iter().filter(|&comm| comm != Comm::NULL) {
        // SAFETY: the program may use a communicator only once it is ready. The functions that tell
        // it so, and those that end one, first see to the forming.
        let communicator = unsafe { Communicator::start_forming(comm) };
        registry::insert(comm, communicator.clone());
        adopted.push(communicator);
    }
    if status == abi::IN_PROGRESS {
        return Ok(());
    }
    let mut result = Ok(());
    for communicator in adopted {
        communicator.join();
        result = result.and(communicator.status());
    }
    result
}

fn wait_for(is_done: impl FnMut() -> Result<bool, Error>) -> Result<(), Error> {
    let deadline = Deadline {
        timeout: Settings::forming_timeout(),
        is_cancelled: &AtomicBool::new(false),
    };
    deadline.wait(is_done)
}
