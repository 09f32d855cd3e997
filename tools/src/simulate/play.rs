//! Takes calls through the stages of a simulation.

use super::{
    call::{Call, Progress},
    engine,
    error::Error,
    network::Network,
    simulation::Simulation,
    tasks::TaskGraph,
};

/// # Panics
/// If the schedule has no such collective.
pub fn simulate(call: &Call, progress: Progress) -> Result<Simulation, Error> {
    let mut simulations = play(std::slice::from_ref(call), progress)?;
    Ok(simulations.remove(0))
}

/// Starts the calls at once on the same links, and returns what happens to each. There must be at
/// least one, and all must be of one schedule.
pub(super) fn play(calls: &[Call], progress: Progress) -> Result<Vec<Simulation>, Error> {
    let topology = calls[0]
        .schedule
        .topology
        .as_ref()
        .ok_or(Error::NoTopology)?;
    let graph = TaskGraph::new(calls, progress)?;
    let network = Network::new(topology, calls, &graph, progress)?;
    let history = engine::run(&graph, &network, calls, progress)?;
    let outcome = |(index, call)| Simulation::new(call, index, &graph, &network, &history);
    Ok(calls.iter().enumerate().map(outcome).collect())
}
