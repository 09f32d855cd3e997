//! Draws a sweep as SVG: a bar for each row, with a part for each collective.

use itertools::Itertools;
use kanga_support::figures::grouped;

use super::rows::{Job, Sweep};
use crate::view::markup::{duration, escape, shorten};

/// A longer sweep keeps only its fastest rows.
const MAX_BARS: usize = 200;
const MAX_LABEL_CHARACTERS: usize = 90;
const MAX_NAME_CHARACTERS: usize = 32;
const MAX_REASON_CHARACTERS: usize = 88;

const MARGIN: f64 = 24.0;
const LINE_HEIGHT: f64 = 20.0;
const BAR_HEIGHT: f64 = 14.0;
const LONGEST_BAR: f64 = 520.0;
/// The total of the longest bar needs this much room behind it.
const TOTAL_WIDTH: f64 = 130.0;
const GAP: f64 = 8.0;
/// All text is set in a font whose characters have about this width.
const CHARACTER_WIDTH: f64 = 7.3;

/// These are the colours of Okabe and Ito, which stay apart for every kind of colour vision.
const COLOURS: [&str; 8] = [
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#999999",
];
const STYLE: &str = "\
text { font: 12px ui-monospace, Menlo, Consolas, monospace; fill: #1c2330 } \
.card { fill: #ffffff } .strong { font-weight: bold } .note { fill: #5a6475 } \
@media (prefers-color-scheme: dark) { \
text { fill: #e6eaf0 } .card { fill: #11151c } .note { fill: #9aa5b5 } }";

pub fn draw(sweep: &Sweep) -> String {
    let shown = shown_rows(sweep);
    let label_of = |index: usize| {
        let settings = sweep.settings_in_words(&sweep.rows[index]);
        shorten(&settings, MAX_LABEL_CHARACTERS)
    };
    let label_widths = shown.iter().map(|&index| text_width(&label_of(index)));
    let bars_left = MARGIN + label_widths.fold(0.0, f64::max) + GAP;
    let totals = shown
        .iter()
        .filter_map(|&index| sweep.rows[index].job.as_ref().ok());
    let mut canvas = Canvas {
        svg: String::new(),
        baseline: MARGIN,
        width: bars_left + LONGEST_BAR + TOTAL_WIDTH + MARGIN,
        bars_left,
        longest_us: totals.map(|job| job.total_us).fold(0.0, f64::max),
    };

    let title = "Predicted time of the collectives in one step of the job";
    canvas.next_line();
    canvas.text("strong", MARGIN, title);
    if shown.len() < sweep.rows.len() {
        let all = grouped(sweep.rows.len() as u64);
        canvas.next_line();
        canvas.text(
            "note",
            MARGIN,
            &format!("These are the fastest {MAX_BARS} of {all} rows."),
        );
    }
    canvas.legend(&sweep.collective_names());
    canvas.baseline += GAP;

    let best_index = sweep.best().map(|(index, _)| index);
    for index in shown {
        let is_best = best_index == Some(index);
        canvas.next_line();
        canvas.text(
            if is_best { "strong" } else { "label" },
            MARGIN,
            &label_of(index),
        );
        match &sweep.rows[index].job {
            Ok(job) => canvas.bar(job, is_best),
            Err(reason) => {
                let reason = shorten(&format!("not legal: {reason}"), MAX_REASON_CHARACTERS);
                canvas.text("note", bars_left, &reason);
            }
        }
    }
    canvas.into_document(title)
}

/// Returns the indices of the rows that get a line, in rising order.
fn shown_rows(sweep: &Sweep) -> Vec<usize> {
    let total_us = |index: &usize| match &sweep.rows[*index].job {
        Ok(job) => job.total_us,
        Err(_) => f64::INFINITY,
    };
    let fastest_first = (0..sweep.rows.len()).sorted_by(|a, b| total_us(a).total_cmp(&total_us(b)));
    fastest_first.take(MAX_BARS).sorted().collect()
}

fn text_width(text: &str) -> f64 {
    CHARACTER_WIDTH * text.chars().count() as f64
}

/// The chart is drawn line by line, from the top down.
struct Canvas {
    svg: String,
    baseline: f64,
    width: f64,
    bars_left: f64,
    longest_us: f64,
}

impl Canvas {
    fn next_line(&mut self) {
        self.baseline += LINE_HEIGHT;
        self.svg.push('\n');
    }

    fn text(&mut self, class: &str, x: f64, content: &str) {
        let y = self.baseline;
        let content = escape(content);
        self.svg += &format!(r#"<text class="{class}" x="{x:.1}" y="{y}">{content}</text>"#);
    }

    /// Draws a piece of the current line in the colour of the collective with this index.
    fn piece(&mut self, collective: usize, x: f64, width: f64, tooltip: &str) {
        const DEPTH_BELOW_BASELINE: f64 = 3.0;
        let y = self.baseline + DEPTH_BELOW_BASELINE - BAR_HEIGHT;
        let colour = COLOURS[collective % COLOURS.len()];
        let tooltip = escape(tooltip);
        self.svg += &format!(
            r#"<rect x="{x:.1}" y="{y}" width="{width:.1}" height="{BAR_HEIGHT}" fill="{colour}">"#
        );
        self.svg += &format!("<title>{tooltip}</title></rect>");
    }

    fn legend(&mut self, names: &[&str]) {
        let mut x = MARGIN;
        self.next_line();
        for (index, name) in names.iter().enumerate() {
            let shown_name = shorten(name, MAX_NAME_CHARACTERS);
            let width = BAR_HEIGHT + GAP + text_width(&shown_name);
            if x + width > self.width - MARGIN {
                self.next_line();
                x = MARGIN;
            }
            self.piece(index, x, BAR_HEIGHT, name);
            self.text("note", x + BAR_HEIGHT + GAP / 2.0, &shown_name);
            x += width + GAP;
        }
    }

    fn bar(&mut self, job: &Job, is_best: bool) {
        let mut x = self.bars_left;
        for (index, price) in job.collectives.iter().enumerate() {
            if price.total_us() > 0.0 {
                let width = LONGEST_BAR * price.total_us() / self.longest_us;
                let time = duration(price.total_us() / 1e6);
                self.piece(
                    index,
                    x,
                    width,
                    &format!("{}: {time} by {}", price.name, price.chosen),
                );
                x += width;
            }
        }
        let total = duration(job.total_us / 1e6);
        if is_best {
            self.text("strong", x + GAP, &format!("{total}, best"));
        } else {
            self.text("label", x + GAP, &total);
        }
    }

    /// The command recognises its own pictures by the start of the first tag.
    fn into_document(self, title: &str) -> String {
        let width = self.width.ceil();
        let height = self.baseline + MARGIN;
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"picture\" role=\"img\" \
             width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\">\n\
             <title>{title}</title>\n\
             <style>{STYLE}</style>\n\
             <rect class=\"card\" width=\"{width}\" height=\"{height}\"/>{}\n\
             </svg>\n",
            self.svg
        )
    }
}
