//! A collective as one of its groups runs it. Lowering is the costly part of loading a schedule, so
//! the ranks of one process share the result, and a rank of a group on several hosts lowers only its
//! own programs.

use std::{
    cmp::Ordering,
    hash::{BuildHasher, Hash, Hasher},
    sync::Arc,
};

use kanga_ir::{Band, Collective, Content, Kind, Order, Proved, topology::Scope, units::Bytes};
use kanga_lower::{
    Aliasing,
    dataflow::{Dataflow, Pieces, Survey, fuse_pairwise_sums, graphs_of_bands},
    pull,
};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{
    call::{Call, Portion},
    error::Error,
    group_rank::{Group, GroupRank},
    summation::Summation,
    transport::MemorySize,
};

/// Only a whole graph can have its pairwise sums fused. Up to this many members, that is worth more
/// than the time that it takes to lower them all.
const MAX_MEMBERS_TO_FUSE: usize = 256;

/// Says whose programs are needed. All ranks of a group must choose the same variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Members {
    All,
    /// The one at `position`, in a group of `size`.
    One {
        position: usize,
        size: usize,
    },
}

impl Members {
    /// Chooses for the rank at `position`, given the host of each position. A group on one host is
    /// small, and its ranks may be threads that can share one lowering.
    pub fn needed_by(position: usize, hosts: &[usize]) -> Members {
        if hosts.iter().all(|&host| host == hosts[0]) {
            return Members::All;
        }
        let size = hosts.len();
        Members::One { position, size }
    }
}

pub struct Lowered {
    pub(crate) ranks: Vec<GroupRank>,
    pub(crate) root: usize,
    /// The pairs of a permute, sorted by receiver.
    pub(crate) pairs: Vec<(usize, usize)>,
    pub(crate) summation: Summation,
    /// Whether its ranks get the same bits only where the order of a sum cannot matter.
    pub(crate) needs_exact_arithmetic: bool,
    /// A hash of the schedule, which tells ranks apart that have loaded different ones.
    pub(crate) fingerprint: u32,
    pub(crate) bands: Vec<LoweredBand>,
    /// The node of each position, if the schedule has a topology.
    nodes: Option<Vec<u32>>,
}

pub(crate) struct LoweredBand {
    pub max_bytes: Option<Bytes>,
    pub lowering: pull::Lowering,
    pub pieces: Arc<Pieces>,
    /// The most slots that any member needs.
    pub slots: usize,
    /// They are known only if the whole group has been lowered.
    pub twins: Option<Arc<pull::Twins>>,
    /// Whether a root that sends waits for nobody, or nobody waits for a root that receives.
    pub is_one_way: bool,
    /// If not, its slots never need room for wide values.
    pub has_partial_sums: bool,
}

impl Lowered {
    /// Lowers the programs of all members.
    pub fn new(proved: &Proved, collective: usize, group: usize) -> Result<Lowered, Error> {
        Lowered::for_members(proved, collective, group, Members::All)
    }

    /// Lowers at least the programs of these `members`. Only they may load the result.
    pub fn for_members(
        proved: &Proved,
        collective: usize,
        group: usize,
        members: Members,
    ) -> Result<Lowered, Error> {
        let found = Group::find(proved, collective, group)?;
        let ranks = found.ranks.len();
        let root = found.collective.root;
        let sole_position = match members {
            Members::All => None,
            Members::One { size, .. } if size != ranks => {
                return Err(Error::WrongSize {
                    ranks,
                    actual: size,
                });
            }
            Members::One { .. } if is_pairwise(&found) && ranks <= MAX_MEMBERS_TO_FUSE => None,
            Members::One { position, .. } => Some(position),
        };
        let mut bands = vec![];
        if let Some(position) = sole_position {
            // Every rank must know how the root runs, to say whether a call can be eager.
            let mut positions = vec![position];
            if found.collective.kind.has_root() {
                positions.push(root);
            }
            for (index, band) in found.collective.bands.iter().enumerate() {
                let survey = Survey::new(proved, collective, group, index, &positions)?;
                bands.push(LoweredBand::of_one(&found, band, &survey, position));
            }
        } else {
            let graphs = graphs_of_bands(proved, collective, group)?;
            for (band, graph) in found.collective.bands.iter().zip(graphs) {
                bands.push(LoweredBand::of_all(&found, band, graph, root));
            }
        }
        let fingerprint = fingerprint(found.collective, group, sole_position.is_some());
        Ok(Lowered::assemble(
            proved,
            found,
            group,
            root,
            fingerprint,
            bands,
        ))
    }

    /// Lowers the portion that `call` wants of the schedule's first collective, for all members.
    pub fn of_portion(proved: &Proved, call: Call) -> Result<Lowered, Error> {
        let Call { root, portion, .. } = call;
        let mut found = Group::find(proved, 0, 0)?;
        assert_eq!(found.collective.kind, call.kind);
        for rank in &mut found.ranks {
            *rank = rank.in_portion(portion, root);
        }
        let kept_block = |owner: u32, block: u32| match portion {
            Portion::Whole => Some(block),
            Portion::ToRoot if owner as usize == root => Some(block),
            Portion::FromRoot if block as usize == root => Some(0),
            Portion::ToRoot | Portion::FromRoot => None,
        };
        let mut bands = vec![];
        let graphs = graphs_of_bands(proved, 0, 0)?;
        for (band, graph) in found.collective.bands.iter().zip(graphs) {
            let graph = graph.with_outputs(kept_block);
            bands.push(LoweredBand::of_all(&found, band, graph, root));
        }
        let fingerprint = fingerprint(found.collective, 0, false);
        Ok(Lowered::assemble(
            proved,
            found,
            0,
            root,
            fingerprint,
            bands,
        ))
    }

    fn assemble(
        proved: &Proved,
        found: Group,
        group: usize,
        root: usize,
        fingerprint: u32,
        bands: Vec<LoweredBand>,
    ) -> Lowered {
        let members = &found.collective.groups[group];
        let nodes = proved.topology.as_ref().map(|topology| {
            let node_of = |&rank| topology.container(Scope::Node, rank);
            members.iter().map(node_of).collect()
        });
        Lowered {
            root,
            pairs: found.collective.pairs.clone(),
            summation: Summation {
                order: found.collective.order,
                accumulate: found.collective.accumulate,
            },
            needs_exact_arithmetic: found.needs_exact_arithmetic,
            fingerprint,
            ranks: found.ranks,
            bands,
            nodes,
        }
    }

    /// Returns the number of members.
    pub fn size(&self) -> usize {
        self.ranks.len()
    }

    /// Returns the memory that gives every slot a cache line, and no less than the default.
    pub fn memory(&self) -> MemorySize {
        let slots = self.bands.iter().map(|band| band.slots).max().unwrap_or(0);
        // Two passes can be under way at once.
        let scratch_bytes = MemorySize::DEFAULT.scratch_bytes.max(2 * 64 * slots);
        MemorySize {
            scratch_bytes,
            ..MemorySize::DEFAULT
        }
    }

    /// Returns a warning if the positions lie on these `hosts` otherwise than on the schedule's nodes.
    pub fn misplacement(&self, hosts: &[usize]) -> Option<String> {
        let mut first_on_node = FxHashMap::default();
        let mut first_on_host = FxHashMap::default();
        for (position, (node, host)) in self.nodes.as_ref()?.iter().zip(hosts).enumerate() {
            let planned = *first_on_node.entry(node).or_insert(position);
            let actual = *first_on_host.entry(host).or_insert(position);
            let (expected, found) = match planned.cmp(&actual) {
                Ordering::Equal => continue,
                Ordering::Less => ("on one node", "are on different hosts"),
                Ordering::Greater => ("on different nodes", "share a host"),
            };
            return Some(format!(
                "the schedule puts positions {} and {position} {expected}, but they {found}: \
                 results will be right, but may come slowly",
                planned.min(actual)
            ));
        }
        None
    }
}

impl LoweredBand {
    fn of_all(group: &Group, band: &Band, mut graph: Dataflow, root: usize) -> LoweredBand {
        if is_pairwise(group) {
            graph = fuse_pairwise_sums(graph);
        }
        let has_partial_sums = graph
            .values()
            .any(|id| graph[id].content == Content::PartialSum);
        let lowering = pull::Lowering::new(graph);
        let slots_of = |rank: &GroupRank| lowering.slots(rank.position, rank.in_place());
        let slots = group.ranks.iter().map(slots_of).max().unwrap_or(0) as usize;
        LoweredBand {
            max_bytes: band.max_bytes,
            pieces: Arc::new(lowering.graph().pieces().clone()),
            slots,
            twins: pull::Twins::find(&lowering, slots).map(Arc::new),
            is_one_way: is_one_way(&group.ranks[root], &lowering),
            has_partial_sums,
            lowering,
        }
    }

    fn of_one(group: &Group, band: &Band, survey: &Survey, position: usize) -> LoweredBand {
        let Collective { kind, root, .. } = *group.collective;
        let lower = |position| pull::Lowering::of_share(survey.share(position));
        let is_one_way = kind.has_root() && is_one_way(&group.ranks[root], &lower(root));
        let lowering = lower(position);
        let own_slots = lowering.slots(position, group.ranks[position].in_place());
        // The executor writes its slots through raw pointers, into memory that is laid out for so
        // many.
        assert!(u64::from(own_slots) <= survey.most_slots());
        LoweredBand {
            max_bytes: band.max_bytes,
            pieces: Arc::new(lowering.graph().pieces().clone()),
            slots: survey.most_slots() as usize,
            twins: None,
            is_one_way,
            has_partial_sums: survey.has_partial_sums(),
            lowering,
        }
    }
}

fn is_pairwise(group: &Group) -> bool {
    group.collective.order == Order::Tree && group.collective.kind.reduces()
}

/// `lowering` must have the root's program, if the call has a root.
fn is_one_way(root: &GroupRank, lowering: &pull::Lowering) -> bool {
    match (root.kind, root.portion) {
        (Kind::Broadcast, _) | (_, Portion::FromRoot) => {
            let program = lowering.program(root.position, Aliasing::Apart);
            program.folds.iter().all(|fold| fold.waits.is_empty())
        }
        (Kind::Reduce, _) | (_, Portion::ToRoot) => lowering.messages(root.position).is_empty(),
        _ => false,
    }
}

/// The two ways of lowering lay slots out differently, so ranks that mix them must not meet.
fn fingerprint(collective: &Collective, group: usize, is_lowered_alone: bool) -> u32 {
    let mut hasher = FxBuildHasher.build_hasher();
    is_lowered_alone.hash(&mut hasher);
    collective.groups[group].hash(&mut hasher);
    for band in &collective.bands {
        (band.max_bytes, band.chunks).hash(&mut hasher);
        for step in &band.steps {
            step.len().hash(&mut hasher);
            for instruction in step.iter() {
                (instruction.chunks, instruction.to, instruction.from).hash(&mut hasher);
            }
        }
    }
    hasher.finish() as u32
}
