//! The table that adds up a job's calls.

use std::fmt::{self, Formatter};

use kanga_support::figures::grouped;

use super::{excess_over_bound, microseconds_in_words, time_in_words, write_table};
use crate::explain::report::{JobReport, Time};

pub(super) fn write_job(f: &mut Formatter, job: &JobReport) -> fmt::Result {
    let heading = [
        "collective",
        "size",
        "algorithm",
        "calls",
        "one call",
        "time",
        "share",
        "over the bound",
    ];
    let mut rows = vec![heading.map(String::from).to_vec()];
    if job.nccl_us.is_some() {
        rows[0].extend(["stock NCCL".into(), "against NCCL".into()]);
    }
    let mut total = Time {
        time_us: job.total_us,
        estimated: false,
    };
    for entry in &job.collectives {
        let price = &entry.price;
        let all_calls = Time {
            time_us: price.total_us(),
            ..price.time
        };
        total.estimated |= price.time.estimated;
        let mut row = vec![
            price.name.clone(),
            price.size.to_string(),
            price.chosen.to_string(),
            grouped(price.calls.into()),
            time_in_words(price.time),
            time_in_words(all_calls),
            format!("{:.0}%", entry.percent_of_total),
            excess_in_words(price.time.time_us, entry.bound_us),
        ];
        if let Some(nccl_us) = entry.nccl_us {
            row.extend(nccl_cells(all_calls, f64::from(price.calls) * nccl_us));
        }
        rows.push(row);
    }

    let calls = job.collectives.iter().map(|it| u64::from(it.price.calls));
    let mut row = vec![
        "total".into(),
        String::new(),
        String::new(),
        grouped(calls.sum()),
        String::new(),
        time_in_words(total),
        String::new(),
        excess_in_words(job.total_us, job.bound_us),
    ];
    if let Some(nccl_us) = job.nccl_us {
        row.extend(nccl_cells(total, nccl_us));
    }
    rows.push(row);
    write_table(f, 0, &rows, &[1, 3, 4, 5, 6, 7, 8, 9])?;
    writeln!(
        f,
        "The total is that of one step of the job, if no calls overlap."
    )
}

/// Returns NCCL's time, and by how many percent the schedule's is longer or shorter.
fn nccl_cells(time: Time, nccl_us: f64) -> [String; 2] {
    let percent = (100.0 * (time.time_us / nccl_us - 1.0)).round();
    let distance = if percent.is_normal() {
        format!("{percent:+}%")
    } else {
        "0%".into()
    };
    [microseconds_in_words(nccl_us), distance]
}

pub(super) fn excess_in_words(time_us: f64, bound_us: f64) -> String {
    match excess_over_bound(time_us, bound_us) {
        Some(percent) => format!("{percent:.0}%"),
        None => String::new(),
    }
}
