//! Explains a schedule that has been built already, by whatever algorithm.
//!
//! Each band is set beside what kanga would choose for the same call. So the report of that choice
//! gives the bound and the other algorithms, and the band's own figures take the place of the rest.

use std::rc::Rc;

use kanga_ir::{
    Band, Collective, Proved, Sizes, Topology,
    cost::{band_time, bytes_sent, typical_size},
    units::Bytes,
};
use kanga_support::text::word;

use super::{
    band::busiest_link,
    collective::{MAX_SEARCHED_MEMBERS, Relaxed, report_collective},
    machine::report_machine,
    report::{Alternative, BandReport, CollectiveReport, Explanation, Time, microseconds, rounded},
};
use crate::{
    Policy, Request, disconnected_pair,
    machine::Machine,
    select::is_faster,
    sketch::{Pipeline, Profile},
};

/// Explains every band at its typical size, or with `size` only the bands that serve such a call.
///
/// # Panics
/// If the schedule has no topology.
pub fn explain_stored(
    schedule: &Proved,
    size: Option<Bytes>,
    max_sources: u64,
) -> Result<Explanation, String> {
    let topology = schedule
        .topology
        .as_ref()
        .expect("the caller has supplied a machine");
    let questions = schedule.collectives.iter().map(|it| questions(it, size));
    let questions: Vec<Vec<Question>> = questions.collect();
    let relaxed = Relaxed::default();
    let mut machine = Machine::new(topology);
    let mut collectives = vec![];
    for (collective, questions) in schedule.collectives.iter().zip(&questions) {
        check_connected(topology, collective)?;
        let max_members = MAX_SEARCHED_MEMBERS / questions.len();
        let mut bands = vec![];
        let mut last_report = None;
        for Question { band, request } in questions {
            let report =
                report_collective(&mut machine, request, &relaxed, max_sources, max_members);
            let (mut report, _) =
                report.map_err(|it| it.diagnostic(request).message().to_owned())?;
            let built_in = report.bands.pop().expect("one size has one band");
            bands.push(report_stored_band(
                &mut machine,
                collective,
                *band,
                built_in,
            ));
            last_report = Some(report);
        }
        collectives.push(CollectiveReport {
            bands,
            headline: collective.headline(),
            ..last_report.expect("a proved collective has a band")
        });
    }
    Ok(Explanation {
        ranks: schedule.ranks,
        job: None,
        machine: report_machine(topology),
        layout: vec![],
        collectives,
    })
}

/// The request for which kanga would choose what to set beside the band with this index.
struct Question {
    band: usize,
    request: Request,
}

fn questions(collective: &Collective, size: Option<Bytes>) -> Vec<Question> {
    let at = |size| {
        let mut at_one_size = collective.without_bands();
        at_one_size.sizes = Some(Sizes {
            min: size,
            max: size,
        });
        Question {
            band: collective.band_for(size),
            request: Request::new(at_one_size, Policy::default()),
        }
    };
    if let Some(size) = size {
        return vec![at(size)];
    }
    let mut questions = vec![];
    let mut above = None;
    for band in &collective.bands {
        questions.push(at(typical_size(collective, above, band.max_bytes)));
        above = band.max_bytes;
    }
    questions
}

/// The built-in algorithms and the bound take it that all members can reach each other.
fn check_connected(topology: &Topology, collective: &Collective) -> Result<(), String> {
    match disconnected_pair(topology, &collective.groups) {
        None => Ok(()),
        Some((from, to)) => Err(format!(
            "no built-in algorithm can be set beside {}, as {from} cannot reach {to}: \
             `kanga simulate` still gives its time",
            word(&collective.name)
        )),
    }
}

fn report_stored_band(
    machine: &mut Machine,
    collective: &Collective,
    index: usize,
    built_in: BandReport,
) -> BandReport {
    let band = &collective.bands[index];
    let size = built_in.size;
    let seconds = band_time(machine.topology, collective, band).seconds(size);
    let time_us = microseconds(seconds);

    let mut cheapest = built_in.cheapest.clone();
    let cheapest_us = built_in.time.time_us - cheapest.saves_us;
    cheapest.saves_us = 0.0;
    if is_faster(cheapest_us, time_us) {
        cheapest.saves_us = rounded(time_us - cheapest_us);
    }
    let mut report = BandReport {
        max_bytes: band.max_bytes,
        label: word(&band.algorithm).into_owned(),
        default: Some(Alternative {
            algorithm: built_in.chosen,
            time_us: built_in.time.time_us,
        }),
        rung: None,
        why: "the schedule has it".into(),
        protocol: band.protocol,
        steps: band.steps.len(),
        channels: None,
        slices: None,
        chunks: band.chunks,
        instructions: band.instruction_count(),
        time: Time {
            time_us,
            estimated: false,
        },
        percent_of_bound: 100.0,
        bytes_per_rank: rounded(bytes_sent(collective, band, size)),
        bus_bandwidth: None,
        busiest_link: busiest_link(
            machine.topology,
            &pipeline(machine, collective, band),
            band.protocol,
            size,
        ),
        stages: vec![],
        derivation: vec![],
        tracks: 1,
        cheapest,
        cliff: None,
        ..built_in
    };
    if seconds > 0.0 {
        let largest_group = collective.groups.iter().map(Vec::len).max().unwrap_or(1);
        let bus_bandwidth = size.0 as f64 / seconds * collective.kind.bus_factor(largest_group);
        report.bus_bandwidth = Some(rounded(bus_bandwidth));
        report.percent_of_bound = rounded(100.0 * report.bound_us / time_us);
    }
    report
}

fn pipeline<'a>(machine: &mut Machine<'a>, collective: &Collective, band: &Band) -> Pipeline<'a> {
    let profile = Profile::of_band(&mut machine.router, collective, band);
    Pipeline::new(machine.topology, vec![vec![(Rc::new(profile), 1.0)]])
}
