//! Decides what a sweep is priced as: one of NCCL's methods, or one of kanga's algorithms.

use kanga_compiler::{Algorithm, nccl};

use super::input::Subject;
use crate::import::benchmark::{Maker, Setup};

pub enum Pricing {
    /// NCCL picks among these at each size.
    Nccl(nccl::Allowed),
    /// `None` leaves the choice at each size to the compiler.
    Kanga(Option<Algorithm>),
}

/// What a log states beats the command line. Anything that the user should hear of is added to
/// `warnings`.
pub fn pricing(
    subject: &Subject,
    setup: &Setup,
    warnings: &mut Vec<String>,
) -> Result<Pricing, String> {
    match (&setup.maker, &setup.algorithm) {
        (Maker::Nccl { .. }, _) => Ok(of_nccl(subject, setup, warnings)),
        (Maker::Kanga { .. }, Some(name)) => named_by_bench(name, warnings),
        (Maker::Neuron, Some(name)) => Ok(named_by_neuron(name, setup, warnings)),
        (Maker::Kanga { .. } | Maker::Neuron, None) => Ok(Pricing::Kanga(subject.policy.algorithm)),
    }
}

/// This is reached only if the schedule that ran is not among those of the user's file.
fn named_by_bench(name: &str, warnings: &mut Vec<String>) -> Result<Pricing, String> {
    let Ok(algorithm) = name.parse() else {
        return Err(format!(
            "it ran a schedule, `{name}`, that FILE does not give"
        ));
    };
    warnings.push(
        "FILE does not give the schedule that ran, so one like it is priced. \
         To price the same one, give the flags that bench had"
            .into(),
    );
    Ok(Pricing::Kanga(Some(algorithm)))
}

/// kanga has Neuron's algorithms under their own names, and by default picks among them as it does.
fn named_by_neuron(name: &str, setup: &Setup, warnings: &mut Vec<String>) -> Pricing {
    let crosses_nodes = setup.seats.iter().any(|seat| seat.host > 0);
    let algorithm = match name {
        "rdh" if crosses_nodes => Some(Algorithm::InterRdh),
        "rdh" => Some(Algorithm::IntraRdh),
        _ => name.parse().ok(),
    };
    if algorithm.is_none() {
        warnings.push(format!(
            "kanga has no algorithm `{name}`, so its own choice is priced"
        ));
    }
    Pricing::Kanga(algorithm)
}

fn of_nccl(subject: &Subject, setup: &Setup, warnings: &mut Vec<String>) -> Pricing {
    let mut allowed = setup.allowed.clone();
    // NCCL has only one way to run these: each rank sends straight to its peers.
    if setup.kind.is_pairwise() {
        return Pricing::Nccl(allowed);
    }
    if allowed.protocols.is_empty() {
        allowed.protocols.extend(subject.policy.protocol);
    }
    let flag = subject.policy.algorithm;
    let is_flag_given = flag.is_some() || subject.is_select_given;
    let by_flag = flag.map_or(vec![], counterparts);
    if let Some(name) = &setup.algorithm {
        let agrees = by_flag.iter().any(|it| allowed.algorithms.contains(it));
        if is_flag_given && !agrees {
            warnings.push(format!(
                "the log says that it ran as {name}, so --algorithm and --select are ignored"
            ));
        }
    } else if !by_flag.is_empty() {
        allowed.algorithms = by_flag;
    } else if is_flag_given {
        return Pricing::Kanga(flag);
    }
    Pricing::Nccl(allowed)
}

/// Returns the algorithms of NCCL's that `--algorithm` stands for, if NCCL has any like it.
fn counterparts(algorithm: Algorithm) -> Vec<nccl::Algorithm> {
    match algorithm {
        Algorithm::Ring => vec![nccl::Algorithm::Ring],
        Algorithm::Tree => vec![nccl::Algorithm::Tree],
        Algorithm::SwitchReduce => vec![nccl::Algorithm::Nvls, nccl::Algorithm::NvlsTree],
        _ => vec![],
    }
}
