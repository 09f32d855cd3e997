//! Reads the links between GPUs from hwloc's matrices of distances.
//!
//! A matrix lists some objects by their `gp_index`, and then a row of values for each. Those of
//! bandwidths have the advertised MB/s, which tell the number of links.

use std::collections::BTreeMap;

use itertools::Itertools;
use kanga_ir::units::Bandwidth;
use roxmltree::Node;

use super::{gpus::is_amd, object::os_devices};
use crate::import::{
    element::{attribute, children, error_at},
    error::Error,
    gpu::{Architecture, Gpu, Mount},
    server::{Fabric, Technology},
};

/// This is far more links than any GPU has, and few enough that no sum of them overflows.
const MAX_LINKS: u64 = 1024;
const IMPORT_ANOTHER_FILE: &str = "import the output of `nvidia-smi topo -m` or `amd-smi topology`";

pub struct Links {
    pub fabric: Fabric,
    /// On POWER, a GPU has NVLinks to its CPU. The key is the GPU's index.
    pub rates_to_cpu: BTreeMap<usize, Bandwidth>,
}

pub fn read(
    topology: Node,
    gpus: &[Node],
    model: Option<&Gpu>,
    warnings: &mut Vec<String>,
) -> Result<Links, Error> {
    let is_amd = is_amd(gpus[0]);
    let name = if is_amd {
        "XGMIBandwidth"
    } else {
        "NVLinkBandwidth"
    };
    let Some(matrix) = Matrix::find(topology, name, gpus)? else {
        return Ok(Links {
            fabric: without_matrix(gpus.len(), is_amd, model, warnings)?,
            rates_to_cpu: BTreeMap::new(),
        });
    };
    let Some(model) = model else {
        return Err(Error::NeedsGpu {
            cause:
                "the file names no GPU model that kanga knows, and the rate of a link depends on it"
                    .into(),
            models: Gpu::names_where(|model| model.link_count > 0 && model.is_amd() == is_amd),
        });
    };

    let bundles = matrix.bundles();
    let narrowest = bundles
        .iter()
        .map(|bundle| bundle.megabytes)
        .min()
        .unwrap_or(1);
    let mut links = Links {
        fabric: Fabric::new(Technology::of(model), gpus.len(), model.link_rate()),
        rates_to_cpu: BTreeMap::new(),
    };
    for bundle in &bundles {
        let count = link_count(bundle.megabytes, narrowest, model);
        match bundle.to {
            End::Gpu(peer) => {
                links.fabric.direct.insert((bundle.from, peer), count);
            }
            End::Switch => links.fabric.add_switch_links(bundle.from, count),
            End::Cpu => {
                let rate = Bandwidth(model.link_rate().0 * u64::from(count));
                links.rates_to_cpu.insert(bundle.from, rate);
            }
            End::OtherGpu => {}
        }
    }
    let are_all_alike = bundles.iter().all(|bundle| bundle.megabytes == narrowest);
    if is_amd && are_all_alike && !matches!(model.mount, Mount::Mesh { .. }) {
        warnings.push(
            "many versions of hwloc give all pairs on xGMI one bandwidth, even those with no link \
             of their own, so the links may be wrong: import the output of `amd-smi topology`"
                .into(),
        );
    }
    Ok(links)
}

fn without_matrix(
    gpus: usize,
    is_amd: bool,
    model: Option<&Gpu>,
    warnings: &mut Vec<String>,
) -> Result<Fabric, Error> {
    let technology = if is_amd {
        Technology::Xgmi
    } else {
        Technology::NvLink
    };
    let link = technology.link_name();
    let Some(model) = model else {
        if gpus > 1 {
            warnings.push(format!(
                "the file shows no {link} and names no GPU model that kanga knows, so only PCIe is \
                 used: if the GPUs have {link}s, give --gpu MODEL"
            ));
        }
        return Ok(Fabric::new(technology, gpus, Bandwidth(0)));
    };
    if let Some(reason) = Fabric::why_no_usual_board(model, gpus) {
        return Err(Error::refused(format!("{reason}: {IMPORT_ANOTHER_FILE}")));
    }
    if gpus > 1 && model.link_count > 0 {
        let assumption = match model.mount {
            Mount::Card => "no bridge between the cards is assumed".into(),
            _ => format!("those of the usual board of {} are assumed", model.name),
        };
        warnings.push(format!(
            "the file shows no {link}, so {assumption}: to be sure, {IMPORT_ANOTHER_FILE}"
        ));
    }
    Ok(Fabric::of_usual_board(model, gpus))
}

fn link_count(megabytes: u64, narrowest: u64, model: &Gpu) -> u32 {
    let per_link = match model.architecture {
        Architecture::Sm(..70) => 20_000,
        Architecture::Sm(..100) => 25_000,
        Architecture::Sm(_) => 50_000,
        // Many versions give AMD's links a made-up rate, so only the ratios mean anything.
        Architecture::Gfx(_) => (narrowest / u64::from(model.links_per_pair())).max(1),
    };
    let count = (megabytes as f64 / per_link as f64).round() as u64;
    count.clamp(1, MAX_LINKS) as u32
}

struct Matrix {
    ends: Vec<End>,
    /// The rows lie one after another.
    values: Vec<u64>,
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    /// This is the index of a GPU that is imported.
    Gpu(usize),
    OtherGpu,
    Switch,
    Cpu,
}

/// All the links from a GPU to one other object.
struct Bundle {
    from: usize,
    to: End,
    megabytes: u64,
}

impl Matrix {
    fn find(topology: Node, name: &str, gpus: &[Node]) -> Result<Option<Matrix>, Error> {
        let is_wanted = |element: &Node| {
            element.tag_name().name().starts_with("distances2")
                && attribute(*element, "name") == name
        };
        let Some(element) = topology.children().find(is_wanted) else {
            return Ok(None);
        };
        let words = |tag| {
            let texts = children(element, tag).filter_map(|child| child.text());
            texts.flat_map(str::split_whitespace)
        };
        let mut gpu_by_index = BTreeMap::new();
        for (index, &gpu) in gpus.iter().enumerate() {
            for device in os_devices(gpu) {
                gpu_by_index.insert(attribute(device, "gp_index"), index);
            }
        }
        let mut ends = vec![];
        for word in words("indexes") {
            // Only a matrix of objects of several types names the type of each.
            ends.push(match word.split_once(':').unwrap_or(("OSDev", word)) {
                ("OSDev", index) => gpu_by_index
                    .get(index)
                    .map_or(End::OtherGpu, |&gpu| End::Gpu(gpu)),
                ("PCIDev" | "PCI", _) => End::Switch,
                _ => End::Cpu,
            });
        }
        let values: Result<Vec<u64>, _> = words("u64values").map(str::parse).try_collect();
        match values {
            Ok(values) if values.len() == ends.len() * ends.len() => {
                Ok(Some(Matrix { ends, values }))
            }
            _ => {
                let cause =
                    format!("the matrix {name} needs a whole number for each pair of its objects");
                Err(error_at(element, cause))
            }
        }
    }

    fn bundles(&self) -> Vec<Bundle> {
        let mut bundles = vec![];
        let pairs = self.ends.iter().cartesian_product(&self.ends);
        for ((&from, &to), &megabytes) in pairs.zip(&self.values) {
            if let End::Gpu(gpu) = from
                && from != to
                && megabytes > 0
            {
                bundles.push(Bundle {
                    from: gpu,
                    to,
                    megabytes,
                });
            }
        }
        bundles
    }
}
