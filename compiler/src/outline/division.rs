//! A group as a table of cells and rails.
//!
//! ```text
//!            rail 0   rail 1   rail 2
//! cell 0       a0       a1       a2      a3     The cells have 4, 3 and 4 members, so there are
//! cell 1       b0       b1       b2             three rails. The members a3 and c3 are *spare*.
//! cell 2       c0       c1       c2      c3
//! ```
//!
//! A *rail* has one member of each cell, which is that cell's *agent* on it. Only agents exchange data
//! across cells. Every rail carries an equal part, so no agent of the smallest cell is overloaded, and
//! that cell would be the bottleneck of any schedule.

use std::{cmp::Reverse, collections::BTreeMap};

use itertools::Itertools;
use kanga_ir::{ChunkSet, Kind};

use super::tier::Cell;
use crate::compose::Task;

/// A root that is also an agent has to send much of the data twice. So it is spare, unless its cell
/// is so small that the lost rail would cost more.
const LARGEST_CELL_WITH_ROOT_AS_AGENT: usize = 4;

/// What each rail carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// Each rail carries its own part of the data. This saves bandwidth.
    Sharded,
    /// A rail carries all of the data. This saves a stage, so it suits small sizes.
    Whole,
}

pub struct Division {
    pub cells: Vec<Cell>,
    pub rails: usize,
    /// For each cell and rail, this is the index of the agent among the cell's members. In a cell with
    /// fewer members than there are rails, a member is the agent on several.
    agents: Vec<Vec<usize>>,
    /// The index of the cell that has the collective's root.
    pub root_cell: usize,
    form: Form,
}

/// What the root of a broadcast or a reduce does across cells.
#[derive(Clone, Copy, PartialEq)]
enum RootRole {
    OnlyAgent,
    Spare,
    LikeAnyMember,
}

impl Division {
    /// The members at the positions `stranded`, in rising order, have no way out of their cells.
    pub fn new(
        cells: Vec<Cell>,
        kind: Kind,
        root: usize,
        form: Form,
        stranded: &[usize],
    ) -> Division {
        let locate_root = |(index, cell): (usize, &Cell)| {
            let within = cell.members.iter().position(|&member| member == root)?;
            Some((index, within))
        };
        let location = cells.iter().enumerate().find_map(locate_root);
        let (root_cell, root_index) = location.expect("the root is a member");
        let role = if !kind.has_root() {
            RootRole::LikeAnyMember
        } else if form == Form::Whole {
            RootRole::OnlyAgent
        } else if cells[root_cell].members.len() > LARGEST_CELL_WITH_ROOT_AS_AGENT {
            RootRole::Spare
        } else {
            RootRole::LikeAnyMember
        };

        let all_indices = |cell: &Cell| (0..cell.members.len()).collect_vec();
        let mut eligible = cells.iter().map(all_indices).collect_vec();
        match role {
            RootRole::OnlyAgent => eligible[root_cell] = vec![root_index],
            RootRole::Spare => eligible[root_cell].retain(|&index| index != root_index),
            RootRole::LikeAnyMember => {}
        }
        for (cell, indices) in cells.iter().zip(&mut eligible) {
            let can_leave = |index: &usize| stranded.binary_search(&cell.members[*index]).is_err();
            // If no member has a way out, relays have to find one.
            if indices.iter().any(can_leave) {
                indices.retain(can_leave);
            }
        }

        let places = rail_places(&cells, &eligible, rail_count(&eligible, form));
        let agents = cells.iter().zip(&eligible);
        let agents = agents.map(|(cell, eligible)| appoint_agents(cell, eligible, &places));
        Division {
            rails: places.len(),
            agents: agents.collect(),
            cells,
            root_cell,
            form,
        }
    }

    /// Returns the agent's position in the group.
    pub fn agent(&self, cell: usize, rail: usize) -> usize {
        self.cells[cell].members[self.agents[cell][rail]]
    }

    /// Returns the agent's index among the members of its cell.
    pub fn agent_index(&self, cell: usize, rail: usize) -> usize {
        self.agents[cell][rail]
    }

    /// Returns the positions of a cell's members that are on no rail.
    pub fn spares(&self, cell: usize) -> Vec<usize> {
        let members = &self.cells[cell].members;
        let mut is_spare = vec![true; members.len()];
        for &index in &self.agents[cell] {
            is_spare[index] = false;
        }
        let spare_indices = is_spare.into_iter().positions(|it| it);
        spare_indices.map(|index| members[index]).collect()
    }

    pub fn has_spares(&self) -> bool {
        (0..self.cells.len()).any(|cell| !self.spares(cell).is_empty())
    }

    /// Returns into how many pieces the rails cut a block of this collective.
    pub fn pieces(&self, kind: Kind) -> usize {
        let cuts_blocks = match kind {
            Kind::ReduceScatter | Kind::AllGather => self.has_spares(),
            _ => self.form == Form::Sharded,
        };
        if cuts_blocks { self.rails } else { 1 }
    }

    /// Returns the blocks of each rail's own collective.
    ///
    /// In a reduce-scatter or an all-gather, a rail has one block for each cell. It is the agent's own
    /// block, and a piece of the block of each spare member.
    pub fn blocks_of_rails(&self, task: &Task) -> Vec<Vec<ChunkSet>> {
        if !matches!(task.kind, Kind::ReduceScatter | Kind::AllGather) {
            let block = |rail| match self.form {
                Form::Sharded => task.block(0).piece(rail, self.rails),
                Form::Whole => task.block(0),
            };
            return (0..self.rails).map(|rail| vec![block(rail)]).collect();
        }

        let mut blocks = vec![Vec::with_capacity(self.cells.len()); self.rails];
        for (cell, agents) in self.agents.iter().enumerate() {
            let spares = self.spares(cell);
            let mut is_placed = vec![false; self.cells[cell].members.len()];
            for (rail, &index) in agents.iter().enumerate() {
                let piece = |&spare: &usize| task.block(spare).piece(rail, self.rails);
                let mut parts = spares.iter().map(piece).collect_vec();
                if !is_placed[index] {
                    is_placed[index] = true;
                    parts.push(task.block(self.agent(cell, rail)));
                }
                blocks[rail].push(ChunkSet::union(&parts));
            }
        }
        blocks
    }

    /// Returns, for each member of a cell, the chunks of the rails that it is the agent on.
    pub fn blocks_of_cell(&self, cell: usize, chunks_of_rails: &[ChunkSet]) -> Vec<ChunkSet> {
        let mut blocks = vec![ChunkSet::default(); self.cells[cell].members.len()];
        for (&index, chunks) in self.agents[cell].iter().zip(chunks_of_rails) {
            blocks[index] = ChunkSet::union([&blocks[index], chunks]);
        }
        blocks
    }
}

/// The members of the smallest cell each serve equally many rails. If one served two rails with the
/// whole data, it would only repeat itself.
fn rail_count(eligible: &[Vec<usize>], form: Form) -> usize {
    let sizes = eligible.iter().map(Vec::len).minmax().into_option();
    let (fewest, most) = sizes.expect("a group has a cell");
    match form {
        Form::Sharded => most / fewest * fewest,
        Form::Whole => fewest,
    }
}

/// Rails run through the places that the most cells have, so that few agents are off their rail.
fn rail_places(cells: &[Cell], eligible: &[Vec<usize>], count: usize) -> Vec<u32> {
    let mut cells_by_place = BTreeMap::<u32, usize>::new();
    for (cell, indices) in cells.iter().zip(eligible) {
        for &index in indices {
            *cells_by_place.entry(cell.places[index]).or_default() += 1;
        }
    }
    let commonest_first = (cells_by_place.into_iter()).sorted_by_key(|&(_, cells)| Reverse(cells));
    let places = commonest_first.take(count).map(|(place, _)| place);
    places.sorted().collect()
}

/// A rail takes the member at its own place. The other rails take the least busy members in turn.
fn appoint_agents(cell: &Cell, eligible: &[usize], rail_places: &[u32]) -> Vec<usize> {
    let mut at_own_place = vec![None; rail_places.len()];
    let mut idle = vec![];
    let mut busy = vec![];
    for &index in eligible {
        match rail_places.binary_search(&cell.places[index]) {
            Ok(rail) => {
                at_own_place[rail] = Some(index);
                busy.push(index);
            }
            Err(_) => idle.push(index),
        }
    }
    let further_turns = busy.iter().chain(&idle).cycle();
    let mut stand_ins = idle.iter().chain(further_turns).copied();
    let agents = at_own_place.into_iter();
    let agents = agents.map(|own| own.or_else(|| stand_ins.next()));
    agents.map(|it| it.expect("a cell has a member")).collect()
}
