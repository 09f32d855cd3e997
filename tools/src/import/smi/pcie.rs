//! Rebuilds the PCIe tree from the distances in the matrix.
//!
//! GPUs that are within some distance of each other hang under the same branch. So the tree is
//! found from the top down, by splitting each group at the next shorter distance.

use super::matrix::{Distance, Matrix};
use crate::import::{
    assumed,
    components::components,
    gpu::Gpu,
    server::{Branch, Pcie, Uplink},
};

pub fn tree(matrix: &Matrix, model: Option<&Gpu>) -> Pcie {
    let uplink = Uplink::assumed(model.map_or(assumed::PCIE_RATE, Gpu::pcie_rate));
    let split = |gpus: &[usize], distance: Distance| {
        components(gpus, |gpu, peer| {
            matrix.pcie_distance(gpu, peer) <= distance
        })
    };

    let mut cpus = vec![];
    for under_cpu in split(&matrix.gpus(), Distance::OneCpu) {
        let mut upper_switches = vec![];
        for under_upper_switch in split(&under_cpu, Distance::SeveralSwitches) {
            let mut lower_switches = vec![];
            for gpus in split(&under_upper_switch, Distance::OneSwitch) {
                let devices = gpus.into_iter().map(|gpu| Branch::device(gpu, uplink));
                lower_switches.extend(Branch::switch(devices.collect(), uplink));
            }
            upper_switches.extend(Branch::switch(lower_switches, uplink));
        }
        cpus.push(upper_switches);
    }
    Pcie::of_model(cpus, model, matrix.rows.len())
}
