//! The three ways to form a group.

use std::{
    hash::{BuildHasher, RandomState},
    process, thread,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};
use tracing::{debug, info};

use super::{
    connection::{Connection, LocalGroup},
    remote::Remote,
    segment::{MemorySize, SharedSegment, private_memory},
};
use crate::{
    error::{Error, MAX_MEMBERS},
    hosts::Hosts,
    network::{self, Bootstrap},
    system::{self, Job, Rendezvous},
};

/// How a rank joins a group that may lie on several hosts.
pub struct JoinSettings {
    /// Ranks that give the same name share memory.
    pub host: String,
    pub memory: MemorySize,
    /// The timeout for forming the group, and then for each wait.
    pub timeout: Duration,
    /// Whether to notice when a process of this host dies. That holds a file descriptor, and all
    /// ranks must choose alike.
    pub detects_deaths: bool,
}

impl JoinSettings {
    pub fn on_this_host(memory: MemorySize, timeout: Duration) -> JoinSettings {
        JoinSettings {
            host: system::host_name(),
            memory,
            timeout,
            detects_deaths: true,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct PeerInfo {
    host: String,
    /// The members of a host meet under the name that their leader proposes.
    rendezvous_name: String,
}

impl Connection {
    /// Makes a connection for each of `size` threads of this process.
    pub fn threads(size: usize, memory: MemorySize) -> Result<Vec<Connection>, Error> {
        Connection::check_size(size)?;
        let segment = SharedSegment::new(private_memory(size * memory.region_bytes())?, memory);
        let cores = thread::available_parallelism().map_or(1, usize::from);
        info!(size, cores, "formed a group of threads");
        let connect = |position| {
            let local = LocalGroup {
                segment: segment.clone(),
                liveness: None,
                cores,
            };
            Connection::new(position, Hosts::single(size), local, None, memory)
        };
        Ok((0..size).map(connect).collect())
    }

    /// Meets the other processes of this user, host and job that give the same `name`. The timeout
    /// holds for calls too.
    pub fn processes(
        name: &str,
        position: usize,
        size: usize,
        memory: MemorySize,
        timeout: Duration,
    ) -> Result<Connection, Error> {
        Connection::check_size(size)?;
        Error::check_index("position", position, size)?;
        let hosts = Hosts::single(size);
        let job = Job::of_this_process();
        info!(name, position, size, %job, "joining a group of processes");
        let rendezvous = Rendezvous {
            name,
            job: &job,
            position,
            positions: &hosts.local_to(position),
            region_bytes: memory.region_bytes(),
            timeout,
        };
        let local = share_memory(&rendezvous, memory)?;
        let mut connection = Connection::new(position, hosts, local, None, memory);
        connection.set_timeout(timeout);
        Ok(connection)
    }

    /// Joins the members of `bootstrap`. Those on one host share memory, and the others use the
    /// network that it connects. If one member fails to connect, all do.
    pub fn join(
        bootstrap: &mut dyn Bootstrap,
        settings: &JoinSettings,
    ) -> Result<Connection, Error> {
        let position = bootstrap.position();
        // The name of the rendezvous admits a process to the shared memory, so it is never logged.
        debug!(position, host = %settings.host, "waiting to hear of the other members");
        let ours = PeerInfo {
            host: settings.host.clone(),
            rendezvous_name: unique_name(),
        };
        let peers: Vec<PeerInfo> = network::all_gather(bootstrap, &ours)?;
        let mut hosts = Hosts::from_names(peers.iter().map(|peer| peer.host.as_str()));
        info!(
            position,
            size = peers.len(),
            hosts = hosts.count(),
            host_number = hosts.by_position()[position],
            host = %settings.host,
            "joining a group"
        );
        let mut network = bootstrap.connect(&hosts)?;
        if let Some(network) = &mut network {
            hosts.link = network::measure(bootstrap, network.as_mut(), &hosts, settings.timeout)?;
        }

        let local_positions = hosts.local_to(position);
        let rendezvous = Rendezvous {
            name: &peers[local_positions[0]].rendezvous_name,
            // Only the members of this group know its name, which is proof enough.
            job: &Job::default(),
            position,
            positions: &local_positions,
            region_bytes: settings.memory.region_bytes(),
            timeout: settings.timeout,
        };
        let connect = || {
            let mut local = share_memory(&rendezvous, settings.memory)?;
            if !settings.detects_deaths {
                local.liveness = None;
            }
            let remote = network.map(|network| Remote::new(network, position, &hosts));
            let mut connection =
                Connection::new(position, hosts.clone(), local, remote, settings.memory);
            connection.set_timeout(settings.timeout);
            Ok(connection)
        };
        network::fail_together(bootstrap, connect())
    }

    pub fn check_size(ranks: usize) -> Result<(), Error> {
        if (1..=MAX_MEMBERS).contains(&ranks) {
            Ok(())
        } else {
            Err(Error::GroupSize { ranks })
        }
    }
}

/// Returns a name that no other group has.
pub fn unique_name() -> String {
    // A forked child repeats its parent's random keys, so the name has the process and the time too.
    let random = RandomState::new().hash_one(Instant::now());
    format!("{}-{random:016x}", process::id())
}

fn share_memory(rendezvous: &Rendezvous, memory: MemorySize) -> Result<LocalGroup, Error> {
    let shared = system::meet(rendezvous)?;
    info!(
        position = rendezvous.position,
        members_on_host = rendezvous.positions.len(),
        cores = shared.cores,
        bytes_per_member = rendezvous.region_bytes,
        "connected to the members on this host through shared memory"
    );
    Ok(LocalGroup {
        segment: SharedSegment::new(shared.memory, memory),
        liveness: Some(shared.liveness),
        cores: shared.cores,
    })
}
