//! The rows that give the time of one band, and the reasons for it.

use kanga_ir::{Order, Protocol};
use kanga_support::figures::{amount, counted, rate};

use super::{excess_over_bound, microseconds_in_words, time_in_words};
use crate::{
    explain::report::{Alternative, BandReport, CollectiveReport},
    select::is_faster,
};

/// Each row has a label and a text.
#[derive(Default)]
struct Rows(Vec<Vec<String>>);

impl Rows {
    fn add(&mut self, label: &str, text: impl Into<String>) {
        self.0.push(vec![label.into(), text.into()]);
    }
}

pub(super) fn band_rows(collective: &CollectiveReport, band: &BandReport) -> Vec<Vec<String>> {
    let mut rows = Rows::default();
    rows.add("time", time_in_words(band.time));
    if let Some(counts) = &collective.counts {
        rows.add("counts", counts);
    }
    if let Some(bandwidth) = band.bus_bandwidth {
        rows.add("bus bandwidth", rate(bandwidth));
    }
    add_bound(&mut rows, band);
    add_nccl(&mut rows, band);
    match &band.default {
        Some(default) => rows.add("by default", compare_with_default(band, default)),
        None => rows.add("why", &band.why),
    }
    add_schedule(&mut rows, band);
    if let Some(wide) = &collective.partial_sums {
        let dtype = collective.dtype;
        let text = format!("travel as {wide}, and inputs and results as {dtype}");
        rows.add("partial sums", text);
    }
    add_prices_of_promises(&mut rows, collective.order, band);
    add_alternatives(&mut rows, band);
    rows.0
}

fn add_bound(rows: &mut Rows, band: &BandReport) {
    let excess = excess_over_bound(band.time.time_us, band.bound_us);
    let (Some(reason), Some(excess)) = (&band.bound_set_by, excess) else {
        return rows.add("bound", "Nothing needs to move.");
    };
    let bound = microseconds_in_words(band.bound_us);
    let verdict = match excess {
        ..0.5 => "This one reaches that.".into(),
        ..100.0 => format!("This one is {excess:.0}% slower."),
        _ => format!("This one takes {:.1} times as long.", 1.0 + excess / 100.0),
    };
    rows.add("bound", format!("No schedule can beat {bound}. {verdict}"));
    rows.add("", reason);
    rows.add("", &band.bound_assumes);
}

fn compare_with_default(band: &BandReport, default: &Alternative) -> String {
    /// Any less would be written as 1.00.
    const SMALLEST_SHOWN_RATIO: f64 = 1.005;

    let own_us = band.time.time_us;
    let verdict = if own_us * SMALLEST_SHOWN_RATIO < default.time_us {
        format!("This one is {:.2} times as fast.", default.time_us / own_us)
    } else if default.time_us * SMALLEST_SHOWN_RATIO < own_us && default.time_us > 0.0 {
        format!(
            "This one takes {:.2} times as long.",
            own_us / default.time_us
        )
    } else {
        "This one takes as long.".into()
    };
    let time = microseconds_in_words(default.time_us);
    format!(
        "kanga would choose {}, which takes {time}. {verdict}",
        default.algorithm
    )
}

fn add_nccl(rows: &mut Rows, band: &BandReport) {
    /// The two predictions are not exact enough to tell times apart that are closer than this.
    const NOTICEABLE_RATIO: f64 = 1.1;

    let Some(nccl) = &band.nccl else {
        return;
    };
    let expectation = format!(
        "NCCL is expected to pick {} with protocol {}, and to take {}.",
        nccl.algorithm,
        nccl.protocol,
        microseconds_in_words(nccl.time_us)
    );
    let speedup = nccl.time_us / band.time.time_us;
    let verdict = if speedup > NOTICEABLE_RATIO {
        format!("This schedule should be {speedup:.1} times as fast.")
    } else if speedup < 1.0 / NOTICEABLE_RATIO {
        let ratio = 1.0 / speedup;
        format!("This schedule gains nothing: it takes {ratio:.1} times as long.")
    } else {
        "This schedule is about as fast, so there is little to gain.".into()
    };
    rows.add("stock NCCL", expectation);
    rows.add("", verdict);
}

fn add_schedule(rows: &mut Rows, band: &BandReport) {
    for (number, stage) in (1..).zip(&band.stages) {
        let text = format!(
            "{} {} by {}, on {}: {}, {} if alone",
            stage.collective,
            stage.place,
            stage.algorithm,
            stage.size,
            counted(stage.steps as u64, "step"),
            microseconds_in_words(stage.time_us)
        );
        rows.add(&format!("stage {number}"), text);
    }
    if !band.derivation.is_empty() {
        let mut text = band.derivation.join(" → ");
        if band.tracks > 1 {
            text += &format!("; {} rotations run at once", band.tracks);
        }
        rows.add("derivation", text);
    }
    let mut counts = vec![counted(band.steps as u64, "step")];
    if let (Some(channels), Some(slices)) = (band.channels, band.slices) {
        counts.push(counted(channels as u64, "channel"));
        counts.push(counted(slices as u64, "slice"));
    } else {
        counts.push(counted(band.chunks, "chunk"));
    }
    counts.push(counted(band.instructions, "instruction"));
    if band.protocol != Protocol::Simple {
        counts.push(format!("protocol {}", band.protocol));
    }
    rows.add("schedule", counts.join(", "));
    match band.launches {
        None => {}
        Some(1) => rows.add("launches", "1 kernel on each rank"),
        Some(launches) => {
            let text = format!("{launches} kernels and groups of messages on each rank");
            rows.add("launches", text);
        }
    }
    for axis in &band.pod_axes_with_messages {
        let text = format!(
            "This back end cannot write directly over the axis {axis}. The time is that of messages."
        );
        rows.add("", text);
    }
    rows.add("sent per rank", amount(band.bytes_per_rank));
    if let Some(busiest) = &band.busiest_link {
        let part = part_of_time(band, busiest.busy_us);
        rows.add(
            "busiest link",
            format!("{}, busy {part} of the time", busiest.link),
        );
    }
}

fn add_prices_of_promises(rows: &mut Rows, order: Order, band: &BandReport) {
    let describe = |free: &Alternative, condition: &str| {
        let price = if is_faster(free.time_us, band.time.time_us) {
            format!("costs {:.2}×", band.time.time_us / free.time_us)
        } else {
            "costs nothing".into()
        };
        let time = microseconds_in_words(free.time_us);
        format!("{price}: {condition}, {} would take {time}", free.algorithm)
    };
    if let Some(free) = &band.any_order {
        rows.add(&format!("{order} order"), describe(free, "in any order"));
    }
    if let Some(free) = &band.no_accumulator {
        rows.add("accumulator", describe(free, "without `accumulate`"));
    }
}

fn add_alternatives(rows: &mut Rows, band: &BandReport) {
    let cheapest = &band.cheapest;
    if cheapest.saves_us > 0.0 {
        let saved = microseconds_in_words(cheapest.saves_us);
        let part = part_of_time(band, cheapest.saves_us);
        let mut text = format!("{} would save {saved} ({part})", cheapest.algorithm);
        if cheapest.needs_select_cost {
            text += ", with `select = cost`";
        }
        rows.add("cheapest legal", text);
    } else if cheapest.searched {
        rows.add("cheapest legal", "this one");
    } else {
        let text = "None below is faster. `select = cost` searches further, and may find better.";
        rows.add("cheapest legal", text);
    }

    if let Some(cliff) = &band.cliff {
        let text = format!(
            "at {}, `{}` gives {}, {:.1}× faster",
            cliff.size, cliff.setting, cliff.gives, cliff.times_faster
        );
        rows.add("cliff", text);
    }
}

fn part_of_time(band: &BandReport, part_us: f64) -> String {
    if band.time.time_us > 0.0 {
        format!("{:.0}%", 100.0 * part_us / band.time.time_us)
    } else {
        "all".into()
    }
}
