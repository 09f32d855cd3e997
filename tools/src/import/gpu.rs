//! The GPU models that `--gpu` names, and what is known of their links.

use itertools::Itertools;
use kanga_ir::{topology::Generation, units::Bandwidth};
use kanga_support::figures::counted;

use super::assumed::{self, gigabits, gigabytes};

/// A model of GPU.
#[derive(Debug, PartialEq)]
pub struct Gpu {
    pub(crate) name: &'static str,
    pub(crate) architecture: Architecture,
    /// How many NVLinks or xGMI links it has.
    pub(crate) link_count: u32,
    pub(crate) mount: Mount,
    pcie_generation: u32,
    /// GeForce cards cannot reach each other's memory over PCIe.
    pub(crate) has_peer_access: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Architecture {
    /// This is NVIDIA's compute capability, such as 90.
    Sm(u32),
    /// This is AMD's name, such as `gfx942`.
    Gfx(&'static str),
}

impl Architecture {
    /// Returns how a file's name for it starts. Early MI300s were gfx940 and gfx941.
    pub(crate) fn family(self) -> String {
        match self {
            Architecture::Sm(sm) => format!("sm{sm}"),
            Architecture::Gfx("gfx942") => "gfx94".into(),
            Architecture::Gfx(name) => name.into(),
        }
    }
}

/// How a model sits in a machine, which says what can be assumed about its wiring.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mount {
    /// It is a PCIe card. Its NVLinks, if it has any, need a bridge.
    Card,
    /// It is on a board whose wiring differs from machine to machine.
    Board,
    /// It is on NVSwitches, except on a board of four, which links each pair directly.
    Hgx,
    /// It is always on NVSwitches.
    Switched,
    /// It is on a board of so many `gpus`, and shares its links out among the others.
    Mesh { gpus: u32 },
}

impl Gpu {
    /// Finds a model by kanga's name for it, or by a product name such as `NVIDIA A100-SXM4-80GB`.
    pub fn named(name: &str) -> Option<&'static Gpu> {
        let key = canonical_key(name);
        let find = |key: &str| MODELS.iter().find(|model| canonical_key(model.name) == key);
        // AMD's tools leave the X out of some names, as in `AMD Instinct MI355 OAM`.
        find(&key).or_else(|| find(&format!("{key}x")))
    }

    pub fn names() -> Vec<&'static str> {
        Gpu::names_where(|_| true)
    }

    pub(crate) fn names_where(is_wanted: impl Fn(&Gpu) -> bool) -> Vec<&'static str> {
        let wanted = MODELS.iter().filter(|model| is_wanted(model));
        wanted.map(|model| model.name).collect()
    }

    pub(crate) fn is_amd(&self) -> bool {
        matches!(self.architecture, Architecture::Gfx(_))
    }

    pub(crate) fn generation(&self) -> Option<Generation> {
        match self.architecture {
            Architecture::Sm(sm) => Some(assumed::generation(sm)),
            Architecture::Gfx(_) => None,
        }
    }

    /// Returns the rate of one NVLink or xGMI link.
    pub(crate) fn link_rate(&self) -> Bandwidth {
        match self.architecture {
            Architecture::Sm(sm) => assumed::nvlink_rate(sm),
            Architecture::Gfx(name) => assumed::xgmi_rate(name),
        }
    }

    /// Returns how many links join a pair that is known to be joined, if nothing counts them.
    pub(crate) fn links_per_pair(&self) -> u32 {
        match self.mount {
            Mount::Mesh { gpus } => self.link_count / (gpus - 1),
            _ => 1,
        }
    }

    pub(crate) fn pcie_rate(&self) -> Bandwidth {
        Bandwidth(assumed::PCIE_RATE.0 * self.speedup_over_pcie_3())
    }

    /// Returns the speed of the network port that would fill its PCIe link.
    pub(crate) fn port_rate(&self) -> Bandwidth {
        Bandwidth(gigabits(100.0).0 * self.speedup_over_pcie_3())
    }

    /// Returns the rate between two of the CPUs that came with its generation of PCIe.
    pub(crate) fn cpu_link_rate(&self) -> Bandwidth {
        gigabytes(match self.pcie_generation {
            ..=3 => 10.0,
            4 => 16.0,
            5 => 22.0,
            6.. => 40.0,
        })
    }

    fn speedup_over_pcie_3(&self) -> u64 {
        1 << (self.pcie_generation - 3)
    }
}

static MODELS: &[Gpu] = &[
    nvidia("p100", 60, 4, Mount::Board, 3),
    nvidia("v100", 70, 6, Mount::Board, 3),
    nvidia("a100", 80, 12, Mount::Hgx, 4),
    nvidia("a800", 80, 8, Mount::Switched, 4),
    nvidia("h100", 90, 18, Mount::Hgx, 5),
    nvidia("h200", 90, 18, Mount::Hgx, 5),
    nvidia("gh200", 90, 18, Mount::Hgx, 5),
    nvidia("h800", 90, 8, Mount::Switched, 5),
    nvidia("h20", 90, 18, Mount::Switched, 5),
    nvidia("b100", 100, 18, Mount::Switched, 5),
    nvidia("b200", 100, 18, Mount::Switched, 5),
    nvidia("gb200", 100, 18, Mount::Switched, 5),
    nvidia("b300", 103, 18, Mount::Switched, 6),
    nvidia("gb300", 103, 18, Mount::Switched, 6),
    nvidia("p100_pcie", 60, 0, Mount::Card, 3),
    nvidia("v100_pcie", 70, 0, Mount::Card, 3),
    nvidia("v100s_pcie", 70, 0, Mount::Card, 3),
    nvidia("a100_pcie", 80, 12, Mount::Card, 4),
    nvidia("a800_pcie", 80, 8, Mount::Card, 4),
    nvidia("h800_pcie", 90, 8, Mount::Card, 5),
    nvidia("h100_pcie", 90, 18, Mount::Card, 5),
    nvidia("h100_nvl", 90, 18, Mount::Card, 5),
    nvidia("h200_nvl", 90, 18, Mount::Card, 5),
    nvidia("m60", 52, 0, Mount::Card, 3),
    nvidia("t4", 75, 0, Mount::Card, 3),
    nvidia("a2", 86, 0, Mount::Card, 4),
    nvidia("a10", 86, 0, Mount::Card, 4),
    nvidia("a10g", 86, 0, Mount::Card, 4),
    nvidia("a16", 86, 0, Mount::Card, 4),
    nvidia("a30", 80, 4, Mount::Card, 4),
    nvidia("a40", 86, 4, Mount::Card, 4),
    nvidia("l2", 89, 0, Mount::Card, 4),
    nvidia("l4", 89, 0, Mount::Card, 4),
    nvidia("l20", 89, 0, Mount::Card, 4),
    nvidia("l40", 89, 0, Mount::Card, 4),
    nvidia("l40s", 89, 0, Mount::Card, 4),
    // Its network card has two links of PCIe 5 with 4 lanes, which carry as much as this.
    nvidia("gb10", 121, 0, Mount::Card, 4),
    nvidia("quadro_rtx_6000", 75, 2, Mount::Card, 3),
    nvidia("quadro_rtx_8000", 75, 2, Mount::Card, 3),
    nvidia("rtx_a400", 86, 0, Mount::Card, 4),
    nvidia("rtx_a1000", 86, 0, Mount::Card, 4),
    nvidia("rtx_a2000", 86, 0, Mount::Card, 4),
    nvidia("rtx_a4000", 86, 0, Mount::Card, 4),
    nvidia("rtx_a4500", 86, 4, Mount::Card, 4),
    nvidia("rtx_a5000", 86, 4, Mount::Card, 4),
    nvidia("rtx_a5500", 86, 4, Mount::Card, 4),
    nvidia("rtx_a6000", 86, 4, Mount::Card, 4),
    nvidia("rtx_2000_ada", 89, 0, Mount::Card, 4),
    nvidia("rtx_4000_ada", 89, 0, Mount::Card, 4),
    nvidia("rtx_4500_ada", 89, 0, Mount::Card, 4),
    nvidia("rtx_5000_ada", 89, 0, Mount::Card, 4),
    nvidia("rtx_5880_ada", 89, 0, Mount::Card, 4),
    nvidia("rtx_6000_ada", 89, 0, Mount::Card, 4),
    nvidia("rtx_pro_2000", 120, 0, Mount::Card, 5),
    nvidia("rtx_pro_4000", 120, 0, Mount::Card, 5),
    nvidia("rtx_pro_4500", 120, 0, Mount::Card, 5),
    nvidia("rtx_pro_5000", 120, 0, Mount::Card, 5),
    nvidia("rtx_pro_6000", 120, 0, Mount::Card, 5),
    geforce("rtx_2080_ti", 75, 2, 3),
    geforce("rtx_3050", 86, 0, 4),
    geforce("rtx_3060", 86, 0, 4),
    geforce("rtx_3070", 86, 0, 4),
    geforce("rtx_3080", 86, 0, 4),
    geforce("rtx_3090", 86, 4, 4),
    geforce("rtx_4060", 89, 0, 4),
    geforce("rtx_4070", 89, 0, 4),
    geforce("rtx_4080", 89, 0, 4),
    geforce("rtx_4090", 89, 0, 4),
    geforce("rtx_5050", 120, 0, 5),
    geforce("rtx_5060", 120, 0, 5),
    geforce("rtx_5070", 120, 0, 5),
    geforce("rtx_5080", 120, 0, 5),
    geforce("rtx_5090", 120, 0, 5),
    amd("mi50", "gfx906", 2, Mount::Card, 4),
    amd("mi100", "gfx908", 3, Mount::Card, 4),
    amd("mi210", "gfx90a", 3, Mount::Card, 4),
    // Each half of these two counts as a GPU.
    amd("mi250", "gfx90a", 8, Mount::Board, 4),
    amd("mi250x", "gfx90a", 8, Mount::Board, 4),
    amd("mi300a", "gfx942", 6, Mount::Mesh { gpus: 4 }, 5),
    amd("mi300x", "gfx942", 7, Mount::Mesh { gpus: 8 }, 5),
    amd("mi308x", "gfx942", 7, Mount::Mesh { gpus: 8 }, 5),
    amd("mi325x", "gfx942", 7, Mount::Mesh { gpus: 8 }, 5),
    amd("mi350x", "gfx950", 7, Mount::Mesh { gpus: 8 }, 5),
    amd("mi355x", "gfx950", 7, Mount::Mesh { gpus: 8 }, 5),
    amd("w7800", "gfx1100", 0, Mount::Card, 4),
    amd("w7900", "gfx1100", 0, Mount::Card, 4),
    amd("r9700", "gfx1201", 0, Mount::Card, 5),
    amd("v710", "gfx1101", 0, Mount::Card, 4),
    amd("rx_7800", "gfx1101", 0, Mount::Card, 4),
    amd("rx_9060", "gfx1200", 0, Mount::Card, 5),
    amd("rx_7900", "gfx1100", 0, Mount::Card, 4),
    amd("rx_9070", "gfx1201", 0, Mount::Card, 5),
];

const fn nvidia(
    name: &'static str,
    sm: u32,
    link_count: u32,
    mount: Mount,
    pcie_generation: u32,
) -> Gpu {
    Gpu {
        name,
        architecture: Architecture::Sm(sm),
        link_count,
        mount,
        pcie_generation,
        has_peer_access: true,
    }
}

const fn geforce(name: &'static str, sm: u32, link_count: u32, pcie_generation: u32) -> Gpu {
    Gpu {
        has_peer_access: false,
        ..nvidia(name, sm, link_count, Mount::Card, pcie_generation)
    }
}

const fn amd(
    name: &'static str,
    architecture: &'static str,
    link_count: u32,
    mount: Mount,
    pcie_generation: u32,
) -> Gpu {
    Gpu {
        name,
        architecture: Architecture::Gfx(architecture),
        link_count,
        mount,
        pcie_generation,
        has_peer_access: true,
    }
}

/// Returns words for a heading, such as `8 GPUs (h100, from --gpu)`.
pub(crate) fn counted_gpus(count: usize, flag: Option<&Gpu>) -> String {
    let gpus = counted(count as u64, "GPU");
    match flag {
        Some(model) => format!("{gpus} ({}, from --gpu)", model.name),
        None => gpus,
    }
}

/// Reduces a name to the words that tell models apart.
fn canonical_key(name: &str) -> String {
    // Some products share one name, such as `AMD Instinct MI250X/MI250`.
    let first_name = name.split('/').next().unwrap_or(name).to_lowercase();
    // The word `pro` sets NVIDIA's cards apart, and says nothing about AMD's.
    let is_radeon = first_name.contains("radeon");
    first_name
        .replace("sxm", " sxm")
        .split(|character: char| !character.is_alphanumeric())
        .filter(|&word| !(changes_no_link(word) || is_radeon && word == "pro"))
        .map(|word| word.trim_start_matches("rtx"))
        .join("")
}

/// Whether a word of a product name gives only its maker, edition, socket or memory.
fn changes_no_link(word: &str) -> bool {
    const MAKERS: &str = "nvidia tesla geforce rtx amd instinct radeon ai hgx dgx";
    const EDITIONS: &str = "generation blackwell server workstation edition max q ac d 3e oam \
                            h ls sff super ti xt xtx vf hf dual slot v2";
    let size = word.strip_suffix("gb").or(word.strip_suffix('g'));
    let is_memory_size = size.is_some_and(|size| size.parse::<u32>().is_ok());
    MAKERS.split(' ').contains(&word)
        || EDITIONS.split(' ').contains(&word)
        || word.starts_with("sxm")
        || word.starts_with("hbm")
        || is_memory_size
}
