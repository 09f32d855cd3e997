//! The rates and latencies that are assumed where a file gives none.
//!
//! Rates count one direction. They are the usable rates that NCCL and RCCL plan with, which are
//! lower than the advertised ones. Latencies are those of the presets: NCCL's figures for its
//! Simple protocol. The further terms of GPUs come from [`kanga_compiler::nccl::typical`].

use kanga_compiler::nccl::typical::Interconnect;
use kanga_ir::{
    topology::{Generation, Scope},
    units::{Bandwidth, Latency},
};

/// NVIDIA's GPUs are taken to be of this generation if nothing names them.
pub const GENERATION: Generation = Generation::Ampere;

pub const GPU_LINK_LATENCY: Latency = Interconnect::NvLink.latency();
pub const NEURON_LINK_LATENCY: Latency = microseconds(1.5);
pub const PCIE_LATENCY: Latency = Interconnect::Pcie.latency();
pub const NETWORK_LATENCY: Latency = Interconnect::Network.latency();
/// Each further tier of network switches adds this.
pub const SPINE_LATENCY: Latency = microseconds(1.0);

/// This is PCIe 3 with 16 lanes, which NCCL also assumes.
pub const PCIE_RATE: Bandwidth = gigabytes(12.0);
pub const CPU_LINK_RATE: Bandwidth = gigabytes(10.0);
pub const PORT_RATE: Bandwidth = gigabits(100.0);
/// Network ports are sold at these speeds, slowest first.
pub const STANDARD_PORT_RATES: [Bandwidth; 8] = [
    gigabits(1.0),
    gigabits(10.0),
    gigabits(25.0),
    gigabits(50.0),
    gigabits(100.0),
    gigabits(200.0),
    gigabits(400.0),
    gigabits(800.0),
];

/// Returns the generation as which NCCL treats a compute capability such as 90.
pub fn generation(sm: u32) -> Generation {
    match sm {
        100.. => Generation::Blackwell,
        90.. => Generation::Hopper,
        80.. => Generation::Ampere,
        _ => Generation::Volta,
    }
}

/// Returns the cost of a message on an axis of a Trainium or Inferentia machine.
pub fn neuron_message(scope: Scope) -> Latency {
    microseconds(match scope {
        Scope::Chip => 0.05,
        Scope::Node | Scope::Pod => 0.15,
        Scope::Cluster => 1.0,
    })
}

/// Returns the rate of one NVLink, for a compute capability such as 90.
pub const fn nvlink_rate(sm: u32) -> Bandwidth {
    gigabytes(match sm {
        100.. => 40.1,
        90.. => 20.6,
        86 => 12.0,
        60..70 => 18.0,
        _ => 20.0,
    })
}

/// Returns the most NVLinks that a GPU of this compute capability has, if that is known.
pub fn max_nvlinks(sm: u32) -> Option<u32> {
    match sm {
        60 | 86 => Some(4),
        70 => Some(6),
        75 => Some(2),
        80 => Some(12),
        90 | 100 | 103 => Some(18),
        _ => None,
    }
}

/// Returns the rate of one xGMI link, for an architecture such as `gfx942`.
pub fn xgmi_rate(architecture: &str) -> Bandwidth {
    // Older files leave out `gfx`, and write gfx90a as 910.
    let number = architecture.trim_start_matches("gfx");
    if number.starts_with("94") || number.starts_with("95") {
        gigabytes(48.0)
    } else if number.starts_with("90a") || number.starts_with("910") {
        gigabytes(36.0)
    } else {
        gigabytes(24.0)
    }
}

/// Returns the rate of a PCIe link, or `None` if no generation runs at that many GT/s.
pub fn pcie_rate(gigatransfers: f64, lanes: u32) -> Option<Bandwidth> {
    const GENERATIONS: [f64; 7] = [2.5, 5.0, 8.0, 16.0, 32.0, 64.0, 128.0];
    const FIRST_LANE_RATE: u64 = 187_500_000;
    let doublings = GENERATIONS
        .iter()
        .position(|&speed| speed == gigatransfers)?;
    Some(Bandwidth((FIRST_LANE_RATE << doublings) * u64::from(lanes)))
}

/// Returns the rate of the link between two CPUs, which are named as CPUID names them.
pub fn cpu_link_rate(architecture: &str, vendor: &str, family: u32, model: u32) -> Bandwidth {
    const SKYLAKE: u32 = 85;
    const SAPPHIRE_RAPIDS: u32 = 143;
    const EMERALD_RAPIDS: u32 = 207;
    // These two are newer than Emerald Rapids, although their numbers are lower.
    const GRANITE_RAPIDS: u32 = 173;
    const SIERRA_FOREST: u32 = 175;
    match (architecture, vendor, family, model) {
        ("ppc64", ..) => gigabytes(32.0),
        (_, "AuthenticAMD", ..) => gigabytes(16.0),
        (_, "GenuineIntel", 6, EMERALD_RAPIDS.. | GRANITE_RAPIDS..=SIERRA_FOREST) => {
            gigabytes(40.0)
        }
        (_, "GenuineIntel", 6, SAPPHIRE_RAPIDS..) => gigabytes(22.0),
        (_, "GenuineIntel", 6, SKYLAKE..) => gigabytes(10.0),
        ("", "", ..) => CPU_LINK_RATE,
        _ => gigabytes(6.0),
    }
}

pub const fn gigabytes(per_second: f64) -> Bandwidth {
    Bandwidth((per_second * 1e9).round() as u64)
}

pub const fn gibibytes(per_second: u64) -> Bandwidth {
    Bandwidth(per_second << 30)
}

pub const fn gigabits(per_second: f64) -> Bandwidth {
    gigabytes(per_second / 8.0)
}

pub const fn microseconds(count: f64) -> Latency {
    Latency((count * 1e6).round() as u64)
}
