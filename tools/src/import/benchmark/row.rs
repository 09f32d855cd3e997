//! Parses one row of nccl-tests' table, and infers what a row alone tells of its run.
//!
//! ```text
//!                                     ------ out of place ------  -------- in place --------
//! size  count  type  [redop]  [root]  time  algbw  busbw  #wrong  time  algbw  busbw  #wrong
//! ```
//!
//! `algbw` is the size over the time, in GB/s. `busbw` is that times a factor which depends on the
//! collective and on the number of ranks. Whether `redop` and `root` are there depends on the
//! version and on the collective.

use std::ops::RangeInclusive;

use kanga_ir::{Kind, limits, units::Bytes};

use super::{
    prefix,
    sweep::Sample,
    values::{element_bytes, is_plausible_time},
};

const OPERATORS: [&str; 7] = ["sum", "prod", "max", "min", "avg", "mulsum", "none"];
/// The cells before the first time are at most the size, count, type, operator and root.
const MAX_LEADING_CELLS: usize = 5;
pub const NOT_CHECKED: &str = "N/A";
/// With the timing of each iteration, these many further cells follow `#wrong`.
const CELLS_OF_ITERATIONS: usize = 4;

pub struct Row {
    pub sample: Sample,
    /// Whether the call that was timed gave wrong results.
    pub has_wrong_results: bool,
    pub has_wrong_results_in_place: bool,
    algbw: Rounded,
    busbw: Rounded,
    /// Only a row in the layout of nccl-tests has these.
    hints: Option<Hints>,
}

/// What the other cells of a row tell of its collective.
#[derive(Clone, Copy, Default)]
struct Hints {
    /// The size over the bytes of `count` elements. Some collectives have a block for each rank.
    blocks: u64,
    reduces: bool,
    has_root: bool,
    /// nccl-tests cannot run an all-to-all or a sendrecv in place, so it checks no such result.
    is_checked_only_out_of_place: bool,
}

impl Row {
    /// `time_unit` is the seconds in one unit of the column of times.
    pub fn parse(words: &[&str], time_unit: f64) -> Option<Row> {
        let head = Head::find(words)?;
        let cells = prefix::remove_repeats(&words[..=head.start], &words[head.end..]);
        let mut cells = &cells[..];
        let mut reduces = false;
        if let [operator, rest @ ..] = cells
            && operator.starts_with(char::is_alphabetic)
        {
            reduces = *operator != "none";
            cells = rest;
        }
        // A long time is a whole number just as a root is. A time is known by the algbw after it.
        let mut has_root = false;
        if let Ok(root) = cells.first()?.parse::<i32>()
            && head.time_at(&cells[1..], time_unit).is_some()
        {
            has_root = root >= 0;
            cells = &cells[1..];
        }
        let seconds = head.time_at(cells, time_unit)?;
        let [_time, algbw, busbw, wrong, rest @ ..] = cells else {
            return None;
        };
        let after_iterations = rest.get(CELLS_OF_ITERATIONS..).unwrap_or_default();
        let mut starts = [after_iterations, rest].into_iter();
        let in_place = starts.find(|cells| head.time_at(cells, time_unit).is_some());
        let wrong_in_place = in_place.unwrap_or(rest).get(3);
        Some(Row {
            has_wrong_results: counts_wrong_results(wrong),
            has_wrong_results_in_place: in_place.is_some()
                && wrong_in_place.is_some_and(|cell| counts_wrong_results(cell)),
            hints: Some(Hints {
                blocks: head.blocks(),
                reduces,
                has_root,
                is_checked_only_out_of_place: *wrong != NOT_CHECKED
                    && wrong_in_place == Some(&NOT_CHECKED),
            }),
            ..Row::new(head.size, seconds, algbw, busbw)?
        })
    }

    /// Makes a row of another layout. Only the ratio of its bandwidths counts, and not their unit.
    pub fn new(size: u64, seconds: f64, algbw: &str, busbw: &str) -> Option<Row> {
        if !is_plausible_time(seconds) {
            return None;
        }
        Some(Row {
            sample: Sample {
                size: Bytes(size),
                seconds,
            },
            has_wrong_results: false,
            has_wrong_results_in_place: false,
            algbw: Rounded::parse(algbw)?,
            busbw: Rounded::parse(busbw)?,
            hints: None,
        })
    }

    /// Infers the collective, for a log that does not name it.
    pub fn likeliest_kind(&self) -> Kind {
        let hints = self.hints.unwrap_or_default();
        let is_divided = hints.blocks > 1;
        let is_pairwise = hints.is_checked_only_out_of_place;
        if hints.has_root && hints.reduces {
            Kind::Reduce
        } else if hints.has_root {
            Kind::Broadcast
        } else if is_divided && hints.reduces {
            Kind::ReduceScatter
        } else if is_divided && is_pairwise {
            Kind::AllToAll
        } else if is_divided {
            Kind::AllGather
        } else if hints.reduces && !is_pairwise {
            Kind::AllReduce
        } else {
            Kind::Permute
        }
    }

    /// Returns the values that busbw over algbw may have had before the two were rounded.
    pub fn bus_factors(&self) -> RangeInclusive<f64> {
        let least = self.busbw.least / self.algbw.most;
        let most = self.busbw.most / self.algbw.least.max(NEARLY_ZERO);
        least..=most
    }

    fn possible_group_sizes(&self, kind: Kind) -> RangeInclusive<u32> {
        let has_block_for_each_rank = kind.blocks_per_size(2) > 1;
        let passes = match (kind, self.hints) {
            (Kind::AllReduce, _) => 2.0,
            (_, None) if has_block_for_each_rank => 1.0,
            (_, Some(Hints { blocks, .. })) if has_block_for_each_rank && blocks > 1 => {
                let ranks = u32::try_from(blocks).unwrap_or(u32::MAX);
                return ranks..=ranks;
            }
            _ => return 1..=limits::RANKS,
        };
        // On p ranks, the factor is the passes round a ring times 1 − 1/p. This solves that for p.
        let ranks_at = |factor: f64| {
            let ranks = passes / (passes - factor).max(NEARLY_ZERO);
            ranks.min(limits::RANKS.into())
        };
        let (least, most) = self.bus_factors().into_inner();
        ranks_at(least).ceil() as u32..=ranks_at(most).floor() as u32
    }
}

/// Returns those of the `stated` numbers of ranks in a group that could have given every row.
pub fn possible_group_sizes(
    rows: &[Row],
    kind: Kind,
    stated: RangeInclusive<u32>,
) -> Result<RangeInclusive<u32>, String> {
    let mut least = (*stated.start()).max(1);
    let mut most = (*stated.end()).min(limits::RANKS);
    for row in rows {
        let sizes = row.possible_group_sizes(kind);
        least = least.max(*sizes.start());
        most = most.min(*sizes.end());
    }
    if least > most {
        return Err(format!(
            "their counts and bandwidths fit no {kind} on one number of ranks"
        ));
    }
    Ok(least..=most)
}

/// This keeps a divisor above zero.
const NEARLY_ZERO: f64 = 1e-9;

/// Older versions give the largest error in place of a count, and that is far below 1.
pub fn counts_wrong_results(cell: &str) -> bool {
    cell.parse::<f64>().is_ok_and(|count| count >= 1.0)
}

/// The values that a printed number may stand for.
struct Rounded {
    least: f64,
    most: f64,
}

impl Rounded {
    /// Versions and scripts differ in how many digits they print, so the digits are counted.
    fn parse(word: &str) -> Option<Rounded> {
        // No benchmark works its figures out more exactly than this.
        const FINEST_PLACE: i32 = -6;
        let value = finite_number(word)?;
        let (digits, exponent) = word.split_once(['e', 'E']).unwrap_or((word, "0"));
        let decimals = digits.split_once('.').map_or(0, |(_, after)| after.len());
        let mut last_place = i32::from(exponent.parse::<i8>().ok()?) - decimals as i32;
        // A script that pads four digits with zeros does not make them more exact.
        if value >= 1000.0 && value.fract() == 0.0 {
            last_place = last_place.max(0);
        }
        let error = 0.51 * 10f64.powi(last_place.max(FINEST_PLACE));
        Some(Rounded {
            least: value - error,
            most: value + error,
        })
    }
}

fn finite_number(word: &str) -> Option<f64> {
    match word.parse::<f64>() {
        Ok(number) if number.is_finite() => Some(number),
        _ => None,
    }
}

/// Returns the cells before the times, if this line starts a row.
///
/// nccl-tests prints those cells and then makes its calls, during which NCCL's debug output can
/// follow with no space between: `8 2 float sum -1host:7:7 [0] NCCL INFO ...`. The times then come
/// on a later line.
pub fn leading_cells<'a>(words: &[&'a str]) -> Option<Vec<&'a str>> {
    let mut cells = words.to_vec();
    // Debug output has two words before `NCCL`, and the first of them is joined to the last cell.
    if let Some(joined) = words.iter().skip(2).position(|&word| word == "NCCL") {
        cells.truncate(joined);
        cells.extend(longest_cell_at_start(words[joined]));
    }
    let start = Head::find(&cells)?.start;
    Some(
        cells
            .into_iter()
            .skip(start)
            .take(MAX_LEADING_CELLS)
            .collect(),
    )
}

fn longest_cell_at_start(word: &str) -> Option<&str> {
    const LONGEST_CELL: usize = "bfloat16".len();
    let is_cell = |text: &&str| {
        let is_root = text.parse::<i8>().is_ok();
        is_root || OPERATORS.contains(text) || element_bytes(text).is_some()
    };
    let mut prefixes = (1..=LONGEST_CELL)
        .rev()
        .filter_map(|length| word.get(..length));
    prefixes.find(is_cell)
}

/// The size, count and type that every row starts with.
struct Head {
    /// The index of its first word in the line, and that of the word after its last.
    start: usize,
    end: usize,
    size: u64,
    /// The bytes of `count` elements.
    block_bytes: u64,
}

impl Head {
    /// A launcher may have put words before the row, so the head is found by its type.
    fn find(words: &[&str]) -> Option<Head> {
        let start = words
            .windows(3)
            .position(|cells| element_bytes(cells[2]).is_some())?;
        let &[size, count, dtype] = words[start..].first_chunk()?;
        // A prefix such as `[1,0]<stdout>:` may run into the size.
        let size = size.rsplit([':', ']']).next()?;
        let count: u64 = count.parse().ok()?;
        Some(Head {
            start,
            end: start + 3,
            size: size.parse().ok()?,
            block_bytes: count.checked_mul(element_bytes(dtype)?)?,
        })
    }

    fn blocks(&self) -> u64 {
        self.size.checked_div(self.block_bytes).unwrap_or(0)
    }

    /// Returns the first cell in seconds, if it is a time and the second is the algbw to match.
    fn time_at(&self, cells: &[&str], time_unit: f64) -> Option<f64> {
        // Both cells are rounded, and a time may have as few as two digits.
        const ABSOLUTE_TOLERANCE: f64 = 0.01;
        const RELATIVE_TOLERANCE: f64 = 0.06;
        let [time, algbw] = cells.first_chunk()?;
        let seconds = finite_number(time)? * time_unit;
        let algbw = finite_number(algbw)?;
        let is_algbw_of = |bytes: u64| {
            let expected = bytes as f64 / seconds / 1e9;
            (expected - algbw).abs() <= ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * algbw
        };
        // In older versions, the algbw of a gather or a scatter leaves out the rank's own block.
        let matches = is_algbw_of(self.size)
            || (self.blocks() > 1 && is_algbw_of(self.size - self.block_bytes));
        if matches && is_plausible_time(seconds) {
            Some(seconds)
        } else {
            None
        }
    }
}
