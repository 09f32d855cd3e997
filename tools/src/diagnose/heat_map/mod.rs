//! Draws the speed of each pair of hosts as a square of shades, in text or as SVG.

mod grid;
mod svg;
mod text;

pub use grid::HeatMap;
