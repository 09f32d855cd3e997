//! The communicators of this process, and a thread that makes sure that their failures are noticed.

use std::{
    collections::BTreeMap,
    process,
    sync::{Arc, Mutex, Once, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use crate::{
    abi::Comm,
    communicator::Communicator,
    report::{lock, say},
};

const POLL: Duration = Duration::from_millis(100);
/// A program that watches its communicators, as PyTorch does, asks many times within this.
const TIME_TO_NOTICE: Duration = Duration::from_secs(5);

static COMMUNICATORS: Mutex<BTreeMap<Comm, Arc<Communicator>>> = Mutex::new(BTreeMap::new());

pub fn insert(comm: Comm, communicator: Arc<Communicator>) {
    static WATCHING: Once = Once::new();
    lock(&COMMUNICATORS).insert(comm, communicator);
    WATCHING.call_once(|| {
        let watcher = thread::Builder::new().name("kanga-watcher".into());
        if let Err(error) = watcher.spawn(watch) {
            say(format_args!("warning: cannot start a thread: {error}"));
        }
    });
}

pub fn find(comm: Comm) -> Option<Arc<Communicator>> {
    lock(&COMMUNICATORS).get(&comm).cloned()
}

pub fn remove(comm: Comm) -> Option<Arc<Communicator>> {
    lock(&COMMUNICATORS).remove(&comm)
}

/// Where NCCL would hang, a call of kanga's gives up, and its stream goes on with an unfinished
/// output. A program that only replays graphs would never learn of that, so it is ended.
fn watch() {
    let mut first_seen = BTreeMap::new();
    loop {
        thread::sleep(POLL);
        let mut unnoticed = BTreeMap::new();
        for (&comm, communicator) in lock(&COMMUNICATORS).iter() {
            if !communicator.has_reported_failure.load(Relaxed)
                && let Some(service) = communicator.service()
                && let Err(error) = service.runtime.status()
            {
                let since = *first_seen.get(&comm).unwrap_or(&Instant::now());
                if since.elapsed() > TIME_TO_NOTICE {
                    say(format_args!(
                        "error: {error}. The program has not asked for errors since, and would go \
                         on with wrong data, so it is ended."
                    ));
                    process::abort();
                }
                unnoticed.insert(comm, since);
            }
        }
        first_seen = unnoticed;
    }
}
