//! Explains one band.

use itertools::Itertools;
use kanga_ir::{Protocol, Topology, topology::Scope, units::Bytes};
use strum::VariantArray;

use super::report::{
    BandReport, BusiestLink, Candidate, Cheapest, CliffReport, StageReport, Time, microseconds,
    rounded,
};
use crate::{
    Algorithm, Policy, Select,
    bands::PlannedBand,
    bound::Bound,
    cascade::{self, Rung},
    cliff::{self, Cliff},
    gate::{Refusal, Verdicts},
    outline::Split,
    plan::{Choice, PlacedStage, Planner},
    select::{Query, fastest_of, is_faster, passed_over, select, verdicts},
    sketch::Pipeline,
};

pub fn report_band<'a>(
    planner: &mut Planner<'_, 'a>,
    band: &PlannedBand<'a>,
    bound: &Bound,
    max_sources: u64,
    may_search: bool,
) -> BandReport {
    let policy = planner.policy();
    let collective = planner.collective();
    let topology = planner.topology();
    let choice = &band.choice;
    let chosen = choice.algorithm();
    let size = band.sizes[0];
    let bytes = size.0 as f64;
    let seconds = choice.seconds(size);
    let time = time_of(choice, size);

    let query = Query {
        policy,
        size,
        max_sources,
    };
    let verdicts = verdicts(planner, query);
    let candidates = candidates(planner, &verdicts, choice, size);
    let largest_group = collective.groups.iter().map(Vec::len).max().unwrap_or(1);
    let (percent_of_bound, bus_bandwidth) = if seconds > 0.0 {
        let bus_bandwidth = bytes / seconds * collective.kind.bus_factor(largest_group);
        (100.0 * bound.seconds(size) / seconds, Some(bus_bandwidth))
    } else {
        (100.0, None)
    };
    BandReport {
        size,
        max_bytes: band.max_bytes,
        chosen,
        label: chosen.to_string(),
        default: None,
        rung: policy.is_by_cascade().then(|| cascade::rung(chosen).number),
        why: why(chosen, policy, &verdicts) + &passing_over(planner, query),
        protocol: choice.protocol,
        steps: choice.steps(),
        channels: Some(choice.channels()),
        slices: Some(choice.slicing.slices),
        chunks: choice.chunks(),
        instructions: choice.instructions().round() as u64,
        launches: policy.messaging().map(|_| choice.launches(size)),
        pod_axes_with_messages: pod_axes_with_messages(topology, choice),
        time,
        bound_us: microseconds(bound.seconds(size)),
        bound_set_by: bound.reason(size),
        bound_assumes: bound.assumptions(),
        percent_of_bound: rounded(percent_of_bound),
        bytes_per_rank: rounded(choice.plan.pipeline.bytes_sent() * bytes),
        bus_bandwidth: bus_bandwidth.map(rounded),
        busiest_link: busiest_link(topology, &choice.plan.pipeline, choice.protocol, size),
        stages: stages(choice, size),
        derivation: choice.plan.recipe.derivation.clone(),
        tracks: choice.plan.tracks.len(),
        any_order: None,
        no_accumulator: None,
        nccl: None,
        cheapest: cheapest(planner, query, &candidates, choice, may_search),
        cliff: cliff::in_band(planner, band, bound, max_sources, may_search).map(report_cliff),
        candidates,
    }
}

fn why(chosen: Algorithm, policy: &Policy, verdicts: &Verdicts) -> String {
    if policy.algorithm.is_some() {
        return "it was asked for by name".into();
    }
    if policy.select == Select::Cost {
        return "it is the cheapest legal algorithm that can be built (select = cost)".into();
    }
    let Rung { number, name } = cascade::rung(chosen);
    let mut why = if verdicts.is_legal(Algorithm::Hier) && chosen != Algorithm::Hier {
        format!("hier gives way to rung {number} of the cascade, {name}")
    } else {
        format!("rung {number} of the cascade, {name}, is the first that is legal")
    };
    if chosen != name {
        why += ", and this is its first legal form";
    }
    why
}

fn passing_over(planner: &mut Planner, query: Query) -> String {
    let too_large = passed_over(planner, query);
    if too_large.is_empty() {
        return String::new();
    }
    let names = too_large.iter().join(" and ");
    format!("; it passes over {names}, whose schedule is too large to build")
}

fn pod_axes_with_messages(topology: &Topology, choice: &Choice) -> Vec<String> {
    let indices = choice.plan.messages.iter().flat_map(|it| &it.axes);
    let axes = indices.map(|&index| &topology.layers()[index].axis);
    let in_pod = axes.filter(|axis| axis.scope == Scope::Pod && axis.peer);
    in_pod.map(|axis| axis.name.clone()).collect()
}

pub fn time_of(choice: &Choice, size: Bytes) -> Time {
    Time {
        time_us: microseconds(choice.seconds(size)),
        estimated: choice.is_estimate(),
    }
}

fn candidates<'a>(
    planner: &mut Planner<'_, 'a>,
    verdicts: &Verdicts,
    chosen: &Choice<'a>,
    size: Bytes,
) -> Vec<Candidate> {
    let query = Query {
        policy: planner.policy(),
        size,
        max_sources: u64::MAX,
    };
    let candidate = |&algorithm: &Algorithm| {
        let refusal = verdicts[algorithm].as_ref().err();
        // What is too large to build is legal all the same, and can be priced.
        let is_legal = matches!(refusal, None | Some(Refusal::TooLargeToBuild(_)));
        let choice = if algorithm == chosen.algorithm() {
            Some(chosen.clone())
        } else if is_legal {
            fastest_of(planner, &[algorithm], query).map(|it| planner.choice(&it, size))
        } else {
            None
        };
        let neuron = algorithm.spec().neuron;
        Candidate {
            algorithm,
            id: neuron.map(|labels| labels.id),
            pattern: neuron.map(|labels| labels.pattern),
            metaring: neuron.and_then(|labels| labels.metaring),
            legal: is_legal,
            time: choice.as_ref().map(|choice| time_of(choice, size)),
            steps: choice.as_ref().map(Choice::steps),
            refusal: refusal.map(Into::into),
            reason: refusal.map(ToString::to_string),
            could_apply: refusal.is_none_or(|refusal| refusal.is_by_setting()),
        }
    };
    Algorithm::VARIANTS.iter().map(candidate).collect()
}

fn cheapest(
    planner: &mut Planner,
    query: Query,
    candidates: &[Candidate],
    chosen: &Choice,
    may_search: bool,
) -> Cheapest {
    let chosen_us = microseconds(chosen.seconds(query.size));
    let is_by_cost = query.policy.select == Select::Cost && query.policy.algorithm.is_none();
    let mut cheapest = Cheapest {
        algorithm: chosen.algorithm(),
        saves_us: 0.0,
        needs_select_cost: false,
        searched: may_search || is_by_cost,
    };
    let mut consider = |algorithm, time_us: f64, needs_select_cost| {
        if is_faster(time_us, chosen_us - cheapest.saves_us) {
            cheapest.algorithm = algorithm;
            cheapest.saves_us = rounded(chosen_us - time_us);
            cheapest.needs_select_cost = needs_select_cost;
        }
    };
    for candidate in candidates.iter().filter(|it| it.refusal.is_none()) {
        if let Some(time) = candidate.time {
            consider(candidate.algorithm, time.time_us, false);
        }
    }
    let by_cost = query.policy.selecting_by(Select::Cost).naming(None);
    if may_search && let Ok(recipe) = select(planner, query.under(&by_cost)) {
        let seconds = planner.choice(&recipe, query.size).seconds(query.size);
        consider(recipe.algorithm, microseconds(seconds), true);
    }
    cheapest
}

pub fn busiest_link(
    topology: &Topology,
    pipeline: &Pipeline,
    protocol: Protocol,
    size: Bytes,
) -> Option<BusiestLink> {
    let (link, seconds_per_byte) = pipeline.busiest_link()?;
    let efficiency = topology.efficiency(link, protocol);
    Some(BusiestLink {
        link: topology.layers()[topology.axis_of(link)].describe(link),
        busy_us: microseconds(seconds_per_byte * size.0 as f64 / efficiency),
    })
}

/// A flat algorithm has none to report. Further tracks are rotations of the first.
fn stages(choice: &Choice, size: Bytes) -> Vec<StageReport> {
    let tracks = &choice.plan.tracks;
    let mut reports = vec![];
    for PlacedStage { stage, divisor } in &tracks[0] {
        let phase = stage.key.phase;
        let level = match phase.split {
            Split::Whole => continue,
            Split::Nested(_) => Some(stage.groups.widest().level()),
            Split::Digit(_) => None,
        };
        let stage_size = Bytes(size.0.div_ceil((divisor * tracks.len()) as u64));
        let group_sizes = stage.groups.shapes_at(stage_size).into_iter();
        reports.push(StageReport {
            collective: phase.kind,
            level,
            place: stage.groups.subgroups.place.clone(),
            algorithm: phase.algorithm,
            pattern: phase.algorithm.spec().neuron.map(|labels| labels.pattern),
            groups: stage.composers.len(),
            size: group_sizes
                .map(|(_, size)| size)
                .max()
                .unwrap_or(stage_size),
            channels: stage.channels(),
            steps: stage.profile.steps(),
            time_us: microseconds(stage.profile.cost[choice.protocol].seconds(stage_size.0 as f64)),
        });
    }
    reports
}

fn report_cliff(cliff: Cliff) -> CliffReport {
    CliffReport {
        size: cliff.size,
        gives: cliff.better.to_string(),
        times_faster: rounded(cliff.ratio()),
        setting: cliff.setting,
    }
}
