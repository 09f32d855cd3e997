//! A phase that has been fitted to its subgroups and priced.

use std::rc::Rc;

use kanga_ir::{Collective, Kind, Rank, limits, topology::Router};
use num_integer::Integer;
use rustc_hash::FxHashMap;

use super::groups::{ConcurrentGroups, Group};
use crate::{
    compose::{Blocks, Composer, StagePosition, Steps, Task},
    outline::{Phase, Split, Variant},
    sketch::{Profile, Setting, StageWidths},
};

/// With up to this many members, a sketch is made whole without first sizing it up.
const SMALL_STAGE_MEMBERS: usize = 1024;
/// A larger stage is sized up from about this many turns of each step.
const PILOT_TURNS: f64 = 16.0;
/// If the whole sketch would have more sources than this, a sample of about a tenth as many is made.
const MAX_SKETCHED_SOURCES: f64 = 2.5e6;

/// It names a stage, so that recipes can share it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StageKey {
    pub phase: Phase,
    pub variant: Variant,
    position: StagePosition,
}

impl StageKey {
    pub fn new(
        collective: &Collective,
        phase: Phase,
        variant: Variant,
        mut position: StagePosition,
    ) -> StageKey {
        if collective.wide_type().is_none() {
            // Being first or last changes a stage only where it has to copy a rank's own block.
            position.is_first &= phase.kind == Kind::AllGather;
            position.is_last &= phase.kind == Kind::ReduceScatter;
            position.leaves_partial_sums = false;
        }
        if phase.split == Split::Whole {
            position = StagePosition::new([phase.kind].into_iter(), 0);
        }
        StageKey {
            phase,
            variant,
            position,
        }
    }
}

pub struct Stage<'a> {
    pub key: StageKey,
    pub groups: Rc<ConcurrentGroups>,
    /// There is one for each group.
    pub composers: Vec<Box<dyn Composer + 'a>>,
    /// It cuts each of its blocks into this many chunks.
    pub chunks: u64,
    pub profile: Rc<Profile>,
}

impl<'a> Stage<'a> {
    pub fn new(
        router: &mut Router,
        collective: &Collective,
        key: StageKey,
        groups: Rc<ConcurrentGroups>,
        composers: Vec<Box<dyn Composer + 'a>>,
        may_need_relays: bool,
    ) -> Stage<'a> {
        let needs = composers.iter().map(|it| it.chunks(key.phase.kind) as u64);
        let chunks = ChunkCount::for_all(needs);
        let mut stage = Stage {
            key,
            groups,
            composers,
            chunks: chunks.count,
            profile: Rc::default(),
        };

        let steps = stage.affordable_sketch(collective);
        let is_approximate = steps.is_approximate() || !chunks.is_even;
        let setting = Setting {
            relay_groups: may_need_relays.then_some(&collective.groups[..]),
            members: stage.groups.member_count(),
            chunk_share: &stage.chunk_shares(),
            widths: stage.widths(collective),
        };
        let mut profile = Profile::new(router, steps.into_sketch(), setting);
        profile.is_estimate |= is_approximate;
        stage.profile = Rc::new(profile);
        stage
    }

    pub fn channels(&self) -> usize {
        let channels = self.composers.iter().map(|composer| composer.channels());
        channels.max().unwrap_or(1)
    }

    fn affordable_sketch(&self, collective: &Collective) -> Steps {
        let members = self.groups.member_count();
        if members <= SMALL_STAGE_MEMBERS {
            return self.sketch(collective, 1);
        }
        let pilot = self.sketch(collective, stride_from(members as f64 / PILOT_TURNS));
        match pilot.sources_if_whole() {
            None => pilot,
            Some(sources) if sources <= MAX_SKETCHED_SOURCES => self.sketch(collective, 1),
            Some(sources) => {
                let stride = stride_from(10.0 * sources / MAX_SKETCHED_SOURCES);
                self.sketch(collective, stride)
            }
        }
    }

    fn sketch(&self, collective: &Collective, sampling_stride: usize) -> Steps {
        let mut steps = Steps::sketch(sampling_stride);
        for (group, composer) in self.groups.groups.iter().zip(&self.composers) {
            composer.compose(&self.task(collective, group), &mut steps);
        }
        steps
    }

    fn task<'t>(&self, collective: &'t Collective, group: &'t Group) -> Task<'t> {
        let blocks = Blocks::Slice {
            chunks: self.chunks,
            start: 0,
            length: self.chunks,
        };
        let task = Task::new(collective, &group.members, blocks);
        task.stage(self.key.phase.kind, self.key.position)
    }

    fn widths(&self, collective: &Collective) -> Option<StageWidths> {
        let task = self.task(collective, &self.groups.groups[0]);
        Some(StageWidths::new(&task, collective.partial_sum_width()?))
    }

    /// Returns the function that says what part of the stage's size one chunk is at a rank.
    fn chunk_shares(&self) -> impl Fn(Rank) -> f64 + use<> {
        let share = |group: &Group| {
            let blocks = self.key.phase.kind.blocks_per_size(group.members.len());
            1.0 / (blocks as f64 * (self.chunks * group.divisor) as f64)
        };
        // Mostly all groups have the same share, and then no table is needed.
        let usual = share(&self.groups.groups[0]);
        let mut unusual = FxHashMap::default();
        for group in self.groups.groups.iter().filter(|it| share(it) != usual) {
            unusual.extend(group.members.iter().map(|&rank| (rank, share(group))));
        }
        move |rank| unusual.get(&rank).copied().unwrap_or(usual)
    }
}

/// Returns the first stride from `least` on that does not fall in step with the usual axes.
fn stride_from(least: f64) -> usize {
    let mut stride = least as usize;
    while stride.gcd(&(2 * 3 * 5 * 7)) != 1 {
        stride += 1;
    }
    stride
}

/// A number of chunks that serves several needs at once.
#[derive(Clone, Copy)]
pub struct ChunkCount {
    pub count: u64,
    /// Whether each need divides it.
    pub is_even: bool,
}

impl ChunkCount {
    /// It takes the least common multiple, unless many different needs make that too large.
    pub fn for_all(needs: impl Iterator<Item = u64> + Clone) -> ChunkCount {
        let greatest = needs.clone().max().unwrap_or(1);
        // With this many, no part is off by more than a sixteenth.
        let enough = (16 * greatest).clamp(1 << 12, limits::CHUNKS_PER_BLOCK);
        let most = enough.max(greatest);
        let mut multiple = 1;
        for need in needs {
            multiple = multiple.lcm(&need);
            if multiple > most {
                return ChunkCount {
                    count: most / greatest * greatest,
                    is_even: false,
                };
            }
        }
        ChunkCount {
            count: multiple,
            is_even: true,
        }
    }
}
