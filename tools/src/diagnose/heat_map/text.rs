//! Draws the heat map for a terminal.

use itertools::Itertools;

use super::grid::{HeatMap, SHADES};

/// More hosts than this do not fit across a terminal.
const MOST_ROWS: usize = 32;

impl HeatMap {
    pub(in crate::diagnose) fn to_text(&self) -> String {
        let rows = self.most_troubled_rows(MOST_ROWS);
        let mut lines = vec![
            "Each pair's bandwidth against a healthy one, in its worst benchmark. \
             A blank pair never ran."
                .to_owned(),
        ];
        if rows.len() < self.names.len() {
            lines.push(format!(
                "These are the {} of {} hosts with most trouble. --heat-map FILE.svg draws all.",
                rows.len(),
                self.names.len()
            ));
        }
        let widths = rows.iter().map(|&row| self.names[row].chars().count());
        let width = widths.max().unwrap_or(0);
        let numbers = (1..=rows.len()).map(|it| format!("{it:>2}")).join(" ");
        lines.push(format!("\n  {:width$}    {numbers}", ""));
        for (&row, number) in rows.iter().zip(1..) {
            let mark = |&column: &usize| match self.cells.get(&[row, column]) {
                Some(cell) => cell.shade().mark,
                None => "  ",
            };
            let marks = rows.iter().map(mark).join(" ");
            let line = format!("  {:width$} {number:>2} {marks}", self.names[row]);
            lines.push(line.trim_end().into());
        }
        let mut legend = SHADES.iter().map(|it| format!("{} {}", it.mark, it.label));
        lines.push(format!("\n  {}\n", legend.join("  ")));
        lines.join("\n")
    }
}
