//! The textbook time of each algorithm on one group.
//!
//! Each is a straight line in the size, as in Hockney's α-β model. It is the time of a reduce-scatter,
//! unless its name says otherwise.

use kanga_ir::units::Bytes;

use super::{
    figures::AxisFigures,
    groups::{Grouping, StepCost},
};
use crate::shape::Shape;

/// A later algorithm takes over once it is at most this factor slower.
const NEARLY: f64 = 1.1;

#[derive(Clone, Copy)]
pub struct Line {
    pub latency: f64,
    pub per_byte: f64,
}

impl Line {
    /// Returns the size from which one of the `later` algorithms is nearly as fast, and stays so.
    pub fn overtaken_at(self, later: impl IntoIterator<Item = Option<Line>>) -> f64 {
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
        sizes.fold(f64::INFINITY, f64::min)
    }
}

/// Limits are powers of two. So they read well, and often coincide, which saves bands.
pub fn as_limit(bytes: f64) -> Bytes {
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
pub struct Model<'m, 'a> {
    axes: &'m [AxisFigures<'a>],
    /// These are the axes whose bandwidth counts. A chip's own links count only if there are no others.
    outer_axes: &'m [AxisFigures<'a>],
    shape: &'m Shape,
}

impl<'m, 'a> Model<'m, 'a> {
    pub fn new(axes: &'m [AxisFigures<'a>], shape: &'m Shape) -> Self {
        let first_outer = axes.iter().position(|axis| !axis.is_on_chip());
        Model {
            axes,
            outer_axes: &axes[first_outer.unwrap_or(0)..],
            shape,
        }
    }

    pub fn ranks(&self) -> usize {
        self.shape.ranks
    }

    pub fn hop_latency(&self) -> f64 {
        self.greatest(|axis| axis.latency)
    }

    pub fn farthest_hop(&self) -> StepCost {
        StepCost {
            latency: self.farthest_latency(),
            message: self.message(),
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

    pub fn is_thrifty(&self, line: Line) -> bool {
        line.per_byte <= NEARLY * self.least_per_byte()
    }

    pub fn ring(&self) -> Line {
        let channels = self.outer_axes.iter();
        let channels: f64 = channels.map(|it| it.capacity / it.link_bandwidth).sum();
        let hop = self.greatest(|axis| axis.fewest_hops * axis.latency);
        // A torus that lacks a chip has few cycles that share no link.
        let sites: usize = self.outer_axes.iter().map(|axis| axis.extent).product();
        let has_holes = self.outer_axes.len() > 1 && self.shape.chips < sites;
        let detour = if has_holes && self.has_only_direct_links() {
            2.0
        } else {
            self.greatest(|axis| axis.fewest_hops)
        };
        Line {
            latency: self.peers() * (hop + channels * self.message()),
            per_byte: detour * self.least_per_byte(),
        }
    }

    /// A sliced chain takes a + b + 2√(ab). This line touches that where b is four times a.
    ///
    /// It is `None` for a chain that would need more slices than a schedule can afford.
    pub fn chain(&self) -> Option<Line> {
        const LONGEST_CHAIN: usize = 512;
        let ring = self.ring();
        (self.ranks() <= LONGEST_CHAIN).then_some(Line {
            latency: 3.0 * ring.latency,
            per_byte: 1.5 * ring.per_byte,
        })
    }

    /// Returns the line of a scatter from the root, followed by an all-gather. On a switch the two use
    /// different ports, so slices overlap them.
    pub fn after_scatter(&self, gather: Line) -> Line {
        let is_overlapped = self.outer_axes.iter().all(|axis| axis.mean_hops <= 1.0);
        let exposed_part = if is_overlapped { 0.25 } else { 1.0 };
        Line {
            latency: 2.0 * gather.latency,
            per_byte: gather.per_byte + exposed_part * self.least_per_byte(),
        }
    }

    pub fn mesh(&self) -> Line {
        Line {
            latency: self.farthest_latency() + self.peers() * self.message(),
            per_byte: self.greatest(|axis| axis.sharers * axis.mean_hops / axis.capacity),
        }
    }

    pub fn mesh_from_root(&self) -> Line {
        Line {
            per_byte: self.least_per_byte() * self.remote_ranks(),
            ..self.mesh()
        }
    }

    /// A single step sends p times as much as one step of a mesh, and saves the other.
    pub fn single_step_max(&self) -> Bytes {
        let mesh = self.mesh();
        let extra_steps = (self.peers() - 1.0).max(0.5);
        as_limit(mesh.latency / (extra_steps * mesh.per_byte))
    }

    pub fn mesh_on_each_axis(&self) -> f64 {
        let latency = |axis: &AxisFigures| {
            axis.diameter * axis.latency + (axis.extent - 1) as f64 * axis.message
        };
        self.axes.iter().map(latency).sum()
    }

    pub fn grouped(&self, grouping: &Grouping) -> Line {
        let mesh = self.mesh();
        if grouping.is_natural {
            // Their routes are short, and only one partial sum leaves a chip.
            return Line {
                latency: self.farthest_latency() + 2.0 * self.peers().sqrt() * self.message(),
                per_byte: mesh.per_byte / self.greatest(|axis| axis.own_sharers).sqrt(),
            };
        }
        let lost_part = if grouping.is_even {
            0.0
        } else {
            1.0 / grouping.size as f64
        };
        Line {
            latency: self.farthest_hop().in_levels(self.shape.ranks),
            per_byte: mesh.per_byte * (1.0 + lost_part),
        }
    }

    /// It is `None` if the group has too few axes.
    pub fn axes(&self) -> Option<Line> {
        /// The axes are seldom loaded quite evenly.
        const UNEVENNESS: f64 = 1.15;
        let latency = |axis: &AxisFigures| {
            if axis.diameter > 1.0 {
                (axis.extent - 1) as f64 * (axis.latency + 2.0 * axis.message)
            } else {
                let AxisFigures {
                    latency, message, ..
                } = *axis;
                StepCost { latency, message }.in_levels(axis.extent)
            }
        };
        self.shape.has_several_axes.then(|| Line {
            latency: self.axes.iter().map(latency).sum(),
            per_byte: UNEVENNESS * self.least_per_byte(),
        })
    }

    /// Partners exchange over one link at a time, and on a ring they are far apart.
    pub fn rdh(&self) -> Line {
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

    pub fn can_have_inter_rdh(&self) -> bool {
        !self.shape.is_in_one_pod && self.shape.most_per_node == 1
    }

    /// Rotations multiply the messages, which pays once a link is busy for as long as those take.
    pub fn rotation_min(&self) -> Bytes {
        let messages = self.greatest(|axis| (axis.extent - 1) as f64 * axis.message);
        let axes = self.outer_axes.len() as f64;
        let per_byte = self.greatest(|axis| axis.sharing_groups() / axis.capacity);
        let least_seconds = 0.025 * self.farthest_latency();
        as_limit((axes * axes * messages).max(least_seconds) / per_byte)
    }
}
