//! What this library keeps beside one of NCCL's communicators, from its forming to its end.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
};

use kanga_cuda::loader::{self, Error};

use crate::{
    abi::Comm,
    exchange::Deadline,
    forming::{Formed, form},
    report::{self, lock},
    service::Service,
    settings::Settings,
};

#[derive(Default)]
pub struct Communicator {
    /// This is empty while it forms. An error means that the communicator cannot be used.
    outcome: OnceLock<Result<Formed, Error>>,
    forming_thread: Mutex<Option<JoinHandle<()>>>,
    is_cancelled: AtomicBool,
    unused_runtimes: Mutex<Vec<loader::Communicator>>,
    /// Whether the program has been told of a call that failed on the GPU.
    pub has_reported_failure: AtomicBool,
}

impl Communicator {
    /// Forms it on a thread of its own. One thread of the program may make several ranks, all of
    /// which must take part at once, and a communicator that does not block must not wait here.
    ///
    /// # Safety
    /// Until `wait_until_formed` or `cancel` returns, `comm` stays alive and nobody else uses it.
    pub unsafe fn start_forming(comm: Comm) -> Arc<Communicator> {
        let communicator = Arc::new(Communicator::default());
        let shared = communicator.clone();
        // SAFETY: the caller vouches for the communicator.
        let work = move || unsafe { shared.form(comm) };
        match thread::Builder::new()
            .name("kanga-forming".into())
            .spawn(work)
        {
            Ok(thread) => *lock(&communicator.forming_thread) = Some(thread),
            Err(error) => {
                communicator.settle(Err(Error(format!("cannot start a thread: {error}"))))
            }
        }
        communicator
    }

    /// Returns `None` while it forms.
    pub fn outcome(&self) -> Option<&Result<Formed, Error>> {
        self.outcome.get()
    }

    pub fn wait_until_formed(&self) -> &Result<Formed, Error> {
        self.outcome.wait()
    }

    pub fn service(&self) -> Option<&Service> {
        let formed = self.outcome()?.as_ref().ok()?;
        formed.service.as_ref().ok()
    }

    /// Fails if it could not form, or if a call has failed on the GPU.
    pub fn status(&self) -> Result<(), Error> {
        if let Some(Err(error)) = self.outcome() {
            return Err(error.clone());
        }
        self.service().map_or(Ok(()), |it| it.runtime.status())
    }

    /// Ends the forming, and makes running calls give up. After this, NCCL's communicator is free.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
        self.join();
        if let Some(service) = self.service() {
            service.runtime.abort();
        }
    }

    /// The thread holds a reference, and must not be the one that frees the runtime.
    pub fn join(&self) {
        if let Some(thread) = lock(&self.forming_thread).take() {
            // The thread has caught any panic.
            let _ = thread.join();
        }
    }

    unsafe fn form(&self, comm: Comm) {
        let deadline = Deadline {
            timeout: Settings::forming_timeout(),
            is_cancelled: &self.is_cancelled,
        };
        let mut unused = lock(&self.unused_runtimes);
        // SAFETY: `start_forming` vouches for the communicator.
        let work = AssertUnwindSafe(|| unsafe { form(comm, deadline, &mut unused) });
        let has_panicked = |_| Err(Error("an internal error ended its forming".into()));
        let outcome = panic::catch_unwind(work).unwrap_or_else(has_panicked);
        if let Ok(formed) = &outcome {
            report::announce(formed);
        }
        self.settle(outcome);
    }

    fn settle(&self, outcome: Result<Formed, Error>) {
        self.outcome.get_or_init(|| outcome);
    }
}
