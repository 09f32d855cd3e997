//! Messages on one TCP connection. Each is its length as four bytes, and then its contents.
#![allow(unsafe_code)]

use std::{
    collections::VecDeque,
    io::{self, BufRead, BufReader, ErrorKind, IoSlice},
    mem,
    net::{Shutdown, TcpStream},
    time::Duration,
};

use socket2::{SockRef, TcpKeepalive};

use crate::{network::spare_buffers::SpareBuffers, system};

const LENGTH_BYTES: usize = size_of::<u32>();
/// A message of up to this size arrives with its length, in one system call.
const READ_AHEAD_BYTES: usize = 8 << 10;
/// A system call takes at most 1,024 parts.
const MAX_PARTS: usize = 1000;

/// A host that dies sends no word, so one that has not answered for this long is given up. The system
/// of a process that is only stopped or late still answers.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const PROBE_EVERY: Duration = Duration::from_secs(10);
const PROBES: u32 = 4;

/// A connection on which neither sending nor receiving ever blocks.
pub(super) struct MessageStream {
    reader: BufReader<TcpStream>,
    /// The bytes that the socket has not taken yet.
    unsent: VecDeque<u8>,
    /// The length and the contents of the message that is arriving, as far as they have come.
    length: Vec<u8>,
    contents: Vec<u8>,
}

impl MessageStream {
    pub fn new(socket: TcpStream) -> io::Result<MessageStream> {
        socket.set_nonblocking(true)?;
        socket.set_nodelay(true)?;
        let keepalive = TcpKeepalive::new()
            .with_time(LONGEST_SILENCE - PROBES * PROBE_EVERY)
            .with_interval(PROBE_EVERY)
            .with_retries(PROBES);
        SockRef::from(&socket).set_tcp_keepalive(&keepalive)?;
        Ok(MessageStream {
            reader: BufReader::with_capacity(READ_AHEAD_BYTES, socket),
            unsent: VecDeque::new(),
            length: vec![],
            contents: vec![],
        })
    }

    pub fn socket(&self) -> &TcpStream {
        self.reader.get_ref()
    }

    /// Sends a message straight from its parts, and says whether the socket has taken everything.
    pub fn send(&mut self, parts: &[IoSlice]) -> io::Result<bool> {
        let length: usize = parts.iter().map(|part| part.len()).sum();
        let length = (length as u32).to_le_bytes();
        let mut framed = [&[IoSlice::new(&length)], parts].concat();
        let mut rest = &mut framed[..];
        if self.flush()? {
            while !rest.is_empty()
                && let Some(bytes) = write(self.socket(), &rest[..rest.len().min(MAX_PARTS)])?
            {
                IoSlice::advance_slices(&mut rest, bytes);
            }
        }
        for part in rest {
            self.unsent.extend(&part[..]);
        }
        Ok(self.unsent.is_empty())
    }

    /// Gives the socket as much as it takes, and says whether that was everything.
    pub fn flush(&mut self) -> io::Result<bool> {
        while !self.unsent.is_empty() {
            let (front, back) = self.unsent.as_slices();
            let Some(bytes) = write(self.socket(), &[front, back].map(IoSlice::new))? else {
                return Ok(false);
            };
            self.unsent.drain(..bytes);
        }
        Ok(true)
    }

    /// Replaces `message` with the next one, if all of that has arrived.
    pub fn receive(
        &mut self,
        message: &mut Vec<u8>,
        spare_buffers: &mut SpareBuffers,
    ) -> io::Result<bool> {
        if !read_up_to(&mut self.reader, &mut self.length, LENGTH_BYTES)? {
            return Ok(false);
        }
        let length = self.length[..].try_into().expect("it has four bytes");
        let length = u32::from_le_bytes(length) as usize;
        if self.contents.capacity() == 0 {
            self.contents = spare_buffers.take(length);
        }
        if !read_up_to(&mut self.reader, &mut self.contents, length)? {
            return Ok(false);
        }
        spare_buffers.put(mem::replace(message, mem::take(&mut self.contents)));
        self.length.clear();
        Ok(true)
    }

    /// The system probes only an idle connection. One with data under way would be tried for a
    /// quarter of an hour, so this ends it sooner.
    pub fn check_host_is_alive(&self) -> io::Result<()> {
        if system::unanswered_for(self.socket()) < LONGEST_SILENCE {
            return Ok(());
        }
        let cause = format!("its host has not answered for {LONGEST_SILENCE:?}");
        Err(io::Error::new(ErrorKind::TimedOut, cause))
    }

    /// Says whether the connection is alive and has yet to deliver some of what was sent.
    ///
    /// It throws away what has arrived, so that a peer which is still sending can go on to read.
    pub fn is_still_delivering(&mut self) -> bool {
        let is_open = match io::copy(&mut self.reader, &mut io::sink()) {
            Err(error) => error.kind() == ErrorKind::WouldBlock,
            // The peer has closed its output, which it does only when it wants no more.
            Ok(_) => false,
        };
        match self.flush() {
            Ok(is_flushed) => {
                is_open && (!is_flushed || system::has_unacknowledged_bytes(self.socket()))
            }
            Err(_) => false,
        }
    }

    /// Tells the peer that nothing more will come.
    pub fn close_output(&mut self) {
        // This only fails if the connection has ended already.
        let _ = self.socket().shutdown(Shutdown::Write);
    }
}

/// Returns how many bytes the socket has taken, or `None` if it is full.
fn write(socket: &TcpStream, parts: &[IoSlice]) -> io::Result<Option<usize>> {
    let socket = SockRef::from(socket);
    unless_it_would_block(socket.send_vectored_with_flags(parts, system::SEND_WITHOUT_SIGPIPE))
}

/// Appends what has arrived to `bytes`, and says whether it has reached `length`.
fn read_up_to(
    reader: &mut BufReader<TcpStream>,
    bytes: &mut Vec<u8>,
    length: usize,
) -> io::Result<bool> {
    bytes.try_reserve_exact(length - bytes.len())?;
    while bytes.len() < length {
        match unless_it_would_block(read_once(reader, bytes, length - bytes.len()))? {
            None => return Ok(false),
            Some(0) => {
                let cause = "its process has ended or has left the group";
                return Err(io::Error::new(ErrorKind::UnexpectedEof, cause));
            }
            Some(_) => {}
        }
    }
    Ok(true)
}

/// Appends up to `most` bytes, for which `bytes` has room. A long read goes round the reader's buffer.
fn read_once(
    reader: &mut BufReader<TcpStream>,
    bytes: &mut Vec<u8>,
    most: usize,
) -> io::Result<usize> {
    if most >= READ_AHEAD_BYTES && reader.buffer().is_empty() {
        let socket = SockRef::from(reader.get_ref());
        let count = socket.recv(&mut bytes.spare_capacity_mut()[..most])?;
        // SAFETY: the system has written so many of the spare bytes.
        unsafe { bytes.set_len(bytes.len() + count) };
        return Ok(count);
    }
    let available = reader.fill_buf()?;
    let count = available.len().min(most);
    bytes.extend_from_slice(&available[..count]);
    reader.consume(count);
    Ok(count)
}

fn unless_it_would_block(outcome: io::Result<usize>) -> io::Result<Option<usize>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        outcome => outcome.map(Some),
    }
}
