//! The ways to divide a group into *cells*, such as its nodes or the rows of a torus.

use std::collections::BTreeMap;

use itertools::Itertools;
use kanga_ir::{
    Rank, Topology,
    topology::{Layer, Router, Scope},
};

use crate::machine::{extends_along, positions_by_rank};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tier {
    /// Each chip, node or pod is a cell.
    Scope(Scope),
    /// Members that differ only on the next axis form a cell.
    Axis,
    /// Members whose ranks give the same quotient by this number form a cell.
    Span(u32),
    /// Neighbours in the order of the ranks form cells of at most this size, as equal as can be.
    Groups(usize),
    /// Successive members form cells of this power of two, and the last cell has the rest.
    AlignedGroups(usize),
}

pub struct Cell {
    /// The cell takes the place of this rank when cells are divided further.
    pub seat: Rank,
    /// These are positions in the group.
    pub members: Vec<usize>,
    /// There is one for each member. Members of different cells with equal places lie on one rail.
    pub places: Vec<u32>,
}

impl Tier {
    /// Divides a group whose members take the places of `seats`. The search for the next axis starts
    /// at `first_axis`.
    pub fn cells(self, topology: &Topology, seats: &[Rank], first_axis: usize) -> Vec<Cell> {
        let by_span = |width: u32| cells_by_seat(seats, |seat| Rank(seat.0 - seat.0 % width));
        match self {
            Tier::Scope(scope) => by_span(topology.width(scope)),
            Tier::Span(width) => by_span(width),
            Tier::Axis => match next_axis(topology, seats, first_axis) {
                Some(layer) => cells_by_seat(seats, |seat| layer.moved(seat, 0)),
                None => by_span(1),
            },
            Tier::Groups(size) => equal_groups(seats, size),
            Tier::AlignedGroups(size) => aligned_groups(seats, size),
        }
    }

    /// Returns what its cells are called.
    pub fn in_words(self) -> &'static str {
        match self {
            Tier::Scope(Scope::Chip) => "chips",
            Tier::Scope(Scope::Node) => "nodes",
            Tier::Scope(Scope::Pod | Scope::Cluster) => "pods",
            Tier::Axis => "rows",
            Tier::Span(_) | Tier::Groups(_) | Tier::AlignedGroups(_) => "groups",
        }
    }
}

fn next_axis<'a>(topology: &'a Topology, seats: &[Rank], first_axis: usize) -> Option<&'a Layer> {
    let (before, from_first) = topology.layers().split_at(first_axis);
    let mut layers = from_first.iter().chain(before);
    layers.find(|layer| extends_along(layer, seats))
}

fn cells_by_seat(seats: &[Rank], seat_of_cell: impl Fn(Rank) -> Rank) -> Vec<Cell> {
    let mut cells = BTreeMap::new();
    for position in positions_by_rank(seats) {
        let seat = seat_of_cell(seats[position]);
        let cell = cells.entry(seat).or_insert_with(|| Cell {
            seat,
            members: vec![],
            places: vec![],
        });
        cell.members.push(position);
        cell.places.push(seats[position].0 - seat.0);
    }
    cells.into_values().collect()
}

fn equal_groups(seats: &[Rank], size: usize) -> Vec<Cell> {
    let positions = positions_by_rank(seats);
    let count = positions.len().div_ceil(size);
    let borders = (0..=count).map(|index| (index * positions.len()).div_ceil(count));
    let cell = |(start, end)| group_of(seats, &positions[start..end]);
    borders.tuple_windows().map(cell).collect()
}

fn aligned_groups(seats: &[Rank], size: usize) -> Vec<Cell> {
    let positions = (0..seats.len()).collect_vec();
    let groups = positions.chunks(size);
    groups.map(|members| group_of(seats, members)).collect()
}

fn group_of(seats: &[Rank], members: &[usize]) -> Cell {
    Cell {
        seat: seats[members[0]],
        members: members.to_vec(),
        places: (0..members.len() as u32).collect(),
    }
}

/// Returns, in rising order, the positions of the members that a dead port cuts off from all other
/// cells.
pub fn stranded_members(topology: &Topology, members: &[Rank], cells: &[Cell]) -> Vec<usize> {
    if !topology.layers().iter().any(Layer::has_detached_sites) {
        return vec![];
    }
    let mut router = Router::new(topology);
    let mut stranded = vec![];
    for cell in cells {
        let other_cells = cells.iter().filter(|other| other.seat != cell.seat);
        let others = other_cells.flat_map(|other| &other.members);
        for &position in &cell.members {
            let member = members[position];
            if topology.layer_with_dead_port(member).is_some()
                && !others
                    .clone()
                    .any(|&other| router.reaches(member, members[other]))
            {
                stranded.push(position);
            }
        }
    }
    stranded.sort_unstable();
    stranded
}

/// Whether successive cells of these sizes are blocks of the pairwise sum. The sum of the cells' sums is
/// then the pairwise sum of all members.
pub fn are_aligned(sizes: impl Iterator<Item = usize>) -> bool {
    match sizes.collect_vec()[..] {
        [] | [_] => true,
        [first, ref middle @ .., last] => {
            let is_full = |&size: &usize| size == first;
            first.is_power_of_two() && middle.iter().all(is_full) && last <= first
        }
    }
}
