//! Makes the subgroups of each split of one collective, each at most once.

use std::rc::Rc;

use kanga_ir::Collective;
use rustc_hash::FxHashMap;

use super::groups::ConcurrentGroups;
use crate::{
    machine::Machine,
    outline::{Digit, Form, Part, Split, Subgroups, Tier, Tiering},
};

/// It names the division of a split's subgroups by one tier.
pub type TieringKey = (Split, Tier, Form);

pub struct Splits<'a> {
    collective: &'a Collective,
    whole: Rc<ConcurrentGroups>,
    digits: FxHashMap<Digit, Rc<ConcurrentGroups>>,
    /// [`Split::Nested`] has an index into these.
    nested: Vec<Rc<ConcurrentGroups>>,
    tierings: FxHashMap<TieringKey, Rc<Tiering>>,
    parts: FxHashMap<(TieringKey, Part), Split>,
    rotations: FxHashMap<Split, Split>,
}

impl<'a> Splits<'a> {
    pub fn new(machine: &mut Machine, collective: &'a Collective) -> Self {
        let whole = ConcurrentGroups::new(
            machine,
            Subgroups::whole(collective),
            collective.order,
            None,
        );
        Splits {
            collective,
            whole: Rc::new(whole),
            digits: FxHashMap::default(),
            nested: vec![],
            tierings: FxHashMap::default(),
            parts: FxHashMap::default(),
            rotations: FxHashMap::default(),
        }
    }

    pub fn groups(&mut self, machine: &mut Machine, split: Split) -> Rc<ConcurrentGroups> {
        match split {
            Split::Whole => self.whole.clone(),
            Split::Nested(index) => self.nested[index].clone(),
            Split::Digit(digit) => {
                // Only `planned` has such splits, and it lifts the limits on size.
                let make = || {
                    let subgroups = Subgroups::of_digit(machine.topology, self.collective, digit);
                    Rc::new(ConcurrentGroups::with_reach(
                        machine,
                        subgroups,
                        self.whole.reach,
                    ))
                };
                self.digits.entry(digit).or_insert_with(make).clone()
            }
        }
    }

    /// Returns the whole groups, and all cells and rails that have been asked for so far.
    pub fn all_so_far(&self) -> impl Iterator<Item = &ConcurrentGroups> {
        [&self.whole]
            .into_iter()
            .chain(&self.nested)
            .map(Rc::as_ref)
    }

    pub fn tiering(&mut self, machine: &mut Machine, key: TieringKey) -> Rc<Tiering> {
        let (split, tier, form) = key;
        let divided = self.groups(machine, split).subgroups.clone();
        let make = || Rc::new(Tiering::new(machine.topology, divided, tier, form));
        self.tierings.entry(key).or_insert_with(make).clone()
    }

    /// Returns the split that runs one of the stages of a tiering.
    pub fn of_part(&mut self, machine: &mut Machine, key: TieringKey, part: Part) -> Split {
        if let Some(&known) = self.parts.get(&(key, part)) {
            return known;
        }
        let subgroups = Subgroups::of_part(self.tiering(machine, key), part);
        let nested = self.add(machine, subgroups);
        self.parts.insert((key, part), nested);
        nested
    }

    pub fn rotated(&mut self, machine: &mut Machine, split: Split) -> Split {
        if let Some(&known) = self.rotations.get(&split) {
            return known;
        }
        let parents = self.groups(machine, split).subgroups.clone();
        let rotated = self.add(machine, Subgroups::rotated(machine.topology, parents));
        self.rotations.insert(split, rotated);
        rotated
    }

    fn add(&mut self, machine: &mut Machine, subgroups: Subgroups) -> Split {
        let groups = ConcurrentGroups::new(
            machine,
            subgroups,
            self.collective.order,
            Some(&self.whole.reach),
        );
        self.nested.push(Rc::new(groups));
        Split::Nested(self.nested.len() - 1)
    }
}
