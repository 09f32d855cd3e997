//! Makes the inputs of a test run, starts its ranks, and judges their outputs.

use std::time::Duration;

use bytemuck::cast_slice;
use kanga_cpu::{
    Connection, Element, Group, GroupRank, Lowered, Members, Visitor, interpret, interpret_v,
    interpreter_blocks, visit,
};
use kanga_ir::{Kind, units::Bytes};
use kanga_support::memory;
use serde_json::Value;

use super::{
    compare::compare,
    definition,
    error::Error,
    external::{self, ExternalBackend},
    inputs::Inputs,
    json,
    mpi_job::MpiJob,
    task::{Mode, Outcome, Task},
    test_run::{Report, TestRun},
    threads,
};

/// Where the ranks of a test run are started.
pub enum Launcher {
    Threads,
    /// Processes that are forked from this one, and share only the runtime's segment.
    Processes,
    Mpi(MpiJob),
    External(Box<dyn ExternalBackend>),
}

impl Launcher {
    /// Runs on inputs made from `seed`, with `count` elements per block. Unless it is in place, an
    /// all_to_all_v gets a count between zero and twice that for each pair.
    pub fn run_random(&mut self, run: &TestRun, count: usize, seed: u64) -> Result<Report, Error> {
        let (report, _) = self.run(run, count, InputSource::Seed(seed))?;
        Ok(report)
    }

    /// Runs on one array per member, and returns the outputs in the same form. NaN and the infinities
    /// are the strings `"nan"`, `"inf"` and `"-inf"`. An all_to_all_v has equal counts.
    pub fn run_given(
        &mut self,
        run: &TestRun,
        inputs: &[Vec<Value>],
    ) -> Result<(Report, Vec<Vec<Value>>), Error> {
        let count = Group::find(run.proved, run.collective, run.group)?.common_count(inputs)?;
        self.run(run, count, InputSource::Given(inputs))
    }

    /// Fails unless a group of so many `ranks` can run here.
    pub fn check_size(&self, ranks: usize) -> Result<(), kanga_cpu::Error> {
        match self {
            Launcher::Mpi(job) if job.size() != ranks => {
                let actual = job.size();
                Err(kanga_cpu::Error::WrongSize { ranks, actual })
            }
            Launcher::Mpi(_) | Launcher::External(_) => Ok(()),
            Launcher::Threads | Launcher::Processes => Connection::check_size(ranks),
        }
    }

    fn run(
        &mut self,
        run: &TestRun,
        count: usize,
        source: InputSource,
    ) -> Result<(Report, Vec<Vec<Value>>), Error> {
        let group = Group::find(run.proved, run.collective, run.group)?;
        self.check_size(group.ranks.len())?;
        let dtype = group.collective.dtype;
        let bytes_per_count = group.ranks[0].larger_blocks() * dtype.bytes();
        let members = match self {
            Launcher::Mpi(job) => job.members_to_lower(),
            _ => Members::All,
        };
        let launch = Launch {
            launcher: self,
            run: *run,
            lowered: Lowered::for_members(run.proved, run.collective, run.group, members)?,
            group,
            count,
            size: Bytes((count as u64).saturating_mul(bytes_per_count as u64)),
            source,
        };
        memory::check(launch.memory_needed())?;
        visit(dtype, launch)
    }
}

#[derive(Clone, Copy)]
enum InputSource<'a> {
    Seed(u64),
    Given(&'a [Vec<Value>]),
}

struct Launch<'a> {
    launcher: &'a mut Launcher,
    run: TestRun<'a>,
    group: Group<'a>,
    lowered: Lowered,
    count: usize,
    size: Bytes,
    source: InputSource<'a>,
}

impl Visitor for Launch<'_> {
    type Output = Result<(Report, Vec<Vec<Value>>), Error>;

    fn visit<T: Element>(mut self) -> Self::Output {
        let inputs: Inputs<T> = self.inputs()?;
        let expected = self.interpret(&inputs)?;
        let mut tasks = vec![];
        for (rank, expected) in self.group.ranks.iter().zip(&expected) {
            tasks.push(self.task(rank, &inputs, expected.len()));
        }
        let outcomes = self.start_ranks(&tasks)?;

        let mut outputs: Vec<&[T]> = vec![];
        for (rank, outcome) in self.group.ranks.iter().zip(&outcomes) {
            let expected = &expected[rank.position];
            let start = if self.run.in_place {
                rank.in_place_starts(self.count).1
            } else {
                0
            };
            let output = &cast_slice(&outcome.buffer)[start..][..expected.len()];
            compare(rank.position, output, expected, "the interpreter")?;
            outputs.push(output);
        }
        definition::check(self.group.collective, &inputs, &outputs)?;

        let report = Report {
            size: self.size,
            band: self.group.collective.band_for(self.size),
            time: median_of_slowest(&outcomes),
            calls: outcomes[0].times.len(),
        };
        match self.source {
            InputSource::Given(_) => Ok((report, json::write(&outputs))),
            InputSource::Seed(_) => Ok((report, vec![])),
        }
    }
}

impl Launch<'_> {
    fn has_random_counts(&self) -> bool {
        self.group.collective.kind == Kind::AllToAllV
            && !self.run.in_place
            && matches!(self.source, InputSource::Seed(_))
    }

    fn memory_needed(&self) -> u64 {
        let collective = self.group.collective;
        // A rank in another process sends its buffer back, so that exists twice.
        let buffer_copies = match self.launcher {
            Launcher::Threads => 1,
            Launcher::Processes | Launcher::Mpi(_) | Launcher::External(_) => 2,
        };
        let mut blocks = 0;
        for rank in &self.group.ranks {
            let buffer = if self.run.in_place {
                rank.larger_blocks() as u64
            } else {
                rank.output.count
            };
            // The harness, the interpreter and the rank each hold the input.
            blocks += 3 * rank.input.count + rank.output.count + buffer_copies * buffer;
        }
        let mut interpreted = interpreter_blocks(
            &collective.bands[collective.band_for(self.size)],
            &collective.groups[self.run.group],
            collective.kind.blocks(self.group.ranks.len()),
        );
        let mut block_bytes = self.count as f64 * collective.dtype.bytes() as f64;
        if self.has_random_counts() {
            block_bytes *= 2.0;
        }
        if let Some(width) = collective.partial_sum_width() {
            // The interpreter works on wide copies of the inputs and the outputs.
            let ranks = self.group.ranks.iter();
            let copied: u64 = ranks
                .map(|rank| 2 * rank.input.count + rank.output.count)
                .sum();
            interpreted = width * (interpreted + copied as f64);
        }
        ((blocks as f64 + interpreted) * block_bytes) as u64
    }

    fn inputs<T: Element>(&self) -> Result<Inputs<T>, Error> {
        match self.source {
            InputSource::Seed(seed) => {
                Inputs::random(&self.group, self.count, self.has_random_counts(), seed)
            }
            InputSource::Given(arrays) => Ok(Inputs {
                buffers: json::read(arrays)?,
                count: self.count,
                send_counts: None,
            }),
        }
    }

    fn interpret<T: Element>(&self, inputs: &Inputs<T>) -> Result<Vec<Vec<T>>, kanga_cpu::Error> {
        let TestRun {
            proved,
            collective,
            group,
            ..
        } = self.run;
        match &inputs.send_counts {
            Some(counts) => interpret_v(proved, collective, group, &inputs.buffers, counts),
            None => interpret(proved, collective, group, &inputs.buffers),
        }
    }

    fn task<'i, T: Element>(
        &self,
        rank: &GroupRank,
        inputs: &'i Inputs<T>,
        output_length: usize,
    ) -> Task<'i> {
        let position = rank.position;
        let mut buffer_length = output_length;
        let mode = if let Some(counts) = &inputs.send_counts {
            Mode::Varying {
                send_counts: counts[position].clone(),
                receive_counts: counts.iter().map(|row| row[position]).collect(),
            }
        } else if self.run.in_place {
            buffer_length = rank.larger_blocks() * self.count;
            let (input_start, _) = rank.in_place_starts(self.count);
            Mode::InPlace { input_start }
        } else {
            Mode::Apart
        };
        let input: &[T] = if rank.input.count > 0 {
            &inputs.buffers[position]
        } else {
            &[]
        };
        Task {
            input: cast_slice(input).into(),
            buffer_length,
            mode,
            duration: self.run.duration,
        }
    }

    fn start_ranks(&mut self, tasks: &[Task]) -> Result<Vec<Outcome>, Error> {
        let collective = self.group.collective;
        match self.launcher {
            Launcher::Threads => threads::run(collective, &self.lowered, tasks),
            #[cfg(target_os = "linux")]
            Launcher::Processes => super::processes::run(collective, &self.lowered, tasks),
            #[cfg(not(target_os = "linux"))]
            Launcher::Processes => Err(Error::Spawn {
                position: 0,
                cause: "ranks in several processes need Linux".into(),
            }),
            Launcher::Mpi(job) => Ok(job.run(&self.run, &self.lowered, tasks)?),
            Launcher::External(backend) => {
                external::run(&**backend, &self.run, &self.group, self.count, tasks)
            }
        }
    }
}

fn median_of_slowest(outcomes: &[Outcome]) -> Duration {
    let mut slowest = outcomes[0].times.clone();
    for outcome in outcomes {
        for (slowest, &time) in slowest.iter_mut().zip(&outcome.times) {
            *slowest = time.max(*slowest);
        }
    }
    slowest.sort_unstable();
    slowest[slowest.len() / 2]
}
