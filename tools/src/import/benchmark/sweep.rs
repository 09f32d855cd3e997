//! The measurements in a log, apart from the format that they were written in.

use std::ops::RangeInclusive;

use kanga_compiler::nccl::Allowed;
use kanga_ir::{Kind, topology::Generation, units::Bytes};

use crate::import::gpu::Gpu;

/// The times of one collective on one set of ranks.
#[derive(Clone, Debug, PartialEq)]
pub struct Sweep {
    pub setup: Setup,
    /// There is at least one. They are in the file's order, so a size recurs if the run was
    /// repeated.
    pub samples: Vec<Sample>,
}

/// What was run, as far as the log tells.
#[derive(Clone, Debug, PartialEq)]
pub struct Setup {
    /// The collective. If the log does not name its program, this is inferred from the columns.
    pub kind: Kind,
    /// The numbers of ranks that one group may have had. It is never empty, and starts at 1 or
    /// more.
    ///
    /// It holds a single number if the log lists its ranks. Otherwise it comes from the counts or
    /// the rounded bandwidths in the rows, which may allow many numbers, or any.
    pub ranks: RangeInclusive<u32>,
    /// Where each rank ran, in the order of the ranks. It is empty if the log has no full list.
    pub seats: Vec<Seat>,
    /// The algorithm in lower case, if `NCCL_ALGO` left just one or the benchmark named it.
    pub algorithm: Option<String>,
    /// What `NCCL_ALGO` and `NCCL_PROTO` left NCCL to choose from.
    pub allowed: Allowed,
    /// The number of GPUs that one thread drove. It is 1 unless the log says otherwise.
    pub gpus_per_thread: u32,
    pub maker: Maker,
}

/// The library whose collective was timed.
#[derive(Clone, Debug, PartialEq)]
pub enum Maker {
    /// NCCL or RCCL, run by nccl-tests.
    Nccl {
        /// The model that the log names, if kanga knows it.
        gpu: Option<&'static Gpu>,
    },
    /// The runtime of AWS Neuron, run by nccom-test.
    Neuron,
    /// A schedule of kanga's own, run by `kanga bench`.
    Kanga {
        /// The collective's name in its source.
        collective: String,
        /// The log's one-line summary of the band that ran. It is empty if the log has none.
        band: String,
    },
}

/// Where one rank ran. Groups and hosts are numbered from 0, in the order of their first ranks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Seat {
    /// nccl-tests can split its ranks into groups that run the collective side by side.
    pub group: usize,
    pub host: usize,
}

/// One timed call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// The larger of a rank's input and its output. It is never zero.
    pub size: Bytes,
    /// The time of the out-of-place call. It is finite and above zero.
    pub seconds: f64,
}

impl Setup {
    /// Makes the setup of a run of which nothing else is known.
    pub(super) fn new(kind: Kind, ranks: RangeInclusive<u32>, maker: Maker) -> Setup {
        Setup {
            kind,
            ranks,
            seats: vec![],
            algorithm: None,
            allowed: Allowed::default(),
            gpus_per_thread: 1,
            maker,
        }
    }

    /// Returns the generation of the GPUs, if the log names a model of NVIDIA's that kanga knows.
    pub fn generation(&self) -> Option<Generation> {
        match self.maker {
            Maker::Nccl { gpu } => gpu?.generation(),
            Maker::Neuron | Maker::Kanga { .. } => None,
        }
    }
}

impl Sweep {
    /// Whether this all-reduce was faster than its GPUs' links allow without help from the switch.
    ///
    /// NVSwitches can do the sums themselves from Hopper on. NCCL calls that NVLS.
    pub fn was_reduced_in_switch(&self) -> bool {
        // The assumed rate of a link is not exact, so a little more than it proves nothing.
        const MARGIN: f64 = 1.05;
        let Maker::Nccl { gpu: Some(gpu) } = self.setup.maker else {
            return false;
        };
        if self.setup.kind != Kind::AllReduce || gpu.generation() < Some(Generation::Hopper) {
            return false;
        }
        let port_rate = f64::from(gpu.link_count) * gpu.link_rate().0 as f64;
        let bus_factor = Kind::AllReduce.bus_factor(*self.setup.ranks.start() as usize);
        self.samples.iter().any(|sample| {
            let bus_rate = sample.size.0 as f64 / sample.seconds * bus_factor;
            bus_rate > MARGIN * port_rate
        })
    }
}
