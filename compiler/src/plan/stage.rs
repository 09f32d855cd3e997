//! One algorithm on groups that run at once. A stage of `hier` is priced like any other collective.

use std::rc::Rc;

use itertools::Itertools;
use kanga_ir::{Kind, Rank, limits, units::Bytes};
use num_integer::Integer;
use rustc_hash::FxHashMap;

use crate::{
    Algorithm, Level, Policy, Rdh, Request,
    compose::{
        self, Blocks, Flow, Steps, Task,
        hier::{self, Grid},
    },
    gate::Shape,
    machine::{Machine, pick},
    time::Profile,
};

/// A sketch with more sources than this is thinned to about a tenth of it.
const SKETCHED_SOURCES: f64 = 2.5e6;

/// Groups that run at once. Each has a divisor: it works on that fraction of the collective's size.
pub struct Cohort {
    pub groups: Vec<(Vec<Rank>, u64)>,
    /// Each once.
    pub shapes: Vec<(Shape, u64)>,
}

impl Cohort {
    pub fn new(machine: &mut Machine, groups: impl Iterator<Item = (Vec<Rank>, u64)>) -> Cohort {
        let groups = groups.collect_vec();
        let shapes = groups.iter().map(|(group, divisor)| (Shape::new(machine, group), *divisor));
        // One pair without a route is reason enough.
        let shapes = shapes
            .unique_by(|(shape, divisor)| (Shape { unrouted: None, ..*shape }, shape.unrouted.is_some(), *divisor));
        Cohort { shapes: shapes.collect(), groups }
    }

    pub fn of_stage(machine: &mut Machine, groups: &[Vec<Rank>], grids: &[Grid], level: Level) -> Cohort {
        let split = |(group, grid): (&Vec<Rank>, &Grid)| {
            let divisor = if level == Level::Inter { grid.groups(level).len() as u64 } else { 1 };
            grid.groups(level).iter().map(|positions| (pick(group, positions), divisor)).collect_vec()
        };
        Cohort::new(machine, groups.iter().zip(grids).flat_map(split))
    }

    pub fn at(&self, size: Bytes) -> Vec<(&Shape, Bytes)> {
        self.shapes.iter().map(|(shape, divisor)| (shape, Bytes(size.0.div_ceil(*divisor)))).collect()
    }

    pub fn fewest_sources(&self, algorithm: Algorithm, kind: Kind, policy: &Policy) -> f64 {
        let halves = if kind == Kind::AllReduce { 2.0 } else { 1.0 };
        let fewest =
            |count: fn(&Shape) -> usize| self.shapes.iter().map(|(shape, _)| count(shape)).min().unwrap_or(1) as f64;
        let of_group = |p: f64| match algorithm {
            _ if kind == Kind::Permute => 0.0,
            _ if kind.has_root() => p,
            Algorithm::Ring | Algorithm::Mesh => halves * p * (p - 1.0),
            Algorithm::SingleStepMesh | Algorithm::SingleCycleRing => p * p,
            Algorithm::Kangaring => p * p / 4.0,
            Algorithm::TwoStepPodMesh => halves * p * (fewest(|shape| shape.nodes) - 1.0),
            Algorithm::LatencyOptMesh | Algorithm::BwOptMesh => halves * p * (fewest(|shape| shape.chips) - 1.0),
            Algorithm::IntraRdh | Algorithm::InterRdh if policy.rdh == Rdh::Halving => halves * p * p.log2(),
            _ => p,
        };
        self.groups.iter().map(|(group, _)| of_group(group.len() as f64)).sum::<f64>()
            * policy.slices.unwrap_or(1) as f64
    }
}

pub struct Stage<'a> {
    pub level: Option<Level>,
    pub kind: Kind,
    pub algorithm: Algorithm,
    pub cohort: Rc<Cohort>,
    /// One for each group.
    pub flows: Vec<Box<dyn Flow + 'a>>,
    /// For each block.
    pub chunks: u64,
    pub profile: Rc<Profile>,
}

impl<'a> Stage<'a> {
    pub fn new(
        machine: &mut Machine<'a>,
        request: &Request,
        cohort: Rc<Cohort>,
        relays: Option<&[Vec<Rank>]>,
        level: Option<Level>,
        kind: Kind,
        algorithm: Algorithm,
    ) -> Stage<'a> {
        let flows = cohort
            .groups
            .iter()
            .map(|(group, _)| compose::fit(algorithm, machine, group, &request.policy))
            .collect_vec();
        let (chunks, is_even) = common_multiple(flows.iter().map(|flow| flow.chunks(kind) as u64));
        let sketch = |thinning: usize| {
            let (mut steps, blocks) = (Steps::sketch(thinning), Blocks::Slice { chunks, start: 0, length: chunks });
            for ((group, _), flow) in cohort.groups.iter().zip(&flows) {
                let task = Task::new(&request.collective, group, blocks);
                flow.compose(&level.map_or(task, |level| hier::stage_task(&task, (level, kind))), &mut steps);
            }
            steps
        };
        let members: usize = cohort.groups.iter().map(|(group, _)| group.len()).sum();
        let mut steps = sketch(thinning(members as f64 / 16.0).filter(|_| members > 1024).unwrap_or(1));
        if let Some(sources) = steps.sources_if_whole() {
            steps =
                sketch(thinning(10.0 * sources / SKETCHED_SOURCES).filter(|_| sources > SKETCHED_SOURCES).unwrap_or(1));
        }
        let is_rough = steps.is_rough() || !is_even;

        let share = |(group, divisor): &(Vec<Rank>, u64)| {
            1.0 / (kind.blocks_per_size(group.len()) as f64 * (chunks * divisor) as f64)
        };
        let usual = share(&cohort.groups[0]);
        let unusual = cohort.groups.iter().filter(|group| share(group) != usual);
        let unusual: FxHashMap<Rank, f64> =
            unusual.flat_map(|it| it.0.iter().map(move |&rank| (rank, share(it)))).collect();
        let share = |rank: Rank| unusual.get(&rank).copied().unwrap_or(usual);
        let mut profile = Profile::new(&mut machine.router, steps.into_samples(), relays, members, &share);
        profile.is_estimate |= is_rough;
        Stage { level, kind, algorithm, cohort, flows, chunks, profile: Rc::new(profile) }
    }

    pub fn channels(&self) -> usize {
        self.flows.iter().map(|flow| flow.channels()).max().unwrap_or(1)
    }
}

/// A number from `least` on that will not fall in step with the axes.
fn thinning(least: f64) -> Option<usize> {
    (least as usize..).find(|number| number.gcd(&(2 * 3 * 5 * 7)) == 1)
}

/// A number of chunks for all the `needs`, and whether each divides it. Groups of many sizes have no small multiple.
pub fn common_multiple(needs: impl Iterator<Item = u64> + Clone) -> (u64, bool) {
    let greatest = needs.clone().max().unwrap_or(1);
    let most = (16 * greatest).max(1 << 12).min(limits::CHUNKS_PER_BLOCK).max(greatest);
    let multiple =
        needs.into_iter().try_fold(1, |multiple, need| Some(multiple.lcm(&need)).filter(|&multiple| multiple <= most));
    multiple.map_or((most / greatest * greatest, false), |multiple| (multiple, true))
}
