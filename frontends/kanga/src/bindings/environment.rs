//! The variables with which a user configures kanga inside a program that knows nothing of it.
//!
//! The PyTorch backend and the preloaded libraries all read them here, so they mean the same to each.

use std::{env, ffi::OsString};

use kanga_cpu::Summation;
use kanga_ir::{Accumulate, Order};
use tracing::info;

use crate::{Communicator, Error, ErrorKind, Schedule};

/// What `KANGA_SCHEDULE`, `KANGA_ORDER` and `KANGA_ACCUMULATE` ask for.
pub struct Environment {
    /// The file that `KANGA_SCHEDULE` names.
    pub schedule: Option<Schedule>,
    /// The order and the accumulator of every reduction.
    pub summation: Summation,
}

impl Environment {
    /// Reads the variables, and proves the schedule. An error names the variable that is wrong.
    pub fn read() -> Result<Environment, Error> {
        let summation = Summation {
            order: keyword("KANGA_ORDER", parse_order)?,
            accumulate: keyword("KANGA_ACCUMULATE", parse_accumulate)?,
        };
        let schedule = variable("KANGA_SCHEDULE").map(Schedule::load).transpose();
        Ok(Environment {
            schedule: schedule.map_err(in_schedule)?,
            summation,
        })
    }

    /// Whether `KANGA_REPORT` asks to be told what was served. It holds even if the rest is wrong.
    pub fn wants_report() -> bool {
        variable("KANGA_REPORT").is_some_and(|value| value != "0")
    }

    /// Returns the schedule's collectives whose first group has `size` members, in the file's order.
    /// Of two that serve the same calls, the first counts.
    pub fn collectives_for(&self, size: usize) -> Vec<&str> {
        let Some(schedule) = &self.schedule else {
            return vec![];
        };
        let fits = |name: &&str| schedule.group_size(name, 0).ok() == Some(size);
        schedule.collectives().filter(fits).collect()
    }

    /// Whether the variables or the schedule promise an order for any reduction.
    pub fn promises_an_order(&self) -> bool {
        let mut collectives = self.schedule.iter().flat_map(|it| &it.proved().collectives);
        self.summation.order != Order::Any
            || collectives.any(|it| it.kind.reduces() && it.order != Order::Any)
    }

    /// Configures a communicator, and returns warnings that its first member should print.
    pub fn apply(&self, communicator: &mut Communicator) -> Result<Vec<String>, Error> {
        let runtime = &mut communicator.runtime;
        runtime.set_order(self.summation.order)?;
        runtime.set_accumulate(self.summation.accumulate);
        let Some(schedule) = &self.schedule else {
            return Ok(vec![]);
        };
        let size = communicator.size();
        let names = self.collectives_for(size);
        if names.is_empty() {
            return Ok(vec![format!(
                "KANGA_SCHEDULE has nothing for a communicator of {size}, which gets its own schedules"
            )]);
        }
        let mut warnings = vec![];
        // A later load replaces an earlier one, so the first in the file is loaded last.
        for name in names.into_iter().rev() {
            let rank = communicator.position();
            info!(
                rank,
                collective = name,
                "taking a collective from KANGA_SCHEDULE"
            );
            warnings.extend(communicator.load(schedule, name, 0).map_err(in_schedule)?);
        }
        warnings.dedup();
        Ok(warnings)
    }
}

/// Reads an order as the language spells it. An error lists the choices.
pub fn parse_order(text: &str) -> Result<Order, &'static str> {
    normalised(text).parse().or(Err("any, fixed or tree"))
}

/// Reads an accumulator as the language spells it. An error lists the choices.
pub fn parse_accumulate(text: &str) -> Result<Accumulate, &'static str> {
    match normalised(text).as_str() {
        "float32" | "fp32" => Ok(Accumulate::F32),
        other => other.parse().or(Err("none or f32")),
    }
}

/// Returns the value of a variable. One that is empty counts as not set.
pub fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn normalised(text: &str) -> String {
    text.trim().to_ascii_lowercase()
}

fn keyword<T: Default>(name: &str, parse: fn(&str) -> Result<T, &'static str>) -> Result<T, Error> {
    let Some(value) = variable(name) else {
        return Ok(T::default());
    };
    parse(&value.to_string_lossy()).map_err(|choices| {
        let message = format_args!("{name} is {value:?}, and should be {choices}");
        Error::new(ErrorKind::InvalidArgument, message)
    })
}

fn in_schedule(error: Error) -> Error {
    Error::new(error.kind(), format_args!("KANGA_SCHEDULE: {error}"))
}
