//! Draws the heat map as a picture, in which each cell has a tooltip.

use super::grid::{Cell, HeatMap, SHADES};
use crate::view::escape;

// These are in pixels.
const CELL: usize = 16;
const MARGIN: usize = 12;
const CHARACTER_WIDTH: usize = 7;
const BASELINE: usize = 12;
const LEGEND_WIDTH: usize = 140;

const TITLE: &str = "Bandwidth of each pair of hosts against a healthy pair";

impl HeatMap {
    pub fn to_svg(&self) -> String {
        let lengths = self.names.iter().map(|name| name.chars().count());
        let start = 2 * MARGIN + CHARACTER_WIDTH * lengths.max().unwrap_or(0);
        let end = start + CELL * self.names.len();
        let width = end + LEGEND_WIDTH;
        let height = end.max(start + CELL * SHADES.len()) + MARGIN;
        let mut svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"picture\" role=\"img\" \
             width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
             font-family=\"monospace\" font-size=\"11\">\n<title>{TITLE}</title>\n\
             <rect width=\"{width}\" height=\"{height}\" fill=\"white\"/>\n"
        );
        let edge = start - MARGIN / 2;
        for (index, name) in self.names.iter().enumerate() {
            let name = escape(name);
            let along = start + CELL * index + BASELINE;
            svg += &format!(
                "<text x=\"{edge}\" y=\"{along}\" text-anchor=\"end\">{name}</text>\n\
                 <text transform=\"translate({along} {edge}) rotate(-90)\">{name}</text>\n"
            );
        }
        for (&[row, column], cell) in &self.cells {
            let state = match cell {
                Cell::Speed(percent) => format!("{percent:.0}%"),
                Cell::Failed | Cell::WrongValues => cell.shade().label.into(),
            };
            let tooltip = format!("{} and {}: {state}", self.names[row], self.names[column]);
            let corner = [start + CELL * column, start + CELL * row];
            svg += &square(corner, cell.shade().colour, &tooltip);
        }
        for (index, shade) in SHADES.iter().enumerate() {
            let top = start + CELL * index;
            svg += &square([end + MARGIN, top], shade.colour, shade.label);
            svg += &format!(
                "<text x=\"{}\" y=\"{}\">{}</text>\n",
                end + 2 * MARGIN + CELL / 2,
                top + BASELINE,
                shade.label
            );
        }
        svg + "</svg>\n"
    }
}

fn square([x, y]: [usize; 2], colour: &str, tooltip: &str) -> String {
    let side = CELL - 1;
    format!(
        "<rect x=\"{x}\" y=\"{y}\" width=\"{side}\" height=\"{side}\" fill=\"{colour}\">\
         <title>{}</title></rect>\n",
        escape(tooltip)
    )
}
