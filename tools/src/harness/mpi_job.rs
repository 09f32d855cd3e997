//! Runs the ranks in an MPI job.
//!
//! Rank 0 alone reads files, judges and prints. It sends the others the schedule and their tasks,
//! and they send their outcomes back.

use std::{io::IoSlice, thread, time::Duration};

use kanga_cpu::{
    Bootstrap, Connection, DEFAULT_TIMEOUT, Error, Group, Hosts, JoinSettings, Lowered, Members,
    Network, all_gather, fail_together,
    mpi::{self, MpiBootstrap},
    system,
};
use kanga_ir::{Collective, Proved, Schedule, json, prove::prove_import};
use serde::{Deserialize, Serialize};

use super::{
    task::{self, Agreement, Outcome, Task},
    test_run::TestRun,
};

/// MPI cannot send 2 GiB at once, so longer data goes in parts of this size.
const PART_BYTES: usize = 16 << 20;

/// One rank's end of the job. When rank 0 drops its own, the others end.
pub struct MpiJob {
    bootstrap: MpiBootstrap,
    network: Box<dyn Network>,
    hosts: Hosts,
    /// At rank 0, this is the schedule that the others hold.
    sent_schedule: Option<Box<Proved>>,
}

/// Two more messages follow an order: the schedule, which is empty if it is unchanged, and the input.
#[derive(Serialize, Deserialize)]
struct Order<T> {
    collective: usize,
    group: usize,
    task: T,
}

impl MpiJob {
    /// Returns at once at rank 0. The others do their tasks until it drops the job, and get `None`.
    pub fn join() -> Result<Option<MpiJob>, Error> {
        let mut bootstrap = mpi::split_world(0)?;
        let names: Vec<String> = all_gather(&mut bootstrap, &system::host_name())?;
        let hosts = Hosts::from_names(names.iter().map(String::as_str));
        let network = bootstrap.connect(&hosts)?;
        let mut job = MpiJob {
            bootstrap,
            network: network.expect("MPI gives a network even on one host"),
            hosts,
            sent_schedule: None,
        };
        if job.bootstrap.position() == 0 {
            return Ok(Some(job));
        }
        job.follow()?;
        Ok(None)
    }

    pub fn hosts(&self) -> &Hosts {
        &self.hosts
    }

    pub fn size(&self) -> usize {
        self.hosts.by_position().len()
    }

    /// Says whose programs this process needs.
    pub fn members_to_lower(&self) -> Members {
        Members::needed_by(self.bootstrap.position(), self.hosts.by_position())
    }

    pub(super) fn run(
        &mut self,
        run: &TestRun,
        lowered: &Lowered,
        tasks: &[Task],
    ) -> Result<Vec<Outcome>, Error> {
        let mut schedule = vec![];
        if self.sent_schedule.as_deref() != Some(run.proved) {
            json::write(run.proved, &mut schedule).expect("a vector takes any bytes");
            self.sent_schedule = Some(Box::new(run.proved.clone()));
        }
        for (peer, task) in tasks.iter().enumerate().skip(1) {
            let order = Order {
                collective: run.collective,
                group: run.group,
                task,
            };
            self.send(peer, &serde_json::to_vec(&order).expect("it is plain data"))?;
            self.send(peer, &schedule)?;
            self.send(peer, &task.input)?;
        }
        let collective = &run.proved.collectives[run.collective];
        // Every outcome is received, even after an error, so that the others can go on.
        let mut outcomes = vec![self.take_part(collective, lowered, &tasks[0])];
        for peer in 1..tasks.len() {
            let head = self.receive(peer)?;
            outcomes.push(task::decode(peer, &head, &self.receive(peer)?));
        }
        outcomes.into_iter().collect()
    }

    /// Carries out orders until an empty one comes.
    fn follow(&mut self) -> Result<(), Error> {
        let garbled = || Error::Garbled { position: 0 };
        let mut proved = None;
        loop {
            let order = self.receive(0)?;
            if order.is_empty() {
                return Ok(());
            }
            let mut order: Order<Task> = serde_json::from_slice(&order).map_err(|_| garbled())?;
            let schedule = self.receive(0)?;
            order.task.input = self.receive(0)?.into();
            if !schedule.is_empty() {
                let schedule = Schedule::read(&schedule).map_err(|_| garbled())?;
                // Rank 0 has already judged its size, and whether its ranks may disagree.
                proved = prove_import(schedule, u64::MAX, &mut |_| {}).ok();
            }
            let proved = proved.as_ref().ok_or_else(garbled)?;
            let group = Group::find(proved, order.collective, order.group)?;
            let members = self.members_to_lower();
            let lowered = Lowered::for_members(proved, order.collective, order.group, members)?;
            let outcome = self.take_part(group.collective, &lowered, &order.task);
            let (head, buffer) = task::encode(&outcome);
            self.send(0, &head)?;
            self.send(0, buffer)?;
        }
    }

    fn take_part(
        &mut self,
        collective: &Collective,
        lowered: &Lowered,
        task: &Task,
    ) -> Result<Outcome, Error> {
        let settings = JoinSettings::on_this_host(lowered.memory(), DEFAULT_TIMEOUT);
        let connection = Connection::join(&mut self.bootstrap, &settings)?;
        task.run(connection, collective, lowered, &mut self.bootstrap)
    }

    /// Sends whole parts, and then a shorter one that may be empty.
    fn send(&mut self, peer: usize, bytes: &[u8]) -> Result<(), Error> {
        let (whole_parts, last_part) = bytes.as_chunks::<PART_BYTES>();
        for part in whole_parts.iter().map(|part| &part[..]).chain([last_part]) {
            self.network.send(peer, &[IoSlice::new(part)])?;
            while !self.network.is_flushed()? {
                thread::yield_now();
            }
        }
        Ok(())
    }

    fn receive(&mut self, peer: usize) -> Result<Vec<u8>, Error> {
        let (mut bytes, mut part) = (vec![], vec![]);
        loop {
            // The wait for an order lasts while rank 0 compiles and judges, so it leaves the core free.
            while !self.network.receive(peer, &mut part)? {
                thread::sleep(Duration::from_micros(50));
            }
            bytes.extend_from_slice(&part);
            if part.len() < PART_BYTES {
                return Ok(bytes);
            }
        }
    }
}

impl Drop for MpiJob {
    fn drop(&mut self) {
        if self.bootstrap.position() == 0 {
            for peer in 1..self.size() {
                // If the network has failed, the launcher ends the others.
                let _ = self.send(peer, &[]);
            }
        }
    }
}

/// Rank 0 decides for all.
impl Agreement for MpiBootstrap {
    fn agree(&mut self, proposal: Result<usize, Error>) -> Result<usize, Error> {
        let proposal = fail_together(self, proposal)?;
        Ok(all_gather(self, &proposal)?[0])
    }
}
