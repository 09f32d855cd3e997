//! Draws a panel as SVG. On the page, `assets/panel.js` then changes it from step to step.

use itertools::Itertools;
use kanga_ir::{Rank, Topology, topology::Fault};
use kanga_support::figures::counted;

use super::{
    arrangement::{Hub, WireEnds, WireShape},
    arrows::Arrows,
    captions, faults,
    geometry::{Point, Size, TILE},
    levels::Level,
    machine::Scene,
    panel::Panel,
    wires::Wire,
};
use crate::view::{
    carrier::Flow,
    markup::{escape, shorten},
};

/// `drawing.css` has this many colours for a wire that is in use.
pub const HEAT_SHADES: u8 = 5;
/// The wires of a larger machine get no tooltips, which would take most of its page.
const MAX_WIRES_WITH_TOOLTIPS: usize = 16_384;

/// What one step adds to the drawing. The default is a machine at rest.
#[derive(Default)]
pub struct Overlay<'a> {
    /// The load of each wire, in percent of the busiest link's.
    pub heat: &'a [u8],
    /// How full each rank's tile is, from 0 to 1. A rank that is in no group has `None`.
    pub fill: &'a [Option<f64>],
    pub flows: &'a [Flow],
    pub chosen: Option<Rank>,
}

/// Returns the content of an `svg` element whose view box has the panel's size.
pub fn draw(scene: &Scene, panel: &Panel, overlay: &Overlay) -> String {
    let mut painter = Painter {
        scene,
        panel,
        overlay,
        svg: String::new(),
        fault_marks: String::new(),
    };
    for depth in panel.depths.clone() {
        painter.level(depth);
    }
    for tile in 0..panel.tiles.len() {
        painter.tile(tile);
    }
    let arrows = Arrows::new(panel, overlay.flows, overlay.chosen);
    painter.svg + &arrows.draw() + &painter.fault_marks
}

struct Painter<'a> {
    scene: &'a Scene<'a>,
    panel: &'a Panel,
    overlay: &'a Overlay<'a>,
    svg: String,
    /// These are kept for last, so that nothing covers them.
    fault_marks: String,
}

impl Painter<'_> {
    fn level(&mut self, depth: usize) {
        let level = &self.scene.levels.all[depth];
        let arrangement = &level.arrangement;
        let first_copy = level.copy_of(self.panel.first_rank);
        let mut wire_number = level.first_wire_at(self.panel.first_rank);
        for (copy, &corner) in (first_copy..).zip(&level.copies) {
            if depth > 0 {
                // Nested frames alternate between two shades.
                let shade = (self.panel.depths.end - depth) % 2;
                self.svg += &frame(level, copy, corner, shade);
            }
            let origin = corner + arrangement.origin;
            self.svg += &format!("<g transform=\"translate({origin})\">");
            for shape in &arrangement.wires {
                self.wire(wire_number, shape, origin, arrangement.gap);
                wire_number += 1;
            }
            self.svg.extend(arrangement.hubs.iter().map(hub));
            self.svg += "</g>\n";
        }
    }

    fn wire(&mut self, number: usize, shape: &WireShape, origin: Point, gap: i32) {
        let wire = &self.scene.wires.all[number];
        let percent = self.overlay.heat.get(number).copied().unwrap_or(0);
        let shade = percent.div_ceil(100 / HEAT_SHADES);
        let width = f64::from(gap) / 7.0 * shape.weight;
        let is_cut = wire.link_count == 0 && !wire.faults.is_empty();
        let dashes = if is_cut {
            " stroke-dasharray=\"3 4\""
        } else {
            ""
        };
        self.svg += &format!(
            "<path class=\"wire heat{shade}\" data-wire=\"{number}\" d=\"{}\" \
             stroke-width=\"{width:.1}\"{dashes}>{}</path>",
            shape.path,
            self.tooltip_of_wire(wire)
        );

        let faults = wire.faults.iter().copied().collect_vec();
        self.mark_faults(&faults, origin + shape.anchor, gap);
    }

    /// Draws a cross if one of the faults is a link that is down, and otherwise a triangle.
    fn mark_faults(&mut self, faults: &[usize], centre: Point, gap: i32) {
        let Some(topology) = self.scene.topology else {
            return;
        };
        if faults.is_empty() {
            return;
        }
        // A mark must show even when a large panel is scaled down to fit.
        let longer_side = self.panel.size.width.max(self.panel.size.height);
        let radius = (gap / 4).max(longer_side / 100);
        let corner = centre - Point::new(radius, radius);
        let side = 2 * radius;
        let is_down = |&index: &usize| {
            matches!(
                topology.faults()[index],
                Fault::Down { .. } | Fault::PortDown { .. }
            )
        };
        let attributes = if faults.iter().any(is_down) {
            let thickness = radius / 2;
            format!(
                "class=\"down\" stroke-width=\"{thickness}\" \
                 d=\"M{corner}l{side} {side}m0 -{side}l-{side} {side}\""
            )
        } else {
            format!("class=\"slow\" d=\"M{corner}h{side}l-{radius} {side}z\"")
        };
        let tooltip = tooltip_of_faults(topology, faults);
        self.fault_marks += &format!("<path {attributes}>{tooltip}</path>\n");
    }

    fn tooltip_of_wire(&self, wire: &Wire) -> String {
        if self.scene.wires.all.len() > MAX_WIRES_WITH_TOOLTIPS {
            return String::new();
        }
        let (Some(topology), Some(link)) = (self.scene.topology, wire.first_link) else {
            return "<title>down</title>".into();
        };
        let name = escape(&captions::link(topology, link));
        match u64::from(wire.link_count).saturating_sub(1) {
            0 => format!("<title>{name}, one way</title>"),
            others => format!(
                "<title>{name}, and {}</title>",
                counted(others, "more link")
            ),
        }
    }

    fn tile(&mut self, tile: usize) {
        let ranks = self.panel.ranks_of(tile);
        let corner = self.panel.tiles[tile] - Size::OF_TILE.half();
        let is_absent = |&rank: &u32| {
            let topology = self.scene.topology;
            topology.is_some_and(|topology| topology.is_absent(Rank(rank)))
        };
        let absent_count = ranks.clone().filter(is_absent).count();
        let all_are_absent = absent_count == ranks.len();

        let class = if all_are_absent {
            "tile absent"
        } else {
            "tile"
        };
        self.svg += &format!("<g class=\"{class}\" transform=\"translate({corner})\">");
        if let Some(topology) = self.scene.topology {
            if absent_count > 0 {
                self.svg += &tooltip_of_faults(topology, &faults::absences(topology, &ranks));
            }
            let bottom_right = corner + Point::new(TILE, TILE);
            self.mark_faults(&faults::slow_ports(topology, &ranks), bottom_right, TILE);
        }
        if self.panel.ranks_per_tile > 1 {
            let number = self.scene.levels.outline_wire(tile);
            self.wire(number, &outline_of_tile(), corner, TILE);
        }
        let gauge_height = (self.mean_fill(tile) * f64::from(TILE)).round();
        self.svg += &format!(
            "<rect width=\"{TILE}\" height=\"{TILE}\"/>\
             <path class=\"gauge\" d=\"M0 {TILE}h{TILE}v-{gauge_height}H0z\"/>"
        );
        if all_are_absent {
            self.svg += &format!("<path class=\"strike\" d=\"M0 {TILE}L{TILE} 0\"/>");
        } else if absent_count > 0 {
            // A small struck square in the corner says that only some ranks are absent.
            self.svg += "<path class=\"strike\" d=\"M-5 -5h12v12h-12zM-5 7l12 -12\"/>";
        }
        let number = ranks.start / self.panel.ranks_per_tile;
        self.svg += &format!("<text x=\"16\" y=\"20\">{number}</text></g>\n");
    }

    /// Ranks that are in no group do not count.
    fn mean_fill(&self, tile: usize) -> f64 {
        let mut sum = 0.0;
        let mut members = 0;
        for rank in self.panel.ranks_of(tile) {
            if let Some(Some(fill)) = self.overlay.fill.get(rank as usize) {
                sum += fill;
                members += 1;
            }
        }
        sum / f64::from(members.max(1))
    }
}

fn tooltip_of_faults(topology: &Topology, faults: &[usize]) -> String {
    let text = captions::tooltip_of_faults(topology, faults);
    format!("<title>{}</title>", escape(&text))
}

fn outline_of_tile() -> WireShape {
    let path = format!("M-1 -1H{0}V{0}H-1z", TILE + 1);
    let top_right = Point::new(TILE, 0);
    WireShape::new(WireEnds::pair(0, 0), path, top_right)
}

/// Draws the box around one copy of a level, with a label such as `node 3` if it has a scope.
fn frame(level: &Level, copy: usize, corner: Point, shade: usize) -> String {
    let Point { x, y } = corner;
    let Size { width, height } = level.arrangement.size;
    let gap = level.arrangement.gap;
    let rounding = gap / 4;
    let mut svg = format!(
        "<rect class=\"frame shade{shade}\" x=\"{x}\" y=\"{y}\" \
         width=\"{width}\" height=\"{height}\" rx=\"{rounding}\"/>"
    );
    if let Some(scope) = level.scope {
        let left = x + gap / 2;
        let baseline = y + gap * 3 / 5;
        let font_size = level.arrangement.label_height();
        svg += &format!(
            "<text class=\"label\" x=\"{left}\" y=\"{baseline}\" font-size=\"{font_size}\">\
             {scope} {copy}</text>"
        );
    }
    svg
}

fn hub(hub: &Hub) -> String {
    let Point { x, y } = hub.corner;
    let Size { width, height } = hub.size;
    let rounding = width.min(height) / 2;
    let font_size = (height * 3 / 4).max(1);
    // A character takes at most about two thirds of the font's size.
    let room_for_characters = width * 3 / (2 * font_size);
    let name = escape(&shorten(&hub.name, room_for_characters as usize));
    let middle = x + width / 2;
    let baseline = y + height * 3 / 4;
    format!(
        "<rect class=\"hub\" x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" \
         rx=\"{rounding}\"/>\
         <text class=\"hub-name\" x=\"{middle}\" y=\"{baseline}\" font-size=\"{font_size}\">\
         {name}</text>"
    )
}
