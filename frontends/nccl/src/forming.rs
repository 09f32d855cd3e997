//! Settles, together with the other ranks, what kanga will serve on a new communicator.
//!
//! Every step either succeeds at all ranks or fails at all, so they end with the same answer.

use std::{ffi::CString, fs, hash::BuildHasher};

use bytemuck::{Pod, Zeroable};
use itertools::Itertools;
use kanga_cuda::loader::{self, Device, Error, Placement};
use kanga_ir::{Collective, DType, Kind, Op, Order, Proved};
use rustc_hash::FxBuildHasher;

use crate::{
    abi::Comm,
    call::function_name,
    exchange::{Deadline, Exchange},
    machine, real,
    service::{Offer, Service},
    settings::{Serve, Settings, makes_a_promise},
    trial::{self, Verdicts},
};

/// What has been settled for a communicator.
pub struct Formed {
    pub rank: usize,
    pub size: usize,
    /// These kinds must be served, because NCCL would break a promise about their sums.
    pub promised: Vec<Kind>,
    /// Without one, this says why.
    pub service: Result<Service, Unserved>,
    pub verdicts: Verdicts,
}

pub struct Unserved {
    pub reason: String,
    /// Whether something went wrong, so that the user should hear of it without asking.
    pub is_a_fault: bool,
}

/// What the ranks first tell each other.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Greeting {
    /// This comes first, so that it can be compared even with another release.
    settings: u64,
    host: u64,
}

/// An error means that the communicator itself cannot be used.
///
/// Freeing a runtime waits for the whole device, which may never be idle while ranks wait for each
/// other. So those that turn out to be of no use are left in `unused`.
///
/// # Safety
/// The communicator stays alive, and nobody else uses it, until this returns.
pub unsafe fn form(
    comm: Comm,
    deadline: Deadline,
    unused: &mut Vec<loader::Communicator>,
) -> Result<Formed, Error> {
    // SAFETY: the caller vouches for the communicator.
    let member = unsafe {
        deadline.wait(|| real::is_ready(comm))?;
        real::membership(comm)?
    };
    let mut formed = Formed {
        rank: member.rank,
        size: member.size,
        promised: vec![],
        service: Err(Unserved::by_choice("the communicator has one rank")),
        verdicts: Verdicts::new(),
    };
    let read_settings = || Settings::get().map_err(|error| Error(error.into()));
    if member.size == 1 {
        return read_settings().map(|_| formed);
    }

    let device = Device::open(member.device)?;
    let _entered = device.enter()?;
    // SAFETY: the communicator is ready.
    let exchange = unsafe { Exchange::new(comm, member, deadline)? };
    let settings = exchange.together(read_settings)?;
    let hosts = greet(&exchange, settings)?;
    let from_schedule = exchange.together(|| collectives_of_schedule(settings, member.size))?;
    formed.promised = promised_kinds(settings, &from_schedule);

    let mut forming = Forming {
        exchange: &exchange,
        settings,
        device,
        from_schedule,
        unused,
    };
    formed.service = match forming.reason_to_stay_out(&hosts, &formed.promised) {
        Some(reason) => Err(Unserved::by_choice(reason)),
        None => forming.serve(&hosts, &mut formed),
    };
    if let Err(error) = exchange.status() {
        unused.extend(formed.service.ok().map(|service| service.runtime));
        return Err(error);
    }
    Ok(formed)
}

impl Unserved {
    fn by_choice(reason: &str) -> Unserved {
        Unserved {
            reason: reason.into(),
            is_a_fault: false,
        }
    }

    fn by_fault(error: Error) -> Unserved {
        Unserved {
            reason: error.0,
            is_a_fault: true,
        }
    }
}

/// Returns the number of each rank's host, counted from 0.
fn greet(exchange: &Exchange, settings: &Settings) -> Result<Vec<usize>, Error> {
    let summation = settings.environment.summation;
    let greetings = exchange.gather(Greeting {
        settings: FxBuildHasher.hash_one((
            env!("CARGO_PKG_VERSION"),
            summation.order,
            summation.accumulate,
            settings.serve,
            summary_of_schedule(settings),
        )),
        host: host_identity(),
    })?;
    let differs = |greeting: &Greeting| greeting.settings != greetings[0].settings;
    if let Some(rank) = greetings.iter().position(differs) {
        return Err(Error(format!(
            "ranks 0 and {rank} differ in their release of kanga, or in KANGA_ORDER, \
             KANGA_ACCUMULATE, KANGA_SCHEDULE or KANGA_SERVE"
        )));
    }
    let distinct = greetings.iter().map(|it| it.host).unique().collect_vec();
    let number = |greeting: &Greeting| distinct.iter().position(|&host| host == greeting.host);
    Ok(greetings.iter().filter_map(number).collect())
}

/// This is enough for the ranks to take the same steps. Connecting compares the programs in full.
fn summary_of_schedule(settings: &Settings) -> Vec<String> {
    let collectives = settings
        .schedule()
        .into_iter()
        .flat_map(|it| &it.collectives);
    collectives.map(Collective::headline).collect()
}

/// Containers on one machine count as different hosts, as they do for NCCL.
fn host_identity() -> u64 {
    let mut name = [0u8; 256];
    // SAFETY: the length is that of the array. After a failure the name stays empty.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len()) };
    let boot_id = fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    FxBuildHasher.hash_one((name, boot_id))
}

/// A collective of `KANGA_SCHEDULE` that fits the communicator.
#[derive(Clone, Copy)]
struct UsersCollective {
    proved: &'static Proved,
    index: usize,
}

impl UsersCollective {
    fn get(self) -> &'static Collective {
        &self.proved.collectives[self.index]
    }
}

fn collectives_of_schedule(
    settings: &'static Settings,
    size: usize,
) -> Result<Vec<UsersCollective>, Error> {
    let Some(proved) = settings.schedule() else {
        return Ok(vec![]);
    };
    let asked = settings.environment.summation.order;
    let mut fitting = vec![];
    for index in settings.collectives_for(size) {
        let collective = &proved.collectives[index];
        if collective.kind.reduces() && asked != Order::Any && asked != collective.order {
            return Err(Error(format!(
                "KANGA_ORDER is {asked}, but the collective {} of KANGA_SCHEDULE has order = {}",
                collective.name, collective.order
            )));
        }
        if is_in_nccl(collective.kind) {
            fitting.push(UsersCollective { proved, index });
        }
    }
    // Of two collectives for the same calls, the first in the file counts.
    let calls_of = |it: &UsersCollective| (it.get().kind, it.get().root);
    Ok(fitting.into_iter().unique_by(calls_of).collect())
}

/// Older releases have no all-to-all.
fn is_in_nccl(kind: Kind) -> bool {
    let Some(Ok(name)) = function_name(kind).map(CString::new) else {
        return false;
    };
    // SAFETY: the name ends with a zero.
    !unsafe { real::find(name.as_ptr()) }.is_null()
}

fn promised_kinds(settings: &Settings, from_schedule: &[UsersCollective]) -> Vec<Kind> {
    if settings.promises_all_sums() {
        return vec![Kind::AllReduce, Kind::ReduceScatter, Kind::Reduce];
    }
    let collectives = from_schedule.iter().map(|it| it.get());
    let promising = collectives.filter(|it| makes_a_promise(it));
    promising.map(|collective| collective.kind).collect()
}

struct Forming<'a> {
    exchange: &'a Exchange<'a>,
    settings: &'static Settings,
    device: Device,
    from_schedule: Vec<UsersCollective>,
    unused: &'a mut Vec<loader::Communicator>,
}

impl Forming<'_> {
    fn reason_to_stay_out(&self, hosts: &[usize], promised: &[Kind]) -> Option<&'static str> {
        if !promised.is_empty() {
            return None;
        }
        if self.settings.serve == Serve::Never {
            return Some("KANGA_SERVE is never");
        }
        if !hosts.iter().all_equal() && self.from_schedule.is_empty() {
            return Some(
                "the communicator spans several hosts, and no KANGA_SCHEDULE for its size, \
                 KANGA_ORDER or KANGA_ACCUMULATE asks for kanga there",
            );
        }
        None
    }

    fn serve(&mut self, hosts: &[usize], formed: &mut Formed) -> Result<Service, Unserved> {
        let mut connected = self.connect(hosts);
        if connected.is_err() && !formed.promised.is_empty() {
            // Where GPUs cannot write to each other, messages through NCCL still keep the promise.
            let each_alone = (0..hosts.len()).collect_vec();
            connected = self.connect(&each_alone).or(connected);
        }
        let service = connected.map_err(Unserved::by_fault)?;
        let tried = trial::run(&service, self.exchange, self.device).and_then(|verdicts| {
            service.runtime.set_timeout(self.settings.timeout)?;
            Ok(verdicts)
        });
        match tried {
            Ok(verdicts) => {
                formed.verdicts = verdicts;
                Ok(service)
            }
            Err(error) => {
                service.runtime.abort();
                self.unused.push(service.runtime);
                Err(Unserved::by_fault(error))
            }
        }
    }

    /// `nodes` has a number for each rank. Only ranks with the same one write to each other.
    fn connect(&mut self, nodes: &[usize]) -> Result<Service, Error> {
        let exchange = self.exchange;
        let mut loaded = None;
        let connected = exchange
            .together(|| {
                let service = loaded.insert(self.load(nodes)?);
                service.runtime.set_timeout(Settings::forming_timeout())
            })
            .and_then(|()| {
                let runtime = &loaded.as_ref().expect("every rank has loaded").runtime;
                // SAFETY: the exchange returns as many bytes for each rank as it is given.
                real::inside(|| unsafe { runtime.connect(&mut |it| exchange.gather_bytes(it)) })
            });
        match connected {
            Ok(()) => Ok(loaded.expect("every rank has loaded")),
            Err(error) => {
                self.unused.extend(loaded.map(|service| service.runtime));
                Err(error)
            }
        }
    }

    fn load(&self, nodes: &[usize]) -> Result<Service, Error> {
        let rank = self.exchange.member.rank;
        let summation = self.settings.environment.summation;
        let mut schedules = vec![];
        let mut offers = vec![];
        let mut add = |proved: &Proved, index: usize, is_the_users: bool| {
            let collective = &proved.collectives[index];
            let schedule = loader::Schedule::new(proved, index, nodes, rank);
            schedules.push(schedule.map_err(|refusal| Error(refusal.to_string()))?);
            let mut name = None;
            if is_the_users {
                name = Some(collective.name.clone());
            }
            offers.push(Offer {
                kind: collective.kind,
                root: collective.root,
                accumulate: collective.accumulate.max(summation.accumulate),
                needs_exact_arithmetic: proved.needs_exact_arithmetic(index),
                name,
            });
            Ok::<(), Error>(())
        };
        for users in &self.from_schedule {
            add(users.proved, users.index, true)?;
        }
        let wanted = self.calls_to_compile(nodes);
        if !wanted.is_empty() {
            let compiled = machine::compile(&wanted, nodes, summation.order).map_err(|error| {
                Error(format!("no schedule compiles for this machine: {error}"))
            })?;
            for index in 0..wanted.len() {
                add(&compiled, index, false)?;
            }
        }

        let placement = Placement {
            position: rank,
            device: self.device,
            find_nccl_function: real::find,
        };
        let tried = offers.iter().map(|it| it.kernel_type(DType::Bf16, Op::Sum));
        let kernel_types = tried.unique().collect_vec();
        Ok(Service {
            runtime: loader::Communicator::new(schedules, placement, &kernel_types)?,
            rank,
            size: nodes.len(),
            offers,
        })
    }

    /// Returns the kinds and roots that should be served, and that the user's schedule lacks.
    fn calls_to_compile(&self, nodes: &[usize]) -> Vec<(Kind, usize)> {
        let serves_unasked = nodes.iter().all_equal() && self.settings.serve != Serve::Never;
        let mut wanted = vec![];
        if serves_unasked || self.settings.promises_all_sums() {
            wanted.extend([(Kind::AllReduce, 0), (Kind::ReduceScatter, 0)]);
        }
        if serves_unasked {
            wanted.extend([(Kind::AllGather, 0), (Kind::AllToAll, 0)]);
            wanted.extend((0..nodes.len()).map(|root| (Kind::Broadcast, root)));
        }
        let users = self.from_schedule.iter().map(|it| it.get());
        let given = users.map(|it| (it.kind, it.root)).collect_vec();
        wanted.retain(|call| is_in_nccl(call.0) && !given.contains(call));
        wanted
    }
}
