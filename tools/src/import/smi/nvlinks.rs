//! Works out a machine's NVLinks from the `NV#` cells of its matrix.
//!
//! `NV4` can mean that four links join this pair alone, or that each GPU has four links to a
//! switch. The matrix does not say which, but the model does: if a row adds up to more links than
//! one GPU has, then its cells must all be showing the same links, through a switch.

use itertools::Itertools;
use kanga_ir::units::Bandwidth;

use super::matrix::Matrix;
use crate::import::{
    components::components,
    error::Error,
    gpu::{Gpu, Mount},
    server::{Fabric, SwitchPorts, Technology},
};

pub fn fabric(
    matrix: &Matrix,
    model: Option<&Gpu>,
    warnings: &mut Vec<String>,
) -> Result<Fabric, Error> {
    let islands = islands(matrix);
    if model.is_none() && islands.is_empty() {
        return Ok(Fabric::new(
            Technology::NvLink,
            matrix.rows.len(),
            Bandwidth(0),
        ));
    }
    if let Some(model) = model
        && let Some(fabric) = wire(matrix, &islands, model)
    {
        warnings.extend(unused_links_warning(&fabric, model));
        return Ok(fabric);
    }

    let models = Gpu::names_where(|model| wire(matrix, &islands, model).is_some());
    Err(match model {
        _ if models.is_empty() => Error::refused(
            "the matrix gives its GPUs more NVLinks than any model that kanga knows has",
        ),
        Some(model) => Error::Flag(format!(
            "--gpu {} does not fit this matrix; these do: {}",
            model.name,
            models.join(", ")
        )),
        None => Error::NeedsGpu {
            cause: "the matrix names no GPU model, and the rate of an NVLink depends on it".into(),
            models,
        },
    })
}

/// Returns the groups of two or more GPUs that NVLinks join.
fn islands(matrix: &Matrix) -> Vec<Vec<usize>> {
    let mut islands = components(&matrix.gpus(), |gpu, peer| matrix.nvlinks(gpu, peer) > 0);
    islands.retain(|island| island.len() > 1);
    islands
}

/// Returns `None` if GPUs of this model cannot be wired so as to give this matrix.
fn wire(matrix: &Matrix, islands: &[Vec<usize>], model: &Gpu) -> Option<Fabric> {
    if model.is_amd() {
        return None;
    }
    let mut fabric = Fabric::new(Technology::NvLink, matrix.rows.len(), model.link_rate());
    for island in islands {
        let row_sum = |gpu: usize| {
            island
                .iter()
                .map(|&peer| matrix.nvlinks(gpu, peer))
                .sum::<u32>()
        };
        if island.iter().any(|&gpu| row_sum(gpu) > model.link_count) {
            fabric.switches.push(switch_ports(matrix, island, model)?);
            continue;
        }
        for (&gpu, &peer) in island.iter().cartesian_product(island) {
            let links = matrix.nvlinks(gpu, peer);
            if links > 0 {
                fabric.direct.insert((gpu, peer), links);
            }
        }
    }
    Some(fabric)
}

/// Returns `None` if no switch explains the island's cells.
fn switch_ports(matrix: &Matrix, island: &[usize], model: &Gpu) -> Option<SwitchPorts> {
    if model.mount == Mount::Card {
        return None;
    }
    let mut ports = SwitchPorts::new();
    for &gpu in island {
        let widest_cell = island.iter().map(|&peer| matrix.nvlinks(gpu, peer)).max()?;
        if widest_cell > model.link_count {
            return None;
        }
        ports.insert(gpu, widest_cell);
    }
    // Through a switch, a pair has as many links as the narrower of its two ports.
    for [gpu, peer] in island.iter().array_combinations() {
        if matrix.nvlinks(*gpu, *peer) != ports[gpu].min(ports[peer]) {
            return None;
        }
    }
    Some(ports)
}

/// A board wires up all the links of its GPUs, so fewer suggest that `--gpu` names the wrong model.
fn unused_links_warning(fabric: &Fabric, model: &Gpu) -> Option<String> {
    let most_shown = (0..fabric.size).map(|gpu| fabric.links_from(gpu)).max()?;
    if most_shown == model.link_count || fabric.size == 1 || model.mount == Mount::Card {
        return None;
    }
    let name = model.name;
    Some(if most_shown == 0 {
        format!("the matrix shows no NVLink, although {name} has them, so only PCIe is used")
    } else {
        format!(
            "no GPU shows more than {most_shown} of the {} NVLinks of {name}: \
             if this is the whole machine, check --gpu",
            model.link_count
        )
    })
}
