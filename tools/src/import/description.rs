//! What an import yields: a typed topology, with comments that say what was assumed in it.

use std::collections::BTreeSet;

use itertools::Itertools;
use kanga_ir::{
    topology::{
        Axis, Fault, Generation, Scope, TopologySpec, Wiring,
        source::{self, Annotations, AxisComments},
    },
    units::{Bandwidth, Latency},
};

const ASSUMED: &str = "assumed";

#[derive(Default)]
pub struct Description {
    pub name: &'static str,
    /// Paragraphs that say where the description came from.
    pub heading: Vec<String>,
    /// A preset that gives the scopes for which there are no `axes`.
    pub preset: Option<String>,
    pub startup: Latency,
    pub launch: Latency,
    pub nccl: Option<Generation>,
    /// The axes, from the inside out.
    pub axes: Vec<DescribedAxis>,
    /// The ranks that only fill up groups of unequal size.
    pub absent: Vec<Fault>,
}

pub struct DescribedAxis {
    pub axis: Axis,
    pub comment: String,
    assumptions: BTreeSet<Assumption>,
    /// The indices of a graph's edges whose bandwidth is assumed.
    pub assumed_edges: Vec<usize>,
}

/// A part of an axis that the file does not give. A comment lists them in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Assumption {
    Wiring,
    #[strum(to_string = "link rate")]
    LinkRate,
    Bandwidth,
    Oversubscription,
    #[strum(to_string = "uplink rate")]
    UplinkRate,
    Latency,
    Ports,
    Peer,
    #[strum(to_string = "rates marked below")]
    EdgeRates,
    #[strum(to_string = "further terms")]
    FurtherTerms,
}

impl Description {
    pub fn into_source(self) -> String {
        let annotations = Annotations {
            heading: self.heading,
            preset: self.preset,
            beside_call_times: ASSUMED.into(),
            axes: self.axes.iter().map(DescribedAxis::comments).collect(),
            above_faults: "These places hold no node.".into(),
            network_in_bits: true,
        };
        let axes = self.axes.into_iter().map(|described| described.axis);
        let spec = TopologySpec {
            launch: self.launch,
            nccl: self.nccl,
            name: self.name.into(),
            startup: self.startup,
            axes: axes.collect(),
            faults: self.absent,
        };
        source::print(&spec, &annotations)
    }
}

impl DescribedAxis {
    /// Returns an axis with the language's defaults, and with no bandwidth or latency yet.
    pub fn new(scope: Scope, name: &str, size: usize, wiring: Wiring) -> DescribedAxis {
        DescribedAxis::from(Axis {
            terms: Default::default(),
            name: name.into(),
            scope,
            size: size as u32,
            bandwidth: Bandwidth(0),
            latency: Latency(0),
            routed: source::is_routed_by_default(&wiring),
            peer: true,
            wiring,
        })
    }

    /// Returns a switch on which each chip has one port.
    pub fn switch(scope: Scope, name: &str, size: usize) -> DescribedAxis {
        let wiring = Wiring::Switch {
            ports: None,
            rails: false,
        };
        DescribedAxis::new(scope, name, size, wiring)
    }

    /// Returns a spine that is assumed to carry all that the ports below it can.
    pub fn non_blocking_spine(scope: Scope, name: &str, size: usize) -> DescribedAxis {
        let wiring = Wiring::Spine {
            oversubscription: 1.0,
        };
        let mut spine = DescribedAxis::new(scope, name, size, wiring);
        spine.assume(Assumption::Oversubscription);
        spine
    }

    pub fn assume(&mut self, assumption: Assumption) {
        self.assumptions.insert(assumption);
    }

    fn comments(&self) -> AxisComments {
        let mut assumptions = self.assumptions.clone();
        // No file gives a latency.
        if self.axis.latency.0 > 0 {
            assumptions.insert(Assumption::Latency);
        }
        if !self.assumed_edges.is_empty() {
            assumptions.insert(Assumption::EdgeRates);
        }
        let mut comments = AxisComments {
            above: self.comment.clone(),
            ..AxisComments::default()
        };
        if !assumptions.is_empty() {
            comments.beside = format!("{ASSUMED}: {}", assumptions.iter().join(", "));
        }
        for &edge in &self.assumed_edges {
            comments.beside_edges.insert(edge, ASSUMED.into());
        }
        comments
    }
}

impl From<Axis> for DescribedAxis {
    fn from(axis: Axis) -> DescribedAxis {
        DescribedAxis {
            axis,
            comment: String::new(),
            assumptions: BTreeSet::new(),
            assumed_edges: vec![],
        }
    }
}
