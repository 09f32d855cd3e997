//! Runs the push pass on every band of one group, and encodes the programs.

use std::{collections::BTreeSet, hash::BuildHasher};

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use itertools::Itertools;
use kanga_ir::{Band, Collective, Kind, Protocol, Proved};
use kanga_lower::{
    Aliasing,
    dataflow::graphs_of_bands,
    push::{Lowering, Program, Scratch, Target},
};
use rustc_hash::FxBuildHasher;

use crate::{
    error::{Limit, MAX_SLOTS},
    peer_access::PeerAccess,
};

/// Two groups of one collective for which this is equal can share their tables.
#[derive(PartialEq, Hash)]
pub(crate) struct LoweredGroup {
    pub size: usize,
    pub bands: Vec<LoweredBand>,
}

#[derive(PartialEq, Hash)]
pub(crate) struct LoweredBand {
    /// This is `None` if the schedule says nothing about protocols. The call's size then decides.
    pub protocol: Option<Protocol>,
    pub chunks_in_widest_piece: u64,
    /// This is enough for every rank, in place or not.
    pub scratch: Scratch,
    /// This is enough for the stages between the first and the last.
    pub inner_slots: u32,
    pub stages: usize,
    /// This is the traffic of the rank that sends the most.
    pub sent: NetworkTraffic,
    /// There is one entry for each position.
    pub programs: Vec<EmbeddedPrograms>,
}

/// How many chunks a rank sends as messages, and how many of those are partial sums.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NetworkTraffic {
    pub chunks: u64,
    pub partial_chunks: u64,
}

/// The buffers of one position. `runtime/tables.h` has the same type, and says what its fields mean.
#[repr(C)]
pub(crate) struct GroupRank {
    pub input_blocks: u32,
    pub output_blocks: u32,
    pub input_at: u32,
    pub output_at: u32,
    pub origin: i32,
}

/// The programs of one rank, in base64.
#[derive(PartialEq, Hash)]
pub(crate) struct EmbeddedPrograms {
    pub apart: String,
    /// This is left out if a call in place runs the same program.
    pub in_place: Option<String>,
}

impl LoweredGroup {
    /// Refuses as soon as the programs take more than `max_bytes`.
    pub fn new(
        proved: &Proved,
        collective: usize,
        group: usize,
        peer_access: &mut PeerAccess,
        max_bytes: usize,
    ) -> Result<LoweredGroup, Limit> {
        let kind = proved.collectives[collective].kind;
        let ranks = &proved.collectives[collective].groups[group];
        let mut lowered = LoweredGroup {
            size: ranks.len(),
            bands: vec![],
        };
        let graphs = graphs_of_bands(proved, collective, group)?;
        for (band, graph) in proved.collectives[collective].bands.iter().zip(graphs) {
            let are_peers = |a, b| peer_access.are_peers(ranks[a as usize], ranks[b as usize]);
            let lowering = Lowering::new(graph, are_peers);
            let bytes_left = max_bytes - lowered.program_bytes();
            let protocol = stated_protocol(proved, band);
            let band = LoweredBand::new(&lowering, kind, protocol, bytes_left)?;
            lowered.bands.push(band);
        }
        Ok(lowered)
    }

    pub fn program_bytes(&self) -> usize {
        let programs = self.bands.iter().flat_map(|band| &band.programs);
        programs.map(EmbeddedPrograms::bytes).sum()
    }

    pub fn uses_network(&self) -> bool {
        self.bands.iter().any(|band| band.stages > 1)
    }

    /// Returns the protocols that some call may run, each of which needs a kernel.
    pub fn protocols(&self) -> BTreeSet<Protocol> {
        let mut protocols = BTreeSet::new();
        for band in &self.bands {
            match band.protocol {
                None => protocols.extend([Protocol::Simple, Protocol::Ll]),
                // The real links may turn out not to be safe for it.
                Some(Protocol::Ll128) => protocols.extend([Protocol::Simple, Protocol::Ll128]),
                Some(protocol) => protocols.extend([protocol]),
            }
        }
        protocols
    }

    /// Ranks compare this when they connect, so it covers everything that they must agree on.
    pub fn fingerprint(&self, collective: &Collective) -> u64 {
        let bands = collective.bands.iter();
        let band_shapes = bands
            .map(|band| (band.max_bytes, band.chunks))
            .collect_vec();
        FxBuildHasher.hash_one((
            env!("CARGO_PKG_VERSION"),
            &collective.name,
            collective.kind,
            collective.dtype,
            collective.op,
            collective.accumulate,
            band_shapes,
            self,
        ))
    }
}

impl LoweredBand {
    fn new(
        lowering: &Lowering,
        kind: Kind,
        protocol: Option<Protocol>,
        max_bytes: usize,
    ) -> Result<LoweredBand, Limit> {
        let mut band = LoweredBand {
            protocol,
            chunks_in_widest_piece: lowering.graph().pieces().chunks_in_widest(),
            scratch: Scratch::default(),
            inner_slots: 0,
            stages: lowering.stage_count(),
            sent: NetworkTraffic::default(),
            programs: vec![],
        };
        let mut bytes = 0;
        for position in 0..lowering.graph().size() {
            // In place, a program needs all that it needs otherwise, and perhaps slots for spills.
            let in_place = Aliasing::in_place(kind, position);
            let scratch = lowering.scratch(position, in_place);
            let pieces_held = scratch.slots.max(scratch.staging_buffers);
            if pieces_held > MAX_SLOTS {
                return Err(Limit::Slots(pieces_held));
            }
            band.scratch = band.scratch.max(scratch);

            let apart = lowering.program(position, Aliasing::Apart);
            band.inner_slots = band.inner_slots.max(inner_slots(&apart));
            band.sent = band.sent.max(NetworkTraffic::of(&apart));
            let mut programs = EmbeddedPrograms {
                apart: embed(&apart, position, false),
                in_place: None,
            };
            if scratch != lowering.scratch(position, Aliasing::Apart) {
                programs.in_place =
                    Some(embed(&lowering.program(position, in_place), position, true));
            }
            bytes += programs.bytes();
            if bytes > max_bytes {
                return Err(Limit::ProgramBytes);
            }
            band.programs.push(programs);
        }
        Ok(band)
    }
}

impl NetworkTraffic {
    fn of(program: &Program) -> NetworkTraffic {
        let mut traffic = NetworkTraffic::default();
        for send in program.stages.iter().flat_map(|stage| &stage.sends) {
            let chunks = send.chunks.len() as u64;
            traffic.chunks += chunks;
            if send.is_partial_sum {
                traffic.partial_chunks += chunks;
            }
        }
        traffic
    }
}

impl GroupRank {
    pub fn new(collective: &Collective, size: usize, position: usize) -> GroupRank {
        let output = collective.output_blocks(size, position);
        let (input_at, output_at) = Aliasing::in_place_blocks(collective.kind, position);
        let first_output_block = output.iter().next();
        let origin = first_output_block.and_then(|block| collective.origin(size, block));
        GroupRank {
            input_blocks: collective.input_blocks(size, position).count as u32,
            output_blocks: output.count as u32,
            input_at,
            output_at,
            origin: origin.map_or(-1, |position| position as i32),
        }
    }
}

impl EmbeddedPrograms {
    fn bytes(&self) -> usize {
        self.apart.len() + self.in_place.as_ref().map_or(0, String::len)
    }
}

/// Returns how many slots, here or at a peer, the stages between the first and the last write to.
fn inner_slots(program: &Program) -> u32 {
    let [_, inner_stages @ .., _] = &program.stages[..] else {
        return 0;
    };
    let mut count = 0;
    for fold in inner_stages.iter().flat_map(|stage| &stage.folds) {
        for target in &fold.targets {
            if let Target::Local { slot } | Target::ToPeer { slot, .. } = *target {
                count = count.max(slot + 1);
            }
        }
    }
    count
}

/// Simple is also what a band has by default, so it is a choice only where another was on offer.
fn stated_protocol(proved: &Proved, band: &Band) -> Option<Protocol> {
    let had_a_choice = match &proved.topology {
        Some(topology) => topology.offers(Protocol::Ll) || topology.offers(Protocol::Ll128),
        None => false,
    };
    if band.protocol == Protocol::Simple && !had_a_choice {
        return None;
    }
    Some(band.protocol)
}

fn embed(program: &Program, position: usize, in_place: bool) -> String {
    tracing::trace!(position, in_place, "embedding this program:\n{program}");
    STANDARD_NO_PAD.encode(program.encode())
}
