//! Measures the network while a group forms, so that its schedules can follow what it is like.
//!
//! Position 0 plays ping-pong with the leaders of a few other hosts. It takes the best time of
//! several, since other programs can only add to a time, and then the worst of those hosts.

use std::time::{Duration, Instant};

use tracing::info;

use super::{
    blocking::Blocking,
    bootstrap::{Bootstrap, all_gather, fail_together},
    interface::Network,
};
use crate::{
    error::Error,
    hosts::{Hosts, Link},
};

const SMALL_BYTES: usize = 8;
const SMALL_TRIPS: usize = 16;
/// This is about the largest message that a call sends.
const LARGE_BYTES: usize = 256 << 10;
/// TCP needs several trips to open its window.
const LARGE_TRIPS: usize = 8;
/// On a slow network or a busy host, a series ends early after this long, once it has two trips.
const LONGEST_SERIES: Duration = Duration::from_millis(30);

/// A ping of this length ends the game, and gets no answer.
const LAST_PING_BYTES: usize = 1;

/// Returns the same at every member. Two ranks have only one sensible schedule, and measure nothing.
pub(crate) fn measure(
    bootstrap: &mut dyn Bootstrap,
    network: &mut dyn Network,
    hosts: &Hosts,
    timeout: Duration,
) -> Result<Option<Link>, Error> {
    if hosts.count() == 1 || hosts.by_position().len() == 2 {
        return Ok(None);
    }
    // Hosts are mostly numbered by where they stand, so these are a near one and two far ones.
    let distances = [1, hosts.count() / 2, hosts.count() - 1];
    let mut partners = distances.map(|it| hosts.leader_after(0, it)).to_vec();
    partners.dedup();

    let position = bootstrap.position();
    let mut network = Blocking {
        network,
        position,
        timeout,
        grace: Duration::ZERO,
    };
    let outcome = if position == 0 {
        measure_links(&mut network, &partners).map(Some)
    } else if partners.contains(&position) {
        answer_pings(&mut network).map(|()| None)
    } else {
        Ok(None)
    };
    let ours = fail_together(bootstrap, outcome)?;
    let link = all_gather(bootstrap, &ours)?[0];
    info!(position, ?link, "measured the network");
    Ok(link)
}

/// The best times of a series of pings.
struct Series {
    sending: Duration,
    round_trip: Duration,
}

fn measure_links(network: &mut Blocking, partners: &[usize]) -> Result<Link, Error> {
    let mut sending = Duration::ZERO;
    let mut latency = Duration::ZERO;
    let mut transfer = Duration::from_micros(1);
    for &partner in partners {
        let small = ping(network, partner, SMALL_BYTES, SMALL_TRIPS)?;
        let large = ping(network, partner, LARGE_BYTES, LARGE_TRIPS)?;
        network.send(partner, &[0; LAST_PING_BYTES])?;
        network.flush()?;
        sending = sending.max(small.sending);
        latency = latency.max((small.round_trip / 2).saturating_sub(small.sending));
        transfer = transfer.max(large.round_trip.saturating_sub(small.round_trip));
    }
    Ok(Link {
        message_nanoseconds: rounded(sending.as_nanos() as f64),
        latency_nanoseconds: rounded(latency.as_nanos() as f64),
        bytes_per_second: rounded(LARGE_BYTES as f64 / transfer.as_secs_f64()),
    })
}

fn ping(
    network: &mut Blocking,
    partner: usize,
    bytes: usize,
    trips: usize,
) -> Result<Series, Error> {
    let ping = vec![1; bytes];
    let mut answer = vec![];
    let mut best = Series {
        sending: Duration::MAX,
        round_trip: Duration::MAX,
    };
    let first_start = Instant::now();
    for trip in 0..trips {
        let start = Instant::now();
        if trip >= 2 && start - first_start > LONGEST_SERIES {
            break;
        }
        network.send(partner, &ping)?;
        best.sending = best.sending.min(start.elapsed());
        network.receive(partner, &mut answer)?;
        best.round_trip = best.round_trip.min(start.elapsed());
    }
    Ok(best)
}

fn answer_pings(network: &mut Blocking) -> Result<(), Error> {
    let mut ping = vec![];
    loop {
        network.receive(0, &mut ping)?;
        if ping.len() == LAST_PING_BYTES {
            return network.flush();
        }
        network.send(0, &[0; SMALL_BYTES])?;
    }
}

/// Returns the nearest power of two, so that most runs on one cluster get the same schedules.
fn rounded(figure: f64) -> u64 {
    1 << figure.max(1.0).log2().round() as u32
}
