//! Makes the tables of one rank from a proved schedule. An emitted file has the same ones as text.

use std::{collections::BTreeSet, ffi::CString, ptr};

use kanga_ir::{Protocol, Proved};

use super::host;
use crate::{
    error::{MAX_PROGRAM_BYTES, Refusal},
    file::check_plain_limits,
    group::{GroupRank, LoweredGroup},
    peer_access::PeerAccess,
};

/// The average of 8-bit or 16-bit integers has the widest partial sums, and any call may be one.
const MOST_PLANES: u32 = 4;

/// The first group of one collective, lowered for one position. It serves any type and operator.
pub struct Schedule {
    size: usize,
    blocks_per_size: u32,
    bus_factor: f64,
    fingerprint: u64,
    uses_network: bool,
    pub(super) protocols: BTreeSet<Protocol>,
    ranks: Vec<GroupRank>,
    bands: Vec<host::Band>,
    /// The bands point into these, which therefore never change.
    programs: Vec<Vec<host::EmbeddedPrograms>>,
    texts: Vec<CString>,
}

// SAFETY: its pointers lead only into itself, and nothing is written through them.
unsafe impl Send for Schedule {}
// SAFETY: as above.
unsafe impl Sync for Schedule {}

impl Schedule {
    /// `nodes` has a number for each position. Two ranks write to each other's memory only if they
    /// have the same one, and if the schedule's topology allows it. All others exchange messages.
    pub fn new(
        proved: &Proved,
        collective: usize,
        nodes: &[usize],
        position: usize,
    ) -> Result<Schedule, Refusal> {
        let of = &proved.collectives[collective];
        let refusal = |limit| Refusal {
            collective: of.name.clone(),
            limit,
        };
        check_plain_limits(of).map_err(refusal)?;
        let mut peer_access = PeerAccess::new(proved.topology.as_ref());
        peer_access.place(&of.groups[0], nodes);
        let group = LoweredGroup::new(proved, collective, 0, &mut peer_access, MAX_PROGRAM_BYTES);
        let group = group.map_err(refusal)?;

        let size = group.size;
        let mut schedule = Schedule {
            size,
            blocks_per_size: of.kind.blocks_per_size(size) as u32,
            bus_factor: of.kind.bus_factor(size),
            fingerprint: group.fingerprint(of),
            uses_network: group.uses_network(),
            protocols: group.protocols(),
            ranks: (0..size).map(|it| GroupRank::new(of, size, it)).collect(),
            bands: vec![],
            programs: vec![],
            texts: vec![],
        };
        for (band, lowered) in of.bands.iter().zip(&group.bands) {
            let own = &lowered.programs[position];
            let programs = schedule.keep_programs(position, &own.apart, own.in_place.as_deref());
            schedule.bands.push(host::Band {
                max_bytes: band.max_bytes.map_or(u64::MAX, |bytes| bytes.0),
                algorithm: c"".as_ptr(),
                protocol: host::protocol_number(lowered.protocol) as i32,
                chunks_per_block: band.chunks as u32,
                chunks_in_widest_piece: lowered.chunks_in_widest_piece as u32,
                slots: lowered.scratch.slots,
                cells: lowered.scratch.cells,
                staging_buffers: lowered.scratch.staging_buffers,
                inner_slots: lowered.inner_slots,
                most_planes: if of.kind.reduces() { MOST_PLANES } else { 1 },
                stages: lowered.stages as u32,
                sent_chunks: lowered.sent.chunks,
                sent_partial_chunks: lowered.sent.partial_chunks,
                programs,
            });
        }
        Ok(schedule)
    }

    /// Whether any of its data moves as messages, through a communicator of NCCL's.
    pub fn uses_network(&self) -> bool {
        self.uses_network
    }

    /// The result points into `self`.
    pub(super) fn table(&self) -> host::Group {
        let bands = self.bands.as_ptr_range();
        host::Group {
            size: self.size as i32,
            blocks_per_size: self.blocks_per_size,
            bus_factor: self.bus_factor,
            fingerprint: self.fingerprint,
            ranks: self.ranks.as_ptr(),
            first_band: bands.start,
            past_last_band: bands.end,
        }
    }

    /// Returns a table with an entry for each position, of which only that of `position` is read.
    fn keep_programs(
        &mut self,
        position: usize,
        apart: &str,
        in_place: Option<&str>,
    ) -> *const host::EmbeddedPrograms {
        let mut keep = |base64: &str| {
            let text = CString::new(base64).expect("base64 has no zero");
            self.texts.push_mut(text).as_ptr()
        };
        let mut table = vec![];
        table.resize_with(position, || host::EmbeddedPrograms {
            apart: ptr::null(),
            in_place: ptr::null(),
        });
        table.push(host::EmbeddedPrograms {
            apart: keep(apart),
            in_place: in_place.map_or(ptr::null(), keep),
        });
        self.programs.push_mut(table).as_ptr()
    }
}
