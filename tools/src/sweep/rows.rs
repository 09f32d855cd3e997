//! Prices the job under each combination of settings.

use itertools::Itertools;
use kanga_compiler::{
    CallPrice, Diagnostics, Overrides, Program, Source, Target, elaborate, price_jobs,
};

use super::variation::Combinations;

/// Rows share work within a batch. All its programs are in memory at once, so a batch ends when it
/// has this many rows, or this many members and bytes of source.
const MAX_BATCH_ROWS: usize = 256;
const MAX_BATCH_WEIGHT: usize = 1 << 24;

/// What all rows have in common.
pub struct Subject {
    pub source: Source,
    pub overrides: Overrides,
    pub target: Option<Target>,
    pub max_sources: u64,
}

pub struct Sweep {
    /// These are the keys that vary.
    pub keys: Vec<String>,
    pub rows: Vec<Row>,
    /// These name the files and presets that the source uses.
    pub used_names: Vec<String>,
}

pub struct Row {
    /// There is one for each key.
    pub values: Vec<String>,
    /// A row that is not legal has the reason in place of a job.
    pub job: Result<Job, String>,
}

pub struct Job {
    pub total_us: f64,
    /// The number of ranks that take part, which leaves out those of dropped replicas.
    pub ranks: usize,
    pub has_dropped_replicas: bool,
    pub collectives: Vec<CallPrice>,
}

/// Fails only if all rows fail for the same reason, which then has nothing to do with their values.
/// `progress` is told what part of the rows is done.
pub fn sweep(
    subject: &Subject,
    combinations: Combinations,
    progress: &mut dyn FnMut(f64),
) -> Result<Sweep, Diagnostics> {
    let row_count = combinations.rows.len();
    let mut sweep = Sweep {
        keys: combinations.keys,
        rows: vec![],
        used_names: vec![],
    };
    let mut first_errors = None;
    while sweep.rows.len() < row_count {
        let done = sweep.rows.len();
        let waiting = &combinations.rows[done..];
        let batch = Batch::new(subject, &sweep.keys, waiting);
        if let Some(program) = batch.programs.first() {
            sweep.used_names = program.used_names().map(String::from).collect();
        }
        let batch_size = batch.errors.len() as f64;
        let jobs = batch.price(subject.max_sources, &mut |part| {
            progress((done as f64 + part * batch_size) / row_count as f64);
        });
        for (values, job) in waiting.iter().zip(jobs) {
            let job = job.map_err(|errors| {
                let reason = reason_in_one_line(&errors);
                first_errors.get_or_insert(errors);
                reason
            });
            let values = values.clone();
            sweep.rows.push(Row { values, job });
        }
    }

    let mut reasons = sweep.rows.iter().map(|row| row.job.as_ref().err());
    match first_errors {
        Some(errors) if reasons.all_equal() => Err(errors),
        _ => Ok(sweep),
    }
}

impl Sweep {
    /// Returns the index and the job of the row with the least total. The first wins a tie.
    pub fn best(&self) -> Option<(usize, &Job)> {
        self.legal_rows()
            .min_by(|(_, a), (_, b)| a.total_us.total_cmp(&b.total_us))
    }

    /// Returns the index and the job of each legal row.
    pub(super) fn legal_rows(&self) -> impl Iterator<Item = (usize, &Job)> {
        let rows = self.rows.iter().enumerate();
        rows.filter_map(|(index, row)| Some((index, row.job.as_ref().ok()?)))
    }

    /// Returns the names of the collectives, which are the same in every legal row.
    pub fn collective_names(&self) -> Vec<&str> {
        let Some((_, job)) = self.legal_rows().next() else {
            return vec![];
        };
        job.collectives.iter().map(|it| it.name.as_str()).collect()
    }

    /// Writes a row's settings as in `tp=8 nodes=64`.
    pub(super) fn settings_in_words(&self, row: &Row) -> String {
        let settings = self.keys.iter().zip(&row.values);
        settings
            .map(|(key, value)| format!("{key}={value}"))
            .join(" ")
    }
}

/// Some successive rows whose sources have been read.
#[derive(Default)]
struct Batch {
    /// There is one entry for each row.
    errors: Vec<Option<Diagnostics>>,
    /// There is one for each row without errors.
    programs: Vec<Program>,
}

impl Batch {
    /// Takes as many of the first `rows` as fit.
    fn new(subject: &Subject, keys: &[String], rows: &[Vec<String>]) -> Batch {
        let mut batch = Batch::default();
        let mut weight = 0;
        for values in rows.iter().take(MAX_BATCH_ROWS) {
            let mut overrides = subject.overrides.clone();
            overrides
                .settings
                .extend(keys.iter().cloned().zip(values.iter().cloned()));
            match elaborate(subject.source.clone(), &overrides) {
                Ok(mut program) => {
                    for request in &mut program.requests {
                        request.policy.target = subject.target;
                    }
                    weight += program.topology.ranks() as usize * program.requests.len();
                    batch.programs.push(program);
                    batch.errors.push(None);
                }
                Err(errors) => batch.errors.push(Some(errors)),
            }
            weight += subject.source.bytes.len();
            if weight > MAX_BATCH_WEIGHT {
                break;
            }
        }
        batch
    }

    fn price(
        self,
        max_sources: u64,
        progress: &mut dyn FnMut(f64),
    ) -> Vec<Result<Job, Diagnostics>> {
        let prices = price_jobs(&self.programs, max_sources, progress);
        let mut priced = self.programs.iter().zip(prices);
        let mut jobs = vec![];
        for errors in self.errors {
            if let Some(errors) = errors {
                jobs.push(Err(errors));
                continue;
            }
            let (program, prices) = priced.next().expect("each program has an outcome");
            jobs.push(prices.map(|collectives| Job {
                total_us: CallPrice::total_us_of(&collectives),
                ranks: program.topology.present().len(),
                has_dropped_replicas: program.layout.iter().any(|it| !it.dropped.is_empty()),
                collectives,
            }));
        }
        jobs
    }
}

fn reason_in_one_line(errors: &Diagnostics) -> String {
    errors
        .iter()
        .map(|error| error.message())
        .unique()
        .join("; ")
}
