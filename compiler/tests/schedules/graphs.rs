//! Graphs for tests to run on, and the optimum of an all-to-all on them by a linear program.

use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;
use microlp::{ComparisonOp, OptimizationDirection, Problem};

/// Its first vertices are the ranks, and the rest are switches.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub ranks: usize,
    pub switches: usize,
    /// Each one-way link has its GB/s.
    pub links: BTreeMap<(usize, usize), f64>,
}

impl Graph {
    pub fn of(ranks: usize) -> Graph {
        Graph {
            ranks,
            ..Graph::default()
        }
    }

    pub fn join(&mut self, a: usize, b: usize, bandwidth: f64) {
        self.links.insert((a, b), bandwidth);
        self.links.insert((b, a), bandwidth);
    }

    pub fn torus(sizes: &[usize]) -> Graph {
        let mut graph = Graph::of(sizes.iter().product());
        let mut stride = 1;
        for &size in sizes {
            for rank in 0..graph.ranks {
                let here = rank / stride % size;
                graph.join(
                    rank,
                    rank - here * stride + (here + 1) % size * stride,
                    25.0,
                );
            }
            stride *= size;
        }
        graph
    }

    /// It is a tree or a one-way ring, with some more links, of one speed or of very different ones.
    pub fn random(rng: &mut Rng, ranks: usize) -> Graph {
        const SPEEDS: [&[f64]; 4] = [
            &[25.0],
            &[25.0, 50.0],
            &[10.0, 25.0, 100.0],
            &[1.0, 12.5, 300.0],
        ];
        let speeds = SPEEDS[rng.usize(..SPEEDS.len())];
        let is_one_way = rng.u8(..4) == 0;
        let mut pairs = vec![];
        for rank in 0..ranks {
            if is_one_way {
                pairs.push((rank, (rank + 1) % ranks));
            } else if rank > 0 {
                pairs.push((rank, rng.usize(..rank)));
            }
        }
        for _ in 0..rng.usize(..2 * ranks) {
            pairs.push((rng.usize(..ranks), rng.usize(..ranks)));
        }

        let mut graph = Graph::of(ranks);
        for (from, to) in pairs.into_iter().filter(|(from, to)| from != to) {
            let speed = speeds[rng.usize(..speeds.len())];
            if is_one_way {
                graph.links.insert((from, to), speed);
            } else {
                graph.join(from, to, speed);
            }
        }
        graph
    }

    /// `arguments` go to the axis, each after a comma, and `more_links` into its body.
    pub fn source(&self, arguments: &str, more_links: &str) -> String {
        let name = |vertex: usize| match vertex.checked_sub(self.ranks) {
            Some(switch) => format!("s{switch}"),
            None => vertex.to_string(),
        };
        let switches = (0..self.switches)
            .map(|it| format!("switch s{it}"))
            .join(" ");
        let link = |(&(from, to), speed)| {
            format!("{} -> {} (bandwidth = {speed} GB/s)", name(from), name(to))
        };
        let links = self.links.iter().map(link).join(" ");
        format!(
            "node {{ gpu = graph({}, bandwidth = 25 GB/s{arguments}) {{ {switches} {links} {more_links} }} }}",
            self.ranks
        )
    }

    /// Returns the least milliseconds in which each rank can deal 1 GB out to all. It shares no code
    /// with the compiler: the simplex method finds a flow for each sender on the plain links.
    pub fn optimal_all_to_all(&self) -> f64 {
        let mut problem = Problem::new(OptimizationDirection::Minimize);
        let time = problem.add_var(1.0, (0.0, f64::INFINITY));
        let mut loads = self
            .links
            .values()
            .map(|speed| vec![(time, -speed)])
            .collect_vec();
        for sender in 0..self.ranks {
            let mut inflows = vec![vec![]; self.ranks + self.switches];
            for (&(from, to), load) in self.links.keys().zip(&mut loads) {
                let blocks = problem.add_var(0.0, (0.0, f64::INFINITY));
                inflows[from].push((blocks, -1.0));
                inflows[to].push((blocks, 1.0));
                load.push((blocks, 1.0));
            }
            for (vertex, inflow) in inflows.into_iter().enumerate() {
                if vertex != sender {
                    problem.add_constraint(
                        inflow,
                        ComparisonOp::Eq,
                        f64::from(vertex < self.ranks),
                    );
                }
            }
        }
        for load in loads {
            problem.add_constraint(load, ComparisonOp::Le, 0.0);
        }
        let solution = problem.solve().unwrap().into_solution().unwrap();
        1e3 * solution.objective() / self.ranks as f64
    }
}
