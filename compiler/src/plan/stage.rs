//! A phase that has been fitted to its subgroups and priced.

use std::rc::Rc;

use kanga_ir::{Collective, Kind, Order, Rank, limits, topology::Router};
use num_integer::Integer;
use rustc_hash::FxHashMap;

use super::groups::ConcurrentGroups;
use crate::{
    compose::{Blocks, Composer, StagePosition, Steps, Task},
    outline::{Phase, Split, Variant},
    sketch::{Profile, Setting, StageWidths, uniform_exchange},
    slow_routes::{Avoid, SlowRoutes},
};

/// With up to this many members, a sketch is made whole without first sizing it up.
const SMALL_STAGE_MEMBERS: usize = 1024;
/// A larger stage is sized up from about this many turns of each step.
const PILOT_TURNS: f64 = 16.0;
/// If the whole sketch would have more sources than this, a sample of about a tenth as many is made.
const MAX_SKETCHED_SOURCES: f64 = 2.5e6;
/// On more members than this, a schedule has many large stages, so each gets fewer sources.
const HUGE_STAGE_MEMBERS: usize = 1 << 15;
const MAX_SKETCHED_SOURCES_IF_HUGE: f64 = 2e5;
/// A sample could miss the one member that receives the most. This is enough for the largest square
/// of counts that a source can hold.
const MAX_SKETCHED_SOURCES_WITH_COUNTS: f64 = 1e7;

/// It names a stage, so that recipes can share it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StageKey {
    pub phase: Phase,
    pub variant: Variant,
    pub avoid: Avoid,
    /// Only a phase of `planned` needs this. The split of any other phase says where it stands.
    position: Option<StagePosition>,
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
        StageKey {
            phase,
            variant,
            avoid: Avoid::default(),
            position: phase.digit().map(|_| position),
        }
    }

    pub fn of_tier(phase: Phase) -> StageKey {
        StageKey {
            phase,
            variant: Variant::Usual,
            avoid: Avoid::default(),
            position: None,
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
    pub sketched_sources: usize,
    pub slow_routes: Rc<SlowRoutes>,
    pub may_need_relays: bool,
}

impl<'a> Stage<'a> {
    pub fn new(
        router: &mut Router,
        collective: &Collective,
        key: StageKey,
        groups: Rc<ConcurrentGroups>,
        composers: Vec<Box<dyn Composer + 'a>>,
        may_need_relays: bool,
        slow_routes: Rc<SlowRoutes>,
    ) -> Stage<'a> {
        let needs = groups.groups().iter().zip(&composers);
        let needs = needs.map(|(group, it)| group.pieces * it.chunks(key.phase.kind) as u64);
        let chunks = ChunkCount::for_all(needs);
        let mut stage = Stage {
            key,
            groups,
            composers,
            chunks: chunks.count,
            profile: Rc::default(),
            sketched_sources: 0,
            slow_routes,
            may_need_relays,
        };

        if stage.key.phase.algorithm.spec().is_a_mesh()
            && !may_need_relays
            && let Some(profile) = uniform_exchange(router, collective)
        {
            stage.profile = Rc::new(profile);
            return stage;
        }
        let (steps, widths) = stage.affordable_sketch(collective);
        // The "partial sum" of a cell of one is an input, which later stages price as if it were wide.
        let has_lone_cell =
            stage.key.phase.split != Split::Whole && stage.groups.shapes().any(|it| it.ranks == 1);
        let is_overpriced = has_lone_cell && widths.is_some();
        let is_approximate = steps.is_approximate() || !chunks.is_even || is_overpriced;
        let setting = Setting {
            relay_groups: may_need_relays.then_some(&collective.groups[..]),
            slow_routes: &stage.slow_routes,
            members: stage.groups.member_count(),
            chunk_share: &stage.chunk_shares(collective),
            widths,
            counts: collective
                .counts
                .as_ref()
                .map(|counts| (counts, stage.chunks)),
            attaches_local_steps: collective.order == Order::Tree,
        };
        let sketch = steps.into_sketch();
        stage.sketched_sources = sketch.iter().map(|it| it.step.source_count()).sum();
        let mut profile = Profile::new(router, sketch, setting);
        profile.is_estimate |= is_approximate;
        stage.profile = Rc::new(profile);
        stage
    }

    pub fn channels(&self) -> usize {
        let channels = self.composers.iter().map(|composer| composer.channels());
        channels.max().unwrap_or(1)
    }

    fn affordable_sketch(&self, collective: &Collective) -> (Steps, Option<StageWidths>) {
        let members = self.groups.member_count();
        if members <= SMALL_STAGE_MEMBERS {
            return self.sketch(collective, 1);
        }
        let pilot = self.sketch(collective, stride_from(members as f64 / PILOT_TURNS));
        let most = if collective.counts.is_some() {
            MAX_SKETCHED_SOURCES_WITH_COUNTS
        } else if members > HUGE_STAGE_MEMBERS {
            MAX_SKETCHED_SOURCES_IF_HUGE
        } else {
            MAX_SKETCHED_SOURCES
        };
        match pilot.0.sources_if_whole() {
            None => pilot,
            Some(sources) if sources <= most => self.sketch(collective, 1),
            Some(sources) => {
                let stride = stride_from(10.0 * sources / most);
                self.sketch(collective, stride)
            }
        }
    }

    fn sketch(
        &self,
        collective: &Collective,
        sampling_stride: usize,
    ) -> (Steps, Option<StageWidths>) {
        let blocks = Blocks::Slice {
            chunks: self.chunks,
            start: 0,
            length: self.chunks,
        };
        let mut steps = Steps::sketch(sampling_stride);
        let mut widths = None;
        let mut composers = self.composers.iter();
        let mut compose = |task: &Task| {
            let composer = composers.next().expect("each subgroup has a composer");
            composer.compose(task, &mut steps);
            widths = (collective.partial_sum_width()).map(|it| StageWidths::new(task, it));
        };
        match self.key.position {
            None => (self.groups.subgroups).for_each_task(collective, blocks, &mut compose),
            // A phase of `planned` is sketched alone, so that all plans which have it share the sketch.
            Some(position) => {
                for group in self.groups.groups() {
                    let task = Task::new(collective, &group.members, blocks);
                    compose(&task.stage(self.key.phase.kind, position));
                }
            }
        }
        (steps, widths)
    }

    /// Returns the function that says what part of the stage's size one chunk is at a rank.
    fn chunk_shares(&self, collective: &Collective) -> impl Fn(Rank) -> f64 + use<> {
        let share_among = |kind: Kind, members: usize| {
            1.0 / (kind.blocks_per_size(members) as f64 * self.chunks as f64)
        };
        let share = |group: &Vec<Rank>| match self.key.phase.digit() {
            Some(digit) => share_among(self.key.phase.kind, digit.extent),
            None => share_among(collective.kind, group.len()),
        };
        // Mostly all groups have the same share, and then no table is needed.
        let usual = share(&collective.groups[0]);
        let mut unusual = FxHashMap::default();
        for group in collective.groups.iter().filter(|it| share(it) != usual) {
            unusual.extend(group.iter().map(|&rank| (rank, share(group))));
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
