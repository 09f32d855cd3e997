//! KangaRing, a ring that hops over every other rank of a chip.
//!
//! ```text
//!    chip 0      chip 1      The ranks of a chip pair up, and only the primaries form the cycle.
//! → P ── P ──→ P ── P ──→    A hop of the reduce-scatter folds three sources: the arrival, the
//!   │    │     │    │        primary's input and its secondary's. In the all-gather, an arrival
//!   s    s     s    s        goes on to the secondary and to the next primary.
//! ```
//!
//! With q primaries, each half takes q steps: q − 1 hops, and one step on the chip before or after
//! them. A hop carries S/q over all channels, and roles swap from one channel to the next. On a chip
//! with an odd count, one primary has two secondaries.

use itertools::Itertools;
use kanga_ir::{ChunkSet, Kind, Rank, Step, topology::Scope};

use super::spec::{
    Composition, Construction, FixedOrder, MeshRole, Metaring, Need, NeuronLabels, Pipelining,
    SHARDED, Spec, TreeOrder,
};
use crate::{
    compose::{Composer, Emit, Steps, Task, chunks_to_share},
    cycles,
    machine::{Machine, ranks_at},
};

pub const SPEC: Spec = Spec {
    collectives: SHARDED,
    needs: &[Need::OneNode, Need::SeveralWholeChips],
    size_limits: &[],
    is_off_by_default: false,
    mesh_role: MeshRole::Unrelated,
    fixed_order: FixedOrder::No,
    tree_order: TreeOrder::No,
    pipelining: Pipelining::Never,
    neuron: NeuronLabels::ring(3, Metaring::Kangaring),
    construction: Construction::Composed(Composition {
        fit: |machine, members, options| {
            Box::new(Kangaring::new(machine, members, options.channels))
        },
        fewest_sources: |shape, _, _| (shape.ranks as f64 / 2.0).powi(2),
        other_channels: |_| None,
        phase: None,
    }),
};

/// A primary, and then its secondaries.
type Team = Vec<usize>;

struct Kangaring {
    /// For each channel, the teams in the order of its cycle.
    cycles: Vec<Vec<Team>>,
}

impl Kangaring {
    fn new(machine: &mut Machine, members: &[Rank], channels: Option<usize>) -> Kangaring {
        let chips = machine.split_by(Scope::Chip, members);
        let first_ranks = chips.iter().map(|chip| members[chip[0]]).collect_vec();
        let chip_cycles = cycles::through_sites(machine, &first_ranks);
        let mut orders_on_chips = vec![];
        for chip in &chips {
            let inside = cycles::through_sites(machine, &ranks_at(members, chip));
            orders_on_chips.push(inside[0].iter().map(|&local| chip[local]).collect_vec());
        }

        // Both roles get the same work only over an even number of channels.
        let even_channels = match chip_cycles.len() {
            count if count.is_multiple_of(2) => count,
            count => 2 * count,
        };
        let cycle = |channel: usize| {
            let chips = chip_cycles[channel % chip_cycles.len()].iter();
            let teams = chips.flat_map(|&chip| teams(&orders_on_chips[chip], channel));
            teams.collect()
        };
        let cycles = (0..channels.unwrap_or(even_channels)).map(cycle).collect();
        Kangaring { cycles }
    }
}

/// Pairs up the members of one chip. If their number is odd, the last team has three.
fn teams(chip: &[usize], channel: usize) -> impl Iterator<Item = Team> {
    let (pairs, last) = chip.split_at(chip.len() / 2 * 2 - 2);
    pairs.chunks(2).chain([last]).map(move |members| {
        let mut team = members.to_vec();
        team.rotate_left(channel % members.len());
        team
    })
}

impl Composer for Kangaring {
    fn chunks(&self, kind: Kind) -> usize {
        chunks_to_share(kind, self.cycles[0].len()) * self.channels()
    }

    fn channels(&self) -> usize {
        self.cycles.len()
    }

    fn compose(&self, task: &Task, out: &mut Steps) {
        for (number, teams) in self.cycles.iter().enumerate() {
            let channel = Channel::new(task, teams, number, self.channels());
            if task.kind == Kind::AllGather {
                channel.gather(task, out, 0);
            } else {
                channel.scatter(task, out);
            }
            if task.kind == Kind::AllReduce {
                channel.gather(&task.then_gather(), out, teams.len());
            }
        }
    }
}

/// One cycle and its chunks. Each list has an entry for each place on the cycle.
struct Channel<'a> {
    teams: &'a [Team],
    /// The members of a team that own chunks, each with those chunks.
    owners: Vec<Vec<(usize, ChunkSet)>>,
    /// All chunks that a team owns.
    shares: Vec<ChunkSet>,
}

impl<'a> Channel<'a> {
    fn new(task: &Task, teams: &'a [Team], number: usize, channels: usize) -> Channel<'a> {
        let part_of_block = |block: usize| task.block(block).piece(number, channels);
        let mut owners = vec![];
        for (place, team) in teams.iter().enumerate() {
            owners.push(if task.kind == Kind::AllReduce {
                vec![(team[0], part_of_block(0).piece(place, teams.len()))]
            } else {
                team.iter().map(|&it| (it, part_of_block(it))).collect()
            });
        }
        let share = |owners: &Vec<(usize, ChunkSet)>| {
            ChunkSet::union(owners.iter().map(|(_, chunks)| chunks))
        };
        Channel {
            teams,
            shares: owners.iter().map(share).collect(),
            owners,
        }
    }

    fn scatter(&self, task: &Task, out: &mut Steps) {
        let q = self.teams.len();
        let inputs = |place| self.team(place).iter().map(|&member| task.input(member));
        let partial_sum = |place| task.work(self.primary(place));

        for (place, share) in self.shares.iter().enumerate() {
            let next = place + 1;
            out.at(0).fold(share, partial_sum(next), inputs(next));
        }
        out.fill_rotating(1..q - 1, &self.shares, |hop, step| {
            for (share, place) in self.shares.iter().zip(hop + 2..) {
                let sources = inputs(place).chain([partial_sum(place - 1)]);
                step.fold(share, partial_sum(place), sources);
            }
        });
        for (place, owners) in self.owners.iter().enumerate() {
            for (owner, chunks) in owners {
                let sources = inputs(place).chain([partial_sum(place + q - 1)]);
                out.at(q - 1).fold(chunks, task.output(*owner), sources);
            }
        }
    }

    fn gather(&self, task: &Task, out: &mut Steps, first: usize) {
        let q = self.teams.len();
        for (place, owners) in self.owners.iter().enumerate() {
            for (owner, chunks) in owners {
                for &to in self.team(place).iter().chain([&self.primary(place + 1)]) {
                    let step = out.at(first);
                    step.copy(chunks, task.output(to), task.input(*owner));
                }
            }
        }
        // Each share has come `distance` places from its owner's team.
        let pass_on = |distance: usize, step: &mut Step| {
            for (share, place) in self.shares.iter().zip(distance..) {
                let from = task.output(self.primary(place));
                for &secondary in &self.team(place)[1..] {
                    step.copy(share, task.output(secondary), from);
                }
                if distance + 1 < q {
                    step.copy(share, task.output(self.primary(place + 1)), from);
                }
            }
        };
        let last = first + q - 1;
        out.fill_rotating(first + 1..last, &self.shares, |hop, step| {
            pass_on(hop + 1, step)
        });
        pass_on(q - 1, out.at(last));
    }

    fn team(&self, place: usize) -> &[usize] {
        &self.teams[place % self.teams.len()]
    }

    fn primary(&self, place: usize) -> usize {
        self.team(place)[0]
    }
}
