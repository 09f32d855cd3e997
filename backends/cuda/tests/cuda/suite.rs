//! Sets of schedules to try, with calls whose outputs must have the interpreter's bits.

use std::fs;

use fastrand::Rng;
use itertools::iproduct;
use kanga_cpu::{Element, Visitor, interpret, visit};
use kanga_cuda::{Batch, Call, Driver, Outcome, Toolchain};
use kanga_ir::{Accumulate, Collective, DType, Kind, Op, Protocol, Proved};
use kanga_lower::sample;
use strum::VariantArray;

use crate::support::{WITH_PROTOCOLS, compile, edited, emit, with_bands};

pub struct Suite {
    pub schedules: Vec<Proved>,
    /// Each count is tried in place and not, and all on the same communicator.
    pub counts: Vec<usize>,
    /// Only one group in this many is run.
    pub stride: usize,
}

impl Suite {
    /// Leaves out what the back end refuses, and gives each collective a name of its own.
    pub fn new(schedules: Vec<Proved>, counts: Vec<usize>) -> Suite {
        let has_fixed_shape = |collective: &Collective| collective.kind != Kind::AllToAllV;
        let mut kept = vec![];
        for schedule in schedules {
            if !schedule.collectives.iter().any(has_fixed_shape) {
                continue;
            }
            let suffix = format!("_{}", kept.len());
            kept.push(edited(&schedule, |schedule| {
                schedule.collectives.retain(has_fixed_shape);
                for collective in &mut schedule.collectives {
                    collective.name += &suffix;
                }
            }));
        }
        Suite {
            schedules: kept,
            counts,
            stride: 1,
        }
    }

    /// Returns every algorithm, and random schedules of every kind, within a node and across nodes.
    pub fn algorithms() -> Suite {
        let mut schedules = golden_schedules();
        schedules.push(compile(
            "topology pcie {
                 node {
                     x = ring(2, bandwidth = 1 GB/s)
                     y = ring(3, bandwidth = 1 GB/s, peer = false)
                 }
             }
             collective sum = all_reduce(algorithm = ring)
             collective swap = all_to_all()
             collective cast = broadcast(algorithm = ring, slices = 12)",
        ));
        schedules.extend(random_schedules());
        schedules.extend(schedules_with_protocols());
        schedules.push(sum_in_a_switch());
        schedules.push(wide_sums());
        Suite::new(schedules, vec![3, 0, 1, 1500, 33, 70, 2, 2048])
    }

    /// Returns every type and operator, in one fold and round a ring, and copies of every width.
    pub fn arithmetic() -> Suite {
        let mut schedules = vec![];
        for (&dtype, &op) in iproduct!(DType::NUMBERS, Op::VARIANTS) {
            for shape in [sample::exchange(3), sample::ring(4, 1)] {
                schedules.push(sample::proved(Collective { dtype, op, ..shape }));
            }
        }
        for (dtype, op) in iproduct!([DType::F16, DType::Bf16], [Op::Sum, Op::Prod, Op::Avg]) {
            for shape in [sample::pairwise_exchange(5), sample::ring(4, 1)] {
                schedules.push(sample::proved(Collective {
                    dtype,
                    op,
                    accumulate: Accumulate::F32,
                    ..shape
                }));
            }
        }
        schedules.push(sample::proved(Collective {
            dtype: DType::Bf16,
            ..sample::pairwise_exchange(6)
        }));
        for dtype in [DType::F8e4m3, DType::F16, DType::F32, DType::F64] {
            let gather = sample::random(Kind::AllGather, 3, &mut Rng::with_seed(2));
            schedules.push(sample::proved(Collective { dtype, ..gather }));
        }
        Suite::new(schedules, vec![61, 2048, 1001])
    }

    /// Returns the same with every band under ll128. Its schedules must have no topology.
    pub fn under_ll128(&self) -> Suite {
        let mut schedules = vec![];
        for schedule in &self.schedules {
            schedules.push(edited(schedule, |schedule| {
                for collective in &mut schedule.collectives {
                    for band in &mut collective.bands {
                        band.protocol = Protocol::Ll128;
                    }
                }
            }));
        }
        Suite::new(schedules, self.counts.clone())
    }

    pub fn build(&self, toolchain: &Toolchain) -> Driver {
        let built = Driver::build(toolchain, emit(&self.schedules).as_bytes());
        built.unwrap_or_else(|error| panic!("{error}"))
    }

    /// Runs every group. With an odd seed, the calls go through a graph.
    pub fn check(
        &self,
        driver: &Driver,
        seed: u64,
        variables: &[(&str, &str)],
    ) -> Result<(), String> {
        let rng = &mut Rng::with_seed(seed);
        let groups = self.groups();
        let mut batches = vec![];
        for group in &groups {
            let mut calls = vec![];
            for (&count, in_place) in iproduct!(&self.counts, [false, true]) {
                calls.push(group.random_call(count, in_place, rng));
            }
            batches.push(Batch {
                collective: group.collective_in_file,
                group: group.index,
                as_graph: seed % 2 == 1,
                timed_calls: 0,
                calls,
            });
        }

        let seed = seed.to_string();
        let mut variables = variables.to_vec();
        variables.push(("KANGA_EMULATOR_SEED", &seed));
        variables.push(("TSAN_OPTIONS", "halt_on_error=1"));
        let outcomes = driver.run(&batches, &variables);
        let outcomes = outcomes.map_err(|error| error.to_string())?;
        for (index, group) in groups.iter().enumerate() {
            group.compare(&batches[index], &outcomes[index])?;
        }
        Ok(())
    }

    fn groups(&self) -> Vec<Group<'_>> {
        let mut groups = vec![];
        let mut collective_in_file = 0;
        for schedule in &self.schedules {
            for (collective_in_schedule, collective) in schedule.collectives.iter().enumerate() {
                groups.extend((0..collective.groups.len()).map(|index| Group {
                    schedule,
                    collective_in_schedule,
                    collective_in_file,
                    index,
                }));
                collective_in_file += 1;
            }
        }
        groups.into_iter().step_by(self.stride).collect()
    }
}

fn golden_schedules() -> Vec<Proved> {
    // The path is relative to the crate, since the test may have been built on another machine.
    let entries = fs::read_dir("../../golden/listings").unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|ending| ending == "kanga"));
    paths.sort();
    let sources = paths.iter().map(|path| fs::read_to_string(path).unwrap());
    sources.map(|source| compile(&source)).collect()
}

fn random_schedules() -> Vec<Proved> {
    let cluster = compile(
        "topology t {
             node { gpu = switch(3, bandwidth = 1 GB/s) }
             cluster { host = switch(4, bandwidth = 1 GB/s) }
         }
         collective c = all_reduce()",
    );
    let rng = &mut Rng::with_seed(1);
    let mut schedules = vec![];
    for (&kind, size) in iproduct!(Kind::VARIANTS, [1, 3, 5, 4, 6]) {
        let collective = random_collective(kind, size, rng);
        schedules.push(edited(&sample::proved(collective), |schedule| {
            schedule.ranks = cluster.ranks;
            // The others have no topology, and so count as one node.
            if size % 2 == 0 {
                schedule.topology = cluster.topology.clone();
            }
        }));
    }
    schedules
}

/// Returns schedules whose bands have different protocols, within a node and across nodes.
fn schedules_with_protocols() -> Vec<Proved> {
    use Protocol::{Ll, Ll128, Simple};
    let mut schedules = vec![
        compile(&format!(
            "{WITH_PROTOCOLS} collective c = all_gather(dtype = u8, groups = [[0, 1, 2]], algorithm = ring, protocol = ll)"
        )),
        with_bands(
            "c = all_reduce(dtype = bf16, op = avg, groups = [[0, 1, 4, 5]], algorithm = hier, slices = 1)",
            &[Simple, Ll, Ll128],
            &[4, 3000],
        ),
    ];
    let cluster = schedules[0].clone();
    let rng = &mut Rng::with_seed(3);
    let mut protocols = [Ll128, Ll, Ll128, Simple].into_iter().cycle();
    for (&kind, size) in Kind::VARIANTS.iter().zip([3, 5].into_iter().cycle()) {
        let mut collective = random_collective(kind, size, rng);
        for band in &mut collective.bands {
            band.protocol = protocols.next().unwrap();
        }
        schedules.push(edited(&sample::proved(collective), |schedule| {
            schedule.ranks = cluster.ranks;
            schedule.topology = cluster.topology.clone();
        }));
    }
    schedules
}

/// Narrow elements give the most ragged ends, and an average does the most arithmetic.
fn random_collective(kind: Kind, size: usize, rng: &mut Rng) -> Collective {
    let mut collective = sample::random(kind, size, rng);
    collective.dtype = if kind.reduces() {
        DType::Bf16
    } else {
        DType::U8
    };
    collective.op = Op::Avg;
    collective
}

/// Returns sums whose partial results take two and four planes, under each protocol and as messages.
fn wide_sums() -> Proved {
    compile(&format!(
        "{WITH_PROTOCOLS}
         collective a = all_reduce(dtype = bf16, accumulate = f32, groups = [[0, 1, 4, 5, 8, 9]],
             algorithm = hier, slices = 1, protocol = simple)
         collective b = reduce_scatter(dtype = i8, op = avg, groups = [[0, 1, 2, 4]],
             algorithm = ring, protocol = ll)
         collective c = all_reduce(dtype = bf16, accumulate = f32, groups = [[0, 1, 2, 4]],
             algorithm = ring, protocol = ll128)
         collective d = all_reduce(dtype = i8, op = avg, groups = [[0, 1, 2, 4]],
             algorithm = ring, protocol = simple)"
    ))
}

/// The back end runs a switch's instructions as plain ones.
fn sum_in_a_switch() -> Proved {
    let schedule = compile(
        "topology t { node { gpu = switch(4, bandwidth = 1 GB/s, reduces = true) } }
         collective c = all_reduce(algorithm = switch_reduce)",
    );
    assert!(
        schedule.collectives[0]
            .bands
            .iter()
            .all(|it| it.uses_a_switch())
    );
    schedule
}

/// One group of one collective of a suite.
struct Group<'a> {
    schedule: &'a Proved,
    collective_in_schedule: usize,
    collective_in_file: usize,
    index: usize,
}

impl Group<'_> {
    fn collective(&self) -> &Collective {
        &self.schedule.collectives[self.collective_in_schedule]
    }

    fn random_call(&self, count: usize, in_place: bool, rng: &mut Rng) -> Call {
        let collective = self.collective();
        let size = collective.groups[self.index].len();
        let element_bytes = collective.dtype.bytes();
        let mut inputs = vec![];
        for position in 0..size {
            let blocks = collective.input_blocks(size, position).count as usize;
            let mut input = vec![];
            for index in 0..blocks * count {
                let bits = random_element(8 * element_bytes, index, rng);
                input.extend(&bits.to_le_bytes()[..element_bytes]);
            }
            inputs.push(input);
        }
        Call {
            count,
            in_place,
            misalignment: rng.choice([0, 0, 1, 3]).unwrap(),
            inputs,
        }
    }

    fn compare(&self, batch: &Batch, outcome: &Outcome) -> Result<(), String> {
        let collective = self.collective();
        for (call, outputs) in batch.calls.iter().zip(&outcome.outputs) {
            let interpreter = Interpreter { group: self, call };
            if *outputs != visit(collective.dtype, interpreter) {
                return Err(format!(
                    "wrong bits: {} ({}), count {}, in place {}, misalignment {}",
                    collective.name,
                    collective.headline(),
                    call.count,
                    call.in_place,
                    call.misalignment
                ));
            }
        }
        Ok(())
    }
}

/// Returns the bits of an element. Read as floats, elements take turns at being arbitrary, near one,
/// tiny, and at an edge such as a zero, an infinity or a NaN.
fn random_element(width: usize, index: usize, rng: &mut Rng) -> u64 {
    /// These are the top 16 bits of zeros, of each type's infinity, and of a NaN.
    const EDGES: [u64; 7] = [0, 0, 0x8000, 0x7c00, 0x7f80, 0x7ff0, 0x7fff];
    let with_top_bits = |pattern: u64| pattern << 48 >> (64 - width);
    let sign = u64::from(rng.bool()) << (width - 1);
    let all_but_top_six_bits = rng.u64(..) >> (64 - width + 6);
    let magnitude = match index % 4 {
        0 => rng.u64(..),
        1 => with_top_bits(0x3c00) | all_but_top_six_bits,
        2 => all_but_top_six_bits >> rng.usize(..width / 2),
        _ => {
            let edge = with_top_bits(rng.choice(EDGES).unwrap());
            let steps_below = rng.choice([0, 0, 0, 1]).unwrap();
            edge.saturating_sub(steps_below)
        }
    };
    sign | magnitude
}

struct Interpreter<'a> {
    group: &'a Group<'a>,
    call: &'a Call,
}

impl Visitor for Interpreter<'_> {
    type Output = Vec<Vec<u8>>;

    fn visit<T: Element>(self) -> Vec<Vec<u8>> {
        let Interpreter { group, call } = self;
        let as_elements = |bytes: &Vec<u8>| bytemuck::pod_collect_to_vec::<u8, T>(bytes);
        let inputs: Vec<Vec<T>> = call.inputs.iter().map(as_elements).collect();
        let outputs = interpret(
            group.schedule,
            group.collective_in_schedule,
            group.index,
            &inputs,
        );
        let as_bytes = |elements: &Vec<T>| bytemuck::cast_slice(elements).to_vec();
        outputs.unwrap().iter().map(as_bytes).collect()
    }
}
