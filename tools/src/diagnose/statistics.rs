//! The statistics that outliers cannot bend.

/// The median absolute deviation of a normal distribution, times this, is its standard deviation.
const DEVIATIONS_PER_MEDIAN: f64 = 1.4826;

/// Returns the value that this `part` of the others lie below. There must be at least one.
pub fn quantile(values: &[f64], part: f64) -> f64 {
    sorted(values)[((values.len() - 1) as f64 * part) as usize]
}

/// There must be at least one value.
pub fn median(values: &[f64]) -> f64 {
    let sorted = sorted(values);
    sorted[(values.len() - 1) / 2].midpoint(sorted[values.len() / 2])
}

/// Estimates a standard deviation from the distances of some values to their centre.
pub fn spread(distances: &[f64]) -> f64 {
    if distances.is_empty() {
        return 0.0;
    }
    DEVIATIONS_PER_MEDIAN * median(distances)
}

fn sorted(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}
