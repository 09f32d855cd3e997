//! Works out what one run of a benchmark did, from what the log says of it and from its rows.

use itertools::Itertools;
use kanga_ir::{Kind, limits};
use rustc_hash::FxHashMap;

use super::{
    environment::Environment,
    remark::{KangaCollective, ListedRank, PlannedSizes},
    row::{self, Row},
    run::{Ending, Run},
    sweep::{Maker, Seat, Setup, Sweep},
    values::known_kind,
};
use crate::import::excerpt::excerpt;

/// What the log has said of the rows to come. A pasted log may lack any part of it.
#[derive(Default)]
pub struct Header<'a> {
    /// The name of the collective that the program runs.
    pub program: Option<&'a str>,
    pub ranks: Vec<ListedRank<'a>>,
    /// This is set if the program is `kanga bench`.
    pub kanga_collective: Option<KangaCollective<'a>>,
    pub kanga_band: String,
    /// The variables on this run's own command line.
    pub environment: Environment<'a>,
    /// This is zero if the log does not say.
    pub gpus_per_thread: u32,
    pub sizes: Option<PlannedSizes>,
}

impl Header<'_> {
    /// Returns a run on the listed hosts that has no times yet.
    pub fn start_run(&self) -> Run {
        let hosts = self.ranks.iter().map(|rank| rank.host).unique();
        Run {
            hosts: hosts.map(String::from).collect(),
            ..Run::default()
        }
    }

    /// Judges a run that has no summary, by the size of its last row if it has any.
    pub fn ending_after(&self, last_size: Option<u64>) -> Ending {
        let Some(last_size) = last_size else {
            return Ending::CutShort;
        };
        // Sizes are rounded to whole blocks, so one that is missing must be well above the last.
        let is_next_due =
            |sizes: PlannedSizes| last_size.saturating_mul(sizes.factor.max(2)) <= sizes.max_bytes;
        if self.sizes.is_some_and(is_next_due) {
            Ending::CutShort
        } else {
            Ending::Unknown
        }
    }

    /// Fails with the reason why the rows cannot be used. There must be at least one.
    ///
    /// The `exported` variables hold unless this run has its own.
    pub fn sweep(&self, rows: &[Row], exported: Environment) -> Result<Sweep, String> {
        Ok(Sweep {
            setup: self.setup(rows, exported)?,
            samples: rows.iter().map(|row| row.sample).collect(),
        })
    }

    fn setup(&self, rows: &[Row], exported: Environment) -> Result<Setup, String> {
        let kind = self.kind(rows)?;
        let stated = match &self.kanga_collective {
            Some(collective) => collective.group_sizes.clone(),
            None => 1..=limits::RANKS,
        };
        let mut ranks = row::possible_group_sizes(rows, kind, stated)?;
        let mut seats = self.seats();
        let listed = seats.iter().filter(|seat| seat.group == 0).count() as u32;
        if ranks.contains(&listed) {
            ranks = listed..=listed;
        } else {
            // A list of ranks that the rows contradict has been cut short.
            seats.clear();
        }
        let environment = self.environment.or(exported);
        let algorithm = match self.kanga_band.split_once(',') {
            Some((algorithm, _)) => Some(excerpt(algorithm)),
            None => environment.forced_algorithm(kind),
        };
        Ok(Setup {
            kind,
            ranks,
            seats,
            algorithm,
            allowed: environment.allowed(kind),
            gpus_per_thread: self.gpus_per_thread.max(1),
            maker: self.maker(),
        })
    }

    fn kind(&self, rows: &[Row]) -> Result<Kind, String> {
        match self.program {
            Some(name) => known_kind(name),
            // The largest size shows best whether the data is divided among the ranks.
            None => Ok(rows[rows.len() - 1].likeliest_kind()),
        }
    }

    fn seats(&self) -> Vec<Seat> {
        let mut groups = FxHashMap::default();
        let mut hosts = FxHashMap::default();
        let mut seats = vec![];
        for rank in &self.ranks {
            seats.push(Seat {
                group: number_of(rank.group, &mut groups),
                host: number_of(rank.host, &mut hosts),
            });
        }
        seats
    }

    fn maker(&self) -> Maker {
        match &self.kanga_collective {
            Some(collective) => Maker::Kanga {
                collective: excerpt(collective.name),
                band: self.kanga_band.clone(),
            },
            None => Maker::Nccl {
                gpu: self.ranks.last().and_then(|rank| rank.gpu),
            },
        }
    }
}

/// Numbers names from 0, in the order in which they are first seen.
fn number_of<'a>(name: &'a str, numbers: &mut FxHashMap<&'a str, usize>) -> usize {
    let next = numbers.len();
    *numbers.entry(name).or_insert(next)
}
