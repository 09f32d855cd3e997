//! A network as strict as MPI may be: a send is not done until it has been received.

use std::{
    collections::VecDeque,
    io::IoSlice,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use kanga_cpu::{Error, MemorySize, Network, Polling};

/// There is a queue from each member to each.
#[derive(Clone)]
pub struct Queues(Arc<[Vec<Queue>]>);

type Queue = Mutex<VecDeque<Vec<u8>>>;

pub struct StrictNetwork {
    queues: Queues,
    position: usize,
    /// Messages of up to this size are done at once.
    eager_bytes: usize,
}

impl Queues {
    pub fn new(size: usize) -> Queues {
        let from_one = |_| (0..size).map(|_| Queue::default()).collect();
        Queues((0..size).map(from_one).collect())
    }

    pub fn network(&self, position: usize, eager_bytes: usize) -> StrictNetwork {
        StrictNetwork {
            queues: self.clone(),
            position,
            eager_bytes,
        }
    }
}

impl Network for StrictNetwork {
    fn send(&mut self, peer: usize, parts: &[IoSlice]) -> Result<(), Error> {
        let mut queue = self.queues.0[self.position][peer].lock().unwrap();
        queue.push_back(
            parts
                .iter()
                .map(|part| &part[..])
                .collect::<Vec<_>>()
                .concat(),
        );
        let under_way: usize = queue.iter().map(Vec::len).sum();
        let limit = 2 * MemorySize::DEFAULT.scratch_bytes;
        assert!(under_way <= limit, "a sender has run ahead");
        Ok(())
    }

    fn receive(&mut self, peer: usize, message: &mut Vec<u8>) -> Result<bool, Error> {
        let mut queue = self.queues.0[peer][self.position].lock().unwrap();
        let Some(next) = queue.pop_front() else {
            return Ok(false);
        };
        *message = next;
        Ok(true)
    }

    fn is_flushed(&mut self) -> Result<bool, Error> {
        Ok(self.slowest_receiver().is_none())
    }

    fn slowest_receiver(&self) -> Option<usize> {
        let is_pending = |message: &Vec<u8>| message.len() > self.eager_bytes;
        let mut queues = self.queues.0[self.position].iter();
        queues.position(|queue| queue.lock().unwrap().iter().any(is_pending))
    }

    fn progress(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn moves_by_itself(&self) -> bool {
        true
    }

    fn polling(&self) -> Polling {
        Polling::ForTheWait
    }

    fn sleep(&mut self, _sender: Option<usize>, longest: Duration) -> Result<(), Error> {
        thread::sleep(longest);
        Ok(())
    }

    fn finish_sending(&mut self) {}
}
