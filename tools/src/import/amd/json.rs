//! Reads what rocm-smi and amd-smi print with `--json`.
//!
//! ```text
//! rocm-smi   {"card0": {"(Topology) Numa Node": "0"},
//!             "system": {"(Topology) Link type between DRM devices 0 and 1": "XGMI"}}
//! amd-smi    [{"gpu": 0, "links": [{"gpu": 1, "link_type": "XGMI", "weight": 15}]}]
//! ```

use itertools::Itertools;
use serde_json::{Deserializer, Map, Value};

use super::pairs::{Pairs, Property};
use crate::import::{
    error::{Error, line_at},
    excerpt::excerpt,
    server::check_device_count,
};

const ROCM_SMI_MARK: &str = "Link type between DRM devices";
const NUMA_KEY: &str = "(Topology) Numa Node";

pub fn is_present(text: &str) -> bool {
    text.contains(ROCM_SMI_MARK) || (text.contains("\"link_type\"") && text.contains("\"links\""))
}

pub fn read(text: &str) -> Result<Pairs, Error> {
    let mut facts = Facts::default();
    match parse(text)? {
        Value::Array(gpus) => facts.add_amd_smi(&gpus)?,
        Value::Object(sections) => facts.add_rocm_smi(&sections),
        _ => {}
    }
    facts.into_pairs()
}

/// The JSON starts at the first line that starts like it, and any text after it is ignored.
fn parse(text: &str) -> Result<Value, Error> {
    let starts_json = |&offset: &usize| {
        let is_first_on_line = text[..offset].trim_end_matches(' ').chars().next_back();
        let rest = text[offset + 1..].trim_start();
        matches!(is_first_on_line, None | Some('\n')) && rest.starts_with(['{', '"'])
    };
    let mut openings = text.match_indices(['[', '{']).map(|(offset, _)| offset);
    let start = openings.find(starts_json).unwrap_or(0);
    let mut values = Deserializer::from_str(&text[start..]).into_iter();
    values.next().unwrap_or(Ok(Value::Null)).map_err(|error| {
        let message = error.to_string();
        let cause = message.split(" at line").next().unwrap_or_default();
        let cause = format!("the JSON is not well formed: {}", excerpt(cause));
        Error::at(line_at(text, start) + error.line().saturating_sub(1), cause)
    })
}

/// What the file says, by the tool's own numbers for the GPUs.
#[derive(Default)]
struct Facts {
    gpu_numbers: Vec<u32>,
    cells: Vec<Cell>,
    numa_nodes: Vec<(u32, u32)>,
}

struct Cell {
    gpus: [u32; 2],
    property: Property,
    text: String,
}

impl Facts {
    fn add_amd_smi(&mut self, gpus: &[Value]) -> Result<(), Error> {
        let number_of = |item: &Value| {
            let number = plain_text(&item["gpu"]).parse::<u32>();
            number.map_err(|_| Error::refused("an item of the JSON has no number for `gpu`"))
        };
        for gpu in gpus {
            let number = number_of(gpu)?;
            self.gpu_numbers.push(number);
            for link in gpu["links"].as_array().into_iter().flatten() {
                let gpus = [number, number_of(link)?];
                for key in [
                    "link_type",
                    "weight",
                    "num_hops",
                    "bandwidth",
                    "link_status",
                ] {
                    if let Some(value) = link.get(key) {
                        self.add_cell(gpus, key, value);
                    }
                }
            }
        }
        Ok(())
    }

    fn add_rocm_smi(&mut self, sections: &Map<String, Value>) {
        for (name, section) in sections {
            if let Some(Ok(number)) = name.strip_prefix("card").map(str::parse) {
                self.gpu_numbers.push(number);
                if let Ok(node) = plain_text(&section[NUMA_KEY]).parse() {
                    self.numa_nodes.push((number, node));
                }
            }
            for (key, value) in section.as_object().into_iter().flatten() {
                // Such a key ends in `0 and 1`.
                if let Some((peer, "and", gpu)) = key.rsplit(' ').next_tuple()
                    && let (Ok(gpu), Ok(peer)) = (gpu.parse(), peer.parse())
                {
                    self.add_cell([gpu, peer], key, value);
                }
            }
        }
    }

    fn add_cell(&mut self, gpus: [u32; 2], key: &str, value: &Value) {
        if let Some(property) = Property::named_in(key) {
            self.gpu_numbers.extend(gpus);
            self.cells.push(Cell {
                gpus,
                property,
                text: plain_text(value),
            });
        }
    }

    fn into_pairs(self) -> Result<Pairs, Error> {
        let numbers = self.gpu_numbers.into_iter().sorted().dedup().collect_vec();
        check_device_count(numbers.len())?;
        let index_of = |number: u32| numbers.partition_point(|&lower| lower < number);
        let mut pairs = Pairs::default();
        pairs.gpu_numbers.clone_from(&numbers);
        for cell in self.cells {
            let outcome = pairs.set(cell.gpus.map(index_of), cell.property, &cell.text);
            outcome.map_err(Error::Refused)?;
        }
        for (number, node) in self.numa_nodes {
            pairs.numa_nodes.insert(index_of(number), node);
        }
        Ok(pairs)
    }
}

/// The tools write some numbers as strings.
fn plain_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => "N/A".into(),
        other => other.to_string(),
    }
}
