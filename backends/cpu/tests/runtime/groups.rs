//! Forms groups in each of the ways that the runtime has.

use std::{
    sync::{Barrier, Mutex},
    thread,
};

use kanga_cpu::{
    Bootstrap, Connection, DEFAULT_TIMEOUT, Error, Hosts, JoinSettings, MemorySize, Network, tcp,
    unique_name,
};

use crate::strict_network::Queues;

/// How the members of a test are connected. Members are dealt round the hosts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Joined {
    Threads,
    SharedMemory,
    Hosts(usize),
    /// As `Hosts`, but the network takes small messages without waiting, as every MPI does.
    EagerHosts(usize),
    TcpHosts(usize),
}

pub const ON_ONE_HOST: [Joined; 2] = [Joined::Threads, Joined::SharedMemory];
pub const EVERY_WAY: [Joined; 4] = [
    Joined::Threads,
    Joined::SharedMemory,
    Joined::Hosts(2),
    Joined::Hosts(usize::MAX),
];

const MEMORY: MemorySize = MemorySize {
    log_bytes: 64 << 10,
    ..MemorySize::DEFAULT
};

/// Plays each member of a new group, and returns what each returned.
pub fn in_group<R: Send>(
    how: Joined,
    size: usize,
    play: impl Fn(Connection) -> R + Sync,
) -> Vec<R> {
    let name = unique_name();
    let launcher = Launcher::new(size);
    let mut of_threads = vec![];
    if how == Joined::Threads {
        let connections = Connection::threads(size, MEMORY).unwrap();
        of_threads.extend(connections.into_iter().map(|it| Mutex::new(Some(it))));
    }
    on_threads(size, |position| {
        let connection = match how {
            Joined::Threads => Ok(of_threads[position].lock().unwrap().take().unwrap()),
            Joined::SharedMemory => {
                Connection::processes(&name, position, size, MEMORY, DEFAULT_TIMEOUT)
            }
            Joined::Hosts(hosts) | Joined::EagerHosts(hosts) | Joined::TcpHosts(hosts) => {
                let settings = JoinSettings {
                    host: (position % hosts).to_string(),
                    ..JoinSettings::on_this_host(MEMORY, DEFAULT_TIMEOUT)
                };
                Connection::join(&mut launcher.bootstrap(position, how), &settings)
            }
        };
        play(connection.unwrap())
    })
}

/// Calls `play` with each position, all at once.
pub fn on_threads<R: Send>(size: usize, play: impl Fn(usize) -> R + Sync) -> Vec<R> {
    let play = &play;
    thread::scope(|scope| {
        let spawn = |position| scope.spawn(move || play(position));
        let threads: Vec<_> = (0..size).map(spawn).collect();
        threads.into_iter().map(|it| it.join().unwrap()).collect()
    })
}

/// What the members of a job share before they are connected.
pub struct Launcher {
    records: Mutex<Vec<Vec<u8>>>,
    barrier: Barrier,
    queues: Queues,
}

pub struct ThreadBootstrap<'a> {
    launcher: &'a Launcher,
    position: usize,
    how: Joined,
}

impl Launcher {
    pub fn new(size: usize) -> Launcher {
        Launcher {
            records: Mutex::new(vec![vec![]; size]),
            barrier: Barrier::new(size),
            queues: Queues::new(size),
        }
    }

    pub fn bootstrap(&self, position: usize, how: Joined) -> ThreadBootstrap<'_> {
        ThreadBootstrap {
            launcher: self,
            position,
            how,
        }
    }
}

impl Bootstrap for ThreadBootstrap<'_> {
    fn position(&self) -> usize {
        self.position
    }

    fn all_gather(&mut self, record: &[u8]) -> Result<Vec<Vec<u8>>, Error> {
        self.launcher.records.lock().unwrap()[self.position] = record.to_vec();
        self.launcher.barrier.wait();
        let records = self.launcher.records.lock().unwrap().clone();
        self.launcher.barrier.wait();
        Ok(records)
    }

    fn connect(&mut self, hosts: &Hosts) -> Result<Option<Box<dyn Network>>, Error> {
        let eager_bytes = match self.how {
            Joined::TcpHosts(_) => return tcp::connect(self, hosts, &on_interface("lo")),
            Joined::EagerHosts(_) => 4096,
            _ => 0,
        };
        let network = self.launcher.queues.network(self.position, eager_bytes);
        Ok(Some(Box::new(network)))
    }
}

pub fn on_interface(name: &str) -> tcp::Settings<'_> {
    tcp::Settings {
        interface: tcp::Interface::Named(name),
        timeout: DEFAULT_TIMEOUT,
    }
}
