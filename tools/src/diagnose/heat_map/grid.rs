//! Works out the cell of each pair of hosts.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::diagnose::{
    comparison::Comparison,
    failures::{Failures, Symptom},
    hosts::{Host, Hosts},
};

pub struct HeatMap {
    /// The name of the host in each row, and in the column with the same number.
    pub(super) names: Vec<String>,
    /// Each pair is here twice, by its row and its column. One that never ran is missing.
    pub(super) cells: BTreeMap<[usize; 2], Cell>,
}

#[derive(Clone, Copy)]
pub(super) enum Cell {
    /// The pair's bandwidth as a percentage of a healthy one, in the benchmark where it is worst.
    Speed(f64),
    Failed,
    WrongValues,
}

/// How one kind of cell is drawn, and what the legend calls it.
pub(super) struct Shade {
    pub label: &'static str,
    pub mark: &'static str,
    pub colour: &'static str,
}

/// The least percentage of each of the first shades. The next shade takes all that is slower.
const LEAST_PERCENTAGES: [f64; 4] = [87.0, 75.0, 60.0, 40.0];
const FAILED: usize = 5;
const WRONG_VALUES: usize = 6;
pub(super) const SHADES: [Shade; 7] = [
    shade("87% or more", "··", "#e8eef2"),
    shade("75 to 87%", "░░", "#fbd38d"),
    shade("60 to 75%", "▒▒", "#f0933b"),
    shade("40 to 60%", "▓▓", "#c9461c"),
    shade("under 40%", "██", "#7a1408"),
    shade("failed", "XX", "#111111"),
    shade("wrong values", "!!", "#7b3fd1"),
];

const fn shade(label: &'static str, mark: &'static str, colour: &'static str) -> Shade {
    Shade {
        label,
        mark,
        colour,
    }
}

impl HeatMap {
    /// Returns `None` unless some pair failed, or can be set against another.
    pub(in crate::diagnose) fn new(
        hosts: &Hosts,
        host_order: &[Host],
        comparisons: &[Comparison],
        failures: &Failures,
    ) -> Option<HeatMap> {
        let mut pairs: Vec<(&[Host], Cell)> = vec![];
        let judged = comparisons.iter().filter(|it| it.has_peers());
        for measurement in judged.flat_map(|it| &it.measurements) {
            let percent = 100.0 / measurement.slowness.exp();
            pairs.push((&measurement.hosts, Cell::Speed(percent)));
        }
        for set in &failures.sets {
            let cell = match set.symptom {
                Symptom::WrongValues => Cell::WrongValues,
                Symptom::CutShort | Symptom::Error(_) => Cell::Failed,
            };
            pairs.push((&set.hosts, cell));
        }
        pairs.retain(|(hosts, _)| hosts.len() == 2);
        if pairs.is_empty() {
            return None;
        }
        let paired: BTreeSet<&Host> = pairs.iter().flat_map(|&(pair, _)| pair).collect();
        let mut rows = host_order.to_vec();
        rows.retain(|host| paired.contains(host));
        let row_of: BTreeMap<&Host, usize> = rows.iter().zip(0..).collect();
        let mut cells = BTreeMap::new();
        for (pair, cell) in pairs {
            let [a, b] = [row_of[&pair[0]], row_of[&pair[1]]];
            for place in [[a, b], [b, a]] {
                let worst = cells.entry(place).or_insert(cell);
                if cell.gravity() > worst.gravity() {
                    *worst = cell;
                }
            }
        }
        let names = rows.iter().map(|&host| hosts.shown(host)).collect();
        Some(HeatMap { names, cells })
    }

    /// Returns at most `limit` rows in their order. Those with most trouble are kept.
    pub(super) fn most_troubled_rows(&self, limit: usize) -> Vec<usize> {
        let mut trouble = vec![0; self.names.len()];
        for (&[row, _], cell) in &self.cells {
            trouble[row] += cell.shade_index();
        }
        let by_trouble = (0..self.names.len()).sorted_by_key(|&row| usize::MAX - trouble[row]);
        by_trouble.take(limit).sorted().collect()
    }
}

impl Cell {
    pub fn shade(self) -> &'static Shade {
        &SHADES[self.shade_index()]
    }

    fn shade_index(self) -> usize {
        match self {
            Cell::Speed(percent) => LEAST_PERCENTAGES.partition_point(|&least| percent < least),
            Cell::Failed => FAILED,
            Cell::WrongValues => WRONG_VALUES,
        }
    }

    fn gravity(self) -> f64 {
        match self {
            Cell::Speed(percent) => -percent,
            Cell::Failed | Cell::WrongValues => self.shade_index() as f64,
        }
    }
}
