//! Which positions of a group share a host, and what joins the hosts.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// What has been measured of the network between two hosts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    /// The time for which sending a small message keeps its sender busy.
    pub message_nanoseconds: u64,
    /// The rest of the time until it has arrived.
    pub latency_nanoseconds: u64,
    pub bytes_per_second: u64,
}

/// The host of each position. Hosts are numbered in the order in which they first appear.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hosts {
    of_position: Vec<usize>,
    /// The first position on each host. It speaks for its host in the checks between hosts.
    leaders: Vec<usize>,
    /// It is only measured where it can change a schedule. All members have the same.
    pub link: Option<Link>,
}

impl Hosts {
    pub fn single(size: usize) -> Hosts {
        Hosts {
            of_position: vec![0; size],
            leaders: vec![0],
            link: None,
        }
    }

    /// Takes the name of each position's host.
    pub fn from_names<'a>(names: impl Iterator<Item = &'a str>) -> Hosts {
        let mut numbers = FxHashMap::default();
        let mut of_position = vec![];
        let mut leaders = vec![];
        for (position, name) in names.enumerate() {
            let number = *numbers.entry(name).or_insert(leaders.len());
            if number == leaders.len() {
                leaders.push(position);
            }
            of_position.push(number);
        }
        Hosts {
            of_position,
            leaders,
            link: None,
        }
    }

    /// Returns the host of each position.
    #[inline]
    pub fn by_position(&self) -> &[usize] {
        &self.of_position
    }

    /// Returns the number of hosts.
    #[inline]
    pub fn count(&self) -> usize {
        self.leaders.len()
    }

    /// Returns the positions on the host of `position`, itself included.
    pub(crate) fn local_to(&self, position: usize) -> Vec<usize> {
        let host = self.of_position[position];
        (0..self.of_position.len())
            .filter(|&other| self.of_position[other] == host)
            .collect()
    }

    /// Returns the positions on all other hosts.
    pub(crate) fn remote_from(&self, position: usize) -> Vec<usize> {
        let host = self.of_position[position];
        (0..self.of_position.len())
            .filter(|&other| self.of_position[other] != host)
            .collect()
    }

    /// Returns the leader of the host that is `distance` hosts after that of `position`, in a ring.
    pub(crate) fn leader_after(&self, position: usize, distance: usize) -> usize {
        self.leaders[(self.of_position[position] + distance) % self.count()]
    }

    /// Returns the leader of the host that is `distance` hosts before that of `position`.
    pub(crate) fn leader_before(&self, position: usize, distance: usize) -> usize {
        self.leader_after(position, self.count() - distance)
    }
}
