//! A time that no schedule can beat, and the cut or the path that sets it.
//!
//! Cuts along the axes serve machines of any size. On one that is small enough, maximum flows find
//! the tightest cut of all, and shortest paths find the farthest pair. An all-to-all is also
//! held to the bisections of rings and lines, and to the best multi-commodity flow.

mod axes;
mod bisection;
mod congestion;
mod demand;
mod distance;
mod search;
mod witness;

use kanga_ir::{Collective, Kind, units::Bytes};
use kanga_support::figures::duration;
use witness::Witnesses;

use crate::machine::Machine;

pub struct Bound {
    witnesses: Witnesses,
    startup: f64,
    launch: f64,
    can_sum_in_switches: bool,
}

impl Bound {
    pub fn new(machine: &mut Machine, collective: &Collective) -> Bound {
        let mut witnesses = Witnesses::default();
        axes::add_cuts(&mut witnesses, &machine.router, collective);
        distance::add_paths(&mut witnesses, machine.topology, collective);
        search::add_cuts_and_paths(&mut witnesses, machine, collective);
        if matches!(collective.kind, Kind::AllToAll | Kind::AllToAllV) {
            bisection::add_cuts(&mut witnesses, &machine.router, collective);
            congestion::add_flow(&mut witnesses, machine, collective);
        }
        let topology = machine.topology;
        witnesses.apply_protocols_and_messages(topology);
        Bound {
            witnesses,
            startup: topology.startup(),
            launch: topology.launch(),
            can_sum_in_switches: topology.layers().iter().any(|it| it.axis.terms.reduces),
        }
    }

    pub fn seconds(&self, size: Bytes) -> f64 {
        self.on_device(size).max(self.launch)
    }

    fn on_device(&self, size: Bytes) -> f64 {
        self.startup + self.witnesses.seconds(size)
    }

    /// Says in a sentence what sets the bound. Returns `None` if nothing needs to move.
    pub fn reason(&self, size: Bytes) -> Option<String> {
        if self.launch > self.on_device(size) {
            let launch = duration(self.launch);
            return Some(format!("The host needs {launch} to launch any call."));
        }
        self.witnesses.reason(size)
    }

    /// Says in a sentence what a real machine must be like for the bound to hold.
    pub fn assumptions(&self) -> String {
        let switches = if self.can_sum_in_switches {
            "only switches with `reduces = true` can sum"
        } else {
            "switches only forward data"
        };
        format!("It assumes that no link beats its figures, no data is compressed, and {switches}.")
    }
}
