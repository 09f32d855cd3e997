//! Forming a group, and giving it schedules and settings.

use std::{
    ffi::{CString, c_char, c_int},
    ptr,
    time::Duration,
};

use kanga::{Communicator, Error, Schedule};

use crate::{
    constants::{accumulate_of, kanga_accumulate, kanga_order, order_of},
    errors::{c_string, guard, invalid_argument},
    pointers::{check_list, required, text},
};

/// One member of a group.
pub struct kanga_comm {
    pub(crate) communicator: Communicator,
    warning: Option<CString>,
}

/// Fills `comms` with the `size` members of a group within this process. Each belongs on a thread
/// of its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kanga_connect_threads(size: usize, comms: *mut *mut kanga_comm) -> c_int {
    guard(|| {
        let communicators = Communicator::threads(size)?;
        check_list(comms, size, "comms").map_err(invalid_argument)?;
        for (position, communicator) in communicators.into_iter().enumerate() {
            // SAFETY: the caller has room for `size` pointers.
            unsafe { comms.add(position).write(boxed(communicator)) };
        }
        Ok(())
    })
}

/// Joins the `size` processes of this user, host and job that give the same `name`, over shared
/// memory. The timeout is for the others to come, and then for calls.
///
/// A launcher such as mpirun or Slurm tells jobs apart. Without one, groups that form at the same
/// time need different names, or different values of the variable KANGA_JOB.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kanga_connect_processes(
    name: *const c_char,
    position: usize,
    size: usize,
    timeout_seconds: f64,
    comm: *mut *mut kanga_comm,
) -> c_int {
    let join = || {
        // SAFETY: the caller vouches for the name.
        let name = unsafe { text(name, "name") }.map_err(invalid_argument)?;
        Communicator::processes(name, position, size, duration(timeout_seconds)?)
    };
    // SAFETY: the caller vouches for `comm`.
    unsafe { connect(comm, join) }
}

/// Joins `size` processes on any hosts, without MPI. Members on one host use shared memory, and the
/// rest use TCP. The timeout is for the others to come, and then for calls.
///
/// `address` is a name or an IP address of position 0 with a free port, such as "node1:29400". That
/// member listens there until all have come. Only those that have the same `secret` are admitted, so
/// give each job a long random text. The data is not encrypted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kanga_connect_tcp(
    address: *const c_char,
    secret: *const c_char,
    position: usize,
    size: usize,
    timeout_seconds: f64,
    comm: *mut *mut kanga_comm,
) -> c_int {
    let join = || {
        // SAFETY: the caller vouches for the address.
        let address = unsafe { text(address, "address") }.map_err(invalid_argument)?;
        // SAFETY: the caller vouches for the secret.
        let secret = unsafe { text(secret, "secret") }.map_err(invalid_argument)?;
        let timeout = duration(timeout_seconds)?;
        Communicator::tcp(address, secret.as_bytes(), position, size, timeout)
    };
    // SAFETY: the caller vouches for `comm`.
    unsafe { connect(comm, join) }
}

/// Joins those ranks of the MPI job that give the same `group`. Every rank of the job must call it.
/// Unless the program has started MPI, this starts it, and ends it when the process exits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kanga_connect_mpi(group: u16, comm: *mut *mut kanga_comm) -> c_int {
    // SAFETY: the caller vouches for `comm`.
    unsafe { connect(comm, || Communicator::mpi(group)) }
}

/// Leaves the group and frees `comm`, which may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kanga_disconnect(comm: *mut kanga_comm) {
    if comm.is_null() {
        return;
    }
    guard(|| {
        // SAFETY: it came from `boxed`, and the caller is done with it.
        drop(unsafe { Box::from_raw(comm) });
        Ok(())
    });
}

/// Takes one group of a collective in the schedule file at `path` for all calls of its kind, root
/// and pairs. Every member must load the same. A call without a loaded schedule gets one that is
/// compiled for the machine.
///
/// Unless `warning` is null, it is set to null or to a text. That text lasts until the next load on
/// `comm`, or until `comm` is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kanga_load(
    comm: *mut kanga_comm,
    path: *const c_char,
    collective: *const c_char,
    group: usize,
    warning: *mut *const c_char,
) -> c_int {
    // SAFETY: the caller vouches for all four pointers.
    guard(|| unsafe {
        let mut ignored = ptr::null();
        let warning = warning.as_mut().unwrap_or(&mut ignored);
        *warning = ptr::null();
        let comm = required(comm, "comm").map_err(invalid_argument)?;
        let path = text(path, "path").map_err(invalid_argument)?;
        let collective = text(collective, "collective").map_err(invalid_argument)?;

        let schedule = Schedule::load(path)?;
        let warnings = comm.communicator.load(&schedule, collective, group)?;
        if !warnings.is_empty() {
            *warning = comm.warning.insert(c_string(&warnings.join("\n"))).as_ptr();
        }
        Ok(())
    })
}

/// Returns the member's place in the group, from 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kanga_position(comm: *const kanga_comm) -> usize {
    // SAFETY: the caller vouches for the pointer.
    unsafe { comm.as_ref() }.map_or(0, |comm| comm.communicator.position())
}

/// Returns the number of members, or 0 if `comm` is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kanga_size(comm: *const kanga_comm) -> usize {
    // SAFETY: the caller vouches for the pointer.
    unsafe { comm.as_ref() }.map_or(0, |comm| comm.communicator.size())
}

/// Sets how long one wait for a peer may last. It is a minute unless set, and INFINITY waits for ever.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kanga_set_timeout(comm: *mut kanga_comm, timeout_seconds: f64) -> c_int {
    guard(|| {
        // SAFETY: the caller vouches for the pointer.
        let comm = unsafe { required(comm, "comm") }.map_err(invalid_argument)?;
        comm.communicator.set_timeout(duration(timeout_seconds)?);
        Ok(())
    })
}

/// Makes all further reductions follow `order`. Every member must set the same. If a schedule has
/// been loaded for a reduction and lacks that order, this fails and changes nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kanga_set_order(comm: *mut kanga_comm, order: kanga_order) -> c_int {
    guard(|| {
        // SAFETY: the caller vouches for the pointer.
        let comm = unsafe { required(comm, "comm") }.map_err(invalid_argument)?;
        let order = order_of(order).map_err(invalid_argument)?;
        comm.communicator.set_order(order)
    })
}

/// Sets the type of the partial results in all further reductions of KANGA_F16 and KANGA_BF16. Every
/// member must set the same.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kanga_set_accumulate(
    comm: *mut kanga_comm,
    accumulate: kanga_accumulate,
) -> c_int {
    guard(|| {
        // SAFETY: the caller vouches for the pointer.
        let comm = unsafe { required(comm, "comm") }.map_err(invalid_argument)?;
        let accumulate = accumulate_of(accumulate).map_err(invalid_argument)?;
        comm.communicator.set_accumulate(accumulate);
        Ok(())
    })
}

/// A failure leaves null in `comm`.
unsafe fn connect(
    comm: *mut *mut kanga_comm,
    join: impl FnOnce() -> Result<Communicator, Error>,
) -> c_int {
    guard(|| {
        check_list(comm, 1, "comm").map_err(invalid_argument)?;
        // SAFETY: the caller has room for one pointer.
        unsafe {
            comm.write(ptr::null_mut());
            comm.write(boxed(join()?));
        }
        Ok(())
    })
}

fn boxed(communicator: Communicator) -> *mut kanga_comm {
    Box::into_raw(Box::new(kanga_comm {
        communicator,
        warning: None,
    }))
}

fn duration(seconds: f64) -> Result<Duration, Error> {
    if seconds.is_nan() || seconds < 0.0 {
        let cause = format_args!("a timeout cannot be {seconds} seconds");
        return Err(invalid_argument(cause));
    }
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}
