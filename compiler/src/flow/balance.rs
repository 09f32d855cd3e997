//! Solves the maximum concurrent flow problem approximately.
//!
//! Each link has a *price* that grows exponentially with its load, as in the method of Shahrokhi and
//! Matula (1990). In each round, every demand finds its cheapest path and shifts traffic onto it from
//! its other paths, as in the gradient projection of Bertsekas and Gafni (1983). The exponent is
//! raised as the flow settles, until only the busiest links have a price worth counting.
//!
//! Any prices also give a lower bound, by the duality of linear programs. The traffic must pay at
//! least for its cheapest paths, and in a time T the links can take in only T times their prices.

use smallvec::{SmallVec, smallvec};

use super::{
    demands::Demand,
    graph::{Edge, Edges, Graph},
};

/// The search ends when the flow is provably within this part of the best.
const TOLERANCE: f64 = 0.01;
/// An idle link costs e to the power of minus the *sharpness*, where the busiest costs 1.
const FIRST_SHARPNESS: f64 = 4.0;
const MAX_SHARPNESS: f64 = 400.0;
const SHARPNESS_GROWTH: f64 = 1.5;
const MAX_ROUNDS: usize = 400;
/// No round is begun after this many edges have been visited in all.
const BUDGET: usize = 60_000_000;
/// Shifting the traffic of a path takes about as long as this many visits for each of its edges.
const VISITS_PER_SHIFTED_EDGE: usize = 20;

pub struct Flow {
    /// These are the paths of each demand.
    pub paths: Vec<SmallVec<[Path; 1]>>,
    /// The busiest link is busy for this long, for each byte of the call's size.
    pub seconds: f64,
    /// No flow takes less than this. It is zero if the goal has a toll.
    pub least_seconds: f64,
    /// These are the last prices of the edges. The dear ones lie on the bottlenecks.
    pub edge_prices: Vec<f64>,
}

pub struct Path {
    pub edges: Edges,
    pub amount: f64,
}

#[derive(Clone, Copy)]
pub struct Goal {
    /// To make the average path one edge longer must save this part of the time.
    pub toll: f64,
    /// A flow that takes no longer than this needs no further work.
    pub enough_seconds: f64,
}

/// The `demands` of one sender must follow each other. Returns `None` if one has no path.
pub fn balance(graph: &Graph, demands: &[Demand], goal: Goal) -> Option<Flow> {
    let mut links = Links::new(graph);
    let mut flow = Flow {
        paths: shortest_paths(&mut links, demands)?,
        seconds: links.busiest(),
        least_seconds: 0.0,
        edge_prices: vec![],
    };
    let total_amount: f64 = demands.iter().map(|demand| demand.amount).sum();
    let mut sharpness = FIRST_SHARPNESS;
    let mut work = 0;
    for _ in 0..MAX_ROUNDS {
        if flow.seconds
            <= goal
                .enough_seconds
                .max(flow.least_seconds * (1.0 + TOLERANCE))
            || work > BUDGET
        {
            break;
        }
        links.set_prices(sharpness);
        let all_prices: f64 = links.prices.iter().sum();
        let mean_seconds = links.takings() / all_prices;
        links.toll = goal.toll * flow.seconds * all_prices / total_amount;

        let round = shift_all(&mut links, demands, &mut flow.paths);
        work += round.work;
        if goal.toll == 0.0 {
            flow.least_seconds = flow.least_seconds.max(round.least_payment / all_prices);
        }
        // The flow can be too slow for two reasons: it uses dear paths, or the prices are too flat.
        let detours = (round.payment - round.least_payment) / all_prices / flow.seconds;
        let flatness = 1.0 - mean_seconds / flow.seconds;
        flow.seconds = links.busiest();
        if detours + flatness <= TOLERANCE {
            break;
        }
        if detours <= flatness / 2.0 {
            sharpness = MAX_SHARPNESS.min(sharpness * SHARPNESS_GROWTH);
        }
    }
    flow.edge_prices = links.edge_prices();
    Some(flow)
}

/// Puts each demand on the path that keeps links busy for the least time in all.
fn shortest_paths(links: &mut Links, demands: &[Demand]) -> Option<Vec<SmallVec<[Path; 1]>>> {
    let graph = links.graph;
    // Of two paths that are nearly as good, the one with fewer edges is taken.
    let legs = graph.edges.iter().flat_map(|edge| &edge.legs);
    let quickest_leg = legs.map(|leg| leg.seconds).reduce(f64::min);
    links.toll = quickest_leg.unwrap_or(0.0) / 2.0;
    let lengths = links.edge_prices();

    let mut paths = vec![];
    for of_sender in demands.chunk_by(|a, b| a.from == b.from) {
        let tree = graph.shortest_paths(of_sender[0].from, &lengths);
        for &Demand { to, amount, .. } in of_sender {
            let edges = tree.path_to(graph, to);
            if edges.is_empty() {
                return None;
            }
            for leg in graph.legs(&edges) {
                links.busy[leg.link] += amount * leg.seconds;
            }
            paths.push(smallvec![Path { edges, amount }]);
        }
    }
    Some(paths)
}

/// The payments are at the prices with which the round began.
#[derive(Default)]
struct Round {
    /// The traffic paid this on the paths that it had.
    payment: f64,
    /// It would have paid this on the cheapest paths.
    least_payment: f64,
    work: usize,
}

fn shift_all(links: &mut Links, demands: &[Demand], paths: &mut [SmallVec<[Path; 1]>]) -> Round {
    let graph = links.graph;
    let lengths = links.edge_prices();
    let mut round = Round::default();
    let mut paths = paths.iter_mut();
    for of_sender in demands.chunk_by(|a, b| a.from == b.from) {
        let tree = graph.shortest_paths(of_sender[0].from, &lengths);
        round.work += graph.edges.len();
        for (demand, paths) in of_sender.iter().zip(&mut paths) {
            round.least_payment += demand.amount * tree.distances[demand.to];
            for path in paths.iter() {
                let length: f64 = path.edges.iter().map(|&edge| lengths[edge]).sum();
                round.payment += path.amount * length;
                round.work += VISITS_PER_SHIFTED_EDGE * path.edges.len();
            }
            shift_to_cheapest(links, paths, tree.path_to(graph, demand.to));
        }
    }
    round
}

/// The prices have moved since the `new` path was found, so an older one may be cheaper by now.
fn shift_to_cheapest(links: &mut Links, paths: &mut SmallVec<[Path; 1]>, new: Edges) {
    if paths.iter().all(|path| path.edges != new) {
        paths.push(Path {
            edges: new,
            amount: 0.0,
        });
    }
    if paths.len() == 1 {
        return;
    }
    let prices = paths.iter().map(|path| links.path_price(&path.edges));
    let cheapest = prices.enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
    paths.swap(0, cheapest.expect("a demand has a path").0);

    let (cheapest, others) = paths.split_first_mut().expect("a demand has a path");
    for path in others.iter_mut().filter(|path| path.amount > 0.0) {
        let amount = links.shift(path, &cheapest.edges);
        path.amount -= amount;
        cheapest.amount += amount;
    }
    paths.retain(|path| path.amount > 0.0);
}

/// The loads and the prices of a graph's links.
struct Links<'a> {
    graph: &'a Graph,
    busy: Vec<f64>,
    /// These are for each second that a link is kept busy.
    prices: Vec<f64>,
    /// A link's price grows by a factor of e for each 1 ÷ `growth` seconds that it is busy.
    growth: f64,
    /// Each edge of a path costs this much besides its links.
    toll: f64,
}

/// Each byte that moves from one path to another keeps a link busy for so many more `seconds`.
struct Change {
    link: usize,
    seconds: f64,
}

/// What a path costs apart from the links that it shares with another.
#[derive(Default)]
struct OwnPrice {
    price: f64,
    /// This is how fast that price changes with the amount that is shifted.
    slope: f64,
}

impl<'a> Links<'a> {
    fn new(graph: &'a Graph) -> Links<'a> {
        Links {
            graph,
            busy: vec![0.0; graph.link_count],
            prices: vec![1.0; graph.link_count],
            growth: 0.0,
            toll: 0.0,
        }
    }

    fn busiest(&self) -> f64 {
        self.busy.iter().copied().fold(0.0, f64::max)
    }

    fn takings(&self) -> f64 {
        let links = self.busy.iter().zip(&self.prices);
        links.map(|(busy, price)| busy * price).sum()
    }

    fn set_prices(&mut self, sharpness: f64) {
        let busiest = self.busiest();
        self.growth = sharpness / busiest;
        for (price, busy) in self.prices.iter_mut().zip(&self.busy) {
            *price = (self.growth * (busy - busiest)).exp();
        }
    }

    fn edge_price(&self, edge: &Edge) -> f64 {
        let legs = edge.legs.iter();
        let of_links: f64 = legs.map(|leg| leg.seconds * self.prices[leg.link]).sum();
        self.toll + of_links
    }

    fn edge_prices(&self) -> Vec<f64> {
        let edges = self.graph.edges.iter();
        edges.map(|edge| self.edge_price(edge)).collect()
    }

    fn path_price(&self, path: &[usize]) -> f64 {
        let edges = path.iter().map(|&edge| &self.graph.edges[edge]);
        edges.map(|edge| self.edge_price(edge)).sum()
    }

    /// Moves traffic from one path to a cheaper one until they cost about the same, and returns the
    /// amount.
    fn shift(&mut self, from: &Path, to: &[usize]) -> f64 {
        /// The new path may end up dearer than the old one by this factor.
        const MAX_OVERSHOOT: f64 = 1.02;
        const MAX_HALVINGS: usize = 20;

        let changes = self.changes(&from.edges, to);
        let extra_edges = to.len() as f64 - from.edges.len() as f64;
        let [old, new] = self.own_prices(&changes, extra_edges, 0.0);
        if old.price <= new.price {
            return 0.0;
        }
        // This is a step of Newton's method on the logarithms of the prices, which are nearly straight.
        let slope = old.slope / old.price + new.slope / new.price;
        let mut amount = from.amount.min((old.price / new.price).ln() / slope);
        for _ in 0..MAX_HALVINGS {
            let [old, new] = self.own_prices(&changes, extra_edges, amount);
            if new.price <= MAX_OVERSHOOT * old.price {
                for change in &changes {
                    self.prices[change.link] = self.price_after(change, amount);
                    self.busy[change.link] += amount * change.seconds;
                }
                return amount;
            }
            amount /= 2.0;
        }
        0.0
    }

    fn changes(&self, from: &[usize], to: &[usize]) -> SmallVec<[Change; 16]> {
        let mut changes: SmallVec<[Change; 16]> = SmallVec::new();
        for (path, sign) in [(from, -1.0), (to, 1.0)] {
            changes.extend(self.graph.legs(path).map(|leg| Change {
                link: leg.link,
                seconds: sign * leg.seconds,
            }));
        }
        changes.sort_unstable_by_key(|change| change.link);
        changes.dedup_by(|next, kept| {
            if next.link == kept.link {
                kept.seconds += next.seconds;
            }
            next.link == kept.link
        });
        changes.retain(|change| change.seconds != 0.0);
        changes
    }

    /// Returns the prices of the old path and of the new one, if `amount` were shifted.
    fn own_prices(&self, changes: &[Change], extra_edges: f64, amount: f64) -> [OwnPrice; 2] {
        let mut old = OwnPrice::default();
        let mut new = OwnPrice::default();
        old.price = self.toll * (-extra_edges).max(0.0);
        new.price = self.toll * extra_edges.max(0.0);
        for change in changes {
            let path = if change.seconds < 0.0 {
                &mut old
            } else {
                &mut new
            };
            let price = change.seconds.abs() * self.price_after(change, amount);
            path.price += price;
            path.slope += price * self.growth * change.seconds.abs();
        }
        [old, new]
    }

    fn price_after(&self, change: &Change, amount: f64) -> f64 {
        self.prices[change.link] * (self.growth * amount * change.seconds).exp()
    }
}
