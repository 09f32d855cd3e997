//! One rank's share of a collective: its programs for every band, and the tables that calls fill in.

use std::{
    hash::{BuildHasher, Hash, Hasher},
    sync::Arc,
};

use kanga_ir::{Collective, Proved, units::Bytes};
use kanga_lower::{Aliasing, Pieces, Plan, Program};
use rustc_hash::FxBuildHasher;

use super::tiling::Tiling;
use crate::{
    Error,
    seat::{self, Seat},
};

pub(crate) struct Routine {
    pub seat: Seat,
    pub(super) root: usize,
    /// Of the schedule, to tell ranks that loaded different ones.
    pub(super) fingerprint: u32,
    /// As in the schedule, the last has no limit.
    pub(super) bands: Vec<Band>,
}

pub(super) struct Band {
    max_bytes: Option<Bytes>,
    pub programs: Programs,
    pub pieces: Arc<Pieces>,
    pub tiling: Tiling,
    /// Where each piece starts, then the count, for the count of the latest call.
    pub edges: Vec<usize>,
    /// The most elements between two edges.
    pub longest: usize,
}

pub(super) struct Programs {
    in_place: Program,
    /// Only if it differs.
    apart: Option<Program>,
}

impl Routine {
    /// One for each member of a group.
    pub fn for_group(proved: &Proved, collective: usize, group: usize) -> Result<Vec<Routine>, Error> {
        let (found, seats) = seat::find(proved, collective, group)?;
        let (root, fingerprint) = (found.root, fingerprint(found, group));
        let routine = |&seat| Routine { seat, root, fingerprint, bands: vec![] };
        let mut routines: Vec<Routine> = seats.iter().map(routine).collect();
        for (band, plan) in found.bands.iter().zip(Plan::for_bands(proved, collective, group)?) {
            let programs: Vec<Programs> = seats.iter().map(|seat| Programs::new(&plan, seat)).collect();
            let slots = programs.iter().map(|programs| programs.in_place.slots).max().unwrap_or(0);
            let (tiling, pieces) = (Tiling::new(slots, plan.last_step()), Arc::new(plan.pieces().clone()));
            for (routine, programs) in routines.iter_mut().zip(programs) {
                let (pieces, edges) = (pieces.clone(), vec![0; pieces.per_block() as usize + 1]);
                routine.bands.push(Band { max_bytes: band.max_bytes, programs, pieces, tiling, edges, longest: 0 });
            }
        }
        Ok(routines)
    }

    /// How much of a transport's memory it needs. It is the same for every member.
    pub fn memory_bytes(&self) -> usize {
        self.bands.iter().map(|band| band.tiling.memory_bytes()).max().unwrap_or(0)
    }

    pub(super) fn band_for(&mut self, size: Bytes) -> &mut Band {
        let index = self.bands.partition_point(|band| band.max_bytes.is_some_and(|max| max < size));
        &mut self.bands[index]
    }
}

impl Band {
    /// Fits `edges` and `longest` to blocks of `count`. Programs tend to repeat a size, which then costs nothing.
    pub fn cut(&mut self, count: usize) {
        if self.edges.last() != Some(&count) {
            self.longest = 0;
            for (end, piece) in self.edges[1..].iter_mut().zip(0..) {
                let elements = self.pieces.elements(piece, count as u64);
                *end = elements.end as usize;
                self.longest = self.longest.max((elements.end - elements.start) as usize);
            }
        }
    }
}

impl Programs {
    fn new(plan: &Plan, seat: &Seat) -> Programs {
        let in_place = plan.lower(seat.position, Aliasing::in_place(seat.kind, seat.position));
        Programs { apart: (in_place.rescues > 0).then(|| plan.lower(seat.position, Aliasing::Apart)), in_place }
    }

    pub fn get(&self, in_place: bool) -> &Program {
        self.apart.as_ref().filter(|_| !in_place).unwrap_or(&self.in_place)
    }
}

fn fingerprint(collective: &Collective, group: usize) -> u32 {
    let mut hasher = FxBuildHasher.build_hasher();
    collective.groups[group].hash(&mut hasher);
    for band in &collective.bands {
        (band.max_bytes, band.chunks).hash(&mut hasher);
        for step in &band.steps {
            step.len().hash(&mut hasher);
            step.iter()
                .for_each(|instruction| (instruction.chunks, instruction.to, instruction.from).hash(&mut hasher));
        }
    }
    hasher.finish() as u32
}
