//! The graph that a flow runs on, and its shortest paths by Dijkstra's algorithm.

use std::{cmp::Reverse, collections::BinaryHeap};

use smallvec::SmallVec;

/// Several edges may share a link, as all routes from one rank share its port on a switch.
pub struct Graph {
    pub edges: Vec<Edge>,
    pub link_count: usize,
    /// These are the edges out of each vertex.
    outgoing: Vec<Vec<usize>>,
}

pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub legs: SmallVec<[Leg; 2]>,
}

#[derive(Clone, Copy)]
pub struct Leg {
    pub link: usize,
    /// Each byte that takes the edge keeps the link busy for this long.
    pub seconds: f64,
}

/// The edges of a path, in their order.
pub type Edges = SmallVec<[usize; 3]>;

/// The shortest paths from one vertex to all others.
pub struct PathTree {
    pub distances: Vec<f64>,
    last_edges: Vec<Option<usize>>,
}

impl Graph {
    pub fn new(vertex_count: usize, link_count: usize, edges: Vec<Edge>) -> Graph {
        let mut outgoing = vec![vec![]; vertex_count];
        for (index, edge) in edges.iter().enumerate() {
            outgoing[edge.from].push(index);
        }
        Graph {
            edges,
            link_count,
            outgoing,
        }
    }

    pub fn vertex_count(&self) -> usize {
        self.outgoing.len()
    }

    /// Returns the legs of all the edges of a path.
    pub fn legs<'a>(&'a self, path: &'a [usize]) -> impl Iterator<Item = &'a Leg> {
        path.iter().flat_map(|&edge| &self.edges[edge].legs)
    }

    /// `lengths` has one for each edge, and none is negative.
    pub fn shortest_paths(&self, start: usize, lengths: &[f64]) -> PathTree {
        let mut distances = vec![f64::INFINITY; self.outgoing.len()];
        let mut last_edges = vec![None; self.outgoing.len()];
        distances[start] = 0.0;
        // Floats that are not negative have the same order as their bits.
        let mut queue = BinaryHeap::from([Reverse((0.0f64.to_bits(), start))]);
        while let Some(Reverse((bits, vertex))) = queue.pop() {
            if bits != distances[vertex].to_bits() {
                continue;
            }
            for &edge in &self.outgoing[vertex] {
                let next = self.edges[edge].to;
                let distance = distances[vertex] + lengths[edge];
                if distance < distances[next] {
                    distances[next] = distance;
                    last_edges[next] = Some(edge);
                    queue.push(Reverse((distance.to_bits(), next)));
                }
            }
        }
        PathTree {
            distances,
            last_edges,
        }
    }
}

impl PathTree {
    /// The path is empty if nothing leads to `end`.
    pub fn path_to(&self, graph: &Graph, end: usize) -> Edges {
        let mut path = Edges::new();
        let mut vertex = end;
        while let Some(edge) = self.last_edges[vertex] {
            path.push(edge);
            vertex = graph.edges[edge].from;
        }
        path.reverse();
        path
    }
}
