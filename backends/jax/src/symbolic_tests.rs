//! Runs programs on symbols, and compares the results with the schedules that they came from.

use std::collections::HashMap;

use itertools::{Itertools, iproduct};
use kanga_ir::{Band, Buffer, Collective, Kind, Place, Rank, Run};
use kanga_lower::sample;
use strum::VariantArray;

use crate::{
    error::Budget,
    members::Members,
    program::{Entry, Fold, Program, Round},
    rounds,
};

#[test]
fn programs_compute_what_random_schedules_say() {
    for (&kind, size, seed) in iproduct!(Kind::VARIANTS, 1..=6, 0..20) {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let proved = sample::proved(sample::random(kind, size, rng));
        let collective = &proved.collectives[0];
        let members = Members::new(collective);
        let programs = rounds::programs(&proved, 0, &members, &mut Budget::default()).unwrap();
        assert_eq!(programs.len(), collective.bands.len());
        for (band, program) in collective.bands.iter().zip(&programs) {
            let devices = devices(collective, band, &members);
            assert_eq!(
                outputs_of_program(program, &devices),
                outputs_of_schedule(band, &devices),
                "{kind} on {size} ranks, seed {seed}"
            );
        }
    }
}

/// The text of an expression, such as `(r0@3 + r1@3)`.
type Symbol = String;

/// A member that has an entry in the tables, with the chunks of its buffers.
struct Device {
    rank: Rank,
    input: Run,
    output: Run,
}

fn devices(collective: &Collective, band: &Band, members: &Members) -> Vec<Device> {
    let listed_groups = if members.groups_are_alike {
        1
    } else {
        collective.groups.len()
    };
    let mut devices = vec![];
    for group in &collective.groups[..listed_groups] {
        for (position, &rank) in group.iter().enumerate() {
            let input = collective.input_blocks(group.len(), position);
            let output = collective.output_blocks(group.len(), position);
            devices.push(Device {
                rank,
                input: input.chunks(band.chunks),
                output: output.chunks(band.chunks),
            });
        }
    }
    devices
}

fn input_symbol(rank: Rank, chunk: u64) -> Symbol {
    format!("{rank}@{chunk}")
}

/// The first two operands commute, so their order is not part of the symbol.
fn fold_symbols(mut operands: Vec<Symbol>) -> Symbol {
    if operands.len() == 1 {
        return operands.remove(0);
    }
    operands[..2].sort();
    format!("({})", operands.join(" + "))
}

fn outputs_of_schedule(band: &Band, devices: &[Device]) -> Vec<Vec<Symbol>> {
    let mut contents: HashMap<(Place, u64), Symbol> = HashMap::new();
    for step in &band.steps {
        let before = contents.clone();
        let read = |place: Place, chunk| match place.buffer {
            Buffer::IN => input_symbol(place.rank, chunk),
            _ => before[&(place, chunk)].clone(),
        };
        for instruction in step.iter() {
            for chunk in instruction.chunks.iter().flat_map(|run| run.chunks()) {
                let operands = instruction.from.iter().map(|&place| read(place, chunk));
                contents.insert((instruction.to, chunk), fold_symbols(operands.collect()));
            }
        }
    }
    let mut outputs = vec![];
    for device in devices {
        let read = |chunk| contents[&(device.rank.at(Buffer::OUT), chunk)].clone();
        outputs.push(device.output.chunks().map(read).collect());
    }
    outputs
}

fn outputs_of_program(program: &Program, devices: &[Device]) -> Vec<Vec<Symbol>> {
    let mut rows = Rows(vec![HashMap::new(); devices.len()]);
    for (member, device) in devices.iter().enumerate() {
        let input = device
            .input
            .chunks()
            .map(|chunk| input_symbol(device.rank, chunk));
        rows.add(member, 0, input.collect());
    }
    for step in &program.steps {
        for round in &step.rounds {
            rows.permute(round);
        }
        for fold in &step.folds {
            rows.fold(fold);
        }
    }
    let entries = program.output.iter().enumerate();
    entries
        .map(|(member, entry)| rows.read(member, entry))
        .collect()
}

/// The rows of each member, by their numbers.
struct Rows(Vec<HashMap<u64, Symbol>>);

impl Rows {
    fn permute(&mut self, round: &Round) {
        for sender in 0..self.0.len() {
            for receiver in numbers(&round.to[sender]) {
                let symbols = self.read(sender, &round.rows[sender]);
                self.add(receiver as usize, round.into, symbols);
            }
        }
    }

    fn fold(&mut self, fold: &Fold) {
        for member in 0..self.0.len() {
            let tables = fold.operands.iter();
            let operands = tables
                .map(|table| self.read(member, &table[member]))
                .collect_vec();
            let mut results = vec![];
            for index in 0..operands[0].len() {
                let present = operands.iter().filter_map(|symbols| symbols.get(index));
                results.push(fold_symbols(present.cloned().collect()));
            }
            self.add(member, fold.into, results);
        }
    }

    fn read(&self, member: usize, entry: &Entry) -> Vec<Symbol> {
        numbers(entry)
            .map(|row| self.0[member][&row].clone())
            .collect()
    }

    fn add(&mut self, member: usize, first_row: u64, symbols: Vec<Symbol>) {
        for (row, symbol) in (first_row..).zip(symbols) {
            assert_eq!(
                self.0[member].insert(row, symbol),
                None,
                "a row is made once"
            );
        }
    }
}

fn numbers(entry: &Entry) -> impl Iterator<Item = u64> {
    entry.runs().iter().cloned().flatten()
}
