//! Reads the output of `rocm-smi --showtopo` and of `amd-smi topology`, as tables or as JSON.
//!
//! Both tools say whether each pair of GPUs talks over xGMI or over PCIe. They give no usable rate
//! and do not name the GPU, so the rates come from the model that `--gpu` names.

mod json;
mod pairs;
mod tables;
mod wiring;

use super::{
    error::Error,
    gpu::{Gpu, counted_gpus},
    server::{Network, Server},
};

pub fn is_present(text: &str) -> bool {
    json::is_present(text) || tables::is_present(text)
}

pub fn read(text: &str, model: Option<&Gpu>, warnings: &mut Vec<String>) -> Result<Server, Error> {
    let pairs = if json::is_present(text) {
        json::read(text)?
    } else {
        tables::read(text, warnings)?
    };
    pairs.check()?;
    let gpus = pairs.gpu_numbers.len();
    let what = counted_gpus(gpus, model);
    Ok(Server {
        heading: vec![format!("From AMD's table of link types: {what}.")],
        cores: None,
        generation: None,
        fabric: wiring::fabric(&pairs, model, warnings)?,
        pcie: wiring::pcie(&pairs, model),
        network: Network::of_gpus(vec![], model, gpus),
        device_numbers: pairs.gpu_numbers,
        hosts_per_pod: 1,
    })
}
