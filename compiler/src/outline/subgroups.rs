//! The subgroups that run one phase of a tiered algorithm, and the task of each.
//!
//! Tiers nest. The subgroups of a phase are the cells or the rails of other subgroups, and so on up to
//! the collective's own groups. A subgroup's task follows from its parent's by the same path.

use std::rc::Rc;

use itertools::Itertools;
use kanga_ir::{Buffer, ChunkSet, Collective, Kind, Rank, Topology};

use super::{
    Digit,
    division::{Division, Form},
    handover::Handover,
    tier::{Tier, are_aligned, stranded_members},
};
use crate::{
    compose::{Blocks, Composer, StagePosition, Task},
    machine::{positions_by_rank, ranks_at, rotatable_axes},
};

#[derive(Clone)]
pub struct Subgroup {
    pub members: Vec<Rank>,
    /// Each member takes the place of one of these. An agent stands for its whole cell.
    pub seats: Vec<Rank>,
    root: usize,
    /// If the subgroup is one of several rotations, its axes are taken from this one on.
    first_axis: Option<usize>,
    /// It works on the call's size divided by this.
    pub divisor: u64,
    /// A block of the call is cut into this many pieces on the way to it.
    pub pieces: u64,
}

pub struct Subgroups {
    pub groups: Vec<Subgroup>,
    /// They all run this collective.
    pub kind: Kind,
    /// This says where they lie, such as "inside nodes". It is empty for whole groups.
    pub place: String,
    parent: Parent,
}

enum Parent {
    None,
    /// Each parent has this many rotations.
    Rotated(Rc<Subgroups>, Vec<usize>),
    Tiered(Rc<Tiering>, Part),
}

/// Subgroups that have each been divided by one tier.
pub struct Tiering {
    divided: Rc<Subgroups>,
    divisions: Vec<Rc<Division>>,
    has_spares: bool,
    tier: Tier,
    form: Form,
}

/// One of the stages into which a tier splits a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    pub side: Side,
    pub kind: Kind,
    position: StagePosition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// It runs in each cell.
    Inside,
    /// It runs on each rail.
    Across,
    /// It moves data between the agents and the root or the spare members.
    Handover,
}

impl Subgroup {
    fn new(members: Vec<Rank>, root: usize) -> Subgroup {
        Subgroup {
            seats: members.clone(),
            members,
            root,
            first_axis: None,
            divisor: 1,
            pieces: 1,
        }
    }
}

impl Subgroups {
    /// The members keep their order, which the root and an order of summation refer to.
    pub fn whole(collective: &Collective) -> Subgroups {
        let groups = collective.groups.iter().cloned();
        let groups = groups.map(|members| Subgroup::new(members, collective.root));
        Subgroups::without_parent(groups.collect(), collective.kind, String::new())
    }

    /// The tasks of these subgroups depend on the other phases, so they come from
    /// [`for_each_subtask`](super::for_each_subtask).
    pub fn of_digit(topology: &Topology, collective: &Collective, digit: Digit) -> Subgroups {
        let mut groups = vec![];
        for group in &collective.groups {
            let sorted = ranks_at(group, &positions_by_rank(group));
            let subgroups = digit.subgroups(group.len());
            groups.extend(subgroups.map(|places| Subgroup::new(ranks_at(&sorted, &places), 0)));
        }
        Subgroups::without_parent(groups, collective.kind, digit.in_words(topology))
    }

    fn without_parent(groups: Vec<Subgroup>, kind: Kind, place: String) -> Subgroups {
        Subgroups {
            groups,
            kind,
            place,
            parent: Parent::None,
        }
    }

    /// Repeats each subgroup once for each axis of its torus. Each copy starts on another axis and
    /// takes an equal part of the data, so that all links are busy at once.
    pub fn rotated(topology: &Topology, parents: Rc<Subgroups>) -> Subgroups {
        let mut groups = vec![];
        let mut counts = vec![];
        for parent in &parents.groups {
            let mut axes = rotatable_axes(topology, &parent.seats);
            if axes.is_empty() {
                axes.push(0);
            }
            counts.push(axes.len());
            groups.extend(axes.iter().map(|&axis| Subgroup {
                first_axis: Some(axis),
                divisor: parent.divisor * axes.len() as u64,
                pieces: parent.pieces * axes.len() as u64,
                ..parent.clone()
            }));
        }
        Subgroups {
            groups,
            kind: parents.kind,
            place: followed_by(&parents.place, "on all axes at once"),
            parent: Parent::Rotated(parents, counts),
        }
    }

    pub fn of_part(tiering: Rc<Tiering>, part: Part) -> Subgroups {
        let parents = &tiering.divided;
        let mut groups = vec![];
        for (parent, division) in parents.groups.iter().zip(&tiering.divisions) {
            let pieces = division.pieces(parents.kind) as u64;
            match part.side {
                Side::Inside => groups.extend(cells_of(parent, division, pieces)),
                Side::Across => groups.extend(rails_of(parent, division, pieces, tiering.form)),
                Side::Handover => groups.push(parent.clone()),
            }
        }
        let cells = tiering.tier.in_words();
        let place = match part.side {
            Side::Inside => format!("inside {cells}"),
            Side::Across => format!("across {cells}"),
            Side::Handover => format!("between the rails and the other members of {cells}"),
        };
        Subgroups {
            groups,
            kind: part.kind,
            place: followed_by(&parents.place, &place),
            parent: Parent::Tiered(tiering, part),
        }
    }

    pub fn is_rotated(&self) -> bool {
        self.groups[0].first_axis.is_some()
    }

    pub fn has_whole_buffers(&self) -> bool {
        matches!(&self.parent, Parent::Tiered(tiering, _) if tiering.form == Form::Whole)
    }

    pub fn is_handover(&self) -> bool {
        matches!(&self.parent, Parent::Tiered(_, part) if part.side == Side::Handover)
    }

    /// If these subgroups only hand data over, it returns the composer of each.
    pub fn handovers(&self) -> Option<Vec<Box<dyn Composer>>> {
        let Parent::Tiered(tiering, _) = &self.parent else {
            return None;
        };
        if !self.is_handover() {
            return None;
        }
        let composer = |division| Box::new(Handover(division)) as Box<dyn Composer>;
        Some(tiering.divisions.iter().cloned().map(composer).collect())
    }

    /// Calls `visit` with the task of each subgroup, in their order. The whole groups work on `blocks`.
    pub fn for_each_task(
        &self,
        collective: &Collective,
        blocks: Blocks,
        visit: &mut dyn FnMut(&Task),
    ) {
        match &self.parent {
            Parent::None => {
                for group in &collective.groups {
                    visit(&Task::new(collective, group, blocks));
                }
            }
            Parent::Rotated(parents, counts) => {
                let mut counts = counts.iter();
                parents.for_each_task(collective, blocks, &mut |task| {
                    let &count = counts.next().expect("each parent has a count");
                    for_each_rotation(task, count, visit);
                });
            }
            Parent::Tiered(tiering, part) => {
                let mut divisions = tiering.divisions.iter();
                tiering
                    .divided
                    .for_each_task(collective, blocks, &mut |task| {
                        let division = divisions.next().expect("each parent has a division");
                        for_each_task_of_part(task, division, tiering.form, *part, visit);
                    });
            }
        }
    }
}

impl Tiering {
    pub fn new(topology: &Topology, divided: Rc<Subgroups>, tier: Tier, form: Form) -> Tiering {
        let divide = |group: &Subgroup| {
            let cells = tier.cells(topology, &group.seats, group.first_axis.unwrap_or(0));
            let stranded = stranded_members(topology, &group.members, &cells);
            Rc::new(Division::new(
                cells,
                divided.kind,
                group.root,
                form,
                &stranded,
            ))
        };
        let divisions = divided.groups.iter().map(divide).collect_vec();
        Tiering {
            has_spares: divisions.iter().any(|it| it.has_spares()),
            divisions,
            divided,
            tier,
            form,
        }
    }

    /// Whether the cells and the rails of one subgroup are both smaller than it.
    pub fn divides(&self, subgroup: usize) -> bool {
        let cells = self.divisions[subgroup].cells.len();
        1 < cells && cells < self.divided.groups[subgroup].members.len()
    }

    /// Whether summing inside the cells and then across them gives the pairwise sum.
    pub fn is_pairwise(&self) -> bool {
        self.divisions.iter().all(|division| {
            let cells = division.cells.iter();
            let is_in_order = cells.clone().flat_map(|cell| &cell.members).is_sorted();
            is_in_order && are_aligned(cells.map(|cell| cell.members.len()))
        })
    }

    /// Returns the stages that together do the collective, in their order.
    pub fn parts(&self) -> Vec<Part> {
        use Kind::{AllGather, AllReduce, Broadcast, Reduce, ReduceScatter};
        use Side::{Across, Handover, Inside};

        let kind = self.divided.kind;
        let across = (Across, kind);
        let handover = (Handover, kind);
        let mut stages = match (kind, self.form) {
            (AllReduce, Form::Sharded) => {
                vec![(Inside, ReduceScatter), across, (Inside, AllGather)]
            }
            (Broadcast, Form::Sharded) => vec![handover, across, (Inside, AllGather)],
            (Reduce, Form::Sharded) => vec![(Inside, ReduceScatter), across, handover],
            (Broadcast, Form::Whole) => vec![across, (Inside, kind)],
            (Reduce, Form::Whole) => vec![(Inside, kind), across],
            (AllGather, _) => vec![handover, across, (Inside, kind)],
            _ => vec![(Inside, kind), across, handover],
        };
        if !kind.has_root() && !self.has_spares {
            stages.retain(|&stage| stage != handover);
        }
        let dataflows = stages.iter().map(|&(side, kind)| dataflow_of(side, kind));
        let part = |(index, &(side, kind))| Part {
            side,
            kind,
            position: StagePosition::new(dataflows.clone(), index),
        };
        stages.iter().enumerate().map(part).collect()
    }
}

/// A handover only copies, whatever collective it is part of.
fn dataflow_of(side: Side, kind: Kind) -> Kind {
    match side {
        Side::Handover => Kind::AllGather,
        Side::Inside | Side::Across => kind,
    }
}

fn followed_by(outer: &str, inner: &str) -> String {
    if outer.is_empty() {
        inner.into()
    } else {
        format!("{outer}, {inner}")
    }
}

fn cells_of(parent: &Subgroup, division: &Division, pieces: u64) -> Vec<Subgroup> {
    let subgroup = |cell: usize| {
        let positions = &division.cells[cell].members;
        Subgroup {
            members: ranks_at(&parent.members, positions),
            seats: ranks_at(&parent.seats, positions),
            root: division.agent_index(cell, 0),
            pieces: parent.pieces * pieces,
            ..*parent
        }
    };
    (0..division.cells.len()).map(subgroup).collect()
}

fn rails_of(parent: &Subgroup, division: &Division, pieces: u64, form: Form) -> Vec<Subgroup> {
    let divisor = match form {
        Form::Sharded => parent.divisor * division.rails as u64,
        Form::Whole => parent.divisor,
    };
    let subgroup = |rail: usize| Subgroup {
        members: members_of_rail(&parent.members, division, rail),
        seats: division.cells.iter().map(|cell| cell.seat).collect(),
        root: division.root_cell,
        first_axis: parent.first_axis,
        divisor,
        pieces: parent.pieces * pieces,
    };
    (0..division.rails).map(subgroup).collect()
}

fn members_of_rail(members: &[Rank], division: &Division, rail: usize) -> Vec<Rank> {
    let cells = 0..division.cells.len();
    cells
        .map(|cell| members[division.agent(cell, rail)])
        .collect()
}

fn for_each_rotation(task: &Task, count: usize, visit: &mut dyn FnMut(&Task)) {
    let block_count = task.kind.blocks(task.members.len()) as usize;
    for rotation in 0..count {
        let piece = |block| task.block(block).piece(rotation, count);
        visit(&Task {
            blocks: Blocks::Listed(&(0..block_count).map(piece).collect_vec()),
            ..*task
        });
    }
}

fn for_each_task_of_part(
    task: &Task,
    division: &Division,
    form: Form,
    part: Part,
    visit: &mut dyn FnMut(&Task),
) {
    let mut stage = task.stage(dataflow_of(part.side, part.kind), part.position);
    stage.kind = part.kind;
    if task.kind == Kind::Broadcast && task.input == Buffer::IN && !part.position.is_first {
        stage.origin = Some(task.members[task.root]);
    }
    match part.side {
        Side::Handover => visit(&stage),
        Side::Across => {
            for (rail, blocks) in division.blocks_of_rails(task).iter().enumerate() {
                visit(&Task {
                    members: &members_of_rail(task.members, division, rail),
                    blocks: Blocks::Listed(blocks),
                    root: division.root_cell,
                    ..stage
                });
            }
        }
        Side::Inside => {
            let blocks_of_rails = division.blocks_of_rails(task);
            let chunks_of_rails = blocks_of_rails.iter().map(ChunkSet::union).collect_vec();
            for (index, cell) in division.cells.iter().enumerate() {
                let blocks = match form {
                    Form::Sharded => division.blocks_of_cell(index, &chunks_of_rails),
                    Form::Whole => vec![task.block(0)],
                };
                visit(&Task {
                    members: &ranks_at(task.members, &cell.members),
                    blocks: Blocks::Listed(&blocks),
                    root: division.agent_index(index, 0),
                    ..stage
                });
            }
        }
    }
}
