//! What the library tells the user: its errors and warnings, and with `KANGA_REPORT`, what it serves.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    ffi::{CString, c_char},
    fmt::Display,
    io::{self, Write},
    sync::{
        LazyLock, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use itertools::Itertools;
use kanga::bindings::Environment;
use kanga_ir::{Kind, units::Bytes};
use kanga_support::figures::{counted, duration};

use crate::{
    abi::{self, Status},
    call::function_name,
    forming::Formed,
    service::Service,
    settings::{Serve, Settings},
    verdict::Verdict,
};

static IS_WANTED: LazyLock<bool> = LazyLock::new(|| {
    let is_wanted = Environment::wants_report();
    if is_wanted {
        // SAFETY: the function takes no arguments. The C library also runs it if this one is unloaded.
        unsafe { libc::atexit(print_counts) };
    }
    is_wanted
});

/// A call is counted by its kind, and by the reason why it was left to NCCL, if it was.
type Counts = BTreeMap<(Kind, Option<Cow<'static, str>>), u64>;
static COUNTS: Mutex<Counts> = Mutex::new(BTreeMap::new());
static SERVED: AtomicU64 = AtomicU64::new(0);

/// The last message is that of the latest failure. Earlier ones stay, since the program may hold them.
static FAILURES: Mutex<Vec<CString>> = Mutex::new(vec![]);

/// Tells the user of a failure, keeps it for `ncclGetLastError`, and returns `status`.
pub fn fail(status: Status, cause: impl Display) -> Status {
    let cause = cause.to_string().replace('\0', " ");
    let message = CString::new(format!("kanga: {cause}")).expect("it has no zero");
    let mut failures = lock(&FAILURES);
    let message = match failures.iter().position(|earlier| *earlier == message) {
        Some(index) => failures.remove(index),
        None => {
            say(format_args!("error: {cause}"));
            message
        }
    };
    failures.push(message);
    status
}

pub fn last_failure() -> Option<*const c_char> {
    lock(&FAILURES).last().map(|message| message.as_ptr())
}

pub fn missing_function(name: &str) -> Status {
    let cause = format_args!(
        "{name} was called, but no NCCL that has it was found: put libnccl.so.2 on \
         LD_LIBRARY_PATH, or name its file in KANGA_NCCL_LIBRARY"
    );
    fail(abi::INVALID_USAGE, cause)
}

/// Says what a new communicator will serve. All ranks know the same, so only the first speaks.
pub fn announce(formed: &Formed) {
    if formed.rank != 0 || formed.size == 1 {
        return;
    }
    let subject = format!("a communicator of {} ranks", formed.size);
    let settings = Settings::get().expect("no communicator forms with wrong settings");
    if settings.schedule().is_some() && settings.collectives_for(formed.size).is_empty() {
        say(format_args!(
            "warning: KANGA_SCHEDULE has nothing for {subject}"
        ));
    }
    match &formed.service {
        Err(unserved) if unserved.is_a_fault => {
            let reason = &unserved.reason;
            say(format_args!(
                "warning: nothing is served on {subject}: {reason}"
            ));
        }
        _ if !*IS_WANTED => {}
        Err(unserved) => say(format_args!(
            "nothing is served on {subject}: {}",
            unserved.reason
        )),
        Ok(service) => {
            let mut lines = vec![format!("{subject}{}:", settings.environment.summation)];
            for (&kind, verdict) in &formed.verdicts {
                let is_promised = formed.promised.contains(&kind);
                lines.push(describe(
                    service,
                    kind,
                    verdict,
                    is_promised,
                    settings.serve,
                ));
                lines.extend(verdict.timings.iter().map(|timing| {
                    format!(
                        "    at {}: kanga {}, NCCL {}",
                        Bytes(timing.size),
                        duration(timing.kanga_seconds),
                        duration(timing.nccl_seconds)
                    )
                }));
            }
            say(lines.join("\nkanga: "));
        }
    }
}

fn describe(
    service: &Service,
    kind: Kind,
    verdict: &Verdict,
    is_promised: bool,
    serve: Serve,
) -> String {
    let faster_sizes = verdict.describe_faster_sizes();
    let decision = match serve {
        _ if is_promised => "served at every size, to keep the order or the accumulator".into(),
        Serve::Always => "served at every size, because KANGA_SERVE is always".into(),
        Serve::Never => "not served, because KANGA_SERVE is never".into(),
        Serve::Faster if faster_sizes.is_empty() => "not served, because NCCL was as fast".into(),
        Serve::Faster => format!("served {faster_sizes}, where kanga was right and faster"),
    };
    let of_kind = service.offers.iter().filter(|offer| offer.kind == kind);
    let names = of_kind.filter_map(|offer| offer.name.as_deref()).join(", ");
    let function = function_name(kind).unwrap_or_default();
    if names.is_empty() {
        return format!("  {function} is {decision}");
    }
    format!("  {function}, by {names} of KANGA_SCHEDULE, is {decision}")
}

/// `reason` says why the call was left to NCCL. It is `None` if kanga served it.
pub fn count(kind: Kind, reason: Option<Cow<'static, str>>) {
    if reason.is_none() {
        SERVED.fetch_add(1, Relaxed);
    }
    if *IS_WANTED {
        *lock(&COUNTS).entry((kind, reason)).or_default() += 1;
    }
}

/// Returns how many calls of this process kanga has served. A program can look it up with `dlsym`.
#[unsafe(no_mangle)]
extern "C" fn kanga_nccl_calls_served() -> u64 {
    SERVED.load(Relaxed)
}

extern "C" fn print_counts() {
    // A child of `fork` may have been made while another thread held the lock.
    let Ok(counts) = COUNTS.try_lock() else {
        return;
    };
    for ((kind, reason), &count) in counts.iter() {
        let function = function_name(*kind).unwrap_or_default();
        let calls = counted(count, "call");
        match reason {
            None => say(format_args!("{function}: {calls} served")),
            Some(reason) => say(format_args!("{function}: {calls} left to NCCL: {reason}")),
        }
    }
}

/// Prints in one write, so that the lines of several ranks do not mix.
pub fn say(message: impl Display) {
    // If this fails, there is nobody left to tell.
    let _ = io::stderr().write_all(format!("kanga: {message}\n").as_bytes());
}

/// All that this library keeps behind a mutex stays whole through a panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
