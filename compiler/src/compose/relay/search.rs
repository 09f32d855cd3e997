//! Finds the ranks that a transfer without a usable route can be relayed through.

use itertools::Itertools;
use kanga_ir::{
    Rank,
    topology::{Router, Wiring},
};
use rustc_hash::{FxHashMap, FxHashSet};

/// In a group up to this size, every member is tried as the next rank. In a larger one, neighbours
/// are tried first.
const SMALL_GROUP: usize = 128;
const MAX_CACHED_PAIRS: usize = 1 << 16;

/// A way from one rank to another with few ranks in between.
pub enum Detour {
    /// The data passes all these ranks in turn. There are none if nothing connects the two.
    Through(Vec<Rank>),
    /// One rank in between is enough, and several would serve.
    ThroughOneOf(Vec<Rank>),
}

/// Says which routes a schedule may take.
#[derive(Clone, Copy)]
pub struct Usable<'a> {
    pub slow_pairs: &'a FxHashSet<(Rank, Rank)>,
}

impl Usable<'_> {
    pub fn is_slow(self, from: Rank, to: Rank) -> bool {
        !self.slow_pairs.is_empty() && self.slow_pairs.contains(&(from, to))
    }

    pub fn reaches(self, router: &mut Router, from: Rank, to: Rank) -> bool {
        !self.is_slow(from, to) && router.reaches(from, to)
    }

    fn keep_those_between(self, router: &mut Router, from: Rank, to: Rank, vias: &mut Vec<Rank>) {
        vias.retain(|&via| self.reaches(router, from, via) && self.reaches(router, via, to));
    }
}

pub struct Detours<'a> {
    groups: &'a [Vec<Rank>],
    usable: Usable<'a>,
    /// It is filled when the first detour is needed.
    group_of: FxHashMap<Rank, usize>,
    known: FxHashMap<(Rank, Rank), Detour>,
    search: Search,
}

/// A breadth-first search from one rank, which goes only as far as it has been asked.
#[derive(Default)]
struct Search {
    seen: Vec<Rank>,
    parents: FxHashMap<Rank, Rank>,
    /// This is the index in `seen` of the next rank to go on from.
    next: usize,
    /// All ports of these switches have been seen. Each is named by its axis and instance.
    exhausted_switches: FxHashSet<(usize, Rank)>,
    tries_all_members: bool,
}

impl<'a> Detours<'a> {
    pub fn new(groups: &'a [Vec<Rank>], usable: Usable<'a>) -> Detours<'a> {
        Detours {
            groups,
            usable,
            group_of: FxHashMap::default(),
            known: FxHashMap::default(),
            search: Search::default(),
        }
    }

    pub fn between(&mut self, router: &mut Router, from: Rank, to: Rank) -> &Detour {
        if self.group_of.is_empty() {
            for (index, group) in self.groups.iter().enumerate() {
                self.group_of
                    .extend(group.iter().map(|&rank| (rank, index)));
            }
        }
        if !self.known.contains_key(&(from, to)) {
            let detour = self.find(router, from, to);
            if self.known.len() == MAX_CACHED_PAIRS {
                self.known.clear();
            }
            self.known.insert((from, to), detour);
        }
        &self.known[&(from, to)]
    }

    fn find(&mut self, router: &mut Router, from: Rank, to: Rank) -> Detour {
        let group = self.group_of[&from];
        let mut vias = corners(router, from, to);
        vias.retain(|via| self.group_of.get(via) == Some(&group));
        self.usable.keep_those_between(router, from, to, &mut vias);

        if vias.is_empty() {
            let shortest = self.shortest(router, group, from, to).unwrap_or_default();
            let [via] = shortest[..] else {
                return Detour::Through(shortest);
            };
            let neighbours = self.search.seen[1..]
                .iter()
                .take(SMALL_GROUP)
                .take_while(|rank| self.search.parents[rank] == from);
            vias = neighbours.copied().chain([via]).unique().collect();
            self.usable.keep_those_between(router, from, to, &mut vias);
        }
        if vias.len() > 1 {
            Detour::ThroughOneOf(vias)
        } else {
            Detour::Through(vias)
        }
    }

    fn shortest(
        &mut self,
        router: &mut Router,
        group: usize,
        from: Rank,
        to: Rank,
    ) -> Option<Vec<Rank>> {
        let members = &self.groups[group];
        if self.search.seen.first() != Some(&from) {
            self.search = Search {
                seen: vec![from],
                parents: FxHashMap::from_iter([(from, from)]),
                tries_all_members: members.len() <= SMALL_GROUP,
                ..Search::default()
            };
        }
        let search = &mut self.search;
        while !search.parents.contains_key(&to) {
            if search.next == search.seen.len() && !search.tries_all_members {
                // Routes can pass through chips that are not members, which neighbours do not show.
                search.next = 0;
                search.tries_all_members = true;
            }
            let &here = search.seen.get(search.next)?;
            search.next += 1;
            let candidates = if search.tries_all_members {
                members.clone()
            } else {
                search.neighbours(router, here)
            };
            for next in candidates {
                if self.group_of.get(&next) == Some(&group)
                    && !search.parents.contains_key(&next)
                    && self.usable.reaches(router, here, next)
                {
                    search.parents.insert(next, here);
                    search.seen.push(next);
                }
            }
        }
        Some(search.stops_on_the_way(router, self.usable, to))
    }
}

/// Returns the usual ranks in between. One hop changes the inner coordinates, and the other hop
/// the outer ones.
fn corners(router: &Router, from: Rank, to: Rank) -> Vec<Rank> {
    let mut corners = vec![];
    for layer in router.topology().layers() {
        for (outer, inner) in [(from, to), (to, from)] {
            let outer_part = outer.0 - outer.0 % layer.stride;
            corners.push(Rank(outer_part + inner.0 % layer.stride));
        }
    }
    corners.into_iter().sorted().dedup().collect()
}

impl Search {
    fn neighbours(&mut self, router: &Router, rank: Rank) -> Vec<Rank> {
        let mut neighbours = vec![];
        for (axis, layer) in router.topology().layers().iter().enumerate() {
            let site = layer.site(rank);
            let joins_all = layer.axis.wiring.is_switched() || layer.axis.wiring == Wiring::Full;
            if joins_all && !self.exhausted_switches.insert((axis, layer.instance(site))) {
                continue;
            }
            for other in layer.neighbours(site) {
                neighbours.extend((other.0..other.0 + layer.unit()).map(Rank));
            }
        }
        neighbours
    }

    /// Returns those ranks of the path to `to` that no route can pass over.
    fn stops_on_the_way(&self, router: &mut Router, usable: Usable, to: Rank) -> Vec<Rank> {
        let start = self.seen[0];
        let mut path = vec![];
        let mut rank = to;
        while rank != start {
            path.push(rank);
            rank = self.parents[&rank];
        }

        let mut stops = vec![];
        let mut last_stop = start;
        for (&via, &next) in path.iter().rev().tuple_windows() {
            if !usable.reaches(router, last_stop, next) {
                last_stop = via;
                stops.push(via);
            }
        }
        stops
    }
}
