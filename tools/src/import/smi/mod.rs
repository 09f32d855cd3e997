//! Reads the output of `nvidia-smi topo -m`.
//!
//! Its matrix says how near each pair of devices is. It gives no rate and does not name the GPU, so
//! the rates come from the model that `--gpu` names.

mod matrix;
mod nvlinks;
mod parse;
mod pcie;

use matrix::Matrix;
pub use parse::is_present;

use super::{
    error::Error,
    gpu::{Gpu, counted_gpus},
    server::{Network, Port, Server},
};

pub fn read(text: &str, model: Option<&Gpu>, warnings: &mut Vec<String>) -> Result<Server, Error> {
    let matrix = parse::parse(text, warnings)?;
    let gpus = matrix.rows.len();
    let what = counted_gpus(gpus, model);
    Ok(Server {
        heading: vec![format!("From `nvidia-smi topo -m`: {what}.")],
        device_numbers: matrix.rows.iter().map(|row| row.gpu_number).collect(),
        cores: None,
        generation: model.and_then(Gpu::generation),
        fabric: nvlinks::fabric(&matrix, model, warnings)?,
        pcie: pcie::tree(&matrix, model),
        network: Network::of_gpus(ports(&matrix), model, gpus),
        hosts_per_pod: 1,
    })
}

fn ports(matrix: &Matrix) -> Vec<Port> {
    let port = |column| Port {
        is_near_gpu: matrix.shares_switch_with_gpu(column),
        ..Port::default()
    };
    (matrix.rows.len()..matrix.columns).map(port).collect()
}
