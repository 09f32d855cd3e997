//! What the environment asks of the preloaded library.

use std::{ffi::OsString, time::Duration};

use kanga::{
    Communicator,
    bindings::{Environment, Order, variable},
};

use crate::report::say;

pub struct Settings {
    timeout: Duration,
    environment: Environment,
    /// Whether KANGA_ORDER or the schedule promises an order, which the MPI would not keep.
    pub promises_an_order: bool,
}

impl Settings {
    pub fn read() -> Result<Settings, String> {
        let timeout = match variable("KANGA_TIMEOUT") {
            Some(text) => parse_timeout(&text).ok_or(format!(
                "KANGA_TIMEOUT is {text:?}, and should be a number of seconds above zero"
            ))?,
            None => Duration::MAX,
        };
        let environment = Environment::read().map_err(|error| error.to_string())?;
        Ok(Settings {
            timeout,
            promises_an_order: environment.promises_an_order(),
            environment,
        })
    }

    pub fn has_schedule(&self) -> bool {
        self.environment.schedule.is_some()
    }

    /// Returns the order that KANGA_ORDER asks of every reduction.
    pub fn order(&self) -> Order {
        self.environment.summation.order
    }

    pub fn apply(&self, communicator: &mut Communicator) -> Result<(), String> {
        communicator.set_timeout(self.timeout);
        let warnings = self.environment.apply(communicator);
        let warnings = warnings.map_err(|error| error.to_string())?;
        if communicator.position() == 0 {
            for warning in warnings {
                say(format_args!("warning: {warning}"));
            }
        }
        Ok(())
    }
}

fn parse_timeout(text: &OsString) -> Option<Duration> {
    let seconds: f64 = text.to_str()?.trim().parse().ok()?;
    if seconds > 0.0 {
        Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
    } else {
        None
    }
}
