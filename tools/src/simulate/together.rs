//! Finds how much calls that run at once slow each other down.
//!
//! The calls are played all at once, each alone, and in pairs. The pairs say who is to blame.

use itertools::Itertools;
use kanga_ir::units::Latency;

use super::{
    call::{Call, Progress},
    error::Error,
    play::{play, simulate},
    simulation::{LinkUse, Simulation},
};

/// Each pair takes a simulation of its own, so those of more calls than this are not played.
const MAX_PAIRED_CALLS: usize = 8;

/// Times are in seconds.
pub struct Together {
    /// There is one for each call, in their order.
    pub contenders: Vec<Contender>,
    /// This is when the last call ends if each waits for the one before.
    pub seconds_in_turn: f64,
}

pub struct Contender {
    /// This is what happens to the call beside all the others.
    pub simulation: Simulation,
    pub seconds_alone: f64,
    /// For each other call, this has its index and the time that this one takes beside it alone.
    /// It is empty if there are too many calls.
    pub seconds_beside: Vec<(usize, f64)>,
}

/// # Panics
/// If there is no call, or the schedule lacks the collective of one. All must be of one schedule.
pub fn simulate_together(calls: &[Call], progress: Progress) -> Result<Together, Error> {
    let mut contenders = vec![];
    for (call, simulation) in calls.iter().zip(play(calls, progress)?) {
        contenders.push(Contender {
            simulation,
            seconds_alone: simulate(call, progress)?.seconds,
            seconds_beside: vec![],
        });
    }
    let seconds_in_turn = seconds_in_turn(calls, &contenders, progress)?;
    if calls.len() <= MAX_PAIRED_CALLS {
        play_pairs(calls, &mut contenders, progress)?;
    }
    Ok(Together {
        contenders,
        seconds_in_turn,
    })
}

fn play_pairs(
    calls: &[Call],
    contenders: &mut [Contender],
    progress: Progress,
) -> Result<(), Error> {
    for [first, second] in (0..calls.len()).array_combinations() {
        let seconds = if calls.len() == 2 {
            contenders
                .iter()
                .map(|it| it.simulation.seconds)
                .collect_vec()
        } else {
            let pair = play(&[calls[first], calls[second]], progress)?;
            pair.iter().map(|simulation| simulation.seconds).collect()
        };
        contenders[first].seconds_beside.push((second, seconds[0]));
        contenders[second].seconds_beside.push((first, seconds[1]));
    }
    Ok(())
}

/// A rank is late only once, so each call waits for what is left of that when its turn comes.
fn seconds_in_turn(
    calls: &[Call],
    contenders: &[Contender],
    progress: Progress,
) -> Result<f64, Error> {
    let mut elapsed = 0.0;
    for (call, contender) in calls.iter().zip(contenders) {
        let mut late = call.late.clone();
        for delay in late.values_mut() {
            delay.0 = delay.0.saturating_sub(Latency::from_seconds(elapsed).0);
        }
        elapsed += if late == *call.late {
            contender.seconds_alone
        } else {
            let later_call = Call {
                late: &late,
                ..*call
            };
            simulate(&later_call, progress)?.seconds
        };
    }
    Ok(elapsed)
}

impl Together {
    /// Returns when the last call ends.
    pub fn seconds(&self) -> f64 {
        let ends = self.contenders.iter().map(|it| it.simulation.seconds);
        ends.fold(0.0, f64::max)
    }

    pub fn links(&self) -> &[LinkUse] {
        &self.contenders[0].simulation.links
    }
}

impl Contender {
    /// Returns how many times as long as alone the call is, if it takes this many seconds.
    pub fn slowdown(&self, seconds: f64) -> f64 {
        if self.seconds_alone > 0.0 {
            seconds / self.seconds_alone
        } else {
            1.0
        }
    }
}
