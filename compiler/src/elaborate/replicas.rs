//! Drops the replicas of a layout in which a rank is absent.
//!
//! A replica is all ranks that have one coordinate on its axis. Without it, the other ranks still
//! count through the same axes in the same order. So it is enough to make its ranks absent, and the
//! axis shorter.

use kanga_ir::{Rank, Topology, topology::Fault};

use super::report::Checked;
use crate::{Diagnostic, LayoutAxis, Span};

/// The `axes` must cover all ranks, and the one at `index` counts the replicas.
pub(super) fn drop_damaged(
    topology: &mut Topology,
    axes: &mut [LayoutAxis],
    index: usize,
    span: Span,
) -> Checked<()> {
    let stride: u32 = axes[..index].iter().map(|axis| axis.size).product();
    let axis = &mut axes[index];
    let replica_count = axis.size;
    let replica_of = |rank: Rank| (rank.0 / stride % replica_count) as usize;
    let mut is_dropped = vec![false; replica_count as usize];
    for rank in (0..topology.ranks()).map(Rank) {
        is_dropped[replica_of(rank)] |= topology.is_absent(rank);
    }
    axis.dropped = (0..replica_count)
        .filter(|&it| is_dropped[it as usize])
        .collect();
    axis.size -= axis.dropped.len() as u32;
    if axis.size == 0 {
        let message = format!(
            "every replica of `{}` has an absent rank, so none is left",
            axis.name
        );
        let help = "order the layout so that the absent ranks lie in fewer replicas";
        return Err(Diagnostic::error(span, message).help(help));
    }

    let mut idle = topology.present();
    idle.retain(|&rank| is_dropped[replica_of(rank)]);
    let mut spec = topology.spec();
    for run in idle.chunk_by(|rank, next| rank.0 + 1 == next.0) {
        spec.faults.push(Fault::Absent {
            first: run[0],
            last: run[run.len() - 1],
        });
    }
    *topology = Topology::new(spec).expect("any rank may be absent");
    Ok(())
}
