//! Rounds the paths of a flow to whole chunks.

use std::ops::Range;

use itertools::Itertools;

use crate::flow::{Demand, Flow, Graph, Path};

/// Some chunks of one block, and the way that they still have to go.
#[derive(Clone)]
pub struct Parcel<'f> {
    pub demand: usize,
    pub chunks: Range<usize>,
    pub edges: &'f [usize],
    /// This is what one chunk is, as a part of the call's size.
    pub chunk_amount: f64,
}

/// Cuts each block into `chunks`. Each path first gets the whole chunks in its amount. Those that
/// are left go, one by one, to the path of their block whose links are the least busy.
pub fn parcels<'f>(
    graph: &Graph,
    demands: &[Demand],
    flow: &'f Flow,
    chunks: usize,
) -> Vec<Parcel<'f>> {
    let mut busy = BusyLinks {
        graph,
        seconds: vec![0.0; graph.link_count],
    };
    // Until a block has been rounded, its links are as busy as the flow makes them.
    for path in flow.paths.iter().flatten() {
        busy.add(path, path.amount);
    }

    let mut parcels = vec![];
    for (demand, paths) in flow.paths.iter().enumerate() {
        let chunk_amount = demands[demand].amount / chunks as f64;
        let whole_chunks = |path: &Path| (path.amount / chunk_amount + 1e-6) as usize;
        let mut counts = paths.iter().map(whole_chunks).collect_vec();
        for (path, &count) in paths.iter().zip(&counts) {
            busy.add(path, count as f64 * chunk_amount - path.amount);
        }
        for _ in counts.iter().sum()..chunks {
            let times = paths.iter().map(|it| busy.busiest_with(it, chunk_amount));
            let best = times.position_min_by(f64::total_cmp);
            let best = best.expect("a demand has a path");
            counts[best] += 1;
            busy.add(&paths[best], chunk_amount);
        }

        let mut start = 0;
        for (path, count) in paths.iter().zip(counts).filter(|(_, count)| *count > 0) {
            parcels.push(Parcel {
                demand,
                chunks: start..start + count,
                edges: &path.edges,
                chunk_amount,
            });
            start += count;
        }
    }
    parcels
}

struct BusyLinks<'a> {
    graph: &'a Graph,
    seconds: Vec<f64>,
}

impl BusyLinks<'_> {
    fn add(&mut self, path: &Path, amount: f64) {
        for leg in self.graph.legs(&path.edges) {
            self.seconds[leg.link] += amount * leg.seconds;
        }
    }

    fn busiest_with(&self, path: &Path, amount: f64) -> f64 {
        let legs = self.graph.legs(&path.edges);
        let seconds = legs.map(|leg| self.seconds[leg.link] + amount * leg.seconds);
        seconds.fold(0.0, f64::max)
    }
}
