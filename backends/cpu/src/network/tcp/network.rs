//! A [`Network`] with one TCP connection to each peer on another host.

use std::{
    io::{self, IoSlice},
    net::TcpStream,
    thread,
    time::Duration,
};

use super::stream::MessageStream;
use crate::{
    backoff::Polling,
    error::Error,
    network::{interface::Network, spare_buffers::SpareBuffers},
    stopwatch::Stopwatch,
    system,
};

/// A rank that leaves waits this long for its peers to take its last data, or the notice that says
/// why it has failed.
const FINISH_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct TcpNetwork {
    /// There is a stream for each position on another host.
    streams: Vec<Option<MessageStream>>,
    /// The peers whose streams have unsent messages.
    unflushed: Vec<usize>,
    spare_buffers: SpareBuffers,
}

impl TcpNetwork {
    pub fn new(size: usize, sockets: Vec<(usize, TcpStream)>) -> io::Result<TcpNetwork> {
        let mut streams: Vec<_> = (0..size).map(|_| None).collect();
        for (peer, socket) in sockets {
            streams[peer] = Some(MessageStream::new(socket)?);
        }
        Ok(TcpNetwork {
            streams,
            unflushed: vec![],
            spare_buffers: SpareBuffers::default(),
        })
    }

    fn stream(&mut self, peer: usize) -> &mut MessageStream {
        let stream = self.streams[peer].as_mut();
        stream.expect("messages only go to other hosts")
    }

    fn flush_all(&mut self) -> Result<(), Error> {
        for index in (0..self.unflushed.len()).rev() {
            let peer = self.unflushed[index];
            let is_flushed = self.stream(peer).flush();
            if !matches!(is_flushed, Ok(false)) {
                self.unflushed.remove(index);
            }
            is_flushed.map_err(lost(peer))?;
        }
        Ok(())
    }
}

impl Network for TcpNetwork {
    fn send(&mut self, peer: usize, parts: &[IoSlice]) -> Result<(), Error> {
        let is_flushed = self.stream(peer).send(parts).map_err(lost(peer))?;
        if !is_flushed && !self.unflushed.contains(&peer) {
            self.unflushed.push(peer);
        }
        Ok(())
    }

    fn receive(&mut self, peer: usize, message: &mut Vec<u8>) -> Result<bool, Error> {
        let stream = self.streams[peer].as_mut();
        let stream = stream.expect("messages only come from other hosts");
        let received = stream.receive(message, &mut self.spare_buffers);
        let has_arrived = received.map_err(lost(peer))?;
        if !has_arrived {
            // The peer may be waiting for the rest of a message before it answers.
            self.flush_all()?;
        }
        Ok(has_arrived)
    }

    fn recycle(&mut self, message: Vec<u8>) {
        self.spare_buffers.put(message);
    }

    fn is_flushed(&mut self) -> Result<bool, Error> {
        self.flush_all()?;
        Ok(self.unflushed.is_empty())
    }

    fn slowest_receiver(&self) -> Option<usize> {
        self.unflushed.first().copied()
    }

    fn progress(&mut self) -> Result<(), Error> {
        self.flush_all()
    }

    fn moves_by_itself(&self) -> bool {
        self.unflushed.is_empty()
    }

    fn polling(&self) -> Polling {
        Polling::Needless
    }

    fn sleep(&mut self, sender: Option<usize>, longest: Duration) -> Result<(), Error> {
        let socket_of = |peer: usize| self.streams[peer].as_ref().map(MessageStream::socket);
        let readable = sender.and_then(socket_of);
        let writable = self.unflushed.iter().filter_map(|&peer| socket_of(peer));
        if system::sleep_until_ready(readable, writable, longest) {
            return Ok(());
        }
        for peer in sender.into_iter().chain(self.unflushed.clone()) {
            self.stream(peer)
                .check_host_is_alive()
                .map_err(lost(peer))?;
        }
        Ok(())
    }

    /// Closing a socket that has unread input resets the connection, and that discards whatever the
    /// system has not delivered yet. So this waits until the peers' hosts have it all.
    fn finish_sending(&mut self) {
        let mut stopwatch = Stopwatch::start();
        let mut delivering: Vec<_> = self.streams.iter_mut().flatten().collect();
        loop {
            delivering.retain_mut(|stream| stream.is_still_delivering());
            if delivering.is_empty() || stopwatch.elapsed() >= FINISH_TIMEOUT {
                break;
            }
            thread::sleep(Duration::from_millis(1));
        }
        for stream in self.streams.iter_mut().flatten() {
            stream.close_output();
        }
    }
}

impl Drop for TcpNetwork {
    fn drop(&mut self) {
        self.finish_sending();
    }
}

fn lost(position: usize) -> impl Fn(io::Error) -> Error {
    move |error| Error::ConnectionLost {
        position,
        cause: error.to_string(),
    }
}
