//! Connects every pair of ranks that lie on different hosts.
//!
//! Each rank listens, and publishes its address and a random secret through the bootstrap. Of each
//! pair, the later position connects to the earlier one, and is [admitted](super::admission) with that
//! one's secret. Listening ends once the group has formed.

use std::{
    fmt::Display,
    io::{self, ErrorKind},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use serde::{Deserialize, Serialize};
use tracing::{debug, info};

use super::{
    address::{self, Interface},
    admission::{Acceptor, Answer, Greeted, Key, Streams},
    network::TcpNetwork,
};
use crate::{
    error::{Error, PeerError},
    hosts::Hosts,
    interrupt,
    network::{
        bootstrap::{Bootstrap, all_gather, fail_together},
        interface::Network,
    },
};

type Secret = [u8; 16];

/// One attempt to connect blocks, so this is also how long Ctrl-C can take.
pub(super) const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(3);
/// The peer is known to be listening, so a silence as long as this means that there is no route.
const MAX_ATTEMPTS: u32 = 10;

pub struct Settings<'a> {
    pub interface: Interface<'a>,
    pub timeout: Duration,
}

/// It has no `Debug`, so that no log can print the secret.
#[derive(Clone, Serialize, Deserialize)]
struct Endpoint {
    address: SocketAddr,
    secret: Secret,
}

/// Does the work of [`Bootstrap::connect`]. A group on one host opens no socket.
pub fn connect(
    bootstrap: &mut dyn Bootstrap,
    hosts: &Hosts,
    settings: &Settings,
) -> Result<Option<Box<dyn Network>>, Error> {
    if hosts.count() == 1 {
        return Ok(None);
    }
    let position = bootstrap.position();
    let (listener, endpoints) = publish_endpoint(bootstrap, settings)?;
    let (earlier, later): (Vec<usize>, Vec<usize>) = hosts
        .remote_from(position)
        .into_iter()
        .partition(|&peer| peer < position);
    info!(
        position,
        address = %endpoints[position].address,
        interface = ?settings.interface,
        "listening for the members on other hosts"
    );
    let acceptor = Acceptor {
        listener,
        position,
        key: Key::new(&endpoints[position].secret, endpoints.len()),
        expected: later,
        is_cancelled: AtomicBool::new(false),
    };

    // A second thread accepts, so that the listener's backlog cannot fill while this one connects.
    let streams = thread::scope(|scope| {
        let accepting = scope.spawn(|| {
            let mut accepted = vec![];
            acceptor.accept_all(&mut accepted, settings.timeout)?;
            Ok(accepted)
        });
        let connected = connect_to_all(position, &earlier, &endpoints, settings.timeout);
        let connected = fail_together(bootstrap, connected);
        acceptor.is_cancelled.store(connected.is_err(), Relaxed);
        let accepted = accepting.join().unwrap_or(Err(Error::Bug));
        connected.map(|connected| (connected, accepted))
    });
    let (mut streams, accepted) = streams?;
    let network = accepted.and_then(|accepted| {
        streams.extend(accepted);
        let network = TcpNetwork::new(endpoints.len(), streams);
        network.map_err(Error::cannot(position, "set up its connections"))
    });
    let network = fail_together(bootstrap, network)?;
    let peers = earlier.len() + acceptor.expected.len();
    info!(
        position,
        peers, "connected to the members on other hosts through TCP"
    );
    Ok(Some(Box::new(network)))
}

/// Starts to listen, and returns the endpoints of all members.
fn publish_endpoint(
    bootstrap: &mut dyn Bootstrap,
    settings: &Settings,
) -> Result<(TcpListener, Vec<Endpoint>), Error> {
    let position = bootstrap.position();
    let listening = listen(settings).map_err(Error::cannot(position, "listen for other hosts"));
    let ours: Result<Endpoint, PeerError> = match &listening {
        Ok((_, endpoint)) => Ok(endpoint.clone()),
        Err(error) => Err(error.for_peers()),
    };
    let endpoints = all_gather(bootstrap, &ours)?;
    let (listener, _) = listening?;
    let endpoints: Result<Vec<Endpoint>, PeerError> = endpoints.into_iter().collect();
    Ok((listener, endpoints.map_err(Error::Relayed)?))
}

fn listen(settings: &Settings) -> io::Result<(TcpListener, Endpoint)> {
    let listener = address::listen(settings.interface)?;
    listener.set_nonblocking(true)?;
    let mut secret = Secret::default();
    getrandom::fill(&mut secret)?;
    let address = listener.local_addr()?;
    Ok((listener, Endpoint { address, secret }))
}

fn connect_to_all(
    position: usize,
    peers: &[usize],
    endpoints: &[Endpoint],
    timeout: Duration,
) -> Result<Streams, Error> {
    let mut greeted = vec![];
    for &peer in peers {
        greeted.push((peer, greet(position, peer, endpoints)?));
    }
    let mut streams = vec![];
    for (peer, greeted) in greeted {
        match greeted.wait_for_answer(timeout)? {
            Answer::Admitted(stream) => streams.push((peer, stream)),
            Answer::Refused => {
                let cause = "another program answers there";
                return Err(unreachable_peer(position, peer, endpoints, cause));
            }
            Answer::Silence => {
                return Err(Error::Silent {
                    position: peer,
                    timeout,
                });
            }
        }
    }
    Ok(streams)
}

fn greet(position: usize, peer: usize, endpoints: &[Endpoint]) -> Result<Greeted, Error> {
    let Endpoint { address, secret } = &endpoints[peer];
    let key = Key::new(secret, endpoints.len());
    let mut attempts = 1;
    loop {
        debug!(position, peer, %address, attempts, "connecting");
        let stream = TcpStream::connect_timeout(address, ATTEMPT_TIMEOUT);
        match stream.and_then(|stream| Greeted::new(stream, position, &key)) {
            Ok(greeted) => return Ok(greeted),
            Err(error) if error.kind() == ErrorKind::TimedOut && attempts < MAX_ATTEMPTS => {
                interrupt::check(position)?;
                attempts += 1;
            }
            Err(error) => return Err(unreachable_peer(position, peer, endpoints, error)),
        }
    }
}

fn unreachable_peer(
    position: usize,
    peer: usize,
    endpoints: &[Endpoint],
    cause: impl Display,
) -> Error {
    Error::Rendezvous(format!(
        "position {position} cannot reach position {peer} at {}: {cause}. \
         Name a network interface that all hosts can reach",
        endpoints[peer].address
    ))
}
