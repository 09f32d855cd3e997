//! Says which ranks can write to each other's memory. All others talk through the network.

use kanga_ir::{
    Rank, Topology,
    topology::{Router, Scope},
};
use rustc_hash::FxHashMap;

pub(crate) struct PeerAccess<'a> {
    /// Without a topology, all ranks are taken to be on one node.
    router: Option<Router<'a>>,
    /// The node on which each rank really runs, where that is known.
    real_nodes: FxHashMap<Rank, usize>,
    /// The answers so far, with the lower rank first.
    known: FxHashMap<(Rank, Rank), bool>,
}

impl<'a> PeerAccess<'a> {
    pub fn new(topology: Option<&'a Topology>) -> PeerAccess<'a> {
        PeerAccess {
            router: topology.map(Router::new),
            real_nodes: FxHashMap::default(),
            known: FxHashMap::default(),
        }
    }

    #[cfg(all(feature = "loader", target_os = "linux"))]
    pub fn place(&mut self, ranks: &[Rank], nodes: &[usize]) {
        self.real_nodes = ranks.iter().copied().zip(nodes.iter().copied()).collect();
    }

    /// The answer is the same both ways, because the reader of a slot writes back to free it.
    pub fn are_peers(&mut self, a: Rank, b: Rank) -> bool {
        if self.real_nodes.get(&a) != self.real_nodes.get(&b) {
            return false;
        }
        let Some(router) = &mut self.router else {
            return true;
        };
        if router.topology().common_scope(a, b) > Scope::Node {
            return false;
        }
        let answer = self.known.entry((a.min(b), a.max(b)));
        *answer.or_insert_with(|| can_write(router, a, b) && can_write(router, b, a))
    }
}

/// Returns whether the route stays on links within a node that allow peer access.
fn can_write(router: &mut Router, from: Rank, to: Rank) -> bool {
    let topology = router.topology();
    let Some(route) = router.route(from, to) else {
        // The proof found a route for all data, so this direction carries only signals.
        return true;
    };
    route.legs.iter().all(|leg| {
        let axis = &topology.layers()[topology.axis_of(leg.link)].axis;
        axis.peer && axis.scope <= Scope::Node
    })
}
