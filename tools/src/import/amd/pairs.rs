//! What AMD's tools say about each pair of GPUs, in whichever form they print it.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::import::{error::Error, excerpt::excerpt};

/// This is far more links than any pair has.
const MAX_LINKS: u64 = 64;

#[derive(Default)]
pub struct Pairs {
    /// The tool's number for each GPU. The keys of the other fields are indices into this.
    pub gpu_numbers: Vec<u32>,
    pub numa_nodes: BTreeMap<usize, u32>,
    /// The lower index comes first.
    pairs: BTreeMap<(usize, usize), Pair>,
}

/// Each field is `None` if the output lacks that table, or has `N/A` in it.
#[derive(Clone, Copy, Default)]
pub struct Pair {
    pub link_type: Option<LinkType>,
    /// Each xGMI hop adds 15 to this.
    pub weight: Option<u32>,
    /// This is 1 for xGMI however far it goes, 2 for PCIe under one CPU, and 3 across CPUs.
    pub hops: Option<u32>,
    /// This is the number of xGMI links that join the two directly.
    pub links: Option<u32>,
    pub has_access: Option<bool>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LinkType {
    Xgmi,
    Pcie,
}

/// The tools print one table for each of these.
#[derive(Clone, Copy, PartialEq, strum::Display)]
pub enum Property {
    #[strum(to_string = "link type")]
    LinkType,
    #[strum(to_string = "weight")]
    Weight,
    #[strum(to_string = "number of hops")]
    Hops,
    #[strum(to_string = "bandwidth")]
    Bandwidth,
    #[strum(to_string = "access")]
    Access,
}

impl Property {
    /// Finds the property that a table's title or a key of the JSON is about.
    pub fn named_in(title: &str) -> Option<Property> {
        const MARKS: [(&str, Property); 7] = [
            ("link type", Property::LinkType),
            ("weight", Property::Weight),
            ("hops", Property::Hops),
            ("bandwidth", Property::Bandwidth),
            ("numa bw", Property::Bandwidth),
            ("access", Property::Access),
            ("link status", Property::Access),
        ];
        let title = title.to_lowercase().replace('_', " ");
        let (_, property) = MARKS.into_iter().find(|(mark, _)| title.contains(mark))?;
        Some(property)
    }
}

impl LinkType {
    pub fn parse(cell: &str) -> Option<LinkType> {
        match &*cell.to_uppercase() {
            "XGMI" => Some(LinkType::Xgmi),
            "PCIE" => Some(LinkType::Pcie),
            _ => None,
        }
    }
}

impl Pairs {
    pub fn get(&self, gpu: usize, peer: usize) -> Pair {
        let key = (gpu.min(peer), gpu.max(peer));
        self.pairs.get(&key).copied().unwrap_or_default()
    }

    /// Returns the indices of each pair, with the lower one first.
    pub fn indices(&self) -> impl Iterator<Item = [usize; 2]> + use<> {
        (0..self.gpu_numbers.len()).array_combinations()
    }

    /// Takes in one cell, or says what is wrong with it.
    pub fn set(
        &mut self,
        [gpu, peer]: [usize; 2],
        property: Property,
        cell: &str,
    ) -> Result<(), String> {
        if gpu == peer || (cell == "N/A" && property != Property::LinkType) {
            return Ok(());
        }
        let pair = self.pairs.entry((gpu.min(peer), gpu.max(peer)));
        let pair = pair.or_default();
        let unknown = || format!("`{}` is no {property} that kanga knows", excerpt(cell));
        // If the two directions differ, the worse one counts.
        match property {
            Property::LinkType => {
                let link_type = LinkType::parse(cell).ok_or_else(unknown)?;
                if *pair.link_type.get_or_insert(link_type) != link_type {
                    let [gpu, peer] = [gpu, peer].map(|index| self.gpu_numbers[index]);
                    return Err(format!(
                        "GPU{gpu} and GPU{peer} disagree on the link between them"
                    ));
                }
            }
            Property::Weight => {
                pair.weight = pair.weight.max(Some(cell.parse().map_err(|_| unknown())?));
            }
            Property::Hops => {
                pair.hops = pair.hops.max(Some(cell.parse().map_err(|_| unknown())?));
            }
            Property::Bandwidth => {
                let links = link_count(cell).ok_or_else(unknown)?;
                pair.links = Some(pair.links.unwrap_or(links).min(links));
            }
            Property::Access => {
                let has_access = has_access(cell).ok_or_else(unknown)?;
                pair.has_access = Some(pair.has_access.unwrap_or(true) && has_access);
            }
        }
        Ok(())
    }

    /// Every pair must have a link type.
    pub fn check(&self) -> Result<(), Error> {
        if self.gpu_numbers.is_empty() {
            return Err(Error::refused("the output lists no GPU"));
        }
        let is_unknown = |&[gpu, peer]: &[usize; 2]| self.get(gpu, peer).link_type.is_none();
        if let Some(pair) = self.indices().find(is_unknown) {
            let [gpu, peer] = pair.map(|index| self.gpu_numbers[index]);
            return Err(Error::refused(format!(
                "the output has no link type for GPU{gpu} and GPU{peer}: is it cut short?"
            )));
        }
        Ok(())
    }
}

/// A cell such as `50000-200000` has the rate of one link, and that of all the pair's links.
fn link_count(cell: &str) -> Option<u32> {
    let (of_one, of_all) = cell.split_once('-')?;
    let of_one: u64 = of_one.parse().ok()?;
    let of_all: u64 = of_all.parse().ok()?;
    let links = match of_one {
        0 => of_all.min(1),
        _ => of_all.div_ceil(of_one),
    };
    Some(links.min(MAX_LINKS) as u32)
}

fn has_access(cell: &str) -> Option<bool> {
    match &*cell.to_lowercase() {
        "true" | "enabled" => Some(true),
        "false" | "disabled" => Some(false),
        _ => None,
    }
}
