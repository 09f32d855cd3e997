//! Picks the routes that the paths of a flow are made of.

use itertools::iproduct;
use kanga_ir::{Rank, topology::Route};

use crate::{
    machine::Machine,
    synth::route_limits::{PairRoute, RouteLimits},
};

/// In a larger group, routes that chips forward are left out if the group is connected without them.
/// They are slow to search, and a path of single hops can load the same links.
const SMALL_GROUP: usize = 32;

pub fn exchange_routes(machine: &mut Machine, members: &[Rank]) -> Vec<PairRoute> {
    let router = &mut machine.router;
    if members.len() > SMALL_GROUP {
        let hops = routes_by(members, |from, to| router.hop(from, to));
        if RouteLimits::NONE.connect(members.len(), &hops) {
            return hops;
        }
    }
    routes_by(members, |from, to| {
        Some(router.route(from, to)?.into_owned())
    })
}

fn routes_by(
    members: &[Rank],
    mut find: impl FnMut(Rank, Rank) -> Option<Route>,
) -> Vec<PairRoute> {
    let mut routes = vec![];
    for (from, to) in iproduct!(0..members.len(), 0..members.len()) {
        if from != to
            && let Some(route) = find(members[from], members[to])
        {
            routes.push(PairRoute { from, to, route });
        }
    }
    routes
}
