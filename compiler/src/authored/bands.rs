//! Shares the sizes of each collective out between the user's algorithms and the built-in ones.
//!
//! The sizes are cut wherever the choice might change. Each of those ranges goes to the first
//! algorithm that takes it, or else to the built-in band, and neighbours that get the same are joined.

use itertools::Itertools;
use kanga_ir::{
    Band, Collective, Kind,
    cost::{CallTime, LARGE, band_time, typical_size},
    units::Bytes,
};

use super::{
    mistake::Mistake,
    pipelining::{Fitted, Tuning},
    proof::Checked,
};
use crate::{
    Request,
    bands::{MAX_REPEATED_SOURCES, SLACK, SMALLEST_POWER},
    failure::Failure,
    machine::Machine,
    select::is_faster,
};

#[derive(Clone, Copy)]
enum Choice {
    /// This is the index of one of the built-in bands.
    BuiltIn(usize),
    Authored {
        fitted: usize,
        tuning: Tuning,
    },
}

/// A band that is yet to be built.
pub struct ChosenBand {
    max_bytes: Option<Bytes>,
    choice: Choice,
}

pub struct Chooser<'a, 'c> {
    /// It has the built-in bands, if any size may need them.
    collective: &'c Collective,
    /// There is one for each of those bands, if an algorithm is to be compared with them.
    built_in_times: Vec<CallTime>,
    /// An algorithm with several channels comes a second time, with only one.
    fitted: Vec<Fitted<'a>>,
}

impl<'a, 'c> Chooser<'a, 'c> {
    pub fn new(
        machine: &mut Machine<'a>,
        request: &'a Request,
        algorithms: &'a [Checked],
        collective: &'c Collective,
    ) -> Result<Self, Mistake> {
        let mut fitted = vec![];
        for algorithm in algorithms {
            let mut channel_counts = vec![usize::MAX];
            // Further channels send further messages, and their cycles can have slower hops.
            let has_several = algorithm.channels.iter().any(|it| it.len() > 1);
            if has_several && request.policy.channels.is_none() {
                channel_counts.push(1);
            }
            for count in channel_counts {
                let placements = algorithm.first_channels(count);
                fitted.push(Fitted::new(
                    machine,
                    request,
                    &algorithm.declaration,
                    placements,
                )?);
            }
        }
        let mut built_in_times = vec![];
        if algorithms.iter().any(|it| it.declaration.only_where_faster) {
            let time = |band| band_time(machine.topology, collective, band);
            built_in_times.extend(collective.bands.iter().map(time));
        }
        Ok(Chooser {
            collective,
            built_in_times,
            fitted,
        })
    }

    /// The ranges are taken from the top down, and each either joins the band above or ends it.
    pub fn choose_all(&self, machine: &Machine) -> Result<Vec<ChosenBand>, Failure> {
        let borders = self.borders().into_iter().map(Some);
        let ends = [None]
            .into_iter()
            .chain(borders)
            .chain([None])
            .collect_vec();
        let mut bands: Vec<ChosenBand> = vec![];
        for &[above, max_bytes] in ends.array_windows().rev() {
            let size = typical_size(self.collective, above, max_bytes);
            let choice = self.choose(machine, size)?;
            let next = bands.last();
            if next.is_none_or(|next| !self.serves_as_well_as(next.choice, choice, size)) {
                bands.push(ChosenBand { max_bytes, choice });
            }
        }
        bands.reverse();
        Ok(bands)
    }

    /// Returns the sizes after which the choice might change, in rising order.
    fn borders(&self) -> Vec<Bytes> {
        if self.collective.kind == Kind::AllToAllV {
            return vec![];
        }
        let tried = match self.collective.sizes {
            Some(declared) => declared.min..declared.max,
            None => Bytes(0)..LARGE,
        };
        let powers = (SMALLEST_POWER..u64::BITS).map(|power| Bytes(1 << power));
        let mut borders = powers.filter(|power| tried.contains(power)).collect_vec();
        borders.extend(self.collective.bands.iter().filter_map(|it| it.max_bytes));
        borders.extend(self.fitted.iter().flat_map(|it| it.declaration.borders()));
        // No size lies above the largest, so nothing can begin there.
        borders.retain(|border| border.0 < u64::MAX);
        borders.into_iter().sorted().dedup().collect()
    }

    fn choose(&self, machine: &Machine, size: Bytes) -> Result<Choice, Failure> {
        let built_in = self.collective.band_for(size);
        let mut best: Option<(usize, Tuning)> = None;
        for (index, fitted) in self.fitted.iter().enumerate() {
            let declaration = fitted.declaration;
            if !declaration.takes(size) {
                continue;
            }
            let mut time_to_beat = None;
            if let Some((earlier, tuning)) = best {
                if !self.are_one_algorithm(earlier, index) {
                    break;
                }
                time_to_beat = Some(tuning.time);
            } else if declaration.only_where_faster {
                time_to_beat = Some(self.built_in_times[built_in]);
            }
            let tuning = fitted.tune(machine, size)?;
            let seconds = tuning.time.seconds(size);
            if time_to_beat.is_none_or(|time| is_faster(seconds, time.seconds(size))) {
                best = Some((index, tuning));
            }
        }
        Ok(match best {
            Some((fitted, tuning)) => Choice::Authored { fitted, tuning },
            None => Choice::BuiltIn(built_in),
        })
    }

    /// Whether the two differ at most in their channels.
    fn are_one_algorithm(&self, first: usize, second: usize) -> bool {
        std::ptr::eq(
            self.fitted[first].declaration,
            self.fitted[second].declaration,
        )
    }

    /// Whether the band above can also take the calls of `size`, for which `best` was chosen.
    fn serves_as_well_as(&self, above: Choice, best: Choice, size: Bytes) -> bool {
        match (above, best) {
            (Choice::BuiltIn(above), Choice::BuiltIn(best)) => above == best,
            (
                Choice::Authored { fitted, tuning },
                Choice::Authored {
                    fitted: best_fitted,
                    tuning: best_tuning,
                },
            ) if self.are_one_algorithm(fitted, best_fitted) => {
                let has_the_same_steps =
                    fitted == best_fitted && tuning.slices == best_tuning.slices;
                let seconds = tuning.time.seconds(size);
                let fitted = &self.fitted[fitted];
                if fitted.declaration.only_where_faster {
                    let built_in = self.built_in_times[self.collective.band_for(size)];
                    if !is_faster(seconds, built_in.seconds(size)) {
                        return false;
                    }
                }
                let is_too_large_to_repeat = has_the_same_steps
                    && fitted.sources(tuning.slices) as f64 > MAX_REPEATED_SOURCES;
                is_too_large_to_repeat || seconds <= SLACK * best_tuning.time.seconds(size)
            }
            _ => false,
        }
    }

    pub fn build(
        &self,
        machine: &mut Machine,
        chosen: Vec<ChosenBand>,
        max_sources: u64,
    ) -> Result<Collective, Mistake> {
        let mut collective = self.collective.without_bands();
        for ChosenBand { max_bytes, choice } in chosen {
            let band = match choice {
                Choice::BuiltIn(index) => self.collective.bands[index].clone(),
                Choice::Authored { fitted, tuning } => {
                    let fitted = &self.fitted[fitted];
                    collective.ranks_may_differ |= fitted.declaration.ranks_may_differ;
                    fitted.build(machine, tuning, max_sources)?
                }
            };
            collective.bands.push(Band { max_bytes, ..band });
        }
        Ok(collective)
    }
}
