//! All-to-all in two levels, for N nodes of L members each. NCCL calls the idea PXN.
//!
//! ```text
//! node 0   a0 → a1 ← a2      1. Inside each node, the blocks for b1 go to the member on b1's rail.
//!               │            2. That member sends them along the rail, as one message.
//! node 1   b0   b1   b2
//! ```
//!
//! No block changes rails in the network, and a rank sends N − 1 messages over it, where a mesh sends
//! (N − 1)L. Where a rail is missing or slow at either node, some blocks take another one, and a third
//! step hands them on inside the node that they have reached. So do the blocks for a member that, by
//! the `counts`, receives more than its own rail should carry.

use itertools::Itertools;
use kanga_ir::{Buffer, ChunkSet, Counts, Kind, Place, Rank, Step, topology::Scope};

use super::spec::{
    Composition, Construction, FixedOrder, MeshRole, Need, Pipelining, Spec, TreeOrder,
};
use crate::{
    compose::{Composer, Emit, Steps, Task},
    machine::Machine,
    rails::{Crossing, Port, crossings, port_of, share_between_rails},
};

pub const SPEC: Spec = Spec {
    collectives: &[Kind::AllToAll, Kind::AllToAllV],
    needs: &[Need::SeveralPods, Need::SeveralRails],
    size_limits: &[],
    is_off_by_default: false,
    mesh_role: MeshRole::Unrelated,
    fixed_order: FixedOrder::No,
    tree_order: TreeOrder::No,
    pipelining: Pipelining::ByStep,
    neuron: None,
    construction: Construction::Composed(Composition {
        fit: |machine, members, options| Box::new(TwoLevel::new(machine, members, options.counts)),
        fewest_sources: |shape, _, _| (shape.ranks * (shape.nodes - 1)) as f64,
        other_channels: |_| None,
        phase: None,
    }),
};

/// A larger group can afford too few slices to hide the first step. Its members keep the network
/// busy in that step with those of their own blocks that are on the right rail already.
const MAX_SLICED_MEMBERS: usize = 512;

/// Blocks wait here on either side of the network.
const RELAY: Buffer = Buffer::temp(0);

struct TwoLevel {
    nodes: Vec<Node>,
    /// For each member, these are its node and its place on that node.
    locations: Vec<(usize, usize)>,
    /// These say how blocks go from a node of one layout to a node of another.
    crossings: Vec<Vec<Crossings>>,
    sends_own_blocks_early: bool,
}

struct Node {
    members: Vec<usize>,
    pod: u32,
    /// Nodes whose members have the same ports and counts have the same number here.
    layout: usize,
}

/// The ports of a node, and the members of the first node that has them.
struct Layout {
    ports: Vec<Port>,
    members: Vec<usize>,
}

/// The crossings between two nodes, listed by the place of the member that acts on them in each step.
struct Crossings {
    by_exit: Vec<Vec<Crossing>>,
    by_entry: Vec<Vec<Crossing>>,
    /// This has only those that need the third step.
    by_receiver: Vec<Vec<Crossing>>,
}

impl TwoLevel {
    fn new(machine: &Machine, members: &[Rank], counts: Option<&Counts>) -> TwoLevel {
        let topology = machine.topology;
        let mut layouts: Vec<Layout> = vec![];
        let mut nodes = vec![];
        let mut locations = vec![(0, 0); members.len()];
        for on_node in machine.split_by(Scope::Node, members) {
            let ports = on_node.iter().map(|&it| port_of(topology, members[it]));
            let ports = ports.collect_vec();
            let known = match counts {
                Some(_) => None,
                None => layouts.iter().position(|layout| layout.ports == ports),
            };
            let layout = known.unwrap_or(layouts.len());
            if known.is_none() {
                layouts.push(Layout {
                    ports,
                    members: on_node.clone(),
                });
            }
            for (place, &member) in on_node.iter().enumerate() {
                locations[member] = (nodes.len(), place);
            }
            nodes.push(Node {
                pod: topology.container(Scope::Pod, members[on_node[0]]),
                members: on_node,
                layout,
            });
        }

        let between_rails = share_between_rails(topology);
        let from_layout = |from: &Layout| {
            let to_layout = |to: &Layout| Crossings::new(from, to, between_rails, counts);
            layouts.iter().map(to_layout).collect()
        };
        TwoLevel {
            nodes,
            locations,
            crossings: layouts.iter().map(from_layout).collect(),
            sends_own_blocks_early: members.len() > MAX_SLICED_MEMBERS,
        }
    }

    fn node_and_place(&self, member: usize) -> (&Node, usize) {
        let (node, place) = self.locations[member];
        (&self.nodes[node], place)
    }

    /// Returns the nodes that `node` reaches only over the network.
    fn far_from(&self, node: &Node) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|other| other.pod != node.pod)
    }

    fn between(&self, from: &Node, to: &Node) -> &Crossings {
        &self.crossings[from.layout][to.layout]
    }

    fn is_sent_early(&self, crossing: &Crossing) -> bool {
        self.sends_own_blocks_early
            && crossing.sender == crossing.exit
            && crossing.entry == crossing.receiver
    }

    /// The member collects the blocks that leave its node through it. It copies its own among them
    /// too, so that all can go on as one message.
    fn collect(&self, member: usize, inbox: &mut Inbox) {
        let (node, place) = self.node_and_place(member);
        for far in self.far_from(node) {
            for crossing in &self.between(node, far).by_exit[place] {
                if !self.is_sent_early(crossing) {
                    let sender = node.members[crossing.sender];
                    let block = (sender, far.members[crossing.receiver]);
                    inbox.add(block, RELAY, inbox.task.input(sender));
                }
            }
        }
    }

    /// The member takes the blocks that enter its node through it, either the early ones or the rest.
    fn cross(&self, member: usize, is_early: bool, inbox: &mut Inbox) {
        let (node, place) = self.node_and_place(member);
        let source = if is_early { inbox.task.input } else { RELAY };
        for far in self.far_from(node) {
            for crossing in &self.between(far, node).by_entry[place] {
                if self.is_sent_early(crossing) == is_early {
                    let receiver = node.members[crossing.receiver];
                    let block = (far.members[crossing.sender], receiver);
                    let exit = inbox.task.members[far.members[crossing.exit]];
                    let has_arrived = receiver == member;
                    let to = if has_arrived {
                        inbox.task.output
                    } else {
                        RELAY
                    };
                    inbox.add(block, to, exit.at(source));
                }
            }
        }
    }

    /// The member reads its blocks from its own pod directly, while the network is busy.
    fn read_nearby(&self, member: usize, inbox: &mut Inbox) {
        let (node, _) = self.node_and_place(member);
        for near in self.nodes.iter().filter(|other| other.pod == node.pod) {
            for &sender in &near.members {
                inbox.add(
                    (sender, member),
                    inbox.task.output,
                    inbox.task.input(sender),
                );
            }
        }
    }

    /// The member fetches those of its blocks that have entered its node through another.
    fn deliver(&self, member: usize, inbox: &mut Inbox) {
        let (node, place) = self.node_and_place(member);
        for far in self.far_from(node) {
            for crossing in &self.between(far, node).by_receiver[place] {
                let block = (far.members[crossing.sender], member);
                let entry = inbox.task.members[node.members[crossing.entry]];
                inbox.add(block, inbox.task.output, entry.at(RELAY));
            }
        }
    }
}

impl Composer for TwoLevel {
    fn chunks(&self, _: Kind) -> usize {
        1
    }

    fn compose(&self, task: &Task, out: &mut Steps) {
        let p = task.members.len();
        let mut inbox = Inbox {
            task,
            blocks: vec![],
        };
        out.fill_in_turns(0, p, |member, step| {
            self.collect(member, &mut inbox);
            if self.sends_own_blocks_early {
                self.cross(member, true, &mut inbox);
            }
            inbox.empty_into(step, member);
        });
        out.fill_in_turns(1, p, |member, step| {
            self.read_nearby(member, &mut inbox);
            self.cross(member, false, &mut inbox);
            inbox.empty_into(step, member);
        });
        out.fill_in_turns(2, p, |member, step| {
            self.deliver(member, &mut inbox);
            inbox.empty_into(step, member);
        });
    }
}

impl Crossings {
    fn new(from: &Layout, to: &Layout, between_rails: f64, counts: Option<&Counts>) -> Crossings {
        let weight_of = |sender: usize, receiver: usize| match counts {
            Some(counts) => counts.weight(from.members[sender], to.members[receiver]),
            None => 1.0,
        };
        let mut lists = Crossings {
            by_exit: vec![vec![]; from.ports.len()],
            by_entry: vec![vec![]; to.ports.len()],
            by_receiver: vec![vec![]; to.ports.len()],
        };
        for crossing in crossings(&from.ports, &to.ports, between_rails, &weight_of) {
            lists.by_exit[crossing.exit].push(crossing);
            lists.by_entry[crossing.entry].push(crossing);
            if crossing.entry != crossing.receiver {
                lists.by_receiver[crossing.receiver].push(crossing);
            }
        }
        lists
    }
}

/// The blocks that one member reads in one step.
struct Inbox<'t> {
    task: &'t Task<'t>,
    /// Each has the place that it is read from, the buffer that it goes to, and its number.
    blocks: Vec<((Place, Buffer), usize)>,
}

impl Inbox<'_> {
    fn add(&mut self, (sender, receiver): (usize, usize), to: Buffer, from: Place) {
        let block = sender * self.task.members.len() + receiver;
        self.blocks.push(((from, to), block));
    }

    /// Blocks that go the same way share an instruction.
    fn empty_into(&mut self, step: &mut Step, member: usize) {
        self.blocks.sort();
        for alike in self.blocks.chunk_by(|a, b| a.0 == b.0) {
            let (from, to) = alike[0].0;
            let sets = alike.iter().map(|&(_, block)| self.task.block(block));
            let chunks = ChunkSet::union(&sets.collect_vec());
            step.copy(&chunks, self.task.members[member].at(to), from);
        }
        self.blocks.clear();
    }
}
