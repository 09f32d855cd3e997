//! The picture's drawing of the machine in one step, with an inset if the machine is folded.

use itertools::Itertools;
use kanga_ir::{Rank, topology::Fault};
use kanga_support::figures::{counted, grouped};

use super::{
    canvas::{
        CHUNKS_LEFT, HEADING_BASELINE, LEGEND_BASELINE, LegendEntry, MARGIN, PANEL_HEIGHT,
        PANEL_TOP, legend, text,
    },
    fit::{Room, fit},
};
use crate::view::{
    carrier::{Carrier, Flow},
    scene::{self, Arrows, HEAT_SHADES, Overlay, Panel, Scene},
    shown_band::{ShownBand, fill_without_receiving},
};

/// This leaves room for the labels of the chunks' rows.
const WIDTH: f64 = CHUNKS_LEFT - MARGIN - 56.0;
const CAPTION_HEIGHT: f64 = 16.0;
/// Below this scale, labels would be unreadable and wires too thin, so the style changes.
const FAR_SCALE: f64 = 0.4;

/// `step` counts from 1. It is zero for a band that has no steps.
pub fn draw(scene: &Scene, shown: &ShownBand, step: usize) -> String {
    let mut flows = vec![];
    let mut transfer_count = 0;
    let mut heat: &[u8] = &[];
    if let Some(&index) = shown.traffic.order[..step].last() {
        let traffic = &shown.traffic.distinct_steps[index];
        flows.extend(traffic.flows());
        transfer_count = traffic.transfer_count();
        if let Some(timing) = &shown.timing {
            heat = &timing.distinct_steps[index].heat.wires;
        }
    }
    let first_receiver = flows.first().map(|flow| flow.to);
    let chosen = first_receiver.unwrap_or(shown.collective.groups[0][0]);
    let overlay = Overlay {
        heat,
        fill: &fill_after(shown, scene.ranks, step),
        flows: &flows,
        chosen: Some(chosen),
    };
    let mut panels = vec![scene.overview()];
    panels.extend(scene.inset(chosen));

    let mut heading = format!(
        "Step {} of {}: {}",
        grouped(step as u64),
        grouped(shown.band.steps.len() as u64),
        counted(transfer_count as u64, "transfer")
    );
    let is_crowded = |panel| Arrows::new(panel, &flows, Some(chosen)).are_too_many();
    if panels.iter().any(is_crowded) {
        heading += ", too many to draw all";
    }
    let mut svg = text("heading", MARGIN, HEADING_BASELINE, &heading);

    let noun = scene.tile_noun();
    let ranks_per_tile = panels[0].ranks_per_tile;
    let chosen_tile = format!("{noun} {}", chosen.0 / ranks_per_tile);
    let mut own_arrows = format!("of {chosen_tile}");
    let mut caption_height = 0.0;
    if panels.len() > 1 {
        let caption = format!(
            "A square is a {noun} of {ranks_per_tile} ranks, outlined by its busiest link. \
             The inset is {chosen_tile}."
        );
        svg += &text("note", MARGIN, PANEL_TOP + 4.0, &caption);
        own_arrows += &format!(" or {chosen}");
        caption_height = CAPTION_HEIGHT;
    }
    svg += &draw_panels(scene, &panels, &overlay, caption_height);

    let entries = legend_entries(scene, &flows, &own_arrows, !heat.is_empty());
    svg + &legend(&entries, MARGIN - 6.0..CHUNKS_LEFT, LEGEND_BASELINE).svg
}

fn draw_panels(scene: &Scene, panels: &[Panel], overlay: &Overlay, caption_height: f64) -> String {
    let room = Room {
        width: WIDTH,
        height: PANEL_HEIGHT - caption_height,
    };
    let sizes = panels.iter().map(|panel| panel.size).collect_vec();
    let fitted = fit(&sizes, room);
    let scale = fitted.scale;
    let class = if scale < FAR_SCALE {
        "machine far"
    } else {
        "machine"
    };
    let mut svg = String::new();
    for (panel, corner) in panels.iter().zip(fitted.corners) {
        let x = MARGIN + corner.left;
        let y = PANEL_TOP + caption_height + corner.top;
        let drawing = scene::draw(scene, panel, overlay);
        svg += &format!(
            "<g class=\"{class}\" transform=\"translate({x:.1} {y:.1}) scale({scale:.4})\">\n\
             {drawing}</g>\n"
        );
    }
    svg
}

/// Returns, for each member, the part of all that it receives that has arrived after `step`.
fn fill_after(shown: &ShownBand, ranks: usize, step: usize) -> Vec<Option<f64>> {
    let received_in = |steps: &[usize]| {
        let mut shares = vec![0.0; ranks];
        for &index in steps {
            let in_step = shown.traffic.distinct_steps[index].shares_received(ranks);
            for (total, share) in shares.iter_mut().zip(in_step) {
                *total += share;
            }
        }
        shares
    };
    let so_far = received_in(&shown.traffic.order[..step]);
    let in_all = received_in(&shown.traffic.order);

    let mut fill = vec![None; ranks];
    for &Rank(rank) in shown.collective.groups.iter().flatten() {
        let rank = rank as usize;
        fill[rank] = if in_all[rank] > 0.0 {
            Some(so_far[rank] / in_all[rank])
        } else {
            Some(fill_without_receiving(shown.collective.kind))
        };
    }
    fill
}

fn legend_entries(
    scene: &Scene,
    flows: &[Flow],
    own_arrows: &str,
    has_heat: bool,
) -> Vec<LegendEntry> {
    const ARROW: &str =
        r#"<path class="shafts" d="M6 -4h12"/><path class="heads" d="M24 -4l-7 3v-6z"/>"#;
    const SQUARE: &str = r#"<rect x="10" y="-11" width="14" height="14"/>"#;
    const GAUGE: &str = r#"<path class="gauge" d="M10 3h14v-8h-14z"/>"#;
    const CROSS: &str = r#"<path class="down" stroke-width="2.5" d="M13 -9l10 10m0 -10l-10 10"/>"#;
    const TRIANGLE: &str = r#"<path class="slow" d="M12 -10h12l-6 12z"/>"#;
    const STRIKE: &str = r#"<path class="strike" d="M10 3l14 -14"/>"#;

    let arrow = |classes: String| format!(r#"<g class="{classes}">{ARROW}</g>"#);
    let mut carriers = flows.iter().map(|flow| flow.carrier).dedup().collect_vec();
    if carriers.is_empty() {
        carriers.push(Carrier::Plain);
    }
    let mut entries = vec![];
    for carrier in &carriers {
        entries.push(LegendEntry::new(
            arrow(carrier.classes("arrows")),
            carrier.name(),
        ));
    }
    entries.extend([
        LegendEntry::new(arrow(carriers[0].classes("own")), own_arrows),
        LegendEntry::new(
            format!(r#"<g class="tile">{SQUARE}{GAUGE}</g>"#),
            "received",
        ),
    ]);
    if has_heat {
        let mut ramp = String::new();
        for shade in 1..=HEAT_SHADES {
            let x = 5 * (shade - 1);
            ramp += &format!(r#"<path class="heat{shade}" stroke-width="6" d="M{x} -4h5"/>"#);
        }
        entries.push(LegendEntry::new(ramp, "link load"));
    }

    let faults = scene.topology.map_or(&[][..], |topology| topology.faults());
    if faults
        .iter()
        .any(|fault| matches!(fault, Fault::Down { .. } | Fault::PortDown { .. }))
    {
        entries.push(LegendEntry::new(CROSS, "down"));
    }
    if faults
        .iter()
        .any(|fault| matches!(fault, Fault::Slow { .. }))
    {
        entries.push(LegendEntry::new(TRIANGLE, "slow"));
    }
    if faults
        .iter()
        .any(|fault| matches!(fault, Fault::Absent { .. }))
    {
        let struck = format!(r#"<g class="tile absent">{SQUARE}{STRIKE}</g>"#);
        entries.push(LegendEntry::new(struck, "absent"));
    }
    entries
}
