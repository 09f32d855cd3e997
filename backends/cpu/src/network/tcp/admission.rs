//! Tells the members of a job from strangers, by a secret that both ends of a connection know.
//!
//! The end that connects sends a greeting: its position, a random number, and an HMAC (RFC 2104) of
//! both. The listener answers a right greeting with another HMAC, and closes any other connection
//! unanswered. So each end knows that the other has the secret, and the secret itself is never sent.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::{TcpListener, TcpStream},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use hmac::{Hmac, Mac};
use sha2::Sha256;
use tracing::debug;

use crate::{error::Error, interrupt, stopwatch::Stopwatch, system};

const POSITION_BYTES: usize = 8;
/// A claim is a position and a random number.
const CLAIM_BYTES: usize = POSITION_BYTES + 16;
const PROOF_BYTES: usize = 32;

const POLL_EVERY: Duration = Duration::from_micros(500);
const LOOK_FOR_INTERRUPTS_EVERY: Duration = Duration::from_millis(20);
/// Strangers that connect and say nothing must not use up this process's file descriptors.
const MAX_STRANGERS: usize = 64;

/// Each connection comes with the position of its peer.
pub(super) type Streams = Vec<(usize, TcpStream)>;

#[derive(Clone)]
pub(super) struct Key(Hmac<Sha256>);

#[derive(Clone, Copy)]
enum Speaker {
    Greeter,
    Listener,
}

impl Key {
    /// Members that disagree on the `size` of their group get different keys.
    pub fn new(secret: &[u8], size: usize) -> Key {
        let hmac = Hmac::new_from_slice(secret).expect("a key may have any length");
        Key(Mac::chain_update(hmac, (size as u64).to_le_bytes()))
    }

    fn proof(&self, speaker: Speaker, claim: &[u8]) -> Hmac<Sha256> {
        let hmac = self.0.clone().chain_update([speaker as u8]);
        hmac.chain_update(claim)
    }
}

/// A connection whose listener has yet to answer.
pub(super) struct Greeted {
    stream: TcpStream,
    position: usize,
    expected_answer: Hmac<Sha256>,
}

pub(super) enum Answer {
    /// The listener has shown that it has the key.
    Admitted(TcpStream),
    Refused,
    /// The timeout has passed.
    Silence,
}

impl Greeted {
    /// Greets the listener as the member at `position`.
    pub fn new(mut stream: TcpStream, position: usize, key: &Key) -> io::Result<Greeted> {
        let mut claim = [0; CLAIM_BYTES];
        claim[..POSITION_BYTES].copy_from_slice(&(position as u64).to_le_bytes());
        getrandom::fill(&mut claim[POSITION_BYTES..])?;
        let proof = key.proof(Speaker::Greeter, &claim).finalize().into_bytes();
        stream.write_all(&[&claim[..], &proof].concat())?;
        stream.set_nonblocking(true)?;
        Ok(Greeted {
            stream,
            position,
            expected_answer: key.proof(Speaker::Listener, &claim),
        })
    }

    pub fn wait_for_answer(self, timeout: Duration) -> Result<Answer, Error> {
        let mut answer = vec![];
        let mut stopwatch = Stopwatch::start();
        while !read_on(&self.stream, &mut answer, PROOF_BYTES) {
            if stopwatch.elapsed() >= timeout {
                return Ok(Answer::Silence);
            }
            interrupt::check(self.position)?;
            let writable = std::iter::empty();
            system::sleep_until_ready(Some(&self.stream), writable, LOOK_FOR_INTERRUPTS_EVERY);
        }
        match self.expected_answer.verify_slice(&answer) {
            Ok(()) => Ok(Answer::Admitted(self.stream)),
            Err(_) => Ok(Answer::Refused),
        }
    }
}

pub(super) struct Acceptor {
    /// It must not block.
    pub listener: TcpListener,
    pub position: usize,
    pub key: Key,
    /// The positions that will connect, in rising order.
    pub expected: Vec<usize>,
    pub is_cancelled: AtomicBool,
}

/// A connection that has not shown yet whether it belongs to the job.
struct Stranger {
    stream: TcpStream,
    greeting: Vec<u8>,
}

impl Acceptor {
    /// Adds the expected members to `streams`. After an error, that has those which did come.
    pub fn accept_all(&self, streams: &mut Streams, timeout: Duration) -> Result<(), Error> {
        let position = self.position;
        let mut missing = self.expected.clone();
        let mut strangers = vec![];
        let mut stopwatch = Stopwatch::start();
        while let Some(&first_missing) = missing.first() {
            if stopwatch.elapsed() >= timeout || self.is_cancelled.load(Relaxed) {
                return Err(Error::NotJoined {
                    position: first_missing,
                    timeout,
                    advice: String::new(),
                });
            }
            interrupt::check(position)?;
            match self.accept()? {
                Some(stranger) => strangers.push(stranger),
                None => thread::sleep(POLL_EVERY),
            }
            if strangers.len() > missing.len() + MAX_STRANGERS {
                strangers.remove(0);
            }
            for mut stranger in strangers.extract_if(.., Stranger::is_done_greeting) {
                let address = stranger.stream.peer_addr();
                let from = address.ok().map(tracing::field::display);
                match self.admit(&mut stranger, &mut missing) {
                    Some(peer) => {
                        debug!(position, peer, from, "accepted a connection");
                        streams.push((peer, stranger.stream));
                    }
                    None => debug!(position, from, "closed a connection that lacks the secret"),
                }
            }
        }
        Ok(())
    }

    fn accept(&self) -> Result<Option<Stranger>, Error> {
        let refused = Error::cannot(self.position, "accept a connection");
        let stream = match self.listener.accept() {
            Ok((stream, _)) => stream,
            Err(error) => {
                return match error.kind() {
                    ErrorKind::WouldBlock | ErrorKind::ConnectionAborted => Ok(None),
                    _ => Err(refused(error)),
                };
            }
        };
        stream.set_nonblocking(true).map_err(refused)?;
        let greeting = vec![];
        Ok(Some(Stranger { stream, greeting }))
    }

    /// Answers a member that is still missing, and returns its position.
    fn admit(&self, stranger: &mut Stranger, missing: &mut Vec<usize>) -> Option<usize> {
        let (claim, proof) = stranger.greeting.split_at_checked(CLAIM_BYTES)?;
        let expected_proof = self.key.proof(Speaker::Greeter, claim);
        expected_proof.verify_slice(proof).ok()?;
        let peer = u64::from_le_bytes(*claim.first_chunk()?) as usize;
        let index = missing.binary_search(&peer).ok()?;
        let answer = self.key.proof(Speaker::Listener, claim).finalize();
        stranger.stream.write_all(&answer.into_bytes()).ok()?;
        Some(missing.remove(index))
    }
}

impl Stranger {
    fn is_done_greeting(&mut self) -> bool {
        read_on(&self.stream, &mut self.greeting, CLAIM_BYTES + PROOF_BYTES)
    }
}

/// Appends what has arrived, and says whether `bytes` has its `length` or the connection has ended.
fn read_on(stream: &TcpStream, bytes: &mut Vec<u8>, length: usize) -> bool {
    let rest = (length - bytes.len()) as u64;
    match stream.take(rest).read_to_end(bytes) {
        Ok(_) => true,
        Err(error) => error.kind() != ErrorKind::WouldBlock,
    }
}
