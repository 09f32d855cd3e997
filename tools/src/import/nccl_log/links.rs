//! Tells the rate of a single NVLink or xGMI link from the totals in a log, which names no GPU.

use itertools::Itertools;
use kanga_ir::{topology::Generation, units::Bandwidth};

use super::outline::Item;
use crate::import::{
    assumed::{self, gigabytes},
    error::Error,
    gpu::Gpu,
    server::Technology,
};

/// These are the rates that versions of NCCL have given one NVLink, with the likeliest first.
const NVLINK_RATES: [f64; 7] = [40.1, 20.6, 20.0, 22.0, 21.0, 18.0, 12.0];
const XGMI_RATES: [f64; 3] = [48.0, 36.0, 24.0];
/// The log has one decimal place, so every rate in it is a multiple of this.
const RESOLUTION: Bandwidth = gigabytes(0.1);

#[derive(Clone, Copy)]
pub struct LinkKind {
    pub technology: Technology,
    /// Every bundle of links in the log has a whole multiple of this rate.
    pub rate: Bandwidth,
    pub generation: Option<Generation>,
}

impl LinkKind {
    pub fn find(items: &[Item], model: Option<&Gpu>, names_rccl: bool) -> Result<LinkKind, Error> {
        let bundles = items.iter().filter(|item| item.is_gpu_link()).collect_vec();
        let technology = match (bundles.first(), model) {
            (Some(bundle), _) if bundle.link == "XGMI" => Technology::Xgmi,
            (Some(_), _) => Technology::NvLink,
            (None, Some(model)) => Technology::of(model),
            (None, None) if names_rccl => Technology::Xgmi,
            (None, None) => Technology::NvLink,
        };
        if let Some(model) = model
            && !bundles.is_empty()
            && (Technology::of(model) != technology || model.link_count == 0)
        {
            return Err(Error::Flag(format!(
                "--gpu {} contradicts the log, whose GPUs have {}s",
                model.name,
                technology.link_name()
            )));
        }

        let known_rates: &[f64] = match technology {
            Technology::Xgmi => &XGMI_RATES,
            _ => &NVLINK_RATES,
        };
        let mut candidates = Vec::from_iter(model.map(Gpu::link_rate));
        candidates.extend(known_rates.iter().copied().map(gigabytes));
        candidates.extend(bundles.iter().map(|bundle| bundle.rate).min());
        let divides_all = |rate: &Bandwidth| {
            let mut totals = bundles.iter().map(|bundle| bundle.rate.0);
            *rate >= RESOLUTION && totals.all(|total| total.is_multiple_of(rate.0))
        };
        let rate = candidates
            .into_iter()
            .find(divides_all)
            .unwrap_or(RESOLUTION);

        let mut generation = model.and_then(Gpu::generation);
        if generation.is_none() && technology == Technology::NvLink {
            let widest = bundles.iter().map(|bundle| bundle.rate).max();
            generation = widest.and_then(|widest| generation_with(rate, widest));
        }
        Ok(LinkKind {
            technology,
            rate,
            generation,
        })
    }

    pub fn count(self, bundle: &Item) -> u32 {
        (bundle.rate.0 / self.rate.0) as u32
    }
}

/// Returns `None` if GPUs of several generations could have these links.
fn generation_with(link_rate: Bandwidth, widest_bundle: Bandwidth) -> Option<Generation> {
    const HOPPER: u32 = 90;
    const BLACKWELL: u32 = 100;
    let has_hoppers_count =
        Some(widest_bundle.0 / link_rate.0) == assumed::max_nvlinks(HOPPER).map(u64::from);
    if link_rate == assumed::nvlink_rate(BLACKWELL) {
        Some(Generation::Blackwell)
    } else if link_rate == assumed::nvlink_rate(HOPPER) || has_hoppers_count {
        Some(Generation::Hopper)
    } else {
        None
    }
}
