//! Works out what one run of a benchmark did, from what the log says of it and from its rows.

use std::ops::RangeInclusive;

use kanga_ir::{Kind, limits};
use rustc_hash::FxHashMap;

use super::{
    environment::Environment,
    remark::{KangaCollective, ListedRank},
    row::Row,
    sweep::{Maker, Seat, Setup},
    values::kind_named,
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
}

impl Header<'_> {
    /// Fails with the reason why the rows cannot be used. There must be at least one.
    ///
    /// The `exported` variables hold unless this run has its own.
    pub fn setup(&self, rows: &[Row], exported: Environment) -> Result<Setup, String> {
        let kind = self.kind(rows)?;
        let mut ranks = self.possible_group_sizes(rows, kind)?;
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
        let Some(name) = self.program else {
            // The largest size shows best whether the data is divided among the ranks.
            return Ok(rows[rows.len() - 1].likeliest_kind());
        };
        kind_named(name).ok_or_else(|| format!("kanga has no collective like {}", excerpt(name)))
    }

    /// Returns the sizes of a group that agree with every row.
    fn possible_group_sizes(
        &self,
        rows: &[Row],
        kind: Kind,
    ) -> Result<RangeInclusive<u32>, String> {
        let stated = match &self.kanga_collective {
            Some(collective) => collective.group_sizes.clone(),
            None => 1..=limits::RANKS,
        };
        let (mut least, mut most) = stated.into_inner();
        for row in rows {
            let sizes = row.possible_group_sizes(kind);
            least = least.max(*sizes.start());
            most = most.min(*sizes.end());
        }
        if least > most {
            return Err(format!(
                "their counts and bandwidths fit no {kind} on one number of ranks"
            ));
        }
        Ok(least..=most)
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
