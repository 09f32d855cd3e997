//! Says what was chosen for each band, why, and at what price. Nothing is built.
//!
//! The types here are also the form of `kanga explain --json`.

mod machine;
mod text;

use itertools::Itertools;
use kanga_ir::{DType, Kind, units::Bytes};
use machine::MachineReport;
use serde::Serialize;
use strum::VariantArray;

use crate::{
    Algorithm, Diagnostics, Id, Level, Metaring, Pattern, Policy, Program, Select,
    bands::{PlannedBand, bands},
    bound::Bound,
    cascade, cliff,
    compile::error,
    gate::Verdicts,
    machine::Machine,
    plan::{Choice, Planner, Recipe, Stage, algorithm_of},
    select::{is_faster, price},
};

#[derive(Debug, Serialize)]
pub struct Explanation {
    pub ranks: u32,
    pub machine: MachineReport,
    pub collectives: Vec<CollectiveReport>,
}

#[derive(Debug, Serialize)]
pub struct CollectiveReport {
    pub name: String,
    pub kind: Kind,
    pub dtype: DType,
    pub groups: usize,
    pub bands: Vec<BandReport>,
    #[serde(skip)]
    headline: String,
}

#[derive(Debug, Serialize)]
pub struct BandReport {
    pub size: Bytes,
    pub max_bytes: Option<Bytes>,
    pub chosen: Algorithm,
    /// Counted from 1, if the cascade chose.
    pub rung: Option<usize>,
    pub why: String,
    pub steps: usize,
    pub channels: usize,
    pub slices: usize,
    pub chunks: u64,
    pub instructions: u64,
    #[serde(flatten)]
    pub time: Time,
    pub bound_us: f64,
    /// Sent by the rank that sends the most.
    pub bytes_per_rank: f64,
    /// Bytes per second. `None` if the collective takes no time.
    pub bus_bandwidth: Option<f64>,
    pub busiest_link: Option<BusiestLink>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<StageReport>,
    pub cheapest: Cheapest,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cliff: Option<CliffReport>,
    pub candidates: Vec<Candidate>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Time {
    pub time_us: f64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
}

#[derive(Debug, Serialize)]
pub struct BusiestLink {
    pub link: String,
    pub busy_us: f64,
}

/// Its steps and time are those of one slice of the whole size.
#[derive(Debug, Serialize)]
pub struct StageReport {
    pub collective: Kind,
    pub level: Option<Level>,
    pub algorithm: Algorithm,
    pub pattern: Option<Pattern>,
    pub groups: usize,
    pub size: Bytes,
    pub channels: usize,
    pub steps: usize,
    pub time_us: f64,
}

#[derive(Debug, Serialize)]
pub struct Cheapest {
    pub algorithm: Algorithm,
    pub saves_us: f64,
}

#[derive(Debug, Serialize)]
pub struct CliffReport {
    pub size: Bytes,
    pub setting: String,
    pub gives: String,
    pub times_faster: f64,
}

#[derive(Debug, Serialize)]
pub struct Candidate {
    pub algorithm: Algorithm,
    pub id: Option<Id>,
    pub pattern: Option<Pattern>,
    pub metaring: Option<Metaring>,
    pub legal: bool,
    #[serde(flatten)]
    pub time: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<usize>,
    /// The kind of reason, as one word.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

pub fn explain(program: &Program, max_sources: u64) -> Result<Explanation, Diagnostics> {
    let mut machine = Machine::new(&program.topology);
    let report = |request| {
        let mut planner = Planner::new(request, &mut machine);
        let collective = planner.collective();
        let bands = bands(&mut planner, max_sources, false).map_err(|failure| error(request, &failure, max_sources))?;
        let bound = Bound::new(&program.topology, collective);
        let bands = bands.iter().map(|band| report_band(&mut planner, band, &bound, max_sources)).collect();
        let (name, groups, headline) = (collective.name.clone(), collective.groups.len(), collective.headline());
        Ok(CollectiveReport { name, kind: collective.kind, dtype: collective.dtype, groups, bands, headline })
    };
    let (collectives, errors): (Vec<_>, Vec<_>) = program.requests.iter().map(report).partition_result();
    if !errors.is_empty() {
        return Err(Diagnostics::new(&program.sources, errors));
    }
    Ok(Explanation { ranks: program.topology.ranks(), machine: MachineReport::new(&program.topology), collectives })
}

fn report_band(planner: &mut Planner, band: &PlannedBand, bound: &Bound, max_sources: u64) -> BandReport {
    let (policy, collective, topology) = (&planner.request.policy, planner.collective(), planner.machine.topology);
    let (size, choice, plan) = (band.sizes[0], &band.choice, &band.choice.plan);
    let (bytes, seconds) = (size.0 as f64, choice.seconds(size));
    let verdicts = planner.verdicts(policy, size);
    let candidate = |&algorithm: &Algorithm| {
        let priced = match verdicts[algorithm] {
            Ok(()) if algorithm == plan.algorithm => Some(choice.clone()),
            Ok(()) => Some(price(planner, algorithm, policy, size)),
            Err(_) => None,
        };
        Candidate::new(algorithm, &verdicts, priced.as_ref(), size)
    };
    let candidates = Algorithm::VARIANTS.iter().map(candidate).collect_vec();
    let time = Time::new(choice, size);
    let times = candidates.iter().filter_map(|it| Some((it.algorithm, it.time?.time_us)));
    let (algorithm, least) =
        times.fold((plan.algorithm, time.time_us), |best, it| if is_faster(it.1, best.1) { it } else { best });
    let largest_group = collective.groups.iter().map(Vec::len).max().unwrap_or(1);
    let by_cascade = policy.algorithm.is_none() && policy.select == Select::Cascade;
    BandReport {
        size,
        max_bytes: band.max_bytes,
        chosen: plan.algorithm,
        rung: by_cascade.then(|| cascade::rung(plan.algorithm).0),
        why: why(plan.algorithm, policy, &verdicts, collective.kind),
        steps: plan.pipeline.steps(choice.slices),
        channels: plan.stages.iter().map(|stage| stage.channels()).max().unwrap_or(1),
        slices: choice.slices,
        chunks: choice.chunks(),
        instructions: choice.instructions().round() as u64,
        time,
        bound_us: micros(bound.seconds(size)),
        bytes_per_rank: rounded(plan.stages.iter().map(|stage| stage.profile.sent).sum::<f64>() * bytes),
        bus_bandwidth: (seconds > 0.0).then(|| rounded(bytes / seconds * collective.kind.bus_factor(largest_group))),
        busiest_link: plan.pipeline.busiest_link().map(|(link, per_byte)| BusiestLink {
            link: topology.layers()[topology.axis_of(link)].describe(link),
            busy_us: micros(per_byte * bytes),
        }),
        stages: plan
            .stages
            .iter()
            .filter(|stage| stage.level.is_some())
            .map(|stage| StageReport::new(stage, size))
            .collect(),
        cheapest: Cheapest { algorithm, saves_us: rounded(time.time_us - least) },
        cliff: cliff::find(planner, band, bound, max_sources).map(|cliff| CliffReport {
            size: cliff.size,
            gives: describe_recipe(&cliff.better),
            times_faster: rounded(cliff.ratio()),
            setting: cliff.setting,
        }),
        candidates,
    }
}

fn why(chosen: Algorithm, policy: &Policy, verdicts: &Verdicts, kind: Kind) -> String {
    let (number, rung) = cascade::rung(chosen);
    if policy.algorithm.is_some() {
        return "it was asked for by name".into();
    } else if kind.is_pairwise() {
        return format!("{kind} always takes mesh");
    } else if policy.select == Select::Cost {
        return "it is the cheapest legal algorithm that can be built (select = cost)".into();
    }
    let mut why = format!("rung {number} of the cascade, {rung}, is the first that is legal");
    if verdicts.is_legal(Algorithm::Hier) && chosen != Algorithm::Hier {
        why = format!("hier gives way to rung {number} of the cascade, {rung}");
    }
    if chosen != rung { format!("{why}, and this is its first legal form") } else { why }
}

/// `ring`, or `hier (mesh, tree, mesh)`.
pub(crate) fn describe_recipe(recipe: &Recipe) -> String {
    match algorithm_of(recipe) {
        Algorithm::Hier => format!("hier ({})", recipe.iter().format(", ")),
        algorithm => algorithm.to_string(),
    }
}

impl Time {
    fn new(choice: &Choice, size: Bytes) -> Time {
        Time { time_us: micros(choice.seconds(size)), estimated: choice.is_estimate() }
    }
}

impl Candidate {
    fn new(algorithm: Algorithm, verdicts: &Verdicts, choice: Option<&Choice>, size: Bytes) -> Candidate {
        let refusal = verdicts[algorithm].as_ref().err();
        Candidate {
            algorithm,
            id: algorithm.id(),
            pattern: algorithm.pattern(),
            metaring: algorithm.metaring(),
            legal: refusal.is_none(),
            time: choice.map(|choice| Time::new(choice, size)),
            steps: choice.map(|choice| choice.plan.pipeline.steps(choice.slices)),
            refusal: refusal.map(Into::into),
            reason: refusal.map(ToString::to_string),
        }
    }
}

impl StageReport {
    fn new(stage: &Stage, size: Bytes) -> StageReport {
        StageReport {
            collective: stage.kind,
            level: stage.level,
            algorithm: stage.algorithm,
            pattern: stage.algorithm.pattern(),
            groups: stage.flows.len(),
            size: stage.cohort.at(size).iter().map(|&(_, size)| size).max().unwrap_or(size),
            channels: stage.channels(),
            steps: stage.profile.latencies.len(),
            time_us: micros(stage.profile.line.seconds(size.0 as f64)),
        }
    }
}

fn micros(seconds: f64) -> f64 {
    rounded(seconds * 1e6)
}

/// To ten digits, which hides the noise of adding floats.
fn rounded(value: f64) -> f64 {
    format!("{value:.9e}").parse().unwrap_or(value)
}
