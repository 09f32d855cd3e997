//! Turns the dataflow graphs of a band into its program: rounds of `ppermute`, and folds.
//!
//! Rows are never overwritten, so a copy within a device costs nothing: the new value simply has
//! the rows of the old. For the same reason, a member never needs to be sent the same rows twice.
//!
//! The rows of one operation are one array, so wide partial sums get rounds and folds of their own.

use std::{cmp::Reverse, collections::BTreeMap, ops::Range};

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use kanga_ir::{Content, Proved};
use kanga_lower::dataflow::{Dataflow, Role, ValueId, graphs_of_bands, graphs_of_groups};
use rustc_hash::FxHashMap;

use crate::{
    edge_colouring::{Edge, colour_edges},
    error::{Budget, Limit, MAX_ROWS},
    members::Members,
    program::{Entry, Fold, Program, ProgramStep, Round, Table},
};

/// Returns the program of each band of a collective.
pub fn programs(
    proved: &Proved,
    index: usize,
    members: &Members,
    budget: &mut Budget,
) -> Result<Vec<Program>, Limit> {
    let collective = &proved.collectives[index];
    let has_wide_sums = collective.wide_type().is_some();
    let mut programs = vec![];
    if members.groups_are_alike {
        for graph in graphs_of_bands(proved, index, 0)? {
            programs.push(program(
                &[graph],
                members.input_blocks,
                has_wide_sums,
                budget,
            )?);
        }
    } else {
        for band in 0..collective.bands.len() {
            let graphs = graphs_of_groups(proved, index, band)?.collect_vec();
            programs.push(program(
                &graphs,
                members.input_blocks,
                has_wide_sums,
                budget,
            )?);
        }
    }
    Ok(programs)
}

/// `graphs` are those of the groups that the tables list.
fn program(
    graphs: &[Dataflow],
    input_blocks: u64,
    has_wide_sums: bool,
    budget: &mut Budget,
) -> Result<Program, Limit> {
    let mut builder = Builder {
        groups: vec![],
        member_count: 0,
        has_wide_sums,
        received: FxHashMap::default(),
        next_row: input_blocks * graphs[0].pieces().chunks_per_block(),
        budget,
    };
    let mut values_by_step = BTreeMap::new();
    for graph in graphs {
        builder.add_group(graph, &mut values_by_step);
    }
    let mut steps = vec![];
    for (number, values) in values_by_step {
        let mut rounds = builder.add_rounds(&values, Width::Narrow)?;
        rounds.extend(builder.add_rounds(&values, Width::Wide)?);
        builder.alias_copies(&values);
        let mut folds = vec![];
        for width in [Width::Narrow, Width::Wide] {
            folds.extend(builder.add_fold(&values, width)?);
        }
        if !rounds.is_empty() || !folds.is_empty() {
            steps.push(ProgramStep {
                number,
                rounds,
                folds,
            });
        }
    }
    let output = builder.output()?;
    tracing::info!(
        members = builder.member_count,
        steps = steps.len(),
        rounds = steps.iter().map(|step| step.rounds.len()).sum::<usize>(),
        "dealt the messages into rounds"
    );
    Ok(Program { steps, output })
}

struct Builder<'a> {
    groups: Vec<Group<'a>>,
    member_count: usize,
    has_wide_sums: bool,
    /// The first row that each delivery became at its receiver.
    received: FxHashMap<Delivery, u64>,
    next_row: u64,
    budget: &'a mut Budget,
}

#[derive(Clone, Copy, PartialEq)]
enum Width {
    Narrow,
    Wide,
}

struct Group<'a> {
    graph: &'a Dataflow,
    /// The index of its first member in the tables.
    first_member: usize,
    /// The first row of each value at its owner. A value has a row for each of its chunks.
    first_rows: SecondaryMap<ValueId, u64>,
}

/// A value in the graph of one of the groups.
#[derive(Clone, Copy)]
struct GroupValue {
    group: usize,
    id: ValueId,
}

/// The rows of one value, on their way from one member to another.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Delivery {
    sender: usize,
    receiver: usize,
    rows: Range<u64>,
}

/// All that one member sends to another in one step.
struct Message {
    edge: Edge,
    deliveries: Vec<Delivery>,
}

impl<'a> Builder<'a> {
    fn add_group(&mut self, graph: &'a Dataflow, by_step: &mut BTreeMap<u32, Vec<GroupValue>>) {
        let group = self.groups.len();
        let mut first_rows = SecondaryMap::new();
        for id in graph.values() {
            if let Role::Input { block } = graph[id].role {
                let block_start = u64::from(block) * graph.pieces().chunks_per_block();
                first_rows[id] = block_start + graph.chunks(id).start;
            } else {
                let values = by_step.entry(graph[id].step).or_default();
                values.push(GroupValue { group, id });
            }
        }
        self.groups.push(Group {
            graph,
            first_member: self.member_count,
            first_rows,
        });
        self.member_count += graph.size();
    }

    /// Sends every member the operands of this width that it lacks for its `values` of one step.
    fn add_rounds(&mut self, values: &[GroupValue], width: Width) -> Result<Vec<Round>, Limit> {
        let messages = self.messages(values, width);
        let edges = messages.iter().map(|message| message.edge).collect_vec();
        let mut messages_by_round: BTreeMap<usize, Vec<Message>> = BTreeMap::new();
        for (message, round) in messages.into_iter().zip(colour_edges(&edges)) {
            messages_by_round.entry(round).or_default().push(message);
        }
        let rounds = messages_by_round.into_values();
        rounds.map(|messages| self.add_round(messages)).collect()
    }

    fn messages(&self, values: &[GroupValue], width: Width) -> Vec<Message> {
        let mut deliveries = vec![];
        for &value in values {
            let group = &self.groups[value.group];
            for operand in group.graph.remote_operands(value.id) {
                if self.width(value.group, operand) == width {
                    deliveries.push(group.delivery(operand, value.id));
                }
            }
        }
        deliveries.retain(|delivery| !self.received.contains_key(delivery));
        let by_pair = deliveries
            .into_iter()
            .unique()
            .into_group_map_by(|delivery| (delivery.sender, delivery.receiver));
        let mut messages = vec![];
        for ((sender, receiver), deliveries) in by_pair {
            let edge = Edge { sender, receiver };
            messages.push(Message { edge, deliveries });
        }
        // A round is as long as its longest message, so messages of one length are kept together.
        // So are those of one distance, which makes a round a shift wherever the step allows.
        messages.sort_by_cached_key(|message| {
            let Edge { sender, receiver } = message.edge;
            let rows: u64 = message.deliveries.iter().map(|it| length(&it.rows)).sum();
            let distance = (receiver + self.member_count - sender) % self.member_count;
            (Reverse(rows), distance, sender)
        });
        messages
    }

    fn add_round(&mut self, messages: Vec<Message>) -> Result<Round, Limit> {
        let into = self.next_row;
        let mut rows = self.empty_table();
        let mut to = self.empty_table();
        for Message { edge, deliveries } in messages {
            to[edge.sender].push_one(edge.receiver as u64);
            let mut row = into;
            for delivery in deliveries {
                let first_row = row;
                row += length(&delivery.rows);
                rows[edge.sender].push(delivery.rows.clone());
                self.received.insert(delivery, first_row);
            }
        }
        self.next_row += longest_entry(&rows);
        self.budget.take_operation()?;
        self.charge_for(&rows)?;
        self.charge_for(&to)?;
        Ok(Round { into, rows, to })
    }

    fn alias_copies(&mut self, values: &[GroupValue]) {
        for &value in values {
            if let [only] = *self.operands(value) {
                let rows = self.rows_of_operand(value, only);
                self.groups[value.group].first_rows[value.id] = rows.start;
            }
        }
    }

    fn add_fold(&mut self, values: &[GroupValue], width: Width) -> Result<Option<Fold>, Limit> {
        let mut folds = values.to_vec();
        folds.retain(|&value| self.operands(value).len() > 1);
        folds.retain(|value| self.width(value.group, value.id) == width);
        // With the widest folds first, a table's gaps come at the ends of its entries.
        folds.sort_by_key(|&value| Reverse(self.operands(value).len()));
        let Some(&widest) = folds.first() else {
            return Ok(None);
        };
        // Each table will cost at least a row for each member, so this bounds their memory.
        let table_count = self.operands(widest).len();
        if table_count as u64 * self.member_count as u64 > MAX_ROWS {
            return Err(Limit::Rows);
        }

        let into = self.next_row;
        let mut tables = vec![self.empty_table(); table_count];
        let mut rows_made = vec![0; self.member_count];
        for value in folds {
            let operands = self.operands(value).iter();
            let mut operands = operands
                .map(|&id| self.rows_of_operand(value, id))
                .collect_vec();
            // The first two operands commute, to the bit. With the older one first, an operand
            // tends to lie in the same array on all devices.
            operands[..2].sort_by_key(|rows| rows.start);
            let group = &mut self.groups[value.group];
            let member = group.member_of(value.id);
            group.first_rows[value.id] = into + rows_made[member];
            rows_made[member] += length(&operands[0]);
            for (table, rows) in tables.iter_mut().zip(operands) {
                table[member].push(rows);
            }
        }
        self.next_row += longest_entry(&tables[0]);
        self.budget.take_operation()?;
        for table in &tables {
            self.charge_for(table)?;
        }
        Ok(Some(Fold {
            into,
            operands: tables,
            is_wide: width == Width::Wide,
        }))
    }

    fn output(&mut self) -> Result<Table, Limit> {
        let mut table = vec![];
        for group in &self.groups {
            let graph = group.graph;
            for position in 0..graph.size() {
                let mut outputs = graph.values_of(position).to_vec();
                outputs.retain(|&id| graph[id].output_block().is_some());
                outputs.sort_unstable_by_key(|&id| (graph[id].output_block(), graph[id].piece));
                let mut entry = Entry::default();
                for id in outputs {
                    entry.push(group.rows_of(id));
                }
                table.push(entry);
            }
        }
        self.charge_for(&table)?;
        Ok(table)
    }

    fn width(&self, group: usize, id: ValueId) -> Width {
        if self.has_wide_sums && self.groups[group].graph[id].content == Content::PartialSum {
            Width::Wide
        } else {
            Width::Narrow
        }
    }

    fn operands(&self, value: GroupValue) -> &'a [ValueId] {
        self.groups[value.group].graph.operands(value.id)
    }

    /// Returns the rows in which the owner of `reader` has one of its operands.
    fn rows_of_operand(&self, reader: GroupValue, operand: ValueId) -> Range<u64> {
        let delivery = self.groups[reader.group].delivery(operand, reader.id);
        if delivery.sender == delivery.receiver {
            return delivery.rows;
        }
        let first_row = self.received[&delivery];
        first_row..first_row + length(&delivery.rows)
    }

    fn empty_table(&self) -> Table {
        vec![Entry::default(); self.member_count]
    }

    /// A table counts as it is traced, with every entry as long as the longest.
    fn charge_for(&mut self, table: &Table) -> Result<(), Limit> {
        let rows = longest_entry(table).saturating_mul(table.len() as u64);
        self.budget.take_rows(rows)
    }
}

impl Group<'_> {
    fn member_of(&self, id: ValueId) -> usize {
        self.first_member + self.graph[id].owner as usize
    }

    fn rows_of(&self, id: ValueId) -> Range<u64> {
        self.first_rows[id]..self.first_rows[id] + length(&self.graph.chunks(id))
    }

    fn delivery(&self, operand: ValueId, reader: ValueId) -> Delivery {
        Delivery {
            sender: self.member_of(operand),
            receiver: self.member_of(reader),
            rows: self.rows_of(operand),
        }
    }
}

fn longest_entry(table: &Table) -> u64 {
    table.iter().map(Entry::count).max().unwrap_or(0)
}

fn length(range: &Range<u64>) -> u64 {
    range.end - range.start
}
