//! What the source of a cluster is inferred from.

use std::cmp::Reverse;

use kanga_ir::{Kind, Topology};

use crate::diagnose::{
    comparison::Comparison, evidence::Evidence, failures::Failures, slowdowns::Slowdowns,
};

pub struct Inputs<'a> {
    pub evidence: &'a Evidence,
    pub comparisons: &'a [Comparison],
    pub failures: &'a Failures,
    pub slowdowns: &'a Slowdowns<'a>,
    pub is_below_model: bool,
    /// The user's own description of the machine.
    pub given: Option<&'a Topology>,
}

impl Inputs<'_> {
    /// Returns the benchmark that shows best the links inside a host.
    pub fn of_node(&self) -> Option<&Comparison> {
        self.most_telling(&|host_count| host_count == 1)
    }

    /// Returns the benchmark that shows best the links between hosts.
    pub fn of_network(&self) -> Option<&Comparison> {
        self.most_telling(&|host_count| host_count > 1)
    }

    /// A sendrecv uses few of the links. Of the others, the one with most runs is surest.
    fn most_telling(&self, suits: &dyn Fn(usize) -> bool) -> Option<&Comparison> {
        let comparisons = self.comparisons.iter();
        let suitable = comparisons.filter(|it| suits(it.hosts_per_run()));
        suitable.min_by_key(|comparison| {
            let is_sendrecv = comparison.setup.kind == Kind::Permute;
            let weight = (comparison.measurements.len(), comparison.largest_size());
            (is_sendrecv, Reverse(weight))
        })
    }
}
