//! The sizes at which one algorithm gives way to the next.
//!
//! An algorithm keeps a size until one that comes later in the cascade is nearly as fast.

use kanga_ir::{Order, units::Bytes};

use super::{
    figures::AxisFigures,
    groups::Grouping,
    model::{Line, Model, as_limit},
    tree::tree_crossover,
};
use crate::{
    Limit,
    machine::Machine,
    outline::{Subgroups, Tier},
    shape::Shape,
};

/// A mesh is too wide if meshes on several levels have less latency by this factor.
const TOO_WIDE: f64 = 1.25;
/// These are Neuron's limits. They hold at least where the algorithm wastes no bandwidth.
const NEURON_MESH_MAX: Bytes = Bytes(1 << 20);
const NEURON_RDH_MAX: Bytes = Bytes(56 << 20);
const NEURON_MESH_NODES: u64 = 16;
/// Where the pairwise sum has no even groups, a wide mesh is the only way to waste no bandwidth.
const MESH_NODES_FOR_PAIRWISE_SUMS: u64 = 128;

#[derive(Clone, Copy, Debug, Default)]
struct SizeLimits {
    mesh_max: Bytes,
    single_step_max: Bytes,
    rdh_min: Bytes,
    rdh_max: Bytes,
    grouped_mesh_max: Bytes,
    axes_max: Bytes,
    scatter_gather_max: Bytes,
}

#[derive(Clone, Copy, Debug)]
pub struct Reach {
    limits: SizeLimits,
    tree_max: Bytes,
    mesh_max_nodes: u64,
    /// Above this size, `axes` runs on all axes at once.
    pub rotation_min: Bytes,
    /// If a mesh would spend more on its messages than on a further step, that matters up to this size.
    pub mesh_is_too_wide_up_to: Option<Bytes>,
    /// These are the groups of a grouped mesh.
    pub groups: Tier,
    /// Whether the wiring suggests those groups.
    pub has_natural_groups: bool,
    /// The seconds of the group's slowest hop.
    hop_latency: f64,
}

/// The subgroup that stands for all those that run at once.
pub struct Widest<'s> {
    pub index: usize,
    pub shape: &'s Shape,
    /// Of all the subgroups, the smallest has this many chips.
    pub fewest_chips: usize,
}

impl Reach {
    /// If the subgroups are a stage, `whole` is the reach of the collective's own groups.
    pub fn new(
        machine: &mut Machine,
        subgroups: &Subgroups,
        widest: Widest,
        order: Order,
        whole: Option<&Reach>,
    ) -> Reach {
        let shape = widest.shape;
        let group = &subgroups.groups[widest.index];
        let axes = AxisFigures::all_of(machine.topology, group, &subgroups.groups);
        let model = Model::new(&axes, shape, widest.fewest_chips);
        let is_pairwise = order == Order::Tree && subgroups.kind.reduces();
        let grouping = Grouping::new(&axes, &group.seats, model.farthest_hop(), is_pairwise);
        let grouped = model.grouped(&grouping);

        let has_short_group = is_pairwise && !grouping.is_even;
        let mut limits = if subgroups.kind.has_root() {
            limits_with_root(&model, grouped)
        } else {
            limits_without_root(&model, grouped, grouping.is_even, whole)
        };
        if subgroups.has_whole_buffers() {
            // Sharding one tier relieves all the others too, so it pays sooner than it would alone.
            limits.single_step_max.0 /= 4;
            if subgroups.kind.has_root() {
                limits.mesh_max.0 /= 2;
            }
        }
        if is_pairwise && !shape.ranks.is_power_of_two() {
            // RDH's pairwise form for such a count wastes more bandwidth than any mesh.
            limits.rdh_max = Bytes(0);
            if model.is_thrifty(model.mesh()) && !subgroups.kind.has_root() {
                limits.mesh_max = Bytes(u64::MAX);
            }
        }
        Reach {
            limits,
            tree_max: tree_crossover(machine, &group.members),
            rotation_min: model.rotation_min(),
            mesh_is_too_wide_up_to: too_wide_up_to(&model, grouped, has_short_group),
            mesh_max_nodes: if has_short_group {
                MESH_NODES_FOR_PAIRWISE_SUMS
            } else {
                NEURON_MESH_NODES
            },
            groups: grouping.tier,
            has_natural_groups: grouping.is_natural,
            hop_latency: model.hop_latency(),
        }
    }

    /// Returns the value that a limit has unless the user sets it.
    pub fn default_of(&self, limit: Limit) -> u64 {
        let limits = &self.limits;
        match limit {
            Limit::MeshMax => limits.mesh_max.0,
            Limit::SingleStepMax => limits.single_step_max.0,
            Limit::RdhMin => limits.rdh_min.0,
            Limit::RdhMax => limits.rdh_max.0,
            Limit::GroupedMeshMax => limits.grouped_mesh_max.0,
            Limit::AxesMax => limits.axes_max.0,
            Limit::ScatterGatherMax => limits.scatter_gather_max.0,
            Limit::TreeMax => self.tree_max.0,
            Limit::MeshMaxNodes => self.mesh_max_nodes,
            Limit::SingleCycleMax => 32 << 10,
            Limit::LatencyMeshMax => 256 << 10,
        }
    }
}

fn limits_without_root(
    model: &Model,
    grouped: Line,
    has_even_groups: bool,
    whole: Option<&Reach>,
) -> SizeLimits {
    // A stage repeats its steps for each slice, and each step then waits for the slowest stage's hop.
    // So where two algorithms move equal bytes, the one with fewer steps should serve for longer.
    const USUAL_SLICES: f64 = 8.0;
    let weight_of_steps = match whole {
        Some(whole) => USUAL_SLICES * (whole.hop_latency / model.hop_latency()).max(1.0),
        None => 1.0,
    };
    let limit = |line: Line, later: [Option<Line>; 3]| {
        let weight = if model.is_thrifty(line) {
            weight_of_steps
        } else {
            1.0
        };
        as_limit(weight * line.overtaken_at(later))
    };
    let ring = Some(model.ring());
    let axes = model.axes();
    let mesh = model.mesh();
    let rdh = model.rdh();
    let inter_rdh = model.can_have_inter_rdh().then_some(rdh);

    let mut limits = SizeLimits {
        mesh_max: limit(mesh, [ring, axes, inter_rdh]),
        single_step_max: model.single_step_max(),
        rdh_min: NEURON_MESH_MAX,
        rdh_max: limit(rdh, [ring, axes, None]),
        grouped_mesh_max: limit(grouped, [ring, axes, inter_rdh]),
        axes_max: as_limit(axes.map_or(0.0, |it| weight_of_steps * it.overtaken_at([ring]))),
        scatter_gather_max: Bytes(0),
    };
    if has_even_groups && !model.ranks().is_power_of_two() {
        // Even groups nest, which makes a large schedule far quicker to prove than RDH's for such a count.
        limits.grouped_mesh_max = limit(grouped, [ring, axes, None]);
    }
    if model.is_thrifty(mesh) {
        limits.mesh_max = limits.mesh_max.max(NEURON_MESH_MAX);
        if whole.is_some() {
            limits.rdh_min = limits.mesh_max;
        }
    }
    if model.ranks() < 4 {
        // It takes as many steps as a ring.
        limits.rdh_max = Bytes(0);
    } else if model.is_thrifty(rdh) {
        limits.rdh_max = limits.rdh_max.max(NEURON_RDH_MAX);
    } else {
        limits.rdh_max = limit(rdh, [ring, axes, Some(mesh)]);
    }
    limits
}

fn limits_with_root(model: &Model, grouped: Line) -> SizeLimits {
    let limit = |line: Line, later: [Option<Line>; 3]| as_limit(line.overtaken_at(later));
    let chain = model.chain();
    let axes = model.axes().map(|axes| model.after_scatter(axes));
    let scatter_gather = model.after_scatter(model.mesh());
    SizeLimits {
        mesh_max: limit(model.mesh_from_root(), [chain, axes, Some(scatter_gather)]),
        scatter_gather_max: limit(scatter_gather, [chain, axes, None]),
        grouped_mesh_max: limit(model.after_scatter(grouped), [chain, axes, None]),
        axes_max: axes.map_or(Bytes(0), |axes| limit(axes, [chain, None, None])),
        ..SizeLimits::default()
    }
}

/// A mesh that wastes no bandwidth is fit again once its bytes take far longer than its messages.
fn too_wide_up_to(model: &Model, grouped: Line, has_short_group: bool) -> Option<Bytes> {
    const FAR_LONGER: f64 = 4.0;
    let mesh = model.mesh();
    if mesh.latency <= TOO_WIDE * model.mesh_on_each_axis().min(grouped.latency) {
        None
    } else if has_short_group {
        Some(as_limit(grouped.overtaken_at([Some(mesh)])))
    } else if model.is_thrifty(mesh) {
        Some(as_limit(FAR_LONGER * mesh.latency / mesh.per_byte))
    } else {
        Some(Bytes(u64::MAX))
    }
}
