//! An explanation as text for people. It gives the answer first, and then the reasons.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use kanga_ir::{Order, Protocol, describe_band, topology::Scope};
use kanga_support::figures::{amount, counted, duration, grouped, rate, table};

use super::report::{
    Alternative, AxisReport, BandReport, Candidate, CollectiveReport, Explanation, JobReport,
    MachineReport, Time,
};
use crate::{LayoutAxis, select::is_faster};

pub struct Text<'e> {
    explanation: &'e Explanation,
    shows_all: bool,
}

impl Explanation {
    /// With `shows_all`, the text also has Neuron's labels and the algorithms that cannot apply.
    pub fn text(&self, shows_all: bool) -> Text<'_> {
        Text {
            explanation: self,
            shows_all,
        }
    }
}

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.text(false).fmt(f)
    }
}

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Explanation {
            ranks,
            job,
            machine,
            layout,
            collectives,
        } = self.explanation;
        if collectives.is_empty() {
            write_machine(f, *ranks, machine)?;
            return write_layout(f, layout);
        }
        match job {
            Some(job) => write_job(f, job)?,
            None => write_summary(f, collectives)?,
        }
        writeln!(f)?;
        write_machine(f, *ranks, machine)?;
        write_layout(f, layout)?;
        for collective in collectives {
            writeln!(
                f,
                "\ncollective {}: {}",
                collective.name, collective.headline
            )?;
            for (sizes, band) in bands_with_sizes(collective) {
                match sizes {
                    Some(sizes) => {
                        writeln!(f, "\n  {sizes}: {}, priced at {}", band.label, band.size)?
                    }
                    None => writeln!(f, "\n  at {}: {}", band.size, band.label)?,
                }
                write_table(f, 4, &band_rows(collective, band), &[])?;
                writeln!(f)?;
                self.write_candidates(f, band)?;
            }
        }
        self.write_footer(f)
    }
}

impl Text<'_> {
    fn write_candidates(&self, f: &mut Formatter, band: &BandReport) -> fmt::Result {
        let heading = [
            "algorithm",
            "id",
            "pattern",
            "metaring",
            "steps",
            "time",
            "verdict",
        ];
        let mut rows = vec![heading.map(String::from).to_vec()];
        if band.default.is_some() {
            rows.push(stored_band_row(band));
        }
        for candidate in &band.candidates {
            if self.shows_all || candidate.could_apply {
                rows.push(candidate_row(candidate, band));
            }
        }
        if self.shows_all {
            return write_table(f, 4, &rows, &[1, 4, 5]);
        }
        let neurons_labels = 1..4;
        for row in &mut rows {
            row.drain(neurons_labels.clone());
        }
        write_table(f, 4, &rows, &[1, 2])
    }

    fn write_footer(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "\nAll times are predicted.")?;
        let bands = self.explanation.collectives.iter().flat_map(|it| &it.bands);
        let mut times = bands.flat_map(|it| &it.candidates).filter_map(|it| it.time);
        if times.any(|time| time.estimated) {
            write!(
                f,
                " A ~ marks an estimate, for a schedule that is too large to price exactly."
            )?;
        }
        if !self.shows_all {
            write!(
                f,
                "\n`kanga explain --all` also lists the algorithms that cannot apply, and why."
            )?;
        }
        writeln!(f)
    }
}

/// Returns each band with the sizes that it serves in words, or with `None` if it is the only one.
fn bands_with_sizes(collective: &CollectiveReport) -> Vec<(Option<String>, &BandReport)> {
    let mut bands = vec![];
    let mut above = None;
    for band in &collective.bands {
        let has_others = collective.bands.len() > 1;
        bands.push((
            has_others.then(|| describe_band(above, band.max_bytes)),
            band,
        ));
        above = band.max_bytes;
    }
    bands
}

fn write_summary(f: &mut Formatter, collectives: &[CollectiveReport]) -> fmt::Result {
    let heading = ["collective", "size", "algorithm", "time", "over the bound"];
    let mut rows = vec![heading.map(String::from).to_vec()];
    let mut bands = collectives.iter().flat_map(|it| &it.bands);
    if bands.clone().any(|band| band.default.is_some()) {
        rows[0].push("by default".into());
    }
    if bands.any(|band| band.nccl.is_some()) {
        rows[0].push("stock NCCL".into());
    }
    for collective in collectives {
        for band in &collective.bands {
            let mut row = vec![
                collective.name.clone(),
                band.size.to_string(),
                band.label.clone(),
                time_in_words(band.time),
                excess_in_words(band.time.time_us, band.bound_us),
            ];
            if let Some(Alternative { algorithm, time_us }) = &band.default {
                row.push(format!("{algorithm}, {}", microseconds_in_words(*time_us)));
            }
            if let Some(nccl) = &band.nccl {
                row.push(microseconds_in_words(nccl.time_us));
            }
            rows.push(row);
        }
    }
    write_table(f, 0, &rows, &[1, 3, 4, 5, 6])
}

fn write_job(f: &mut Formatter, job: &JobReport) -> fmt::Result {
    let heading = [
        "collective",
        "size",
        "algorithm",
        "calls",
        "one call",
        "time",
        "share",
        "over the bound",
    ];
    let mut rows = vec![heading.map(String::from).to_vec()];
    if job.nccl_us.is_some() {
        rows[0].extend(["stock NCCL".into(), "against NCCL".into()]);
    }
    let mut total = Time {
        time_us: job.total_us,
        estimated: false,
    };
    for entry in &job.collectives {
        let price = &entry.price;
        let all_calls = Time {
            time_us: price.total_us(),
            ..price.time
        };
        total.estimated |= price.time.estimated;
        let mut row = vec![
            price.name.clone(),
            price.size.to_string(),
            price.chosen.to_string(),
            grouped(price.calls.into()),
            time_in_words(price.time),
            time_in_words(all_calls),
            format!("{:.0}%", entry.percent_of_total),
            excess_in_words(price.time.time_us, entry.bound_us),
        ];
        if let Some(nccl_us) = entry.nccl_us {
            row.extend(nccl_cells(all_calls, f64::from(price.calls) * nccl_us));
        }
        rows.push(row);
    }

    let calls = job.collectives.iter().map(|it| u64::from(it.price.calls));
    let mut row = vec![
        "total".into(),
        String::new(),
        String::new(),
        grouped(calls.sum()),
        String::new(),
        time_in_words(total),
        String::new(),
        excess_in_words(job.total_us, job.bound_us),
    ];
    if let Some(nccl_us) = job.nccl_us {
        row.extend(nccl_cells(total, nccl_us));
    }
    rows.push(row);
    write_table(f, 0, &rows, &[1, 3, 4, 5, 6, 7, 8, 9])?;
    writeln!(
        f,
        "The total is that of one step of the job, if no calls overlap."
    )
}

/// Returns NCCL's time, and by how many percent the schedule's is longer or shorter.
fn nccl_cells(time: Time, nccl_us: f64) -> [String; 2] {
    let percent = (100.0 * (time.time_us / nccl_us - 1.0)).round();
    let distance = if percent.is_normal() {
        format!("{percent:+}%")
    } else {
        "0%".into()
    };
    [microseconds_in_words(nccl_us), distance]
}

/// Returns by how many percent a time is longer than its bound, unless the bound is zero.
fn excess_over_bound(time_us: f64, bound_us: f64) -> Option<f64> {
    let excess = 100.0 * (time_us / bound_us - 1.0);
    (bound_us > 0.0).then_some(excess.max(0.0))
}

fn excess_in_words(time_us: f64, bound_us: f64) -> String {
    match excess_over_bound(time_us, bound_us) {
        Some(percent) => format!("{percent:.0}%"),
        None => String::new(),
    }
}

fn write_machine(f: &mut Formatter, ranks: u32, machine: &MachineReport) -> fmt::Result {
    let mut counts = vec![counted(ranks.into(), "rank")];
    if machine.chips < ranks {
        counts.push(counted(machine.chips.into(), "chip"));
    }
    counts.push(counted(machine.nodes.into(), "node"));
    if machine.absent > 0 {
        counts.push(counted(machine.absent.into(), "rank") + " absent");
    }
    if machine.startup_us > 0.0 {
        counts.push(microseconds_in_words(machine.startup_us) + " to start a call");
    }
    if machine.launch_us > 0.0 {
        counts.push(format!(
            "at least {} a call",
            microseconds_in_words(machine.launch_us)
        ));
    }
    writeln!(f, "topology {}: {}", machine.name, counts.join(", "))?;
    write_table(f, 2, &machine.axes.iter().map(axis_row).collect_vec(), &[])?;

    let mut totals = vec![];
    if machine.chip_bandwidth > 0.0 {
        totals.push(rate(machine.chip_bandwidth) + " out of a chip to its node");
    }
    if machine.node_bandwidth > 0.0 {
        totals.push(rate(machine.node_bandwidth) + " out of a node");
    }
    if !totals.is_empty() {
        writeln!(f, "  {}", totals.join(", "))?;
    }
    for fault in &machine.faults {
        writeln!(f, "  {fault}")?;
    }
    Ok(())
}

fn write_layout(f: &mut Formatter, layout: &[LayoutAxis]) -> fmt::Result {
    if layout.is_empty() {
        return Ok(());
    }
    let mut sizes = layout
        .iter()
        .map(|axis| format!("{} = {}", axis.name, axis.size));
    writeln!(f, "layout: {}", sizes.join(", "))?;
    for axis in layout.iter().filter(|axis| !axis.dropped.is_empty()) {
        let replicas = counted(axis.dropped.len() as u64, "replica");
        let numbers = axis.dropped.iter().join(", ");
        writeln!(
            f,
            "  dropped for an absent rank: {replicas}, at {} = {numbers}",
            axis.name
        )?;
    }
    Ok(())
}

fn axis_row(axis: &AxisReport) -> Vec<String> {
    let unit = if axis.wiring == "spine" {
        "an uplink"
    } else if axis.shares_ports {
        "a port"
    } else if axis.scope == Scope::Chip {
        "a rank"
    } else {
        "a chip"
    };
    vec![
        axis.scope.to_string(),
        axis.name.clone(),
        format!("{}({})", axis.wiring, axis.size),
        format!("{} {unit}", rate(axis.bandwidth)),
        microseconds_in_words(axis.latency_us),
        axis.remarks.join(", "),
    ]
}

/// Each row has a label and a text.
#[derive(Default)]
struct Rows(Vec<Vec<String>>);

impl Rows {
    fn add(&mut self, label: &str, text: impl Into<String>) {
        self.0.push(vec![label.into(), text.into()]);
    }
}

fn band_rows(collective: &CollectiveReport, band: &BandReport) -> Vec<Vec<String>> {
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

fn candidate_row(candidate: &Candidate, band: &BandReport) -> Vec<String> {
    fn cell(value: Option<impl Display>) -> String {
        value.map_or(String::new(), |value| value.to_string())
    }
    let verdict = match &candidate.reason {
        Some(reason) if candidate.legal => format!("passed over: {reason}"),
        Some(reason) => format!("no: {reason}"),
        None if candidate.algorithm != band.chosen => "legal".into(),
        None if band.default.is_some() => "the default".into(),
        None => "CHOSEN".into(),
    };
    vec![
        candidate.algorithm.to_string(),
        cell(candidate.id),
        cell(candidate.pattern),
        cell(candidate.metaring),
        cell(candidate.steps),
        cell(candidate.time.map(time_in_words)),
        verdict,
    ]
}

/// Such a band has none of Neuron's three labels.
fn stored_band_row(band: &BandReport) -> Vec<String> {
    let mut row = vec![String::new(); 4];
    row[0].clone_from(&band.label);
    row.extend([
        band.steps.to_string(),
        time_in_words(band.time),
        "THIS SCHEDULE".into(),
    ]);
    row
}

fn microseconds_in_words(microseconds: f64) -> String {
    duration(microseconds / 1e6)
}

fn time_in_words(time: Time) -> String {
    let mark = if time.estimated { "~" } else { "" };
    format!("{mark}{}", microseconds_in_words(time.time_us))
}

fn write_table(
    f: &mut Formatter,
    indent: usize,
    rows: &[Vec<String>],
    right_aligned: &[usize],
) -> fmt::Result {
    for line in table(indent, rows, right_aligned) {
        writeln!(f, "{line}")?;
    }
    Ok(())
}
