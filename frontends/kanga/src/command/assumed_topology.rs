//! Supplies a machine for a file that describes none, such as MSCCL XML.

use kanga_ir::{Proved, Topology, topology::TopologySpec};
use kanga_support::figures::counted;

use super::failure::{Failure, print_to_stderr};

/// Puts the schedule on one switch, and tells the user so.
pub fn apply(schedule: Proved) -> Result<Proved, Failure> {
    let gpus = counted(schedule.ranks.into(), "GPU");
    print_to_stderr(format_args!(
        "note: the file names no machine, so this assumes {gpus} on one switch, \
         at {} and {}; give yours with --topology",
        TopologySpec::ASSUMED_BANDWIDTH,
        TopologySpec::ASSUMED_LATENCY
    ));
    let topology = Topology::new(TopologySpec::assumed_switch(schedule.ranks));
    let topology = topology.expect("one switch is a valid machine");
    // A switch joins every pair, but this one has no protocols and cannot sum.
    schedule.on(topology).map_err(Failure::refused)
}
