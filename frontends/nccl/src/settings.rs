//! What the environment asks of the library. It is read once, when the first communicator forms.

use std::{sync::LazyLock, time::Duration};

use kanga::bindings::{self, Environment, variable};
use kanga_ir::{Accumulate, Collective, Order, Proved};

/// NCCL itself waits for ever, and a job may pause for long while one rank saves a checkpoint.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);
/// Ranks compile while a communicator forms, and some may take much longer than others.
const LEAST_FORMING_TIMEOUT: Duration = Duration::from_secs(300);
const LONGEST_TIMEOUT_SECONDS: f64 = 1e9;

pub struct Settings {
    pub environment: Environment,
    pub timeout: Duration,
    pub serve: Serve,
}

/// Which of the calls that promise nothing about their sums are served.
#[derive(Clone, Copy, PartialEq, Eq, Hash, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Serve {
    Faster,
    Always,
    Never,
}

impl Settings {
    pub fn get() -> Result<&'static Settings, &'static str> {
        static SETTINGS: LazyLock<Result<Settings, String>> = LazyLock::new(Settings::read);
        SETTINGS.as_ref().map_err(String::as_str)
    }

    /// A rank with wrong settings still waits for the others, to tell them so.
    pub fn forming_timeout() -> Duration {
        let timeout = Settings::get().map_or(Duration::ZERO, |settings| settings.timeout);
        timeout.max(LEAST_FORMING_TIMEOUT)
    }

    pub fn schedule(&self) -> Option<&Proved> {
        self.environment.schedule.as_ref().map(bindings::proved)
    }

    /// Whether `KANGA_ORDER` or `KANGA_ACCUMULATE` makes a promise about every reduction.
    pub fn promises_all_sums(&self) -> bool {
        self.environment.summation != Default::default()
    }

    /// Returns the indices of the schedule's collectives whose first group has this size.
    pub fn collectives_for(&self, size: usize) -> Vec<usize> {
        let names = self.environment.collectives_for(size);
        let collectives = self.schedule().into_iter().flat_map(|it| &it.collectives);
        let mut indices = vec![];
        for (index, collective) in collectives.enumerate() {
            if names.contains(&collective.name.as_str()) {
                indices.push(index);
            }
        }
        indices
    }

    fn read() -> Result<Settings, String> {
        kanga_support::log::start();
        let mut settings = Settings {
            environment: Environment::read().map_err(|error| error.to_string())?,
            timeout: DEFAULT_TIMEOUT,
            serve: Serve::Faster,
        };
        if let Some(text) = variable("KANGA_TIMEOUT") {
            let seconds: f64 = text.to_string_lossy().trim().parse().unwrap_or(0.0);
            if seconds.is_nan() || seconds <= 0.0 {
                return Err(format!(
                    "KANGA_TIMEOUT is {text:?}, and should be a number of seconds above zero"
                ));
            }
            settings.timeout = Duration::from_secs_f64(seconds.min(LONGEST_TIMEOUT_SECONDS));
        }
        if let Some(text) = variable("KANGA_SERVE") {
            let choice = text.to_string_lossy().trim().to_ascii_lowercase().parse();
            settings.serve = choice.map_err(|_| {
                format!("KANGA_SERVE is {text:?}, and should be faster, always or never")
            })?;
        }
        Ok(settings)
    }
}

/// Whether a collective promises an order or an accumulator.
pub fn makes_a_promise(collective: &Collective) -> bool {
    collective.kind.reduces()
        && (collective.order != Order::Any || collective.accumulate != Accumulate::None)
}
