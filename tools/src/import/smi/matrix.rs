//! The matrix of `nvidia-smi topo -m`, and what its cells say about pairs of devices.

use itertools::Itertools;

/// It keeps only the GPUs' rows. The first columns are the same GPUs, and the rest are network
/// ports.
pub struct Matrix {
    pub rows: Vec<Row>,
    pub columns: usize,
    /// Whether every row gives a CPU affinity, and they are not all the same.
    affinities_differ: bool,
}

pub struct Row {
    pub gpu_number: u32,
    pub cells: Vec<Cell>,
    /// The first core of its CPU affinity, which stands for its NUMA domain.
    pub first_core: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cell {
    Itself,
    NvLinks(u8),
    Pcie(Distance),
}

/// The farthest point that a way over PCIe passes through.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Distance {
    OneSwitch,
    SeveralSwitches,
    OneCpu,
    SeveralCpus,
}

impl Matrix {
    pub fn new(rows: Vec<Row>, columns: usize) -> Matrix {
        let affinities = rows.iter().map(|row| row.first_core).collect_vec();
        Matrix {
            affinities_differ: !affinities.contains(&None) && !affinities.iter().all_equal(),
            rows,
            columns,
        }
    }

    /// Returns the indices of all GPUs.
    pub fn gpus(&self) -> Vec<usize> {
        (0..self.rows.len()).collect()
    }

    pub fn nvlinks(&self, gpu: usize, peer: usize) -> u32 {
        match self.rows[gpu].cells[peer] {
            Cell::NvLinks(links) => links.into(),
            Cell::Itself | Cell::Pcie(_) => 0,
        }
    }

    pub fn shares_switch_with_gpu(&self, column: usize) -> bool {
        let is_near = |cell| matches!(cell, Cell::Pcie(distance) if distance < Distance::OneCpu);
        self.rows.iter().any(|row| is_near(row.cells[column]))
    }

    pub fn pcie_distance(&self, gpu: usize, peer: usize) -> Distance {
        let has_same_affinity = self.rows[gpu].first_core == self.rows[peer].first_core;
        match self.rows[gpu].cells[peer] {
            // Some drivers write SYS even between two root ports of one CPU.
            Cell::Pcie(Distance::SeveralCpus) if self.affinities_differ && has_same_affinity => {
                Distance::OneCpu
            }
            Cell::Pcie(distance) => distance,
            // NV# hides the way over PCIe. The pair shares a CPU unless something says otherwise.
            _ if !has_same_affinity => Distance::SeveralCpus,
            _ if !self.affinities_differ && self.some_device_parts(gpu, peer) => {
                Distance::SeveralCpus
            }
            _ => Distance::OneCpu,
        }
    }

    /// Whether a third device shares a CPU with one of these GPUs and not with the other.
    fn some_device_parts(&self, gpu: usize, peer: usize) -> bool {
        let is_far = |distance: &Distance| *distance == Distance::SeveralCpus;
        let mut columns = self.rows[gpu].cells.iter().zip(&self.rows[peer].cells);
        columns.any(|cells| match cells {
            (Cell::Pcie(from_gpu), Cell::Pcie(from_peer)) => is_far(from_gpu) != is_far(from_peer),
            _ => false,
        })
    }
}
