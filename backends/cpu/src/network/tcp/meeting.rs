//! A [`Bootstrap`] for jobs that have no launcher's store: the members meet at an address.
//!
//! Position 0 listens there until all others have come, and passes their records on. Its connections
//! end once the group has formed, and the data then takes those of [`super::forming`].

use std::{
    io,
    net::{IpAddr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs},
    sync::atomic::AtomicBool,
    thread,
    time::{Duration, Instant},
};

use kanga_ir::limits;
use tracing::info;

use super::{
    address::Interface,
    admission::{Acceptor, Answer, Greeted, Key},
    forming::{ATTEMPT_TIMEOUT, Settings, connect},
    network::TcpNetwork,
};
use crate::{
    error::{Error, PeerError},
    hosts::Hosts,
    interrupt,
    network::{blocking::Blocking, bootstrap::Bootstrap, interface::Network},
    stopwatch::{LONGEST_GAP, Stopwatch},
};

const LEADER: usize = 0;
const RETRY_EVERY: Duration = Duration::from_millis(20);
const LOOK_UP_EVERY: Duration = Duration::from_millis(500);
/// The others wait this much longer than the leader, which can say who is missing.
const HEAD_START: Duration = Duration::from_secs(3);

/// What the leader sends to all others in each round.
type Records = Result<Vec<Vec<u8>>, PeerError>;

/// It has no `Debug`, so that no log can print the secret.
pub struct Meeting<'a> {
    /// A host name or an IP address of position 0, then a colon and a port.
    pub address: &'a str,
    pub secret: &'a [u8],
    pub position: usize,
    pub size: usize,
    pub timeout: Duration,
}

pub struct TcpBootstrap {
    /// The leader has a connection to every other member, and each of those has only that one.
    star: TcpNetwork,
    position: usize,
    size: usize,
    timeout: Duration,
    /// The address of the interface through which this member has met the others.
    own_address: IpAddr,
}

impl Meeting<'_> {
    pub fn attend(&self) -> Result<TcpBootstrap, Error> {
        let position = self.position;
        Error::check_index("position", position, self.size)?;
        if self.size > limits::RANKS as usize {
            let cause = "group is larger than any that kanga can compile for";
            return Err(Error::BadBuffer { position, cause });
        }
        if self.secret.is_empty() {
            let cause = "secret is empty, so it would admit anybody";
            return Err(Error::BadBuffer { position, cause });
        }
        let addresses = self.resolve()?;
        let key = Key::new(self.secret, self.size);
        info!(
            position,
            size = self.size,
            address = self.address,
            "meeting at an address"
        );
        if position == LEADER {
            self.lead(&addresses, key)
        } else {
            self.follow(&addresses, &key)
        }
    }

    fn resolve(&self) -> Result<Vec<SocketAddr>, Error> {
        let addresses = self.look_up()?;
        if addresses.iter().any(|it| it.ip().is_unspecified()) {
            return Err(self.bad_address("stands for all interfaces: give that of one"));
        }
        if addresses.iter().any(|it| it.port() == 0) {
            return Err(self.bad_address("has the port 0, which the other members cannot find"));
        }
        Ok(addresses)
    }

    /// A scheduler may give the leader's name an address only once it has started. So the others
    /// ask again until the timeout, unless the text is no HOST:PORT at all.
    fn look_up(&self) -> Result<Vec<SocketAddr>, Error> {
        let start = Instant::now();
        loop {
            let error = match self.address.to_socket_addrs() {
                Ok(addresses) => return Ok(addresses.collect()),
                Err(error) => error,
            };
            let is_malformed = error.kind() == io::ErrorKind::InvalidInput;
            if is_malformed || self.position == LEADER || start.elapsed() >= self.timeout {
                return Err(self.bad_address(&format!("is no known HOST:PORT ({error})")));
            }
            interrupt::check(self.position)?;
            thread::sleep(LOOK_UP_EVERY);
        }
    }

    fn bad_address(&self, cause: &str) -> Error {
        Error::Rendezvous(format!("the address {:?} {cause}", self.address))
    }

    fn lead(&self, addresses: &[SocketAddr], key: Key) -> Result<TcpBootstrap, Error> {
        let listen = || -> io::Result<(IpAddr, TcpListener)> {
            let listener = TcpListener::bind(addresses)?;
            listener.set_nonblocking(true)?;
            Ok((listener.local_addr()?.ip(), listener))
        };
        let (own_address, listener) = listen().map_err(|error| {
            let address = self.address;
            Error::Rendezvous(format!("position 0 cannot listen at {address}: {error}"))
        })?;
        let acceptor = Acceptor {
            listener,
            position: LEADER,
            key,
            expected: (1..self.size).collect(),
            is_cancelled: AtomicBool::new(false),
        };
        let mut streams = vec![];
        let accepted = acceptor.accept_all(&mut streams, self.timeout);
        drop(acceptor);
        let present: Vec<usize> = streams.iter().map(|(peer, _)| *peer).collect();
        let mut bootstrap = self.bootstrap(streams, own_address)?;
        match accepted {
            Ok(()) => Ok(bootstrap),
            Err(error) => Err(bootstrap.tell_of(error, present)),
        }
    }

    fn follow(&self, addresses: &[SocketAddr], key: &Key) -> Result<TcpBootstrap, Error> {
        let Meeting {
            position, address, ..
        } = *self;
        let stream = self.reach_leader(addresses)?;
        let cannot_greet = Error::cannot(position, "greet position 0");
        let own_address = stream.local_addr().map_err(&cannot_greet)?.ip();
        let greeted = Greeted::new(stream, position, key).map_err(cannot_greet)?;
        match greeted.wait_for_answer(self.timeout)? {
            Answer::Admitted(stream) => self.bootstrap(vec![(LEADER, stream)], own_address),
            Answer::Refused => Err(Error::Rendezvous(format!(
                "position {position} was not admitted at {address}: either its secret or its size is \
                 not that of position 0, or its position is taken, or another program listens there"
            ))),
            Answer::Silence => Err(Error::NotJoined {
                position: LEADER,
                timeout: self.timeout,
                advice: format!(": the program that listens at {address} does not answer"),
            }),
        }
    }

    /// The leader may not have started yet, so this tries until the timeout.
    fn reach_leader(&self, addresses: &[SocketAddr]) -> Result<TcpStream, Error> {
        let mut stopwatch = Stopwatch::start();
        // The stopwatch takes a long attempt for a stopped process, so those are counted apart.
        let mut blocked = Duration::ZERO;
        let mut last_cause = String::new();
        for address in addresses.iter().cycle() {
            let attempt_timeout = self.timeout.clamp(RETRY_EVERY, ATTEMPT_TIMEOUT);
            let start = Instant::now();
            match TcpStream::connect_timeout(address, attempt_timeout) {
                // On one host, a socket that happens to get the leader's port connects to itself.
                Ok(stream) if stream.local_addr().is_ok_and(|own| own == *address) => {}
                Ok(stream) => return Ok(stream),
                Err(error) => last_cause = error.to_string(),
            }
            blocked += start
                .elapsed()
                .min(attempt_timeout)
                .saturating_sub(LONGEST_GAP);
            if stopwatch.elapsed() + blocked >= self.timeout {
                break;
            }
            interrupt::check(self.position)?;
            thread::sleep(RETRY_EVERY);
        }
        Err(Error::NotJoined {
            position: LEADER,
            timeout: self.timeout,
            advice: format!(": it cannot be reached at {} ({last_cause})", self.address),
        })
    }

    fn bootstrap(
        &self,
        streams: Vec<(usize, TcpStream)>,
        own_address: IpAddr,
    ) -> Result<TcpBootstrap, Error> {
        let star = TcpNetwork::new(self.size, streams);
        Ok(TcpBootstrap {
            star: star.map_err(Error::cannot(self.position, "set up its connections"))?,
            position: self.position,
            size: self.size,
            timeout: self.timeout,
            own_address,
        })
    }
}

impl TcpBootstrap {
    fn blocking(&mut self) -> Blocking<'_> {
        let grace = if self.position == LEADER {
            Duration::ZERO
        } else {
            HEAD_START
        };
        Blocking {
            network: &mut self.star,
            position: self.position,
            timeout: self.timeout,
            grace,
        }
    }

    fn collect_and_pass_on(&mut self, own_record: &[u8]) -> Result<Vec<Vec<u8>>, Error> {
        let size = self.size;
        let mut star = self.blocking();
        let mut records = vec![vec![]; size];
        records[LEADER] = own_record.to_vec();
        for (peer, record) in records.iter_mut().enumerate().skip(1) {
            star.receive(peer, record)?;
        }
        let message = encode(&Ok(records.clone()));
        for peer in 1..size {
            star.send(peer, &message)?;
        }
        star.flush()?;
        Ok(records)
    }

    fn send_and_get_all(&mut self, own_record: &[u8]) -> Result<Vec<Vec<u8>>, Error> {
        let mut star = self.blocking();
        let mut message = vec![];
        // If the leader has left, it has first said why, and that can still be read.
        let sent = star.send(LEADER, own_record);
        star.receive(LEADER, &mut message)?;
        let records: Records =
            postcard::from_bytes(&message).or(Err(Error::Garbled { position: LEADER }))?;
        let records = records.map_err(Error::Relayed)?;
        sent.map(|()| records)
    }

    /// Passes the leader's error on to `peers`, and returns it.
    fn tell_of(&mut self, error: Error, peers: impl IntoIterator<Item = usize>) -> Error {
        let message = encode(&Err(error.for_peers()));
        for peer in peers {
            // A peer that cannot be told has an error of its own.
            let _ = self.blocking().send(peer, &message);
        }
        error
    }
}

impl Bootstrap for TcpBootstrap {
    fn position(&self) -> usize {
        self.position
    }

    fn all_gather(&mut self, record: &[u8]) -> Result<Vec<Vec<u8>>, Error> {
        if self.position != LEADER {
            return self.send_and_get_all(record);
        }
        let records = self.collect_and_pass_on(record);
        records.map_err(|error| self.tell_of(error, 1..self.size))
    }

    fn connect(&mut self, hosts: &Hosts) -> Result<Option<Box<dyn Network>>, Error> {
        let settings = Settings {
            interface: Interface::WithAddress(self.own_address),
            timeout: self.timeout,
        };
        connect(self, hosts, &settings)
    }
}

fn encode(records: &Records) -> Vec<u8> {
    postcard::to_allocvec(records).expect("records are plain data")
}
