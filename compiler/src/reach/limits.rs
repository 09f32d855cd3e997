//! The sizes at which one algorithm should give way to the next.
//!
//! Each algorithm is taken as a straight line in the size, as in Hockney's α-β model. It is the time of
//! a reduce-scatter, unless the collective has a root. An algorithm keeps a size until one that comes
//! later in the cascade is nearly as fast.

use kanga_ir::{Order, units::Bytes};

use super::{
    figures::AxisFigures,
    groups::{best_aligned_size, best_group_size, least_latency, natural_groups},
    tree::tree_crossover,
};
use crate::{
    Limit,
    machine::Machine,
    outline::{Subgroups, Tier},
    shape::Shape,
};

/// A later algorithm takes over once it is at most this factor slower.
const NEARLY: f64 = 1.1;
/// A mesh is too wide if meshes on several levels have less latency by this factor.
const TOO_WIDE: f64 = 1.25;
/// These are Neuron's limits. They hold at least where the algorithm wastes no bandwidth.
const NEURON_MESH_MAX: u64 = 1 << 20;
const NEURON_RDH_MAX: u64 = 56 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Reach {
    mesh_max: Bytes,
    single_step_max: Bytes,
    rdh_max: Bytes,
    grouped_mesh_max: Bytes,
    axes_max: Bytes,
    scatter_gather_max: Bytes,
    tree_max: Bytes,
    /// Above this size, `axes` runs on all axes at once.
    pub rotation_min: Bytes,
    /// Whether a mesh would spend more on its messages than on a further step.
    pub is_too_wide_for_mesh: bool,
    /// These are the groups of a grouped mesh.
    pub groups: Tier,
    /// Whether the wiring suggests those groups.
    pub has_natural_groups: bool,
}

impl Reach {
    /// The subgroups run at once. The one at `widest` has the `shape`.
    pub fn new(
        machine: &mut Machine,
        subgroups: &Subgroups,
        widest: usize,
        shape: &Shape,
        order: Order,
    ) -> Reach {
        let kind = subgroups.kind;
        let group = &subgroups.groups[widest];
        let axes = AxisFigures::all_of(machine.topology, group, &subgroups.groups);
        let model = Model::new(&axes, shape);
        let is_pairwise = order == Order::Tree && kind.reduces();
        let mut natural_groups = natural_groups(&axes, &group.seats);
        let mut group_size =
            best_group_size(shape.ranks, model.farthest_latency(), model.message());
        let mut groups = natural_groups.unwrap_or(Tier::Groups(group_size));
        if is_pairwise {
            group_size = match natural_groups {
                Some(Tier::Span(width)) if width.is_power_of_two() => width as usize,
                _ => {
                    natural_groups = None;
                    best_aligned_size(shape.ranks, model.farthest_latency(), model.message())
                }
            };
            groups = Tier::AlignedGroups(group_size);
        }
        let has_equal_groups = shape.ranks.is_multiple_of(group_size);

        let mesh = model.mesh();
        let grouped = model.grouped(natural_groups.is_some(), has_equal_groups, group_size);
        let in_levels = model.mesh_on_each_axis().min(grouped.latency);
        let mut reach = Reach {
            mesh_max: Bytes(0),
            single_step_max: model.single_step_max(),
            rdh_max: model.rdh_max(),
            grouped_mesh_max: Bytes(0),
            axes_max: Bytes(0),
            scatter_gather_max: Bytes(0),
            tree_max: tree_crossover(machine, &group.members),
            rotation_min: model.rotation_min(),
            is_too_wide_for_mesh: mesh.latency > TOO_WIDE * in_levels,
            groups,
            has_natural_groups: natural_groups.is_some(),
        };
        if kind.has_root() {
            reach.set_limits_with_root(&model, grouped);
        } else {
            reach.set_limits_without_root(&model, grouped, has_equal_groups);
        }
        if is_pairwise && !shape.ranks.is_power_of_two() {
            // RDH's pairwise form for such a count wastes more bandwidth than any mesh.
            reach.rdh_max = Bytes(0);
        }
        reach
    }

    fn set_limits_without_root(&mut self, model: &Model, grouped: Line, has_equal_groups: bool) {
        let ring = model.ring();
        let axes = model.axes();
        let mesh = model.mesh();
        let rdh = model.rdh_across_pods();

        self.mesh_max = mesh.overtaken_at([Some(ring), axes, rdh]);
        if model.is_thrifty(mesh) {
            self.mesh_max = self.mesh_max.max(Bytes(NEURON_MESH_MAX));
        }
        // Equal groups nest, which makes a large schedule quicker to prove than RDH's for such a count.
        let is_rdh_worthwhile = model.shape.ranks.is_power_of_two() || !has_equal_groups;
        let rdh = rdh.filter(|_| is_rdh_worthwhile);
        self.grouped_mesh_max = grouped.overtaken_at([Some(ring), axes, rdh]);
        self.axes_max = axes.map_or(Bytes(0), |axes| axes.overtaken_at([Some(ring)]));
    }

    fn set_limits_with_root(&mut self, model: &Model, grouped: Line) {
        let chain = model.chain();
        let axes = model.axes().map(|axes| model.after_scatter(axes));
        let scatter_gather = model.after_scatter(model.mesh());
        let mesh = Line {
            per_byte: model.least_per_byte() * model.remote_ranks(),
            ..model.mesh()
        };

        self.mesh_max = mesh.overtaken_at([Some(scatter_gather), Some(chain), axes]);
        self.scatter_gather_max = scatter_gather.overtaken_at([Some(chain), axes]);
        self.grouped_mesh_max = model
            .after_scatter(grouped)
            .overtaken_at([Some(chain), axes]);
        self.axes_max = axes.map_or(Bytes(0), |axes| axes.overtaken_at([Some(chain)]));
    }

    /// Returns the value that a limit has unless the user sets it.
    pub fn default_of(&self, limit: Limit) -> u64 {
        match limit {
            Limit::MeshMax => self.mesh_max.0,
            Limit::SingleStepMax => self.single_step_max.0,
            Limit::RdhMax => self.rdh_max.0,
            Limit::GroupedMeshMax => self.grouped_mesh_max.0,
            Limit::AxesMax => self.axes_max.0,
            Limit::ScatterGatherMax => self.scatter_gather_max.0,
            Limit::TreeMax => self.tree_max.0,
            Limit::RdhMin => 1 << 20,
            Limit::MeshMaxNodes => 16,
            Limit::SingleCycleMax => 32 << 10,
            Limit::LatencyMeshMax => 256 << 10,
        }
    }
}

#[derive(Clone, Copy)]
struct Line {
    latency: f64,
    per_byte: f64,
}

impl Line {
    /// Returns the size from which one of the `later` algorithms is nearly as fast, and stays so.
    fn overtaken_at(self, later: impl IntoIterator<Item = Option<Line>>) -> Bytes {
        let by = |other: Line| {
            let head_start = other.latency - NEARLY * self.latency;
            let loss_per_byte = NEARLY * self.per_byte - other.per_byte;
            if loss_per_byte > 0.0 {
                head_start.max(0.0) / loss_per_byte
            } else {
                f64::INFINITY
            }
        };
        let sizes = later.into_iter().flatten().map(by);
        as_limit(sizes.fold(f64::INFINITY, f64::min))
    }
}

/// Limits are powers of two. So they read well, and often coincide, which saves bands.
fn as_limit(bytes: f64) -> Bytes {
    /// No call is larger than this.
    const LARGEST_POWER: f64 = 40.0;
    let power = bytes.log2().round();
    if power > LARGEST_POWER {
        Bytes(u64::MAX)
    } else {
        Bytes(power.exp2() as u64)
    }
}

/// The textbook lines of the algorithms on one group.
struct Model<'m, 'a> {
    axes: &'m [AxisFigures<'a>],
    /// These are the axes whose bandwidth counts. A chip's own links count only if there are no others.
    outer_axes: &'m [AxisFigures<'a>],
    shape: &'m Shape,
}

impl<'m, 'a> Model<'m, 'a> {
    fn new(axes: &'m [AxisFigures<'a>], shape: &'m Shape) -> Self {
        let first_outer = axes.iter().position(|axis| !axis.is_on_chip());
        Model {
            axes,
            outer_axes: &axes[first_outer.unwrap_or(0)..],
            shape,
        }
    }

    fn peers(&self) -> f64 {
        self.shape.ranks as f64 - 1.0
    }

    /// Returns how many members a transfer from one member reaches over the outer axes.
    fn remote_ranks(&self) -> f64 {
        let on_own_chip = (self.shape.ranks / self.shape.chips) as f64;
        if self.shape.chips == 1 {
            self.peers()
        } else {
            self.shape.ranks as f64 - on_own_chip
        }
    }

    fn greatest(&self, figure: impl Fn(&AxisFigures) -> f64) -> f64 {
        self.outer_axes.iter().map(figure).fold(0.0, f64::max)
    }

    fn message(&self) -> f64 {
        self.greatest(|axis| axis.message)
    }

    fn farthest_latency(&self) -> f64 {
        let axes = self.outer_axes.iter();
        axes.map(|axis| axis.diameter * axis.latency).sum()
    }

    fn has_only_direct_links(&self) -> bool {
        !self.outer_axes.iter().any(AxisFigures::is_switched)
    }

    /// This is what a byte takes if all links are busy.
    fn least_per_byte(&self) -> f64 {
        if self.has_only_direct_links() {
            let capacity: f64 = self.outer_axes.iter().map(|axis| axis.capacity).sum();
            self.greatest(|axis| axis.sharing_groups()) / capacity
        } else {
            self.greatest(|axis| axis.sharing_groups() / axis.capacity)
        }
    }

    fn is_thrifty(&self, line: Line) -> bool {
        line.per_byte <= NEARLY * self.least_per_byte()
    }

    fn ring(&self) -> Line {
        let channels = self.outer_axes.iter();
        let channels: f64 = channels.map(|it| it.capacity / it.link_bandwidth).sum();
        let step = self.greatest(|axis| axis.latency) + channels * self.message();
        Line {
            latency: self.peers() * step,
            per_byte: self.least_per_byte(),
        }
    }

    /// A sliced chain takes a + b + 2√(ab). This line touches that where b is four times a.
    fn chain(&self) -> Line {
        let ring = self.ring();
        Line {
            latency: 3.0 * ring.latency,
            per_byte: 1.5 * ring.per_byte,
        }
    }

    /// Returns the line of a scatter from the root, followed by an all-gather. On a switch the two use
    /// different ports, so slices overlap them.
    fn after_scatter(&self, gather: Line) -> Line {
        let is_overlapped = self.outer_axes.iter().all(|axis| axis.mean_hops <= 1.0);
        let exposed_part = if is_overlapped { 0.25 } else { 1.0 };
        Line {
            latency: 2.0 * gather.latency,
            per_byte: gather.per_byte + exposed_part * self.least_per_byte(),
        }
    }

    fn mesh(&self) -> Line {
        Line {
            latency: self.farthest_latency() + self.peers() * self.message(),
            per_byte: self.greatest(|axis| axis.sharers * axis.mean_hops / axis.capacity),
        }
    }

    /// A single step sends p times as much as one step of a mesh, and saves the other.
    fn single_step_max(&self) -> Bytes {
        let mesh = self.mesh();
        let extra_steps = (self.peers() - 1.0).max(0.5);
        as_limit(mesh.latency / (extra_steps * mesh.per_byte))
    }

    fn mesh_on_each_axis(&self) -> f64 {
        let latency = |axis: &AxisFigures| {
            axis.diameter * axis.latency + (axis.extent - 1) as f64 * axis.message
        };
        self.axes.iter().map(latency).sum()
    }

    fn grouped(&self, are_natural: bool, are_equal: bool, size: usize) -> Line {
        let mesh = self.mesh();
        if are_natural {
            // Their routes are short, and only one partial sum leaves a chip.
            return Line {
                latency: self.farthest_latency() + 2.0 * self.peers().sqrt() * self.message(),
                per_byte: mesh.per_byte / self.greatest(|axis| axis.own_sharers),
            };
        }
        let lost_part = if are_equal { 0.0 } else { 1.0 / size as f64 };
        Line {
            latency: least_latency(self.shape.ranks, self.farthest_latency(), self.message()),
            per_byte: mesh.per_byte * (1.0 + lost_part),
        }
    }

    /// It is `None` if the group has too few axes.
    fn axes(&self) -> Option<Line> {
        /// The axes are seldom loaded quite evenly.
        const UNEVENNESS: f64 = 1.15;
        let latency = |axis: &AxisFigures| {
            if axis.diameter > 1.0 {
                (axis.extent - 1) as f64 * (axis.latency + 2.0 * axis.message)
            } else {
                least_latency(axis.extent, axis.latency, axis.message)
            }
        };
        self.shape.has_several_axes.then(|| Line {
            latency: self.axes.iter().map(latency).sum(),
            per_byte: UNEVENNESS * self.least_per_byte(),
        })
    }

    /// Partners exchange over one link at a time, and on a ring they are far apart.
    fn rdh(&self) -> Line {
        let latency = |axis: &AxisFigures| {
            let steps = f64::from(axis.extent.next_power_of_two().ilog2());
            steps.max(2.0 * axis.diameter - 2.0) * axis.latency + steps * axis.message
        };
        let per_byte = |axis: &AxisFigures| {
            // Only with a power of two do the ranks of a chip pair up first.
            let senders = if self.shape.ranks.is_power_of_two() {
                axis.sharing_groups()
            } else {
                axis.sharers
            };
            senders * axis.diameter.log2().max(1.0) / axis.link_bandwidth
        };
        Line {
            latency: self.axes.iter().map(latency).sum(),
            per_byte: self.greatest(per_byte),
        }
    }

    /// It is `None` where `inter_rdh` cannot serve.
    fn rdh_across_pods(&self) -> Option<Line> {
        let can_serve = !self.shape.is_in_one_pod && self.shape.most_per_node == 1;
        can_serve.then(|| self.rdh())
    }

    fn rdh_max(&self) -> Bytes {
        let rdh = self.rdh();
        if self.shape.ranks < 4 {
            // It takes as many steps as a ring.
            Bytes(0)
        } else if self.is_thrifty(rdh) {
            let overtaken = rdh.overtaken_at([Some(self.ring())]);
            overtaken.max(Bytes(NEURON_RDH_MAX))
        } else {
            rdh.overtaken_at([Some(self.ring()), self.axes(), Some(self.mesh())])
        }
    }

    /// Rotations multiply the messages, which pays once a link is busy for as long as those take.
    fn rotation_min(&self) -> Bytes {
        let messages = self.greatest(|axis| (axis.extent - 1) as f64 * axis.message);
        let axes = self.outer_axes.len() as f64;
        let per_byte = self.greatest(|axis| axis.sharing_groups() / axis.capacity);
        let least_seconds = 0.1 * self.farthest_latency();
        as_limit((axes * axes * messages).max(least_seconds) / per_byte)
    }
}
