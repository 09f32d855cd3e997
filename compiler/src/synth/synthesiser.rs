//! Runs the search that suits a collective, on all routes of a group and on its faster ones alone.

use kanga_ir::{Collective, Rank, units::Bytes};

use super::{
    attempt::SpreadAttempt,
    exchange::{ExchangeAttempt, Exchanger, exchange_routes},
    pairs::neighbour_routes,
    route_limits::RouteLimits,
    spreader::Spreader,
};
use crate::{compose::Composer, machine::Machine};

/// Leaving routes out gains most at small sizes, where attempts are cheap.
const EFFORT_WITH_LIMITS: f64 = 0.2;

/// All that is needed to make a synthesised schedule again.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Attempt {
    limits: RouteLimits,
    settings: Settings,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Settings {
    Spread(SpreadAttempt),
    Exchange(ExchangeAttempt),
}

enum Search {
    Spread(Spreader),
    Exchange(Exchanger),
}

/// It serves all groups that are wired alike.
pub struct Synthesiser {
    /// The first has no limits.
    searches: Vec<(RouteLimits, Search)>,
}

impl Synthesiser {
    pub fn new(machine: &mut Machine, members: &[Rank], collective: &Collective) -> Synthesiser {
        let is_exchange = collective.kind.is_pairwise();
        let routes = if is_exchange {
            exchange_routes(machine, members)
        } else {
            neighbour_routes(machine, members)
        };
        let mut searches = vec![];
        for limits in RouteLimits::worth_trying(members.len(), &routes) {
            let admitted: Vec<_> = routes.iter().filter(|it| limits.admit(&it.route)).collect();
            let search = if is_exchange {
                let p = members.len();
                Search::Exchange(Exchanger::new(machine.topology, p, &admitted, collective))
            } else {
                Search::Spread(Spreader::new(machine, members, &admitted, collective))
            };
            searches.push((limits, search));
        }
        Synthesiser { searches }
    }

    /// Returns the fastest attempt at `size`, or `None` if none takes less than `seconds_to_beat`.
    pub fn best(&self, size: Bytes, mut seconds_to_beat: f64) -> Option<Attempt> {
        let mut best = None;
        for &(limits, ref search) in &self.searches {
            let effort = if limits == RouteLimits::NONE {
                1.0
            } else {
                EFFORT_WITH_LIMITS
            };
            let found = match search {
                Search::Spread(spreader) => {
                    let found = spreader.best(size, seconds_to_beat, effort);
                    found.map(|(attempt, seconds)| (Settings::Spread(attempt), seconds))
                }
                Search::Exchange(exchanger) => {
                    let found = exchanger.best(size, seconds_to_beat);
                    found.map(|(attempt, seconds)| (Settings::Exchange(attempt), seconds))
                }
            };
            if let Some((settings, seconds)) = found {
                best = Some(Attempt { limits, settings });
                seconds_to_beat = seconds;
            }
        }
        best
    }

    /// The attempt may have been made for another group. If its limits do not suit this one, all
    /// routes are used.
    pub fn composer(&self, attempt: &Attempt) -> Box<dyn Composer> {
        let same_limits = self.searches.iter().find(|it| it.0 == attempt.limits);
        let (_, search) = same_limits.unwrap_or(&self.searches[0]);
        match (search, &attempt.settings) {
            (Search::Spread(spreader), Settings::Spread(it)) => Box::new(spreader.composer(it)),
            (Search::Exchange(exchanger), Settings::Exchange(it)) => {
                Box::new(exchanger.composer(*it))
            }
            _ => unreachable!("all groups of a collective have the same kind of search"),
        }
    }
}
